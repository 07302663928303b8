"""The search finds the rules that were planted, and no others."""

import numpy as np
import pandas as pd
import pytest

from upwell import Oversampler

from .planting import (
    PLANTS,
    START,
    M,
    N,
    Y,
    balance,
    days,
    decides,
    duration,
    money,
    near,
    never_meet,
    new_rows,
    order,
    own_range,
    planted,
    product,
    step,
    total,
    words,
)


@pytest.mark.parametrize("dirty", [0, 3])
@pytest.mark.parametrize("plant", PLANTS)
def test_each_kind_of_rule_is_found_and_kept(plant, dirty):
    X, kept = planted([plant], 0, dirty)
    new, sampler = new_rows(X, spread=2)
    assert kept(new).all(), sampler.rules_
    assert sampler.rules_ and not any(
        "signal" in rule or "noise" in rule for rule in sampler.rules_
    )
    # The rules are kept by new values, and not by copying the parents.
    linked = new.drop(columns=["signal", "noise"]).drop_duplicates()
    assert len(linked) > M or plant in (decides, never_meet)
    assert new.dtypes.equals(X.dtypes)


@pytest.mark.parametrize("plant", [balance, product, order, decides, own_range, duration])
def test_missing_cells_neither_hide_a_rule_nor_are_filled(plant):
    X, kept = planted([plant], 1)
    X["p0 a"] = X["p0 a"].where(np.arange(N) % 7 > 0)
    new, sampler = new_rows(X, spread=2)
    assert kept(new).all()
    assert np.array_equal(new["p0 a"].isna(), X["p0 a"].isna()[sampler.seed_indices_[N:]])


def test_a_few_dirty_saturdays_do_not_make_a_working_day():
    X = pd.DataFrame({"day": pd.bdate_range(START, periods=N)}).sample(N, random_state=0)
    X.iloc[-4:, 0] = pd.date_range(START, periods=4, freq="9W-SAT")
    assert (new_rows(X)[0].day.dt.day_of_week < 5).all()


def test_a_level_limits_a_number_of_few_values():
    rng, y = np.random.default_rng(0), np.arange(N) < 25
    beds = rng.integers(1, 6, N)
    X = pd.DataFrame({"beds": beds, "baths": np.minimum(rng.integers(2, 14, N), 3 * beds) / 4})
    new, _ = new_rows(X.assign(noise=rng.normal(size=N)), y)
    assert (new.baths <= 0.75 * new.beds).all()


def test_formulas_lead_the_list_and_what_they_imply_ends_it():
    a, b = 5 * np.random.default_rng(0).integers(1, 300, (2, N))
    rules = new_rows(pd.DataFrame({"a": a, "b": b, "total": a + b}))[1].rules_
    assert rules[:2] == ["total = a + b", "a is a multiple of 5"] and "< total" in rules[-1]


def test_the_search_can_be_turned_off():
    X, kept = planted([total, step], 0)
    new, sampler = new_rows(X, find_rules=False)
    assert sampler.rules_ == [] and kept(new).mean() < 0.5


def test_independent_columns_get_no_rule():
    found = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(
            {"low": rng.random(N), "high": rng.random(N) + 0.95, "far": money(rng) + 9}
        )
        X = X.assign(
            kind=words(rng, 4), town=words(rng, 50), count=rng.poisson(2, N), day=days(rng)
        )
        X = X.assign(debt=money(rng) * (rng.random(N) < 0.2), flag=rng.random(N) < 0.03)
        copies = rng.integers(0, N, N) if seed % 2 else np.arange(N)
        found += bool(
            Oversampler(random_state=0).fit(X.iloc[copies], Y[copies] | (copies < 20)).rules_
        )
    assert found <= 1


def test_the_ends_of_a_wide_table_are_searched():
    X = np.random.default_rng(0).normal(size=(N, 3000))
    X[:, 0], X[:, -1] = X[:, 1] + X[:, 2], X[:, -2] * X[:, -3]
    new, sampler = new_rows(X)
    assert len(sampler.rules_) == 2
    assert (
        near(new[:, 0], new[:, 1] + new[:, 2]).all()
        and near(new[:, -1], new[:, -2] * new[:, -3]).all()
    )


def test_pictures_are_not_searched():
    X = np.random.default_rng(0).random((N, 6, 6))
    X[:, 0, 0] = X[:, 0, 1] + X[:, 0, 2]
    assert new_rows(X, domain="table")[1].rules_ and not new_rows(X, domain="image")[1].rules_


