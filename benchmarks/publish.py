"""Write the manual's tables and the README's picture from the files in benchmarks/results.

    python benchmarks/publish.py

A page asks for a section's tables by the lines `<!--section-->` and `<!--end-->`.
"""

import re
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from result_files import RESULTS, read_results
from studies import FORMATS, HEADLINE_METHODS, LABELS, SECTIONS, SET_ASIDE, Table

ROOT = Path(__file__).parents[1]
PAGES = ("README.md", "docs/results.md", "docs/speed.md")
PICTURE = ROOT / "docs/img/scores.png"
SECTION = re.compile(r"<!--(\w+)-->\n.*?<!--end-->", re.DOTALL)


def selected(study: str, only: dict[str, list]) -> pd.DataFrame:
    """The study's rows that have the given values, in the order of those values."""
    rows = read_results(study)
    for column, values in reversed(only.items()):
        groups = rows.groupby(rows[column].astype(str))
        rows = pd.concat(groups.get_group(str(value)) for value in values)
    return rows


def markdown(table: Table) -> str:
    rows = selected(table.study, table.only)
    keys, values = table.rows.split(), table.values.split(", ")
    cells = rows[keys].map(lambda key: f"{key:,}" if isinstance(key, int) else str(key))
    cells = cells.replace(LABELS)
    for column in values:
        form = FORMATS.get(column, ",d" if rows[column].dtype == "int64" else table.form)
        cells[column] = [
            f"{x:{form}}".replace("-", "−") if pd.notna(x) else "" for x in rows[column]
        ]
    if table.across:
        cells = cells.set_index(keys)
        order = cells.index.unique()
        names = (
            rows[table.across].map("m = {}".format) if table.across == "m" else rows[table.across]
        )
        cells = cells.assign(across=names.to_numpy())
        wide = {name: part[table.values] for name, part in cells.groupby("across", sort=False)}
        cells = pd.DataFrame(wide, order).fillna("").reset_index()
    if len(keys) > 1:
        cells[keys[0]] = cells[keys[0]].mask(cells[keys[0]] == cells[keys[0]].shift(), "")

    lines = [[heading(name) for name in cells], *cells.to_numpy()]
    lines = [f"| {' | '.join(line)} |".replace("  ", " ") for line in lines]
    lines.insert(1, "|---" * len(keys) + "|--:" * (cells.shape[1] - len(keys)) + "|")
    counts = sorted({rows["trials"].min(), rows["trials"].max()})
    trials = " to ".join(map("{:,}".format, counts)) + (" trial" if counts == [1] else " trials")
    source = f"`python benchmarks/{table.command}`, {trials}."
    return "\n\n".join([table.caption, "\n".join(lines), source])


def heading(name: object) -> str:
    if isinstance(name, int):
        return f"{name:,}"
    text = str(name)
    if text.split()[0] == "m":
        return text
    return LABELS.get(text) or text[0].upper() + text[1:].replace("_", " ")


def filled(page: str) -> str:
    """The page with its sections up to date. A study that has no file yet is left out."""

    def section(match: re.Match) -> str:
        tables = [one for one in SECTIONS[match[1]] if (RESULTS / f"{one.study}.csv").exists()]
        texts = [markdown(table).rpartition("\n\n") for table in tables]
        # Tables in a row that one run made name it once, after the last.
        following = [source for _, _, source in texts[1:]] + [""]
        parts = [
            table if source == later else table + gap + source
            for (table, gap, source), later in zip(texts, following, strict=False)
        ]
        return "\n\n".join([f"<!--{match[1]}-->", *parts, "<!--end-->"])

    return SECTION.sub(section, page)


def plotted() -> pd.DataFrame:
    return selected("real_scale", {"method": HEADLINE_METHODS, "m": [1, 2, 5, 20, 100]} | SET_ASIDE)


def draw() -> None:
    rows, figure = plotted(), Figure(figsize=(8, 3.2), layout="constrained")
    for ax, metric in zip(figure.subplots(1, 2), ("average_precision", "recall"), strict=True):
        for (method, line), marker in zip(rows.groupby("method", sort=False), "os^v", strict=True):
            width = 2.5 if method == "RareClassifier" else 1
            ax.semilogx(line["m"].astype(int), line[metric], marker=marker, lw=width, label=method)
        ax.set_xticks(line["m"].astype(int), line["m"].astype(str))
        ax.set(title=heading(metric), xlabel="Minority rows in training")
        ax.minorticks_off()
        ax.grid(color="0.92")
        ax.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    # The picture carries its data, so that a test can tell when it is out of date.
    figure.savefig(PICTURE, dpi=110, metadata={"Description": rows.to_json(orient="values")})


if __name__ == "__main__":
    for name in PAGES:
        (ROOT / name).write_text(filled((ROOT / name).read_text("utf-8")), "utf-8")
    draw()
