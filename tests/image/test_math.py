"""The arithmetic that an image brings in place of the C library's, compiled for this computer."""

import ctypes
import math

import numpy as np
import pytest
from support.programs import ROOT, WARNINGS, shell

UNARY = {
    "rintf": (np.rint, 0),
    "sqrtf": (np.sqrt, 0),
    "expf": (np.exp, 2),
    "expm1f": (np.expm1, 3),
    "logf": (np.log, 2),
    "tanhf": (np.tanh, 3),
    "sinf": (np.sin, 3),
    "cosf": (np.cos, 3),
    "erfcf": (np.vectorize(math.erfc), 6),
}
EDGES = [0, 1e-45, 1e-40, 2**-126, 0.5, 1, 1 + 2**-23, 1.5, 2, 2.5, 3, 88.72, 88.73, 103.9, 2**23 + 1, 2**24, 3.4e38]
EDGES = np.array([sign * x for x in (*EDGES, np.inf, np.nan) for sign in (1.0, -1.0)], np.float32)
COUNT = 200_000


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    folder = tmp_path_factory.mktemp("math")
    loops = dict.fromkeys(UNARY, ("float", "a[i]")) | dict.fromkeys(("powf", "fmodf"), ("float", "a[i], b[i]"))
    loops |= {"__aeabi_fdiv": ("uint32_t", "a[i], b[i]"), "__aeabi_ddiv": ("uint64_t", "a[i], b[i]")}
    source = '#include "math.c"\n#include "divide.c"\n' + "".join(
        f"void each_{name}({kind} *a, {kind} *b, int n) {{ (void)b; for (int i = 0; i < n; i++) a[i] = {name}({of}); }}"
        for name, (kind, of) in loops.items()
    )
    (folder / "each.c").write_text(source + "\n")
    flags = "-O2 -ffp-contract=off -fno-builtin -fsanitize=undefined -fsanitize-undefined-trap-on-error -Wl,-Bsymbolic"
    shell(f"gcc -std=c99 {WARNINGS} {flags} -shared -fPIC -I{ROOT}/firmware/image each.c -o each.so", folder)
    library = ctypes.CDLL(str(folder / "each.so"))

    def each(name, a, b):
        a = a.copy()
        library[f"each_{name}"](ctypes.c_void_p(a.ctypes.data), ctypes.c_void_p(b.ctypes.data), a.size)
        return a

    with np.errstate(all="ignore"):
        yield each


def any_bits(rng, dtype=np.float32):
    return np.frombuffer(rng.bytes(COUNT * np.dtype(dtype).itemsize), dtype)


def pairs(rng, dtype=np.float32):
    a, b = np.meshgrid(EDGES.astype(dtype), EDGES.astype(dtype))
    small = rng.integers(1, 64, (2, COUNT)).astype(dtype)  # with subnormal numerators, these give ties
    subnormal = small[0] * np.finfo(dtype).smallest_subnormal
    return np.r_[a.ravel(), any_bits(rng, dtype), subnormal], np.r_[b.ravel(), any_bits(rng, dtype), small[1]]


def assert_within(actual, exact, units):
    """In units of the last place. Signs of zero, infinities and NaNs must be right."""
    expected = exact.astype(actual.dtype)
    assert np.array_equal(np.isnan(actual), np.isnan(expected))
    actual, expected = (x[~np.isnan(x)].view(f"i{x.itemsize}").astype(np.int64) for x in (actual, expected))
    assert np.array_equal(actual < 0, expected < 0)
    assert np.abs(actual - expected).max() <= units


@pytest.mark.parametrize("name", UNARY)
def test_a_function_of_one_value(call, name):
    rng = np.random.default_rng(0)
    usual = np.r_[rng.normal(0, 2, COUNT), rng.uniform(-110, 110, COUNT), np.arange(4000) * np.pi / 2]
    x = np.r_[EDGES, any_bits(rng), usual.astype(np.float32)]
    exact, units = UNARY[name]
    assert_within(call(name, x, x), exact(x.astype(float)), units)


def test_powers(call):
    rng = np.random.default_rng(0)
    a, b = pairs(rng)
    bases = np.r_[rng.uniform(0.5, 2, COUNT), np.exp(rng.uniform(-80, 80, COUNT))]
    exponents = rng.uniform(-100, 88, 2 * COUNT) / np.log(bases)  # every size of result
    a = np.r_[a, bases, rng.normal(0, 3, COUNT)].astype(np.float32)
    b = np.r_[b, exponents, rng.integers(-9, 10, COUNT)].astype(np.float32)
    assert_within(call("powf", a, b), np.power(a.astype(float), b.astype(float)), 5)


def test_remainders_are_exact(call):
    a, b = pairs(np.random.default_rng(0))
    assert_within(call("fmodf", a, b), np.fmod(a, b), 0)


@pytest.mark.parametrize(("name", "dtype"), [("__aeabi_fdiv", np.float32), ("__aeabi_ddiv", np.float64)])
def test_division_is_exact(call, name, dtype):
    a, b = pairs(np.random.default_rng(0), dtype)
    assert_within(call(name, a, b), a / b, 0)
