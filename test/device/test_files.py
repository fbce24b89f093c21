"""Which device code a file gets, and whether the library in it suits every device."""

import re

import pytest

import harness
from om_file import OmFile, Partition

SAMPLE = [f"--model={harness.ROOT}/samples/classifier.onnx", "--framework=5", "--input_shape=image:1,3,32,32"]


def omforge(folder, *flags, chip="Ascend310B4"):
    return harness.execute(harness.OMFORGE, *SAMPLE, f"--soc_version={chip}", f"--output={folder}/m", *flags)


def binutil(name, *args):
    return harness.succeed(f"aarch64-linux-gnu-{name}", *args).stdout


def assemble_for_first_armv8(instructions, folder):
    source = folder / "code.s"
    source.write_text("\n".join(instructions) + "\n")
    return harness.execute("aarch64-linux-gnu-as", "-march=armv8-a", source, "-o", folder / "code.o")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    om = harness.convert([*SAMPLE, *harness.FP16.flags, "--kernels=aicpu"], folder / "m")
    (binary,) = OmFile(om).kernels(Partition.AICPU_KERNELS).values()
    (folder / "library.so").write_bytes(binary)
    return folder / "library.so"


def test_library_has_one_export_and_no_imports(library):
    symbols = [line.split()[-2:] for line in binutil("nm", "--dynamic", library).splitlines()]
    assert symbols == [["T", "OmforgeRun"]]


def test_library_asks_nothing_of_the_system(library):
    headers = binutil("readelf", "--dynamic", "--program-headers", "--wide", library)
    assert "(SYMTAB)" in headers
    assert not re.search(r"NEEDED|VERNEED|TEXTREL|INIT_ARRAY|INTERP|TLS|RWE", headers)


def test_library_suits_a_system_with_large_pages(library):
    segments = binutil("readelf", "--program-headers", "--wide", library).splitlines()
    assert {line.split()[-1] for line in segments if "LOAD" in line} == {"0x10000"}


def test_library_is_under_a_megabyte(library):
    assert library.stat().st_size < 1_000_000


def test_library_has_only_the_first_armv8_instructions(library, tmp_path):
    listing = binutil("objdump", "--disassemble", "--no-addresses", "--no-show-raw-insn", library)
    # The targets of branches are printed as <name+offset>.
    instructions = {re.sub(r"<.*>", ".", line) for line in listing.splitlines() if line.startswith("\t")}
    instructions.discard("\t...")

    assert any("fmla\tv" in line for line in instructions), "the products should use NEON"
    assert not any(".inst" in line or "svc" in line for line in instructions)
    assert assemble_for_first_armv8(instructions, tmp_path).stderr == ""
    assert assemble_for_first_armv8(["fmla v0.8h, v1.8h, v2.8h"], tmp_path).returncode != 0


@pytest.mark.parametrize("chip", ["Ascend310", "Ascend310B1", "Ascend310P3", "Ascend910A", "Ascend910B2"])
def test_chips_that_take_our_kernels(chip, library, tmp_path):
    assert omforge(tmp_path, "--kernels=aicpu", chip=chip).returncode == 0
    assert list(OmFile(tmp_path / "m.om").kernels(Partition.AICPU_KERNELS).values()) == [library.read_bytes()]


@pytest.mark.parametrize("chip", ["OPTG", "Ascend610", "Ascend035", "Hi3796CV300ES", "SD3403"])
def test_other_chips_are_refused_with_the_way_out(chip, tmp_path):
    done = omforge(tmp_path, "--kernels=aicpu", chip=chip)

    assert done.returncode == 255
    for words in (chip, "vendor's compiler", "--kernels=none"):
        assert words in done.stdout + done.stderr
    assert not list(tmp_path.iterdir())
    assert omforge(tmp_path, "--kernels=none", chip=chip).returncode == 0


@pytest.mark.parametrize(
    ("flags", "warns"), [([], True), (["--kernels=auto"], True), (["--kernels=aicpu"], False)]
)
def test_slow_file_warns_unless_it_was_asked_for(flags, warns, tmp_path):
    done = omforge(tmp_path, *flags)

    assert done.returncode == 0
    assert "ARM core" in done.stdout
    for words in ("WARNING", "slower", "set_env.sh"):
        assert (words in done.stdout + done.stderr) == warns


def test_file_without_kernels_has_only_the_task_that_loaders_refuse(tmp_path):
    om = OmFile(harness.convert([*SAMPLE, *harness.FP16.flags, "--kernels=none"], tmp_path / "m"))

    assert om.partitions[Partition.TASKS] == bytes.fromhex("52 04 10 FF FF 03")
    assert not {Partition.TBE_KERNELS, Partition.AICPU_KERNELS} & om.partitions.keys()
