"""The C definitions behind the steps: constants, routines and layer functions. Equal ones are defined once."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from mcugen.codegen.assembly import Assembly
from mcugen.codegen.function import Function
from mcugen.codegen.routine import Routine
from mcugen.codegen.twin import TYPES, twin_lines
from mcugen.ir import Array
from mcugen.lower import Layer

K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True, eq=False)
class RoutineText:
    routine: Routine
    assembly: Assembly
    twin: list[str]
    name: str = ""

    @property
    def parameters(self) -> list[tuple[str, str, str]]:
        """Each one's type, name and register."""
        return [(TYPES[each.kind], each.name, each.home) for each in self.routine.arguments]

    @property
    def register_notes(self) -> list[str]:
        """What each register holds, in turn."""
        variables = self.routine.variables
        return [
            f"{home}: {', '.join(each.name for each in variables if each.home == home)}" for home in self.routine.homes
        ]

    @property
    def clobbers(self) -> list[str]:
        taken = {self.routine.instruction_set.frame_pointer, *(each.home for each in self.routine.arguments)}
        return [home for home in self.routine.homes if home not in taken]

    @property
    def has_frame(self) -> bool:
        return bool(self.assembly.slots) or self.routine.instruction_set.frame_pointer in self.routine.homes


@dataclass(frozen=True, eq=False)
class FunctionText:
    name: str
    function: Function
    lines: list[str]
    layers: list[Layer] = field(default_factory=list)

    @property
    def head(self) -> str:
        parameters = ", ".join(type_ + name for name, type_ in self.function.parameters.items())
        return f"{'int' if self.function.can_fail else 'void'} {self.name}({parameters})"


class Definitions:
    def __init__(self, layers: Sequence[Layer]) -> None:
        self._taken: set[str] = set()
        self.arrays: dict[Hashable, tuple[str, Array]] = {}
        self._owners: dict[str, int] = {}  # for an array of weights, the layer in whose section it lies
        constants = [(layer, name, values) for layer in layers for name, values in layer.function.constants.items()]
        keys = {id(values): _content(values) for _, _, values in constants}
        names = self._names((keys[id(values)], layer, name) for layer, name, values in constants)
        self._constants: dict[Layer, list[str]] = defaultdict(list)
        for layer, _, values in constants:
            name, _ = self.arrays.setdefault(keys[id(values)], (names[keys[id(values)]], values))
            self._constants[layer].append(name)
            self._owners.setdefault(name, layer.index)

        calls = [(layer, routine) for layer in layers for routine in layer.function.routines]
        texts = {routine: (Assembly(routine), twin_lines(routine)) for routine in dict.fromkeys(r for _, r in calls)}
        codes = {routine: (routine.summary, *assembly.lines, *twin) for routine, (assembly, twin) in texts.items()}
        routine_names = self._names((codes[routine], layer, routine.role) for layer, routine in calls)
        distinct = {codes[routine]: routine for routine in texts}
        self.routines = [
            RoutineText(routine, *texts[routine], routine_names[code]) for code, routine in distinct.items()
        ]

        functions = dict.fromkeys(layer.function for layer in layers)
        lines = {function: function.lines(lambda routine: routine_names[codes[routine]]) for function in functions}
        bodies = {layer: (*layer.function.parameters.items(), *lines[layer.function]) for layer in layers}
        function_names = self._names((bodies[layer], layer, layer.node.op.name.lower()) for layer in layers)
        self.functions: dict[Hashable, FunctionText] = {}
        self._function_of: dict[Layer, FunctionText] = {}
        for layer, body in bodies.items():
            text = FunctionText(function_names[body], layer.function, lines[layer.function])
            self._function_of[layer] = self.functions.setdefault(body, text)
            self._function_of[layer].layers.append(layer)

    def _names(self, uses: Iterable[tuple[K, Layer, str]]) -> dict[K, str]:
        """What one layer uses is named after it. What several share is numbered."""
        users: dict[K, dict[int, str]] = defaultdict(dict)
        for key, layer, role in uses:
            users[key].setdefault(layer.index, role)
        names = {}
        for key, roles in users.items():
            index, role = next(iter(roles.items()))
            stem, number = (f"layer{index}_{role}", 0) if len(roles) == 1 else (f"mg_shared_{role}", 1)
            while (name := f"{stem}{number or ''}") in self._taken:
                number = max(number, 1) + 1
            self._taken.add(name)
            names[key] = name
        return names

    def array(self, name: str, values: Array, owner: Layer | None = None) -> str:
        name, _ = self.arrays.setdefault(_content(values), (name, values))
        if owner:
            self._owners.setdefault(name, owner.index)
        return name

    def section_of(self, array: str) -> str:
        """The macro that places it."""
        return f"MG_LAYER{self._owners[array]}_WEIGHTS" if array in self._owners else "MG_WEIGHTS"

    @property
    def weight_sizes(self) -> list[tuple[int, int]]:
        """Each layer that has arrays in its section, and their bytes."""
        sizes = Counter[int]()
        for name, values in self.arrays.values():
            if name in self._owners:
                sizes[self._owners[name]] += values.nbytes
        return sorted(sizes.items())

    def constants_of(self, layer: Layer) -> list[str]:
        return self._constants[layer]

    def function(self, layer: Layer) -> FunctionText:
        return self._function_of[layer]


def _content(values: Array) -> Hashable:
    return values.dtype, values.tobytes()
