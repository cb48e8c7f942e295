"""A build changes its folder wholly or not at all, and only where the files are its own."""

import errno
import itertools
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.programs import DIGITS, classifier, shell, snapshot

import mcugen
from mcugen.api import folder as folder_module
from mcugen.api.lock import try_lock

NOBODY = 65534


@pytest.fixture(scope="module")
def old():
    return mcugen.compile(classifier(1), target="host", name="net", selftest=True)


@pytest.fixture(scope="module")
def new():
    return mcugen.compile(classifier(2), target="host", name="net", selftest=True, library=True)


def files_in(folder):
    return {path: content.decode() for path, content in snapshot(folder).items() if content is not None}


def test_a_build_replaces_its_own_files_and_no_others(tmp_path, old, new):
    neighbour = mcugen.compile(classifier(), target="host", name="my_net")
    mine = {"main.c": "int x;", "notes/net.c": "", "backup.c": old.files["net.c"], "selftest/board.c": ""}
    for path, text in mine.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(text)
    for build in (neighbour, old, new):
        build.write(tmp_path)
    assert files_in(tmp_path) == {**mine, **neighbour.files, **new.files}
    old.write(tmp_path)
    assert files_in(tmp_path) == {**mine, **neighbour.files, **old.files}
    assert not (tmp_path / "src").exists()
    assert not (tmp_path / "examples").exists()


@pytest.mark.parametrize("obstacle", ["file", "folder", "link", "other model's"])
@pytest.mark.parametrize("path", ["src/net.c", "library.json"])
def test_a_users_file_in_the_way_stops_the_build(tmp_path, old, new, obstacle, path):
    old.write(tmp_path)
    place = tmp_path / path
    place.parent.mkdir(exist_ok=True)
    if obstacle == "folder":
        place.mkdir()
    elif obstacle == "link":
        place.symlink_to(tmp_path / "net.c")
    else:
        place.write_text("/* mine */" if obstacle == "file" else new.files[path].replace("net", "subnet"))
    before = snapshot(tmp_path)
    with pytest.raises(mcugen.OutputError, match=f"{path} is in the way"):
        new.write(tmp_path)
    assert snapshot(tmp_path) == before


def test_a_projects_own_cmakelists_stays(tmp_path, old):
    (tmp_path / "CMakeLists.txt").write_text("project(mine)")
    old.write(tmp_path)
    assert files_in(tmp_path) == {**old.files, "CMakeLists.txt": "project(mine)"}


@contextmanager
def at_change(monkeypatch, number, action):
    """Calls `action` just before the given change to the file system."""
    count = itertools.count()

    def watch(function):
        def watched(*arguments, **keywords):
            if next(count) == number:
                action()
            return function(*arguments, **keywords)

        return watched

    with monkeypatch.context() as patch:
        for owner, name in [(Path, "mkdir"), (Path, "write_bytes"), (Path, "replace"), (Path, "unlink")]:
            patch.setattr(owner, name, watch(getattr(owner, name)))
        patch.setattr(shutil, "copy2", watch(shutil.copy2))
        yield


@pytest.mark.parametrize("has_earlier_build", [False, True])
@pytest.mark.parametrize(
    ("fault", "seen"),
    [(OSError(errno.ENOSPC, "No space"), mcugen.OutputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failure_at_any_point_changes_nothing(tmp_path, monkeypatch, old, new, has_earlier_build, fault, seen):
    folder = tmp_path / "generated" / "net"
    if has_earlier_build:
        old.write(folder)
    before = snapshot(tmp_path)

    def fail():
        raise fault

    for number in itertools.count():
        try:
            with at_change(monkeypatch, number, fail):
                new.write(folder)
            break
        except seen:
            assert snapshot(tmp_path) == before
    assert number > 2 * len(new.files)
    assert files_in(folder) == new.files


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_waits_until_the_folder_is_whole(tmp_path, monkeypatch, old, new, number):
    old.write(tmp_path)
    seen = []
    original = signal.signal(number, lambda *_: seen.append(files_in(tmp_path)))
    try:
        with at_change(monkeypatch, 2 * len(new.files), lambda: signal.raise_signal(number)):
            new.write(tmp_path)
    finally:
        signal.signal(number, original)
    assert seen == [new.files]


def test_parallel_builds_share_a_folder(tmp_path, old):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(old.write, [tmp_path / "new"] * 12))
    assert files_in(tmp_path / "new") == old.files


@pytest.mark.parametrize("number", range(0, 24, 3))
def test_a_build_that_starts_within_another_wins_whole(tmp_path, monkeypatch, old, new, number):
    later = []

    def overtake():
        later.append(pool.submit(old.write, tmp_path))
        wait(later, timeout=0.1)

    with ThreadPoolExecutor(1) as pool, at_change(monkeypatch, number, overtake):
        new.write(tmp_path)
    later[0].result()
    assert files_in(tmp_path) == old.files


def test_a_build_gives_up_on_one_that_hangs(tmp_path, monkeypatch, old):
    monkeypatch.setattr(folder_module, "_WAIT_SECONDS", 0.05)
    with try_lock(tmp_path), pytest.raises(mcugen.OutputError, match="another build"):
        old.write(tmp_path)
    assert snapshot(tmp_path) == {}


def test_the_lock_of_a_killed_build_is_free(tmp_path, old):
    hold = "from mcugen.api.lock import *; lock = try_lock(Path()); lock.__enter__(); os._exit(0)"
    shell(f"python -c '{hold}'", tmp_path)
    assert snapshot(tmp_path) == {".mcugen-lock": b""}
    old.write(tmp_path)
    assert files_in(tmp_path) == old.files


@contextmanager
def without_root():
    """Root may write anywhere."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.mark.parametrize("locked", [".", "selftest"])
def test_a_folder_that_cannot_be_written_keeps_its_build(tmp_path, monkeypatch, old, new, locked):
    old.write(tmp_path)
    before = snapshot(tmp_path)
    monkeypatch.chdir(tmp_path)
    tmp_path.chmod(0o777)
    Path(locked).chmod(0o555)
    with pytest.raises(mcugen.OutputError, match="Permission denied"), without_root():
        new.write(".")
    Path(locked).chmod(0o755)
    assert snapshot(tmp_path) == before


def test_the_command_reports_a_full_disk_and_a_file_in_place_of_a_folder(tmp_path):
    (tmp_path / "file").touch()
    build = f"mcugen build '{DIGITS}' --target host"
    for command, cause in [(f"ulimit -f 8; {build}", "File too large"), (f"{build} -o file/x", "Not a directory")]:
        said = shell(command, tmp_path, status=1, PYTHONDONTWRITEBYTECODE="1")
        assert cause in said
        assert "Traceback" not in said
        assert snapshot(tmp_path) == {"file": b""}
