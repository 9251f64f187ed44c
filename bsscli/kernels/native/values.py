"""The number type: its arithmetic, as LLVM vector instructions."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, lower_cast, models, overload_attribute, register_model, type_callable

from bsscli.kernels import lanes
from bsscli.kernels.lanes import WIDTH

_FLAGS = ("contract", "reassoc", "nsz")
_I32, _I64 = ir.IntType(32), ir.IntType(64)


class Lanes(types.Type):  # type: ignore[misc]
    """WIDTH real or complex floats. In LLVM: an array of one vector, or of two."""

    def __init__(self, bits: int, parts: int) -> None:
        self.bits, self.parts = bits, parts
        super().__init__(f"lanes({bits}, {parts})")

    def unify(self, context: Any, other: Any) -> Any:
        return common(self, other)


register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, llvm_type(kind)))


def vector_type(bits: int, width: int = WIDTH) -> Any:
    return ir.VectorType(ir.FloatType() if bits == 32 else ir.DoubleType(), width)


def llvm_type(kind: Lanes) -> Any:
    return ir.ArrayType(vector_type(kind.bits), kind.parts)


def of_dtype(dtype: Any) -> Lanes:
    parts = 2 if isinstance(dtype, types.Complex) else 1
    return Lanes(dtype.bitwidth // parts, parts)


def common(*kinds: Any) -> Lanes | None:
    """The type that holds all of these, or None unless they are numbers with lanes among them."""
    vectors = [kind for kind in kinds if isinstance(kind, Lanes)]
    if not vectors or not all(isinstance(kind, Lanes | types.Number) for kind in kinds):
        return None
    parts = max(2 if isinstance(kind, types.Complex) else getattr(kind, "parts", 1) for kind in kinds)
    return Lanes(max(kind.bits for kind in vectors), parts)


def shuffle_mask(indices: Any) -> Any:
    return ir.Constant(ir.VectorType(_I32, len(indices)), list(indices))


def _unpack(context: Any, builder: Any, value: Any, kind: Any, bits: int) -> list[Any]:
    """A number or lanes as vectors of `bits` floats: the real part, and the imaginary one if there is one."""
    vector = vector_type(bits)
    if isinstance(kind, Lanes):
        resize = builder.fpext if bits > kind.bits else builder.fptrunc
        return [part if kind.bits == bits else resize(part, vector) for part in items(builder, value)]
    if isinstance(kind, types.Complex):
        scalars, kind = [builder.extract_value(value, part) for part in (0, 1)], kind.underlying_float
    else:
        scalars = [value]
    scalars = [context.cast(builder, scalar, kind, types.Float(f"float{bits}")) for scalar in scalars]
    firsts = [builder.insert_element(vector(None), scalar, _I32(0)) for scalar in scalars]
    return [builder.shuffle_vector(first, first, shuffle_mask([0] * WIDTH)) for first in firsts]


def items(builder: Any, array: Any) -> list[Any]:
    return [builder.extract_value(array, index) for index in range(array.type.count)]


def aggregate(builder: Any, values: list[Any], kind: Any = None) -> Any:
    """An LLVM array of the values, or a structure of the type `kind`."""
    whole = (kind or ir.ArrayType(values[0].type, len(values)))(None)
    for index, value in enumerate(values):
        whole = builder.insert_value(whole, value, index)
    return whole


def pack(builder: Any, parts: list[Any], kind: Lanes) -> Any:
    return aggregate(builder, [*parts, vector_type(kind.bits)(None)][: kind.parts])


@lower_cast(types.Number, Lanes)  # type: ignore[untyped-decorator]
@lower_cast(Lanes, Lanes)  # type: ignore[untyped-decorator]
def convert(context: Any, builder: Any, source: Any, target: Lanes, value: Any) -> Any:
    return pack(builder, _unpack(context, builder, value, source, target.bits), target)


def _lowering(formula: Callable[..., list[Any]]) -> Callable[..., Any]:
    """Code generation from a formula over the operands' parts."""

    def generate(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        bits = sig.return_type.bits
        operands = [_unpack(context, builder, *pair, bits) for pair in zip(values, sig.args, strict=True)]
        return pack(builder, formula(builder, *operands), sig.return_type)

    return generate


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    full = f"llvm.{name}.v{WIDTH}{kind.element.intrinsic_name}"
    return builder.call(builder.module.declare_intrinsic(full, fnty=ir.FunctionType(kind, [kind])), vectors)


def _add(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    return [builder.fadd(p, q, flags=_FLAGS) for p, q in zip(a, b, strict=False)] + a[len(b) :] + b[len(a) :]


def _negate(builder: Any, a: list[Any]) -> list[Any]:
    return [builder.fneg(part, flags=_FLAGS) for part in a]


def _subtract(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    return _add(builder, a, _negate(builder, b))


def _multiply(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    times = partial(builder.fmul, flags=_FLAGS)
    if len(a) == 1 or len(b) == 1:
        return [times(p, q) for p in a for q in b]
    cross = [builder.fneg(times(a[1], b[1])), times(a[1], b[0])]
    return _add(builder, [times(a[0], b[0]), times(a[0], b[1])], cross)


def _conj(builder: Any, a: list[Any]) -> list[Any]:
    return a[:1] + _negate(builder, a[1:])


def _abs2(builder: Any, a: list[Any]) -> list[Any]:
    return _multiply(builder, a, _conj(builder, a))[:1]


def _divide(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    if len(b) == 2:
        a, b = _multiply(builder, a, _conj(builder, b)), _abs2(builder, b)
    return [builder.fdiv(part, b[0], flags=(*_FLAGS, "arcp")) for part in a]


def _compare(sign: str, builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    return [builder.uitofp(builder.fcmp_ordered(sign, a[0], b[0]), a[0].type)]


def _extreme(sign: str, builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    return [builder.select(builder.fcmp_ordered(sign, a[0], b[0]), a[0], b[0])]


def _where(builder: Any, condition: list[Any], a: list[Any], b: list[Any]) -> list[Any]:
    zero = condition[0].type(None)
    chosen = builder.fcmp_ordered("!=", condition[0], zero)
    return [builder.select(chosen, p, q) for p, q in zip([*a, zero][:2], [*b, zero][:2], strict=True)]


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> list[Any]:
    total = [x.type(coefficients[-1])]
    for coefficient in coefficients[-2::-1]:
        total = _add(builder, _multiply(builder, total, [x]), [x.type(coefficient)])
    return total


def _bit_fields(x: Any) -> tuple[Any, int, int]:
    """The integer vector as wide as x, the length of x's mantissa, and its exponent's bias."""
    single = x.type.element == ir.FloatType()
    return (ir.VectorType(_I32, WIDTH), 23, 127) if single else (ir.VectorType(_I64, WIDTH), 52, 1023)


def _log(builder: Any, a: list[Any]) -> list[Any]:
    """x = m 2^e with m in [3/4, 3/2), and log m = 2 artanh((m - 1) / (m + 1)) by its series."""
    (x,) = a
    integers, mantissa, bias = _bit_fields(x)
    raw = builder.bitcast(x, integers)
    exponent = builder.ashr(builder.sub(raw, integers((2 * bias - 1) << (mantissa - 1))), integers(mantissa))
    m = [builder.bitcast(builder.sub(raw, builder.shl(exponent, integers(mantissa))), x.type)]
    s = _divide(builder, _subtract(builder, m, [x.type(1.0)]), _add(builder, m, [x.type(1.0)]))
    series = _polynomial(builder, _multiply(builder, s, s)[0], [2 / n for n in (1, 3, 5, 7, 9)])
    octaves = _multiply(builder, [builder.sitofp(exponent, x.type)], [x.type(math.log(2))])
    return _add(builder, octaves, _multiply(builder, s, series))


def _exp(builder: Any, a: list[Any]) -> list[Any]:
    """exp x = 2^e exp r with |r| <= log(2) / 2, and exp r by its series."""
    kind = a[0].type
    integers, mantissa, bias = _bit_fields(a[0])
    x = _extreme("<", builder, _extreme(">", builder, a, [kind(-80.0)]), [kind(80.0)])
    octaves = _call(builder, "rint", *_multiply(builder, x, [kind(1 / math.log(2))]))
    (r,) = _subtract(builder, x, _multiply(builder, [octaves], [kind(math.log(2))]))
    scale = builder.shl(builder.add(builder.fptosi(octaves, integers), integers(bias)), integers(mantissa))
    series = _polynomial(builder, r, [1 / math.factorial(n) for n in range(7)])
    return _multiply(builder, series, [builder.bitcast(scale, kind)])


def _operator(function: Any, formula: Callable[..., list[Any]], arity: int = 1, parts: int | None = None) -> None:
    """Teach numba that `function` of lanes is `formula`. The result has `parts` parts, or as many as an operand."""

    def result(*kinds: Any) -> Any:
        kind = common(*kinds)
        return kind and Lanes(kind.bits, parts or kind.parts)

    typers = (lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c))
    type_callable(function)(lambda context: typers[arity - 1])
    for first in range(arity):
        pattern = [types.Number] * first + [Lanes] + [types.Any] * (arity - first - 1)
        lower_builtin(function, *pattern)(_lowering(formula))


for _name, _formula in {"add": _add, "sub": _subtract, "mul": _multiply, "truediv": _divide}.items():
    _operator(getattr(operator, _name), _formula, 2)
    _operator(getattr(operator, f"i{_name}"), _formula, 2)
_operator(operator.neg, _negate)
_operator(operator.lt, partial(_compare, "<"), 2)
_operator(operator.gt, partial(_compare, ">"), 2)
_operator(lanes.real, lambda builder, a: a[:1], parts=1)
_operator(lanes.imag, lambda builder, a: a[1:], parts=1)
_operator(lanes.conj, _conj)
_operator(lanes.abs2, _abs2, parts=1)
_operator(lanes.sqrt, lambda builder, a: [_call(builder, "sqrt", *a)])
_operator(lanes.log, _log)
_operator(lanes.exp, _exp)
_operator(lanes.maximum, partial(_extreme, ">"), 2)
_operator(lanes.minimum, partial(_extreme, "<"), 2)
_operator(lanes.where, _where, 3)
_operator(lanes.compose, lambda builder, real, imag: real + imag, 2, parts=2)
overload_attribute(Lanes, "real")(lambda value: lambda value: lanes.real(value))
overload_attribute(Lanes, "imag")(lambda value: lambda value: lanes.imag(value))
type_callable(lanes.across)(lambda context: lambda v: types.Float(f"float{v.bits}") if common(v) else None)


@lower_builtin(lanes.across, Lanes)  # type: ignore[untyped-decorator]
def _across(context: Any, builder: Any, sig: Any, values: Any) -> Any:
    vector = builder.extract_value(values[0], 0)
    while (half := vector.type.count // 2) >= 1:
        halves = (builder.shuffle_vector(vector, vector, shuffle_mask(range(at, at + half))) for at in (0, half))
        vector = builder.fadd(*halves)
    return builder.extract_element(vector, _I32(0))
