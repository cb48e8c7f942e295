"""The worst case of the stack, from the call graph that GCC writes under -fcallgraph-info=su."""

import re
from collections import defaultdict
from dataclasses import dataclass

_FRAME = re.compile(r'node: \{ title: "([^"]+)" label: "[^"]*\\n(\d+) bytes \((?:static|dynamic,bounded)\)')
_CALL = re.compile(r'edge: \{ sourcename: "([^"]+)" targetname: "([^"]+)"')
# Arm GCC leaves out of a frame the room for a structure that arrives in registers. Only its assembly tells of it.
_SPILLED_ARGUMENTS = re.compile(r"^(\w[\w.]*):\n(?:[.\t].*\n)*?\t@ args = \d+, pretend = (\d+)", re.MULTILINE)


@dataclass(frozen=True)
class StaticStack:
    size: int
    uncounted: frozenset[str]  # functions on the way whose frames the compiler did not see, such as the C library's


def worst_case_stack(call_graph: str, entry: str, assembly: str = "") -> StaticStack:
    spilled = {function: int(size) for function, size in _SPILLED_ARGUMENTS.findall(assembly)}
    frames = {name: int(size) + spilled.get(name.rpartition(":")[2], 0) for name, size in _FRAME.findall(call_graph)}
    callees = defaultdict(set)
    for caller, callee in _CALL.findall(call_graph):
        callees[caller].add(callee)
    uncounted = set()

    def depth(function: str, callers: frozenset[str]) -> int:
        if function not in frames or function in callers:
            uncounted.add(function)
            return 0
        return frames[function] + max((depth(callee, callers | {function}) for callee in callees[function]), default=0)

    size = depth(entry, frozenset())
    return StaticStack(size, frozenset(uncounted))
