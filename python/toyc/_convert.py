"""Reduces less common arguments to those that the native module reads in place."""

import dataclasses
from array import array as PackedNumbers
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from ._errors import Error, unplaced
from ._extended import EXTENDED, stored

PLAIN = ("bool", "uint8", "int8", "int16", "int32", "int64", "float32", "float64")
ELEMENTS = (*PLAIN, *EXTENDED)
HALVES = ("float16", "bfloat16")
BUFFERS = (str, bytes, bytearray, memoryview, PackedNumbers)
NUMBERS = (int, float, np.generic)
RANK = 32
# Every integer of smaller magnitude is an f64.
EXACT_IN_F64 = 2**53


def convert(value: Any, path: str, stated: str | None) -> tuple[object, bool]:
    """Gives a dict, a number or a row-major array, and whether that is a literal.

    A literal's numbers take the element type that its parameter states.
    """
    if isinstance(value, Mapping):
        return dict(value), False
    if dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        return {field.name: getattr(value, field.name) for field in fields}, False
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict(), False
    if isinstance(value, list | tuple | range) and is_repeated_field(value, path):
        return {str(position): item for position, item in enumerate(value)}, False
    array = row_major(value, path)
    extended = EXTENDED.get(array.dtype.name)
    if extended is None:
        return array, isinstance(value, list | tuple | range) and is_literal(value)
    if array.dtype.name in HALVES and stated != extended.name:
        return array.astype(np.float32), False
    return {extended.field: stored(array)}, False


def is_literal(value: object) -> bool:
    if isinstance(value, list | tuple | range):
        return all(map(is_literal, value))
    return type(value) in (int, float)


def is_repeated_field(items: list[Any] | tuple[Any, ...] | range, path: str) -> bool:
    """Guesses, for a field that no annotation declares as repeated.

    A list of structs can be nothing else. Inside a struct, so is one of arrays.
    """
    if not items or type(items[0]) in (bool, int, float, list, tuple):
        return False
    is_numeric = hasattr(items[0], "__array__")
    return "." in path or not is_numeric


def row_major(value: object, path: str) -> NDArray[Any]:
    def wrong(fault: str) -> Error:
        return unplaced("argument", f"the argument '{path}' {fault}")

    try:
        # Stacking would drop the masks, so the parts are looked at first.
        is_masked = any(map(has_mask, parts(value)))
        array = np.asanyarray(np.ma.masked if is_masked else value)
    except (TypeError, ValueError) as cause:
        raise wrong(f"cannot be made an array: {cause}") from cause
    if isinstance(array, np.ma.MaskedArray):
        verb = "holds" if is_masked else "is"
        raise wrong(f"{verb} a masked array, and Toy has no masks; pass its .filled()")
    array = np.asarray(array)
    if is_stacked(value) and (whole := first_rounded(value, array)) is not None:
        raise wrong(f"has {whole}, which f64 would round; pass a float or an int64 array")
    if array.dtype.name in ELEMENTS:
        native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
        return np.require(array, native, ["C_CONTIGUOUS", "ALIGNED"])
    if array.dtype == object and array.ndim == 0:
        kinds = "an array, a number, a string or a dict"
        raise wrong(f"is of type {type(value).__name__}; expected {kinds}")
    raise wrong(f"has elements of type {array.dtype}; Toy has {', '.join(ELEMENTS)}")


def is_stacked(value: object) -> TypeGuard[Sequence[object]]:
    """Whether NumPy makes an array of it item by item."""
    is_read_whole = isinstance(value, BUFFERS) or hasattr(value, "__array__")
    return isinstance(value, Sequence) and not is_read_whole


def parts(value: object, depth: int = 0) -> Iterator[object]:
    """What is stacked, other than rows of plain numbers."""
    if not is_stacked(value):
        return
    if all(issubclass(kind, NUMBERS) for kind in set(map(type, value))):
        return
    if depth == RANK:
        raise ValueError(f"it nests more than {RANK} deep")
    for item in value:
        yield from parts(item, depth + 1) if is_stacked(item) else [item]


def has_mask(part: object) -> bool:
    return isinstance(np.asanyarray(part), np.ma.MaskedArray)


def first_rounded(items: Sequence[object], stacked: NDArray[Any]) -> int | None:
    """An integer that has changed, since others beside it made the array one of floats."""
    if stacked.dtype != np.float64:
        return None
    is_large = np.abs(stacked) >= EXACT_IN_F64
    if not is_large.any():
        return None
    for number in np.array(items, object)[is_large]:
        if np.asarray(number).dtype.kind in "iu" and int(number) != float(number):
            return int(number)
    return None


def look_up(keys: object, tensors: Mapping[str, object]) -> object:
    """Replaces each key, in nested dicts and lists, with its tensor."""
    if isinstance(keys, dict):
        return {name: look_up(inner, tensors) for name, inner in keys.items()}
    if isinstance(keys, list):
        return [look_up(inner, tensors) for inner in keys]
    if keys not in tensors:
        raise unplaced("argument", f"no tensor has the key '{keys}'")
    return tensors[str(keys)]
