"""Moves every reordering of channels into the weights before or after it."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mcugen.ir import Array, Graph, Node
from mcugen.ops.movement import Take
from mcugen.passes.channel_plan import ChannelPlan
from mcugen.passes.channels import MOST_CHANNELS, channel_count, picked_channels
from mcugen.passes.layout.chains import Chain, ChainWriter, rewrite_chains
from mcugen.passes.layout.grouped import interleaved_reading
from mcugen.passes.layout.views import View
from mcugen.passes.pipeline import Pass, PassContext


class PermuteWeights(Pass):
    """Move channel shuffles, and the transpose before a flatten, into the weights of the layers round them."""

    name = "permute-weights"
    needs = ("propagate-layouts",)

    def run(self, graph: Graph, context: PassContext) -> Graph:
        for split in (_at_reader, _at_source):
            # A Take that stayed would cost more than its transpose did, so try all, and make only those that go.
            trial = _TakeExtractor(split)
            plan = _ordered(trial.run(graph))
            staying = {index for index, take in trial.takes.items() if not _vanishes(take, plan)}
            if staying:
                plan = _ordered(_TakeExtractor(split, staying).run(graph))
            graph = plan.apply()
        return graph


class _Split(NamedTuple):
    """A chain as three steps, of which the middle one only reorders channels."""

    before: Chain
    indices: Array
    after: View


def _at_reader(chain: Chain) -> _Split | None:
    ordered = chain.view.sorted_last()
    return ordered and _Split(replace(chain, view=ordered[0]), ordered[1], View.plain(chain.view.shape))


def _at_source(chain: Chain) -> _Split | None:
    ordered = chain.view.inverted(chain.source.type.shape).sorted_last()
    return ordered and _Split(Chain.of(chain.source), ordered[1].argsort(), ordered[0].inverted(chain.view.shape))


class _TakeExtractor:
    """Writes the part of each chain that reorders channels as a Take. They are numbered as they are met."""

    def __init__(self, split: Callable[[Chain], _Split | None], skipped: Container[int] = ()) -> None:
        self.takes: dict[int, Node] = {}
        self._split, self._skipped = split, skipped
        self._met = 0
        self._made: dict[Chain, Chain] = {}

    def run(self, graph: Graph) -> Graph:
        def step(node: Node, operands: Sequence[Chain], writer: ChainWriter) -> Chain:
            return Chain.of(writer.apply(node, node.op, [self._extracted(operand, writer) for operand in operands]))

        extracted = rewrite_chains(graph, step, self._extracted)
        return extracted if self.takes else graph

    def _extracted(self, chain: Chain, writer: ChainWriter) -> Chain:
        if chain not in self._made:
            self._made[chain] = chain
            is_due = not chain.view.is_plain and chain.source.constant is None
            is_short = is_due and max(chain.view.shape[-1], channel_count(chain.source)) <= MOST_CHANNELS
            split = self._split(chain) if is_short else None
            self._met += split is not None
            if split and self._met not in self._skipped:
                source = writer.node(split.before)
                take = Take(source.type.rank - 1, tuple(split.indices.tolist()))
                self.takes[self._met] = Node(take, (source,), tuple(sorted(set(chain.origins))))
                self._made[chain] = replace(chain, source=self.takes[self._met], view=split.after)
        return self._made[chain]


def _ordered(graph: Graph) -> ChannelPlan:
    """Orders channels so that each pick reads upwards. One that picks them all then does nothing."""
    plan = ChannelPlan(graph)
    for node in graph.nodes:
        plan.follow(node)
        if (picked := picked_channels(node)) is None:
            continue
        own, source = plan.of[node], plan.of[node.inputs[0]]
        if own.is_free and own.channels is None and own is not source:
            own.channels = plan.channels(node.inputs[0]).argsort()[picked].argsort(kind="stable")
        elif source.channels is None and own is not source and source.is_made_by_weights:
            wanted = picked[plan.channels(node)].tolist()
            if (np.diff(wanted) != 1).any():
                source.channels = np.array(list(dict.fromkeys([*wanted, *range(source.count)])))
        elif own.channels is None and own is not source and own.grouped_readers:
            order = plan.channels(node.inputs[0]).argsort()[picked].argsort(kind="stable")
            own.channels = order if all(interleaved_reading(user, order) for user in own.grouped_readers) else None
        plan.channels(node)
    return plan


def _vanishes(take: Node, plan: ChannelPlan) -> bool:
    picked = picked_channels(take)
    return picked is not None and np.array_equal(picked[plan.channels(take)], plan.channels(take.inputs[0]))
