"""C spellings of text and arrays."""

import re

import numpy as np

from mcugen.codegen.spelling import c_number
from mcugen.ir import Array

_LINE_WIDTH = 116
_LONGEST_STRING = 500  # every C compiler takes a literal of this length


def comment_text(text: str) -> str:
    """Any name, made harmless inside a C comment: no end of comment, trigraph, line splice or control character."""
    return re.sub(r"[^ -~]|[*?\\]", "_", text)[:100]


def c_string(text: str) -> str:
    """Any name as a literal of its UTF-8 bytes. Octal escapes end after three digits, which hex escapes do not."""
    raw = text.encode(errors="replace")[:_LONGEST_STRING]
    return '"' + re.sub(rb'[^ -~]|["?\\]', lambda match: b"\\%03o" % match[0][0], raw).decode() + '"'


def needs_math(code: str) -> bool:
    """Whether it names a float that has no literal. A pattern that starts with the word searches large text fastest."""
    return any(re.search(rf"{word}\b(?<!\w{word})", code) for word in ("NAN", "INFINITY"))


def initializer(values: Array) -> str:
    """The lines between an array's braces."""
    flat = values.ravel()
    if flat.itemsize == 1:  # nearly all of a large model, so each value is spelled only once
        spellings = [c_number(value, flat.dtype) for value in np.arange(256).astype(flat.dtype).tolist()]
        words = np.array(spellings, object)[flat.view(np.uint8)].tolist()
    else:
        plain = flat.dtype.kind in "iu" and flat.itemsize < 8
        spellings = words = list(map(str, flat.tolist())) if plain else [c_number(v, flat.dtype) for v in flat.tolist()]
    count = max(_LINE_WIDTH // (max(map(len, spellings)) + 1), 1)
    return "\n".join("    " + ",".join(words[start : start + count]) + "," for start in range(0, len(words), count))
