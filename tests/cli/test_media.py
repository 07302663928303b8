import json
import shlex
import zipfile

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from upwell import read_spectra
from upwell.cli.app import run
from upwell.files.images import read_pictures
from upwell.files.media import is_media, open_media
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
    assert (out.live_time[out.synthetic] == 60).all()
    assert out.counts[out.synthetic, :25].mean() == pytest.approx(0.3 * 60, rel=0.1)
    with pytest.warns(UserWarning, match="18 items .* left out"):
        assert len(open_media(tmp_path / name).X) == 30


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
    media = open_media(path)
    assert is_media(path)
    np.testing.assert_equal(
        [media.X, media.y, media.per_row["live_time"]], [COUNTS, LABELS, SECONDS]
    )
    assert len(set(media.groups)) == 15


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


@pytest.mark.parametrize(
    ("arrays", "timed"),
    [
        ({"counts": COUNTS, "live_time_s": SECONDS}, True),
        ({"counts": COUNTS}, False),
        ({"counts": COUNTS + 0.5, "live_time_s": SECONDS}, False),
    ],
)
def test_diagnose_passes_live_times_where_they_are_taken(tmp_path, capsys, arrays, timed):
    np.savez(tmp_path / "a.npz", label=LABELS, **arrays)
    assert upwell("diagnose", tmp_path / "a.npz", "--json") == 0
    code = json.loads(capsys.readouterr().out)["recommendation"]["code"]
    assert ("live_time=live_time" in code) == timed
    names = {"X": arrays["counts"], "y": LABELS, "live_time": SECONDS}
    exec(code, names)
    assert len(names["model"].classes_) == len(set(LABELS))


def test_the_command_printed_for_an_n42_file_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_n42("all.n42", COUNTS, synthetic=False, labels=LABELS)
    assert upwell("diagnose", "all.n42") == 0
    printed = capsys.readouterr().out.splitlines()
    command = next(line for line in printed if line.startswith("upwell train"))
    assert upwell(*shlex.split(command)[1:]) == 0
    assert (tmp_path / "model.upwell").is_file()


@pytest.mark.parametrize("rare", ["Cs-137", "Cs/Ba"])
def test_a_written_folder_reads_back_whole_whatever_the_kinds(tmp_path, rare):
    labels, kinds = np.where(LABELS == "Cs-137", rare, LABELS), ["foreground", "background"] * 15
    write_n42(tmp_path / "k.n42", COUNTS, synthetic=False, labels=labels, kinds=kinds)
    assert upwell("resample", tmp_path / "k.n42", "-o", tmp_path / "out") == 0
    out = read_spectra(tmp_path / "out")
    assert (len(out.counts), out.synthetic.sum()) == (48, 18)


@pytest.mark.parametrize("target", ["label", "site"])
def test_npz_keeps_every_array(tmp_path, target):
    rows = np.arange(30)
    per_row = {"label": LABELS, "site": rows % 5 == 0, "row": rows, "place": np.c_[rows, -rows]}
    np.savez(tmp_path / "a.npz", counts=COUNTS, note="roof", synthetic=rows == 1, **per_row)
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive:
        archive.writestr("file.npy", archive.read("row.npy"))
    assert upwell("resample", tmp_path / "a.npz", "-t", target, "-o", tmp_path / "b.npz") == 0
    with np.load(tmp_path / "b.npz") as out:
        seeds = out["file"]
        assert seeds[:29].tolist() == [0, *range(2, 30)]
        assert (len(seeds), out["synthetic"].sum(), out["note"]) == (46, 17, "roof")
        assert np.unique(out[target], return_counts=True)[1].tolist() == [23, 23]
        for name, values in per_row.items():
            np.testing.assert_array_equal(out[name], values[seeds], strict=True)


def test_rebinned_spectra_are_counted(tmp_path, capsys):
    edges = EDGES * np.where(np.arange(30) < 2, 1.05, 1)[:, None]
    np.savez(tmp_path / "a.npz", counts=COUNTS, label=LABELS, energy_edges_kev=edges)
    assert upwell("resample", tmp_path / "a.npz", "-o", tmp_path / "b.npz") == 0
    assert "2 of 30 spectra were rebinned" in capsys.readouterr().err


def test_byte_labels_are_text(tmp_path):
    np.savez(tmp_path / "a.npz", counts=COUNTS, label=LABELS.astype("S"))
    assert read_spectra(tmp_path / "a.npz").labels.tolist() == LABELS.tolist()
    assert upwell("resample", tmp_path / "a.npz", "-s", "Cs-137=9", "-o", tmp_path / "out") == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == set(LABELS)


def test_a_missing_live_time_is_named_and_the_others_are_kept(tmp_path):
    true = np.where(LABELS[7] == LABELS, 60.0, 300.0)
    seconds = np.where(np.arange(30) == 7, np.nan, true)
    np.savez(tmp_path / "a.npz", counts=COUNTS, label=LABELS, live_time_s=seconds)
    with pytest.warns(UserWarning, match="1 of 30 spectra, first in row 7 .* usual in its class"):
        media = open_media(tmp_path / "a.npz")
    np.testing.assert_array_equal(media.per_row["live_time"], true)
    assert upwell("resample", tmp_path / "a.npz", "-o", tmp_path / "b.n42") == 0
    written = read_spectra(tmp_path / "b.n42").live_time
    np.testing.assert_array_equal(written[:30], seconds)


@pytest.mark.parametrize("asked", ["--domain", "--method"])
def test_live_times_beside_x_are_read_as_in_a_csv_file(tmp_path, monkeypatch, asked):
    monkeypatch.chdir(tmp_path)
    np.savez("a.npz", X=COUNTS, y=LABELS, live_time=SECONDS)
    assert upwell("resample", "a.npz", asked, "spectra", "-o", "b.npz") == 0
    with np.load("b.npz") as written:
        np.testing.assert_array_equal(written["X"][:30], COUNTS)
        np.testing.assert_array_equal(written["live_time"], np.r_[SECONDS, [60] * 18])


def test_a_model_finds_live_times_beside_x(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("a.npz", X=COUNTS, y=LABELS, live_time=SECONDS)
    np.savez("new.npz", X=5 * COUNTS, live_time=5 * SECONDS)
    assert upwell("train", "a.npz", "--domain", "spectra", "-o", "m.upwell") == 0
    assert upwell("predict", "m.upwell", "new.npz", "-o", "out.npz") == 0
    with np.load("out.npz") as written:
        assert np.mean(written["prediction"] == LABELS) > 0.9


def test_pictures_refuse_a_target(pictures, tmp_path, capsys):
    assert upwell("resample", pictures, "-t", "zzz", "-o", tmp_path / "out") == 1
    assert "Leave out --target" in capsys.readouterr().err


def test_notes_beside_pictures_are_not_taken_for_spectra(pictures):
    for path in list(pictures.rglob("*.bmp")):
        path.with_suffix(".txt").write_text("0 0.5 0.5 0.2 0.2")
    with pytest.warns(UserWarning, match=r"30 files \(.txt\)"):
        assert open_media(pictures).X.shape == (30, 8, 8)
