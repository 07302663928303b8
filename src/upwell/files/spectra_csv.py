"""A spectrum as text with one line per channel.

SandiaSpecUtils would read channel numbers as keV, and drop the channels below 0 keV.
"""

import csv
import re
from itertools import zip_longest
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from upwell.files.spectra_records import Record

_MIN_CHANNELS = 8
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
_ENERGY = re.compile(r"energ|[km]ev", re.IGNORECASE)
_COUNTS = re.compile(r"count|cnt|data|impuls", re.IGNORECASE)
_RATE = re.compile(r"rate|cps|cpm|/ ?s|per.sec", re.IGNORECASE)


def read_channel_csv(path: Path) -> Record:
    """Read columns of counts, after channel numbers, energies, both or neither."""
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    lines = str(text or "").splitlines()
    try:
        rows = _split(lines)
    except csv.Error:
        rows = []
    start = next((i for i, (_, cells) in enumerate(rows) if _is_channel(cells)), len(rows))
    if len(rows) - start < _MIN_CHANNELS:
        raise ValueError(f"{path} is not a spectrum: it should have a line of numbers per channel.")

    # A column without a number anywhere, such as a note, is no part of the spectrum.
    width = len(rows[start][1])
    columns = zip_longest(*(cells for _, cells in rows[start:]), fillvalue="")
    used = [j for j, column in enumerate(columns) if any(map(_is_number, column))]
    for number, cells in rows[start:]:
        if len(cells) <= max(used) or not all(_is_number(cells[j]) for j in used):
            raise ValueError(
                f"{path}, line {number}: expected {len(used)} plain number(s) for a channel, "
                f"found {lines[number - 1][:60]!r}."
            )
    cells_of = np.array([[cells[j] for j in used] for _, cells in rows[start:]])
    table = np.char.replace(cells_of, ",", ".").astype(float)
    names = _names([cells for _, cells in rows[:start]], width, used)
    counts_at, edges = _columns(path, table, names)
    if grouped := _grouped_digits(cells_of[:, counts_at]):
        raise ValueError(
            f"{path}: the count {grouped!r} may hold a thousands separator or a decimal mark. "
            "Save the file without thousands separators."
        )
    preamble = "\n".join(lines[: rows[start][0] - 1])
    return Record(
        path, table[:, counts_at], edges, _time(preamble, "live"), _time(preamble, "real")
    )


def _split(lines: list[str]) -> list[tuple[int, list[str]]]:
    """The number and cells of each line that has any."""
    body = "".join(lines[len(lines) // 2 :][:_MIN_CHANNELS])
    delimiter = next((each for each in "\t;|," if each in body), " ")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row if cell.strip()]) for row in reader]
    return [(number, cells) for number, cells in rows if cells and not cells[0].startswith("$")]


def _is_number(cell: str) -> bool:
    return re.fullmatch(_NUMBER, cell) is not None


def _is_channel(cells: list[str]) -> bool:
    """Lines such as "Live time, 60" come before the channels, and begin with a word."""
    return any(map(_is_number, cells)) and not re.fullmatch(r"\D{4,}|[#\[].*", cells[0])


def _names(above: list[list[str]], width: int, used: list[int]) -> list[str]:
    """The columns' names, with their units if those have a line of their own."""
    header = [cells for cells in above[-2:] if not any(map(_is_number, cells))]
    full = [cells for cells in header if len(cells) == width]
    return [" ".join(cells[j] for cells in full if j < width) for j in used]


def _grouped_digits(cells: NDArray[np.str_]) -> str | None:
    """A cell such as 1,234 in a column whose small values are all whole."""
    marked = [str(cell) for cell in cells if re.search("[.,]", cell)]
    grouped = all(re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell) for cell in marked)
    return marked[0] if marked and grouped else None


def _columns(
    path: Path, table: NDArray[np.float64], names: list[str]
) -> tuple[int, NDArray[np.float64] | None]:
    """Which column holds the counts, and the edges in keV if a column holds energies."""
    if table.shape[1] == 1:
        return 0, None
    steps = np.diff(table, axis=0)
    axes = [i for i in range(table.shape[1]) if (steps[:, i] > 0).all()]
    others = [i for i in range(table.shape[1]) if i not in axes and not _RATE.search(names[i])]
    counts = [i for i in others if _COUNTS.search(names[i])] or others
    if len(counts) != 1 or not axes:
        raise ValueError(
            f"{path}: cannot tell which column holds the counts. A spectrum has rising channel "
            "numbers or energies, and one column of counts (not rates)."
        )
    energies = [i for i in axes if _ENERGY.search(names[i])]
    energies += [i for i in axes if not names[i] and (table[:, i] % 1 != 0).any()]
    if not energies:
        gaps = np.flatnonzero(steps[:, axes[0]] != steps[:, axes[0]].min())
        if len(gaps):
            raise ValueError(f"{path}: channels are missing after {table[gaps[0], axes[0]]:g}.")
        return counts[0], None
    name, energy = names[energies[0]].lower(), table[:, energies[0]]
    edges = np.append(energy, 2 * energy[-1] - energy[-2])
    if re.search("cent|mid", name):
        edges -= np.gradient(edges) / 2
    return counts[0], edges * (1000 if "mev" in name else 1)


def _time(preamble: str, which: str) -> float:
    pattern = rf"{which}[ _]?time\W*(?:s|secs?|seconds)?\W*({_NUMBER}) ?(?:s|secs?|seconds)?\W*$"
    found = re.search(pattern, preamble, re.IGNORECASE | re.MULTILINE)
    return (float(found[1].replace(",", ".")) or np.nan) if found else np.nan