@pytest.mark.parametrize("seed", range(8))
def test_an_invoice_keeps_its_exact_sum_beside_a_rounded_tax(seed):
    rng = np.random.default_rng(seed)
    count, price = rng.integers(1, 12, N), rng.integers(2, 200, N) + 0.99
    X = pd.DataFrame({"count": count, "price": price, "net": (count * price).round(2)})
    X = X.assign(tax=(0.19 * X.net).round(2), post=rng.choice([0, 4.5, 9], N))
    X = X.assign(gross=(X.net + X.tax + X.post).round(2))
    new, sampler = new_rows(X[rng.permutation(X.columns)])
    assert near(new.gross, new.net + new.tax + new.post).all()
    assert near(new.tax, 0.19 * new.net, 0.005001).all()
    assert not any("to rounding" in rule for rule in sampler.rules_)


def test_a_fee_follows_from_its_amount():
    amount = 500 * np.random.default_rng(0).integers(2, 80, N)
    X = pd.DataFrame({"fee": (0.015 * amount).round(2), "amount": amount})
    assert new_rows(X)[1].rules_[0] == "fee = 0.015 * amount"


def test_pairs_are_kept_among_many_columns_of_levels():
    rng = np.random.default_rng(0)
    first, second = rng.integers(0, 3, (2, N, 40))
    second[(first == 0) & (second == 1)] = 2
    new, _ = new_rows(np.hstack([first, second]), spread=2)
    assert not ((new[:, :40] == 0) & (new[:, 40:] == 1)).any()


def test_a_rounded_ratio_is_computed_from_its_terms_and_not_they_from_it():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        loan, income = 100 * rng.integers(10, 400, N), rng.lognormal(11, 0.5, N).round(-3)
        held = rng.poisson(9, N) + 1
        X = pd.DataFrame({"loan": loan, "income": income, "ratio": (loan / income).round(3)})
        X = X.assign(held=held, used=rng.binomial(held, 0.6))
        X = X.assign(percent=(100 * X.used / X.held).round(1))
        X.loc[N - 3 :, "used"] += 1  # dirty rows
        new, _ = new_rows(X)
        assert near(new.ratio, new.loan / new.income, 0.000501).all()
        assert near(new.percent, 100 * new.used / new.held, 0.0501).all()


def test_narrow_bands_of_a_number_are_kept_in_the_middle_too():
    score = np.random.default_rng(0).integers(0, 800, N)
    X = pd.DataFrame({"score": score, "grade": [f"grade {each // 50}" for each in score]})
    new, _ = new_rows(X)
    assert (new.score // 50 == new.grade.str[6:].astype(int)).all()


def test_a_dirty_row_does_not_open_the_gap_between_two_levels():
    rng = np.random.default_rng(0)
    running = Y | (rng.random(N) < 0.5)
    speed = np.where(running, rng.integers(1500, 4000, N), rng.integers(600, 900, N))
    speed[Y] = rng.integers(1500, 1900, M)
    running[-1], speed[-1] = True, 895
    new, _ = new_rows(pd.DataFrame({"state": np.where(running, "run", "idle"), "speed": speed}))
    assert ((new.state == "run") == (new.speed >= 1500)).all()


def test_a_dirty_row_just_inside_the_next_band_does_not_widen_its_own():
    score = np.random.default_rng(0).integers(0, 350, N)
    score[Y], score[-1] = np.arange(90, 100), 106
    grade = np.append(score[:-1], 99) // 50
    new, _ = new_rows(pd.DataFrame({"score": score, "grade": [f"grade {k}" for k in grade]}))
    assert (new.score // 50 == new.grade.str[6:].astype(int)).all()


def test_a_row_that_is_often_repeated_is_not_mixed_with_others():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.integers(0, 5, N) * 1.0, "a": money(rng), "b": money(rng)})
    X = X.assign(total=(X.a + X.b).round(2))
    X.iloc[M // 2 : N // 4] = [2.5, 60.0, 70.0, 130.0]  # as when gaps are filled with means
    new, _ = new_rows(X)
    assert (new.a[new["size"] == 2.5] == 60).all() and new.a.nunique() > 5 * M


def test_a_ratio_is_found_among_correlated_counts():
    rng = np.random.default_rng(0)
    size = rng.lognormal(3, 1, (N, 1))
    X = pd.DataFrame(1 + rng.poisson(size * rng.uniform(1, 9, 30))).add_prefix("count ")
    X["ratio"] = (X["count 3"] / X["count 17"]).round(2)
    new, _ = new_rows(X)
    assert near(new.ratio, new["count 3"] / new["count 17"], 0.005001).all()


def test_a_rounded_formula_is_found_in_32_bits_beside_large_values():
    effort = np.random.default_rng(0).lognormal(8, 2, N)
    X = np.column_stack([effort.round(2), (effort / 18).round(2)]).astype(np.float32)
    new, _ = new_rows(X)
    np.testing.assert_allclose(new[:, 1], new[:, 0] / 18, rtol=1e-6, atol=0.006)


def test_a_repeated_number_without_decimals_decides_another():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 2))[rng.integers(0, 30, N)]
    new, _ = new_rows(np.column_stack([X, rng.normal(size=N)]))
    assert {*map(tuple, new[:, :2])} <= {*map(tuple, X)}


