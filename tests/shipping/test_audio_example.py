"""The script that writes front ends. test_pages.py runs the examples' firmware."""

import subprocess
import sys

import numpy as np
import pytest
from support.check import check
from support.programs import ROOT

import mcugen
from mcugen.api.profile import profile

SCRIPT = ROOT / "examples/whistles/front_end.py"


def write(path, *flags):
    return subprocess.run([sys.executable, SCRIPT, "-o", path, *map(str, flags)], capture_output=True, text=True)


@pytest.mark.parametrize(("window", "hop", "channels"), [(256, 256, 12), (401, 99, 30)])
def test_a_tone_lights_its_channel_as_in_tflite_micro(tmp_path, window, hop, channels):
    assert write(tmp_path / "net", "--window", window, "--hop", hop, "--channels", channels).returncode == 0
    peaks = np.linspace(np.log1p(125 / 700), np.log1p(7500 / 700), channels + 2)[1:-1]
    pcm = 8000 * np.sin(np.arange(6 * hop) * 2 * np.pi * 700 * np.expm1(peaks[8]) / 16000)
    runs = [[samples] for samples in pcm.astype(np.int16).reshape(-1, hop)]
    build = check((tmp_path / "net").read_bytes(), "cortex-m4", runs=runs)
    ((features,),) = build.on_host().run_many(runs)[-1:]
    assert features.shape == (channels,) and features[8] == features.max() > features[[0, -1]].max()


def test_a_frame_of_480_samples_and_40_channels_stays_within_its_budget(tmp_path):
    write(tmp_path / "net", "--hop", 480, "--channels", 40)
    pcm = np.random.default_rng(0).integers(-9000, 9000, 480, np.int16)
    report = profile(mcugen.compile(tmp_path / "net", target="cortex-m4"), [pcm], (), 60, lambda stage: None)
    assert report["instructions"] < 32_000


def test_too_many_channels_are_refused(tmp_path):
    done = write(tmp_path / "net", "--window", 64, "--hop", 32, "--channels", 60)
    assert done.returncode == 2 and "fewer channels" in done.stderr and not (tmp_path / "net").exists()
