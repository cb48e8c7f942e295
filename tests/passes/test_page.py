"""docs/layouts.md: its examples run, and its tables match the code."""

import re
import shlex
import shutil

from click.testing import CliRunner
from support.programs import DIGITS, ROOT

from mcugen.cli.group import commands
from mcugen.passes import DEFAULT_PASSES, PASSES
from mcugen.passes.layout.desired import OPERATORS

PAGE = (ROOT / "docs/layouts.md").read_text()


def test_the_examples_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DIGITS, "digits.tflite")
    for language, block in re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL):
        if language == "python":
            exec(block, {})
        for line in block.splitlines() if language == "sh" else ():
            assert CliRunner().invoke(commands, shlex.split(line)[1:], catch_exceptions=False).exit_code == 0
    assert (tmp_path / "ir/00-import.txt").exists()


def test_the_tables_match_the_code():
    rows = re.findall(r"^\| `([\w-]+)` \|(.*?)\|", PAGE, re.MULTILINE)
    assert tuple(name for name, _ in rows) == OPERATORS + DEFAULT_PASSES
    for name, needs in rows[len(OPERATORS) :]:
        assert tuple(re.findall("`(.*?)`", needs)) == PASSES[name].needs
