"""Evaluates one expression in Toy and in NumPy, where it is spelt the same."""

import re
import warnings

import numpy as np

import toyc

ELEMENTS = {
    "bool": np.bool_,
    "u8": np.uint8,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "f32": np.float32,
    "f64": np.float64,
}
EXTENDED = {
    "u16": np.uint16,
    "u32": np.uint32,
    "u64": np.uint64,
    "f16": np.float16,
    "c64": np.complex64,
    "c128": np.complex128,
}
SPELLINGS = {
    "true": True,
    "false": False,
    "variance": np.var,
    "concat": np.concatenate,
    "argsort": lambda x, axis=-1: np.argsort(x, axis, kind="stable"),
    "len": len,
    "abs": abs,
}
NUMPY = vars(np) | vars(np.linalg) | vars(np.fft) | ELEMENTS | EXTENDED | SPELLINGS
NUMPY |= {"outer": np.outer, "trace": np.trace}


def function(body, arrays, *, run_time=False, level=3):
    """`run_time` leaves every size but 1 to run time."""

    def parameter(name, array):
        sizes = ", ".join("1" if size == 1 else "?" for size in np.shape(array))
        return f"{name}: <{sizes}>" if run_time and sizes else name

    parameters = ", ".join(parameter(*each) for each in arrays.items())
    return toyc.compile(f"def f({parameters}) {{ {body} }}", level=level).f


def in_toy(expression, **arrays):
    return function(f"return {expression};", arrays)(**arrays)


def in_each_mode(expression, **arrays):
    body = f"return {expression};"
    yield function(body, arrays)(**arrays)
    yield function(body, arrays, run_time=True)(**arrays)
    yield function(body, arrays, level=0)(**arrays)
    yield function(body, arrays).interpret(**arrays)


def leaves(results):
    if not isinstance(results, tuple):
        return [np.asarray(results)]
    return [leaf for result in results for leaf in leaves(result)]


def with_tuples(expressions):
    return re.sub(r"axis=(\[.*?\])", r"axis=tuple(\1)", expressions)


def agrees(expressions, **arrays):
    """In their types, their shapes, and their values up to rounding."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = leaves(eval(with_tuples(expressions), NUMPY | arrays))
    for mode, results in enumerate(in_each_mode(expressions, **arrays)):
        pairs = zip(leaves(results), expected, strict=True)
        for number, (found, wanted) in enumerate(pairs):
            where = f"result {number} in mode {mode}"
            assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), where
            if found.dtype.kind in "fc":
                error = 1e3 * np.finfo(found.dtype).eps
                np.testing.assert_allclose(found, wanted, error, error, err_msg=where)
            else:
                np.testing.assert_array_equal(found, wanted, where)


def sample(shape, element="f64", seed=0):
    """With many ties, unless it is of floats."""
    generator = np.random.default_rng(seed)
    values = generator.normal(size=shape) * 5
    if element[0] == "c":
        values = values + 5j * generator.normal(size=shape)
    values = values > 0 if element == "bool" else values
    return np.array(abs(values) if element[0] == "u" else values, NUMPY[element])
