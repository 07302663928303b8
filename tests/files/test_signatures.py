"""Formats that are not read are refused by name."""

import bz2
import json
import lzma
import pickle
import sqlite3
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from PIL import Image

from upwell import load_dataset
from upwell.files.reading import Reading
from upwell.files.signatures import input_format

from .helpers import frame, stored


def to_sqlite(rows, path):
    with closing(sqlite3.connect(path)) as database:
        rows.to_sql("rows", database)


def to_tar(rows, path):
    rows.to_csv("rows.csv")
    with tarfile.open(path, "w") as archive:
        archive.add("rows.csv")


def to_zip(rows, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("rows.csv", rows.to_csv())


def raw(content):
    return lambda rows, path: path.write_bytes(content)


@pytest.mark.parametrize(
    ("words", "save"),
    [
        ("MATLAB", lambda rows, path: scipy.io.savemat(path, {"X": rows.to_numpy()})),
        ("Stata", lambda rows, path: rows.to_stata(path)),
        ("Stata", lambda rows, path: rows.to_stata(path, version=118)),
        ("ORC", pd.DataFrame.to_orc),
        ("Feather", pd.DataFrame.to_feather),
        ("JSON", pd.DataFrame.to_json),
        ("JSON", lambda rows, path: rows.to_json(path, orient="values")),
        ("JSON", lambda rows, path: rows.to_json(path, orient="records", lines=True)),
        ("JSON", lambda rows, path: path.write_text(json.dumps(rows.to_dict("records"), indent=1))),
        ("XML", pd.DataFrame.to_xml),
        ("HTML", pd.DataFrame.to_html),
        *(("pickle", raw(pickle.dumps(frame(), protocol))) for protocol in range(6)),
        ("joblib", joblib.dump),
        ("joblib", lambda rows, path: joblib.dump(rows, path, compress=3)),
        ("sqlite", to_sqlite),
        ("tar", to_tar),
        ("zip", to_zip),
        ("xz", raw(lzma.compress(b"a,y\n"))),
        ("bzip2", raw(bz2.compress(b"a,y\n"))),
        ("HDF5", raw(b"\x89HDF\r\n\x1a\n\0")),
        ("image/jpeg", lambda rows, path: Image.new("L", (4, 4)).save(path, "JPEG")),
        ("binary", raw(frame().to_numpy().tobytes())),
        ("binary", raw(np.arange(500).tobytes())),
    ],
)
def test_other_formats_are_refused_by_name(words, save):
    save(frame(), Path("in.csv"))
    with pytest.raises(ValueError, match=f"The input is .*{words}"):
        stored("in.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("first", ["ORC", "BMI", "[mg]", "<5", "{a}", "x", "Жар", "1 12:30"])
def test_text_is_not_taken_for_another_format(first, encoding):
    Path("in").write_text(f"{first},y\n" + "1.5,a\n" * 20, encoding)
    assert input_format(Path("in"), Reading()) == "csv"


@pytest.mark.parametrize(
    "lines",
    [
        [
            "% A note",
            "@relation r",
            "@attribute a real",
            "@attribute y {0,1}",
            "@data",
            "5,0",
            "7,1",
        ],
        ["0 1:5", "1 1:7"],
    ],
    ids=["arff", "libsvm"],
)
def test_lines_may_end_in_a_carriage_return(lines):
    Path("in.txt").write_text("\r".join(lines), newline="")
    assert load_dataset("in.txt").y.tolist() == [0, 1]


@pytest.mark.parametrize("name", ["in.csv", "in.libsvm", "in.arff"])
def test_an_empty_file_is_called_that(name):
    Path(name).write_text("\n")
    with pytest.raises(ValueError, match="The file is empty"):
        load_dataset(name)


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ("Vowpal Wabbit", "{y} | price:.{i} sqft:0.25 2006"),
        ("Vowpal Wabbit", "{y} 2.0 'house{i}|size rooms:{i} |place leeds"),
        ("Vowpal Wabbit", "-{y} |text the cat sat {i} times"),
        ("Vowpal Wabbit", "{y} | 3:{i} 17:0.5"),
        ("Vowpal Wabbit", "1:0.5 2:{y} |f a{i} b"),
        ("libffm", "{y} 0:{i}:1 1:77:0.5 2:12:1e-3"),
        ("libffm", "{y}\t10:12:13\t11:{i}:1"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_other_sparse_text_is_refused_by_name(words, line, newline):
    Path("in").write_text(
        "".join(line.format(y=i % 2, i=i) + "\n" for i in range(9)), newline=newline
    )
    with pytest.raises(ValueError, match=f"The input is .*{words}.*--separator"):
        stored("in")
    assert input_format(Path("in"), Reading(separator="|")) == "csv"


@pytest.mark.parametrize(
    "line",
    [
        "{i} | 12:30 | a",
        "{i}|New York ref:7|a",
        "{i} |w{i} x |a",
        "{i} | a b | 5",
        "{i} 8:30:0{i} 09:15:00.5",
    ],
)
def test_bars_and_times_in_a_table_are_no_sparse_text(line):
    Path("in").write_text("".join(line.format(i=i) + "\n" for i in range(9)))
    assert input_format(Path("in"), Reading()) == "csv"
