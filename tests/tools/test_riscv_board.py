"""The RISC-V board, and the commands that use it."""

import pytest
from support.check import random_runs
from support.programs import DIGITS
from support.samples import before_each_step

import mcugen


def test_the_board_counts_instructions_exactly():
    def instructions(code):
        build = before_each_step(mcugen.compile(DIGITS, target="rv32imc"), code)
        runner = build.on_qemu()
        runner.run_many(random_runs(build, 1))
        return runner.instructions, len(build._program.steps)

    (few, steps), (many, _) = (instructions(f'__asm__ volatile(".rept {count}; nop; .endr")') for count in (1, 101))
    assert many - few == 100 * steps


@pytest.mark.parametrize(
    ("code", "cause"), [('__asm__ volatile("unimp")', "instruction"), ("*(volatile int *)0x900000 = 1", "no memory")]
)
def test_a_trap_is_reported(code, cause):
    build = before_each_step(mcugen.compile(DIGITS, target="rv32imc"), code)
    with pytest.raises(mcugen.RunError, match=cause):
        build.on_qemu().run_many(random_runs(build, 1))


def test_profile_counts_by_layer_and_only_these_targets_need_the_tools(cli, monkeypatch):
    done = cli("profile", DIGITS, "--target", "rv32imc")
    assert done.status == 0 and "instructions in QEMU" in done.out and "-march=rv32imc" in done.out
    monkeypatch.setenv("MCUGEN_RISCV_CC", "gcc")
    doctor, verified = cli("doctor"), cli("verify", DIGITS, "--target", "generic")
    assert (doctor.status, verified.status) == (0, 3)
    assert "lacks the C library picolibc" in verified.err and "apt install gcc-riscv64-unknown-elf" in doctor.out
