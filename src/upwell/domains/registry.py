"""The kinds of data that upwell knows. No other general module imports any one of them."""

from collections.abc import Collection
from typing import Any

from upwell.domains.images.domain import Images
from upwell.domains.spectra.domain import Spectra
from upwell.domains.table.domain import Tables
from upwell.domains.text.domain import Text
from upwell.synthesis.domain import Domain
from upwell.tables.table import Table

DOMAINS: list[Domain] = [
    Tables(),
    Text(),
    Images(),
    Spectra(),
]
"""Where several recognise the data, the last has it."""


def per_row_names() -> set[str]:
    """The names of the per-row values that any domain takes."""
    return {name for domain in DOMAINS for name in domain.per_row}


def domain_named(name: str | Domain) -> Domain | None:
    """The domain that a `domain=` parameter asks for, or None for "auto"."""
    if isinstance(name, Domain):
        return name
    known = {"auto": None} | {domain.name: domain for domain in DOMAINS}
    if not isinstance(name, str) or name not in known:
        raise ValueError(f"domain must be one of {', '.join(map(repr, known))}, not {name!r}.")
    return known[name]


def find_domain(X: Any, domain: str | Domain = "auto", per_row: Collection[str] = ()) -> Domain:
    """The `domain` asked for, or else the one that takes a `per_row` value or recognises `X`."""
    table, found = Table.open(X), domain_named(domain)
    found = found or next(
        each
        for each in reversed(DOMAINS)
        if set(each.per_row).intersection(per_row) or each.recognises(table)
    )
    found.check_table(table)
    return found
