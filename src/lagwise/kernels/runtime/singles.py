"""Sixteen single-precision numbers as one Numba value, for matrix products. `lanes.py` has the idea."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from lagwise.kernels.runtime.vectors import VectorType, holds, pointer_to, repeated

SINGLES = 16
_VECTOR = ir.VectorType(ir.FloatType(), SINGLES)
_SINGLES = VectorType("singles", _VECTOR)


@intrinsic
def load_singles(_: Any, array: Any, index: Any) -> Any:
    """Block `index` of a C-contiguous array."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.load(pointer_to(context, builder, _VECTOR, sig.args[0], *args), align=4, typ=_VECTOR)

    return (_SINGLES(array, types.intp), emit) if holds(array, types.float32) else None


@intrinsic
def store_singles(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> None:
        builder.store(args[2], pointer_to(context, builder, _VECTOR, sig.args[0], args[0], args[1]), align=4)

    return (types.void(array, types.intp, _SINGLES), emit) if holds(array, types.float32) else None


@intrinsic
def multiply_add(_: Any, number: Any, value: Any, total: Any) -> Any:
    """total + number * value"""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        wide = repeated(builder, _VECTOR, args[0])
        return builder.fadd(builder.fmul(wide, args[1], flags=("contract",)), args[2], flags=("contract",))

    return _SINGLES(types.float32, _SINGLES, _SINGLES), emit
