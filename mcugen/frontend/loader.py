"""Gets the flatbuffer out of what the user gave. The content decides what a file is, never its name."""

import re
from os import PathLike
from pathlib import Path

from mcugen.errors import ModelError
from mcugen.frontend import limits
from mcugen.frontend.c_array import read_c_array
from mcugen.frontend.model import is_flatbuffer
from mcugen.frontend.validation import corrupt

_CONVERT = "Convert it to a quantized .tflite file first"
_WITH_TENSORFLOW = f"{_CONVERT}, with tf.lite.TFLiteConverter."
_UNPACK = "Unpack it, and give the .tflite file inside."

# What a file is, by a pattern at its start. The first match counts.
_OTHER_FILES = {
    rb"\s*\Z": "empty. Download or export the model again.",
    rb"version https://(git-lfs|hawser)": "a Git LFS pointer, not the model itself. Fetch that with `git lfs pull`.",
    rb"\x89HDF\r\n": f"a Keras HDF5 model. {_WITH_TENSORFLOW}",
    rb"PK\x03\x04.*(config\.json|metadata\.json|\.weights\.h5)": f"a Keras model. {_WITH_TENSORFLOW}",
    rb"PK\x03\x04.*(data\.pkl|archive_format)|\x80\x02\x8a\x0a": f"a PyTorch model. {_CONVERT}, with litert-torch.",
    rb"PK\x03\x04": f"a zip archive. {_UNPACK}",
    rb"\x1f\x8b\x08|\xfd7zXZ\x00|BZh[1-9]|.{257}ustar": f"an archive. {_UNPACK}",
    rb"\x08\x01\x12": f"a TensorFlow SavedModel. {_WITH_TENSORFLOW}",
    rb"\x08[\x02-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]": f"an ONNX model. {_CONVERT}, for example with onnx2tf.",
    rb"....ET\d\d": f"an ExecuTorch program. {_CONVERT}, with litert-torch.",
    rb"(?i:(\xef\xbb\xbf)?\s*<(!doctype html|html))": "a web page, not the model. Download the raw file.",
}
_HEAD_BYTES = 4096


def load_bytes(model: str | PathLike[str] | bytes) -> bytes:
    content = model if isinstance(model, bytes) else _read(Path(model))
    _check_size(len(content))
    if is_flatbuffer(content):
        return content
    for pattern, verdict in _OTHER_FILES.items():
        if re.match(pattern, content if pattern.endswith(rb"\Z") else content[:_HEAD_BYTES], re.DOTALL):
            raise ModelError(f"the file is {verdict}")
    if (flatbuffer := read_c_array(content)) is not None:
        return flatbuffer
    if len(content) < 8:
        raise corrupt(f"it has only {len(content)} bytes")
    raise ModelError("the file is neither a TFLite model nor a C array of one. Export it with the TFLite converter.")


def _check_size(size: int) -> None:
    if size > limits.FILE_BYTES:
        raise ModelError(limits.too_large("the file", limits.FILE_BYTES, "bytes"))


def _read(path: Path) -> bytes:
    try:
        if path.is_dir():
            is_saved_model = (path / "saved_model.pb").exists()
            verdict = f"a TensorFlow SavedModel. {_WITH_TENSORFLOW}" if is_saved_model else "a folder. Give the file."
            raise ModelError(f"{path} is {verdict}")
        _check_size(size := path.stat().st_size)
        with path.open("rb") as file:
            return file.read(size or limits.FILE_BYTES + 1)  # a pipe has no size
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error
