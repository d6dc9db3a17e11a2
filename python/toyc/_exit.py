"""Tells the native module when the interpreter is about to shut down."""

from . import _native


class AfterExitHandlers:
    """An `atexit` handler that acts last of all, since the others may wait for threads.

    `atexit` runs handlers in the reverse order of their registration, and then drops them.
    """

    def __init__(self) -> None:
        self.has_run = False

    def __call__(self) -> None:
        self.has_run = True

    def __del__(self) -> None:
        if self.has_run:
            _native.before_exit()
