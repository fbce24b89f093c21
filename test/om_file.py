"""Reads and rewrites .om files of any maker. It shares nothing with the C++ but the messages in proto/.

For example:

    om = OmFile(path)
    sizes = [len(om.constant(op)) for op in om.ops("Const")]
    om.attr_def(om.op("conv1"), "groups").i = 2
    om.save(edited)
"""

import enum
import functools
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, message_factory

Message = Any  # the classes are made at run time

PROTO = Path(__file__).resolve().parents[1] / "proto"
HEADER_SIZE = 256
KERNEL_MAGIC = 0x5D776EFD


class Partition(enum.IntEnum):
    MODEL_DEF = 0
    WEIGHTS = 1
    TASKS = 2
    TBE_KERNELS = 3
    AICPU_KERNELS = 4
    INOUT_INFO = 8


class Table:
    """One width of partition table, and the header's field for the file's length that goes with it."""

    def __init__(self, count: str, entry: str, length: str, length_offset: int) -> None:
        self.count, self.entry, self.length = map(struct.Struct, (count, entry, length))
        self.length_offset = length_offset

    def stated_length(self, header: bytes) -> int:
        return int(self.length.unpack_from(header, self.length_offset)[0])


NARROW = Table("<I", "<III", "<I", 76)
WIDE = Table("<I4x", "<I4xQQ", "<Q", 184)


def table_of(header: bytes) -> Table:
    return WIDE if WIDE.stated_length(header) else NARROW


def models_in(data: bytes) -> list[dict[int, bytes]]:
    """Each model's partitions, in the file's order."""
    table, place, models = table_of(data), HEADER_SIZE, []
    while place < len(data):
        (count,) = table.count.unpack_from(data, place)
        entries = place + table.count.size
        place = entries + count * table.entry.size
        partitions = {}
        # Like the vendor's loader, this adds up the sizes and ignores the offsets.
        for kind, _, size in table.entry.iter_unpack(data[entries:place]):
            partitions[kind] = data[place : place + size]
            place += size
        models.append(partitions)
    assert place == len(data), "the partitions do not end where the file does"
    return models


@functools.cache
def message_classes() -> dict[str, Any]:
    # Descriptors, unlike generated modules, suit any version of the Python package.
    with tempfile.NamedTemporaryFile() as output:
        sources = sorted(PROTO.glob("*.proto"))
        subprocess.run(["protoc", f"-I{PROTO}", f"-o{output.name}", *sources], check=True)
        return dict(
            message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(output.read()).file)
        )


def parse(kind: str, encoded: bytes = b"") -> Message:
    """Decodes a message of proto/, such as "ModelDef". Fields not declared there are kept."""
    return message_classes()[f"omforge.pb.{kind}"].FromString(encoded)


def text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def value_of(attr: Message) -> Any:
    """An AttrDef as a number, string, bytes, message or list of those."""
    kind = attr.WhichOneof("value")
    if kind == "list":
        filled = [(field.name, items) for field, items in attr.list.ListFields() if field.name != "val_type"]
        return [text(item) if name == "s" else item for name, items in filled for item in items]
    if kind == "list_list_int":
        return [list(row.list_i) for row in attr.list_list_int.list_list_i]
    if kind == "list_list_float":
        return [list(row.list_f) for row in attr.list_list_float.list_list_f]
    return text(attr.s) if kind == "s" else kind and getattr(attr, kind)


