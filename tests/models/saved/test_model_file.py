import datetime as dt
import io
import json
import pickle
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit, softmax

from upwell import RareClassifier, load_model, predict_file
from upwell.models.saved import archive

HERE = Path(__file__).parent
ROWS = 80
Y = (np.arange(ROWS) % 16 == 3).astype(int)


def frame(seed):
    rng = np.random.default_rng(seed)
    size = rng.normal(size=ROWS) + 3 * Y
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, ROWS), "D")
    words = np.array(["pump", "valve", "leak", "noise", "checked", "fine", "hot", "seal"])
    return pd.DataFrame(
        {
            "patient_id": [f"SECRET{seed}x{i}" for i in range(ROWS)],
            "size": np.where(rng.random(ROWS) < 0.1, np.nan, size),
            "ward": rng.choice(["a", "b", "ç", None], ROWS),
            "zip": rng.choice([501, 10001, 94016], ROWS),
            "band": pd.cut(size, [-9, 0, 1, 9]),
            "month": pd.Categorical(days.to_period("Q")),
            "day": days,
            "zoned": days.tz_localize("Europe/Paris"),
            "wait": days - days.min(),
            "written": days.strftime("%d.%m.%Y"),
            "dose": [f"{x:.2f} mg".replace(".", ",") if x > -1 else "<1" for x in size],
            "price": [Decimal(f"{x:.2f}") for x in size],
            "flag": rng.random(ROWS) < 0.3,
            "ticked": np.where(rng.random(ROWS) < 0.3, 1, np.nan),
            "same": 1,
            "note": [" ".join(rng.choice(words, 5)) + f" Smith{i}" for i in range(ROWS)],
        }
    )


def numbers(seed, *shape):
    cells = np.random.default_rng(seed).normal(size=(ROWS, *shape))
    return cells + Y.reshape(-1, *[1] * len(shape))


INPUTS = {
    "frame": (frame, {}, {}),
    "polars": (lambda s: pl.from_pandas(frame(s)[["size", "ward", "day", "note"]]), {}, {}),
    "plain frame": (lambda s: pd.DataFrame(numbers(s, 3), columns=["a", ("b", 1), 7]), {}, {}),
    "array": (lambda s: numbers(s, 4), {"column_kinds": {0: "id"}}, {}),
    "objects": (lambda s: frame(s)[["size", "ward"]].to_numpy(), {}, {}),
    "sparse": (lambda s: sp.csr_matrix(numbers(s, 300).clip(1.5) - 1.5), {}, {}),
    "word counts": (
        lambda s: sp.csr_matrix(numbers(s, 300).clip(1).round() - 1),
        {"domain": "text"},
        {},
    ),
    "text": (lambda s: frame(s)[["note"]], {}, {}),
    "pictures": (lambda s: numbers(s, 8, 8), {"domain": "image"}, {}),
    "spectra": (
        lambda s: np.random.default_rng(s).poisson(20 + 9 * np.outer(Y, np.arange(32) == 9)),
        {},
        {"live_time": np.linspace(50, 60, ROWS)},
    ),
}


@pytest.mark.parametrize("kind", INPUTS)
def test_a_loaded_model_predicts_as_before(kind, tmp_path):
    make, settings, per_row = INPUTS[kind]
    model = RareClassifier(false_alarm_rate=0.1, random_state=0, **settings)
    model.fit(make(0), Y, **per_row).save(tmp_path / "model.upwell")
    loaded, new = load_model(tmp_path / "model.upwell"), make(1)
    for method in ("predict_proba", "predict", "decision_function"):
        before, after = (getattr(each, method)(new, **per_row) for each in (model, loaded))
        np.testing.assert_array_equal(after, before, strict=True)
    assert loaded.explain(new, **per_row) == model.explain(new, **per_row)
    assert (loaded.columns_, loaded.threshold_) == (model.columns_, model.threshold_)
    loaded.save(tmp_path / "again.upwell")
    assert members(tmp_path / "again.upwell") == members(tmp_path / "model.upwell")
    for each in (model, loaded):
        each.set_params(false_alarm_rate=0.3)
    assert loaded.threshold_ == model.threshold_


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([3, 200], np.uint8),
        np.array([-1.0, 1.0]),
        np.array(["gewöhnlich", "rare"]),
        np.array([b"a", b"b"]),
        np.array(["2020-01-01", "2021-01-01"], "M8[ns]"),
        np.array([dt.date(2020, 1, 1), dt.date(2021, 1, 1)]),
        np.array([Decimal(1), Decimal(2)]),
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_labels_keep_their_type(labels, tmp_path):
    model = RareClassifier(random_state=0).fit(numbers(0, 2), labels[Y])
    model.save(tmp_path / "model.upwell")
    loaded = load_model(tmp_path / "model.upwell")
    np.testing.assert_array_equal(loaded.classes_, model.classes_, strict=True)


