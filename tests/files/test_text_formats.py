"""Text files without a header, ARFF and KEEL, and cells that must survive a change of format."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import load_digits

from upwell import load_dataset, resample_file
from upwell.cli.app import run

from .helpers import stored

RNG = np.random.default_rng(0)
NUMBERS = RNG.integers(1, 999, (66, 3))
CLASSES = np.where(np.arange(66) % 11 == 0, "positive", "negative")
LINES = [f"{a},{b}.5,{c},{y}" for (a, b, c), y in zip(NUMBERS, CLASSES, strict=True)]


def save(*lines, name="in.csv"):
    Path(name).write_text("\n".join(lines) + "\n")
    return name


@pytest.mark.parametrize("target", ["4", "last", "-1", "column 4"])
@pytest.mark.parametrize("separator", [",", " ", "   ", "\t"])
def test_a_file_without_a_header_loses_no_row(target, separator):
    data = load_dataset(save(*(line.replace(",", separator) for line in LINES)), target)
    assert data.y.tolist() == CLASSES.tolist()
    assert data.X.to_numpy().tolist() == (NUMBERS + np.array([0, 0.5, 0])).tolist()


def test_it_is_written_without_one_and_a_value_is_no_name():
    resample_file(save(*LINES), "out.csv", "last")
    assert Path("out.csv").read_text().startswith(Path("in.csv").read_text())
    for target in ("positive", "label", None):
        with pytest.raises(ValueError, match="no header"):
            load_dataset("in.csv", target)


@pytest.mark.parametrize("first", ["fraud", "fine"])
def test_a_class_may_be_named_like_its_column(first):
    rows = [line.replace("positive", "fraud").replace("negative", "fine") for line in LINES]
    data = load_dataset(save("a,b,c,fraud", f"1,2.5,3,{first}", *rows), "fraud")
    assert len(data.y) == 67 and set(data.y) == {"fraud", "fine"}


def test_a_sheet_without_a_header():
    pd.DataFrame(NUMBERS).assign(y=CLASSES).to_excel("in.xlsx", header=False, index=False)
    assert load_dataset("in.xlsx", "last").X.to_numpy().tolist() == NUMBERS.tolist()


def test_words_alone_have_no_header_if_the_first_row_recurs():
    rows = [",".join(row) for row in RNG.choice(list("abc"), (40, 4))]
    assert len(load_dataset(save(*rows), "1").y) == 40
    assert len(load_dataset(save("p,q,r,s", *rows), "1").y) == 40
    assert len(load_dataset(save(*rows), "1", header=True).y) == 39


@pytest.mark.parametrize(("header", "target"), [("0,1,2,3", "3"), ("400,402,404,kind", "kind")])
def test_numbers_can_be_names(header, target):
    data = load_dataset(save(header, *LINES), target)
    assert list(data.X) == header.split(",")[:3] and data.y.tolist() == CLASSES.tolist()


def test_keel_names_its_target():
    top = ["@relation tiny", "@attribute A integer [1, 999]", "@attribute B real[1.0,999.5]"]
    top += ["@attribute C real", "@attribute Class{positive, negative}", "@inputs A, B, C"]
    rows = [line.replace(",", ", ") for line in LINES]
    data = load_dataset(save(*top, "@outputs Class", "@data", *rows, name="tiny.dat"))
    assert list(data.X) == ["A", "B", "C"] and data.y.tolist() == CLASSES.tolist()
    assert data.X["A"].tolist() == NUMBERS[:, 0].tolist()


def test_keel_names_its_features_and_a_declared_level_is_no_missing_cell():
    top = ["@relation r", "@attribute A real", "@attribute B real", "@attribute C {NA, Pacific}"]
    top += ["@attribute Class {positive, negative}", "@inputs A, C", "@outputs Class", "@data"]
    regions = ["NA", "Pacific", "?"] * 22
    rows = map("{0[0]},{0[1]},{1},{2}".format, NUMBERS, regions, CLASSES)
    data = load_dataset(path := save(*top, *rows, name="tiny.dat"))
    assert list(data.X) == ["A", "C"]
    assert data.X["C"].astype(object).fillna("?").tolist() == regions
    resample_file(path, "out.parquet")
    assert pd.read_parquet("out.parquet")["B"][:66].tolist() == NUMBERS[:, 1].tolist()


@pytest.mark.parametrize("rule", ["-,-,-,-", "----,--, --- ,-----"])
def test_a_rule_of_dashes_under_the_header_is_no_row(rule):
    assert load_dataset(save("a,b,c,y", rule, *LINES), "y").y.tolist() == CLASSES.tolist()


def test_arff_is_read_as_scipy_reads_it():
    from scipy.io.arff import loadarff

    top = ["% It's simulated", "@RELATION r", "@ATTRIBUTE 'body mass' NUMERIC", ""]
    top += ["@attribute town {'a, b',c}", "@attribute ward {1,2,3}", "@attribute y {n,p}", "@DATA"]
    towns = ["'a, b'", "c"]
    rows = [f"{i * 7 % 31}.5,{towns[i % 2]},{i % 3 + 1},{'np'[i % 7 == 0]}" for i in range(40)]
    path = save(*top, *rows[:9], "% a note, isn't it", "?,c,1,n", *rows[9:], name="t.arff")
    data, expected = load_dataset(path), loadarff(path)[0]
    np.testing.assert_array_equal(data.X["body mass"], expected["body mass"])
    assert data.X["town"].tolist() == expected["town"].astype(str).tolist()
    assert resample_file(path, "out.csv").columns["ward"] == "category"
    assert pd.read_csv("out.csv")["town"][:41].tolist() == data.X["town"].tolist()


def test_sparse_arff_with_text_and_dates():
    top = ["@relation 'a: -F 1'", "@attribute n real % a note", "@attribute note string"]
    top += ['@attribute day date "yyyy-MM-dd"', "@attribute y {n,p}", "@data"]
    rows = ["{0 1.10, 1 'it\\'s é', 2 2024-01-31, 3 p}", "{1 b, 2 2024-02-01}"]
    data = load_dataset(save(*top, *rows))
    assert data.X.to_dict("list") == {
        "n": [1.1, 0],
        "note": ["it's é", "b"],
        "day": [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01")],
    }
    assert data.y.tolist() == ["p", "n"]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["@data", "1,q"], "q not found in nominal declaration"),
        (["@data", "1,n,50%"], "Bad @DATA instance"),
        (["@attribute bag relational", "@attribute a real", "@end bag", "@data"], "already in use"),
    ],
)
def test_a_wrong_arff_file_is_refused_by_name(lines, words):
    with pytest.raises(ValueError, match=f"ARFF or KEEL.*{words}"):
        load_dataset(save("@relation r", "@attribute a real", "@attribute y {n,p}", *lines))


@pytest.mark.parametrize(
    ("usual", "late", "stored"),
    [
        ("7", "2.5", 2.5),
        ("7", "00501", "00501"),
        ("0.5", "<1", "<1"),
        ("0.5", "1" * 17 + ".5", "1" * 17 + ".5"),
    ],
)
def test_a_cell_that_the_sample_lacks_is_not_changed(usual, late, stored, monkeypatch):
    monkeypatch.setattr("upwell.synthesis.summary._MOST_ROWS", 20)
    rows = [f"{usual},{i * 37 % 101},{int(i % 100 == 0)}" for i in range(3000)]
    save("a,b,y", *rows, f"{late},1,0")
    resample_file("in.csv", "out.parquet", "y")
    assert pq.read_table("out.parquet").to_pylist()[3000] == {"a": stored, "b": 1, "y": 0}


def test_a_mark_is_kept_and_named(capsys):
    rain = ["T" if i % 4 == 0 else f"{i * 13 % 50 / 10}" for i in range(80)]
    save("rain,y", *(f"{cell},{int(i % 10 < 1)}" for i, cell in enumerate(rain)))
    assert run(["resample", "in.csv", "-t", "y", "-o", "out.parquet", "--provenance"]) == 0
    assert "continuous (keeping 'T')" in capsys.readouterr().out
    out = pd.read_parquet("out.parquet")
    assert out.rain[:80].tolist() == rain and out.rain[80:].nunique() > 10
    assert (out.rain == "T").tolist() == [rain[row] == "T" for row in out.upwell_seed_row]


def test_text_that_a_spreadsheet_would_run_does_not_reach_a_text_file():
    frame = pd.DataFrame({"note": ["@bob hi (lol)", "-5", "+49 151"] * 10, "y": [0, 0, 1] * 10})
    frame.to_parquet("in.parquet")
    resample_file("in.parquet", "out.csv", "y")
    for formula in ("=1+1", "@SUM(A1)", "+cmd|' /C calc'!A0"):
        frame.replace("-5", formula).to_parquet("in.parquet")
        with pytest.raises(ValueError, match="run as a formula"):
            resample_file("in.parquet", "out.csv", "y")
        resample_file("in.parquet", "out.xlsx", "y")


def assert_read_whole(data):
    assert data.y.tolist() == CLASSES.tolist()
    assert data.X.to_numpy()[:, -3:].tolist() == (NUMBERS + np.array([0, 0.5, 0])).tolist()


@pytest.mark.parametrize(("separator", "end"), [(" ", " "), (",", ","), ("\t", "\t\t")])
@pytest.mark.parametrize("header", [[], ["a,b,c,y"]])
def test_a_separator_at_the_end_of_each_line_is_not_the_last_column(separator, end, header):
    lines = [line.replace(",", separator) + end for line in header + LINES]
    assert_read_whole(load_dataset(save(*lines), "last"))


def test_a_space_as_the_separator_stands_for_any_run_of_spaces_and_tabs():
    lines = [line.replace(",", "\t" * (1 + (i % 9 == 5))) for i, line in enumerate(LINES)]
    assert_read_whole(load_dataset(save(*lines), "last", separator=" "))
    assert load_dataset(save("a y", '"x\t  z" 1', "w \t0"), "y").X["a"][0] == "x\t  z"


@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_row_names_that_have_no_heading(separator):
    names = RNG.choice(5000, len(LINES), replace=False)
    lines = ['"a","b","c","y"', *(f'"{n}",{line}' for n, line in zip(names, LINES, strict=True))]
    path = save(*(line.replace(",", separator) for line in lines))
    assert_read_whole(load_dataset(path, "y"))
    assert resample_file(path, "out.csv", "y").columns["Unnamed: 0"].startswith("id")


def test_a_header_as_numpy_writes_it():
    np.savetxt("in.txt", np.c_[NUMBERS, CLASSES == "positive"], header="a b c y")
    assert load_dataset("in.txt", "y").X.to_dict("list") == dict(
        zip("abc", NUMBERS.T.tolist(), strict=True)
    )


def test_a_long_preamble_and_the_end_mark_of_dos():
    Path("in.csv").write_text("These are words about an export\n" * 70 + "a,b,c,y\n")
    with Path("in.csv").open("a") as file:
        file.write("\n".join([*LINES, "\x1a"]))
    assert_read_whole(load_dataset("in.csv", "y"))


def test_plain_ascii_is_not_called_windows_1252():
    rows = [f"{['None', 'Mild', 'Severe'][i % 3]},{'ab'[i % 7 == 0]}" for i in range(60)]
    assert resample_file(save("pain,y", *rows), "out.csv", "y").notes == []


def test_an_empty_text_differs_from_a_missing_cell():
    notes = ["", None, "x"] * 10
    pd.DataFrame({"note": notes, "y": [0, 0, 0, 0, 1] * 6}).to_parquet("in.parquet")
    resample_file("in.parquet", "out.csv", "y")
    options = pyarrow.csv.ConvertOptions(strings_can_be_null=True, quoted_strings_can_be_null=False)
    written = pyarrow.csv.read_csv("out.csv", convert_options=options)
    assert written["note"][:30].to_pylist() == notes


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "npz"])
def test_resampling_again_uses_the_real_rows_and_says_so_once(suffix):
    resample_file(save("a,b,c,y", *LINES), first := f"first.{suffix}", "y", provenance=True)
    with pytest.warns(UserWarning, match="54 rows are marked synthetic") as caught:
        done = resample_file(first, "again.csv", "y", provenance=True)
    assert len(caught) == 1 and done.counts == {"negative": 60, "positive": 6}
    assert list(pd.read_csv("again.csv")) == [*"abcy", "upwell_synthetic", "upwell_seed_row"]
    assert len(load_dataset(first, "y", all_real=True).y) == 120


def test_parents_without_the_flag_of_new_rows_are_refused():
    resample_file(save("a,b,c,y", *LINES), "out.csv", "y", provenance=True)
    pd.read_csv("out.csv").drop(columns="upwell_synthetic").sample(frac=1).to_csv("cut.csv")
    with pytest.raises(ValueError, match="'upwell_seed_row' shows"):
        load_dataset("cut.csv", "y")


def test_an_npz_of_pictures_has_their_domain():
    digits = load_digits()
    np.savez("pictures.npz", X=digits.images, y=digits.target)
    np.savez("rows.npz", X=digits.data, y=digits.target)
    assert [load_dataset(name).domain for name in ("pictures.npz", "rows.npz")] == ["image", "auto"]


@pytest.mark.parametrize("separator", [",", "\t", " "])
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r'"pipe of 5\""', 'pipe of 5"'),
        (r'"say \"hi\", twice"', 'say "hi", twice'),
        (r'"\"a\" in C:\\"', '"a" in C:\\'),
        (r'"C:\data\"', "C:\\data\\"),
        (r'"a \"" b"', r"a \" b"),
    ],
)
def test_quotes_that_spark_and_r_escape_with_a_backslash(written, meant, separator):
    rows = [('"x"', '"note"', '"y"')]
    rows += [(f"{i * 7 % 31}.5", '"ok"' if i % 3 else written, str(i % 5 // 4)) for i in range(30)]
    data = load_dataset(save(*map(separator.join, rows)), "y")
    assert data.X["note"].tolist() == [meant, "ok", "ok"] * 10


@pytest.mark.parametrize("row", ["{},{},{} % it's 5%, or so", "{}\t{}\t{}", "{},\t{} ,{}\t%"])
def test_arff_rows_with_comments_or_tabs(row):
    top = ["@relation r", "@attribute\ta\treal", "@attribute b string", "@attribute y {n,p} % {c}"]
    rows = [row.format(i * 7 % 31, "'5 %\toff'", "np"[i % 5 == 0]) for i in range(20)]
    data = load_dataset(save(*top, "@data", *rows, "{0\t3, 1 9%, 2 p} % sparse"))
    assert data.X["a"].tolist() == [*(i * 7 % 31 for i in range(20)), 3]
    assert data.X["b"].tolist() == ["5 %\toff"] * 20 + ["9%"]


@pytest.mark.parametrize("pattern", ["%Y-%m-%d %H:%M:%S UTC", "%d%b%Y:%H:%M:%S"])
def test_times_as_bigquery_and_sas_write_them(pattern):
    times = pd.to_datetime(1_700_000_000 + NUMBERS[:, 0] * 50_021, unit="s")
    table = pd.DataFrame({"at": times.strftime(pattern), "x": NUMBERS[:, 1], "y": CLASSES})
    table.to_csv("in.csv", index=False)
    assert load_dataset("in.csv", "y").X["at"].dt.tz_localize(None).tolist() == times.tolist()
    resample_file("in.csv", "out.csv", "y")
    new = pd.to_datetime(pd.read_csv("out.csv")["at"][len(times) :], format=pattern)
    assert new.between(times.min(), times.max()).all() and not new.isin(times).all()


def test_arff_is_read_as_it_declares_its_attributes():
    top = ["@relation r", "@attribute n numeric", "@attribute 'a day' date 'MM/dd/yyyy HH:mm'"]
    rows = ["007,'01/02/2024 08:05',NA", "012,'03/04/2024 09:00',p"]
    data = load_dataset(save(*top, "@attribute y {NA,p}", "@data", *rows))
    assert data.X["n"].tolist() == [7, 12] and data.X["a day"].dt.month.tolist() == [1, 3]
    assert data.y.tolist() == ["NA", "p"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("edit", ["{},".format, lambda line: line.replace(",", "  ")])
def test_arff_rows_as_weka_takes_them(edit, encoding):
    top = ["@relation r", *(f"@attribute {name} real" for name in "abc")]
    lines = [*top, "@attribute y {positive, negative}", "@data", *map(edit, LINES)]
    Path("in.arff").write_text("\n".join(lines), encoding)
    assert_read_whole(load_dataset("in.arff"))


@pytest.mark.parametrize(("count", "labels"), [(2, "ab"), (-2, "cd")])
def test_meka_names_its_labels(count, labels):
    top = [f"@relation 'r: -C {count}'", *(f"@attribute {name} {{0,1}}" for name in "abcd")]
    rows = (",".join(map(str, row)) for row in np.random.default_rng(0).integers(0, 2, (40, 4)))
    data = load_dataset(save(*top, "@data", *rows))
    assert list(data.y) == list(labels) and not set(data.X) & set(labels)


def test_a_header_as_numpy_writes_it_with_commas():
    np.savetxt("in.csv", np.c_[CLASSES == "positive", NUMBERS], delimiter=",", header="y,a,b,c")
    assert load_dataset("in.csv", "y").X.to_numpy().tolist() == NUMBERS.tolist()


def test_a_control_character_may_be_the_separator():
    path = save(*(line.replace(",", "\x01") for line in LINES))
    assert_read_whole(load_dataset(path, "last", separator="\x01"))


def test_a_time_at_the_end_of_a_line_is_no_libsvm_pair():
    rows = (f"{int(i % 9 == 0)},{i % 7},2024-01-{i % 28 + 1:02} 12:{i:02}" for i in range(40))
    assert load_dataset(save(*rows), "1").X["column 3"].dt.minute.tolist() == list(range(40))


def test_a_row_of_means_is_no_row():
    with pytest.raises(ValueError, match="totals"):
        load_dataset(save("a,b,c,y", *LINES, "Average,5.5,5,negative"), "y")


@pytest.mark.parametrize("separator", [",", ";", "|", "\t"])
@pytest.mark.parametrize("first", [0, 9000])
@pytest.mark.parametrize("cell", ['"Big" 3', '"a" or "b"', '""Big""', '"say "hi" now"', '"5"x'])
def test_a_quote_that_closes_before_its_cell_ends_is_text(cell, first, separator):
    notes = ["plain"] * first + [cell, "ok", '5" disk'] * 10
    rows = [(f"{i * 7 % 31}.5", note, str(i % 5 // 4)) for i, note in enumerate(notes)]
    data = load_dataset(save(*map(separator.join, [("x", "note", "y"), *rows])), "y")
    assert data.X["note"].tolist() == notes


@pytest.mark.parametrize("batch", [50, 10**6])
def test_such_a_quote_leaves_quoted_cells_alone(batch, monkeypatch):
    monkeypatch.setattr("upwell.files.source.BATCH_BYTES", batch)
    cells = {'"Big, old" 3': '"Big, old" 3', '"a,""b"" c\n""d"" e\n"': 'a,"b" c\n"d" e\n'}
    rows = [f"{cell},{i * 7 % 31}.5,{i % 5 // 4}" for i, cell in enumerate([*cells] * 15)]
    assert stored(save("note,x,y", *rows))[0]["note"].to_pylist() == [*cells.values()] * 15


@pytest.mark.parametrize("label", ["positive", "negative"])
@pytest.mark.parametrize("first", ["N/A,2.5,3", "None,2.5,3", "T,2.5,3", ",,3"])
def test_a_first_row_with_gaps_or_marks_is_data(first, label):
    data = load_dataset(save(f"{first},{label}", *LINES), "last")
    assert data.y.tolist() == [label, *CLASSES] and data.X["column 3"][0] == 3


@pytest.mark.parametrize("header", [[], ["id,name,day,x1,y"]])
def test_a_first_row_of_ids_and_dates_is_data(header):
    rows = [f"P{i},Name {i},2024-01-{i + 1:02},{i % 7}.5,{'ab'[i < 2]}" for i in range(30)]
    assert load_dataset(save(*header, *rows), "last").y.tolist() == ["b"] * 2 + ["a"] * 28


def test_a_header_found_by_position_may_name_a_class():
    assert list(load_dataset(save("a,b,c,positive", *LINES), "last").X) == ["a", "b", "c"]


@pytest.mark.parametrize("header", ["2019,2020,2021,class", "400,402,404,kind"])
def test_numbers_in_even_steps_beside_a_new_word_are_names(header):
    assert list(load_dataset(save(header, *LINES), "last").X) == header.split(",")[:3]


def test_other_numbers_beside_a_new_word_leave_doubt():
    path = save("125,250,500,deaf", *LINES)
    with pytest.raises(ValueError, match="--header or --no-header"):
        load_dataset(path, "last")
    assert len(load_dataset(path, "last", header=True).y) == len(LINES)
    assert load_dataset(path, "last", header=False).y[0] == "deaf"
