"""The list of passes, instruments, and what the command line shows of them."""

import cProfile
import json
from dataclasses import replace

import pytest
from click.testing import CliRunner
from support.check import check
from support.layouts import TO_NCHW, TO_NHWC, Exporter, steps

import mcugen
from mcugen.cli.group import commands
from mcugen.experimental import DEFAULT_PASSES, Instrument, Pass, PassContext, rewrite
from mcugen.frontend import import_model, read_model
from mcugen.passes import find_passes, run_passes
from mcugen.passes.instruments import History
from mcugen.passes.layout.ports import label_ports
from mcugen.targets import find_target


def network(dtype="int8"):
    b = Exporter()
    x = b.input((1, 3, 6, 8), dtype)
    return b.finish(b.wrapped(b.pool, b.wrapped(b.conv, b.quantize(x, 0.05) if dtype == "float32" else x, 4)))


def compiled(model=None, **options):
    return mcugen.compile(model or network(), target="host", **options)


class Log(Instrument):
    def __init__(self):
        self.calls = []

    def before(self, step, graph):
        self.calls.append(("before", step.name, len(graph.nodes)))

    def after(self, step, graph):
        self.calls.append(("after", step.name, len(graph.nodes)))


@pytest.mark.parametrize("passes", ["none", ["none"], []])
def test_no_passes_leave_every_operator_and_still_give_exact_code(passes):
    build = check(network(), on=("host",) if passes == "none" else (), passes=passes)
    assert steps(build) == ["Transpose", "Conv2D", "Transpose", "Transpose", "MaxPool2D", "Transpose"]
    assert build.manifest["passes"] == []
    assert build.manifest["runtime_transposes"] == len(build.manifest["transposes"]["survivors"]) == 4
    assert "propagate-layouts" in build.manifest["transposes"]["survivors"][0]["reason"]


def test_exactly_the_listed_passes_run_in_order():
    log = Log()
    build = compiled(passes="remove-dead, eliminate-transposes,remove-dead", instruments=[log])
    assert log.calls == [
        *[(moment, "remove-dead", 7) for moment in ("before", "after")],
        ("before", "eliminate-transposes", 7),
        ("after", "eliminate-transposes", 5),
        *[(moment, "remove-dead", 5) for moment in ("before", "after")],
    ]
    assert [entry["change"] for entry in build.manifest["passes"]] == ["no change", "-2 Transpose", "no change"]
    assert steps(build) == ["Transpose", "Conv2D", "MaxPool2D", "Transpose"]


def test_the_default_list_spelled_out_gives_the_same_files():
    assert compiled(passes=DEFAULT_PASSES).files == compiled().files


def test_a_users_pass_runs_among_the_others():
    class Rectify(Pass):
        name = "rectify"
        needs = ("remove-dead",)

        def run(self, graph, context):
            def rule(node, original):
                return node.derive(replace(node.op, low=0), *node.inputs) if node.op.name == "MaxPool2D" else None

            return rewrite(graph, rule)

    build = compiled(passes=[*DEFAULT_PASSES, Rectify()])
    assert build._program.layers[-1].node.op.low == 0
    assert build.manifest["passes"][-1] == {"name": "rectify", "change": "operators rewritten"}
    with pytest.raises(mcugen.UsageError, match="rectify needs remove-dead"):
        compiled(passes=[Rectify(), *DEFAULT_PASSES])


class Forgetful(Pass):
    name = "forgetful"

    def run(self, graph, context):
        pass


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"passes": "absorb-transposes"}, "Add propagate-layouts before it"),
        ({"passes": "propagate-layouts,fold-constants"}, "Add fold-constants before it"),
        ({"passes": "fold-everything"}, "choose from: remove-dead, fold-edges"),
        ({"passes": "none,remove-dead"}, "none alone"),
        ({"passes": ""}, "no pass ''"),
        ({"passes": [Forgetful]}, "instance of a subclass"),
        ({"passes": [Forgetful()]}, "must return a Graph"),
        ({"instruments": [print]}, "no instrument"),
        ({"passes": "none", "model": network("float32")}, "--io fold needs the pass fold-edges"),
        ({"passes": "none", "desired_layouts": {"max_pool2d": ["NCHW"]}}, "--layout needs the pass choose-layouts"),
        ({"passes": "none", "input_layout": "NHWC"}, "needs the pass convert-ports"),
        ({"max_ram": "lots"}, "48K"),
        ({"max_flash": -1}, "48K"),
    ],
)
def test_errors_name_the_fix(options, problem):
    with pytest.raises(mcugen.UsageError, match=problem):
        compiled(**options)


def test_an_option_with_nothing_to_change_needs_no_pass():
    layouts = {"conv2d": ["NHWC", "default"], "avg_pool2d": ["NCHW"]}
    build = compiled(passes="none", io="fold", desired_layouts=layouts, input_layout="NCHW", max_ram="1.5KiB")
    assert build.files == compiled(passes="none", io="keep", max_ram=1536).files


def run(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)


def test_the_listing_gives_a_default_that_can_be_pasted():
    assert run("passes").stdout.split()[-2:] == ["--passes", ",".join(DEFAULT_PASSES)]


def test_trace_and_dumps(tmp_path):
    (model := tmp_path / "net.tflite").write_bytes(network())
    build = ["build", model, "--target", "host", "-o", tmp_path / "out", "--dump-ir", dumps := tmp_path / "ir"]
    result = run(*build, "--trace-passes", "--layout", "max_pool2d=NCHW")
    assert [line.split()[0] for line in result.stderr.splitlines()] == list(DEFAULT_PASSES)
    assert "ms  -2 Transpose" in result.stderr
    assert "4 in the model, 0 at run time" in result.stdout
    first, *_, last = sorted(dumps.iterdir())
    assert "%1: int8[1x6x8x3] = Transpose(%0, perm=[0, 2, 3, 1])  # TRANSPOSE #0" in first.read_text()
    assert "input_layout=NCHW, output_layout=NCHW" in last.read_text().splitlines()[-2]
    assert len(json.loads((tmp_path / "out/net.json").read_text())["passes"]) == len(DEFAULT_PASSES)

    (dumps / "01-notes.txt").write_text("mine")
    run(*build, "--passes", "remove-dead")
    assert sorted(path.name for path in dumps.iterdir()) == ["00-import.txt", "01-notes.txt", "01-remove-dead.txt"]
    with pytest.raises(mcugen.OutputError, match="cannot dump"):
        compiled(dump_ir=model)
    assert run(*build, "--layout", "NCHW").exit_code == 2


LINKS = {
    "layers": lambda b, x: b.shuffle(b.binary("ADD", x, b.wrapped(b.conv, x, 4, scale=0.1), scale=0.1), 1, 2),
    "tables": lambda b, x: b.binary("MUL", x, b.sigmoid(x), scale=0.05),
    "views": lambda b, x: b.transpose(b.transpose(x, TO_NHWC), TO_NCHW),
    "copies": lambda b, x: b.part(b.concat([x, x], 1), 1, 1, 5),
}


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
def test_the_work_of_passes_grows_in_step_with_the_graph(link):
    def calls(operators):
        """Calls stand for time, and repeat exactly."""
        b = Exporter()
        x = b.input((1, 4, 3, 2))
        while len(b.graph.operators) < operators:
            x = link(b, x)
        graph = import_model(read_model(b.finish(x))).graph
        with cProfile.Profile() as profile:
            run_passes(label_ports(graph), find_passes(None), PassContext(find_target("host")), [History()])
        return sum(entry.callcount for entry in profile.getstats())

    assert calls(2000) < 11 * calls(200)
