import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from mcugen.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def session_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def private_folders(session_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("MCUGEN_CACHE", str(session_cache))
    folder = tmp_path / "café folder"
    folder.mkdir()
    monkeypatch.chdir(folder)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command line in this process. An argument of bytes is a model, and is saved as net.tflite."""

    def run(*arguments):
        for model in (argument for argument in arguments if isinstance(argument, bytes)):
            Path("net.tflite").write_bytes(model)
        words = ["net.tflite" if isinstance(argument, bytes) else str(argument) for argument in arguments]
        monkeypatch.setattr(sys, "argv", ["mcugen", *words])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
