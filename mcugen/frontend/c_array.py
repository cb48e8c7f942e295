"""Finds a model in C or C++ source. It reads literals only, and refuses an array that depends on compiler flags."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from mcugen.errors import ModelError
from mcugen.frontend.blockers import printable
from mcugen.frontend.conditionals import configurations
from mcugen.frontend.model import is_flatbuffer

_STRING = r'"(?:[^"\\\n]|\\.)*+"'  # with ? after it, an unclosed one matches too, and is not scanned again
_CHARACTER = r"'(?:[^'\\\n]|\\[^'\n]{1,4}|\\')'"
_COMMENT_OR_LITERAL = re.compile(rf"(//(?:[^\n\\]|\\.)*+|/\*.*?(?:\*/|\Z))|{_STRING}?|{_CHARACTER}", re.DOTALL)
# A list with no list inside it, which a cut-off file leaves open; strings after an equals sign; a literal to skip.
_INITIALIZER = re.compile(
    rf"\{{(?P<list>(?:[^{{}}'\"]++|{_CHARACTER}|{_STRING}?|')*+)(?P<end>\}}|\Z)|=(?P<strings>(?:\s*+{_STRING})++)"
    rf"|{_STRING}?|{_CHARACTER}",
    re.DOTALL,
)
_ELEMENT = re.compile(rf"(?:{_CHARACTER}|[^,])++|(?<=,)(?=,)")
_INTEGER = re.compile(r"(?:\([\w:\s]+\)\s*)?([-+]?)\s*(0x[\da-f]{1,16}|0b[01]{1,64}|\d{1,22})[ul]{0,3}", re.I | re.A)
_DECLARATOR = re.compile(r"(\w+)\s*(?:\[\s*(\w*)[^][]*\][^][;]*|=?\s*\{?\s*)\Z", re.A)
_EON = re.compile(r"\bTfArray\s*<[^;]{1,200}\btensor_dimension\d")
_SPACE = " \t\n\v\f\xc2\xa0"  # with the no-break space of text that was copied from a web page
_HEAD = 8  # elements, which hold the file identifier


@dataclass(frozen=True)
class _Array:
    name: str
    declared_size: str
    match: re.Match[str]


def read_c_array(content: bytes) -> bytes | None:
    """The model in the source text, or None if it holds no array at all."""
    text = _code_of(_decode(content))
    models: dict[bytes, str] = {}
    for configuration in configurations(text):
        models |= _models_in(configuration.replace("\\\n", "\n"))
    if len(models) > 1:
        names = ", ".join(map(printable, models.values()))
        advice = "Put the one to compile in a file of its own."
        if len(set(models.values())) < len(models):
            advice = "An #if chooses between them, by flags that mcugen cannot know. Delete the other branches."
        raise ModelError(f"the file holds {len(models)} models: {names}. {advice}")
    if models:
        return next(iter(models))
    if _EON.search(text):
        raise ModelError(
            "the file is C++ that Edge Impulse's EON Compiler, or a compiler like it, made from a model, and the "
            "model itself is not in it. Download the int8 .tflite file from the project's dashboard, or deploy with "
            "TensorFlow Lite in place of the EON Compiler."
        )
    if "\0" in text or not re.search(r"\b(?:char|u?int8_t|byte)\b[^;\[]{1,200}\[", text):
        return None
    raise ModelError(
        "the file is C source, but none of its arrays holds the bytes of a TFLite model, with TFL3 from byte 4 on. "
        "If it only declares the array, give the file that defines it."
    )


def _models_in(text: str) -> dict[bytes, str]:
    """The name of each array that holds a model, by its bytes."""
    matches = (match for match in _INITIALIZER.finditer(text) if match.lastgroup)
    arrays = [_declared(text, match) for match in matches if _starts_a_model(match)]
    return {_bytes_of(array, text): array.name for array in arrays}


def _decode(content: bytes) -> str:
    """Only ASCII matters outside comments. Windows shells redirect output as UTF-16."""
    if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return content.decode("utf-16", errors="replace")
    if 0 in content[:2]:
        return content.decode("utf-16-le" if content[0] else "utf-16-be", errors="replace")
    return content.decode("latin-1")


def _code_of(text: str) -> str:
    """The text without comments. Lines keep their numbers."""

    def blank(found: re.Match[str]) -> str:
        return " " + "\n" * found[1].count("\n") if found[1] else found[0]

    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return _COMMENT_OR_LITERAL.sub(blank, text)


def _declared(text: str, match: re.Match[str]) -> _Array:
    found = _DECLARATOR.search(text[max(match.start() - 200, 0) : match.start()])
    return _Array(found[1], found[2] or "", match) if found else _Array("without a name", "", match)


def _elements(match: re.Match[str]) -> Iterator[re.Match[str]]:
    return _ELEMENT.finditer(match.string, *match.span("list"))


def _starts_a_model(match: re.Match[str]) -> bool:
    if (strings := _strings(match)) is not None:
        return is_flatbuffer(strings)
    head = [_byte(element[0]) for element, _ in zip(_elements(match), range(_HEAD), strict=False)]
    return is_flatbuffer(bytes(value or 0 for value in head))


def _strings(match: re.Match[str]) -> bytes | None:
    source = match["strings"] or match["list"]
    if not re.fullmatch(rf"(?:\s*+{_STRING})++\s*+", source, re.DOTALL):
        return None
    parts = [_unescape(string) for string in re.findall(_STRING, source, re.DOTALL)]
    return None if None in parts else b"".join(filter(None, parts))


def _unescape(literal: str) -> bytes | None:
    """The bytes of a string or character literal."""
    simple = dict(zip("abfnrtv\\'\"?", "\a\b\f\n\r\t\v\\'\"?", strict=True))

    def character(escape: re.Match[str]) -> str:
        hexadecimal, octal, other = escape.groups()
        return simple[other] if other else chr(int(hexadecimal, 16) if hexadecimal else int(octal, 8))

    try:
        return re.sub(r"\\(?:x([\da-fA-F]+)|([0-7]{1,3})|(.))", character, literal[1:-1]).encode("latin-1")
    except (KeyError, ValueError, OverflowError):
        return None


@lru_cache(maxsize=4096)
def _byte(element: str) -> int | None:
    element = element.strip(_SPACE)
    if re.fullmatch(_CHARACTER, element):
        character = _unescape(element)
        return character[0] if character and len(character) == 1 else None
    if not (found := _INTEGER.fullmatch(element)):
        return None
    sign, digits = found.groups()
    try:
        value = int(sign + digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
    except ValueError:
        return None
    return value & 0xFF if -128 <= value <= 255 else None


@lru_cache(maxsize=1)  # most configurations of a file hold the same list
def _listed_bytes(source: str) -> bytes | None:
    values = list(map(_byte, _ELEMENT.findall(source) if "'" in source else source.split(",")))
    return None if None in values else bytes(value or 0 for value in values)


def _bytes_of(array: _Array, text: str) -> bytes:
    match, name = array.match, printable(array.name)
    if (strings := _strings(match)) is not None:
        return strings
    if not match["end"]:
        raise ModelError(f"the array {name} is truncated: it has no closing brace. Copy the whole file again.")
    if (values := _listed_bytes(match["list"].strip(_SPACE).removesuffix(","))) is None:
        element = next((element for element in _elements(match) if _byte(element[0]) is None), match)
        line = text.count("\n", 0, element.end() - len(element[0].lstrip())) + 1
        raise ModelError(
            f"line {line} of the array {name} has '{printable(element[0].strip())}', which is not a byte. "
            "Write only numbers from 0 to 255, with a comma after each."
        )
    _check_length(array, text, len(values))
    return values


def _check_length(array: _Array, text: str, count: int) -> None:
    """A lost or doubled line shifts every later byte, and the result might still parse."""
    constant = re.search(rf"\b{re.escape(array.name)}_(?:len|size)\s*=\s*(\d{{1,12}})\s*;", text, re.I)
    for stated in (array.declared_size, constant[1] if constant else ""):
        if re.fullmatch(r"[1-9]\d{0,11}", stated) and int(stated) != count:
            raise ModelError(
                f"the array {printable(array.name)} is {'truncated' if int(stated) > count else 'too long'}: it has "
                f"{count} bytes, and the file says {stated}. Generate it again, or correct the length."
            )
