"""Recognizes files that are not raw values. Read as such, they would give wrong outputs with no sign of it."""

import re
from pathlib import Path

_TEXT = "text"
_HEAD_BYTES = 1024

# Each kind has its suffixes, and the patterns that start it. A pattern is long enough that raw values do not match it.
_KINDS: dict[str, tuple[str, list[bytes]]] = {
    _TEXT: (
        "csv tsv txt text log json jsonl ndjson xml yaml yml toml html md arff hex c cc cpp h hpp inc py",
        [
            rb"(?=[ -~\s]{64,}\Z)(?:[^\n,;\t]*[,;\t][^\n]*\n){2}",  # a table, which may hold words
            rb"\xff\xfe(?:[-\d.,;\s]\0){8}",  # numbers in UTF-16
            rb'\s*\[?\s*\{\s*"[ -~]+?"\s*:',
            rb"<\?xml ",
        ],
    ),
    "audio or video": (
        "wav wave flac mp3 ogg oga opus aac m4a aif aiff au caf wma amr mp4 mov avi mkv webm",
        [
            rb"(?:RIFF|RIFX|RF64)....(?:WAVE|AVI )",
            rb"FORM....AIF[FC]",
            rb"fLaC[\0\x80]",
            rb"OggS\0",
            rb"ID3[\2-\4]\0",
            rb"\.snd\0",
            rb"\0...ftyp",
        ],
    ),
    "an image": (
        "png jpg jpeg jfif bmp gif tif tiff webp heic avif ico tga svg pbm pgm ppm pnm",
        [
            rb"\x89PNG\r\n",
            rb"\xff\xd8\xff(?:...(?:JFIF|Exif|Adobe)|\xdb\0[\x43\x84])",
            rb"BM....\0{4}....[\x0c\x28\x38\x6c\x7c]\0{3}",
            rb"GIF8[79]a",
            rb"II\*\0\x08\0{3}|MM\0\*\0{3}\x08",
            rb"RIFF....WEBP",
            rb"P[1-6]\s+(?:#[^\n]*\n)*\d+\s+\d+\s",
        ],
    ),
    "an archive": (
        "zip gz tgz bz2 xz zst 7z rar tar",
        [
            rb"PK\x03\x04.\0",
            rb"\x1f\x8b\x08[\0\x08]",
            rb"BZh\d1AY&SY",
            rb"\xfd7zXZ\0",
            rb"7z\xbc\xaf'",
            rb".{257}ustar",
        ],
    ),
    "another program's data": (
        "pkl pickle joblib pt pth safetensors h5 hdf5 mat nc parquet feather arrow cbor tfrecord pb xls xlsx ods pdf",
        [rb"\x80[\4\5]\x95....\0{4}", rb"\x89HDF\r\n", rb"MATLAB \d", rb"PAR1\x15", rb"ARROW1", rb"%PDF-"],
    ),
    "a model": ("tflite lite onnx keras", [rb"....TFL3"]),
}
_NUMBER = re.compile(rb"[-+]?(?:0x[\da-f]+|(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?f?|nan|inf)", re.IGNORECASE)
_FEWEST_TEXT_BYTES = 8  # fewer raw values could spell numbers by chance


def known_kind(path: Path, content: bytes) -> str | None:
    """What the file is, by its content or else by its name. None means that it may be raw."""
    head = content[:_HEAD_BYTES]
    for kind, (_, patterns) in _KINDS.items():
        if any(re.match(pattern, head, re.DOTALL) for pattern in patterns):
            return kind
    text = head.removeprefix(b"\xef\xbb\xbf")
    heading, _, rows = text.partition(b"\n")
    if _lists_numbers(text) or (_lists_numbers(rows) and not re.search(rb"[\0-\x08]", heading)):
        return _TEXT
    suffix = path.suffix.lower().removeprefix(".")
    return next((kind for kind, (suffixes, _) in _KINDS.items() if suffix in suffixes.split()), None)


def _lists_numbers(text: bytes) -> bool:
    *words, last = re.findall(rb'[^\s,;"\[\]{}]+', text) or [b""]
    if len(text) < _FEWEST_TEXT_BYTES or not words or not all(map(_NUMBER.fullmatch, words)):
        return False
    return any(_NUMBER.fullmatch(last + rest) for rest in (b"", b"0"))  # the head may end within a number
