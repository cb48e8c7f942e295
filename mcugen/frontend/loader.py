"""Gets the flatbuffer out of what the user gave."""

from os import PathLike
from pathlib import Path

from mcugen.errors import ModelError


def load_bytes(model: str | PathLike[str] | bytes) -> bytes:
    if isinstance(model, bytes):
        return model
    try:
        return Path(model).read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read {model}: {error.strerror}") from error
