"""The page of a resampled file says what is in that file."""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from lxml import html
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.datasets import dump_svmlight_file, load_digits

from upwell import resample_file
from upwell.cli.app import run
from upwell.evaluation.samples.columns import histogram

Y = np.repeat([0, 1], [90, 10])
X = np.random.default_rng(0).normal(size=(100, 3)) + Y[:, None]
FRAME = pd.DataFrame(X.round(3), columns=["a", "b", "c"]).assign(y=Y)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def page_of(frame=None, path="in.csv", output="out.csv", target="y", **options):
    if frame is not None:
        frame.to_csv(path, index=False) if path.endswith("csv") else frame.to_parquet(path)
    resample_file(path, output, target, report="page.html", settings={"random_state": 0}, **options)
    return html.fromstring(Path("page.html").read_text("utf-8"))


def captions(page):
    return [each.text.strip() for each in page.iter("figcaption")]


def text(page):
    return " ".join(page.text_content().split())


def test_a_sentinel_is_as_far_from_other_rows_as_a_missing_cell():
    pages = []
    for unknown in (9999, np.nan):
        page = text(page_of(FRAME.assign(a=FRAME.a.where(FRAME.index % 8 > 0, unknown))))
        pages.append(page[page.index("How near") :])
        Path("out.csv").unlink()
        Path("page.html").unlink()
    assert pages[0] == pages[1]


def test_the_cells_are_those_of_the_output_as_written():
    price = [f"${value:,.2f}" for value in 5000 + 900 * X[:, 0]]
    page = page_of(FRAME.assign(price=price, ward=["north", "south"] * 50), provenance=True)
    out = pd.read_csv("out.csv", dtype=str)
    table = page.find_class("us-cells")[0]
    header, *lines = ([cell.text for cell in line] for line in table.iter("tr"))
    shown = pd.DataFrame(lines).set_index(0).T
    assert list(shown) == ["a", "b", "c", "y", "price", "ward"] and len(shown) == 9
    for first in (0, 3, 6):
        parent = str(int(header[first + 1].removeprefix("Row ")) - 1)
        family = out[out.upwell_seed_row == parent][list(shown)]
        assert shown[first : first + 3].to_numpy().tolist() == family[:3].to_numpy().tolist()


def test_the_distances_and_the_shares_of_levels_are_the_outputs():
    page = page_of(FRAME)
    rows = pd.read_csv("out.csv").to_numpy()[:, :3]
    rows /= rows[:100].std(axis=0)
    between = np.sort(cdist(rows[90:100], rows[90:100]))[:, 1]
    ratio = np.median(cdist(rows[100:], rows[90:100]).min(axis=1)) / np.median(between)
    assert f"{ratio:.2f} times" in text(page) and "0 of these 80 new rows" in text(page)

    page = page_of(FRAME.assign(ward=["north"] * 72 + ["south"] * 23 + ["north"] * 5))
    new = pd.read_csv("out.csv").ward[100:].eq("north").mean()
    bars = page.xpath("//span[text()='north']/following-sibling::div[1]/div/text()")
    assert bars == ["80%", "50%", f"{new:.0%}"]


def test_copies_are_counted():
    frame = (FRAME > 0.5).assign(y=Y, patient_id=[f"p{i}" for i in range(100)])
    page = page_of(frame)
    rows = list(pd.read_csv("out.csv")[["a", "b", "c"]].itertuples(index=False))
    copies = sum(row in rows[90:100] for row in rows[100:])
    assert copies > 10 and f" {copies} of these 80 new rows are exact" in text(page)


def test_the_rules_that_were_kept_are_listed():
    assert "No rule across columns" in text(page_of(FRAME.assign(a=X[:, 0] - 9 * Y)[["a", "y"]]))
    FRAME.assign(**{"<b>sum": (FRAME.a + FRAME.b).round(3)}).to_csv("in.csv", index=False)
    rules = resample_file("in.csv", "out.csv", "y", report="page.html").rules
    listed = html.parse("page.html").xpath("//li/text()")
    assert any("<b>sum" in rule for rule in rules) and len(listed) == len(rules)
    assert any("<b>sum" in rule for rule in listed)


def test_users_text_stays_text_and_the_page_needs_no_other_file():
    name, level, label = "<script>a</script>", r"$\x{$<img src=x>", "</h2><b>{{7*7}} 雪"
    frame = FRAME.rename(columns={"a": name}).assign(
        ward=[level, "b"] * 50, y=np.where(Y, label, "no")
    )
    page = page_of(frame)
    assert name in captions(page) and level in text(page) and f"Class {label}" in text(page)
    assert not page.xpath("//script | //link | //*[@href]")
    assert all(source.startswith("data:image/png") for source in page.xpath("//@src"))


