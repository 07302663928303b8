"""Files as people save them give the result of the clean file, or a message."""

import datetime as dt
import gzip
import os
import re
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from upwell import load_dataset
from upwell.cli.app import run
from upwell.files.atomic import atomic_write


def text(edit=str, encoding="utf-8", name="t.csv", **options):
    def save(frame, folder):
        (folder / name).write_bytes(edit(frame.to_csv(index=False, **options)).encode(encoding))
        return folder / name

    return save


def spaced(frame, folder):
    cells = frame.astype(object).fillna("?").astype(str)
    rows = [frame.columns, *cells.map(lambda c: f'"{c}"' if "," in c else c).to_numpy()]
    (folder / "t.csv").write_text("".join(", ".join(row) + "\n" for row in rows), "utf-8")
    return folder / "t.csv"


def binary(name, write):
    return lambda frame, folder: (write(frame, folder / name), folder / name)[1]


def to_npz(frame, path):
    words = {
        name: frame[name].fillna("").to_numpy(str)
        for name in frame
        if frame[name].dtype.kind == "O"
    }
    np.savez(path, **({name: frame[name].to_numpy() for name in frame} | words))


WAYS = {
    "semicolons": text(sep=";"),
    "tabs": text(sep="\t", name="t.tsv"),
    "bars": text(sep="|", lineterminator="\r\n"),
    "decimal commas": text(sep=";", decimal=","),
    "quoted decimal commas": text(decimal=",", quoting=1),
    "bom": text(encoding="utf-8-sig"),
    "utf-16": text(encoding="utf-16", sep="\t"),
    "utf-16 without bom": text(encoding="utf-16-le"),
    "windows-1252": text(encoding="cp1252"),
    "title": text(lambda t: "Report, 2024\n\n" + t),
    "title in a row of cells": text(lambda t: "Report;;;\n;;;\n" + t, sep=";", decimal=","),
    "empty rows": text(lambda t: t.replace("\n", "\n\n", 3).replace("\n", "\n \n,,,\n", 1)),
    "separator at the end": text(lambda t: t.replace("\n", ",\n")),
    "spaces": spaced,
    "question marks": text(na_rep="?"),
    "NA": text(na_rep="NA"),
    "N/A": text(na_rep="N/A"),
    "gzip": binary("t.csv.gz", lambda frame, path: frame.to_csv(path, index=False)),
    "parquet": binary("t.parquet", pd.DataFrame.to_parquet),
    "xlsx": binary("t.xlsx", lambda frame, path: frame.to_excel(path, index=False, startrow=2)),
    "npz": binary("t.npz", to_npz),
}


def resampled(path, target, output):
    assert run(["resample", str(path), "-t", target, "-o", str(output), "-q"]) == 0
    data = load_dataset(output, target, all_real=True)
    return data.X.assign(y=data.y)


def assert_same(left, right):
    pd.testing.assert_frame_equal(left, right, check_dtype=False, check_exact=True)


@pytest.fixture(scope="module")
def originals():
    return {}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", ["simulated", "credit", "adult", "titanic"])
def test_saved_again_gives_the_same_result(name, way, tmp_path, originals, request):
    target = {"credit": "Status", "adult": "income", "titanic": "Survived"}.get(name, "label")
    if name not in originals:
        if name == "simulated":
            path = text(name="original.csv")(simulated(), tmp_path)
        else:
            path = request.getfixturevalue("shared") / "data" / "tables" / f"{name}.csv"
        frame = pd.read_csv(path, skipinitialspace=True, na_values="?")
        originals[name] = frame, resampled(path, target, tmp_path / "expected.csv")
    frame, expected = originals[name]
    path = WAYS[way](frame, tmp_path)
    assert_same(resampled(path, target, tmp_path / "out.csv"), expected)
    real = expected.drop(columns="y")[: len(frame)]
    assert_same(real, frame.drop(columns=target))


def simulated():
    rng, rows = np.random.default_rng(0), 80
    return pd.DataFrame(
        {
            "größe": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(50, 9, rows).round(2)),
            "count": rng.integers(0, 5000, rows),
            "town": rng.choice(["Zürich", "São Paulo", "Paris, Texas", None], rows),
            "label": np.where(np.arange(rows) % 10 == 3, "rare", "common"),
        }
    )


