"""The C definitions behind the steps: constants, routines, and one function for each distinct layer."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field

from mcugen.asm.routine import Routine
from mcugen.emit.templates import render
from mcugen.emit.text import c_type
from mcugen.ir import Array
from mcugen.lower import Layer


@dataclass
class Function:
    name: str
    result: str
    parameters: str
    body: str
    layers: list[Layer] = field(default_factory=list)


class Definitions:
    """Equal constants, routines and functions are defined once."""

    def __init__(self) -> None:
        self.arrays: dict[Hashable, tuple[str, Array]] = {}
        self.routines: dict[Hashable, tuple[str, Routine]] = {}
        self.functions: dict[Hashable, Function] = {}
        self._function_of: dict[Layer, Function] = {}

    def array(self, name: str, values: Array) -> str:
        return self.arrays.setdefault((values.dtype, values.tobytes()), (name, values))[0]

    def function(self, layer: Layer) -> Function:
        if layer not in self._function_of:
            new = self._render(layer)
            self._function_of[layer] = self.functions.setdefault((new.parameters, new.body), new)
            self._function_of[layer].layers.append(layer)
        return self._function_of[layer]

    def _routine(self, name: str, routine: Routine) -> str:
        return self.routines.setdefault((*routine.assembly, *routine.twin), (name, routine))[0]

    def _render(self, layer: Layer) -> Function:
        node, candidate = layer.node, layer.candidate
        inputs = ["input"] if len(node.inputs) == 1 else [f"input{index}" for index in range(len(node.inputs))]
        parameters = [
            *(f"const {c_type(source.type.dtype)} *{name}" for name, source in zip(inputs, node.inputs, strict=True)),
            f"{c_type(node.type.dtype)} *output",
            *(f"const {c_type(values.dtype)} *{name}" for name, values in candidate.constants.items()),
            *(["uint8_t *scratch"] if candidate.scratch else []),
            *(["int32_t first_row", "int32_t end_row"] if layer.stream is not None else []),
        ]
        prefix = f"layer{layer.index}"
        body = render(
            f"kernels/{candidate.template}.c",
            node=node,
            op=node.op,
            inputs=inputs,
            streamed=layer.stream is not None,
            **candidate.context,
            **{role: self._routine(f"{prefix}_{role}", routine) for role, routine in candidate.routines.items()},
        )
        result = "int" if candidate.fallible else "void"
        return Function(f"{prefix}_{node.op.name.lower()}", result, ", ".join(parameters), _indent(body))


def twin_declarations(routine: Routine) -> list[str]:
    """The twin need not use all that the assembly does, and compilers warn of a variable that is never read."""
    text = re.sub(r"/\*.*?\*/", "", "\n".join(routine.twin))
    mentioned = set(re.findall(r"\w+", text))
    read = set(re.findall(r"\w+", re.sub(r"\b\w+(?: (?:[-+*&|^]|<<|>>)?= |\+\+|--)", " ", text)))
    declared = {name: declaration for name, declaration in routine.locals.items() if name in mentioned}
    unread = [name for name in (*(argument.name for argument in routine.arguments), *declared) if name not in read]
    return [*declared.values(), *(f"(void){name}" for name in unread)]


def _indent(code: str) -> str:
    """Indent by braces, so that templates can nest macros and loops freely. A body without braces gets one level."""
    lines, depth, hanging = [], 1, 0
    for line in filter(None, map(str.strip, code.splitlines())):
        level = depth + hanging - line.startswith("}")
        lines.append(line if line.startswith("#") else "    " * level + line)
        depth += line.count("{") - line.count("}")
        hanging = 0 if line.endswith((";", "{", "}", "*/", ":")) or line.startswith("#") else hanging + 1
    return "\n".join(lines)
