"""The C of each function in ops/formula.py."""

import math

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Expr, Value
from mcugen.codegen.function import Function
from mcugen.codegen.spelling import c_type
from mcugen.ir import FLOAT32, DType
from mcugen.ops.arithmetic import ScaledComparison
from mcugen.ops.formula import INEXACT_FUNCTIONS

_LIBRARY_OPERATIONS = 20  # of floating point, in a function that approximates

_ANY_TYPE = {
    **{name: f"{{0}} {symbol} {{1}}" for name, symbol in ScaledComparison.SYMBOLS.items()},
    "maximum": "{0} > {1} ? {0} : {1}",
    "minimum": "{0} < {1} ? {0} : {1}",
    "logical_not": "!{0}",
    "logical_and": "{0} && {1}",
    "logical_or": "{0} || {1}",
    "select": "{0} ? {1} : {2}",
}
_FLOATS = {
    "abs": "{0} < 0 ? -{0} : {0} + 0.0f",
    "neg": "-({0})",
    "sign": "{0} > 0 ? 1.0f : {0} < 0 ? -1.0f : {0}",
    "floor": "MG_LIBM(floorf)({0})",
    "ceil": "MG_LIBM(ceilf)({0})",
    "round": "MG_LIBM(rintf)({0})",
    "sqrt": "MG_LIBM(sqrtf)({0})",
    "rsqrt": "1.0f / MG_LIBM(sqrtf)({0})",
    "exp": "MG_LIBM(expf)({0})",
    "log": "MG_LIBM(logf)({0})",
    "sin": "MG_LIBM(sinf)({0})",
    "cos": "MG_LIBM(cosf)({0})",
    "tanh": "MG_LIBM(tanhf)({0})",
    "logistic": "1.0f / (1.0f + MG_LIBM(expf)(-{0}))",
    "elu": "{0} < 0 ? MG_LIBM(expm1f)({0}) : {0}",
    "gelu": "0.5f * {0} * MG_LIBM(erfcf)({0} * -0.70710677f)",
    "tanh_gelu": "0.5f * {0} * (1.0f + MG_LIBM(tanhf)(0.7978846f * ({0} + mg_rounded(0.044715f * {0} * {0} * {0}))))",
    "hard_swish": "{0} * ({0} < -3.0f ? 0.0f : {0} > 3.0f ? 6.0f : {0} + 3.0f) / 6.0f",
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "{0} / {1}",
    "floor_div": "(float)MG_LIBM(floor)((double){0} / (double){1})",
    "floor_mod": "mg_floor_mod({0}, {1})",
    "pow": "MG_LIBM(powf)({0}, {1})",
    "prelu": "{0} >= 0 ? {0} : {0} * {1}",
}
# UNSIGNED makes an overflow wrap round. Divisors are constants other than 0.
_INTEGERS = {
    "abs": "{0} < 0 ? 0 - UNSIGNED{0} : UNSIGNED{0}",
    "neg": "0 - UNSIGNED{0}",
    "add": "UNSIGNED{0} + UNSIGNED{1}",
    "sub": "UNSIGNED{0} - UNSIGNED{1}",
    "mul": "UNSIGNED{0} * UNSIGNED{1}",
    "div": "{1} == -1 ? 0 - UNSIGNED{0} : UNSIGNED({0} / {1})",
    "floor_div": "{1} == -1 ? 0 - UNSIGNED{0} : UNSIGNED({0} / {1} - ({0} % {1} && ({0} < 0) != ({1} < 0)))",
    "floor_mod": "{1} == -1 ? 0 : {0} % {1} + ({0} % {1} && ({0} < 0) != ({1} < 0) ? {1} : 0)",
}
_SIMPLE = ("add", "sub", "mul", "neg")


def formula(function: str, dtype: DType, *operands: Value) -> Value:
    """The operands may be read more than once."""
    operations = 1 if function in _SIMPLE else 4 if function in (*_ANY_TYPE, "abs", "prelu") else 12
    if dtype == FLOAT32:
        shared = _LIBRARY_OPERATIONS * 4 * (function in INEXACT_FUNCTIONS)
        form = (_ANY_TYPE | _FLOATS)[function]
        return e.code(form, *operands, operations=operations, float_operations=1, cycles=shared)
    form = (_ANY_TYPE | _INTEGERS)[function].replace("UNSIGNED", f"(u{c_type(dtype)})")
    return e.cast(dtype, e.code(form, *operands, operations=operations * max(dtype.itemsize // 4, 1)))


def rounded(value: Value) -> Expr:
    """Keeps a compiler from fusing a product into a sum."""
    return e.call("mg_rounded", value, operations=3)


def float_product(a: Value, b: Value) -> Expr:
    """As a term of a sum."""
    return e.call("mg_rounded", e.code("{} * {}", a, b, operations=0, float_operations=2), operations=0)


def float_clamp(c: Function, value: Value, low: float, high: float) -> Value:
    """NaN stays NaN."""
    sides = [("<", low)] * (low != -math.inf) + [(">", high)] * (high != math.inf)
    if not sides:
        return value
    result = total = c.let("total", value, FLOAT32)
    for relation, bound in reversed(sides):
        form = f"{{0}} {relation} {{1}} ? {{1}} : {{2}}"
        result = e.code(form, total, e.literal(bound, FLOAT32), result, operations=3, float_operations=1)
    return result
