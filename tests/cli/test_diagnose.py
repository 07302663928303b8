import json
import shlex

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_iris

from upwell import diagnose
from upwell.cli.app import run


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
    assert output.startswith("Recommendation: Use RareClassifier.")
    program, *command = shlex.split(output.split("\n\n")[2])
    assert (program, command[0], run(command)) == ("upwell", "train", 0)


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


def test_python_and_the_command_advise_alike_on_spectra(tmp_path, capsys):
    y, live_time = np.arange(150) < 6, np.full(150, 60.0)
    counts = np.random.default_rng(0).poisson(5, (150, 16))
    np.savez(tmp_path / "spectra.npz", counts=counts, y=y, live_time_s=live_time)
    assert run(["diagnose", str(tmp_path / "spectra.npz"), "-t", "y", "--json"]) == 0
    advice = json.loads(capsys.readouterr().out)["recommendation"]
    assert "SpectraOversampler" in advice["reason"] and "live_time=live_time" in advice["code"]
    assert advice["code"] == diagnose(counts, y, live_time=live_time).code


def test_an_archive_s_columns_have_the_names_that_options_take(tmp_path, capsys):
    X, y = np.random.default_rng(0).integers(0, 99, (300, 2)), np.arange(300) < 9
    np.savez(tmp_path / "rows.npz", X=np.c_[X, X.sum(axis=1), y], y=y)
    assert run(["diagnose", str(tmp_path / "rows.npz"), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [each["name"] for each in found["columns"]] == ["X_0", "X_1", "X_2", "X_3"]
    assert "X_2 = X_0 + X_1" in found["rules"]
    assert "'X_3' alone gives" in found["warnings"][0]
