"""CSV, WAV, images and folders give the values that they hold, or an error that says what was expected."""

import json
import struct
import wave
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.builder import Builder
from support.check import tflm
from support.metadata import with_metadata
from support.samples import classifier, delay, noise

PIXELS = noise((8, 8, 3), "uint8")


@cache
def echo(shape=(1, 3), dtype="int8", scale=0.5, zero_point=0):
    b = Builder()
    return b.finish(b.reshape(b.input(shape, dtype, scale, zero_point), (-1,)))


def outputs(cli, model, *arguments):
    done = cli("run", model, "--json", "--input", *arguments)
    assert (done.status, done.err) == (0, "")
    return [run[0] for run in json.loads(done.out)["runs"]]


def refusal(cli, model, *arguments):
    done = cli("run", model, "--input", *arguments)
    assert (done.status, done.out) == (2, "")
    return done.err


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,3\n4,5,.5",
        '\ufeffx,y,"z, in g"\r\n"1.5",-2,+3\r\n\r\n4, 5, 5e-1\r\n,,\r\n',
        "Export of 2024\n\nx;y;z;\n1,5;-2;3;\n4;5;0,5;\n",
        "# a comment\n1.5\t-2\t3\r4\t5\t0.5\r",
        "x,y,z,label\ng,g,-,\n1.5,-2,3,up\n4,5,0.5,down",
        "1.5  -2 3\n 4 5 0.5\n",
        ",0,1,2\n0,1.5,-2,3\n1,4,5,0.5\n",
        "0,1,2,Label\n1.5,-2,3,up\n0,1,2,Label\n4,5,0.5,down\n",
    ],
)
def test_a_table_holds_real_values(cli, text):
    Path("x.csv").write_bytes(text.encode())
    assert outputs(cli, echo(), "x.csv") == [[3, -4, 6], [8, 10, 1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"1,2,3\n4,5\n", "line 2 has 2 values, but each run of int8[1x3] takes 3"),
        (b"1,2\n3,4,5\n", "line 1 has 2 values"),
        (b"x,y,z,label\n1,2,3,\n", "line 2 lacks a value or its label"),
        (b"1,2,3,cat\n", "line 1 has 4 values"),
        (b"1,,3\n4,5,6\n", "line 1: '' is not a number"),
        (b"1,2,3\nx,y,z\n", "line 2: 'x' is not a number"),
        (b"1,2,3\n#N/A,5,6\n", "line 2: '#N/A' is not a number"),
        (b"nan,nan,nan\n1,2,3\n", "line 1: 'nan' is not a number"),
        (b"1,234;2;3\n", "may mark decimals or thousands"),
        (b"1,5;2.5;3\n", "may mark decimals or thousands"),
        (b"0,1,2\n4,5,6\n", "line 1 counts from 0"),
        (b"x,y,z\n", "no row of numbers"),
        ("1,2,3".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused(cli, content, message):
    Path("x.csv").write_bytes(content)
    assert message in refusal(cli, echo(), "x.csv")


def test_a_port_with_no_scale_takes_whole_numbers(cli):
    Path("x.csv").write_text("7,-70000,3.0\n")
    assert outputs(cli, echo(dtype="int32"), "x.csv") == [[7, -70000, 3]]
    Path("x.csv").write_text("7,1.5,3\n")
    assert "holds 1.5, but int32[1x3] takes whole numbers" in refusal(cli, echo(dtype="int32"), "x.csv")


def test_values_out_of_range_earn_a_warning(cli):
    Path("x.csv").write_text("0,100,255\n")
    assert (
        "67% of the values for input 0 lie outside its range, -64 to 63.5" in cli("run", echo(), "--input", "x.csv").err
    )
    assert outputs(cli, echo(), "x.csv", "--mean", "100", "--std", "5") == [[-40, 0, 62]]


def save_wave(path, samples, rate=16000):
    with wave.open(path, "wb") as sound:
        sound.setparams((samples.shape[1] if samples.ndim == 2 else 1, samples.itemsize, rate, 0, "NONE", ""))
        sound.writeframes(samples.tobytes())


def test_samples_are_scaled_only_on_request(cli):
    save_wave("x.WAV", np.int16([16384, -32768, 256]))
    assert outputs(cli, echo(dtype="int16", scale=1 / 32768), "x.WAV") == [[16384, -32768, 256]]
    for model in (echo(scale=1 / 128), echo(dtype="int16", scale=1e-5)):
        assert "--std 32768" in refusal(cli, model, "x.WAV")
    assert outputs(cli, echo(scale=1 / 128), "x.WAV", "--std", "32768") == [[64, -128, 1]]


def test_a_streaming_model_takes_a_sound_frame_by_frame(cli):
    save_wave("x.wav", np.arange(10, dtype=np.int16))
    assert outputs(cli, delay(), "x.wav", "--std", "20") == [[[0] * 5], [[0, 1, 2, 3, 4]]]


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.zeros(6, np.int16), "6 samples at 16,000 Hz, but int16[1x3] takes 3"),
        (np.zeros(3, np.uint8), "8-bit samples. Save it with 16-bit"),
        (np.zeros((3, 2), np.int16), "2 channels"),
    ],
)
def test_a_wrong_sound_is_told_the_expected_one(cli, samples, message):
    save_wave("x.wav", samples)
    assert message in refusal(cli, echo(dtype="int16", scale=1), "x.wav")


