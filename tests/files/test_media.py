import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from upwell import Oversampler, SpectraOversampler, load_dataset, read_spectra
from upwell.files import spectra
from upwell.files.media import is_media, open_media
from upwell.files.spectra_n42 import write_n42

pytest.importorskip("SpecUtils")
LABELS = np.repeat(["background", "source"], [12, 4])
COUNTS = np.random.default_rng(0).poisson(20 + 30 * np.outer(LABELS == "source", np.eye(32)[9]))


@pytest.mark.parametrize("partitions", [None, ["k"]])
def test_a_parquet_folder_is_a_table(tmp_path, partitions):
    frame = pd.DataFrame({"a": range(4), "k": [0, 1] * 2})
    frame.to_parquet(tmp_path if partitions else tmp_path / "0.parquet", partition_cols=partitions)
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "README.txt").touch()
    assert not is_media(tmp_path)


def test_an_index_in_parquet_does_not_make_pictures_a_table(tmp_path):
    (tmp_path / "cat").mkdir()
    (tmp_path / "annotations.parquet").touch()
    Image.new("L", (8, 8)).save(tmp_path / "cat/1.png")
    assert is_media(tmp_path)
    assert open_media(tmp_path).domain == "image"


@pytest.mark.parametrize(("fraction", "domain"), [(0, "spectra"), (0.5, "table")])
def test_only_whole_counts_are_of_the_spectra_domain(tmp_path, fraction, domain):
    np.savez(tmp_path / "a.npz", counts=COUNTS + fraction, label=LABELS)
    assert open_media(tmp_path / "a.npz").domain == domain


def test_a_folder_is_listed_once_and_each_file_parsed_once(tmp_path, monkeypatch):
    for i, label in enumerate(LABELS):
        (tmp_path / label).mkdir(exist_ok=True)
        np.savetxt(tmp_path / label / f"{i}.txt", COUNTS[i], "%d")
    Image.new("L", (8, 8)).save(tmp_path / "source/plot.png")
    calls = Counter()

    def counted(function):
        return lambda path: calls.update([path]) or function(path)

    monkeypatch.setattr(Path, "iterdir", counted(Path.iterdir))
    monkeypatch.setattr(spectra, "read_channel_csv", counted(spectra.read_channel_csv))
    with pytest.warns(UserWarning, match="plot.png"):
        np.testing.assert_array_equal(open_media(tmp_path).X, COUNTS)
    assert list(calls.values()) == [1] * (3 + 16)


def test_an_npz_of_spectra_has_the_size_limit(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("counts.npy", b"")
        archive.filelist[0].file_size = 5_600_000_000
    for read in (open_media, read_spectra):
        with pytest.raises(ValueError, match="4 GB"):
            read(tmp_path / "a.npz")


@pytest.mark.parametrize("via", ["b.n42", "b.npz", "b"])
def test_times_and_names_reach_the_output_and_synthetic_spectra_are_no_parents(tmp_path, via):
    facts = {
        "start_time": np.array([f"2021-03-{28 - i:02}T10:00:00-05:00" for i in range(16)]),
        "live_time": 50.0 + np.arange(16),
        "real_time": 70.0 + np.arange(16),
        "detectors": np.array(["left <1>", "right"] * 8),
        "kinds": np.array(["foreground"] * 16),
    }
    write_n42(tmp_path / "a.n42", COUNTS, synthetic=False, labels=LABELS, **facts)
    open_media(tmp_path / "a.n42").resample(SpectraOversampler(random_state=0), tmp_path / via)
    with pytest.warns(UserWarning, match="8 items .* left out"):
        again = open_media(tmp_path / via)
    again.resample(sampler := SpectraOversampler(random_state=1), tmp_path / "c.n42")
    out = read_spectra(tmp_path / "c.n42")
    np.testing.assert_array_equal(out.counts[~out.synthetic], COUNTS)
    for name, values in facts.items():
        timed = name in ("live_time", "real_time")
        rows = sampler.length_indices_ if timed else sampler.seed_indices_
        np.testing.assert_array_equal(getattr(out, name), values[rows])


def test_a_real_time_is_not_written_as_a_live_time(tmp_path):
    write_n42(tmp_path / "a.n42", COUNTS, synthetic=False, labels=LABELS, real_time=60)
    open_media(tmp_path / "a.n42").resample(SpectraOversampler(), tmp_path / "b.npz")
    out = read_spectra(tmp_path / "b.npz")
    assert np.isnan(out.live_time).all()
    assert (set(out.duration), set(out.start_time)) == ({60}, {""})


def test_arrays_of_the_users_own_may_have_a_known_name(tmp_path):
    own = {"start_time": 1.6e9 + np.arange(16), "detector": ["NaI", "3 in", "roof"]}
    np.savez(tmp_path / "a.npz", counts=COUNTS, label=LABELS, **own)
    open_media(tmp_path / "a.npz").resample(SpectraOversampler(), tmp_path / "b.npz")
    with np.load(tmp_path / "b.npz") as out:
        np.testing.assert_equal({name: out[name][:16] for name in own}, own)


def test_synthetic_pictures_are_no_parents(tmp_path):
    rng = np.random.default_rng(0)
    for i, label in enumerate(LABELS):
        (tmp_path / "a" / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (8, 8), "u1")).save(tmp_path / f"a/{label}/{i}.png")
    (first := open_media(tmp_path / "a")).resample(Oversampler(random_state=0), tmp_path / "b")
    with pytest.warns(UserWarning, match="8 items .* left out"):
        open_media(tmp_path / "b").resample(Oversampler(random_state=0), tmp_path / "c.npz")
    with np.load(tmp_path / "c.npz") as out:
        np.testing.assert_array_equal(out["X"][~out["synthetic"]], first.X)
        assert out["synthetic"].sum() == 8
    with pytest.warns(UserWarning, match="8 rows are marked synthetic"):
        np.testing.assert_array_equal(load_dataset(tmp_path / "c.npz").X, first.X)
