"""`upwell resample`, as a user runs it."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import upwell
from upwell import load_dataset
from upwell.cli.app import run
from upwell.cli.arguments import parse_bounds, parse_settings, parse_strategy
from upwell.samplers.methods import METHODS


@pytest.fixture
def frame():
    rng, rows = np.random.default_rng(0), 300
    label = np.full(rows, "common", object)
    label[5::25], label[7::40] = "rare", "rarer"
    return pd.DataFrame(
        {
            "zip": [f"{501 + 7 * i:05}" for i in range(rows)],
            "age": rng.integers(18, 80, rows),
            "dose": rng.normal(5, 2, rows).round(2),
            "town": rng.choice(["Zürich", "São Paulo", "Paris, Texas"], rows),
            "label": label,
        }
    )


@pytest.fixture
def table(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("in.csv", index=False, float_format="%.2f")
    return tmp_path / "in.csv"


def resample(*options, path="in.csv"):
    assert run(["resample", path, "-t", "label", "-o", "out.csv", *options]) == 0
    return pd.read_csv("out.csv", dtype={"zip": str})


def test_real_rows_come_first_as_written_and_the_summary_tells(table, capsys):
    out = resample()
    text = table.with_name("out.csv").read_bytes()
    assert text.startswith(table.read_bytes())
    assert out["label"].value_counts().tolist() == [280] * 3
    cells = pd.read_csv("out.csv", dtype=str)
    assert cells["dose"].str.fullmatch(r"-?\d+\.\d\d").all()
    assert cells["age"].str.fullmatch(r"\d\d").all()
    assert out["dose"][300:].nunique() > 100
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"rare 12 268 280", "integer age", "category town", "target label"} <= set(lines)


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"spectra"}))
def test_every_method(table, method):
    assert len(resample("-m", method, "-s", "rare=30")) == 318


def test_spectra_method_on_a_table_of_counts(table):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(20, (60, 32)))
    counts.assign(label=["a"] * 55 + ["b"] * 5).to_csv("in.csv", index=False)
    out = resample("-m", "spectra")
    assert len(out) == 110 and (out.dtypes[:-1] == np.int64).all()


def test_seed_and_settings_decide_the_rows(table):
    first = resample("-m", "swim", "--seed", "1")
    assert first.equals(resample("-m", "swim", "--seed", "1"))
    assert not first.equals(resample("-m", "swim", "--seed", "2"))
    assert not first.equals(resample("-m", "swim", "--seed", "1", "--set", "alpha=0.1"))


@pytest.mark.parametrize(
    ("strategy", "sizes"),
    [("minority", [12, 280]), ("0.5", [140, 140]), ("rare=20,rarer=30", [20, 30])],
)
def test_strategies(table, strategy, sizes):
    assert resample("-s", strategy)["label"].value_counts()[["rare", "rarer"]].tolist() == sizes


def test_typed_arguments():
    assert parse_strategy(["not-majority"]) == "not majority"
    assert parse_strategy(["25%"]) == 0.25
    assert parse_strategy(["<=50K=10", "a, b=2_000"]) == {"<=50K": 10, "a, b": 2000}
    assert parse_strategy(['{"a": 5, 1: 6}']) == {"a": 5, "1": 6}
    assert parse_bounds(["-1:"]) == (-1, None)
    assert parse_bounds(["at=..2024-01-01 10:00"]) == {"at": (None, "2024-01-01 10:00")}
    assert parse_settings(["n-components=3", "a=gmm"]) == {"n_components": 3, "a": "gmm"}


def test_kinds_bounds_and_provenance(table, frame):
    out = resample("--kind", "dose=id", "--bounds", "AGE=30:40", "--provenance")
    new, seeds = out[300:], frame.iloc[out["upwell_seed_row"]]
    assert out["upwell_synthetic"].tolist() == [False] * 300 + [True] * 540
    assert out["upwell_seed_row"][:300].tolist() == list(range(300))
    for name in ("dose", "label", "zip"):
        assert out[name].tolist() == seeds[name].tolist()
    assert new["age"].between(30, 40).all()
    with pytest.warns(UserWarning, match="540 rows are marked synthetic"):
        assert load_dataset("out.csv", "label").X.equals(load_dataset("in.csv", "label").X)


@pytest.mark.parametrize(
    ("labels", "size"), [("-1,1", "1"), ("0.0,1.0", "1"), ("0,1", "1.0"), ("FALSE,TRUE", "true")]
)
def test_a_class_is_named_by_its_text(table, frame, labels, size):
    frame.assign(label=np.array(labels.split(","))[(frame.label == "rare") * 1]).to_csv(
        table, index=False
    )
    assert len(resample("-s", f"{size}=20")) == 308


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_streaming_gives_the_rows_of_an_in_memory_run(table, monkeypatch, suffix):
    rng, rows = np.random.default_rng(1), 12_000
    X = pd.DataFrame({"x": rng.normal(size=rows), "town": rng.choice(list("abc"), rows)})
    # Whole numbers at first, so that the column's type changes in mid-stream.
    X["late"] = np.r_[rng.integers(0, 99, rows - 50), rng.integers(0, 99, 50) + 0.5]
    y = np.where(np.arange(rows) % 500 == 499, 10, 9)
    if suffix == "csv":
        X.assign(late=[f"{v:g}" for v in X["late"]], label=y).to_csv("in.csv", index=False)
    else:
        X.assign(label=y).to_parquet("in.parquet", row_group_size=5000)
    monkeypatch.setattr("upwell.files.source.BATCH_BYTES", 20_000)
    monkeypatch.setattr("upwell.distributed.batches._BYTES_PER_MERGE", 50_000)
    assert run(["resample", f"in.{suffix}", "-t", "label", "-o", "o.parquet", "--seed", "3"]) == 0
    expected, labels = upwell.Oversampler(random_state=3).fit_resample(X, y)
    pd.testing.assert_frame_equal(
        pd.read_parquet("o.parquet"), expected.assign(label=labels), check_exact=True
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("in.csv -t lable -o out.csv", "Did you mean 'label'?"),
        ("in.csv -o out.csv", "--target"),
        ("in.csv -t label", "-o FILE"),
        ("in.csv -t dose -o out.csv", "continuous"),
        ("in.csv -t label -o ./in.csv", "is the input"),
        ("in.csv -t label -o link.csv", "is the input"),
        ("in.csv -t label -o no/out.csv", "does not exist"),
        ("in.csv -t label -o .", "is a folder"),
        ("in.csv -t label -o out.json", "'json'"),
        ("absent.csv -t label -o out.csv", "absent.csv: No such file"),
        ("in.csv -t label -o out.csv --frobnicate", "--frobnicate"),
        ("in.csv -t label -o out.csv -m smote", "Choose from default, swim"),
        ("in.csv -t label -o out.csv --set gamma=1", "no setting 'gamma'"),
        ("in.csv -t label -o out.csv -s most", "--strategy 'most'"),
        ("in.csv -t label -o out.csv -s fraud=50", "'fraud'"),
        ("in.csv -t label -o out.csv -s rare=9000000000000000", "has room for"),
        ("in.csv -t label -o out.xlsx -s rare=2000000", "a sheet holds at most"),
        ("in.csv -t label -o out.csv --kind age=colour", "'colour'"),
        ("in.csv -t label -o out.csv --kind label=id", "is the target"),
        ("in.csv -t label -o out.csv --bounds age=5", "LOW:HIGH"),
        ("in.csv -t label -o out.csv --encoding klingon", "'klingon'"),
    ],
)
def test_errors_take_one_line_and_change_no_file(table, capsys, options, words):
    table.with_name("link.csv").symlink_to(table)
    table.with_name("out.csv").write_text("earlier")
    before = {path: path.read_bytes() for path in table.parent.iterdir()}
    assert run(["resample", *options.split()]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("Error: ") and words in line
    assert {path: path.read_bytes() for path in table.parent.iterdir()} == before


def test_an_interruption_while_writing_leaves_nothing(table, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("upwell.files.output.Output.new_rows", interrupt)
    assert run(["resample", "in.csv", "-t", "label", "-o", "out.csv"]) == 130
    assert list(table.parent.iterdir()) == [table]


def test_a_balanced_table_is_not_passed_on_silently(table, capsys):
    assert len(resample("-s", "rare=12", "-q")) == 300
    assert capsys.readouterr().err.startswith("Warning: No rows were added")


def test_pipes(table, frame, monkeypatch, capsysbinary):
    expected = resample("-q")
    for data, read in ((table.read_bytes(), pd.read_csv), (frame.to_parquet(), pd.read_parquet)):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        assert run(["resample", "-", "-t", "label"]) == 0
        out, err = capsysbinary.readouterr()
        assert read(io.BytesIO(out))["dose"].equals(expected["dose"])
        assert b"540 new rows" in err


def test_parquet_keeps_its_schema_and_index(table, frame):
    frame = frame.assign(
        age=frame["age"].astype("Int8").mask(frame["age"] > 70),
        dose=frame["dose"].astype("float32"),
        label=pd.Categorical(frame["label"], ["rarer", "rare", "common"], ordered=True),
        at=pd.date_range("2024-01-01", periods=300, freq="h", tz="Europe/Paris"),
        tags=[["a", "b"]] * 300,
        nothing=None,
        big=2**60 + np.arange(300),
    ).set_index("zip")
    frame.to_parquet("in.parquet")
    assert run(["resample", "in.parquet", "-t", "label", "-o", "out.parquet"]) == 0
    real, out = pq.read_table("in.parquet"), pq.read_table("out.parquet")
    assert out.schema.equals(real.schema) and len(out) == 840
    pd.testing.assert_frame_equal(out.to_pandas()[:300], real.to_pandas())
    assert out["label"][-1].as_py() in ("rare", "rarer") and out["nothing"].type == pa.null()


def test_npz_keeps_shapes_and_other_arrays(table):
    X = np.random.default_rng(0).integers(0, 256, (40, 6, 5), dtype=np.uint8)
    y, groups = np.array(["a"] * 36 + ["b"] * 4), np.arange(40) // 2
    np.savez("in.npz", X=X, y=y, groups=groups, names=np.array(["p", "q"]))
    assert run(["resample", "in.npz", "-o", "out.npz", "--provenance"]) == 0
    out = np.load("out.npz")
    expected, labels = upwell.Oversampler(random_state=0).fit_resample(X, y)
    np.testing.assert_array_equal(out["X"], expected, strict=True)
    np.testing.assert_array_equal(out["y"], labels, strict=True)
    assert out["groups"].tolist() == groups[out["upwell_seed_row"]].tolist()
    assert out["names"].tolist() == ["p", "q"]


def test_rules_call_an_archives_columns_by_their_names(table, capsys):
    X = np.random.default_rng(0).normal(size=(120, 4))
    X[:, 2], X[:, 3] = X[:, 0] + X[:, 1], X[:, 0] + np.abs(X[:, 3])
    np.savez("in.npz", X=X, y=np.arange(120) < 8)
    assert run(["resample", "in.npz", "-o", "out.npz", "--rule", "X_3 >= X_0"]) == 0
    assert "X_2 = X_0 + X_1" in "".join(capsys.readouterr())


def test_a_folder_of_pictures_needs_no_target(table, capsys):
    rng = np.random.default_rng(0)
    for label, count in (("0", 12), ("1", 3)):
        (folder := table.parent / "pictures" / label).mkdir(parents=True)
        for i in range(count):
            Image.fromarray(rng.integers(0, 256, (8, 8), np.uint8)).save(folder / f"{i}.png")
    assert run(["resample", "pictures", "-o", "more", "-s", "1=8"]) == 0
    assert len(list(table.parent.glob("more/1/*.png"))) == 8
    assert "15 real and 5 new" in capsys.readouterr().out


def test_load_dataset_sets_columns_aside(table, frame):
    data = load_dataset(table, "Label", aside=["TOWN", None])
    pd.testing.assert_frame_equal(data.X, frame[["zip", "age", "dose"]])
    assert data.y.tolist() == frame["label"].tolist()
    assert data.aside["TOWN"].tolist() == frame["town"].tolist()


def test_progress_shows_on_a_terminal(table, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    resample()
    assert "Writing" in capsys.readouterr().err


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from upwell.cli.app import run; run(['--help']); run(['resample', '-h']);"
        "sys.exit(', '.join({'numpy', 'pandas', 'pyarrow', 'sklearn'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(word in done.stdout for word in ("diagnose", "compare", "demo", "--date-format"))
