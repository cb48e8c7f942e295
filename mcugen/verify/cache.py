"""Compiled code, shared between processes. An entry appears whole or not at all, and a damaged one is a miss."""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

VARIABLE = "MCUGEN_CACHE"
_FORMAT = 1
_MAX_BYTES = 256 << 20
_DIGEST_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path | None:
    """None where the cache is turned off, or the user has no home."""
    if chosen := os.environ.get(VARIABLE):
        return None if chosen == "off" else Path(chosen)
    if base := os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"):
        return Path(base, "mcugen")
    try:
        return Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache") / "mcugen"
    except RuntimeError:
        return None


def load(key: str) -> bytes | None:
    with suppress(OSError):
        if path := _entry(key):
            stored = path.read_bytes()
            content = stored[_DIGEST_BYTES:]
            if hashlib.sha256(content).digest() == stored[:_DIGEST_BYTES]:
                os.utime(path)
                return content
    return None


def store(key: str, content: bytes) -> None:
    """A cache that cannot be written costs only time."""
    with suppress(OSError):
        if path := _entry(key):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = path.with_name(f"{os.urandom(8).hex()}.mcugen")
            try:
                draft.write_bytes(hashlib.sha256(content).digest() + content)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
            _trim(path.parent)


def _entry(key: str) -> Path | None:
    folder = cache_folder()
    return folder / f"v{_FORMAT}-{key}.mcugen" if folder else None


def _trim(folder: Path) -> None:
    """Delete the entries that have gone unused longest."""
    entries = [(path.stat(), path) for path in folder.glob("*.mcugen")]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > _MAX_BYTES:
            path.unlink(missing_ok=True)
