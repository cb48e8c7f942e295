"""The short run, and checks that the fuzzer can find something."""

import pytest

import mcugen
from fuzz import campaign
from fuzz.campaign import Campaign, Hang, case, compile_mutant
from fuzz.seeds import seeds


def test_every_seed_is_valid():
    for model in seeds().values():
        assert compile_mutant(model, "host").manifest["outputs"]


def test_mutants_are_refused_or_run_clean():
    run = Campaign()
    for number in range(150):
        seed, target, model = case(number)
        print(f"case {number}, from {seed}, for {target}")
        run.run(model, target)
    assert run.outcomes["refused"] > 50 and run.outcomes["ran clean"] > 10


def test_an_arena_that_is_too_small_is_noticed(monkeypatch):
    build = mcugen.compile(seeds()["uint8"], target="host", name="m", io="keep")
    build.files = {**build.files, "m.c": build.files["m.c"] + "#undef M_ARENA_SIZE\n#define M_ARENA_SIZE 8\n"}
    monkeypatch.setattr(mcugen, "compile", lambda *_, **__: build)
    with pytest.raises(AssertionError, match="AddressSanitizer"):
        Campaign().run(b"", "host")


def test_a_hang_is_noticed(monkeypatch):
    monkeypatch.setattr(campaign, "CPU_SECONDS", 0.05)
    monkeypatch.setattr(mcugen, "compile", lambda *_, **__: [0 for _ in iter(int, 1) if _])
    with pytest.raises(Hang):
        Campaign().run(b"", "host")
