"""A spectrum as text, a line per channel. SandiaSpecUtils would read channel numbers as keV."""

import re
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa

from upwell.files.dialect import Dialect
from upwell.files.spectra_records import Record
from upwell.runtime.types import Floats
from upwell.tables.notations.inference import MISSING
from upwell.tables.notations.numerals import guess_numbers

_MIN_CHANNELS = 8
_RATE = r"rate|cps|cpm|/ ?s|per.sec"
_TIME = r"(?im){}[ _]?time\W*(?:s|secs?|seconds)?\W*(\d[\d.,eE+]*?) ?(?:s|secs?|seconds)?\W*$"


def read_channel_csv(path: Path) -> Record:
    """Read a column of counts, beside channel numbers, energies, both or neither."""
    try:
        rows = ([*filter(None, map(str.strip, row))] for row in Dialect.detect(path).rows(path))
        return _spectrum(path, {i: r for i, r in enumerate(rows, 1) if r and r[0][0] != "$"})
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _spectrum(path: Path, rows: dict[int, list[str]]) -> Record:
    start = next((i for i, row in enumerate(rows.values()) if _is_channel(row)), len(rows))
    above, body = [*rows.values()][:start], [*rows.values()][start:]
    if len(body) < _MIN_CHANNELS:
        raise ValueError("not a spectrum, which has a line of numbers per channel.")
    # Names and units may have a line each. A column without numbers is a note.
    worded = [row for row in above[-2:] if not _has_number(row)]
    header = [row for row in worded if len(row) == len(body[0])]
    columns = [
        column
        for column in zip_longest(*header, *body, fillvalue="")
        if _has_number(cell.replace(" ", "") for cell in column)
    ]
    table = np.array([_numbers(list(column[len(header) :])) for column in columns])
    for i in np.flatnonzero(~np.isfinite(table).all(axis=0))[:1]:
        raise ValueError(f"line {[*rows][start + i]} needs {len(table)} number(s): {body[i]}.")
    names = [" ".join(column[: len(header)]).lower() for column in columns]
    preamble = "\n".join(map(" ".join, above))
    times = [re.search(_TIME.format(which), preamble) for which in ("live", "real")]
    live, real = (float(t[1].replace(",", ".")) or np.nan if t else np.nan for t in times)
    return Record(path, *_counts_and_edges(table, names), live, real)


def _is_channel(row: list[str]) -> bool:
    """Lines such as "Live time, 60" come before the channels, and begin with a word."""
    worded = re.fullmatch(r"\D{4,}|[#\[].*", row[0]) and row[0] not in MISSING
    return not worded and _has_number(row)


def _has_number(cells: Iterable[str]) -> bool:
    return any(re.fullmatch(r"[-+−]?[.,]?\d[-+\d.,eE]*", cell) for cell in cells)


def _numbers(cells: list[str]) -> Floats:
    readings = [each.values(pa.array(cells)) for each in guess_numbers(cells, ".,", padded=True)]
    fitting = [np.array(each, float) for each in sorted(readings, key=lambda r: r.null_count)]
    if not np.isfinite(fitting[1]).all() or not (differ := fitting[0] != fitting[1]).any():
        return fitting[0]
    # Energies such as 1.237 rise either way, and are the smaller numbers.
    if not (rising := [each for each in fitting if (np.diff(each) > 0).all()]):
        raise ValueError(f"{cells[differ.argmax()]!r} may have thousands marks. Remove them.")
    return min(rising, key=np.sum)


def _counts_and_edges(table: Floats, names: list[str]) -> tuple[Floats, Floats | None]:
    steps = np.diff(table)
    if len(table) == 1 and (steps != 1).any():
        return table[0], None
    axes = [j for j in range(len(table)) if (steps[j] > 0).all()]
    others = [j for j, name in enumerate(names) if j not in axes and not re.search(_RATE, name)]
    counts = [j for j in others if re.search("count|cnt|data|impuls", names[j])] or others
    if len(counts) != 1 or not axes:
        raise ValueError("cannot tell which column has the counts (not rates) of rising channels.")
    energies = [j for j in axes if re.search("energ|[km]ev", names[j])]
    energies += [j for j in axes if not names[j] and (table[j] % 1).any()]
    if not energies:
        for gap in np.flatnonzero(steps[axes[0]] != steps[axes[0]].min())[:1]:
            raise ValueError(f"channels are missing after {table[axes[0], gap]:g}.")
        return table[counts[0]], None
    name, energy = names[energies[0]], table[energies[0]]
    edges = np.append(energy, 2 * energy[-1] - energy[-2])
    edges -= np.gradient(edges) / 2 if re.search("cent|mid", name) else 0
    return table[counts[0]], edges * (1000 if "mev" in name else 1)
