import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.samples import classifier, noise

import mcugen
from mcugen.verify import cache, tools

X = noise((1, 8, 8, 3))


@pytest.fixture(autouse=True)
def folder(private_folders, monkeypatch):
    monkeypatch.setenv("MCUGEN_CACHE", str(Path("cache").absolute()))
    return Path("cache")


@pytest.fixture
def compiles(monkeypatch):
    calls, original = [], tools._compile
    monkeypatch.setattr(tools, "_compile", lambda *arguments: calls.append(1) or original(*arguments))
    return calls


def scores(seed=0, cflags=()):
    return mcugen.compile(classifier(seed=seed), target="host").on_host(cflags=cflags).run(X)[0]


def test_only_a_change_of_code_or_flags_compiles_again(compiles):
    first = scores()
    compiles.clear()
    np.testing.assert_array_equal(scores(), first)
    assert not compiles
    assert (scores(seed=1) != first).any()
    compiles.clear()
    scores(cflags=["-O0"])
    assert compiles


def test_flags_that_name_a_file_are_never_cached():
    header = Path("mine.h").absolute()
    header.write_text("")
    scores(cflags=["-include", str(header)])
    header.write_text("#error changed\n")
    with pytest.raises(mcugen.RunError, match="changed"):
        scores(cflags=["-include", str(header)])


def test_a_damaged_entry_is_made_again(folder):
    first = scores()
    entries = list(folder.iterdir())
    assert entries
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:500])
    np.testing.assert_array_equal(scores(), first)


@pytest.mark.parametrize("setting", ["off", "a file/cache"])
def test_runs_need_no_cache(setting, monkeypatch):
    Path("a file").touch()
    monkeypatch.setenv("MCUGEN_CACHE", setting)
    assert scores().any()
    assert [path.name for path in Path().iterdir()] == ["a file"]


def test_the_cache_stays_small_and_deletes_only_its_own_files(folder, monkeypatch):
    monkeypatch.setattr(cache, "_MAX_BYTES", 3500)
    folder.mkdir()
    (folder / "notes.txt").write_bytes(bytes(5000))
    for number in range(9):
        cache.store(str(number), bytes(1000))
    assert len(list(folder.glob("*.mcugen"))) == 3
    assert (folder / "notes.txt").exists()


def test_processes_that_start_together_share_one_cache():
    Path("net.tflite").write_bytes(classifier())
    np.save("x.npy", X)
    command = [sys.executable, "-m", "mcugen", "run", "net.tflite", "--name", "model", "--input", "x.npy"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    printed = {process.communicate()[0] for process in processes}
    assert printed == {f"output 0: {' '.join(map(str, scores().ravel()))}\n"}
