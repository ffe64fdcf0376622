"""Sixteen single-precision numbers as one Numba value, for matrix products. `lanes.py` has the idea."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from lagwise.kernels.runtime.compiler import CHECK_BOUNDS

SINGLES = 16
_VECTOR = ir.VectorType(ir.FloatType(), SINGLES)


class _SinglesType(types.Type):
    pass


_SINGLES = _SinglesType("singles")


@register_model(_SinglesType)
class _SinglesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front_end_type: Any) -> None:
        super().__init__(manager, front_end_type, _VECTOR)


def _block(context: Any, builder: Any, kind: Any, value: Any, index: Any) -> Any:
    array = context.make_array(kind)(context, builder, value)
    if CHECK_BOUNDS:
        cgutils.do_boundscheck(context, builder, index, builder.sdiv(array.nitems, index.type(SINGLES)))
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [index])


def _holds_singles(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and array.dtype == types.float32


@intrinsic
def load_singles(_: Any, array: Any, index: Any) -> Any:
    """Block `index` of a C-contiguous array."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.load(_block(context, builder, sig.args[0], *args), align=4, typ=_VECTOR)

    return (_SINGLES(array, types.intp), emit) if _holds_singles(array) else None


@intrinsic
def store_singles(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> None:
        builder.store(args[2], _block(context, builder, sig.args[0], args[0], args[1]), align=4)

    return (types.void(array, types.intp, _SINGLES), emit) if _holds_singles(array) else None


@intrinsic
def multiply_add(_: Any, number: Any, value: Any, total: Any) -> Any:
    """total + number * value"""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        head = builder.insert_element(_VECTOR(ir.Undefined), args[0], ir.IntType(32)(0))
        wide = builder.shuffle_vector(head, head, ir.VectorType(ir.IntType(32), SINGLES)(None))
        return builder.fadd(builder.fmul(wide, args[1], flags=("contract",)), args[2], flags=("contract",))

    return _SINGLES(types.float32, _SINGLES, _SINGLES), emit
