"""The Signal operators give TFLite Micro's bytes, on the whole range of their types."""

import numpy as np
import pytest
from support import signals
from support.builder import Builder
from support.check import check, kernels

import mcugen

TARGETS = ("host", "cortex-m4")
EVERYWHERE = ("numpy", "host", "qemu")


def plain(b, shape, dtype):
    return b.input(shape, dtype, None, 0)


def of_every_size(rng, shape, dtype):
    """Each value has a random number of bits."""
    bits = 8 * np.dtype(dtype).itemsize
    return (rng.integers(0, 2**bits, shape, np.uint64) >> rng.integers(0, bits, shape, np.uint64)).astype(dtype)


def sounds(rng, shape, dtype="int16"):
    if dtype == "float32":
        return [rng.normal(0, spread, shape).astype(dtype) for spread in (1, 1e4, 1e-3, 0)]
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    noise = rng.integers(low, high + 1, shape)
    return [np.asarray(x, dtype) for x in (noise, noise >> 9, rng.choice([low, high], shape), np.full(shape, low))]


@pytest.mark.parametrize(
    ("target", "dtype"), [(TARGETS[0], "int16"), (TARGETS[1], "int16"), ("host", "int32"), ("host", "float32")]
)
def test_fft_lengths(target, dtype):
    b = Builder()
    lengths = {4: (3,), 6: (6,), 8: (2, 1), 10: (10,), 16: (3, 11), 36: (30,), 200: (2, 161), 256: (100,), 480: (480,)}
    lengths |= {512: (480,), 4096: (3000,)} if dtype == "int16" else {}
    model = b.finish(*(signals.rfft(b, plain(b, shape, dtype), length) for length, shape in lengths.items()))
    runs = list(zip(*(sounds(b.rng, shape, dtype) for shape in lengths.values()), strict=True))
    build = check(model, target, runs=runs, on=EVERYWHERE[: 2 + (target != "host")], optimize="speed")
    assert ("fft by pairs" in kernels(build)) == (target != "host")


@pytest.mark.parametrize("target", TARGETS)
def test_windows_saturate(target):
    b, shapes = Builder(), {(3, 10): 12, (2, 7): 0, (21,): 15, (1,): 31, (4, 2): 3}
    model = b.finish(*(signals.window(b, plain(b, s, "int16"), shift, -32768, 32767) for s, shift in shapes.items()))
    check(model, target, runs=list(zip(*(sounds(b.rng, shape) for shape in shapes), strict=True)))


@pytest.mark.parametrize("count", [1, 12, 19])
@pytest.mark.parametrize("target", TARGETS)
def test_auto_scale_with_silence_and_the_lowest_sample(target, count):
    b = Builder(count)
    model = b.finish(*signals.auto_scale(b, plain(b, (count,), "int16")))
    quiet = [b.rng.integers(-32767, 32768, count) >> bits for bits in range(17)]
    clipped = [np.where(np.arange(count) == b.rng.integers(count), -32768, x) for x in quiet * 3]
    alone = [value * np.eye(count)[place] for value in (0, 1, -1, 16384, -16384) for place in (0, -1)]
    check(model, target, runs=[[x.astype(np.int16)] for x in (*quiet, *clipped, *alone)])


@pytest.mark.parametrize("target", [*TARGETS, "cortex-m0"])
def test_filter_banks(target):
    b = Builder()
    energies = signals.energy(b, plain(b, (66,), "int16"), 2, 29)
    masked, shifted = signals.masked(b, energies, 4, 28), signals.masked(b, energies, 4, 28, before=1)
    banks = [signals.filter_bank(b, x, 9, low, 32767) for x in (masked, shifted) for low in (0, -32768)]
    check(b.finish(*banks, masked), target, runs=[[x] for x in sounds(b.rng, (66,))])


def test_square_roots_round_to_the_nearest():
    b = Builder()
    roots = np.append(of_every_size(b.rng, 3000, "uint32"), [2**16 - 1, 2**16, 2**32 - 1, 2**31]).astype(np.uint64)
    near = [roots * roots + offset for offset in (np.uint64(2**64 - 1), np.uint64(0), roots, roots + 1, 2 * roots)]
    values = np.concatenate([*near, of_every_size(b.rng, 3000, "uint64"), np.arange(1000, dtype=np.uint64)])
    model = b.finish(signals.square_root(b, plain(b, values.shape, "uint64"), plain(b, (), "int32")))
    check(model, runs=[[values, np.array(bits, np.int32)] for bits in (0, 1, 14, 31)])


