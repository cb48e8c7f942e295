"""The options of the custom operators that mcugen converts, which are a FlexBuffers map."""

import math
import struct

from flatbuffers import flexbuffers

from mcugen.frontend.model import Operator
from mcugen.frontend.tensors import Blocked
from mcugen.ir import FLOAT32

_MOST_OPTIONS = 64


class CustomOptions:
    def __init__(self, operator: Operator) -> None:
        try:
            self._values = _numbers(bytes(operator.custom_options))
        except (struct.error, LookupError, TypeError, ValueError, OverflowError) as error:
            raise Blocked("its options are corrupt. Export the model again.") from error

    def allow_only(self, *names: str) -> None:
        if unknown := sorted(self._values.keys() - set(names)):
            raise Blocked(f"it has the unknown option {unknown[0][:40]!a}. Its options are: {', '.join(names)}.")

    def _number(self, name: str, default: int | None = None) -> float:
        value = self._values.get(name, default)
        if value is None or not math.isfinite(value):
            raise Blocked(f"its option {name} is missing or is no number. Export the model again.")
        return value

    def integer(self, name: str, low: int = 0, high: int = 2**31 - 1, *, default: int | None = None) -> int:
        value = self._number(name, default)
        if value != int(value) or not low <= value <= high:
            raise Blocked(f"its option {name} is {value}. Export it with a whole number from {low} to {high}.")
        return int(value)

    def real(self, name: str) -> float:
        """As a float32."""
        return float(FLOAT32.type(self._number(name)))


def _numbers(content: bytes) -> dict[str, float | None]:
    """Other values become None unread, since they can nest without end."""
    if not content:
        return {}
    entries = flexbuffers.GetRoot(content).AsMap
    if len(entries) > _MOST_OPTIONS:
        raise ValueError("too many options")
    pairs = ((entries.Keys[index].AsKey, entries.Values[index]) for index in range(len(entries)))
    return {key: value.Value if value.IsNumeric or value.IsBool else None for key, value in pairs}
