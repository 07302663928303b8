"""RareClassifier on files and Dask against the same fit in memory, with the row limit lowered."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from upwell import Oversampler, RareClassifier, assess, load_dataset, resample_file, train_file

dd = pytest.importorskip("dask.dataframe")
da = pytest.importorskip("dask.array")

pytestmark = pytest.mark.usefixtures("low_row_limit")


def model(**parameters):
    return RareClassifier(random_state=0, **parameters)


def partitioned(table, edges):
    ends = [0, *edges, len(table)]
    return dd.from_map(lambda i: table.iloc[ends[i] : ends[i + 1]], range(len(ends) - 1))


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("upwell.distributed.batches._BYTES_PER_MERGE", 1)
    monkeypatch.setattr("upwell.files.source.BATCH_BYTES", 2**14)


@pytest.mark.parametrize("edges", [[], [1, 1, 510, 520, 900, 1199]])
@pytest.mark.parametrize("rows", [slice(400, 700), slice(None)], ids=["small", "large"])
def test_a_dask_frame_gives_the_local_model(weighted, edges, rows):
    table = weighted[rows]
    X, lazy = table.drop(columns=["label", "weight", "site"]), partitioned(table, edges)
    local = model(false_alarm_rate=0.05).fit(X, table["label"], table["weight"], table["site"])
    fitted = model(false_alarm_rate=0.05).fit(lazy, "label", "weight", "site")
    assert np.array_equal(fitted.held_out_rows_, local.held_out_rows_)
    assert np.array_equal(fitted.held_out_groups_, local.held_out_groups_)
    assert (len(local.held_out_rows_) < 500) & table["weight"].iloc[local.held_out_rows_].all()
    shares = table.groupby("label")["weight"].sum() / table["weight"].sum()
    assert fitted.class_shares_ == pytest.approx(shares.to_numpy())
    scored = lazy.assign(p=fitted.predict_proba(lazy)["fraud"], called=fitted.predict(lazy))
    scored = scored.compute()
    assert scored["p"].to_numpy() == pytest.approx(local.predict_proba(X)[:, 1], abs=1e-5)
    assert scored["called"].tolist() == local.predict(X).tolist()


def test_a_dask_array_with_two_large_classes_and_labels_in_memory():
    y = np.repeat([2, 0, 1], [900, 700, 10])
    X = np.random.default_rng(0).normal(size=(len(y), 3)) + y[:, None]
    lazy = da.from_array(X, (333, 2))
    local, fitted = model().fit(X, y), model().fit(lazy, y)
    assert fitted.majority_ == 2
    scores = fitted.decision_function(lazy)
    fitted.fit(X[::5], y[::5] > 0)  # The lazy scores are those of the model as it was.
    assert scores.chunks == (lazy.chunks[0], (3,))
    assert scores.compute() == pytest.approx(local.decision_function(X), abs=1e-4)


def test_several_labels_and_logarithms_are_scored_lazily(weighted):
    X, Y = weighted[["amount"]][480:560], pd.DataFrame({"flag": weighted["flag"][480:560]})
    fitted = model().fit(X, Y.assign(high=X["amount"] > 1, always=True))
    for method in (fitted.predict, fitted.predict_log_proba):
        scores = method(partitioned(X, [30])).compute()
        assert list(scores) == ["flag", "high", "always"]
        assert scores.to_numpy() == pytest.approx(method(X), abs=1e-4)


def test_bad_input_on_dask(weighted):
    table = weighted[["amount", "flag", "label", "site"]]
    lazy = partitioned(table, [600])
    for arguments, message in [
        ({"y": "lable"}, "Did you mean 'label'"),
        ({"y": ["flag", "label"]}, "multi-label target needs a table in memory"),
        ({"y": lazy[["flag", "site"]]}, "multi-label target needs a table in memory"),
        ({"y": "label", "sample_weight": "amount"}, "finite number from 0 up"),
        ({"y": "label", "sample_weight": np.ones(7)}, "sample_weight has 7 values"),
        ({"y": "label", "sample_weight": table["label"] == "fine"}, "'fraud' has the weight 0"),
        ({"y": "label", "groups": table["site"].mask(table.index == 505)}, "missing in row 505"),
        ({"y": "label", "live_time": "amount"}, "live_time is not taken"),
    ]:
        with pytest.raises(ValueError, match=message):
            model().fit(lazy, **arguments)
    with pytest.raises(ValueError, match="explain needs rows in memory"):
        model().fit(lazy, "label").explain(lazy)
    with pytest.raises(ValueError, match="lacks the column 'amount'"):
        model().fit(lazy, "label").predict(lazy[["flag", "site"]])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_streamed_file_gives_the_local_model_and_report(
    weighted, suffix, tmp_path, small_batches
):
    table, path = weighted.copy(), tmp_path / f"in.{suffix}"
    table.loc[500:529, "amount"] += 3
    table.loc[1100, "amount"] = 4.5  # A rare row with the wrong label.
    table.loc[[*range(500, 530), 1100], "weight"] = 1
    if suffix == "csv":
        table.to_csv(path, index=False, sep=";", decimal=",")
    else:
        pq.write_table(pa.Table.from_pandas(table), path, row_group_size=250)
    stages = []
    found = train_file(
        path,
        tmp_path / "model.upwell",
        "label",
        weights="weight",
        groups="site",
        progress=lambda name, rows: stages.append(name) or (lambda done: None),
    )
    data = load_dataset(path, "label", aside=["weight", "site"])
    local = model().fit(data.X, data.y, data.aside["weight"], data.aside["site"])
    assert "Sampling" in stages
    assert np.array_equal(found.model.predict_proba(data.X), local.predict_proba(data.X))
    assert str(found) == str(assess(local, data.X, data.y, sample_weight=data.aside["weight"]))
    assert found.counts == table.query("weight > 0")["label"].value_counts().to_dict()
    assert (1101, str(table["customer_id"][1100])) in [each[:2] for each in found.suspects]


@pytest.mark.parametrize("size", [15, 500])
def test_a_large_resampled_csv_is_refused_and_its_original_is_not(size, tmp_path, small_batches):
    rng, (real, grown, output) = np.random.default_rng(0), (tmp_path / n for n in "abc")
    table = pd.DataFrame(rng.normal(size=(3000, 6)), columns=list("uvwxyz"))
    table.assign(label=rng.permutation(3000) < 20).to_csv(
        real := real.with_suffix(".csv"), index=False
    )
    sampler = Oversampler(sampling_strategy={True: 20 + size}, random_state=0)
    resample_file(real, grown := grown.with_suffix(".csv"), "label", sampler=sampler)
    assert train_file(real, output, "label").counts == {False: 2980, True: 20}
    for read in (load_dataset, partial(train_file, output=output)):
        with pytest.raises(ValueError, match="looks resampled: from data row 3,00"):
            read(grown, target="label")


@pytest.mark.parametrize("spell", [int, "P{}".format])
def test_subjects_and_row_numbers_are_found_in_a_thin_sample(spell):
    rng = np.random.default_rng(0)
    who = rng.permutation(np.repeat(np.arange(4000), 5))
    y = np.isin(who, rng.choice(4000, 12, replace=False))
    X = pd.DataFrame({"level": rng.normal(size=4000)[who] + rng.normal(size=len(y)) / 100})
    X = X.assign(
        who=list(map(spell, who)), line=np.arange(len(y)), cents=rng.integers(0, 4000, len(y))
    )
    fitted = model(false_alarm_rate=0.05).fit(X, y)
    assert (fitted.group_column_, fitted.features_.unused) == ("who", ["who", "line"])
    assert fitted.recall_[1] < 0.4