@pytest.mark.parametrize("target", ["host", "cortex-m0"])
def test_spectral_subtraction_remembers_its_noise(target):
    b = Builder()
    x = plain(b, (41,), "uint32")
    odd = {"smoothing": 2**31 - 1, "spectral_subtraction_bits": 33}
    options = {"clamping": True}, {"clamping": False}, {"smoothing_bits": 31}, odd
    model = b.finish(*(y for each in options for y in signals.spectral_subtraction(b, x, **each)))
    build = check(model, target, runs=[[of_every_size(b.rng, 41, "uint32")] for _ in range(8)])
    assert build.manifest["state_size"] == 4 * 41 * len(options)


def test_gain_control_and_logarithm():
    b = Builder()
    x, noise = plain(b, (5000,), "uint32"), plain(b, (5000,), "uint32")
    gains = [signals.pcan(b, x, noise, shift, -32768, 32767) for shift in (0, 6, 17, 40)]
    logarithms = [signals.logarithm(b, x, *each) for each in ((0, 1), (3, 64), (0, 1400), (0, 60000), (31, 2**31 - 1))]
    runs = [[of_every_size(b.rng, 5000, "uint32") for _ in range(2)] for _ in range(4)]
    check(b.finish(*gains, *logarithms), runs=runs)


@pytest.mark.parametrize(("seed", "target"), list(enumerate(["cortex-m0plus", "cortex-m4", "cortex-m55"])))
def test_a_whole_front_end(seed, target):
    b = Builder(seed)
    model = b.finish(signals.front_end(b, plain(b, (401,), "int16")))
    build = check(model, target, runs=[[x] for x in sounds(b.rng, (401,)) * 2], on=EVERYWHERE)
    assert "cast" not in kernels(build), "the mask of the energies is part of the filter bank"
    assert "math.h" not in build.files["model.c"]


def test_unsigned_values_cast_and_move():
    b = Builder()
    x = plain(b, (6,), "uint32")
    casts = [signals.cast(b, x, dtype) for dtype in ("int32", "int16", "int8", "float32")]
    back = [signals.cast(b, y, "uint32") for y in casts[:3]]
    runs = [[np.array([0, 1, 2**31, 2**32 - 1, 70000, 200], np.uint32)]]
    check(b.finish(*casts, *back, b.reshape(x, (2, 3))), runs=runs)


def test_wide_unsigned_constants():
    b, top = Builder(), [2**64 - 1, 2**63]
    parts = [plain(b, (1,), "uint64"), b.tensor((2,), "uint64", data=top)]
    model = b.finish(b.op("CONCATENATION", parts, b.tensor((3,), "uint64"), "ConcatenationOptions"))
    check(model, runs=[[np.array([7], np.uint64)]], oracle=lambda *_: [[np.array([7, *top], np.uint64)]])


def _with_options(b, y, content):
    b.graph.operators[-1].customOptions = np.frombuffer(content, np.uint8)
    return y


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda b, x: signals.rfft(b, x, 28), "fft_length is 28.*such as 32"),
        (lambda b, x: signals.rfft(b, x, 25), "fft_length is 25"),
        (lambda b, x: signals.rfft(b, x, 8), "does not suit an FFT of length 8"),
        (lambda b, x: signals.rfft(b, x, 2**17), "from 4 to 65536"),
        (lambda b, x: signals.window(b, x, 32), "shift is 32.*from 0 to 31"),
        (lambda b, x: signals.window(b, x, "12"), "shift is missing or is no number"),
        (lambda b, x: signals.energy(b, x, 2, 9), "bins 2 to 9"),
        (lambda b, x: signals.logarithm(b, x), "takes uint32, not int16"),
        (lambda b, x: signals.custom(b, "SignalWindow", [x, x], b.like(x), shift=1, gain=2), "unknown option 'gain'"),
        (lambda b, x: _with_options(b, signals.window(b, x), b"\xff\x24\x01"), "options are corrupt"),
        (lambda b, x: signals.custom(b, "SignalFramer", [x], b.like(x)), "Signal operator is not supported"),
    ],
)
def test_refusals(make, words):
    b = Builder()
    with pytest.raises(mcugen.ModelError, match=words):
        mcugen.compile(b.finish(make(b, plain(b, (16,), "int16"))), target="host")
