"""Takes `out=` apart into arrays that compiled code can write, and puts them among the results."""

import dataclasses
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._convert import ELEMENTS
from ._errors import Error, unplaced
from ._extended import BY_FIELD, EXTENDED, restore, stored

NESTING = 100


class Target(NamedTuple):
    result: int
    fields: list[str]
    # Row-major, aligned and in this machine's byte order: `given` itself, if that is.
    memory: NDArray[Any]
    given: NDArray[Any]


def wrong(fault: str) -> Error:
    return unplaced("argument", f"`out` {fault}")


def take_apart(out: object) -> tuple[int, list[Target]]:
    """How many results `out` is for, and its arrays."""
    is_several = isinstance(out, tuple) and not hasattr(out, "_fields")
    parts = out if isinstance(out, tuple) and is_several else (out,)
    targets = [
        target_for(result, fields, array)
        for result, part in enumerate(parts)
        for fields, array in arrays(part, [])
    ]
    if any(np.shares_memory(a.given, b.given) for a, b in combinations(targets, 2)):
        raise wrong("has two arrays that overlap")
    return len(parts), targets


def target_for(result: int, fields: list[str], array: NDArray[Any]) -> Target:
    memory = memory_for(array)
    if extended := EXTENDED.get(array.dtype.name):
        return Target(result, [*fields, extended.field], stored(memory), array)
    return Target(result, fields, memory, array)


def contents(target: Target) -> NDArray[Any]:
    """Its memory, with the element type of the array that was given."""
    if target.given.dtype.name not in EXTENDED:
        return target.memory
    return np.asarray(restore(target.fields[-1], target.memory))


def arrays(part: Any, fields: list[str]) -> Iterator[tuple[list[str], NDArray[Any]]]:
    if isinstance(part, np.ndarray):
        yield fields, part
    elif len(fields) > NESTING:
        raise wrong(f"nests more than {NESTING} deep")
    elif part is not None:
        for name, field in members(part, fields).items():
            yield from arrays(field, [*fields, str(name)])


def members(struct: Any, fields: list[str]) -> Mapping[Any, Any]:
    if isinstance(struct, Mapping):
        return struct
    if hasattr(struct, "_asdict"):
        return dict(struct._asdict())
    if isinstance(struct, list | tuple):
        return dict(enumerate(struct))
    if dataclasses.is_dataclass(struct):
        return {field.name: getattr(struct, field.name) for field in dataclasses.fields(struct)}
    advice = f"; leave the field '{'.'.join(fields)}' out, or give it None" if fields else ""
    raise wrong(f"takes NumPy arrays, not {type(struct).__name__}{advice}")


def memory_for(array: NDArray[Any]) -> NDArray[Any]:
    flags, dtype = array.flags, array.dtype
    if not flags.writeable:
        raise wrong("is read-only")
    if type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray):
        raise wrong("is a masked array, and Toy has no masks")
    if flags.c_contiguous and flags.aligned and dtype.isnative:
        return np.asarray(array)
    return np.empty(array.shape, dtype.newbyteorder("="))


def unknown_type(target: Target) -> Error:
    return wrong(f"has elements of type {target.given.dtype}; Toy has {', '.join(ELEMENTS)}")


def deliver(results: list[Any], targets: list[Target], is_written: bool) -> None:
    """Puts each array in its result's place. The interpreter leaves the writing to this, too."""
    places = [place_of(results, target) for target in targets]
    if not is_written:
        for (holder, key), target in zip(places, targets, strict=True):
            value, memory = np.asarray(holder[key]), contents(target)
            if (value.dtype, value.shape) != (memory.dtype, memory.shape):
                raise wrong(f"must have the type {value.dtype} and the shape {value.shape}")
    for (holder, key), target in zip(places, targets, strict=True):
        memory, given = target.memory, target.given
        if not is_written:
            given[...] = holder[key]
        elif memory is not given and not np.may_share_memory(memory, given):
            given[...] = contents(target)
        holder[key] = given


def place_of(results: list[Any], target: Target) -> tuple[Any, Any]:
    holder: Any = results
    key: Any = target.result
    try:
        for name in [name for name in target.fields if name not in BY_FIELD]:
            holder = holder[key]
            key = int(name) if isinstance(holder, list) else name
        holder[key]
    except (LookupError, TypeError, ValueError):
        raise wrong(f"has the field '{'.'.join(target.fields)}', and the result does not") from None
    return holder, key
