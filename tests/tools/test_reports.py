import json
import os
import pty
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from support.builder import Builder
from support.samples import before_each_step, classifier

import mcugen
from mcugen.api.profile import profile
from mcugen.report.summary import print_summary
from mcugen.targets import TARGETS
from mcugen.verify.inputs import varied_inputs

HOSTILE = '</title><script>alert(1)</script>[bold red]\x1b[2J\u202e\n{{ 7 * 7 }}"é'
M4 = ("--target", "cortex-m4")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def measured(build, cflags=()):
    return profile(build, varied_inputs(build._program.graph, 1)[0], cflags, 60, lambda stage: None)


def test_the_summary_gives_memory_ports_and_files(capsys):
    build = mcugen.compile(classifier("uint8"), target="cortex-m4", name="kws")
    print_summary(build, "out")
    text, facts = capsys.readouterr().out, build.manifest
    assert f"arena {facts['arena_size']:,} + state 0" in text
    assert f"constants {facts['constant_size']:,} (exact) + code {facts['code_size_estimate']:,} (estimated)" in text
    assert '"image": int8[1x8x8x3]' in text
    assert text.count("XOR each byte with 0x80") == 2
    assert "out: " in text and "kws.h" in text


def test_the_summary_counts_transposes_and_explains_those_that_remain(capsys):
    b = Builder()
    x = b.input((2, 3, 4))
    model = b.finish(b.transpose(b.transpose(x, [1, 0, 2]), [0, 2, 1]))
    build = mcugen.compile(model, target="host")
    print_summary(build)
    text = capsys.readouterr().out
    assert "2 in the model, 1 at run time" in text
    assert build.manifest["transposes"]["survivors"][0]["reason"] in text


