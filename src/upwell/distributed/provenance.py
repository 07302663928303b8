"""The guard that keeps upwell's own rows from becoming parents."""

from collections.abc import Hashable, Iterable

from upwell.files.source import SEED_ROW, SYNTHETIC


def refuse_resampled(columns: Iterable[Hashable]) -> None:
    for name in columns:
        if str(name).lower() in (SYNTHETIC, SEED_ROW):
            raise ValueError(
                f"The column {name!r} shows that this table was resampled. Keep the rows where "
                f"{SYNTHETIC} is false, and drop that column and {SEED_ROW}."
            )
