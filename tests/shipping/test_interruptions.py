"""A full disk, a closed pipe and Ctrl-C end a command with a plain message or none, and never with a traceback."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from support.programs import classifier, shell, snapshot

import mcugen
from mcugen.api.verification import verify
from mcugen.cli.group import commands

COMMANDS = [
    "build net.tflite --target host",
    "image net.tflite --target cortex-m3",
    "inspect net.tflite",
    "inspect net.tflite --json",
    "run net.tflite --input x.npy",
    "verify net.tflite --runs 2",
    "profile net.tflite --target cortex-m3 --json",
    "evaluate net.tflite --input x.npy --labels y.npy",
    "compare net.tflite net.tflite --target host",
    "passes",
    "targets",
    "doctor",
    "cmake-module",
    "--help",
]
NO_SPACE = "mcugen: error: cannot write to standard output: No space left on device."


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "net.tflite").write_bytes(classifier())
    np.save(tmp_path / "x.npy", np.zeros((400, 4, 4, 4), np.int8))  # its outputs fill Python's buffer
    np.save(tmp_path / "y.npy", np.zeros(400, int))
    return tmp_path


def test_every_command_is_tried():
    assert set(commands.commands) <= {command.split()[0] for command in COMMANDS}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_full_standard_output_is_one_error(folder, command):
    said = shell(f"mcugen {command} > /dev/full", folder, status=1, PYTHONUNBUFFERED="")
    (line,) = (line for line in said.splitlines() if not line.startswith("mcugen: warning"))
    assert line.startswith(NO_SPACE)


@pytest.mark.parametrize("command", ["inspect net.tflite --json", "targets", "build net.tflite --target host"])
def test_a_closed_pipe_ends_it_quietly(folder, command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "mcugen", *command.split()], cwd=folder, stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("command", "status"),
    [("inspect net.tflite >&- 2>&-", 0), ("run net.tflite 2> /dev/full", 2), ("targets &> /dev/full", 1)],
)
def test_the_status_survives_the_loss_of_standard_error(folder, command, status):
    assert shell(f"mcugen {command}", folder, status=status, PYTHONUNBUFFERED="") == ""


def test_no_room_for_temporary_files_names_the_folder(folder):
    (scratch := folder / "scratch").mkdir()
    variables = {"TMPDIR": str(scratch), "MCUGEN_CACHE": "off", "PYTHONDONTWRITEBYTECODE": "1"}
    said = shell("ulimit -f 1; mcugen run net.tflite --input x.npy", folder, status=1, **variables)
    assert said.startswith(f"mcugen: error: cannot write a temporary file in {scratch}: File too large.")
    assert snapshot(scratch) == {}


def test_each_temporary_file_may_be_the_one_that_fails(tmp_path, monkeypatch):
    build = mcugen.compile(classifier(), target="cortex-m3")
    monkeypatch.setenv("MCUGEN_CACHE", str(tmp_path))

    def check():
        verify(build, [[np.ones((1, 4, 4, 4), np.int8)]], ["host", "qemu"], (), 120, lambda stage: None)

    def counted(function):
        def call(*arguments, **keywords):
            nonlocal room
            if (room := room - 1) == -1:
                raise OSError(errno.ENOSPC, "No space")
            return function(*arguments, **keywords)

        return call

    check()  # fills the cache, so that the rest compile nothing
    monkeypatch.setattr(Path, "write_bytes", counted(Path.write_bytes))
    monkeypatch.setattr(tempfile, "mkdtemp", counted(tempfile.mkdtemp))
    room = -1
    check()
    writes = -1 - room
    assert writes >= 8
    for room in range(writes):  # noqa: B007
        with pytest.raises(mcugen.OutputError, match=r"temporary file .*No space.*TMPDIR"):
            check()


@pytest.mark.parametrize("module", ["click", "numpy", "mcugen.api", "mcugen.cli.verify"])
def test_ctrl_c_during_start_up_is_silent(module):
    program = f"""
import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, about: event == "exec" and {module!r} in sys.modules and signal.raise_signal(2))
runpy.run_path({shutil.which("mcugen", path=Path(sys.executable).parent)!r}, run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-c", program, "targets"], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGINT, b"", b"")
