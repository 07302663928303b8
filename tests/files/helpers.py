"""A simulated table, and ways to write and read it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from upwell.cli.app import run
from upwell.files.formats import open_source, write_table
from upwell.files.reading import Reading
from upwell.files.source import SYNTHETIC, Source

ROWS = 100


def frame(**columns):
    a, b = np.random.default_rng(0).normal(size=(2, ROWS))
    return pd.DataFrame({"a": a, "b": b, "y": (np.arange(ROWS) >= 88).astype(int), **columns})


def table(**columns):
    return pa.table({name: cells.to_numpy() for name, cells in frame().items()} | columns)


def resample(source, output, *options):
    assert run(["resample", source, "-t", "y", "-o", output, "-q", *options]) == 0


def stored(path):
    """A file's rows, and which of them it marks as synthetic."""
    with open_source(Path(path), Reading(), "y") as source:
        rows = pa.concat_tables(source.batches())
    if SYNTHETIC not in rows.column_names:
        return rows, None
    return rows.drop_columns(SYNTHETIC), np.array(rows[SYNTHETIC])


def write(path, rows, real_rows=0):
    source = Source("parquet", rows.schema, lambda: [rows])
    batches = [rows.slice(start, 30) for start in range(0, len(rows), 30)]
    write_table(Path(path), Path(path).suffix[1:], batches, source, real_rows)
