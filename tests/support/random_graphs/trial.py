"""One seed: its model, its build options, and the judgement of the C."""

import re
from contextlib import nullcontext
from functools import cached_property

import numpy as np
from ai_edge_litert.schema_py_generated import BuiltinOperator

import mcugen
from mcugen.api.check import Checked, check_build
from mcugen.verify.inputs import varied_inputs
from mcugen.verify.ports import reorder, unfold
from support.check import STRICT, assert_same, litert, tflm
from support.floats import in_float
from support.random_graphs.graph import RandomGraph
from support.random_graphs.plans import forced_streams
from support.windows import whole_windows

TARGETS = ("cortex-m4", "cortex-m55", "cortex-m0plus", "cortex-m3", "host", "rv32imc", "generic")
LAYOUTS = (
    {"conv2d": ["NCHW", "default"]},
    {"conv2d": ["NCHW", "OIHW"]},
    {"conv2d": ["NHWC", "HWIO"], "depthwise_conv2d": ["NCHW", "HWOI"], "max_pool2d": ["NCHW"]},
)
# The type inside a model, and that of its ports.
_TYPES = [("int8", "int8")] * 5 + [("int8", "float32"), ("int8", "uint8")] * 2
_TYPES += [("uint8", "uint8")] * 2 + [("int16", "int16"), ("int16", "float32")]
_MOST_EMULATED_CYCLES = 10**9  # a tall graph in soft float would take QEMU minutes
_RUNS = 4
_LIBM = (BuiltinOperator.ELU, BuiltinOperator.TANH, BuiltinOperator.LOGISTIC, BuiltinOperator.SOFTMAX)
_INEXACT = (*_LIBM, BuiltinOperator.UNIDIRECTIONAL_SEQUENCE_LSTM)


def random_options(b, forced):
    """Keywords of `mcugen.compile`. A budget is a share of what the model needs without it; 0 asks for the least."""
    modes = ("balanced", "speed", "size", "ram")
    options = {
        "optimize": b.pick("ram", b.pick(*modes)) if b.style == "tall" else b.pick(*modes),
        "io": b.pick("fold", "integer", "keep"),
        "ports": b.pick("arena", "arena", "external"),
        "desired_layouts": b.pick(*[None] * 15, *LAYOUTS),
        "input_layout": b.pick(*[None] * 6, "NHWC", "NCHW"),
        "output_layout": b.pick(*[None] * 6, "NHWC", "NCHW"),
    }
    if not forced:
        options |= {"max_ram": b.pick(None, None, 0, 0.8), "max_flash": b.pick(None, None, None, 0.9)}
    return {name: value for name, value in options.items() if value is not None}


def _random_slide(b):
    shape = b.graph.tensors[b.graph.inputs[0]].shape
    axis = int(np.argmax(shape))
    return {"slide": min(b.pick(1, 2, 3, 4, 8), shape[axis]), "slide_axis": axis}


class Trial:
    """Odd seeds give tall graphs. Without a target, the seed picks one. `floats` turns an int8 graph into float."""

    def __init__(self, seed, target=None, floats=False):
        dtype, edges = _TYPES[0 if floats else np.random.default_rng([seed, 2]).integers(len(_TYPES))]
        self.graph = RandomGraph(seed, "tall" if seed % 2 else "tangle", dtype, edges, for_float=floats)
        self.floats, self.content = floats, in_float(self.graph.content) if floats else self.graph.content
        self.seed, self.forced = seed, self.graph.chance(0.7 if seed % 2 else 0.3)  # whether streams are forced
        self.options = {"target": target or TARGETS[seed % len(TARGETS)], **random_options(self.graph, self.forced)}
        if seed % 4 == 3 and not self.graph.has_state:
            self.options |= _random_slide(self.graph)
        if seed % 7 == 5 and not floats:
            self.options["cut"] = [f"t{x.index}" for x in (self.graph.tensors[-2], self.graph.tensors[1])]

    def __str__(self):
        return f"seed {self.seed}{', in float' * self.floats}{', with forced streams' * self.forced}: {self.options}"

    @cached_property
    def build(self):
        """Afterwards `options` holds exactly those that give this build."""
        options = self.options
        shares = {budget: options.pop(budget) for budget in ("max_ram", "max_flash") if budget in options}
        build = self._compile()
        for budget, share in shares.items():
            options[budget] = max(int(_used(build)[budget] * share), 1)
            try:
                build = self._compile()
            except mcugen.BudgetError as error:
                options[budget] = int(re.search(r"possible.*? is ([\d,]+)", str(error))[1].replace(",", ""))
                build = self._compile()
        assert all(_used(build)[budget] <= options[budget] for budget in shares), "over its budget"
        return build

    def _compile(self):
        try:
            with forced_streams(self.seed) if self.forced else nullcontext():
                return mcugen.compile(self.content, **self.options)
        except mcugen.UsageError as error:
            side = re.match(r"--(input|output)-layout cannot apply", str(error))
            if not side:
                raise
            del self.options[f"{side[1]}_layout"]
            return self._compile()

    def judge(self, place="host"):
        """The outputs must be the reference's, and every layer must pass the check on the host."""
        build = self.build
        ours, theirs = build._program.graph, build._imported.graph
        runs = varied_inputs(ours, _RUNS + ours.runs_per_window)
        oracle = litert if self.graph.dtype == "uint8" else tflm
        model_runs = [_as_model(run, ours.inputs, theirs.inputs) for run in runs]
        if sliding := ours.sliding:
            model_runs = whole_windows(model_runs, sliding.length, sliding.axis, theirs.inputs[0].zero)
        expected = oracle(build._model, model_runs)  # with only what a cut keeps
        is_quick = build.manifest["cycles_estimate"] * len(runs) < _MOST_EMULATED_CYCLES
        is_emulated = place == "qemu" and build._program.target.board and is_quick
        runner = (build.on_qemu if is_emulated else build.on_host)(cflags=STRICT)
        results = [_as_model(each, ours.outputs, theirs.outputs) for each in runner.run_many(runs)]
        assert_same(results, expected, self, self._tolerance(expected))
        verdict = check_build(build)
        assert isinstance(verdict, Checked), verdict

    def _tolerance(self, expected):
        """Float graphs are exact too, unless they call libm or have the sigmoid and tanh of an LSTM."""
        if not self.floats or all(code.builtinCode not in _INEXACT for code in self.graph.model.operatorCodes):
            return 0
        return 1e-5 * (1 + max(np.abs(values).max() for outputs in expected for values in outputs))

    @property
    def features(self):
        """What the model and its build have, for tests of coverage."""
        graph, program = self.graph, self.build._program
        found = {*graph.features, *self.options, graph.dtype, f"{graph.edges} ports, --io {self.options['io']}"}
        if streamed := [layer.node for layer in program.layers if layer.stream is not None]:
            found |= {f"{graph.dtype} stream", "forced stream" if self.forced else "chosen stream"}
        if any(getattr(node.op, "input_layout", "NHWC") != "NHWC" for node in streamed):
            found.add("transposed stream")
        if any(source.constant is not None for node in streamed for source in node.inputs):
            found.add("constant in a stream")
        return found


def _used(build):
    facts = build.manifest
    ram, flash = facts["arena_size"] + facts["state_size"], facts["constant_size"] + facts["code_size_estimate"]
    return {"max_ram": ram, "max_flash": flash}


def _as_model(arrays, ours, theirs):
    return [unfold(a, reorder(x, a, b)) for x, a, b in zip(arrays, ours, theirs, strict=True)]
