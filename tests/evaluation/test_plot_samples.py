"""`plot_samples` draws the rows that a sampler makes, and changes no sampler."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from imblearn.combine import SMOTEENN
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

from upwell import SWIM, Oversampler, plot_samples

Y = np.repeat([0, 1], [80, 8])
X = np.random.default_rng(0).normal(size=(88, 4)) + 4 * Y[:, None]


def drawn(X, y, sampler=None, **options):
    ax = plot_samples(X, y, sampler, Figure().subplots(), **options)
    return {line.get_label(): line.get_xydata() for line in ax.lines}


def test_a_fitted_sampler_shows_its_own_rows_and_stays_as_it_was():
    sampler = Oversampler()
    rows = sampler.fit_resample(X, Y)[0]
    before = pickle.dumps(sampler)
    points = drawn(X, Y, sampler)
    assert pickle.dumps(sampler) == before
    # The points are a linear map of the rows only if they are those rows, in their order.
    made = np.column_stack([rows[88:], np.ones(72)])
    fitted = made @ np.linalg.lstsq(made, points["new"])[0]
    assert fitted == pytest.approx(points["new"], abs=1e-4)
    assert points["real minority"][:, 0].min() > points["majority"][:, 0].max()


@pytest.mark.parametrize("sampler", [None, SWIM(), SMOTE(), RandomOverSampler(), SMOTEENN()])
def test_any_sampler_is_copied_and_drawn_on_the_same_plane(sampler):
    points, default = drawn(X, Y, sampler), drawn(X, Y)
    assert not hasattr(sampler, "sampling_strategy_")
    assert len(points["new"]) == 72
    assert np.array_equal(points["majority"], default["majority"])
    assert np.array_equal(points["new"], drawn(X, Y, sampler)["new"])


def test_new_rows_are_found_among_shuffled_ones():
    class Shuffler:
        def fit_resample(self, X, y):
            order = np.random.default_rng(0).permutation(91)
            return np.vstack([X, X[-3:] + 50])[order], np.append(y, [1, 1, 1])[order]

    points = drawn(X, Y, Shuffler())
    assert len(points["new"]) == 3 and points["new"][:, 0].min() > 20


@pytest.mark.parametrize(
    "contain",
    [
        np.ndarray.tolist,
        sp.csr_matrix,
        lambda X: pd.DataFrame(X).assign(ward=["a", None] * 44),
        lambda X: pl.DataFrame(X).with_columns(ward=pl.Series(["a", "b"] * 44)),
        lambda X: X[:, :1],
        lambda X: X.reshape(88, 2, 2),
    ],
)
def test_every_container_is_drawn(contain):
    assert [len(each) for each in drawn(contain(X), Y).values()] == [80, 8, 72]


def test_an_id_does_not_move_the_points():
    frame = pd.DataFrame(X).assign(weight=1000.5 * Y + X[:, 0])
    with_id = drawn(frame, Y, Oversampler(column_kinds={"weight": "id"}))
    assert with_id["majority"] == pytest.approx(drawn(X, Y)["majority"], abs=1e-4)


@pytest.mark.parametrize("sampler", [None, SMOTE()])
def test_pictures_and_spectra_get_their_own_plots(sampler):
    ax = plot_samples(load_digits().images[:88], Y, sampler, Figure().subplots())
    assert [image.get_array().shape for image in ax.images] == [(8, 8)] * (10 + 8 + 30)
    counts = np.random.default_rng(0).poisson(20 + 30 * np.outer(Y, np.arange(32) == 9))
    lines = drawn(counts, Y, sampler, live_time=np.where(Y, 60, 120))
    assert lines["majority, mean"][:, 1] == pytest.approx(counts[:80].mean(axis=0) / 2)
    assert lines["new, mean"][:, 1].argmax() == 9


def test_labels_are_text_and_the_class_can_be_chosen():
    y = np.repeat(["usual", r"$\broken{$", "middling"], [60, 8, 20])
    ax = plot_samples(X, y)
    ax.figure.savefig(io.BytesIO())  # Read as mathematics, the label would raise here.
    pyplot.close(ax.figure)
    assert ax.get_title() == r"Oversampler: class $\broken{$ beside usual"
    assert len(drawn(X, y, label="middling")["new"]) == 40


@pytest.mark.parametrize(
    ("sampler", "options", "message"),
    [
        (SMOTE, {}, "object with fit_resample"),
        (None, {"label": 0}, r"gets no new rows.*\[1\]"),
        (None, {"colour": "red"}, "no argument 'colour'"),
        (RandomUnderSampler(), {}, "adds no rows"),
        (Oversampler().fit(X[:, :3], Y), {}, "other columns"),
    ],
)
def test_what_cannot_be_drawn_is_refused(sampler, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        drawn(X, Y, sampler, **options)
