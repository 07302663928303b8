"""Kernels in a small package of their own, each run in a new process."""

import os
import subprocess
import sys

import pytest

HEAD = "from upwell.runtime.compiler import kernel\n"
REPORT = "print(outer.answer(), sum(outer.answer.stats.cache_hits.values()))"


def write_inner(folder, value):
    source = f"from numba import njit\n@njit(inline='always')\ndef value():\n    return {value}\n"
    (folder / "inner.py").write_text(source)


@pytest.fixture
def run(tmp_path):
    write_inner(tmp_path, 1)
    source = "from inner import value\n@kernel()\ndef answer():\n    return value()\n"
    (tmp_path / "outer.py").write_text(HEAD + source)
    (tmp_path / "home").touch()  # Even root cannot make a folder inside a file.
    env = {name: text for name, text in os.environ.items() if "CACHE" not in name}

    def run(before=""):
        command = [sys.executable, "-B", "-c", f"import outer\n{before}\n{REPORT}"]
        settings = {"cwd": tmp_path, "env": env | {"HOME": str(tmp_path / "home")}, "text": True}
        return subprocess.check_output(command, **settings).split()

    return run


def test_the_cache_is_used_until_an_inlined_kernel_changes(run, tmp_path):
    assert [run(), run()] == [["1", "0"], ["1", "1"]]
    write_inner(tmp_path, 22)
    assert run() == ["22", "0"]


def test_with_nowhere_to_write(run, tmp_path):
    (tmp_path / "__pycache__").touch()
    assert run() == ["1", "0"]


def test_when_the_folder_is_lost_after_the_import(run):
    assert run("import os; os.rmdir('__pycache__'); open('__pycache__', 'w')") == ["1", "0"]


def test_a_cache_that_names_a_class_which_is_gone_is_replaced(run, tmp_path):
    source = "from collections import namedtuple\n{0} = namedtuple('{0}', 'a')\n"
    kernel = "@kernel()\ndef answer(pair):\n    return pair.a\nanswer({0}(1))\n"
    for name in ("Old", "Renamed"):
        (tmp_path / "outer.py").write_text(HEAD + (source + kernel).format(name))
        assert run(f"import sys; print(outer.answer(outer.{name}(7))); sys.exit()") == ["7"]
