"""The pages for NumPy's users say what is true."""

import re
import runpy
from pathlib import Path

import numpy as np

import toyc

DOCS = Path(__file__).parents[2] / "docs"


def test_each_row_of_the_table_gives_what_numpy_does():
    table = (DOCS / "numpy.md").read_text().split("\n\n")[3]
    rows = re.findall(r"^\| `(.*)` \| `(.*)` \|$", table, re.MULTILINE)
    assert len(rows) > 15
    a = np.array([[4.0, 1.0], [2.0, 3.0]])
    for python, toy in rows:
        program = toyc.compile("def f(a) { return " + toy.replace("\\|", "|") + "; }")
        expected = eval(python, {"np": np, "a": a})
        np.testing.assert_allclose(program.f.interpret(a), expected, err_msg=toy)


def test_the_tutorial_fits_its_model(tmp_path, monkeypatch, capsys):
    page = (DOCS / "tutorial.md").read_text()
    (tmp_path / "tea.toy").write_text(re.findall(r"```toy\n(.*?)```", page, re.DOTALL)[-1])
    (tmp_path / "fit.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
    monkeypatch.chdir(tmp_path)
    runpy.run_path("fit.py")
    assert f"# {capsys.readouterr().out}" in page
