"""The type and the LLVM instructions that `lanes.py` and `singles.py` share."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from lagwise.kernels.runtime.compiler import CHECK_BOUNDS


class VectorType(types.Type):
    """An LLVM vector as one Numba value."""

    def __init__(self, name: str, vector: ir.VectorType) -> None:
        super().__init__(name)
        self.vector = vector


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, kind.vector)


def holds(array: Any, number: Any) -> bool:
    """Whether this is the type of a C-contiguous array of such numbers."""
    return isinstance(array, types.Array) and array.layout == "C" and array.dtype == number


def repeated(builder: Any, vector: ir.VectorType, value: Any) -> Any:
    head = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(head, head, ir.VectorType(ir.IntType(32), vector.count)(None))


def pointer_to(context: Any, builder: Any, vector: ir.VectorType, kind: Any, value: Any, index: Any) -> Any:
    """Vector `index` of a C-contiguous array."""
    array = context.make_array(kind)(context, builder, value)
    if CHECK_BOUNDS:
        with builder.if_then(builder.icmp_unsigned(">=", index, builder.sdiv(array.nitems, index.type(vector.count)))):
            context.call_conv.return_user_exc(builder, IndexError, ("vector index is out of bounds",))
    return builder.gep(builder.bitcast(array.data, vector.as_pointer()), [index])
