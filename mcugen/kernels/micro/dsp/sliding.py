"""The products of a depthwise window that slides along rows of int16 inputs, and the order to load them in."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeAlias

from mcugen.ops.window import Window

NO_TAP = -1


class Word(NamedTuple):
    """Two inputs or two weights."""

    is_weight: bool
    offset: int  # bytes from the block's first input, or from the channel's first weight


class LaneProduct(NamedTuple):
    """Adds to one output. `lanes` pairs an input lane with a weight lane, once or twice."""

    output: int
    inputs: Word
    weights: Word
    lanes: tuple[tuple[int, int], ...]


Run: TypeAlias = tuple[tuple[Word, ...], tuple[LaneProduct, ...]]  # the words to hold, and the products that they allow


@dataclass(frozen=True)
class SlidingWindow:
    window: Window
    pitch: int  # bytes in a row of inputs
    phases: int  # 2 where some windows start in the middle of a word

    def taps_by_word(self, output: int, row: int) -> dict[int, list[tuple[int, int]]]:
        """For each word of inputs that an output reads in one row: (lane, tap) for the lanes that it needs."""
        found: dict[int, list[tuple[int, int]]] = {}
        for kx in range(self.window.size[1]):
            word, lane = divmod(output * self.window.stride[1] + kx * self.window.dilation[1], 2)
            found.setdefault(word, []).append((lane, row * self.window.size[1] + kx))
        return found


@cache
def weight_words(sliding: SlidingWindow) -> list[tuple[int, int]]:
    """The taps in each word of weights: every pair that meets one word of inputs, then the taps in no pair."""
    groups = (
        tuple(tap for _, tap in lanes)
        for row in range(sliding.window.size[0])
        for output in range(sliding.phases)
        for lanes in sliding.taps_by_word(output, row).values()
    )
    pairs = [(group[0], group[1]) for group in dict.fromkeys(groups) if len(group) == 2]
    alone = [tap for tap in range(sliding.window.taps) if all(tap not in pair for pair in pairs)]
    return pairs + list(zip(alone[0::2], [*alone[1::2], NO_TAP], strict=False))


def _products(sliding: SlidingWindow, outputs: int, row: int) -> list[LaneProduct]:
    pairs, products = weight_words(sliding), []
    for output in range(outputs):
        for word, lanes in sliding.taps_by_word(output, row).items():
            index = next(index for index, pair in enumerate(pairs) if all(tap in pair for _, tap in lanes))
            inputs = Word(False, row * sliding.window.dilation[0] * sliding.pitch + 4 * word)
            matched = tuple((lane, pairs[index].index(tap)) for lane, tap in lanes)
            products.append(LaneProduct(output, inputs, Word(True, 4 * index), matched))
    return products


def _runs(products: list[LaneProduct], registers: int) -> list[Run]:
    runs: list[Run] = []
    held: dict[Word, None] = {}
    start = 0
    for index, product in enumerate(products):
        if len(held.keys() | {product.inputs, product.weights}) > registers:
            runs.append((tuple(held), tuple(products[start:index])))
            held, start = {}, index
        held |= dict.fromkeys((product.weights, product.inputs))
    return [*runs, (tuple(held), tuple(products[start:]))]


def cycles(runs: list[Run]) -> int:
    before: tuple[Word, ...] = ()
    total = 0
    for held, products in runs:
        total += 1 + len(set(held) - set(before)) + len(products)
        before = held
    return total


@cache
def order_of_loads(sliding: SlidingWindow, outputs: int, registers: int) -> list[Run]:
    """The cheapest of a few orders for a block of outputs, with this many registers for operands."""
    rows = [_products(sliding, outputs, row) for row in range(sliding.window.size[0])]
    orders = (
        lambda p: (p.inputs, p.weights),
        lambda p: (p.weights, p.inputs),
        lambda p: (p.output % 2, p.inputs, p.weights),
        lambda p: (p.weights.offset // 8, p.inputs, p.weights),
    )
    return min((_runs([p for row in rows for p in sorted(row, key=key)], registers) for key in orders), key=cycles)