def test_sounds_must_share_a_rate(cli):
    Path("sounds").mkdir()
    for rate in (8000, 16000):
        save_wave(f"sounds/{rate}.wav", np.zeros(3, np.int16), rate)
    assert "sampled at 16,000 Hz, but" in refusal(cli, echo(dtype="int16", scale=1), "sounds")


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_pixels_are_scaled_as_the_option_or_the_metadata_says(cli, layout):
    Image.fromarray(PIXELS).save("x.png")
    mean, std = [120, 110, 100], [60, 50, 40]
    expected = [tflm(classifier(), [[(PIXELS[None] - np.float32(mean)) / np.float32(std)]])[0][0].tolist()]
    common = ["x.png", "--dequantize", "--input-layout", layout]
    assert outputs(cli, classifier(), *common, "--mean", "120,110,100", "--std", "60,50,40") == expected
    assert outputs(cli, with_metadata(classifier(), mean, std), *common) == expected
    assert "real values from -6.4 to 6.35" in refusal(cli, classifier(), *common)
    assert "each of the 3 channels" in refusal(cli, classifier(), *common, "--std", "1,2")


def test_a_uint8_model_takes_the_pixels_themselves(cli):
    Image.fromarray(PIXELS).save("x.jpg")
    (expected,) = tflm(classifier("uint8"), [[np.array(Image.open("x.jpg"))[None]]])[0]
    assert outputs(cli, classifier("uint8"), "x.jpg", "--io", "keep") == [expected.tolist()]


@pytest.mark.parametrize("form", ["L", "RGB", "RGBA", "P", "turned"])
def test_an_image_may_be_stored_in_any_form_that_loses_nothing(cli, form):
    grey, exif = PIXELS[:2, :3, 0], Image.Exif()
    exif[0x0112] = 6 if form == "turned" else 1
    image = Image.fromarray(np.rot90(grey)) if form == "turned" else Image.fromarray(grey).convert(form)
    image.save("x.png", exif=exif)
    assert outputs(cli, echo((1, 2, 3), "int8", 1, -128), "x.png") == [(grey.ravel().astype(int) - 128).tolist()]


def save_deep_png(path):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    chunks = b"IHDR" + struct.pack(">2I5B", 8, 8, 16, 2, 0, 0, 0), b"IDAT" + zlib.compress(bytes(49 * 8)), b"IEND"
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))


def save_truncated(path):
    Image.fromarray(PIXELS[..., 0]).save(path)
    path.write_bytes(path.read_bytes()[:70])


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (Image.new("L", (16, 4)).save, "has 16x4 pixels, but int8[1x8x8x1] takes 8x8 grey pixels"),
        (Image.fromarray(PIXELS).save, "is in colour"),
        (Image.new("LA", (8, 8)).save, "transparent"),
        (Image.new("I;16", (8, 8)).save, "16 bits"),
        (save_deep_png, "16 bits"),
        (save_truncated, "damaged"),
        (lambda path: path.write_text("hello"), "not a PNG or JPEG"),
    ],
)
def test_a_wrong_image_is_told_the_expected_one(cli, save, message):
    save(Path("x.png"))
    assert message in refusal(cli, echo((1, 8, 8, 1)), "x.png", "--std", "255")