@pytest.mark.parametrize("output", ["o.tsv", "o.csv.gz", "o.parquet", "o.xlsx", "o.npz"])
@pytest.mark.parametrize("way", ["decimal commas", "tabs", "parquet", "xlsx", "npz"])
def test_every_format_to_every_other(way, output, tmp_path):
    expected = resampled(text(name="clean.csv")(simulated(), tmp_path), "label", tmp_path / "e.csv")
    assert_same(resampled(WAYS[way](simulated(), tmp_path), "label", tmp_path / output), expected)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_output_is_written_like_the_input(encoding, tmp_path):
    rows = [
        f"{i:05};{i * 37 % 900},{i % 10}0 €;{i % 28 + 1:02}.03.2024;{'TRUE' if i % 3 else 'FALSE'};"
        f"{'N/A' if i % 4 == 1 else i * 7 % 100};{'süß' if i % 5 == 1 else 'herb'}\r\n"
        for i in range(60)
    ]
    real = "code;price;day;member;score;label\r\n" + "".join(rows)
    (tmp_path / "t.csv").write_text(real, encoding, newline="")
    assert run(["resample", "t.csv", "-t", "label", "-o", "o.csv"]) == 0
    written = (tmp_path / "o.csv").read_bytes()
    assert written.startswith(real.encode(encoding))
    new = written.decode(encoding)[len(real) :]
    assert re.fullmatch(r"(\d{5};\d+,\d0 €;\d\d\.03\.2024;(TRUE|FALSE);(\d+|N/A);süß\r\n){36}", new)
    assert "N/A" in new
    assert run(["resample", "t.csv", "-t", "label", "-o", "o.parquet"]) == 0
    second = pd.read_parquet("o.parquet").iloc[1].tolist()
    assert second[:4] == ["00001", "37,10 €", dt.date(2024, 3, 2), True]


@pytest.mark.parametrize("batch", [50, 10**6])
def test_quotes_and_line_breaks_survive_any_batch_size(batch, tmp_path, monkeypatch):
    monkeypatch.setattr("upwell.files.source.BATCH_BYTES", batch)
    notes = ["one\ntwo,3\r\nfour", 'say "hi"', " plain", 'a, "b", ', "x\n" * 40] * 6
    frame = pd.DataFrame({"x": np.arange(30) * 1.5, "label": [0, 0, 1] * 10, "note": notes})
    frame.to_csv("t.csv", index=False)
    assert run(["resample", "t.csv", "-t", "label", "-o", "o.csv"]) == 0
    assert (tmp_path / "o.csv").read_bytes().startswith((tmp_path / "t.csv").read_bytes())


def test_tsv_without_quoting(tmp_path):
    (tmp_path / "t.tsv").write_text('note\tlabel\n"Hi" she said\ta\n5" disk\tb\n"open\ta\n')
    notes = load_dataset(tmp_path / "t.tsv", "label").X["note"]
    assert notes.tolist() == ['"Hi" she said', '5" disk', '"open']


def test_an_accent_far_into_the_file(tmp_path):
    (tmp_path / "t.csv").write_text("town,label\n" + "Rome,a\n" * 30_000 + "Köln,b\n", "cp1252")
    assert load_dataset(tmp_path / "t.csv", "label").X["town"].iloc[-1] == "Köln"


