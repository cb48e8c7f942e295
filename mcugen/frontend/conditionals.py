"""Resolves #if in C source for which no compiler flags are known, by trying each branch."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from operator import eq, ge, gt, le, lt, ne

from mcugen.errors import ModelError
from mcugen.frontend import limits

_DIRECTIVE = re.compile(
    r"^[ \t]*+#[ \t]*+(?:(if|elif)(n?def)?\b|(else|endif)\b)((?:[^\\\n]++|\\.)*+)"
    r"|^[ \t]*+#[ \t]*+(define|undef)[ \t]++(\w++)(?=(.{0,40}))",
    re.MULTILINE | re.DOTALL,
)
_ELSE = ""  # a test that nothing makes true
_SIMPLE_TEST = re.compile(r"(\w+)(?:([<>=!]=|[<>])(\w+))?")
_NUMBER = re.compile(r"\(?(\d{1,18})[uUlL]*\)?")
_COMPARISONS = {"==": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}


@dataclass(frozen=True)
class _Definition:
    macro: str
    value: str | None  # None for #undef


@dataclass(eq=False)
class _Branch:
    """It is taken if `test` has the value `expected`, and no branch before it in its group is taken."""

    test: str
    expected: bool
    assumptions: Mapping[str, bool]  # the values of the tests that lead here
    body: list["str | _Definition | list[_Branch]"] = field(default_factory=list)


def configurations(text: str) -> Iterator[str]:
    """The text as different compiler flags would leave it, until each branch that can be taken has been.

    The text has no comments. Lines keep their numbers, and directives other than conditionals stay.
    """
    branches = _parse(text)
    taken: set[_Branch] = set()
    for branch in branches:
        if branch not in taken:
            configuration = _Configuration(dict(branch.assumptions), taken)
            yield "".join(configuration.expand(branches[0], True))


def _parse(text: str) -> list[_Branch]:
    """Every branch, after one that stands for the whole file. Each group ends in an else, which may be empty."""
    branches = [_Branch("1", True, {})]
    groups, start = [branches[:]], 0

    def open_branch(test: str, expected: bool) -> None:
        passed = {earlier.test: not earlier.expected for earlier in groups[-1]}
        branches.append(_Branch(test, expected, {**groups[-2][-1].assumptions, **passed, test: expected}))
        groups[-1].append(branches[-1])
        if len(branches) > limits.CONDITIONAL_BRANCHES:
            raise ModelError(
                f"the file has too many conditionals: the limit is {limits.CONDITIONAL_BRANCHES} branches. "
                "Put the model's array in a file of its own."
            )

    for found in _DIRECTIVE.finditer(text):
        opening, suffix, closing, condition, defining, macro, rest = found.groups()
        body = groups[-1][-1].body
        if defining:
            body.append(_Definition(macro, rest.partition("\n")[0].strip() if defining == "define" else None))
            continue
        body.append(text[start : found.start()] + "\n" * found[0].count("\n"))
        start = found.end()
        if opening == "if":
            groups.append([])
            body.append(groups[-1])
        if len(groups) == 1:  # what remains of a group that was cut off
            continue
        if opening:
            open_branch(*_test({"def": "defined ", "ndef": "!defined ", None: ""}[suffix] + condition))
        elif groups[-1][-1].test != _ELSE:
            open_branch(_ELSE, False)
        if closing == "endif":
            groups.pop()
    groups[-1][-1].body.append(text[start:])
    return branches


def _test(condition: str) -> tuple[str, bool]:
    """One spelling for a condition and its opposite, and the value that takes the branch."""
    test = re.sub(r"[\s\\]", "", re.sub(r"\bdefined\b\s*+(?:\(\s*+(\w++)\s*+\)|(\w++))", r"?\1\2", condition))
    if found := re.fullmatch(r"(!?)(?:\(([^()]*)\)|(\??\w+))", test):
        return found[2] or found[3] or "0", not found[1]
    return test, True


@dataclass
class _Configuration:
    """A test that neither the file nor an assumption decides is false, as when no flag is given."""

    assumptions: dict[str, bool]  # "?NAME" is the test whether NAME is defined
    taken: set[_Branch]
    macros: dict[str, str | None] = field(default_factory=dict)

    def expand(self, branch: _Branch, is_taken: bool) -> Iterator[str]:
        self.taken.update([branch] * is_taken)
        for part in branch.body:
            if isinstance(part, str):
                yield part if is_taken else "\n" * part.count("\n")
            elif isinstance(part, list):
                chosen = next((b for b in part if is_taken and self._holds(b.test) == b.expected), None)
                for alternative in part:
                    yield from self.expand(alternative, alternative is chosen)
            elif is_taken:
                is_default = part.value is not None and f"?{part.macro}" in self.assumptions  # a flag may overrule it
                self.macros[part.macro] = "" if is_default else part.value

    def _holds(self, test: str) -> bool:
        if test[:1] == "?" and test[1:] in self.macros:
            return self.macros[test[1:]] is not None
        if found := _SIMPLE_TEST.fullmatch(test):
            left, right = self._number(found[1]), self._number(found[3] or "0")
            if left is not None and right is not None:
                return bool(_COMPARISONS[found[2] or "!="](left, right))
        return self.assumptions.setdefault(test, False)

    def _number(self, word: str) -> int | None:
        value = self.macros.get(word, word)
        found = _NUMBER.fullmatch({None: "0", "false": "0", "true": "1"}.get(value) or value or "")
        return int(found[1]) if found else None