def members(path):
    with zipfile.ZipFile(path) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


def rewritten(path, contents):
    with zipfile.ZipFile(path, "w") as zipped:
        for name, data in contents.items():
            zipped.writestr(name, data)
    return path


def as_npy(array):
    np.save(stream := io.BytesIO(), array, allow_pickle=True)
    return stream.getvalue()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.upwell"
    RareClassifier(random_state=0).fit(frame(0), Y).save(path)
    return path


def test_the_file_holds_no_id_and_no_text(saved):
    contents = b"".join(members(saved).values()).lower()
    assert b"ward" in contents
    assert not any(word in contents for word in (b"secret", b"smith", b"valve"))


def test_the_manual_names_every_part(saved):
    page, contents = (HERE.parents[2] / "docs/model-file.md").read_text("utf-8"), members(saved)
    document = json.loads(contents.pop("model.json"))
    keys = [*document, *(k for part in document.values() if isinstance(part, dict) for k in part)]
    keys += [name.removesuffix(".npy").rpartition("/")[2] for name in contents]
    assert [key for key in keys if f"{key}`" not in page] == []


def test_the_manual_s_formulas_give_the_probabilities(tmp_path):
    model = RareClassifier(random_state=0).fit(numbers(0, 3), Y)
    model.save(tmp_path / "model.upwell")
    a, row = dict(np.load(tmp_path / "model.upwell")), numbers(1, 3)[3]
    x = (row - a["encoding/offset"]) / a["encoding/scale"]

    def leaves(trees):
        for node in a[f"{trees}/roots"]:
            while node not in (children := a[f"{trees}/children"][node]):
                beyond = x[a[f"{trees}/features"][node]] > a[f"{trees}/thresholds"][node]
                node = children[int(beyond)]
            yield a[f"{trees}/values"][node, 0]

    z = np.arcsinh((x - a["scaling/centre"]) / a["scaling/scale"])
    parts = tuple(a[f"references/{name}"] for name in ("cells", "columns", "row_starts"))
    gaps = a["references/stretch"] * z - sp.csr_array(parts).toarray()
    d = np.sqrt((gaps**2).sum(axis=1) + 0.05**2)
    nearest = np.sort(d[: a["references/class_starts"][1]])[: a["references/neighbours"][0]]
    e = z[a["residuals/columns"]] @ a["residuals/projection"]
    sums = np.log1p(((e - a["residuals/centres"]) / a["residuals/widths"]) ** 2).sum(axis=1)
    scores = [
        logit((sum(leaves("forest")) + 0.02) / 1.04),
        sum(leaves("boosting")),
        sum(leaves("greedy")),
        np.exp(-d) @ a["kernel/coefficients"][:, 0],
        z @ a["linear/coefficients"][:, 0],
        np.log(nearest.mean()),
        sums[0] - sums[1],
    ]
    chances = softmax([0, a["blend/weights"] @ scores] + a["blend/intercepts"])[a["blend/ranks"]]
    np.testing.assert_allclose(chances, model.predict_proba([row])[0], rtol=1e-3)


