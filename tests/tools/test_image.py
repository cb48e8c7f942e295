"""`mcugen image` and `mcugen verify --image`."""

import struct
import zlib
from pathlib import Path

import pytest
from support.images import flipped
from support.programs import snapshot
from support.samples import classifier, delay

import mcugen

M3 = ("--target", "cortex-m3")
FILE = "generated/net/net.bin"


def test_it_writes_two_files_and_always_the_same(cli, monkeypatch):
    done = cli("image", delay(), *M3, "--check")
    written = snapshot("generated/net")
    assert (done.status, done.err, set(written)) == (0, "", {"net.bin", "mcugen_image.h"})
    assert f"{len(written['net.bin']):,} bytes" in done.out
    assert "every layer of the C matches" in done.out
    monkeypatch.setenv("MCUGEN_CACHE", "off")
    assert mcugen.compile("net.tflite", target="cortex-m3").image().files == written


def test_it_shares_a_folder_and_replaces_only_its_own(cli):
    cli("build", delay(), *M3, "-o", "out")
    cli("image", delay(), *M3, "-o", "out", "--name", "other")
    cli("image", delay(), *M3, "-o", "out")
    before = snapshot("out")
    assert cli("image", classifier(), *M3, "-o", "out").status == 0
    after = snapshot("out")
    assert after.pop("net.bin") != before.pop("net.bin")
    assert after == before
    assert {"net.c", "other.bin"} <= set(after)


@pytest.mark.parametrize("file", ["net.bin", "mcugen_image.h"])
def test_a_file_of_the_users_stops_it_with_nothing_changed(cli, file):
    cli("image", delay(), *M3, "-o", "out")
    Path("out", file).write_text("mine")
    before = snapshot("out")
    done = cli("image", classifier(), *M3, "-o", "out")
    assert (done.status, snapshot("out")) == (1, before)
    assert f"{file} is in the way" in done.err


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--target host", 2, "for the Cortex-M targets"),
        ("--target generic", 2, "for the Cortex-M targets"),
        ("--target rv32imc", 2, "for the Cortex-M targets"),
        ("--target cortex-m3 --ports external", 2, "Leave out --ports external"),
        ("--target cortex-m3 --cflags=-fstack-protector-all", 1, "cannot be an image"),
    ],
)
def test_a_refusal_writes_nothing(cli, options, status, message):
    done = cli("image", delay(), *options.split())
    assert (done.status, set(snapshot("."))) == (status, {"net.tflite"})
    assert message in done.err


def test_it_needs_the_arm_compiler(cli, monkeypatch):
    monkeypatch.setenv("MCUGEN_ARM_CC", "absent")
    assert (cli("image", delay(), *M3).status, set(snapshot("."))) == (3, {"net.tflite"})


def test_max_flash_bounds_the_whole_file(cli):
    size = len(mcugen.compile(delay(), target="cortex-m3", name="net").image().content)
    done = cli("image", delay(), *M3, "--max-flash", size - 1)
    assert (done.status, set(snapshot("."))) == (1, {"net.tflite"})
    assert f"takes {size:,} bytes" in done.err
    assert cli("image", delay(), *M3, "--max-flash", size).status == 0


def test_verify_runs_the_bytes_of_the_file(cli):
    cli("image", classifier(), *M3)
    image = Path(FILE).read_bytes()
    Path(FILE).write_bytes(image + b"\xff" * 99)  # as read back from a slot
    done = cli("verify", classifier(), *M3, "--image", FILE)
    assert (done.status, "bit-exact" in done.out, "Host" in done.out) == (0, True, False)

    checked = image[12:-48] + bytes(48)  # the last constants
    Path(FILE).write_bytes(image[:8] + struct.pack("<I", zlib.crc32(checked)) + checked)
    done = cli("verify", classifier(), *M3, "--image", FILE)
    assert (done.status, "DIFFERS" in done.out) == (1, True)


@pytest.mark.parametrize(
    ("model", "options", "edit", "status", "message"),
    [
        (delay, "", lambda image: image[:-1], 1, "cut short"),
        (delay, "", lambda image: flipped(image, 2000), 1, "damaged"),
        (delay, "", lambda image: flipped(image, 33), 1, "has format 3"),
        (delay, "", lambda image: b"", 1, "is no image"),
        (classifier, "", bytes, 2, "another model"),
        (delay, "--target cortex-m4", bytes, 2, "other options"),
        (delay, "--on host", bytes, 2, "only in QEMU"),
        (delay, "--cflags=-mno-unaligned-access", bytes, 1, "MCUGEN_ERROR_FEATURES"),
    ],
)
def test_verify_says_why_an_image_does_not_suit(cli, model, options, edit, status, message):
    cli("image", delay(), *M3)
    Path(FILE).write_bytes(edit(Path(FILE).read_bytes()))
    done = cli("verify", model(), *M3, "--image", FILE, *options.split())
    assert done.status == status
    assert message in done.err
