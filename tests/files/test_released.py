"""Simulated files as released commits wrote them. They keep opening, with their marks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from upwell import load_dataset, read_spectra
from upwell.files.images import read_pictures


@pytest.fixture(params=["own", "outside"])
def released(request):
    """The files that commit 4a563dd wrote for these tests, and like ones in the outside data."""
    root = Path(__file__).parent if request.param == "own" else request.getfixturevalue("shared")
    return root / "released/4a563dd"


def real_rows(path, target=None, *, left_out):
    with pytest.warns(UserWarning, match=f"{left_out} .*left out"):
        return load_dataset(path, target)


@pytest.mark.parametrize("name", ["spectra.n42", "spectra.npz"])
def test_spectra(released, name):
    pytest.importorskip("SpecUtils")
    stored, spectra = dict(np.load(released / "spectra.npz")), read_spectra(released / name)
    assert spectra.synthetic.tolist() == [False] * 15 + [True] * 9
    np.testing.assert_array_equal(spectra.counts, stored["counts"])
    np.testing.assert_array_equal(spectra.labels, stored["label"])
    np.testing.assert_array_equal(spectra.live_time, stored["live_time_s"])
    np.testing.assert_array_equal(spectra.energy_edges, 20 * np.arange(65))
    data = real_rows(released / name, left_out=9)
    np.testing.assert_equal([data.X, data.y], [stored["counts"][:15], stored["label"][:15]])


def test_a_folder_of_pictures_opens_whole(released):
    pictures = read_pictures(released / "pictures")
    files = sorted(released.glob("pictures/*/*.png"))
    np.testing.assert_array_equal(pictures.pixels, [np.asarray(Image.open(f)) for f in files])
    assert pictures.labels.tolist() == ["bad"] * 6 + ["ok"] * 6
    assert pictures.synthetic.tolist() == [file.name.startswith("synthetic") for file in files]


@pytest.mark.parametrize("name", ["pictures", "pictures.npz"])
def test_only_real_pictures_are_loaded(released, name):
    data, files = real_rows(released / name, left_out=3), sorted(released.glob("pictures/*/?.png"))
    np.testing.assert_array_equal(data.X, [np.asarray(Image.open(f)) for f in files], strict=True)
    assert data.y.tolist() == ["bad"] * 3 + ["ok"] * 6


def test_only_a_tables_real_rows_are_loaded(released):
    data, real = (
        real_rows(released / "table.csv", "y", left_out=16),
        pd.read_csv(released / "table.csv")[:24],
    )
    assert data.X.to_dict("list") == real[["a", "b"]].to_dict("list")
    assert data.y.tolist() == real["y"].tolist()
