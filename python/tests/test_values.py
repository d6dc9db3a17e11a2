"""What can be passed to a function, and what comes back."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import save_file

import toyc

program = toyc.compile("""
struct Point { var x: f32; var y: f32<N> = "why"; }
struct Route { Point stops[2] = "stop"; var legs[2]; }
struct Dials { var levels[2]: f32; var on[2]; var rows[2]; var plain; }

def same(x) { return x; }
def nothing() {}
def both(a, b) { return a - b, a > b; }
def narrow(n: i8, x: f32) { return n, x; }
def vector(x: f32<N>) { return x * 2; }
def filled(const shape, value) { return full(shape, value); }
def moved(Point p) { p.y += p.x; return p; }
def route(Route r) { return r; }
def dials(Dials d) { return d; }
def overwrite(x) { x[0] = 9; return x; }
def awkward(self, stage, args) { return self * 100 + stage * 10 + args; }
""")

GRID = np.arange(24.0).reshape(4, 6)
LAYOUTS = {
    "row-major": GRID,
    "column-major": np.asfortranarray(GRID),
    "strided": np.repeat(GRID, 2, axis=1)[:, ::2],
    "reversed": GRID[::-1, ::-1],
    "broadcast": np.broadcast_to(GRID[0], (4, 6)),
    "big-endian": GRID.astype(">f8"),
    "unaligned": np.frombuffer(b"." + GRID.tobytes(), offset=1).reshape(4, 6),
    "record field": np.rec.fromarrays([GRID.astype("u1"), GRID])["f1"],
    "buffer": memoryview(GRID),
    "empty": np.empty((0, 3)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(layout):
    expected = np.array(LAYOUTS[layout], np.float64)
    assert_array_equal(program.same(LAYOUTS[layout]), expected, strict=True)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i2", "i4", "l", "q", "f4", "f8"])
def test_element_types_are_kept(dtype):
    x = np.arange(3).astype(dtype)
    assert_array_equal(program.same(x), x, strict=True)
    assert_array_equal(program.same(x[1]), x[1], strict=True)


def test_half_floats_widen():
    assert_array_equal(program.same(np.ones(2, "f2")), np.ones(2, "f4"), strict=True)


def test_python_numbers_act_as_literals():
    assert repr(program.narrow(3, 4)) == repr((np.int8(3), np.float32(4)))
    assert repr(program.same(3)) == repr(np.float64(3))
    assert program.same(True) is np.True_
    assert program.same(2**70) == 2.0**70
    assert_array_equal(program.vector([1, 2]), np.array([2, 4], "f4"), strict=True)


def test_const_parameters_specialise_on_their_value():
    assert program.filled([2, 3], 1.5).shape == (2, 3)
    assert program.filled((4, 1), 1.5).shape == (4, 1)


def test_strings():
    assert program.same("Grüße %s") == "Grüße %s"


def test_none_one_or_several_results():
    assert program.nothing() is None
    assert program.both(5, 3) == (2, True)


def test_keywords():
    assert program.both(b=3, a=5) == program.both(5, b=3) == (2, True)
    assert program.awkward(args=3, stage=2, self=1) == 123


@dataclasses.dataclass
class PointClass:
    y: object
    x: object


class PointTuple(NamedTuple):
    x: object
    y: object


@pytest.mark.parametrize("kind", [dict, PointClass, PointTuple])
def test_structs(kind):
    moved = program.moved(kind(y=np.ones(2, "f4"), x=2))
    np.testing.assert_equal(moved, {"x": 2, "y": np.array([3, 3])})


STOPS = [{"x": np.array(x, "f4"), "y": np.full(2, x, "f4")} for x in (1, 2)]
ROUTE = {"stops": STOPS, "legs": [GRID, GRID + 1]}


def test_repeated_fields_are_lists():
    np.testing.assert_equal(program.route(ROUTE), ROUTE)


DIALS = {
    "levels": [0.5, 2],
    "on": (True, False),
    "rows": [[1, 2], [3]],
    "plain": [4, 5],
}


def test_only_the_declaration_makes_a_list_of_numbers_a_repeated_field():
    dials = program.dials(DIALS)
    assert repr(dials["levels"]) == repr([np.float32(0.5), np.float32(2)])
    assert dials["on"] == [True, False]
    assert [row.tolist() for row in dials["rows"]] == [[1, 2], [3]]
    assert_array_equal(dials["plain"], np.array([4.0, 5.0]), strict=True)


def test_a_repeated_field_needs_all_its_items():
    with pytest.raises(toyc.Error, match="'d.levels' has length 3; expected 2"):
        program.dials({**DIALS, "levels": [1, 2, 3]})


def test_a_file_or_a_mapping_fills_a_struct_by_its_keys(tmp_path):
    tensors = {"unused": GRID}
    for position, stop in enumerate(STOPS):
        tensors[f"stop.{position}.x"] = stop["x"]
        tensors[f"stop.{position}.why"] = stop["y"]
        tensors[f"legs.{position}"] = GRID + position
    save_file(tensors, tmp_path / "route.safetensors")
    read = program.route.read("r", tmp_path / "route.safetensors")
    np.testing.assert_equal(program.route(read), ROUTE)

    filled = program.route.fill("r", tensors)
    np.testing.assert_equal(program.route(filled), ROUTE)
    assert filled["legs"][1] is tensors["legs.1"]
    with pytest.raises(toyc.Error, match="no tensor has the key 'stop.0.x'"):
        program.route.fill("r", {})
    with pytest.raises(toyc.Error, match="'x' is not declared as a struct"):
        program.same.fill("x", tensors)


def test_arguments_are_never_changed_or_shared():
    x = np.zeros(3)
    assert program.overwrite(x)[0] == 9
    assert not x.any()
    assert not np.shares_memory(program.same(x), x)


def test_results_are_writable_and_outlive_their_program():
    result = toyc.compile("def f() { return arange(3); }").f()
    result += 1
    assert result.tolist() == [1, 2, 3]
