"""Follows the pages on using the C from top to bottom, as a reader would.

A block whose first line is a comment with a file's name is saved as that file. `sh` blocks are run, and a `text` block
is part of what the commands before it print.
"""

import pkgutil
import re
import shutil
import textwrap
import tomllib

import numpy as np
import pytest
from support.programs import DIGITS, ROOT, delay_line, shell

import mcugen

C_PAGES = ["docs/c-interface.md", "docs/integration.md"]
WALKS = ["README.md", *C_PAGES, "docs/images.md", "docs/exporting.md", "docs/migrating.md", "docs/performance.md"]
ALL_PAGES = ["README.md", "examples/README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]


def follow(page, folder):
    printed = None
    for _, language, indented in re.findall(r"^( *)```(\w*)\n(.*?)^\1```", (ROOT / page).read_text(), re.M | re.S):
        block = textwrap.dedent(indented)
        if language == "sh":
            printed = shell(block, folder)
        elif language == "text":
            assert block.strip() in printed
        else:
            name = re.match(r"(?:/\*|//|#) (\S+)", block)[1]
            (folder / name).write_text(block)
            if language == "python":  # some need TensorFlow or PyTorch
                compile(block, name, "exec")
    assert printed is not None


@pytest.mark.parametrize("page", WALKS)
def test_the_page_works(tmp_path, page):
    for name in ("digits", "model", "kws_ref_model", "pretrainedResnet_quant", "vww_96_int8"):
        shutil.copy(DIGITS, tmp_path / f"{name}.tflite")
    (tmp_path / "kws.tflite").write_bytes(delay_line(np.ones(40, np.int8)))
    array = ", ".join(map(hex, DIGITS.read_bytes()))
    (tmp_path / "model_data.cc").write_text(f"alignas(16) const unsigned char g_model[] = {{{array}}};\n")
    follow(page, tmp_path)


def test_the_examples_work(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("build", "__pycache__"))
    follow("examples/README.md", tmp_path / "examples")


def test_the_guide_adds_an_operator(tmp_path, monkeypatch):
    for part in ("mcugen", "templates", "firmware", "cmake", "tests/support"):
        shutil.copytree(ROOT / part, tmp_path / part)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (tmp_path / "tests/ops").mkdir()
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{tmp_path / 'tests'}")
    follow("docs/extending.md", tmp_path)


@pytest.mark.parametrize("page", ALL_PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_leads_to_every_page():
    linked = "".join((ROOT / page).read_text() for page in ("README.md", "docs/architecture.md"))
    assert [page.name for page in ROOT.glob("docs/*.md") if f"{page.name})" not in linked] == []


def test_the_architecture_has_the_layers_that_import_linter_holds():
    (contract, *_) = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    table = next(part for part in (ROOT / "docs/architecture.md").read_text().split("\n\n") if "\n| `cli`" in part)
    rows = re.findall(r"^\| (`.*?`) \|", table, re.M)
    assert [row.replace("`", "").replace(",", " |") for row in rows] == contract["layers"]
    modules = {module.name for module in pkgutil.iter_modules(mcugen.__path__)} - {"__main__"}
    assert modules == set(" | ".join(contract["layers"]).split(" | "))


@pytest.mark.parametrize("ports", ["arena", "external"])
def test_every_public_name_is_documented(ports):
    files = mcugen.compile(DIGITS, target="host", name="name", ports=ports, selftest=True).files
    names = re.findall(r"\b(?:name|NAME)_\w*[^\W_]\b", files["name.h"] + files["selftest/name_selftest.h"])
    text = "".join((ROOT / page).read_text() for page in C_PAGES).replace("digits_", "name_")
    general = {
        re.sub(r"DIM\d", "DIM0", name).replace("output0", "input0").replace("OUTPUT0", "INPUT0") for name in names
    }
    assert [name for name in sorted(general) if not re.search(rf"\b{name}\b", text)] == []