def test_inspect_needs_no_tools_and_accounts_for_the_arena(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    report = json.loads(cli("inspect", classifier(), *M4, "--json", "--html", "page.html").out)
    assert report["macs"] == report["model_macs"] == 64 * 4 * 27 + 9 * 4 * 9 + 36 * 6
    assert {"QUANTIZE #0", "DEQUANTIZE #5"} <= set(report["removed"])
    for time, layer in enumerate(report["layers"]):
        alive = (buffer for buffer in report["buffers"] if buffer["first"] <= time <= buffer["last"])
        used = {buffer["offset"] + byte for buffer in alive for byte in range(buffer["size"])}
        assert layer["arena_in_use"] == len(used) <= report["peak"]["size"] <= report["arena_size"]
    page = Page("page.html")
    boxes = [box for tag, box in page.tags if tag == "rect" and "peak" not in box["class"]]
    assert len(boxes) == len(report["buffers"])
    assert not any({"src", "href"} & set(attributes) for _, attributes in page.tags)
    table = cli("inspect", classifier(), *M4).out
    assert "fold-edges" in table and "remove-dead" not in table
    assert all(layer["kernel"] in table and layer["kernel"] in page.text for layer in report["layers"])


@pytest.mark.parametrize("mode", ["speed", "ram"])
def test_buffers_are_named_and_labelled_by_their_tensors(cli, mode):
    b = Builder()
    tensors = [b.input((1, 24, 8, 4))]
    for channels in (8, 20, 12):
        tensors.append(b.conv(tensors[-1], channels))
    done = cli("inspect", b.finish(tensors[-1]), *M4, "--optimize", mode, "--json", "--html", "page.html")
    named = {buffer["name"]: buffer["type"].removeprefix("rows of ") for buffer in json.loads(done.out)["buffers"]}
    named.pop("scratch", None)
    assert named == {f"t{x.index}": f"int8[1x24x8x{x.shape[3]}]" for x in tensors}
    assert f">t{tensors[-1].index}</text>" in Path("page.html").read_text()


def test_constants_that_outgrow_the_model_earn_a_warning(cli):
    def dense(zero_point):
        b = Builder()
        weights = b.tensor((64, 256), "uint8", 0.01, zero_point, data=b.rng.integers(0, 256, (64, 256)))
        operands = [b.input((1, 256), "uint8"), weights, b.tensor((64,), "int32", 0.0005, data=np.zeros(64))]
        return b.finish(b.op("FULLY_CONNECTED", operands, b.activation((1, 64), 1.0, "uint8"), "FullyConnectedOptions"))

    assert "the model's whole file" not in cli("inspect", dense(128)).err
    warning = cli("inspect", dense(100)).err
    assert "the model's whole file" in warning and "nine bits" in warning


def test_a_narrow_terminal_loses_a_column_and_not_the_names(cli, monkeypatch):
    assert " Constants " in cli("inspect", classifier()).out
    monkeypatch.setenv("COLUMNS", "64")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = cli("inspect", classifier()).out
    assert "DEPTHWISE_CONV_2D #2" in shown and "Constants" not in shown


def test_a_model_with_no_layers_has_reports_too(cli):
    b = Builder()
    model = b.finish(b.reshape(b.input((1, 4)), (2, 2)))
    assert "RESHAPE #0" in cli("inspect", model, "--html", "page.html").out
    assert json.loads(cli("profile", model, *M4, "--json").out)["layers"] == []


def test_hostile_names_stay_text(cli):
    model = classifier(name=HOSTILE)
    shown = cli("inspect", model, "--html", "page.html").out
    page = Page("page.html")
    for text in (shown, page.text):
        assert r'</title><script>alert(1)</script>[bold red]\x1b[2J\u202e\n{{ 7 * 7 }}"é' in text
        assert "\x1b" not in text
    assert "script" not in dict(page.tags)
    assert json.loads(cli("inspect", model, "--json").out)["inputs"][0]["name"] == HOSTILE
    refused = cli("inspect", "no\x1b[2Jsuch.tflite")
    assert refused.status == 1 and "\x1b" not in refused.err


def test_a_page_that_cannot_be_written_is_an_error(cli):
    done = cli("inspect", classifier(), "--html", "net.tflite/page.html")
    assert done.status == 1 and "cannot write" in done.err


@pytest.mark.parametrize("options", [[], ["--optimize", "ram", "--ports", "external"]])
def test_the_layers_of_a_profile_add_up_to_the_run(cli, options):
    report = json.loads(cli("profile", classifier(), *M4, "--json", *options).out)
    layers = report["layers"]
    assert sum(layer["instructions"] for layer in layers) == pytest.approx(report["instructions"], rel=0.03)
    assert sum(layer["share"] for layer in layers) == pytest.approx(1, abs=0.001)
    assert layers[0]["instructions"] > layers[0]["macs"] / 4 > layers[2]["instructions"] / 4
    table = cli("profile", classifier(), *M4, *options).out
    assert all(f"{layer['instructions']:,}" in table for layer in (report, *layers))


def test_a_profile_sees_more_stack_and_flash():
    def sizes(extra):
        build = mcugen.compile(classifier(), target="cortex-m0plus")
        work = f"volatile char pad[{extra}]; static const char table[{extra}] = {{1}};"
        result = measured(before_each_step(build, f"if (!step) {{ {work} pad[0] = *(const volatile char *)table; }}"))
        return result["stack_size"], result["flash_size"]

    (stack, flash), (more_stack, more_flash) = sizes(1024), sizes(3072)
    assert more_stack - stack == pytest.approx(2048, abs=8)
    assert more_flash - flash == pytest.approx(2048, abs=24)
    assert 1024 <= stack < 1024 + 512


def test_profile_needs_a_board(cli):
    assert cli("profile", classifier(), "--target", "host").status == 2


def test_targets_lists_every_target_with_how_its_board_differs(cli):
    lines = {line.split()[0]: line for line in cli("targets").out.splitlines() if line.strip()}
    assert set(TARGETS) <= set(lines)
    assert "unaligned access trapped" in lines["cortex-m23"]
    assert "Cortex-M55" in lines["cortex-m85"]


def test_doctor_says_what_it_found_and_how_to_get_the_rest(cli, monkeypatch):
    done = cli("doctor")
    assert done.status == 0 and "QEMU emulator version" in done.out
    monkeypatch.setenv("PATH", "")
    done = cli("doctor")
    assert done.status == 3
    assert all(advice in done.out for advice in ("apt install qemu-system-arm", "brew install qemu", "Windows"))


def test_an_arm_compiler_without_its_library_is_a_missing_tool(cli, monkeypatch):
    monkeypatch.setenv("MCUGEN_ARM_CC", "gcc")
    doctor, profiled = cli("doctor"), cli("profile", classifier(), *M4)
    assert (doctor.status, profiled.status) == (3, 3)
    assert "lacks the C library" in profiled.err and "libnewlib-arm-none-eabi" in doctor.out


def test_progress_shows_on_a_terminal_and_not_in_a_pipe():
    Path("net.tflite").write_bytes(classifier(name="é"))
    command = [sys.executable, "-m", "mcugen", "inspect", "net.tflite"]
    piped = subprocess.run(command, capture_output=True, env={**os.environ, "PYTHONIOENCODING": "ascii"}, check=True)
    assert piped.stderr == b"" and b"\x1b" not in piped.stdout and rb"\xe9" in piped.stdout
    screen, terminal = pty.openpty()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, env={**os.environ, "TERM": "xterm"}, check=True)
    os.write(terminal, b"end")
    assert b"Compiling the model" in os.read(screen, 65536)
    os.close(screen), os.close(terminal)


def test_build_imports_nothing_that_only_other_commands_need(monkeypatch):
    monkeypatch.delenv("MCUGEN_CHECK")
    Path("net.tflite").write_bytes(classifier())
    command = [sys.executable, "-X", "importtime", "-m", "mcugen", "build", "net.tflite", *M4]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "jinja2" in imported
    assert not imported & {"rich", "cffi", "tflite_micro", "ai_edge_litert", "importlib.metadata"}