def test_unnamed_and_repeated_headings_come_out_as_they_were(tmp_path):
    real = ",x,x,label\n" + "".join(f"{i},{i % 7}.5,{i % 5},{i % 4 == 0}\n" for i in range(40))
    (tmp_path / "t.csv").write_text(real)
    assert run(["resample", "t.csv", "-t", "label", "-o", "o.csv"]) == 0
    assert (tmp_path / "o.csv").read_text().startswith(real)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"x,label\n", "no rows"),
        (b"label\na\nb\n", "no values beside"),
        (b"x,label\n1,a\n\n2\n", "Line 4 has 1 cell"),
        (b"x,label\n1,a\n2,5,b\n", "Line 3 has 3 cells"),
        (b'label,x\na,1\nb,"2\na,3\nb,4\n', "line 3, a quotation mark"),
        (b"x,label\n1,a\n2,?\n", "Data row 2 has no class"),
        (b"x,label\n1,good\n2,good\n3,Good\n", "both 'good' and 'Good'"),
        (b"label,x\na,1\nb,2\nTotal,3\n", "totals"),
        (b"who,x,label\na,1,1\nb,2,1\nc,1,0\nSum:,4,2\n", "totals"),
        (b"x,label\n1,a\n2,b\nx,label\n3,a\n", "the header again"),
        (b"x,label\nkg,-\n1.5,a\n2.5,b\n3.5,a\n4.5,b\n", "row 1 seems to hold units"),
        (b'label,x\na,1\nb,"2\na,3\nb,"4"\n', "line 3, a quotation mark"),
        (b'x,label\n1,"' + b"x\n" * 20_000_000 + b'"\n', "limit of 8,000,000"),
        (b"x,label,label\n1,a,b\n", "Several columns"),
        (b"x,y\n1,a\n2,label\n3,a\n", "no column 'label'"),
        ("x,label\né,a\n".encode() + b"1,b\n" * 300_000 + b"\xe9,a\n", "--encoding"),
        (b"PK\x03\x04 cut off", "damaged"),
        (b"PAR1\x15 cut off", "damaged"),
        (b"\x80\x04\x95", "pickle"),
        (b"x," * 60_000 + b"label\n", "at most 50,000"),
        (b"x" * 9_000_000, "past the limit"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_refusals_name_the_cause(content, words, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(ValueError, match=re.escape(words)):
        load_dataset(tmp_path / "t.csv", "label")


def test_options_overrule_detection(tmp_path):
    (tmp_path / "t.gz").write_bytes(gzip.compress("x:label\nЖдж:NA\nЁж:Na\n".encode("cp1251")))
    data = load_dataset("t.gz", "label", separator=":", encoding="cp1251", text=["label"])
    assert (data.X["x"].tolist(), data.y.tolist()) == (["Ждж", "Ёж"], ["NA", "Na (2)"])


def test_npz_never_unpickles(tmp_path):
    np.savez("t.npz", X=np.array([{}, {}]), y=[0, 1])
    with pytest.raises(ValueError, match="could run code"):
        load_dataset(tmp_path / "t.npz", None)


def sheet_rows(path):
    return (
        CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )


def test_text_in_a_workbook_stays_text():
    texts = ["=1+1", "{=A1}", "http://example.com", "00501", "<r>x</r>", "+cmd", "_x0041_"] * 4
    big = 2**60 + np.arange(28)
    frame = pd.DataFrame({"=note": texts, "big": big, "x": big % 9 + 0.1 + 0.2})
    frame.assign(label=[0, 0, 0, 1] * 7).to_csv("t.csv", index=False)
    assert run(["resample", "t.csv", "-t", "label", "-o", "o.xlsx"]) == 0
    rows = sheet_rows("o.xlsx")
    assert [row[0] for row in rows[:29]] == ["=note", *texts]
    assert [row[1] for row in rows[1:29]] == list(map(str, big))
    assert [row[2] for row in rows[1:29]] == frame["x"].tolist()
    xml = zipfile.ZipFile("o.xlsx").read("xl/worksheets/sheet1.xml")
    assert not re.search(b"<f[ >]|hyperlink", xml)


def test_a_workbook_keeps_each_cells_type(tmp_path):
    rows = [["ticket", "dose", "code", "day", "at", "member", "label"]] + [
        [
            [113803.0, "113803", "PC 17599"][i % 3],
            "NA" if i % 4 == 1 else i * 1.5,
            str(100 + 3 * i),
            dt.date(2024, 1, 1 + i),
            dt.datetime(2024, 1, 1 + i, 8, 30),
            i % 2 == 0,
            "rare" if i % 5 == 1 else "common",
        ]
        for i in range(30)
    ]
    with xlsxwriter.Workbook("t.xlsx", {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        book.add_worksheet("Notes").write_row(0, 0, ["About", "this"])
        sheet = book.add_worksheet("Data")
        for i, row in enumerate(rows):
            sheet.write_row(i, 0, row)
    assert run(["resample", "t.xlsx", "-t", "label", "-o", "o.xlsx"]) == 0
    out = sheet_rows("o.xlsx")
    assert out[:31] == rows and len(out) == 49
    assert {row[1] for row in out[31:] if not isinstance(row[1], float)} == {"NA"}
    assert {type(row[2]) for row in out[31:]} == {str}
    with pytest.raises(ValueError, match="No sheet has"):
        load_dataset(tmp_path / "t.xlsx", "outcome")


def test_a_pipe_is_never_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="a pipe"), atomic_write(tmp_path / "pipe"):
        pass


def test_views_and_durations_reach_a_text_file():
    spans = pa.array([5400, None, 60, 90] * 5, pa.duration("s"))
    words = pa.array(list("abab") * 5, pa.string_view())
    pq.write_table(pa.table({"span": spans, "word": words, "y": [0, 0, 0, 1] * 5}), "t.parquet")
    assert run(["resample", "t.parquet", "-t", "y", "-o", "o.csv"]) == 0
    out = pd.read_csv("o.csv")
    assert pd.to_timedelta(out["span"])[0] == dt.timedelta(minutes=90)
    assert out["span"].isna()[1] and out["word"][:4].tolist() == list("abab")


def test_atomic_write_replaces_only_on_success_and_keeps_the_mode(tmp_path):
    path = tmp_path / "private.csv"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(ZeroDivisionError), atomic_write(path) as draft:
        draft.write_text("half")
        raise ZeroDivisionError
    assert path.read_text() == "old"
    with atomic_write(path) as draft:
        draft.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
    assert list(tmp_path.iterdir()) == [path]
