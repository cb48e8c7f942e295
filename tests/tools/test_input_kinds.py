"""A file of a known other kind is never read as raw values, though its size fits."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import struct
import wave
from pathlib import Path

import numpy as np
import pytest
from support.builder import Builder
from support.samples import noise

from mcugen.verify.formats import known_kind

ROWS = noise((300, 4))


def any_size_fits():
    b = Builder()
    return b.finish(b.dense(b.input((1, 1)), 2))


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def write_wave(file):
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(ROWS.tobytes())


FILES = {
    "csv": ("text", saved(lambda file: np.savetxt(file, ROWS, "%d", ","))),
    "labelled": ("text", b"walking,12:00:01,3,-4\n" * 5),
    "savetxt": ("text", saved(lambda file: np.savetxt(file, ROWS / 7))),
    "spreadsheet": ("text", "\ufeffx;y;température\r\n1,5;2;-3\r\n4;5;6\r\n".encode()),
    "utf-16": ("text", "\ufeff1,2,3,4\r\n".encode("utf-16-le")),
    "json": ("text", json.dumps(ROWS.tolist()).encode()),
    "json object": ("text", json.dumps({"values": [1, 2]}, indent=1).encode()),
    "hex": ("text", b"0x01, 0xfe, 0x7f,\n"),
    "wav": ("audio or video", saved(write_wave)),
    "png": ("an image", b"\x89PNG\r\n\x1a\n" + bytes(8)),
    "jpeg": ("an image", b"\xff\xd8\xff\xe0\0\x10JFIF\0"),
    "bmp": ("an image", b"BM" + struct.pack("<4I", 70, 0, 54, 40)),
    "pgm": ("an image", b"P5\n# a camera\n2 2\n255\n\0\1\2\3"),
    "npz": ("an archive", saved(lambda file: np.savez(file, ROWS))),
    "gzip": ("an archive", gzip.compress(ROWS.tobytes())),
    "bzip2": ("an archive", bz2.compress(ROWS.tobytes())),
    "xz": ("an archive", lzma.compress(ROWS.tobytes())),
    "pickle": ("another program's data", pickle.dumps(ROWS)),
    "tflite": ("a model", any_size_fits()),
}


@pytest.mark.parametrize("sample", FILES)
def test_it_is_known_by_its_content(cli, sample):
    kind, content = FILES[sample]
    Path("x.bin").write_bytes(content)
    done = cli("run", any_size_fits(), "--input", "x.bin")
    assert (done.status, done.out) == (2, "")
    assert f"x.bin is {kind}, not raw values" in done.err


@pytest.mark.parametrize("command", [["run"], ["verify"], ["profile", "--target", "cortex-m4"]])
@pytest.mark.parametrize("name", ["x.json", "X.FLAC", "x.bmp", "x.bin.gz"])
def test_it_is_known_by_its_name(cli, command, name):
    ROWS.tofile(name)
    done = cli(*command, any_size_fits(), "--input", name)
    assert (done.status, done.out) == (2, "")
    assert "numpy.save" in done.err


def test_text_is_known_wherever_its_head_ends():
    for padding in range(30):
        assert known_kind(Path("x"), b" " * padding + FILES["savetxt"][1]) == "text"


@pytest.mark.parametrize(
    ("name", "size"), [("x.s8", 1), ("x.raw", 2), ("x.pcm", 4), ("x.dat", 8), ("x", 16), ("x.bin", 490)]
)
def test_raw_values_stay_raw(name, size):
    rng = np.random.default_rng(size)
    for middle in range(256):
        for spread in (0, 2, 10, 100):
            values = rng.normal(middle, spread, size).astype(int).astype(np.uint8)
            assert known_kind(Path(name), values.tobytes()) is None, values
