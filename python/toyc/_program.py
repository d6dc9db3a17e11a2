"""Programs: making them, finding their functions, and pickling them."""

import functools
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from . import _native
from ._errors import MissingFunction, unplaced

Path = str | os.PathLike[str]

# How many unpickled programs a process keeps, with the code compiled for them.
RESTORED_PROGRAMS = 64


class Settings(NamedTuple):
    level: int
    threads: int | None
    link: tuple[str, ...]
    debug: bool


class Recipe(NamedTuple):
    """All that another process needs to make a program again."""

    files: tuple[tuple[str, str], ...]
    settings: Settings


class Program:
    """A Toy program. Each function is an attribute, and also `program["name"]`.

    It has no public attribute of its own, so none can hide a function.
    """

    __module__ = "toyc"

    def __init__(self, parsed: _native.Program, settings: Settings) -> None:
        self.__parsed = parsed
        self.__recipe = Recipe(tuple(parsed.files()), settings)

    def __getitem__(self, name: str) -> _native.Function:
        if name not in self:
            known = ", ".join(self) or "none"
            message = f"the program has no function '{name}'; it has {known}"
            raise unplaced("usage", message, MissingFunction)
        return self.__parsed.function(name, self.__recipe)

    def __getattr__(self, name: str) -> _native.Function:
        # Once it is stored, Python finds the function without coming here.
        function = self.__dict__[name] = self[name]
        return function

    def __iter__(self) -> Iterator[str]:
        return iter(self.__parsed.function_names())

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *self}

    def __repr__(self) -> str:
        name, _ = self.__recipe.files[0]
        return f"<toyc.Program {name}: {', '.join(self)}>"

    def __reduce__(self) -> tuple[Callable[[Recipe], "Program"], tuple[Recipe]]:
        return restore_program, (self.__recipe,)


def compile(
    source: str,
    *,
    name: str = "<source>",
    level: int = 3,
    threads: int | None = None,
    link: Iterable[Path] = (),
    debug: bool = False,
) -> Program:
    """Parses source text. Errors call it `name`, and imports are relative to that path.

    `level` is the optimisation level, from 0 to 3. `threads` defaults to
    `TOY_NUM_THREADS`, `OMP_NUM_THREADS`, or else the cores available. `link` names the
    libraries that `extern def` uses. `debug` adds DWARF.
    """
    settings = checked_settings(level, threads, link, debug)
    parsed = _native.Program.compile(name, source, _native.Options(*settings))
    return Program(with_warnings(parsed), settings)


def load(
    path: Path,
    *,
    level: int = 3,
    threads: int | None = None,
    link: Iterable[Path] = (),
    debug: bool = False,
) -> Program:
    """Parses a file and those that it imports. The options are those of `compile`."""
    settings = checked_settings(level, threads, link, debug)
    parsed = _native.Program.load(path, _native.Options(*settings))
    return Program(with_warnings(parsed), settings)


def with_warnings(parsed: _native.Program) -> _native.Program:
    for warning in parsed.warnings():
        warnings.warn(warning, SyntaxWarning, stacklevel=3)
    return parsed


def checked_settings(
    level: int, threads: int | None, link: Iterable[Path], debug: bool
) -> Settings:
    if level not in range(4):
        raise unplaced("usage", f"level must be 0, 1, 2 or 3, not {level!r}")
    if threads is not None and threads < 1:
        raise unplaced("usage", f"threads must be at least 1, not {threads}")
    libraries = [link] if isinstance(link, str | os.PathLike) else link
    return Settings(level, threads, tuple(os.fspath(each) for each in libraries), debug)


@functools.lru_cache(maxsize=RESTORED_PROGRAMS)
def restore_program(recipe: Recipe) -> Program:
    """Cached, so that a worker compiles once however many tasks carry the program."""
    options = _native.Options(*recipe.settings)
    return Program(_native.Program.from_files(recipe.files, options), recipe.settings)


def restore_function(recipe: Recipe, name: str) -> _native.Function:
    return restore_program(recipe)[name]
