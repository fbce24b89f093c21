"""Runs a finished file's own library and tasks on an emulated Cortex-A53, as the vendor's runtime would.

This half reads the file and decides each address; loader.cpp maps the memory and launches the tasks.
Neither knows anything of omforge's program, or of the bytes that it adds to a task's arguments.
"""

import re
import struct
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import harness
from harness import Array
from om_file import Message, OmFile, Partition, text

QEMU = ("qemu-aarch64", "-cpu", "cortex-a53", "-L", "/usr/aarch64-linux-gnu")
PROGRAMS = harness.BUILD / "test" / "device"

KERNEL_TASK, END_OF_GRAPH = 0, 19
CUSTOM_AI_CPU = 7
LARGEST_PAGE = 1 << 16
WIRE_TYPES = dict(enumerate(["f4", "f2", "i1", "u1", "i2", "u2", "i4", "i8", "u4", "u8", "?", "f8"], start=1))


class TaskError(Exception):
    """A task returned a status other than 0."""


@dataclass(frozen=True)
class Buffer:
    """Some bytes of a file that the loader maps. The rest of the file is garbage, and must stay as it is."""

    number: int
    path: Path
    start: int
    size: int
    garbage: bytes

    def address(self, offset: int = 0) -> str:
        assert 0 <= offset <= self.size, f"offset {offset} is outside {self.size} bytes"
        return f"{self.number} {self.start + offset}"

    def read(self) -> bytes:
        whole = self.path.read_bytes()
        end = self.start + self.size
        assert not (whole[: self.start] + whole[end:]).strip(self.garbage), "a task wrote outside a buffer"
        return whole[self.start : end]


def check_names(om: OmFile) -> None:
    """The runtime parses names as UTF-8, and finds graphs, the root too, by name."""
    graphs = [graph.name for graph in om.model.graph]
    assert len(set(graphs)) == len(graphs), "two graphs share a name"
    for name in (om.model.name, *graphs):
        name.decode()
    for op in om.ops():
        for name in (op.name, *op.input, *op.src_name):
            name.decode()


