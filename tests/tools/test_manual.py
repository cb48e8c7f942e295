"""docs/cli.md, python.md and judging.md: their examples run, and their tables match the code."""

import inspect
import re
import shlex
import shutil
from pathlib import Path

import pytest

import mcugen
from mcugen.cli.group import commands

ROOT = Path(__file__).parents[2]
CLI, PYTHON, JUDGING = ((ROOT / "docs" / f"{page}.md").read_text("utf-8") for page in ("cli", "python", "judging"))


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL))


@pytest.fixture(autouse=True)
def example(private_folders):
    shutil.copytree(ROOT / "examples" / "digits", Path(), dirs_exist_ok=True)


@pytest.mark.parametrize("line", blocks(CLI + JUDGING, "sh").splitlines())
def test_each_command_works(cli, line):
    done = cli(*shlex.split(line)[1:])
    assert (done.status, done.err) == (0, "")
    assert done.out or Path("scores.npz").exists()


def test_the_python_examples_work(cli, capsys):
    code, names = blocks(PYTHON, "python"), {}
    exec(code, names)
    names["test_digits_have_not_changed"]()
    assert f"# {capsys.readouterr().out.splitlines()[-1]}\n" in code
    assert "20 runs" in cli("verify", "digits.tflite", "--input", "digits_vectors.npz").out


def test_the_manual_has_exactly_the_commands_and_their_options():
    sections = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", CLI, re.DOTALL | re.MULTILINE))
    known = {"--help"}
    for name, command in commands.commands.items():
        assert f"`{name}`" in CLI
        spellings = (flag for option in command.params for flag in (*option.opts, *option.secondary_opts))
        flags = {flag for flag in spellings if flag.startswith("--")}
        assert flags <= set(re.findall(r"--[a-z-]+", sections["Build options"] + sections.get(name, "")))
        known |= flags
    assert set(re.findall(r"--[a-z][a-z-]*", CLI)) <= known


def test_the_manual_has_every_keyword_and_public_name():
    names = [*inspect.signature(mcugen.compile).parameters, *mcugen.__all__]
    assert [name for name in names if not re.search(rf"[`.( ]{name}[`=(,]", PYTHON)] == []