def test_columns_of_every_type_are_drawn():
    steps = np.random.default_rng(0).integers(1, 1000, 100)
    frame = FRAME.assign(
        day=[dt.date(1500, 1, 1) + dt.timedelta(int(n)) for n in steps],
        moment=pd.to_datetime(steps * 3600, unit="s", utc=True).tz_convert("Asia/Tokyo"),
        wait=pd.to_timedelta(steps, unit="min"),
        clock=[dt.time(n % 24, n % 60) for n in steps],
        amount=[Decimal(int(n)) / 4 if n % 9 else None for n in steps],
        count=pd.array(np.where(steps % 7, steps, None), "Int64"),
        flag=np.where(steps % 5, steps % 2 == 0, None),
        majority_only=np.where(Y, np.nan, steps / 7),
        level=pd.Categorical(steps % 12),
        nested=[[n] for n in steps],
        same=1,
    )
    page = page_of(frame, "in.parquet", "out.parquet")
    assert set(captions(page)) == set(frame) - {"y", "nested", "same"}


@pytest.mark.parametrize("path", ["in.csv", "in.npz", "in.libsvm"])
def test_of_many_columns_those_that_tell_the_classes_apart_are_shown(path):
    rows = np.random.default_rng(0).normal(size=(100, 300)).round(2)
    rows[:, 250] += 9 * Y
    pd.DataFrame(rows).add_prefix("x").assign(y=Y).to_csv("in.csv", index=False)
    np.savez("in.npz", X=rows, y=Y)
    if path == "in.libsvm":
        dump_svmlight_file(sp.csr_matrix(rows * ((rows > 0) | (np.arange(300) == 250))), Y, path)
    shown = captions(page_of(None, path, "out" + path[2:]))
    assert len(shown) == 24 and any("250" in name for name in shown)


def test_of_many_classes_the_smallest_are_shown_even_with_one_row():
    page = page_of(FRAME.assign(y=np.repeat(list("uvwxtz"), [50, 20, 1, 15, 9, 5])))
    assert page.xpath("//summary/h2/text()") == ["Class w", "Class z", "Class t"]
    assert "has one real row" in text(page)


def test_a_long_file_is_drawn_from_a_sample():
    rows = np.random.default_rng(0).normal(size=(80_000, 2))
    frame = pd.DataFrame(rows, columns=["a", "b"]).assign(y=np.arange(80_000) % 40 == 0)
    page = text(page_of(frame, "in.parquet", "out.parquet"))
    assert "76,000 new rows" in page and "1,500 of the majority (class False), 2,000 real" in page


def test_pictures_and_spectra_are_drawn_whole():
    for number, picture in enumerate(load_digits().images[:100]):
        Path(f"in/{Y[number]}").mkdir(parents=True, exist_ok=True)
        Image.fromarray((15 * picture).astype("u1")).save(f"in/{Y[number]}/{number}.png")
    counts = np.random.default_rng(0).poisson(20 + 30 * np.outer(Y, np.arange(32) == 9))
    np.savez("in.npz", counts=counts, label=Y, live_time_s=np.full(100, 60))
    for path, parent in (("in", ".png) in orange"), ("in.npz", "in.npz) in orange")):
        page = page_of(None, path, "out.npz", None)
        assert len(page.find_class("us-wide")) == 4 and not captions(page) and parent in text(page)


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ("in.html", "is the input"),
        ("link.html", "is the output"),
        ("out.html", "is the output"),
        ("page.csv", "ends in .html"),
        ("folder.html", "must be a file"),
        ("nowhere/page.html", "does not exist"),
    ],
)
def test_the_report_is_checked_before_any_work(report, message):
    FRAME.to_csv("in.html", index=False)
    Path("folder.html").mkdir()
    Path("link.html").symlink_to("out.html")
    with pytest.raises(ValueError, match=message):
        resample_file("in.html", "out.html", "y", format="csv", report=report)
    assert not Path("out.html").exists()


def test_a_failed_report_costs_neither_the_output_nor_an_older_page(monkeypatch, capsys):
    FRAME.to_csv("in.csv", index=False)
    command = ["resample", "in.csv", "--target", "y", "-o", "out.csv", "--report", "page.html"]
    assert run(command) == 0 and "page.html" in capsys.readouterr().out
    page, output = Path("page.html").read_bytes(), Path("out.csv").read_bytes()
    assert run([*command[:5], "plain.csv"]) == 0 and Path("plain.csv").read_bytes() == output

    Path("out.csv").unlink()
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", None)
    assert run(command) == 1 and "written in full to out.csv" in capsys.readouterr().err
    assert (Path("page.html").read_bytes(), Path("out.csv").read_bytes()) == (page, output)


@given(st.lists(st.floats(-1e30, 1e30, width=64), min_size=1, max_size=40))
def test_a_histogram_has_a_bin_for_every_value(values):
    found = histogram("", [np.array([*values, np.nan])])
    assert found.shares.sum() == pytest.approx(1) and len(found.edges) < 40
    assert found.missing == [1 / (len(values) + 1)]
