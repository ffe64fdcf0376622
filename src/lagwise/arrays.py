"""Names for the array types that pass between the layers."""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Texts: TypeAlias = NDArray[Any]  # dtype object, holding str
Singles: TypeAlias = NDArray[np.float32]

# A kernel's annotations are its signature, so there an array of more than one dimension says how many it has.
Matrix: TypeAlias = Annotated[Floats, 2]
Cube: TypeAlias = Annotated[Floats, 3]
IntMatrix: TypeAlias = Annotated[Ints, 2]
BoolMatrix: TypeAlias = Annotated[Bools, 2]
SingleMatrix: TypeAlias = Annotated[Singles, 2]
SingleCube: TypeAlias = Annotated[Singles, 3]
