"""A resampled table is known by its layout, and real tables are not taken for one."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from upwell import SWIM, Oversampler, PCAOversampler, load_dataset, resample_file
from upwell.tables.provenance import find_new_rows


def simulated(order, seed, minority=10, columns=4):
    rng = np.random.default_rng(seed)
    y = np.arange(300 + minority) >= 300
    y = {"last": y, "first": y[::-1], "mixed": rng.permutation(y)}[order]
    return rng.normal(size=(len(y), columns)) + y[:, None], y


@pytest.mark.parametrize("order", ["first", "last", "mixed"])
@pytest.mark.parametrize("strategy", ["auto", 0.5, {True: 237}], ids=str)
@pytest.mark.parametrize("sampler", [Oversampler, SWIM, PCAOversampler])
def test_new_rows_are_found(order, strategy, sampler):
    X, y = simulated(order, 0)
    assert find_new_rows(X, y) is None
    label, row = find_new_rows(
        *sampler(sampling_strategy=strategy, random_state=0).fit_resample(X, y)
    )
    assert label and 300 <= row <= 310


@pytest.mark.parametrize(
    ("order", "minority", "new", "state"),
    [
        ("mixed", 10, 25, 7),
        ("first", 10, 25, 7),
        ("mixed", 40, 6, 0),
        ("last", 40, 12, 0),
        ("mixed", 10, 15, 0),
    ],
)
def test_a_few_new_rows_are_found(order, minority, new, state):
    sampler = Oversampler(sampling_strategy={True: minority + new}, random_state=state)
    label, row = find_new_rows(*sampler.fit_resample(*simulated(order, 0, minority, 15)))
    assert label and 298 + minority <= row <= 300 + minority


@pytest.mark.parametrize("strategy", ["auto", 0.4])
@pytest.mark.parametrize("minority", [1, 2, 4])
def test_new_rows_behind_their_few_parents_are_found_by_their_donors(minority, strategy):
    X, y = simulated("last", 0, minority)
    sampler = Oversampler(sampling_strategy=strategy, random_state=987)
    assert find_new_rows(*sampler.fit_resample(X, y)) == (True, 300)


def test_donors_from_a_sample_of_the_majority_are_no_panel():
    X, y = np.random.default_rng(0).normal(size=(5001, 6)), np.arange(5001) == 5000
    assert find_new_rows(*Oversampler(random_state=987).fit_resample(X, y)) == (True, 5000)


@pytest.mark.parametrize("minority", [2, 10])
@pytest.mark.parametrize("seed", range(5))
def test_a_few_real_rows_may_be_appended(seed, minority):
    rng = np.random.default_rng(seed)
    y = np.append(rng.permutation(300) < minority, [True] * 8)
    assert find_new_rows(rng.normal(size=(308, 5)) + y[:, None], y) is None


def test_real_rows_at_the_end_pass_by_what_is_new_in_them():
    rng = np.random.default_rng(0)
    for added in (12, 20, 290):
        y = np.r_[rng.permutation(310) < 10, np.ones(added, bool)]
        X = pd.DataFrame(rng.normal(size=(len(y), 4)))
        assert find_new_rows(X + 3 * (X.index >= 310)[:, None], y) is None
        assert find_new_rows(X.assign(name=[f"n{i}" for i in rng.permutation(len(y))]), y) is None
    X, y = simulated("last", 0, minority=100)
    X[300:] += 2 * np.tile(rng.normal(size=(10, 4)), (10, 1))  # Only the ill came ten times.
    assert find_new_rows(X, y) is None


def test_real_layouts_pass():
    for load in (datasets.load_iris, datasets.load_wine, datasets.load_digits):
        assert find_new_rows(*load(return_X_y=True)) is None
    rng = np.random.default_rng(0)
    halves, blocks = np.repeat([0, 1], 300), np.repeat([0, 1, 0, 1], [200, 200, 100, 100])
    for _ in range(20):
        noise = rng.normal(size=(600, 3))
        panel = noise + np.tile(rng.normal(size=(10, 3)), (60, 1))
        season = noise * 0.2 + np.sin(np.arange(600) / 4)[:, None]
        for X in (noise, panel, season, noise.cumsum(axis=0), noise > 2.3):
            assert find_new_rows(X, halves) is None and find_new_rows(X, blocks) is None


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "npz"])
def test_no_output_is_loaded_with_its_new_rows(suffix, tmp_path):
    X, y = simulated("mixed", 1)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(tmp_path / "in.csv", index=False)
    resample_file(tmp_path / "in.csv", output := tmp_path / f"out.{suffix}", "y")
    if suffix == "csv":
        with pytest.raises(ValueError, match="looks resampled"):
            load_dataset(output, "y")
    else:
        with pytest.warns(UserWarning, match="290 rows are marked synthetic"):
            assert np.array_equal(load_dataset(output, "y").X, X)
    assert len(load_dataset(output, "y", all_real=True).y) == 600


@pytest.mark.parametrize("spell", [int, "case {}".format])
def test_shuffled_new_rows_are_found_by_the_ids_that_they_copied(spell):
    X, y = simulated("mixed", 0, minority=23)
    X = pd.DataFrame(X).add_prefix("x").assign(id=[*map(spell, range(len(y)))])
    X, y = Oversampler(random_state=77).fit_resample(X, y)
    order = np.random.default_rng(0).permutation(len(y))
    X, y = X.iloc[order], y[order]
    label, row = find_new_rows(X, y)
    assert label and X["id"].iloc[row] in set(X["id"].iloc[:row])
    visits = np.random.default_rng(0).integers(1000, 1023, len(y))
    assert find_new_rows(X.assign(id=np.where(y, visits, order)), y) is None


@pytest.mark.parametrize("strategy", ["auto", 0.8])
def test_a_class_that_did_not_double_is_found_by_its_ids(strategy):
    X, y = simulated("mixed", 0, minority=200)
    X = pd.DataFrame(X).add_prefix("x").assign(id=np.arange(len(y)))
    new, labels = Oversampler(sampling_strategy=strategy, random_state=77).fit_resample(X, y)
    assert find_new_rows(new.reset_index(), labels) == (True, 500)
    again = np.r_[np.arange(500), np.flatnonzero(y)[:40]]  # Some of the ill came back in turn.
    assert find_new_rows(X.iloc[again], y[again]) is None


def test_a_class_that_grew_by_half_is_found_by_how_near_its_new_rows_lie():
    X, y = simulated("mixed", 0, minority=190, columns=10)
    sampler = Oversampler(sampling_strategy={True: 285}, random_state=77)
    assert find_new_rows(*sampler.fit_resample(X, y))
    late = np.argsort(y & (np.cumsum(y) > 120), kind="stable")
    assert find_new_rows(X[late], y[late]) is None


@pytest.mark.parametrize("order", ["first", "last", "mixed"])
def test_a_handful_of_new_rows_is_found_by_the_order_of_their_ids(order):
    X, y = simulated(order, 0, minority=26)
    X = pd.DataFrame(X).add_prefix("x").assign(id=np.arange(len(y)))
    sampler = Oversampler(sampling_strategy={True: 32}, random_state=0)
    assert find_new_rows(*sampler.fit_resample(X, y)) == (True, 326)
    again = np.r_[:326, np.random.default_rng(5).choice(np.flatnonzero(y), 6, replace=False)]
    assert find_new_rows(X.iloc[again], y[again]) is None


def test_new_rows_that_were_sorted_to_the_front_with_their_class_are_found_by_their_ids():
    X, y = simulated("mixed", 0, minority=26)
    X = pd.DataFrame(X).add_prefix("x").assign(id=np.arange(len(y)))
    X, y = Oversampler(sampling_strategy=0.3, random_state=77).fit_resample(X, y)
    order = np.argsort(~y, kind="stable")
    assert find_new_rows(X.iloc[order], y[order]) == (True, 26)
