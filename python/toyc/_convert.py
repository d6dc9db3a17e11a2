"""Reduces less common arguments to those that the native module reads in place."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import Error, unplaced

ELEMENTS = ("bool", "uint8", "int8", "int16", "int32", "int64", "float32", "float64")
WIDENED = {"float16": "float32", "bfloat16": "float32"}


def convert(value: Any, path: str) -> tuple[object, bool]:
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
    if isinstance(value, list | tuple | range):
        if is_repeated_field(value, path):
            return {str(position): item for position, item in enumerate(value)}, False
        return row_major(value, path), is_literal(value)
    return row_major(value, path), False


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

    if isinstance(value, np.ma.MaskedArray):
        raise wrong("is a masked array, and Toy has no masks; pass its .filled()")
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as cause:
        raise wrong(f"cannot be made an array: {cause}") from cause
    element = WIDENED.get(array.dtype.name, array.dtype.name)
    if element in ELEMENTS:
        return np.require(array, element, ["C_CONTIGUOUS", "ALIGNED"])
    if array.dtype == object and array.ndim == 0:
        kinds = "an array, a number, a string or a dict"
        raise wrong(f"is of type {type(value).__name__}; expected {kinds}")
    raise wrong(f"has elements of type {array.dtype}; Toy has {', '.join(ELEMENTS)}")


def look_up(keys: object, tensors: Mapping[str, object]) -> object:
    """Replaces each key, in nested dicts and lists, with its tensor."""
    if isinstance(keys, dict):
        return {name: look_up(inner, tensors) for name, inner in keys.items()}
    if isinstance(keys, list):
        return [look_up(inner, tensors) for inner in keys]
    if keys not in tensors:
        raise unplaced("argument", f"no tensor has the key '{keys}'")
    return tensors[str(keys)]
