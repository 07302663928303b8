import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from upwell.models.rare.newton import BEST_CUTS, RANDOM_CUTS


@pytest.fixture(scope="session")
def mixed():
    """A simulated frame with every kind of column. Its 30 rare rows lie together."""
    rng, rows = np.random.default_rng(0), 1200
    label = np.where((np.arange(rows) >= 500) & (np.arange(rows) < 530), "fraud", "fine")
    days = rng.integers(0, 700, rows)
    return pd.DataFrame(
        {
            "amount": rng.normal(size=rows) + (label == "fraud"),
            "single": rng.normal(size=rows).astype(np.float32),
            "visits": pd.Series(rng.integers(0, 90, rows), dtype="Int32").mask(days % 5 == 0),
            "huge": 2**60 + rng.integers(0, 10**6, rows),
            "flag": rng.random(rows) < 0.4,
            "colour": pd.Categorical(rng.choice(["red", "green", "blue"], rows)),
            "label": label,
            "price": [Decimal(int(cents)).scaleb(-2) for cents in rng.integers(0, 10**5, rows)],
            "day": [dt.date(2023, 1, 1) + dt.timedelta(int(day)) for day in days],
            "seen": pd.to_datetime(days + 19_000, unit="D").tz_localize("Europe/Paris"),
            "town": pd.array(rng.choice(["Oslo", "Łódź", None], rows), "string"),
            "customer_id": rng.permutation(10 * rows)[:rows],
            "remark": pd.array([f"remark {row}" for row in range(rows)], "string"),
        }
    )


@pytest.fixture(scope="session")
def weighted(mixed):
    """The same with weights, some of them 0, and groups."""
    rng = np.random.default_rng(1)
    weights = rng.uniform(0.5, 2, len(mixed)).round(3) * (rng.random(len(mixed)) > 0.05)
    return mixed.assign(weight=weights, site=rng.integers(0, 200, len(mixed)))


@pytest.fixture
def low_row_limit(monkeypatch):
    """RareClassifier samples tables of over 400 rows, and grows few trees."""
    monkeypatch.setattr("upwell.models.rare.sampling.MOST_ROWS", 400)
    monkeypatch.setattr("upwell.models.rare.trees._FOREST_TREES", 6)
    for boosting in (RANDOM_CUTS, BEST_CUTS):
        monkeypatch.setitem(vars(boosting), "rounds", 6)