def test_the_empty_corners_of_correlated_scales_stay_empty():
    rng, y = np.random.default_rng(0), np.arange(2000) < 25
    X = (rng.normal(4, 2, (2000, 1)) + rng.normal(0, 0.6, (2000, 2))).round().clip(0, 9)
    new, _ = new_rows(X, y, spread=2)
    assert {*map(tuple, new)} <= {*map(tuple, X)}


def test_a_time_of_day_written_as_a_number_stays_one():
    minutes = np.random.default_rng(0).integers(300, 1440, N)
    X = pd.DataFrame({"leaves": minutes // 60 * 100 + minutes % 60})
    new, _ = new_rows(X)
    assert (new.leaves % 100 < 60).all() and new.leaves.nunique() > 10 * M


def test_rules_that_follow_from_others_or_from_chance_are_listed_last():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(0, 36, 3000), "town": rng.integers(0, 40, 3000)})
    X["ward"] = np.where(X.age < 18, "children", rng.choice(["a", "b"], 3000))
    X["county"], X["land"] = ((X.town // size).map("k{}".format) for size in (4, 20))
    X["town"], X["weight"] = X.town.map("t{}".format), rng.integers(80, 200, 3000) / 2
    X["dose"] = rng.normal(size=3000)
    rules = new_rows(X, np.arange(3000) < 10)[1].rules_
    assert rules[:3] == [
        "county decides land",
        "town decides county",
        "weight is a multiple of 0.5",
    ]
    assert "at least 18 where ward is 'a' or 'b'" in rules[3].replace("'b' or 'a'", "'a' or 'b'")
    assert rules[4] == "town decides land" and all("by chance" in rule for rule in rules[5:])


@pytest.mark.parametrize("seed", range(8))
def test_a_dirty_cell_does_not_let_a_rough_formula_replace_an_exact_one(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"count": rng.integers(1, 40, N), "price": rng.integers(3, 90, N) + 0.99})
    X["net"] = (X["count"] * X.price).round(2)
    X["tax"], X["shipping"] = (0.19 * X.net).round(2), rng.integers(4, 120, N) / 4
    X["gross"] = (X.net + X.tax + X.shipping).round(2)
    X.loc[rng.integers(M, N, 2), "net"] += 400
    new, _ = new_rows(X)
    np.testing.assert_allclose(new.net, new["count"] * new.price, atol=1e-6)
    np.testing.assert_allclose(new.gross, new.net + new.tax + new.shipping, atol=1e-6)


@pytest.mark.parametrize(("parts", "blank"), [(2, 0.5), (5, 0.85)])
@pytest.mark.parametrize("declared", [False, True])
def test_a_blank_part_counts_as_zero_if_the_real_totals_show_that(parts, blank, declared):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"part{j}": money(rng) for j in range(parts)})
    X = X.mask(rng.random(X.shape) < blank).assign(base=money(rng))
    rules = [f"total == {' + '.join(X)}"] * declared
    new, _ = new_rows(X.assign(total=X.sum(axis=1).round(2)), rules=rules)
    assert near(new.total, new[X.columns].sum(axis=1)).all() and new.total.nunique() > 10 * M


def test_a_blank_part_that_the_real_totals_include_is_not_taken_for_zero():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"base": money(rng), "lost": money(rng), "bonus": money(rng)})
    X["bonus"] = X.bonus.mask(rng.random(N) < 0.5)
    X = X.assign(total=X.sum(axis=1).round(2), lost=X.lost.mask(rng.random(N) < 0.3))
    assert "total = base + lost + (bonus or 0)" in new_rows(X)[1].rules_


RATES = {
    "a / (a + b)": lambda t: (t.a / (t.a + t.b)).round(3),
    "100 * (b / (b + a))": lambda t: (100 * t.b / (t.a + t.b)).round(),
    "(a - b) / b": lambda t: (t.a - t.b) / t.b,
    "100 * ((a - b) / a)": lambda t: (100 * (t.a - t.b) / t.a).round(1),
}


@pytest.mark.parametrize("rate", RATES)
def test_a_share_or_a_relative_change_follows_its_inputs(rate):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.integers(200, 900, N), "noise": money(rng), "b": money(rng) + 99})
    new, sampler = new_rows(X.assign(rate=RATES[rate](X)))
    assert np.allclose(new.rate, RATES[rate](new)) and new.a.nunique() > 10 * M
    assert sampler.rules_[0].startswith("rate = ")
