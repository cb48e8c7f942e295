"""Parts, the estimate of time, and the warning about untuned code."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from support.builder import Builder
from support.networks import separable
from support.samples import classifier

import mcugen
from mcugen.cli.group import commands
from mcugen.emit.estimate import untuned_warnings
from mcugen.lower.placement import Placement
from mcugen.targets import PARTS

M4 = ("--target", "cortex-m4")


def test_every_command_with_a_target_takes_a_part():
    options = [{option.name for option in command.params} for command in commands.commands.values()]
    assert {"part" in names for names in options if "target" in names} == {True}


@pytest.mark.parametrize(
    ("target", "asked", "part"),
    [
        ("cortex-m4", None, "stm32l4"),
        ("cortex-m4", "nrf52840", "nrf52840"),
        ("cortex-m4", "ideal", "tcm"),
        ("cortex-m55", "ideal", "tcm"),
        ("host", None, "tcm"),
    ],
)
def test_the_manifest_has_the_part_and_the_estimate(target, asked, part):
    facts = mcugen.compile(classifier(), target=target, part=asked).manifest
    assert (facts["part"], facts["megahertz"]) == (part, PARTS[part].megahertz)
    assert facts["cycles_estimate"] == sum(layer["cycles_estimate"] for layer in facts["layers"]) > 0
    seconds = facts["cycles_estimate"] / (PARTS[part].megahertz * 1e6)
    assert facts["milliseconds_estimate"] == pytest.approx(1000 * seconds, rel=1e-4)


@pytest.mark.parametrize(("target", "part"), [("cortex-m4", "stm32"), ("cortex-m55", "stm32l4")])
def test_a_wrong_part_is_refused_with_the_choices(cli, target, part):
    done = cli("build", classifier(), "--target", target, "--part", part)
    assert done.status == 2 and "tcm" in done.err and not Path("generated").exists()


def test_targets_lists_the_parts(cli):
    lines = {line.split()[0]: line for line in cli("targets").out.splitlines() if line.strip()}
    assert all(str(part.megahertz) in lines[name] for name, part in PARTS.items())
    assert "cortex-m4 (default)" in lines["stm32l4"] and "default" not in lines["stm32f4"]


def test_the_summary_the_table_and_the_page_give_the_estimate(cli):
    options = classifier(), *M4, "--part", "nrf52840"
    report = json.loads(cli("inspect", *options, "--json", "--html", "page.html").out)
    summary, table, page = cli("build", *options).out, cli("inspect", *options).out, Path("page.html").read_text()
    for text in (summary, table, page):
        cycles, time = re.search(r"about (\S+) cycles, (\S+) ms on nrf52840 at 64 MHz \(estimated\)", text).groups()
        assert int(cycles.replace(",", "")) == pytest.approx(report["cycles_estimate"], rel=0.005)
        assert float(time) == pytest.approx(report["milliseconds_estimate"], rel=0.005)
    assert all(f"{layer['cycles_estimate']:,}" in text for layer in report["layers"] for text in (table, page))


def test_the_layers_of_a_stream_share_all_of_its_cycles(monkeypatch):
    plans, place = {}, Placement.program

    def remember(self, *arguments):
        plans[program := place(self, *arguments)] = self.stages
        return program

    monkeypatch.setattr(Placement, "program", remember)
    program = mcugen.compile(separable(), target="cortex-m4", optimize="ram")._program
    assert any(layer.stream is not None for layer in program.layers)
    for unit in plans[program]:
        assert sum(program.cycles[index] for index in unit.layers) == pytest.approx(unit.cycles, abs=len(unit.layers))


def division():
    b = Builder()
    return b.finish(b.binary("DIV", b.input((1, 64)), b.input((1, 64))))


def test_the_summary_warns_of_untuned_code_on_a_tuned_target_only(cli):
    warning = cli("build", division(), *M4).err
    assert "untuned C takes 100% of the estimated time" in warning and "DIV #0: no tuned kernel" in warning
    assert "untuned" not in cli("build", division(), "--target", "host").err
    assert "untuned" not in cli("build", classifier(), *M4).err


def test_copies_and_tables_are_not_untuned():
    b = Builder()
    x = b.transpose(b.input((4, 5, 6)), [2, 0, 1])
    model = b.finish(b.op("TANH", [x], b.tensor(x.shape, "int8", 1 / 128, 0)))
    facts = mcugen.compile(model, target="cortex-m4").manifest
    assert [layer["untuned"] for layer in facts["layers"]] == [None, None] and not facts["warnings"]


def test_the_warning_starts_above_a_tenth_and_ranks_its_reasons():
    program = mcugen.compile(classifier(), target="cortex-m4")._program

    def warnings(*cycles):
        layers = [
            replace(layer, cycles=spent, candidate=replace(layer.candidate, untuned=reason))
            for layer, spent, reason in zip(program.layers, cycles, (None, "small", "large"), strict=True)
        ]
        return list(untuned_warnings(replace(program, layers=layers)))

    assert warnings(90, 4, 6) == []
    (warning,) = warnings(89, 4, 7)
    assert re.fullmatch(r"untuned C takes 11% .* 7% in FULLY_CONNECTED #4: large\. 4% in DEPTH.*: small\.", warning)
