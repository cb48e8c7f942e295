"""The one message that lists everything in the way, and the advice for what users most often export."""

import shlex
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mcugen.errors import ModelError
from mcugen.frontend.call import FIX_THE_SIZE, QUANTIZED
from mcugen.frontend.model import Operator
from mcugen.frontend.tensors import Blocked
from mcugen.ir import Origin

_WIDTH = 110
_MOST_LISTED = 12
_FULL_INTEGER = (
    "Export it with full integer quantization: set converter.optimizations = [tf.lite.Optimize.DEFAULT], "
    "converter.representative_dataset to a generator of typical inputs, and "
    "converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]."
)
_UNROLL = "Build recurrent layers with unroll=True and a fixed length, and export with a fixed batch size."

# The positions of the activation and of the weights among each operator's inputs.
_WEIGHTED = {
    "CONV_2D": (0, 1),
    "DEPTHWISE_CONV_2D": (0, 1),
    "FULLY_CONNECTED": (0, 1),
    "TRANSPOSE_CONV": (2, 1),
    "BATCH_MATMUL": (0, 1),
    "SVDF": (0, 1),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (0, 2),
}
_ADVICE = {
    **dict.fromkeys(("WHERE", "UNIQUE", "SEGMENT_SUM"), f"the size of its result depends on the data. {FIX_THE_SIZE}"),
    **dict.fromkeys(
        ("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"),
        "this operator is not supported. Export the detector with TFLite_Detection_PostProcess.",
    ),
    "BIDIRECTIONAL_SEQUENCE_LSTM": f"this operator is not supported. {_UNROLL}",
    "UNIDIRECTIONAL_SEQUENCE_RNN": f"this operator is not supported. {_UNROLL}",
    "DENSIFY": "sparse weights are not supported. Export the model without Optimize.EXPERIMENTAL_SPARSITY.",
}
_CUSTOM_ADVICE = {
    "ethos-u": "this is code that Vela compiled for an Ethos-U NPU. Use the model from before Vela.",
    "edgetpu": "this is code for an Edge TPU. Use the model from before edgetpu_compiler.",
    "Neutron": "this is code that NXP's eIQ tools compiled for a Neutron NPU. Use the model from before "
    "neutron-converter.",
    "FlexTensorList": "a Flex operator needs TensorFlow itself. This one comes from a loop whose "
    "tensors have no fixed size. Export with a fixed batch size and length, or build recurrent layers with "
    "unroll=True.",
    "Flex": "a Flex operator needs TensorFlow itself. Replace the layer with those in docs/operators.md, and export "
    "without OpsSet.SELECT_TF_OPS.",
    "Signal": "this Signal operator is not supported; docs/applications.md lists those that are. Frame, stack or "
    "delay the audio in the firmware, or write it in C and give --custom {name}.",
    "": "this custom operator is not built in. Write it in C and give --custom {name}, or replace it with those in "
    "docs/operators.md.",
}


@dataclass(frozen=True)
class Blocker:
    origin: Origin | str  # an operator, or a port
    problem: str  # the cause and the fix
    tensor: str = ""  # the name of the operator's result, which says where it is in the source model


def printable(name: str) -> str:
    """A name from the file, made safe and short for a terminal."""
    return ascii(name if len(name) <= 72 else f"{name[:34]}...{name[-34:]}")[1:-1]


def listed(items: Iterable[str]) -> str:
    words = list(items)
    return ", ".join(words[:_MOST_LISTED]) + f" and {len(words) - _MOST_LISTED} more" * (len(words) > _MOST_LISTED)


def unsupported(operator: Operator) -> str:
    if operator.is_custom:
        advice = next(advice for start, advice in _CUSTOM_ADVICE.items() if operator.name.startswith(start))
        return advice.format(name=shlex.quote(printable(operator.name)))
    return _ADVICE.get(operator.name, "this operator is not supported. Replace it with those in docs/operators.md.")


def refuse_hybrid(operator: Operator) -> None:
    if _weights_for_float(operator) in ("int4", *QUANTIZED):
        raise Blocked(
            "the model is hybrid: dynamic-range quantization gave it integer weights and float activations. "
            f"{_FULL_INTEGER} Or leave converter.optimizations unset, for a float model."
        )


def wrong_type(kind: str, accepted: Iterable[str]) -> Blocked:
    fix = _FULL_INTEGER if kind == "float32" else "Export it with int8 or float32 activations."
    return Blocked(f"it takes {', '.join(accepted)}, not {kind}. {fix}")


def _weights_for_float(operator: Operator) -> str | None:
    """The type of the weights, if the operator applies weights to a float input."""
    types = {index: tensor.type for index, tensor in enumerate(operator.inputs) if tensor}
    activation, weights = map(types.get, _WEIGHTED.get(operator.name, (-1, -1)))
    return weights if activation == "float32" else None


def places(origins: Iterable[Origin | str]) -> str:
    """Such as "ADD #1, #4; MUL #2"."""
    numbers: dict[str, list[str]] = defaultdict(list)
    for origin in origins:
        if isinstance(origin, Origin):
            numbers[printable(origin.operator)].append(f"#{origin.index}")
        else:
            numbers[origin] = []
    return "; ".join(f"{name} {', '.join(dict.fromkeys(indices))}".strip() for name, indices in numbers.items())


def refusal(blockers: Iterable[Blocker], cuts: Sequence[str]) -> ModelError:
    """Blockers with the same cause share one entry."""
    groups: dict[str, list[Blocker]] = defaultdict(list)
    for blocker in blockers:
        groups[blocker.problem].append(blocker)
    lines = ["the model cannot be compiled:"]
    for problem, group in groups.items():
        where = places(blocker.origin for blocker in group)
        if group[0].tensor:
            where += f" ({'the first ' * (len(group) > 1)}gives '{printable(group[0].tensor)}')"
        lines += textwrap.wrap(f"{where}:", _WIDTH, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
        lines.append(f"    {problem}")
    if cuts:
        flags = " ".join(f"--cut '{cut}'" for cut in cuts)
        lines.append(f"  To compile the part before that, and do the rest in the firmware, give {flags}")
    return ModelError("\n".join(lines))
