import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from upwell import read_spectra
from upwell.cli.app import run
from upwell.cli.media import is_media, load_media
from upwell.files.images import read_pictures
from upwell.files.spectra_n42 import write_n42

pytest.importorskip("SpecUtils")
EDGES = 10.0 * np.arange(65)
LABELS = np.repeat(["background", "Cs-137"], [24, 6])
SECONDS = np.repeat([60.0, 30.0], [24, 6])
RATES = 0.3 + np.outer(LABELS == "Cs-137", 2 * np.exp(-((np.arange(64) - 40) ** 2) / 8))
COUNTS = np.random.default_rng(0).poisson(SECONDS[:, None] * RATES)


def upwell(*arguments):
    return run([str(argument) for argument in arguments])


@pytest.fixture
def spectra(tmp_path):
    for i, label in enumerate(LABELS):
        path = tmp_path / "in" / label / f"{i}.n42"
        path.parent.mkdir(parents=True, exist_ok=True)
        write_n42(path, COUNTS[i], synthetic=False, live_time=SECONDS[i], energy_edges=EDGES)
    return tmp_path / "in"


@pytest.fixture
def pictures(tmp_path):
    digits = load_digits()
    for label, count in [(1, 24), (4, 6)]:
        (tmp_path / "in" / str(label)).mkdir(parents=True)
        for i, pixels in enumerate(digits.images[digits.target == label][:count]):
            Image.fromarray((15 * pixels).astype(np.uint8)).save(tmp_path / f"in/{label}/{i}.bmp")
    return tmp_path / "in"


@pytest.mark.parametrize("name", ["out.n42", "out.npz", "out"])
def test_spectra_come_back_balanced_and_marked(spectra, tmp_path, name):
    assert upwell("resample", spectra, "-o", tmp_path / name) == 0
    out = read_spectra(tmp_path / name)
    assert (out.labels[out.synthetic] == "Cs-137").sum() == out.synthetic.sum() == 18
    np.testing.assert_array_equal(out.counts[~out.synthetic], read_spectra(spectra).counts)
    np.testing.assert_array_equal(out.energy_edges, EDGES)
    assert (out.live_time[out.synthetic] == 30).all()
    assert out.counts[out.synthetic, :25].mean() == pytest.approx(0.3 * 30, rel=0.1)
    with pytest.warns(UserWarning, match="18 items .* left out"):
        assert len(load_media(tmp_path / name)[0]) == 30


def test_one_file_with_classes_in_its_titles(tmp_path, capsys):
    titles = np.where(LABELS == "Cs-137", "Cs/Ba 137", "quiet")
    write_n42(tmp_path / "all.n42", COUNTS, synthetic=False, live_time=SECONDS, titles=titles)
    assert upwell("resample", tmp_path / "all.n42", "-o", tmp_path / "out") == 1
    assert "--target one of: title" in capsys.readouterr().err
    assert upwell("resample", tmp_path / "all.n42", "-t", "title", "-o", tmp_path / "out") == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["Cs%2FBa 137", "quiet"]
    assert len(read_spectra(tmp_path / "out").counts) == 48


def test_npz_brings_groups_and_times(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, counts=COUNTS, label=LABELS, live_time_s=SECONDS, group=np.arange(30) // 2)
    X, y, extras = load_media(path)
    assert is_media(path)
    np.testing.assert_equal([X, y, extras["live_time"]], [COUNTS, LABELS, SECONDS])
    assert len(set(extras["groups"])) == 15


def test_pictures_are_copied_and_added_to(pictures, tmp_path):
    assert upwell("resample", pictures, "-o", tmp_path / "out") == 0
    out = read_pictures(tmp_path / "out")
    assert (out.pixels.shape, out.labels[out.synthetic].tolist()) == ((48, 8, 8), ["4"] * 18)
    assert (tmp_path / "out/4/0.bmp").read_bytes() == (pictures / "4/0.bmp").read_bytes()


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("in", "is the input"),
        ("in/new", "inside the input"),
        (".", "not empty"),
        ("a.csv", "folder"),
    ],
)
def test_nothing_is_overwritten(pictures, tmp_path, capsys, output, message):
    before = sorted(tmp_path.rglob("*"))
    assert upwell("resample", pictures, "-o", tmp_path / output) == 1
    assert message in capsys.readouterr().err
    assert sorted(tmp_path.rglob("*")) == before


def test_diagnose_names_the_sampler_for_spectra(spectra, capsys):
    assert upwell("diagnose", spectra) == 0
    assert "SpectraOversampler" in capsys.readouterr().out
