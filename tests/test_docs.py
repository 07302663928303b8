"""The examples in the README and the manual run as written, and their figures are current."""

import doctest
import importlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import make_classification

from upwell.cli.app import run

ROOT = Path(__file__).parents[1]
# A console example is one command after "$ ", and its output with "..." for what is left out.
EXAMPLE = re.compile(r"^```(python|console(?=\n\$ ))\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if EXAMPLE.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {"__name__": "example"}
    if page.name == "README.md":  # Its reader brings the table.
        X, y = make_classification(300, weights=[0.97], random_state=0)
        namespace |= {"X": X, "y": y, "X_new": X[:5]}
    for number, (language, example) in enumerate(EXAMPLE.findall(page.read_text("utf-8")), 1):
        if language == "python":
            exec(compile(example, f"{page.name}, example {number}", "exec"), namespace)
        else:
            command, _, shown = example.removeprefix("$ upwell ").partition("\n")
            capsys.readouterr()
            assert run(shlex.split(command)) == 0
            printed = capsys.readouterr().out
            assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


@pytest.fixture
def publish(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("publish")


def test_the_figures_are_those_of_the_result_files(publish):
    pages = [(ROOT / name).read_text("utf-8") for name in publish.PAGES]
    assert {name for page in pages for name in publish.SECTION.findall(page)} == {*publish.SECTIONS}
    for page in pages:
        assert page == publish.filled(page), "Run benchmarks/publish.py."
    with Image.open(publish.PICTURE) as picture:
        assert picture.info["Description"] == publish.plotted().to_json(orient="values")


def test_a_table_puts_each_figure_under_its_own_headings(publish, monkeypatch):
    rows = [("b", 4, 0.126, 3), ("a", 4, -0.5, 3), ("a", 25, 0.75, 5), ("c", 4, 0.9, 9)]
    results = pd.DataFrame(rows, columns=["method", "m", "gain", "trials"])
    monkeypatch.setattr(publish, "read_results", lambda study: results)
    table = publish.Table("study", "run.py", "method", "gain", "Gain.", "m", {"method": ["a", "b"]})
    assert publish.markdown(table).split("\n\n") == [
        "Gain.",
        "| Method | m = 4 | m = 25 |\n|---|--:|--:|\n| a | −0.50 | 0.75 |\n| b | 0.13 | |",
        "`python benchmarks/run.py`, 3 to 5 trials.",
    ]


def test_importing_the_samplers_loads_no_optional_library():
    script = (
        "import sys, upwell\n"
        "upwell.Oversampler, upwell.SpectraOversampler, upwell.ManifoldOversampler\n"
        "heavy = {'matplotlib', 'dask', 'pyspark', 'SpecUtils', 'imblearn', 'polars'}\n"
        "print(sorted(heavy & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
