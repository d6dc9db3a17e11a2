"""The exceptions that toyc raises."""

from typing import Literal

Kind = Literal["compile", "argument", "usage", "run", "exit", "io", "internal"]


class Error(Exception):
    """Any failure of a program or a call. Its text is the command line's report."""

    __module__ = "toyc"

    kind: Kind = "usage"
    message: str = ""
    file: str | None = None
    line: int | None = None
    column: int | None = None


class Exit(Error):
    """The program called `exit`. Only the call ends, not the interpreter."""

    __module__ = "toyc"

    code: int = 0


class MissingFunction(Error, AttributeError):
    """Also an `AttributeError`, so that `hasattr` works on a program."""


def unplaced(kind: Kind, message: str, cls: type[Error] = Error) -> Error:
    """An error that points at no line of the source."""
    error = cls(f"error: {message}")
    error.kind, error.message = kind, message
    return error
