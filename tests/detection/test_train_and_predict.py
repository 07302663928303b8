import io
import sys
import warnings
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
from PIL import Image
from scipy.stats import binomtest
from sklearn.datasets import dump_svmlight_file

import upwell
from upwell.cli.app import run
from upwell.detection.assessment import Rate
from upwell.files import source

FEATURES = ["heat", "load", "zip", "day", "shift", "lead", "worn"]


def machines(rows, faults, seed):
    """Simulated. A fault is hot, and every other column says a little."""
    rng = np.random.default_rng(seed)
    fault = rng.permutation(rows) < faults
    days = pd.to_timedelta(rng.integers(0, 200, rows) + 100 * fault, "D")
    return pd.DataFrame(
        {
            "unit_id": [f"U{seed}-{i}" for i in range(rows)],
            "heat": (rng.normal(5, 1, rows) + 4 * fault).round(3),
            "load": rng.integers(500, 3000, rows),
            "zip": np.where(fault, "00501", rng.choice(["00501", "01002", "94016"], rows)),
            "day": pd.Timestamp("2024-01-01") + days,
            "shift": rng.choice(["early", "late"], rows),
            "lead": rng.normal(9, 2, rows).round(1).clip(6),
            "worn": rng.random(rows) < 0.3,
            "state": np.where(fault, "fault", "ok"),
        }
    )


def german(table, path, **more):
    table = table.copy()
    table["lead"] = [f"{x}".replace(".", ",") if x > 6 else "<6" for x in table["lead"]]
    table["load"] = [f"{x:,}".replace(",", ".") for x in table["load"]]
    table.to_csv(path, sep=";", decimal=",", date_format="%d/%m/%Y", index=False, **more)
    return path


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    table = german(machines(400, 8, 0), folder / "known.csv")
    model, kinds = folder / "model.upwell", {"day": "datetime"}  # so that dates must be read
    return upwell.train_file(table, model, "state", column_kinds=kinds), model


@pytest.fixture
def predict(trained, tmp_path):
    def predict(path, model=trained[1], **options):
        upwell.predict_file(model, path, tmp_path / "out.parquet", **options)
        return pd.read_parquet(tmp_path / "out.parquet")

    return predict