class Device:
    """A loaded model. Runs are queued by `execute`, and happen in one process, on one arena, in `finish`."""

    def __init__(self, om: OmFile, folder: Path, weight_folder: Path) -> None:
        self.om, self.folder = om, folder
        self.commands: list[str] = []
        self.buffers: list[Buffer] = []
        self.runs: list[list[Buffer]] = []
        check_names(om)
        root = om.model.graph[0].op
        inputs = (op for op in root if op.type in (b"Data", b"AippData"))
        self.data = sorted(inputs, key=lambda op: om.attrs(op)["index"])
        (self.net_output,) = (op for op in root if op.type == b"NetOutput")

        *tasks, last = om.tasks.task
        assert last.type == END_OF_GRAPH
        assert all(task.type == KERNEL_TASK for task in tasks)
        self.kernels = [task.kernel for task in tasks]
        self.load_library()

        model = om.attrs(om.model)
        self.weights = self.allocate(model["weight_size"], om.partitions[Partition.WEIGHTS])
        self.arena = self.allocate(model["memory_size"] - model["zero_copy_memory_size"])
        self.external: dict[int, Buffer] = {}
        constants = om.ops("FileConstant")
        assert len({op.name for op in constants}) == len(constants), "the runtime would skip a constant"
        files = {om.attrs(op)["location"] for op in constants}
        assert len(files) == len(constants), "CANN 8.5 would read only the first constant in a file"
        for op in constants:
            assert op.output_i[0] not in self.external, "the runtime would make room for a constant twice"
            at = om.attrs(op)
            content = (weight_folder / at["location"]).read_bytes()[at["offset"] :][: at["length"]]
            self.external[op.output_i[0]] = self.allocate(at["length"], content)

    def op_of(self, kernel: Message) -> Message:
        (op,) = (op for op in self.om.ops() if op.id == kernel.context.op_index)
        return op

    def load_library(self) -> None:
        op = self.op_of(self.kernels[0])
        name = self.om.attrs(op)["kernelSo"]
        assert re.fullmatch(r"[A-Za-z0-9._-]{1,95}", name)
        for kernel in self.kernels:
            assert (kernel.context.kernel_type, kernel.block_dim) == (CUSTOM_AI_CPU, 1)
            assert text(kernel.so_name) == name
        (self.folder / name).write_bytes(self.om.kernels(Partition.AICPU_KERNELS)[text(op.name)])
        self.commands.append(f"library ./{name}")

    def allocate(self, size: int, content: bytes | None = None) -> Buffer:
        """A read-only buffer with this content, or else a writable one full of garbage.

        In every other run it ends where memory does, and holds NaNs. In the rest it begins where memory does,
        and holds large numbers, which a comparison does not ignore.
        """
        mapped = (size // LARGEST_PAGE + 1) * LARGEST_PAGE
        start, garbage = (0, b"\x7b") if len(self.runs) % 2 else (mapped - size, b"\xff")
        whole = bytearray(garbage * mapped)
        if content is not None:
            assert len(content) == size, f"{len(content)} bytes for a buffer of {size}"
            whole[start : start + size] = content
        buffer = Buffer(len(self.buffers), self.folder / f"memory_{len(self.buffers)}", start, size, garbage)
        buffer.path.write_bytes(whole)
        self.buffers.append(buffer)
        self.commands.append(f"memory {buffer.path.name} {'rw' if content is None else 'ro'}")
        return buffer

    def execute(self, inputs: Sequence[Array]) -> None:
        """Gives each input and output a new buffer, which replaces its offset wherever a task's op has it."""
        ports = {}
        for op, array in zip(self.data, inputs, strict=True):
            desc = op.input_desc[0]
            ports[op.output_i[0]] = self.allocate(desc.size, array.astype(WIRE_TYPES[desc.dtype]).tobytes())
        outputs = [self.allocate(empty_array(desc).nbytes) for desc in self.net_output.input_desc]
        ports |= dict(zip(self.net_output.input_i, outputs, strict=True))
        assert len(ports) == len(inputs) + len(outputs), "two of the application's buffers share an offset"
        self.runs.append(outputs)

        for index, kernel in enumerate(self.kernels):
            addresses = self.addresses(self.op_of(kernel), ports | self.external)
            assert struct.unpack_from("<II12s", kernel.args) == (kernel.args_size, len(addresses), bytes(12))
            assert kernel.args_size == len(kernel.args) >= 20 + 8 * len(addresses)
            (self.folder / f"args_{index}").write_bytes(kernel.args)
            self.commands.append(f"task {text(kernel.kernel_name)} args_{index} {' '.join(addresses)}")

    def addresses(self, op: Message, ports: dict[int, Buffer]) -> list[str]:
        def activation(offset: int) -> str:
            return ports[offset].address() if offset in ports else self.arena.address(offset)

        inputs = [
            self.weights.address(desc.data_offset) if is_constant else activation(offset)
            for desc, is_constant, offset in zip(op.input_desc, op.is_input_const, op.input_i, strict=True)
        ]
        return inputs + [activation(offset) for offset in op.output_i]

    def finish(self) -> list[list[Array]]:
        """The outputs of each run."""
        done = subprocess.run(
            [*QEMU, PROGRAMS / "loader"],
            input="\n".join(self.commands),
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=harness.TIMEOUT_SECONDS,
        )
        assert done.returncode == 0, f"the loader exited with {done.returncode}\n{done.stderr}"
        statuses = [int(word) for word in done.stdout.split()]
        if statuses[-1] != 0:
            raise TaskError(f"task {len(statuses) - 1} returned {statuses[-1]}")
        assert len(statuses) == len(self.kernels) * len(self.runs)
        self.arena.read()
        return [list(map(to_array, outputs, self.net_output.input_desc)) for outputs in self.runs]


def empty_array(desc: Message) -> Array:
    return np.empty(tuple(desc.shape.dim), WIRE_TYPES[desc.dtype])


def to_array(buffer: Buffer, desc: Message) -> Array:
    return np.frombuffer(buffer.read(), WIRE_TYPES[desc.dtype]).reshape(desc.shape.dim)


def run(om: Path, *runs: Sequence[Array]) -> list[list[Array]]:
    """Loads a file, and executes it once for each list of inputs."""
    with tempfile.TemporaryDirectory() as folder:
        device = Device(OmFile(om), Path(folder), om.parent / "weight")
        for inputs in runs:
            device.execute(inputs)
        return device.finish()
