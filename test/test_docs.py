"""The manual's commands run, and its links, paths and flags lead somewhere."""

import re
import shutil

import numpy as np
import onnx
import pytest

import harness
from caffe_net import CaffeNet
from harness import ROOT
from networks import SAMPLE_ARGS, Network
from om_file import OmFile
from toolkit import CHIP, Toolkit

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)

# The others install, build, measure or need a board. Of those, only the scripts' paths are checked.
RUNNABLE = ("omforge ", "omtool ", "atc ", "export ", "source tools/")
FROZEN_GRAPH = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "y" op: "Relu" input: "x" }
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def commands(page):
    typed = [re.findall(r"^\$ (.*)", block, re.MULTILINE) for block in blocks(page, "console")]
    written = [block.replace("\\\n", "").splitlines() for block in blocks(page, "sh")]
    return [line for lines in written + typed for line in lines if line.startswith(RUNNABLE)]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """A folder with the files that the commands name as the reader's own."""
    folder = tmp_path_factory.mktemp("examples")
    for seed, names in enumerate([("model", "net", "epoch10"), ("epoch20",)]):
        net = Network(seed, opset=17)
        model = net.model([net.Conv(net.input(net.normal(1, 3, 8, 8)), net.filter(16, 3, 3, 3))])
        for name in names:
            onnx.save(model, folder / f"{name}.onnx")
    net = Network()
    model = net.model([net.Mul(*(net.input(net.normal(1, 128), name) for name in ("ids", "mask")))])
    onnx.save(model, folder / "bert.onnx")
    (folder / "frozen.pb").write_text(FROZEN_GRAPH)
    caffe = CaffeNet()
    caffe.layer("Scale", caffe.input(caffe.normal(1, 3)), "", caffe.normal(3))
    caffe.save(folder)
    (folder / "net.prototxt").rename(folder / "deploy.prototxt")
    (ops,) = blocks(ROOT / "docs" / "from-atc.md", "json")
    (folder / "ops.json").write_text(ops)

    flags = [f"--model={folder / 'model.onnx'}", "--framework=5", CHIP]
    harness.succeed(harness.OMFORGE, *flags, "--emit=air", f"--output={folder / 'net'}")
    om, *_ = (harness.convert(flags, folder / name) for name in ("model", "old", "new"))
    image = net.normal(1, 3, 8, 8)
    np.save(folder / "x.npy", image)
    image.tofile(folder / "photo.bin")
    (folder / "results").mkdir()
    harness.reference(folder / "model.onnx", [image])[0].tofile(folder / "results" / "model_output_0.bin")
    vendors = OmFile(om)
    vendors.attr_def(vendors.model, "atc_version").s = b"stand-in"
    vendors.save(folder / "net.om")
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.stem)
def test_the_commands_run(page, examples, tmp_path):
    shell = Toolkit(tmp_path, examples / "net.om")
    shutil.copytree(examples, shell.work, dirs_exist_ok=True)
    shutil.copytree(ROOT / "samples", shell.work / "samples")
    (shell.work / "tools").symlink_to(ROOT / "tools")
    (shell.work / "build").mkdir()
    (shell.work / "build" / "tools").symlink_to(harness.OMFORGE.parent)
    if page.stem != "device-code":
        shell.env = shell.bare_env
    script = "\n".join(['PATH="$PATH:$PWD/build/tools"', *commands(page)])
    done = shell.execute("bash", "-exc", script)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("page", "language", "flag"),
    [("rules", "rules", "--rules"), ("from-atc", "textproto", "--insert_op_conf")],
)
def test_the_example_files_are_accepted(page, language, flag, tmp_path):
    texts = blocks(ROOT / "docs" / f"{page}.md", language)
    assert texts
    for text in texts:
        (tmp_path / "example").write_text(text)
        harness.convert([*SAMPLE_ARGS, CHIP, f"{flag}={tmp_path / 'example'}", "--verify"], tmp_path / "net")


@every_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = (page.parent / name).resolve() if name else page
        assert target.exists(), name
        assert target in PAGES or target.is_relative_to(ROOT / "samples"), f"{name} is not installed"
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


@every_page
def test_paths_exist(page):
    paths = re.findall(r"(?<![\w/.])(?:lib|tools|test|samples|docs)/[\w/.-]*\w", page.read_text())
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"^\| \[.*?\]\((docs/.*?)\)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert {ROOT / name for name in linked} == set(ROOT.glob("docs/*.md"))


def test_the_pages_that_the_source_cites_exist():
    files = [path for folder in ("lib", "tools", "samples", "test") for path in ROOT.glob(f"{folder}/**/*")]
    texts = (path.read_text(errors="replace") for path in files if path.is_file() and path.suffix != ".pyc")
    cited = {place for text in texts for place in re.findall(r"(docs/[\w-]+\.md)#?([\w-]*)", text)}
    assert cited
    for name, anchor in cited:
        assert (ROOT / name).exists(), name
        assert not anchor or anchor in anchors(ROOT / name), f"{name}#{anchor}"


def test_the_flags_exist():
    tools = ["inspect", "run", "verify", "report", "diff"]
    helps = [harness.succeed(harness.OMTOOL, tool, "--help").stdout for tool in tools]
    known = set(
        re.findall(r"--[\w-]+", " ".join([*helps, harness.succeed(harness.OMFORGE, "--help").stdout]))
    )
    known |= {"--name", "--out_node", "--head_stream"}  # examples of spelling, and one that is gone
    named = {flag for page in PAGES for flag in re.findall(r"`(--[\w-]+)", prose(page))}
    assert named - known == set()