NEW = machines(60, 10, 1)
WRITERS = {
    "german.csv": german,
    "headerless.csv": lambda t, p: german(t, p, header=False),
    "unlabelled.csv": lambda t, p: german(t.drop(columns="state"), p, header=False),
    "shuffled.csv": lambda t, p: german(t[FEATURES[::-1]].assign(extra="x"), p),
    "plain.csv": lambda t, p: t.to_csv(p, index=False),
    "capitals.tsv": lambda t, p: t.rename(columns=str.upper).to_csv(p, sep="\t", index=False),
    "typed.parquet": lambda t, p: t.astype({"zip": int, "shift": "category"}).to_parquet(p),
    "typed.xlsx": lambda t, p: t.astype({"zip": int}).to_excel(p, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_any_file_is_read_as_training_was(name, trained, predict, tmp_path):
    expected, path = trained[0].model.predict_proba(NEW)[:, 0], tmp_path / name
    WRITERS[name](NEW, path)
    np.testing.assert_allclose(predict(path)["probability"], expected, rtol=1e-6)
    # Alone, these rows' dates could be month first, and their points could mark thousands.
    for row in np.flatnonzero((NEW["day"].dt.day <= 12) & (NEW["load"] >= 1000))[:3]:
        WRITERS[name](NEW.iloc[[row]], path)
        np.testing.assert_allclose(predict(path)["probability"], expected[[row]], rtol=1e-6)


def test_a_file_s_own_notation_overrules_training_s(trained, predict, tmp_path):
    NEW.to_csv(tmp_path / "us.csv", date_format="%m/%d/%Y")
    expected = trained[0].model.predict_proba(NEW)[:, 0]
    np.testing.assert_allclose(predict(tmp_path / "us.csv")["probability"], expected, rtol=1e-6)


def test_whole_numbers_do_not_settle_a_decimal_mark(predict, tmp_path):
    table = machines(100, 5, 8)[["load", "zip", "shift", "state"]].astype({"zip": int})
    table.to_csv(tmp_path / "known.csv", index=False)
    model = upwell.train_file(tmp_path / "known.csv", tmp_path / "m", "state").model
    (path := tmp_path / "new.csv").write_text("load;zip;shift\n1.250;94.016;LATE\n")
    with pytest.raises(ValueError, match="could have decimals or thousands"):
        predict(path, model)
    expected = model.predict_proba(pd.DataFrame({"load": [1250], "zip": 94016, "shift": "late"}))
    assert predict(path, model, decimal=",")["probability"][0] == pytest.approx(expected[0, 0])


def test_the_command_keeps_the_rows_and_takes_pipes(trained, tmp_path, monkeypatch, capsys):
    text = german(NEW, tmp_path / "new.csv").read_text()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert run(["predict", str(trained[1]), "-"]) == 0
    out = capsys.readouterr().out
    assert [line.rsplit(";", 2)[0] for line in out.splitlines()] == text.splitlines()
    rows = pd.read_csv(io.StringIO(out), sep=";", decimal=",")
    assert (rows["prediction"] == rows["state"]).mean() > 0.9
    assert (
        (rows["probability"] > trained[0].model.threshold_) == rows["prediction"].ne("ok")
    ).all()


def test_batches_change_nothing_and_top_ranks_them(predict, tmp_path, monkeypatch):
    machines(600, 20, 2).to_csv(path := tmp_path / "new.csv", index=False)
    whole = predict(path, explain=True)
    monkeypatch.setattr(source, "BATCH_BYTES", 4000)
    pd.testing.assert_frame_equal(predict(path, explain=True), whole)
    likeliest = whole.nlargest(15, "probability").reset_index(drop=True)
    pd.testing.assert_frame_equal(predict(path, top=15, explain=True), likeliest)
    assert (whole["explanation"].notna() == (whole["prediction"] == "fault")).all()
    assert likeliest["explanation"].str.contains("heat").all()


def test_the_false_alarm_rate_can_be_changed(trained, predict, tmp_path):
    (common := machines(3000, 0, 3)).to_parquet(path := tmp_path / "new.parquet")
    moved = copy(trained[0].model).set_params(false_alarm_rate=0.1)
    found = predict(path, false_alarm_rate=0.1)["prediction"]
    assert found.tolist() == moved.predict(common).tolist()
    assert predict(path)["prediction"].ne("ok").mean() < found.ne("ok").mean() < 0.14
    with pytest.warns(UserWarning, match="too few to hold false alarms"):
        predict(path, false_alarm_rate=1e-5)


def test_odd_new_rows(predict, tmp_path):
    path = tmp_path / "new.csv"
    NEW.assign(shift="night", heat=None, prediction="mine").to_csv(path, index=False)
    with (
        pytest.warns(UserWarning, match="has a column 'prediction'"),
        pytest.warns(UserWarning, match="Most values of column 'shift' are new"),
    ):
        rows = predict(path)
    assert set(rows["prediction"]) == {"mine"} and set(rows["upwell_prediction"]) <= {"ok", "fault"}
    for table, message in [
        (NEW.rename(columns={"heat": "temp"}), "lacks the column 'heat'.*unused: 'temp'"),
        (NEW.rename(columns="x{}".format), "lacks the columns 'heat', 'load'"),
        (NEW.assign(heat=[1.5] * 59 + ["hot"]), "Data row 60 has 'hot' in column 'heat'"),
        (NEW.assign(heat=np.inf), "Data row 1 has 'inf' in column 'heat'"),
        (NEW.assign(day=3), "'3' in column 'day', which held dates"),
    ]:
        table.to_csv(path, index=False)
        with pytest.raises(ValueError, match=message):
            predict(path)


def test_no_input_is_overwritten(trained, tmp_path, capsys):
    path = german(NEW, tmp_path / "new.csv")
    for output in (path, trained[1]):
        assert run(["predict", str(trained[1]), str(path), "-o", str(output)]) == 1
    assert run(["train", str(path), "-t", "state", "-o", str(path)]) == 1
    assert capsys.readouterr().err.count("is the input") == 3


@pytest.mark.parametrize("width", [12, 300])
def test_explanations_find_each_row_s_own_planted_cause(width):
    rng = np.random.default_rng(0)
    X, causes = rng.normal(size=(700, width)), np.array([2, 7, 11])[np.arange(60) % 3]
    X[np.arange(60), causes] += 7
    X[:, 0] *= 1000
    model = upwell.RareClassifier(random_state=0).fit(X[30:], np.arange(670) < 30)
    strongest = [next(iter(effects), None) for effects in model.explain(X[:30], [True] * 30)]
    assert strongest == causes[:30].tolist()


def test_the_report(tmp_path, capsys):
    table = machines(300, 6, 4).assign(same=1, blank=None)
    hidden = int(table["heat"].where(table["state"] == "fault").idxmax())
    table.loc[hidden, "state"] = "ok"
    table.to_csv(path := tmp_path / "known.csv", index=False)
    found = upwell.train_file(path, tmp_path / "m.upwell", "state", groups="none")
    assert found.suspects[0][:3] == (hidden + 1, f"U4-{hidden}", "fault")
    assert found.left_out == {"unit_id": "id", "day": "time", "same": "constant", "blank": "empty"}
    assert next(iter(found.important)) == "heat" and not found.giveaways
    for rate, count in ((found.recall["fault"], 5), (found.false_alarms, 295)):
        exact = binomtest(round(rate.value * count), count).proportion_ci()
        assert rate[1:] == pytest.approx((*exact, count))

    table.assign(repair=table["state"].eq("fault") * 9).to_csv(path, index=False)
    model = str(tmp_path / "m.upwell")
    assert run(["train", str(path), "-t", "state", "-o", model, "--false-alarm-rate", "2%"]) == 0
    words = " ".join(capsys.readouterr().out.split())
    assert "'repair' alone gives the class away" in words and f"upwell predict {model}" in words
    assert upwell.load_model(model).false_alarm_rate == 0.02


@pytest.mark.parametrize("faults", [1, 3])
def test_groups_are_counted_and_not_their_rows(faults, tmp_path):
    table = machines(60, faults, 5).rename(columns={"unit_id": "site"}).assign(times=2)
    pd.concat([table] * 5).to_csv(path := tmp_path / "known.csv", index=False)
    found = upwell.train_file(path, tmp_path / "m", "state", groups="site", weights="times")
    assert found.false_alarms.units == 60 - faults and "times" not in found.model.columns_
    if faults == 1:
        assert found.recall == {"fault": None} and "unknown" in str(found)
    else:
        assert found.recall["fault"].units == 3 and found.recall["fault"].low < 0.3


def test_a_model_from_python_with_three_classes(predict, tmp_path):
    table = machines(200, 12, 6)
    y = np.where(table["state"] == "ok", 0, 1 + table["worn"])
    model = upwell.RareClassifier(random_state=0).fit(table[FEATURES], y)
    rows = predict(german(NEW, tmp_path / "new.csv"), model)
    chances = rows[["probability_0", "probability_1", "probability_2"]]
    np.testing.assert_allclose(chances, model.predict_proba(NEW), rtol=1e-6)
    assert rows["prediction"].tolist() == model.predict(NEW).tolist()


@pytest.mark.parametrize("name", ["rows.npz", "rows.libsvm", "rows.csv"])
def test_arrays_and_files_without_names(name, predict, tmp_path):
    y, path = (np.arange(120) % 15 == 0).astype(int), tmp_path / name
    X = (np.random.default_rng(0).normal(size=(120, 6)) + 2 * y[:, None]).clip(0).round(2)

    def write(X, **y):
        if name.endswith("npz"):
            np.savez(path, X=X, **y)
        elif name.endswith("csv"):
            np.savetxt(path, np.column_stack([*y.values(), X]), "%g", ",")
        else:
            dump_svmlight_file(X, y.get("y", np.zeros(len(X))), str(path))

    write(X, y=y)
    model = upwell.train_file(path, tmp_path / "m", "1" if name.endswith("csv") else None).model
    for new in (X[:5] * [0, 1, 1, 1, 1, 0], X[:1]):
        write(new)
        expected = model.predict_proba(sp.csr_array(new) if "svm" in name else new)[:, 1]
        np.testing.assert_allclose(predict(path, tmp_path / "m")["probability"], expected, 1e-6)


def test_pictures_of_other_sizes_and_colours(predict, tmp_path):
    rng = np.random.default_rng(0)

    def draw(path, spot, size=18, mode="L"):
        pixels = rng.normal(90, 6, (18, 18))
        pixels[1:5, 13:17] += 120 * spot
        path.parent.mkdir(exist_ok=True, parents=True)
        Image.fromarray(pixels.astype(np.uint8)).resize((size, size), 0).convert(mode).save(path)

    for i in range(60):
        draw(tmp_path / "known" / ("spot" if i < 4 else "clean") / f"{i}.png", i < 5)
    found = upwell.train_file(tmp_path / "known", tmp_path / "m")
    assert found.suspects[0].id == "clean/4.png"
    draw(tmp_path / "new/a.png", False, 54, "RGB")
    draw(tmp_path / "new/more/b.bmp", True, 36, "RGB")
    rows = predict(tmp_path / "new", tmp_path / "m", explain=True)
    assert rows[["file", "prediction"]].to_numpy().tolist() == [
        ["a.png", "clean"],
        ["more/b.bmp", "spot"],
    ]
    assert rows["explanation"][1] == "top right"
    assert predict(tmp_path / "new/more/b.bmp", tmp_path / "m")["prediction"].tolist() == ["spot"]
    for spot in (False, True):
        for mode in ("P", "LA", "RGBA", "CMYK"):
            draw(tmp_path / f"modes/{spot}/{mode}.tif", spot, 36, mode)
        deep = np.asarray(Image.open(tmp_path / f"modes/{spot}/P.tif").convert("L"), np.uint16)
        Image.fromarray(257 * deep).save(tmp_path / f"modes/{spot}/deep.png")
    rows = predict(tmp_path / "modes", tmp_path / "m")
    assert rows["prediction"].tolist() == ["clean"] * 5 + ["spot"] * 5


def test_spectra_of_other_lengths_and_calibrations(predict, tmp_path):
    pytest.importorskip("SpecUtils")
    rng = np.random.default_rng(0)

    def measure(path, strength, seconds=60, channels=128, top=1280):
        middles = (np.arange(channels) + 0.5) * top / channels
        rate = 3 * np.exp(-middles / 600) + strength * np.exp(-(((middles - 660) / 15) ** 2))
        counts = "\n".join(map(str, rng.poisson(rate * seconds * top / channels / 10)))
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_text(
            f"$SPEC_ID:\nsimulated\n$MEAS_TIM:\n{seconds} {seconds}\n$DATA:\n0 {channels - 1}\n"
            f"{counts}\n$ENER_FIT:\n0 {top / channels}\n"
        )

    for i in range(70):
        measure(
            tmp_path / "known" / ("source" if i < 4 else "background") / f"{i}.spe", 2 * (i < 4)
        )
    upwell.train_file(tmp_path / "known", tmp_path / "m")
    for i in range(6):
        measure(tmp_path / f"new/{i}.spe", 2 * (i % 2), 100 + 100 * i, 256, 2000)
    with warnings.catch_warnings(action="error"):
        rows = predict(tmp_path / "new", tmp_path / "m", explain=True)
    assert rows["prediction"].tolist() == ["background", "source"] * 3
    assert rows["explanation"][1::2].str.startswith("640-680 keV").all()
    for i in range(6):  # These end at 900 keV, and the rest of the model's range is unknown.
        measure(tmp_path / f"narrow/{i}.spe", 2 * (i % 2), 120, 256, 900)
    rows = predict(tmp_path / "narrow", tmp_path / "m")
    assert rows["prediction"].tolist() == ["background", "source"] * 3
    for i in range(20):
        measure(tmp_path / f"short/{i}.spe", 6 * (i % 2), 6)
    rows = predict(tmp_path / "short", tmp_path / "m")
    assert rows["prediction"].tolist() == ["background", "source"] * 10


def test_memory_stays_flat(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BATCH_BYTES", 200_000)
    monkeypatch.setattr("upwell.detection.new_table._SAMPLED_CELLS", 2000)
    machines(3000, 9, 7).assign(more="x" * 2000).to_csv(path := tmp_path / "new.csv")
    before, held = pa.total_allocated_bytes(), []

    def stage(name, rows):
        return lambda done: held.append(pa.total_allocated_bytes() - before)

    for top in (None, 10):
        upwell.predict_file(trained[1], path, tmp_path / "out.csv", top=top, progress=stage)
    assert len(held) > 40 and max(held) < path.stat().st_size / 3


@pytest.mark.filterwarnings("error:.* raise an alarm")
def test_the_demo_walks_through_the_job(capsys):
    assert run(["demo"]) == 0
    out = capsys.readouterr().out
    found, of = map(int, out.partition("it found ")[2].replace("of the", "").split()[:2])
    assert "$ upwell train" in out and "$ upwell predict" in out and found > of / 2


def test_a_model_does_not_replace_a_table(tmp_path):
    known, new = (german(NEW, tmp_path / name) for name in ("known.csv", "new.csv"))
    with pytest.raises(ValueError, match=r"such as model\.upwell"):
        upwell.train_file(known, new, "state")
    assert new.read_bytes() == known.read_bytes()


def test_a_small_rate_is_not_shown_as_zero(trained):
    found = replace(trained[0], false_alarms=Rate(0.0001, 0.00002, 0.00029, 30_000))
    assert "flags 0.01% of class 'ok' (likely 0.002% to 0.029%" in str(found)
    assert "at random" not in str(found)


def test_rows_that_look_common_are_no_suspects():
    y = np.arange(65) >= 60
    X = np.random.default_rng(0).normal(size=(65, 3)) + 30 * y[:, None]
    assert not upwell.assess(upwell.RareClassifier(random_state=0).fit(X, y), X, y).suspects


def test_a_recall_that_guessing_could_reach_is_called_so(trained):
    guessing = Rate(0.2, 0.16, 0.24, 400)
    found = replace(trained[0], recall={"fault": Rate(0.6, 0.15, 0.95, 5)}, false_alarms=guessing)
    assert "at random" in str(found)


def test_a_file_of_one_column_of_sentences_is_not_split_at_spaces(predict, tmp_path):
    notes = [f"pump {i} {'leaks oil' if i < 6 else 'runs well'}" for i in range(90)]
    table = pd.DataFrame({"work note": notes, "state": ["fault"] * 6 + ["ok"] * 84})
    table.to_csv(tmp_path / "known.csv", index=False)
    table[["work note"]].to_csv(tmp_path / "new.csv", index=False)
    upwell.train_file(tmp_path / "known.csv", tmp_path / "notes.upwell", "state")
    found = predict(tmp_path / "new.csv", tmp_path / "notes.upwell")
    assert found["work note"].tolist() == notes
    assert found["prediction"].tolist() == table["state"].tolist()


def test_true_and_false_stand_for_yes_and_no(predict, tmp_path):
    known = machines(200, 6, 0)
    known["worn"] = np.where(known["state"] == "fault", "yes", "no")
    known.to_csv(tmp_path / "known.csv", index=False)
    found = upwell.train_file(tmp_path / "known.csv", tmp_path / "worn.upwell", "state")
    NEW.to_parquet(tmp_path / "new.parquet")
    expected = found.model.predict_proba(NEW.assign(worn=np.where(NEW["worn"], "yes", "no")))
    probability = predict(tmp_path / "new.parquet", tmp_path / "worn.upwell")["probability"]
    np.testing.assert_allclose(probability, expected[:, 0], rtol=1e-6)


@pytest.mark.parametrize("column", ["heat", "shift"])
def test_a_column_that_was_lost_in_export_is_named(column, predict, tmp_path):
    NEW.assign(**{column: None}).to_csv(tmp_path / "new.csv", index=False)
    with pytest.warns(UserWarning, match=f"'{column}' is empty"):
        predict(tmp_path / "new.csv")


def test_the_report_says_when_recall_rests_on_a_date():
    table = machines(300, 8, 0)
    fault = table["state"] == "fault"
    X = table[["load"]].assign(day=table["day"].mask(fault, pd.Timestamp("2024-12-24")))
    model = upwell.RareClassifier(column_kinds={"day": "datetime"}, random_state=0)
    report = upwell.assess(model.fit(X, fault), X, fault)
    assert "lower where 'day' lies beyond its dates in training" in str(report)
