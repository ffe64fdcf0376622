"""Eight doubles as one Numba value, which LLVM lowers to AVX-512, AVX2 or NEON.

A recursion that is serial in time can so run for eight parameter vectors at once, and still read like scalar code.
Lanes support + - * / with each other and with numbers.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, type_callable

from lagwise.kernels.runtime.vectors import VectorType, holds, pointer_to, repeated

Lanes: TypeAlias = Any
WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_LANES = VectorType("lanes", _VECTOR)


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    return repeated(builder, _VECTOR, context.cast(builder, value, kind, types.float64))


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The same number in every lane."""
    return _LANES(number), lambda context, builder, sig, args: _widen(context, builder, args[0], sig.args[0])


@intrinsic
def lane(_: Any, value: Any, index: Any) -> Any:
    """One lane, as a number."""
    return types.float64(_LANES, types.intp), lambda context, builder, sig, args: builder.extract_element(*args)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Row `index` of a C-contiguous (n, WIDTH) array."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.load(pointer_to(context, builder, _VECTOR, sig.args[0], *args), align=8, typ=_VECTOR)

    return (_LANES(array, types.intp), emit) if holds(array, types.float64) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Set row `index` of a C-contiguous (n, WIDTH) array to lanes, or to one number."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> None:
        row = pointer_to(context, builder, _VECTOR, sig.args[0], args[0], args[1])
        builder.store(_widen(context, builder, args[2], sig.args[2]), row, align=8)

    return (types.void(array, types.intp, types.unliteral(value)), emit) if holds(array, types.float64) else None


@intrinsic
def where_positive(_: Any, test: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then if test > 0 else otherwise`."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        test, then, otherwise = (_widen(context, builder, *pair) for pair in zip(args, sig.args))
        return builder.select(builder.fcmp_ordered(">", test, _VECTOR(None)), then, otherwise)

    return _LANES(test, types.unliteral(then), types.unliteral(otherwise)), emit


@intrinsic
def any_above(_: Any, value: Any, limit: Any) -> Any:
    """Whether some lane exceeds `limit`. A NaN lane does not."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        above = builder.fcmp_ordered(">", args[0], _widen(context, builder, args[1], sig.args[1]))
        return builder.icmp_unsigned("!=", builder.bitcast(above, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))

    return types.boolean(_LANES, types.float64), emit


def _elementwise(name: str) -> Callable[[Lanes], Lanes]:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(builder.module.declare_intrinsic(f"llvm.{name}.v{WIDTH}f64", (), kind), args)

    return intrinsic(lambda _, value: (_LANES(_LANES), emit))


sqrt, absolute, log, exp = map(_elementwise, ("sqrt", "fabs", "log", "exp"))


def _define(instruction: str, *operators: Any) -> None:
    """Lower an operator straight to one instruction; an overload would compile a function for each pair of types."""

    def typer(_: Any) -> Any:
        return lambda left, right: _LANES if _LANES in (left, right) else None

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        wide = [_widen(context, builder, *pair) for pair in zip(args, sig.args)]
        return getattr(builder, instruction)(*wide, flags=("contract",))

    for symbol in operators:
        type_callable(symbol)(typer)
        for operands in ((_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)):
            lower_builtin(symbol, *operands)(emit)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv, operator.itruediv)
