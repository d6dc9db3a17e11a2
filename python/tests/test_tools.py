"""The command that comes with the package, and the `%%toy` cell."""

import signal
import subprocess
import sys

import numpy as np
import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

COMMAND = [sys.executable, "-m", "toyc"]


def test_the_command_prints_and_gives_its_status():
    source = "def main(n: i64) { println(n + 1); exit(3); }"
    done = subprocess.run(
        [*COMMAND, "--arg", "n=4"], input=source, capture_output=True, text=True, check=False
    )
    assert (done.stdout, done.stderr, done.returncode) == ("5\n", "", 3)


def test_ctrl_c_ends_the_command(tmp_path):
    (tmp_path / "a.toy").write_text("def main() { while true { println(1); } }")
    with subprocess.Popen([*COMMAND, tmp_path / "a.toy"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT


@pytest.fixture
def shell(tmp_path):
    shell = InteractiveShell(ipython_dir=str(tmp_path))
    shell.run_line_magic("load_ext", "toyc")
    return shell


def test_a_cell_defines_functions(shell):
    for factor in [2, 3]:
        shell.run_cell(f"%%toy\nconst K = {factor};\ndef scale(x) {{ return K * x; }}")
        np.testing.assert_array_equal(shell.ev("scale([1, 2])"), [factor, 2 * factor])
    shell.run_cell("%%toy kernels\ndef scale(x) { return 0; }")
    assert (shell.ev("kernels.scale(1)"), shell.ev("scale(1)")) == (0, 3)


def test_a_broken_cell_names_its_line_and_defines_nothing(shell):
    with pytest.raises(UsageError, match="<cell>:3:"):
        shell.run_cell_magic("toy", "", "def good() {}\ndef bad( {}")
    assert "good" not in shell.user_ns
