"""Reductions. Sum and Accumulate each have a template of their own name that extends portable/reduce."""

from collections.abc import Iterator

from mcugen.ir import Node, row_major_strides
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.loops import Nest, broadcast_strides
from mcugen.kernels.registry import kernel
from mcugen.memory import Overlap
from mcugen.ops.reduce import Accumulate, ArgExtreme, RunningSum, Sum
from mcugen.targets import Target


def _results(node: Node) -> Nest:
    return Nest.over(node.type.shape, [broadcast_strides(node.inputs[0].type), broadcast_strides(node.type)])


@kernel(Sum, Accumulate)
def reduce(op: Sum | Accumulate, node: Node, target: Target) -> Iterator[Candidate]:
    source = node.inputs[0].type
    reduced = tuple(size if axis in op.axes else 1 for axis, size in enumerate(source.shape))
    results, terms = _results(node), Nest.over(reduced, [broadcast_strides(source)], "k")
    # Unroll whichever loop walks through neighbouring elements.
    along_terms = bool(terms.loops) and terms.loops[-1].strides == (1,)
    for most_lanes, most_steps in (1, 1), ((1, 8) if along_terms else (4, 1)):
        outer, lanes = results.unrolled(most_lanes, 2)
        inner, steps = terms.unrolled(most_steps, 1)
        yield Candidate(
            op.function if isinstance(op, Accumulate) else "sum",
            f"portable/reduce/{op.name}",
            cycles=(3 + 5 / (len(lanes) * len(steps))) * source.count + 25 * node.type.count,
            code_size=80 + 70 * len(lanes) + 10 * len(steps),
            context={"outer": outer, "inner": inner, "lanes": lanes, "steps": steps, "terms": op.terms(source)},
        )


@kernel(ArgExtreme)
def arg_extreme(op: ArgExtreme, node: Node, target: Target) -> Iterator[Candidate]:
    source = node.inputs[0].type
    yield Candidate(
        "argmax" if op.largest else "argmin",
        "portable/arg_extreme",
        cycles=10 * source.count + 10 * node.type.count,
        code_size=110,
        context={"outer": _results(node), "terms": op.terms(source), "stride": broadcast_strides(source)[op.axes[0]]},
    )


@kernel(RunningSum)
def running_sum(op: RunningSum, node: Node, target: Target) -> Iterator[Candidate]:
    shape, strides = node.type.shape, row_major_strides(node.type.shape)
    others = Nest.over((*shape[: op.axis], 1, *shape[op.axis + 1 :]), [strides])
    yield Candidate(
        "running sum",
        "portable/running_sum",
        cycles=10 * node.type.count,
        code_size=120,
        context={"others": others, "terms": shape[op.axis], "stride": strides[op.axis]},
        overlaps={0: Overlap(0)} if strides[op.axis] == 1 and not op.reverse else {},
    )
