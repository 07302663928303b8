import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

from upwell.cli.app import run
from upwell.evaluation.compare import comparison
from upwell.evaluation.result import Comparison

COMMAND = ["compare", "visits.csv", "--target", "y", "--jobs", "1", "--method", "default"]


@pytest.fixture(autouse=True)
def visits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(comparison, "choose_classifiers", lambda *_, **__: {"bayes": GaussianNB()})
    ill = np.arange(120) // 2 % 6 == 0
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)) + 2 * ill[:, None])
    frame.add_prefix("x").assign(
        person=np.arange(120) // 2,
        day=pd.date_range("2024-01-01", periods=120).strftime("%d/%m/%Y"),
        ward=["east", "west"] * 60,
        y=np.where(ill, "ill", "well"),
    ).to_csv("visits.csv", index=False)


def test_the_command_writes_its_files_and_prints_code_that_runs(tmp_path, capsys):
    outputs = ["--report", "out.html", "--scores", "s.json", "--scores", "s.csv"]
    assert run([*COMMAND, "--groups", "person", "--time", "day", *outputs]) == 0
    assert {path.name for path in tmp_path.iterdir()} == {"visits.csv", *outputs[1::2]}
    printed, saved = capsys.readouterr().out, json.loads((tmp_path / "s.json").read_text())
    assert printed.startswith(saved["verdict"].splitlines()[0]) and saved["code"] in printed
    assert "in time order, with groups kept apart" in (tmp_path / "out.html").read_text("utf-8")
    assert len(pd.read_csv("s.csv")) == len(saved["scores"])
    names = {}
    exec(saved["code"], names)
    assert not {"person", "day"} & set(names["X"])
    assert np.mean(names["predict"](names["X"]) == names["y"]) > 0.85


@pytest.mark.parametrize(
    ("options", "column"),
    [([], "person_id"), (["--groups", "none"], None), (["--kind", "person_id=integer"], None)],
)
def test_a_repeating_id_sets_the_groups_unless_told_otherwise(options, column, tmp_path):
    frame = pd.read_csv("visits.csv").rename(columns={"person": "person_id"})
    frame.to_csv("visits.csv", index=False)
    assert run([*COMMAND, "--scores", "s.json", *options]) == 0
    saved, names = json.loads((tmp_path / "s.json").read_text()), {}
    assert saved["group_column"] == column
    exec(saved["code"], names)
    assert ("person_id" in names["model"].encoder_.left_out_) == ("--kind" not in options)


def test_standard_input_is_not_overwritten(tmp_path):
    before = (tmp_path / "visits.csv").read_text()
    program = [sys.executable, "-c", "from upwell.cli.app import main; main()"]
    with (tmp_path / "visits.csv").open() as source:
        command = [*program, "compare", "-", "-t", "y", "--scores", "visits.csv"]
        done = subprocess.run(command, stdin=source, capture_output=True, text=True)
    assert "is the input" in done.stderr and (tmp_path / "visits.csv").read_text() == before


def test_an_interrupted_command_resumes_unasked(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Comparison, "to_csv", interrupt)
        assert run([*COMMAND, "--scores", "s.csv"]) != 0
    monkeypatch.setattr("upwell.evaluation.compare.rows_and_splits.Design.fold", interrupt)
    assert run([*COMMAND, "--scores", "s.csv"]) == 0
    assert {path.name for path in tmp_path.iterdir()} == {"visits.csv", "s.csv"}


def test_spectra_bring_their_sampler_and_live_times(capsys):
    y, live_time = np.arange(40) < 8, np.linspace(50, 100, 40)
    counts = np.random.default_rng(0).poisson(np.outer(live_time, np.linspace(5, 1, 32)))
    np.savez("spectra.npz", counts=counts, y=y, live_time_s=live_time)
    assert run(["compare", "spectra.npz", "-t", "y", "--jobs", "1", "--folds", "2"]) == 0
    printed = capsys.readouterr().out
    assert "\nSpectraOversampler " in printed
    names = {}
    exec(printed.split("Code for the winner:")[1], names)
    assert len(names["predict"](counts, live_time)) == 40


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--scores", "visits.csv"], "is the input"),
        (["--scores", "s.xlsx"], "ends in .csv or .json"),
        (["--report", "absent/out.html"], "does not exist"),
        (["--time", "ward"], "'ward' holds text"),
        (["--groups", "nobody"], "nobody"),
        (["--metric", "recall", "--report", "out.html"], "metric must be one of"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(options, message, tmp_path, capsys):
    assert run([*COMMAND, *options]) != 0
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["visits.csv"]


def test_an_archive_s_columns_have_the_names_that_options_take(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(200, 2)), np.arange(200) % 10 == 0
    np.savez("rows.npz", X=np.c_[X, np.ones(200), y], y=y)
    assert run(["compare", "rows.npz", *COMMAND[4:], "--scores", "s.json"]) == 0
    saved = json.loads((tmp_path / "s.json").read_text())
    assert saved["giveaways"] == ["X_3"] and saved["left_out"][0]["name"] == "X_2"