class OmFile:
    """A file that holds one model. Change `model` or `partitions` in place, then `save`."""

    def __init__(self, path: Path) -> None:
        data = path.read_bytes()
        self.header = data[:HEADER_SIZE]
        assert self.header[:4] == b"IMOD", f"{path} is not an .om file"
        self.table = table = table_of(self.header)
        assert table.stated_length(self.header) == len(data) - HEADER_SIZE, f"{path} misstates its length"
        (self.partitions,) = models_in(data)

        self.model = parse("ModelDef", self.partitions[Partition.MODEL_DEF])
        plain = {entry.key: value_of(entry.value) for entry in self.model.attr}
        self._names: list[str] = plain.get(b"attr_name_enum", [])
        self._strings: list[str] = plain.get(b"attr_value_enum", [])
        self._holds_strings: list[bool] = plain.get(b"attrs_use_string_value", [])

    @property
    def tasks(self) -> Message:
        """A decoded copy of the ModelTaskDef."""
        return parse("ModelTaskDef", self.partitions[Partition.TASKS])

    def ops(self, op_type: str | None = None) -> list[Message]:
        """The OpDefs of every graph, or those of one type."""
        ops = (op for graph in self.model.graph for op in graph.op)
        return [op for op in ops if op_type in (None, text(op.type))]

    def members(self, op: Message) -> list[Message]:
        """The OpDefs in one of omforge's groups, with their inputs filled in. Any other op is its own."""
        encoded = self.attrs(op).get("_omforge_members")
        if encoded is None:
            return [op]
        members = list(parse("GraphDef", encoded).op)[:-1]
        values = list(zip(op.input, op.input_desc, strict=True))
        for member in members:
            for name, desc in (values[number] for number in member.input_i if number >= 0):
                member.input.append(name)
                member.input_desc.append(desc)
            values.append((member.name + b":0", member.output_desc[0]))
        return members

    def nodes(self, op_type: str | None = None) -> list[Message]:
        """As ops(), with each group's members in its place."""
        nodes = (member for op in self.ops() for member in self.members(op))
        return [node for node in nodes if op_type in (None, text(node.type))]

    def op(self, name: str) -> Message:
        (found,) = (op for op in self.ops() if text(op.name) == name)
        return found

    def attrs(self, holder: Message) -> dict[str, Any]:
        """The attributes of the model, a graph, an op or a descriptor, with compressed ones expanded."""
        return dict(map(self._expand, holder.attr))

    def attr_def(self, holder: Message, name: str) -> Message:
        """An attribute's AttrDef as stored, to be changed in place. It is added if absent."""
        found = (entry for entry in holder.attr if self._expand(entry)[0] == name)
        entry = next(found, None)
        return (holder.attr.add(key=name.encode()) if entry is None else entry).value

    def constant(self, op: Message) -> bytes:
        """A Const's bytes, in the type and layout that its descriptor states."""
        desc = self.attrs(op)["value"].desc
        return self.partitions[Partition.WEIGHTS][desc.data_offset : desc.data_offset + desc.weight_size]

    def kernels(self, partition: Partition) -> dict[str, bytes]:
        """The binaries in one of the two kernel stores, by name."""
        store = self.partitions.get(partition, b"")
        found = {}
        place = 0
        while place < len(store):
            magic, name_size, binary_size = struct.unpack_from("<III", store, place)
            assert magic == KERNEL_MAGIC, f"no kernel record at offset {place}"
            name, binary = place + 12, place + 12 + name_size
            place = binary + binary_size
            found[text(store[name:binary])] = store[binary:place]
        return found

    def save(self, path: Path) -> Path:
        """Writes the file. A model that was not changed keeps its bytes."""
        payloads = dict(self.partitions)
        if self.model != parse("ModelDef", payloads[Partition.MODEL_DEF]):
            payloads[Partition.MODEL_DEF] = self.model.SerializeToString()
        entries = []
        offset = 0
        for kind, payload in payloads.items():
            entries.append(self.table.entry.pack(kind, offset, len(payload)))
            offset += len(payload)
        body = b"".join([self.table.count.pack(len(entries)), *entries, *payloads.values()])
        header = bytearray(self.header)
        self.table.length.pack_into(header, self.table.length_offset, len(body))
        path.write_bytes(header + body)
        return path

    def _expand(self, entry: Message) -> tuple[str, Any]:
        value = value_of(entry.value)
        if not entry.key.startswith(b"\0"):
            return text(entry.key), value
        index = sum((digit - 1) * 127**power for power, digit in enumerate(entry.key[1:]))
        if self._holds_strings[index]:
            value = [self._strings[i] for i in value] if isinstance(value, list) else self._strings[value]
        return self._names[index], value
