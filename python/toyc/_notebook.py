"""The `%%toy` cell of IPython and Jupyter."""

import sys
from typing import Any

from ._errors import Error
from ._program import compile


def load_ipython_extension(shell: Any) -> None:
    """Adds `%%toy` to a shell. `%load_ext toyc` calls this."""

    def toy(line: str, cell: str) -> None:
        """Defines the cell's Toy functions as Python ones. `%%toy NAME` puts them in the program NAME."""
        from IPython.core.error import UsageError

        name = line.strip()
        if name and not name.isidentifier():
            raise UsageError(f"%%toy takes a name for the program, or nothing, not {name!r}")
        try:
            # The blank line stands for `%%toy`, so that errors count lines as the cell does.
            program = compile("\n" + cell, name="<cell>")
            functions = {each: program[each] for each in program if each.isidentifier()}
        except Error as error:
            raise UsageError(str(error)) from None
        shell.push({name: program} if name else functions)

    shell.register_magic_function(toy, "cell")


def join_running_shell() -> None:
    ipython = sys.modules.get("IPython")
    if ipython and (shell := ipython.get_ipython()):
        load_ipython_extension(shell)