@settings(max_examples=40)
@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_damage_is_refused_or_harmless(saved, place, cut):
    data, path = bytearray(saved.read_bytes()), saved.with_name("damaged.upwell")
    at = int(place * len(data))
    data[at] ^= 0x55
    path.write_bytes(data[:at] if cut else data)
    try:
        loaded = load_model(path)
    except ValueError as error:
        assert "damaged or incomplete" in str(error) or "not a model" in str(error)
    else:  # such as the time stamp of a member
        assert not cut
        assert (loaded.predict_proba(frame(1)) == load_model(saved).predict_proba(frame(1))).all()


def test_every_array_is_needed_and_checked(saved, tmp_path):
    contents = members(saved)
    for name in [name for name in contents if name.endswith(".npy")]:
        array = np.load(io.BytesIO(contents[name]))
        wrong = [None, as_npy(array[None]), as_npy(np.concatenate([array] * 2).astype(complex))]
        if array.dtype.kind != "b":
            wrong.append(as_npy(np.full_like(array, np.inf if array.dtype.kind == "f" else 2**30)))
        for data in wrong:
            changed = {key: value for key, value in (contents | {name: data}).items() if value}
            with pytest.raises(ValueError, match="damaged or incomplete"):
                load_model(rewritten(tmp_path / name.replace("/", "-"), changed))


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_no_pickle_is_run(saved, tmp_path):
    trap = Touch(tmp_path / "ran")
    (tmp_path / "pickled").write_bytes(pickle.dumps(trap))
    with pytest.raises(ValueError, match="not a model"):
        load_model(tmp_path / "pickled")
    for data in (as_npy(np.array([trap])), pickle.dumps(trap)):
        with pytest.raises(ValueError, match="damaged"):
            load_model(rewritten(tmp_path / "m", members(saved) | {"blend/weights.npy": data}))
    assert not trap.path.exists()


def test_foreign_newer_and_oversized_files_are_refused(saved, tmp_path, monkeypatch):
    for foreign in ({"X.npy": b"1"}, {"model.json": b"[]"}, {"model.json": b'{"version": 9}'}):
        with pytest.raises(ValueError, match="not a model"):
            load_model(rewritten(tmp_path / "m", foreign))
    newer = {"model.json": json.dumps({"format": "upwell model", "version": archive.VERSION + 1})}
    with pytest.raises(ValueError, match="Install a newer upwell"):
        load_model(rewritten(tmp_path / "m", newer))
    model = load_model(saved)
    monkeypatch.setattr(archive, "MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="the limit for a model"):
        load_model(saved)
    (kept := tmp_path / "kept.upwell").write_text("an earlier model")
    with pytest.raises(ValueError, match="the limit for a model"):
        model.save(kept)
    assert kept.read_text() == "an earlier model"


@pytest.mark.parametrize("name", ["series", "spectra", "labels"])
def test_other_models_of_version_1_still_give_their_probabilities(name):
    """These are of simulated rows too. Never write them again."""
    model = load_model(HERE / f"version_1/{name}.upwell")
    assert name == "labels" or (model.time_columns_, model.grouping_) == ([], "")
    with np.load(HERE / f"version_1/{name}.npz") as file:
        per_row = {key: file[key] for key in file if key == "live_time"}
        found = model.predict_proba(file["X"], **per_row)
        np.testing.assert_allclose(found, file["probabilities"], rtol=1e-3)


def test_a_file_of_version_1_still_gives_its_predictions(tmp_path):
    """These files of simulated rows stand for every user's. Never write them again."""
    for name in ("table", "text"):
        expected = pd.read_csv(HERE / f"version_1/{name}.csv", sep=";", decimal=",")
        with pytest.warns(UserWarning, match="has a column 'prediction'"):
            rows = HERE / f"version_1/{name}.csv"
            predict_file(rows.with_suffix(".upwell"), rows, tmp_path / "out.csv")
        found = pd.read_csv(tmp_path / "out.csv", sep=";", decimal=",")
        assert found["upwell_prediction"].tolist() == expected["prediction"].tolist()
        chances = expected.filter(like="probability")
        np.testing.assert_allclose(found["upwell_" + chances.columns], chances, rtol=1e-3)
