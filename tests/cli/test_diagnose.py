import json
import shlex

import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_iris

from upwell.cli.app import run
from upwell.evaluation.diagnose.advice import recommend


@pytest.fixture
def flowers(tmp_path, monkeypatch):
    """Fifty of one iris and six of another, in a file whose name needs quoting."""
    monkeypatch.chdir(tmp_path)
    frame = load_iris(as_frame=True).frame[:56].rename(columns={"target": "the kind"})
    frame.to_csv("my flowers.csv", index=False, sep=";")
    return ["diagnose", "my flowers.csv", "--target", "the kind", "--separator", ";"]


def test_the_printed_command_runs(flowers, capsys):
    assert run(flowers) == 0
    output = capsys.readouterr().out
    assert "Recommendation: Oversample" in output
    program, *command = shlex.split(output.splitlines()[-1])
    assert (program, run(command)) == ("upwell", 0)
    assert len(pd.read_csv(command[-1], sep=None, engine="python")) == 100


def test_json_and_plot(flowers, capsys):
    assert run([*flowers, "--json", "--plot", "scree.png", "--max-factors", "3"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [each["rows"] for each in found["classes"]] == [50, 6]
    assert len(found["estimates"]) == 12
    with Image.open("scree.png") as picture:
        assert picture.width > 500


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (["--plot", "scree.txt"], ".png"),
        (["--plot", "nowhere/scree.png"], "nowhere"),
        (["--estimator", "svd"], "'svd'"),
    ],
)
def test_mistakes_get_one_line(flowers, capsys, extra, cause):
    assert run([*flowers, *extra]) == 1
    captured = capsys.readouterr()
    assert captured.out == ""
    assert cause in captured.err
    assert captured.err.count("\n") == 1


@pytest.mark.parametrize("rows", [30, 100])
def test_a_comparison_of_timed_spectra_gets_the_times(rows):
    advice = recommend({"quiet": 1000, "source": rows}, "SpectraOversampler", timed=True)
    assert "compare(X, y, live_time=live_time)" in advice.code
