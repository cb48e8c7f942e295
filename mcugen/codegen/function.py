"""Builds the C function of a layer from statements. Loops of one turn, sure conditions and unused values vanish."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Expr, Pointer, Value
from mcugen.codegen.flow import Block, Branch, Cost, Loop, cost_of, fetch_stalls, leaves
from mcugen.codegen.instructions import Kind
from mcugen.codegen.routine import Routine
from mcugen.codegen.spelling import c_type
from mcugen.ir import INT32, UINT8, Array, DType, TensorType
from mcugen.targets import Target

_BYTES_PER_OPERATION = 3.4
_FRAME = Cost(cycles=16, size=12)
_LOOP_OPERATIONS = 3
_LOOP_SETUP_BYTES = 10
_LONG_MULTIPLY_OPERATIONS = {True: 2, False: 20}  # by whether the core has one
_FLOAT_CYCLES = {True: 1, False: 45}  # by whether it has an FPU


class Statement(NamedTuple):
    text: str  # of a call, only its arguments
    uses: frozenset[str]
    cost: Cost
    declares: str = ""
    routine: Routine | None = None


class Band(NamedTuple):
    """The rows of the output that one call computes."""

    first: Value
    length: Value


class Function:
    """Its parameters are the inputs, the outputs, the constants and the scratch that it asks for, and any band."""

    def __init__(self, target: Target, inputs: Sequence[DType], output: DType, band: Band | None = None) -> None:
        names = ["input"] if len(inputs) == 1 else [f"input{index}" for index in range(len(inputs))]
        self.target, self.band = target, band
        self.inputs = [Pointer(e.variable(name), dtype) for name, dtype in zip(names, inputs, strict=True)]
        parts = TensorType((), output).parts
        outputs = ["output"] if len(parts) == 1 else [f"output{index}" for index in range(len(parts))]
        self.outputs = [Pointer(e.variable(name), part.dtype) for name, part in zip(outputs, parts, strict=True)]
        self.output = self.outputs[0]
        self.constants: dict[str, Array] = {}
        self.scratch_size = 0
        self.can_fail = False
        self._assigned: set[str] = set()
        self._scratch: dict[str, int] = {}
        self._blocks: list[list[Statement | Loop[Statement] | Branch[Statement]]] = [[]]
        self._names = [{*names, *outputs, "scratch", "first_row", "row_count"}]

    def constant(self, name: str, values: Array) -> Pointer:
        """It is aligned to a word."""
        self.constants[name] = values
        return Pointer(e.variable(name), values.dtype, fetches=values.itemsize)

    def scratch(self, name: str, size: int) -> Pointer:
        """Bytes that are aligned to a word. The same name gives the same bytes."""
        if name not in self._scratch:
            self._scratch[name], self.scratch_size = self.scratch_size, self.scratch_size + -(-size // 4) * 4
        return Pointer(e.variable("scratch"), UINT8, self._scratch[name])

    # Statements

    def let(self, name: str, value: Value, dtype: DType = INT32, *, typical: float | None = None) -> Value:
        """Names a value, unless it is a number or has a name that will keep it."""
        if not isinstance(value, Expr) or (value.text in value.uses - self._assigned):
            return value
        name = self._declare(f"const {c_type(dtype)} {{}}", name, value)
        return e.variable(name, value.low, value.high, value.typical if typical is None else typical)

    def variable(self, name: str, value: Value, dtype: DType = INT32, **known: float) -> Expr:
        """`known` may give the `low`, `high` and `typical` of all values that it will hold."""
        self._assigned.add(name := self._declare(f"{c_type(dtype)} {{}}", name, value))
        return e.variable(name, **known)

    def pointer(self, name: str, place: Pointer, dtype: DType | None = None, *, writable: bool = False) -> Pointer:
        """Names an address, perhaps as one of another type."""
        if dtype in (None, place.dtype) and place.address is place.base:
            return place
        declared = f"{'' if writable else 'const '}{c_type(dtype or place.dtype)} *"
        recast = f"({declared})({'' if writable else 'const '}void *)" if dtype not in (None, place.dtype) else ""
        name = self._declare(declared + "const {}", name, e.code(recast + "{}", place.address, operations=0))
        return Pointer(e.variable(name), dtype or place.dtype, 0, place.fetches)

    def array(self, name: str, length: int) -> Pointer:
        """Of int32_t, which start as 0."""
        name = self._fresh(name)
        self._add(f"int32_t {name}[{length}] = {{0}};", operations=length)
        return Pointer(e.variable(name), INT32)

    def structures(self, c_name: str, name: str, rows: Sequence[Sequence[Value]]) -> Expr:
        """An array of a structure type, with a row of members for each."""
        name, members = self._fresh(name), [member for row in rows for member in row]
        values = ", ".join(f"{{{', '.join(map(e.text, row))}}}" for row in rows)
        self._add(f"const {c_name} {name}[] = {{{values}}};", *members, operations=2 * len(members))
        return e.variable(name)

    def pointer_variable(self, name: str, dtype: DType) -> Pointer:
        name = self._fresh(name)
        self._add(f"const {c_type(dtype)} *{name};")
        return Pointer(e.variable(name), dtype)

    def assign(self, place: Expr, value: Value, operator: str = "") -> None:
        if not (operator in ("+", "-") and value == 0):
            self._add(f"{place.text} {operator}= {e.text(value)};", place, value, operations=bool(operator))

    def do(self, action: Expr) -> None:
        self._add(f"{action.text};", action)

    def fail_if(self, condition: Value, status: Value = 1) -> None:
        """The function then returns the status, and otherwise 0."""
        self.can_fail = True
        with self.when(condition, 0):
            self.do(e.code("return (int){}" if isinstance(status, Expr) else "return {}", status))

    def comment(self, text: str) -> None:
        self._add(f"/* {text} */")

    def call(self, routine: Routine, *arguments: Pointer | Value) -> None:
        values = [
            value.bytes(writable=parameter.kind is Kind.BUFFER) if isinstance(value, Pointer) else e.word(value)
            for parameter, value in zip(routine.arguments, arguments, strict=True)
        ]
        typical = {parameter.name: e.typical(value) for parameter, value in zip(routine.arguments, values, strict=True)}
        own = self._statement(", ".join(map(e.text, values)), *values, operations=1 + len(values))
        cost = Cost(*map(sum, zip(own.cost, routine.cost(self.target, typical), strict=True)))
        self._blocks[-1].append(own._replace(cost=cost, routine=routine))

    def _declare(self, form: str, name: str, value: Value) -> str:
        name = self._fresh(name)
        statement = self._statement(f"{form.format(name)} = {e.text(value)};", value, operations=0.3)
        self._blocks[-1].append(statement._replace(declares=name))
        return name

    def _fresh(self, stem: str) -> str:
        name, number = stem, 1
        while name in self.constants or any(name in names for names in self._names):
            name = f"{stem}_{(number := number + 1)}"
        self._names[-1].add(name)
        return name

    def _add(self, text: str, *parts: Value, operations: float = 0) -> None:
        self._blocks[-1].append(self._statement(text, *parts, operations=operations))

    def _statement(self, text: str, *parts: Value, operations: float = 0) -> Statement:
        inner, target = [part for part in parts if isinstance(part, Expr)], self.target
        work = e.Work(operations).plus(part.work for part in inner)
        operations = work.operations + work.long_multiplies * _LONG_MULTIPLY_OPERATIONS[target.has_long_multiply]
        cycles = (operations + work.cycles) * target.pipeline.operation_cycles
        cycles += work.float_operations * _FLOAT_CYCLES[target.has_fpu]
        size = (operations + 2 * work.float_operations) * _BYTES_PER_OPERATION
        uses = frozenset[str]().union(*(part.uses for part in inner))
        return Statement(text, uses, Cost(cycles, size, work.fetched, work.fetched))

    # Control flow

    def _open(self) -> None:
        self._blocks.append([])
        self._names.append(set())

    def _close(self) -> Block[Statement]:
        self._names.pop()
        return tuple(self._blocks.pop())

    def _close_loop(self, header: str, trips: float, *parts: Value) -> None:
        control = self._statement(header, *parts, operations=_LOOP_OPERATIONS)
        cycles, size, *_ = control.cost
        cost = Cost(cycles + self.target.pipeline.taken_branch, size + _LOOP_SETUP_BYTES)
        body = self._close()
        self._blocks[-1].append(Loop(control._replace(cost=cost), body, trips))

    @contextmanager
    def loop(self, name: str, end: Value, *, start: Value = 0, step: int = 1) -> Iterator[Value]:
        """Yields the counter. It is taken to run at least once where it can run at most once."""
        least, most = e.bounds(end - start)
        if least > 0 and most <= step:
            yield start
            return
        self._open()
        name, trips = self._fresh(name), (e.typical(end) - e.typical(start)) / step
        is_known = isinstance(start, int) and math.isfinite(most)
        last = e.bounds(start)[0] + (most - 1) // step * step if is_known else e.bounds(end)[1] - 1
        yield e.variable(name, e.bounds(start)[0], last, e.typical(start) + step * (trips - 1) / 2)
        advance = f"{name}++" if step == 1 else f"{name} += {step}"
        header = f"for (int32_t {name} = {e.text(start)}; {name} < {e.text(end, 3)}; {advance})"
        self._close_loop(header, trips if step == 1 else math.ceil(trips), _used(start), _used(end))
        if most <= 0:
            self._blocks[-1].pop()

    def batches(self, name: str, count: Value, most: int) -> Iterator[list[Value]]:
        """Yields the indices below `count`, `most` at a time in a loop, and then those that are left."""
        whole = self.let("whole", count - count % most) if most > 1 and not e.divides(most, count) else count
        if e.bounds(whole)[1] > 0:
            with self.loop(name, whole, step=most) as first:
                yield [first + index for index in range(most)]
        if isinstance(whole, int) and isinstance(count, int):
            if count > whole:
                yield list(range(whole, count))
        elif whole is not count:
            with self.loop(name, count, start=whole) as index:
                yield [index]

    @contextmanager
    def loop_while(self, condition: Value, trips: float) -> Iterator[None]:
        self._open()
        yield
        self._close_loop(f"while ({e.text(condition)})", trips, _used(condition))

    @contextmanager
    def when(self, condition: Value, share: float = 0.5) -> Iterator[Callable[[], None]]:
        """True for `share` of the runs. Calling what it yields starts the else part."""
        sides: list[Block[Statement]] = []

        def otherwise() -> None:
            declared = self._names[-1]
            sides.append(self._close())
            self._names[-1] |= declared if condition == 1 else set()
            self._open()

        self._open()
        yield otherwise
        otherwise()
        sides.append(self._close())
        if not isinstance(condition, Expr):
            self._blocks[-1] += sides[not condition]
        elif sides[0] or sides[1]:
            control = self._statement(f"if ({condition.text})", condition, operations=1.5)
            self._blocks[-1].append(Branch(control, sides[0], sides[1], share))

    # The result

    @cached_property
    def body(self) -> Block[Statement]:
        (statements,) = self._blocks
        return _without_unused(tuple(statements), set())

    @cached_property
    def routines(self) -> list[Routine]:
        return list(dict.fromkeys(statement.routine for statement in leaves(self.body) if statement.routine))

    @cached_property
    def _cost(self) -> Cost:
        return cost_of((Statement("", frozenset(), _FRAME), *self.body), self.target.part.flash, {})

    @cached_property
    def size(self) -> int:
        """Estimated bytes of code at GCC -O2, without its routines."""
        called = sum(statement.routine.size for statement in leaves(self.body) if statement.routine)
        return math.ceil(self._cost.size - called)

    @cached_property
    def cycles(self) -> float:
        """Estimated for one call, with caches that start cold."""
        cost, flash = self._cost, self.target.part.flash
        if flash is None:
            return cost.cycles
        constants = sum(values.nbytes for values in self.constants.values())
        fetched = min(cost.fetched, constants) if constants <= flash.data_cache else cost.fetched
        return cost.cycles + fetch_stalls(cost.size, flash) + fetched / flash.line * flash.wait_states

    @property
    def parameters(self) -> dict[str, str]:
        """Each one's type, by name."""
        found = {source.base.text: f"const {c_type(source.dtype)} *" for source in self.inputs}
        found |= {result.base.text: f"{c_type(result.dtype)} *" for result in self.outputs}
        found |= {name: f"const {c_type(values.dtype)} *" for name, values in self.constants.items()}
        found |= {"scratch": "uint8_t *"} if self.scratch_size else {}
        return found | (dict.fromkeys(("first_row", "row_count"), "int32_t ") if self.band else {})

    def lines(self, name_of: Callable[[Routine], str]) -> list[str]:
        used = frozenset[str]().union(*(statement.uses for statement in leaves(self.body)))
        unused = [f"(void){name};" for name in self.parameters if name not in used]
        return [*unused, *_lines(self.body, name_of), *["return 0;"] * self.can_fail]


