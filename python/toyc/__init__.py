"""Compile Toy programs, and call them on NumPy arrays.

>>> import numpy as np, toyc
>>> program = toyc.compile("def norms(rows) { return sqrt(sum(rows ** 2, axis=1)); }")
>>> program.norms(np.array([[3.0, 4.0], [5.0, 12.0]]))
array([ 5., 13.])
"""

import atexit
import os

from . import _native
from ._errors import Error, Exit
from ._exit import AfterExitHandlers
from ._native import Function
from ._notebook import join_running_shell
from ._notebook import load_ipython_extension as load_ipython_extension
from ._program import Program, compile, load

__all__ = ["Error", "Exit", "Function", "Program", "compile", "load"]

os.register_at_fork(
    before=_native.before_fork,
    after_in_parent=_native.after_fork,
    after_in_child=_native.after_fork,
)
os.register_at_fork(after_in_child=_native.become_main_thread)
atexit.register(AfterExitHandlers())
join_running_shell()
