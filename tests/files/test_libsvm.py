"""libsvm files."""

import bz2
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from upwell import load_dataset
from upwell.cli.app import run
from upwell.files.formats import open_source, write_table
from upwell.files.reading import Reading

from .helpers import ROWS, frame, resample, table, write


def test_libsvm_keeps_indices_digits_queries_and_comments():
    lines = ["1 qid:3 2:0.30000000000000004 900000:-1e-7 # doc 1\n", "-1 qid:4\n"]
    Path("in.bz2").write_bytes(bz2.compress("".join(["# About\n", *lines]).encode()))
    with open_source(Path("in.bz2"), Reading(), None) as source:
        assert source.array.gather(*source.batches()).shape == (2, 900_000)
        write_table(Path("out"), "libsvm", source.batches(), source, real_rows=1)
    assert Path("out").read_text() == lines[0] + "-1 qid:4 # upwell_synthetic\n"


def test_wide_libsvm_stays_sparse_in_every_command(capsys):
    X = scipy.sparse.random(
        ROWS, 200_000, density=1e-4, format="csr", random_state=np.random.default_rng(0)
    ).ceil()
    dump_svmlight_file(X, frame()["y"], "in.txt")
    assert run(["resample", "in.txt", "-o", "out.libsvm"]) == 0
    assert len(capsys.readouterr().out) < 2000
    out, y = load_svmlight_file("out.libsvm", n_features=X.shape[1], zero_based=True)
    assert (out[:ROWS] != X).nnz == 0 and y.sum() == 88 and out.nnz < 4 * X.nnz
    assert run(["diagnose", "in.txt"]) == 0
    assert run(["compare", "in.txt", "--method", "pca", "--jobs", "1"]) == 0


def test_libsvm_to_and_from_columns():
    frame().to_parquet("in.parquet")
    resample("in.parquet", "out.libsvm", "--provenance")
    X, y = load_svmlight_file("out.libsvm")
    np.testing.assert_array_equal(np.c_[X.toarray(), y][:ROWS], frame())
    resample("out.libsvm", "out.parquet")
    np.testing.assert_array_equal(pd.read_parquet("out.parquet")[:ROWS], frame())
    resample("out.libsvm", "out.npz")
    np.testing.assert_array_equal(np.load("out.npz")["X"][:ROWS], frame()[["a", "b"]])
    with pytest.raises(ValueError, match="'note' holds string, which libsvm cannot"):
        write("other.libsvm", table(note=["a"] * ROWS))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("sizes", ["", "21 3 2\n"])
def test_several_labels_after_a_row_that_has_none(sizes, encoding):
    rows = "".join(f"{'0,1' if i % 4 else 0} 1:{i % 7} 2:.5\n" for i in range(20))
    Path("in.txt").write_text(f"{sizes} 1:4 2:3\n{rows}", encoding)
    data = load_dataset("in.txt")
    assert data.X.shape == (21, 2) and data.y.sum().tolist() == [20, 15]


@pytest.mark.parametrize("label", ["spam", "1:0.5"])
def test_labels_that_libsvm_lacks_are_not_read_as_csv(label):
    Path("in.txt").write_text(f"{label} 1:4 2:3\n" * 9)
    with pytest.raises(ValueError, match="libsvm"):
        load_dataset("in.txt", "1")