def _used(value: Value) -> Value:
    """A loop's bound, which compilers work out once."""
    return Expr("", uses=value.uses) if isinstance(value, Expr) else value


def _without_unused(block: Block[Statement], used: set[str]) -> Block[Statement]:
    kept: list[Statement | Loop[Statement] | Branch[Statement]] = []
    for part in reversed(block):
        if isinstance(part, Loop):
            part = Loop(part.control, _without_unused(part.body, inner := set[str]()), part.trips)
            used |= inner | part.control.uses
        elif isinstance(part, Branch):
            then, otherwise = set[str](), set[str]()
            sides = _without_unused(part.then, then), _without_unused(part.otherwise, otherwise)
            part = Branch(part.control, *sides, part.share)
            used |= then | otherwise | part.control.uses
        elif part.declares and part.declares not in used:
            continue
        else:
            used.discard(part.declares)
            used |= part.uses
        kept.append(part)
    return tuple(reversed(kept))


def _lines(block: Block[Statement], name_of: Callable[[Routine], str]) -> Iterator[str]:
    def inside(inner: Block[Statement]) -> Iterator[str]:
        return (f"    {line}" for line in _lines(inner, name_of))

    for part in block:
        if isinstance(part, Loop):
            yield from (f"{part.control.text} {{", *inside(part.body), "}")
        elif isinstance(part, Branch):
            yield from (f"{part.control.text} {{", *inside(part.then))
            yield from (*(["} else {", *inside(part.otherwise)] if part.otherwise else ()), "}")
        else:
            yield f"{name_of(part.routine)}({part.text});" if part.routine else part.text
