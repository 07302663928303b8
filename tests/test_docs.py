"""The examples in the README and the manual run as written."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if EXAMPLE.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {"__name__": "example"}
    for number, example in enumerate(EXAMPLE.findall(page.read_text("utf-8")), 1):
        exec(compile(example, f"{page.name}, example {number}", "exec"), namespace)


def test_importing_the_samplers_loads_no_optional_library():
    script = (
        "import sys, upwell\n"
        "upwell.Oversampler, upwell.SpectraOversampler, upwell.ManifoldOversampler\n"
        "heavy = {'matplotlib', 'dask', 'pyspark', 'SpecUtils', 'imblearn', 'polars'}\n"
        "print(sorted(heavy & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
