"""Arrays of the types that Toy stores as others.

The compiler takes and gives one as a struct with one field. That has a name such as
`<u16>`, and is a view of the same bytes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._errors import unplaced


class Extended(NamedTuple):
    name: str
    stored_as: str

    @property
    def field(self) -> str:
        return f"<{self.name}>"


# By NumPy's names.
EXTENDED = {
    "uint16": Extended("u16", "int16"),
    "uint32": Extended("u32", "int32"),
    "uint64": Extended("u64", "int64"),
    "float16": Extended("f16", "int16"),
    "bfloat16": Extended("bf16", "int16"),
    "complex64": Extended("c64", "float32"),
    "complex128": Extended("c128", "float64"),
}
BY_FIELD = {extended.field: dtype for dtype, extended in EXTENDED.items()}


def stored(array: NDArray[Any]) -> NDArray[Any]:
    """A view of a row-major array. The parts of complex numbers get a last axis."""
    parts = array[..., None] if array.dtype.kind == "c" else array
    return parts.view(EXTENDED[array.dtype.name].stored_as)


def restore(field: str, plain: NDArray[Any]) -> Any:
    """The opposite of `stored`. With no axes, it gives a NumPy scalar."""
    array = np.asarray(plain).view(numpy_type(BY_FIELD[field]))
    return (array[..., 0] if array.dtype.kind == "c" else array)[()]


def numpy_type(name: str) -> Any:
    if name != "bfloat16":
        return name
    try:
        import ml_dtypes
    except ImportError:
        message = "a bf16 result needs the package ml_dtypes, as NumPy has no such type"
        raise unplaced("usage", message) from None
    return ml_dtypes.bfloat16
