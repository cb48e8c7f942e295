"""Non-maximum suppression that compares scores as they are stored, and decodes a box only when its turn has come.

An entry is a position in the scores, so it names both a box and a label. Each round queues the entries that pass the
threshold, and takes the best of them in turn into one sorted list. There is one round, or one for each class.
"""

from collections.abc import Iterator

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Expr, Pointer, Value
from mcugen.codegen.function import Function
from mcugen.ir import FLOAT32, INT32, UINT8, DType, limits
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.portable.arithmetic import element
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.ops.convert import Dequantize
from mcugen.ops.detection import Detect
from mcugen.targets import Feature

_PASSING = 0.1  # the share of boxes that pass, for the estimate of cycles
_DECODE_CYCLES = 2500  # for one axis, with doubles in software
_DECODE_OPERATIONS = {True: 1100, False: 2850}  # of code, with libgcc's doubles; by whether there is a long multiply


class _Suppression:
    def __init__(self, c: Function, op: Detect, query: Query) -> None:
        self.c, self.op, self.scores = c, op, c.inputs[1]
        self.boxes, self.columns = query.inputs[1].shape[1:]
        self.code_size, self.background = query.inputs[0].shape[2], self.columns - op.classes
        self.most = min(op.most_boxes, self.boxes * op.classes)
        self.queue, self.kept = self._scratch("queue", self.boxes, INT32), self._scratch("kept", self.most, INT32)
        self.corners, self.box = self._scratch("corners", 4 * self.most, FLOAT32), self._scratch("box", 4, FLOAT32)
        self.count = c.variable("count", 0, typical=self.most / 2)

    def _scratch(self, name: str, count: int, dtype: DType) -> Pointer:
        return self.c.pointer(name, self.c.scratch(name, count * dtype.itemsize), dtype, writable=True)

    def _real(self, operand: int, index: Value) -> Value:
        source, quant = self.c.inputs[operand], self.op.quants[operand]
        return element(Dequantize(quant), self.c, [source[index]], [source.dtype]) if quant else source[index]

    def _compare(self, form: str, *entries: Value) -> Expr:
        scores = (self.scores[entry] for entry in entries)
        return e.code(form, *scores, *entries, float_operations=self.scores.dtype == FLOAT32)

    def _passes(self, entry: Value) -> Value:
        least, quant = np.float32(self.op.least_score), self.op.quants[1]
        if quant is None:
            return e.code("{} >= {}", self.scores[entry], e.literal(float(least), FLOAT32), float_operations=1)
        low, high = limits(self.scores.dtype)
        failing = np.count_nonzero(Dequantize(quant).evaluate(np.arange(low, high + 1)) < least)
        return e.less(low + int(failing) - 1, self.scores[entry])

    def _best_entry(self, first: Value, taken: Pointer | None = None) -> Expr:
        """Among the classes of one box, but for those that are marked as taken."""
        c = self.c
        best = c.variable("entry", -1 if taken else first)
        with c.loop("label", self.op.classes, start=int(not taken)) as label:
            is_better = self._compare("{} > {}", first + label, best)
            with c.when(e.code("!{} && ({} < 0 || {})", taken[label], best, is_better) if taken else is_better, 0.2):
                c.assign(best, first + label)
        return best

    def round(self, label: Value | None) -> None:
        c, most = self.c, min(self.op.most_per_class or self.most, self.most)
        waiting = c.variable("waiting", 0, typical=self.boxes * _PASSING)
        with c.loop("i", self.boxes) as box:
            first = box * self.columns + self.background
            entry = self._best_entry(first) if label is None else c.let("entry", first + label)
            with c.when(self._passes(entry), _PASSING):
                c.assign(self.queue[waiting], entry)
                c.assign(waiting, 1, "+")
        taken = self.count if label is None else c.variable("taken", 0)
        turns = min(self.boxes * _PASSING, most if label is None else 2 * self.most / self.op.classes)
        with c.loop_while(e.code("{} > 0 && {} < {}", waiting, taken, most), turns):
            entry = self._take_best(waiting)
            if label is not None:
                is_no_better = self._compare("{} <= {}", entry, self.kept[self.most - 1])
                with c.when(e.code("{} == {} && {}", self.count, self.most, is_no_better), 0):
                    c.do(e.code("break"))
            self._decode(c.let("row", entry // self.columns))
            with c.when(self._is_clear(label)):
                self._keep(entry, in_order=label is None)
                c.assign(taken, int(label is not None), "+")

    def _take_best(self, waiting: Expr) -> Value:
        c, queue = self.c, self.queue
        best = c.variable("best", 0)
        with c.loop("i", waiting, start=1) as i:
            entries = c.let("rival", queue[i]), c.let("leader", queue[best])
            with c.when(self._compare("{0} > {1} || ({0} == {1} && {2} < {3})", *entries), 0.1):
                c.assign(best, i)
        entry = c.let("entry", queue[best])
        c.assign(waiting, 1, "-")
        c.assign(queue[best], queue[waiting])
        return entry

    def _decode(self, row: Value) -> None:
        operations = _DECODE_OPERATIONS[self.c.target.has_long_multiply]
        for axis in 0, 1:
            codes = (
                e.code(f"(double){{}} / {self.op.divisors[part]!r}", self._real(0, row * self.code_size + part))
                for part in (axis, axis + 2)
            )
            anchor = (self._real(2, 4 * row + part) for part in (axis, axis + 2))
            work = {"operations": operations / 2, "cycles": _DECODE_CYCLES}
            self.c.do(e.call("mg_decode_edges", (self.box + axis).address, *codes, *anchor, **work))

    def _is_clear(self, label: Value | None) -> Expr:
        """Whether no box that was kept, of the same class if there is one, overlaps the decoded one too much."""
        c, limit = self.c, e.literal(self.op.most_overlap, FLOAT32)
        is_clear = c.variable("is_clear", 1)
        with c.loop("i", self.count) as i:
            overlap = e.call(
                "mg_box_overlap", (self.corners + 4 * i).address, self.box.address, operations=30, float_operations=20
            )
            too_much = e.code("{} > {}", overlap, limit)
            if label is not None:
                too_much = e.code("{} == {} && {}", self.kept[i] % self.columns, label + self.background, too_much)
            with c.when(too_much, 0.1):
                c.assign(is_clear, 0)
                c.do(e.code("break"))
        return is_clear

    def _copy_box(self, to: Pointer, source: Pointer) -> None:
        for part in range(4):
            self.c.assign(to[part], source[part])

    def _keep(self, entry: Value, *, in_order: bool) -> None:
        """Out of order, it moves worse entries back, and the last out of a full list."""
        c = self.c
        c.assign(self.count, 1 if in_order else e.less(self.count, self.most), "+")
        place = c.variable("place", self.count - 1)
        if not in_order:
            with c.loop_while(e.code("{} > 0 && {}", place, self._compare("{} > {}", entry, self.kept[place - 1])), 2):
                c.assign(self.kept[place], self.kept[place - 1])
                self._copy_box(self.corners + 4 * place, self.corners + 4 * (place - 1))
                c.assign(place, 1, "-")
        c.assign(self.kept[place], entry)
        self._copy_box(self.corners + 4 * place, self.box)

    def report(self) -> None:
        c, op, (corners, labels, scores, count) = self.c, self.op, self.c.outputs
        for output, size in (corners, 4), (labels, 1), (scores, 1):
            words = size * op.most_boxes * op.slots_per_box
            c.do(e.call("mg_fill_words", output.bytes(writable=True), 0, words, operations=4, cycles=3 * words))
        with c.loop("i", self.count) as i:
            for rank, entry in self._entries_of(c.let("best", self.kept[i])):
                slot = i * op.stride + rank
                self._copy_box(corners + 4 * slot, self.corners + 4 * i)
                c.assign(labels[slot], e.cast(FLOAT32, entry % self.columns - self.background))
                c.assign(scores[slot], self._real(1, entry))
        c.assign(count[0], e.cast(FLOAT32, self.count))

    def _entries_of(self, best: Value) -> Iterator[tuple[Value, Value]]:
        """Loops over the labels that are reported for a box."""
        c = self.c
        if self.op.labels_per_box == 1:
            yield 0, best
            return
        first = c.let("first", best // self.columns * self.columns + self.background)
        taken = self._scratch("taken", self.op.classes, UINT8)
        c.do(e.call("mg_fill_words", taken.address, 0, -(-self.op.classes // 4), operations=4))
        with c.loop("rank", self.op.labels_per_box) as rank:
            entry = self._best_entry(first, taken)
            c.assign(taken[entry - first], 1)
            yield rank, entry


@kernel(Detect, tuned_for=Feature.NONE)
def detect(op: Detect, query: Query) -> Iterator[Candidate]:
    def write(c: Function) -> None:
        c.comment("An entry is a position in the scores. `kept` holds the best so far, and `corners` their boxes.")
        suppression = _Suppression(c, op, query)
        if op.most_per_class:
            with c.loop("label", op.classes) as label:
                suppression.round(label)
        else:
            suppression.round(None)
        suppression.report()

    yield Candidate("regular suppression" if op.most_per_class else "fast suppression", query, write)
