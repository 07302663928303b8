"""Ids and row numbers are no features, and ordinary columns are no ids."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from upwell import Encoder, Oversampler
from upwell.tables.ids import find_ids
from upwell.tables.names import named_like_code, named_like_id

RNG = np.random.default_rng(0)


def kinds(column, y, name="c"):
    X = pd.DataFrame({name: column, "noise": RNG.normal(size=len(y))})
    is_id = find_ids(X, y, None).kinds.get(name) == "id"
    read_as = Oversampler(random_state=0).fit(X, y).columns_[name]
    assert is_id == (read_as == "id") or read_as == "datetime"
    return "id" if is_id else read_as


def test_a_subject_is_an_id_only_if_it_is_numbered_or_has_many_levels():
    y = np.arange(120) < 10
    for levels, kind in ((["math", "art", "bio"], "category"), (["S1", "S2", "S3"], "id")):
        X = pd.DataFrame({"subject": np.resize(levels, 120), "mark": np.sin(np.arange(120))})
        assert Oversampler().fit(X, y).columns_["subject"] == kind


def test_a_subject_s_third_visit_is_no_id_but_an_order_s_number_is():
    rows, y = np.random.default_rng(0).permutation(600), np.arange(600) < 10
    X = pd.DataFrame({"visit_number": 1 + rows % 12, "order_no": rows // 4, "x": np.sin(rows)})
    kinds = Oversampler().fit(X, y).columns_
    assert (kinds["visit_number"], kinds["order_no"]) == ("few_valued", "id")


def test_a_limit_stands_apart_from_the_same_number():
    cells = pd.DataFrame(
        {"egfr": ["<15", "15", "16", "90", ">90", ">=90", "<3", *map(str, range(20, 90))]}
    )
    encoder = Encoder().fit(cells)
    numbers = encoder.transform(cells)[:7, 0] * encoder.scale_ + encoder.offset_
    np.testing.assert_allclose(numbers, [14, 15, 16, 90, 91, 90, 3], rtol=1e-5)


def test_names():
    ids = "CUSTOMERID customerid CustomerID customer_id ID_CLIENT patient_nbr RowNumber subject#"
    ids += " cc_num PolicyNumber unique_id UniqueID unique_patient_id distinct_id num_id"
    assert all(map(named_like_id, [*ids.split(), "jobid", "USUBJID", "Unnamed: 0", "Patient No."]))
    words = "amount_paid AMOUNTPAID uric_acid humid is_valid Fluid bid COVID centroid opioid"
    assert not any(map(named_like_id, [*words.split(), "num_orders", "body mass index", "idle"]))
    measures = "n_unique_ids count_per_card_id id_age_days id_02 card_id_count merchant_id_te"
    assert not any(map(named_like_id, measures.split())) and not named_like_code("n_sku")
    codes = ["zip", "ZIPCODE", "postal_code", "BillingZip", "PLZ", "diagnosis code", "county_fips"]
    codes += ["postal_cd", "zip4", "Postleitzahl", "CEP", "Kundennummer", "SKU"]
    assert all(map(named_like_code, codes))
    kinds = ["payment_type_id", "CountryID", "merchant_id"]
    assert all(map(named_like_code, kinds)) and not any(map(named_like_id, kinds))
    words = "lines_of_code LOC_CODE lOCode zip_size code_smells minutes_on_phone sales_smartphone"
    assert not any(map(named_like_code, words.split()))


@pytest.mark.parametrize("rows", [12, 300, 200_000])
@pytest.mark.parametrize("step", ["one", "gaps", "fractions", "falling", "times"])
def test_a_column_that_follows_a_table_sorted_by_class(rows, step):
    rising = np.cumsum(RNG.integers(1, 500, rows))
    column = {
        "one": np.arange(rows),
        "gaps": rising,
        "fractions": rising / 7,
        "falling": -rising,
        "times": pd.Timestamp("2024-01-01") + pd.to_timedelta(rising, "s"),
    }[step]
    assert kinds(column, np.arange(rows) >= rows - max(3, rows // 100)) == "id"


@pytest.mark.parametrize("rows", [40, 5000, 200_000])
def test_row_numbers_in_any_order(rows):
    y = RNG.permutation(rows) < 8
    assert kinds(RNG.permutation(rows), y) == "id"
    assert kinds(np.where(np.arange(rows) % 13, RNG.permutation(rows), np.nan), y) == "id"
    assert kinds(np.cumsum(RNG.integers(1, 6, rows)), y) == "id"


def test_a_count_that_starts_again_in_each_class():
    assert kinds(np.r_[0:280, 0:20], np.arange(300) >= 280) == "id"
    gaps = np.cumsum(RNG.integers(1, 4, 280))
    assert kinds(np.r_[gaps, gaps[:20]], np.arange(300) >= 280) == "id"


def test_wide_gaps_in_a_table_that_is_nearly_sorted_by_class():
    y = (np.arange(300) >= 280) | (np.arange(300) == 7)
    assert kinds(np.cumsum(RNG.integers(1, 1000, 300)), y) == "id"


def test_measurements_stay_features():
    y, sorted_y = RNG.permutation(300) < 20, np.arange(300) >= 280
    assert kinds(np.sort(RNG.integers(0, 10**6, 300) ** 2), y) == "integer"
    assert kinds(pd.date_range("2024", periods=300), y) == "datetime"
    assert kinds(sorted_y * 1.0, sorted_y) == "boolean"
    ages = RNG.integers(18, 90, 300)
    assert kinds(np.r_[np.sort(ages[:280]), np.sort(ages[280:])], sorted_y) == "integer"
    made_up = np.arange(120.0).reshape(60, 2)
    assert "id" not in Oversampler().fit(made_up, np.arange(60) > 50).columns_.values()


def test_the_coarsest_repeating_id_gives_the_groups():
    patient = RNG.permutation(np.arange(240) // 20)
    X = pd.DataFrame({"visit_id": patient * 9 + RNG.integers(0, 9, 240), "x": RNG.normal(size=240)})
    X = X.assign(Patient=[f"p{each}" for each in patient], weight=RNG.random(240).round(2))
    found = find_ids(X, patient < 3, {"weight": "id"})
    assert found.group_column == "Patient"
    assert pd.crosstab(found.groups, patient).astype(bool).sum().eq(1).all()
    assert find_ids(X[["x", "weight"]], patient < 3, {"weight": "id"}).groups is None


@pytest.mark.parametrize("rows", [12, 20])
def test_a_shuffled_row_number_in_a_tiny_table(rows):
    numbers = np.random.default_rng(1).permutation(rows) + 1
    assert kinds(numbers, numbers > rows - 3) == "id"
    assert kinds(numbers * 3, numbers > rows - 3) == "integer"


@pytest.mark.parametrize("rows", [8, 10, 16, 25, 40])
@pytest.mark.parametrize("layout", ["gaps", "restarting", "shuffled", "shuffled from 101", "text"])
def test_row_numbers_in_small_tables(rows, layout):
    for seed in range(4):
        rng, y = np.random.default_rng(seed), np.arange(rows + 2) >= rows
        column = {
            "gaps": np.sort(rng.choice(4 * rows, len(y), replace=False)),
            "restarting": np.r_[0:rows, 0:2],
            "shuffled": rng.permutation(len(y)),
            "shuffled from 101": rng.permutation(len(y)) + 101,
            "text": [f"S{n}" for n in rng.permutation(len(y))],
        }[layout]
        X = pd.DataFrame({"c": column, "noise": rng.normal(size=len(y))})
        assert list(
            find_ids(X, y if layout == "restarting" else rng.permutation(y), None).kinds
        ) == ["c"]


def test_measurements_in_small_tables_stay_features():
    rng, taken = np.random.default_rng(0), 0
    for rows in (8, 12, 20, 40) * 10:
        X = (rng.normal(size=(rows, 6)) * [2, 4, 8, 15, 30, 200] + 50).round()
        taken += len(find_ids(X, np.arange(rows) < 3, None).kinds)
    assert taken == 0


def subjects(count, each, alike=0.0):
    """Shuffled rows of `count` subjects, of whom every fifth is ill, with features of noise."""
    rng = np.random.default_rng(0)
    who = rng.permutation(np.repeat(np.arange(count), rng.integers(each, each + 3, count)))
    X = rng.normal(size=(len(who), 3)) + alike * rng.normal(size=(count, 3))[who]
    return pd.DataFrame(X).add_prefix("x"), who, who % 5 == 0


def word(number):
    return "".join(chr(97 + int(digit)) for digit in str(number)).title()


@pytest.mark.parametrize(
    ("count", "each", "alike"), [(10, 3, 2), (105, 4, 0), (300, 1, 0), (30, 90, 2), (5000, 3, 0)]
)
@pytest.mark.parametrize(
    "spell",
    ["P{}".format, int, lambda n: 100_003 + 97 * n, word],
    ids=["P7", "7", "100682", "word"],
)
def test_a_repeating_id_of_any_name_sets_the_groups(count, each, alike, spell):
    X, who, y = subjects(count, each, alike)
    found = find_ids(X.assign(who=[*map(spell, who)]), y, None)
    if spell is word and each == 90:  # Thirty words with so many rows each are a category.
        assert not found.kinds and found.groups is None
    else:
        assert found.kinds == {"who": "id"} and found.group_column == "who"
        assert (found.groups == pd.factorize(who)[0]).all()


@pytest.mark.parametrize("varies", [False, True])
def test_numbers_with_gaps_set_the_groups_and_stay_a_feature(varies):
    X, who, y = subjects(105, 4, alike=2)
    rng = np.random.default_rng(0)
    y &= rng.random(len(y)) < (0.5 if varies else 1)
    found = find_ids(X.assign(who=rng.choice(600, 105, replace=False)[who]), y, None)
    assert not found.kinds and (found.groups == pd.factorize(who)[0]).all()


def test_categories_and_measurements_that_tell_the_class_stay_features():
    rng = np.random.default_rng(0)
    level, age = rng.integers(0, 200, 1500), rng.integers(18, 90, 1500)
    X = pd.DataFrame({"x": rng.normal(size=1500)})
    for name, column, y in [
        ("airport", [*map(word, level)], rng.random(1500) < np.where(level < 20, 0.7, 0.01)),
        ("route", [f"R{n}" for n in level], rng.random(1500) < np.where(level < 20, 0.7, 0.01)),
        ("route", [f"R{n}" for n in level], np.arange(1500) < 3),
        ("product", [f"T{n}" for n in level % 25], level % 25 < 3),
        ("species", [*map(word, level % 60)], level % 60 < 6),
        ("postcode", level + 10_000, level % 9 == 0),
        ("age", age, age > 80),
        ("age", age.astype(str), age > 80),
        ("ages", [f"{n // 5 * 5}-{n // 5 * 5 + 4}" for n in age], age >= 80),
        ("age", age, (age > 40) & (age < 45)),
    ]:
        found = find_ids(X.assign(**{name: column}), y, None)
        assert not found.kinds and found.groups is None, name


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_an_id_is_found_beside_missing_and_nested_cells(container):
    X, who, y = subjects(105, 4)
    X = X.assign(who=[None, *(f"P{n}" for n in who[1:])], tags=[[i // 2] for i in range(len(y))])
    found = find_ids(container(X), y, None)
    assert found.kinds == {"who": "id", "tags": "text"} and found.group_column == "who"


def test_what_is_known_of_a_subject_is_no_id_but_another_name_for_it_is():
    X, who, y = subjects(100, 4)
    X = X.assign(
        patient_id=who,
        town=[f"T{n - 5}" if n > 94 else f"T{n}" if n > 89 else f"U{n}" for n in who],
        weight=who + 40,
    )
    found = find_ids(X.assign(alias=[f"A{n}" for n in who]), y, None)
    assert found.kinds == {"patient_id": "id", "alias": "id"} and found.group_column == "patient_id"
    assert not find_ids(X[["x0", "town"]], y, {"town": "category"}).group_column


@pytest.mark.parametrize(("count", "each"), [(20, 4), (105, 4), (30, 90), (5000, 3)])
@pytest.mark.parametrize("spell", ["P{}".format, int, lambda n: 100_003 + 97 * n])
def test_an_id_of_any_name_whose_class_varies_sets_the_groups(count, each, spell):
    X, who, prone = subjects(count, each, alike=2)
    y = RNG.random(len(who)) < np.where(prone, 0.5, 0.05)
    rows = np.argsort(who) if each > count else np.arange(len(who))
    found = find_ids(X.assign(who=[*map(spell, who)]).iloc[rows], y[rows], None)
    assert found.kinds == {"who": "id"} and found.group_column == "who"
    assert (found.groups == pd.factorize(who[rows])[0]).all()


def test_columns_that_explain_others_stay_features():
    rng = np.random.default_rng(0)
    age, item, noise = rng.integers(18, 90, 900), rng.integers(0, 60, 900), rng.normal(size=900)
    X = pd.DataFrame({"age": age, "pressure": age + 5 * noise})
    assert not find_ids(X, rng.random(900) < 0.1, None).kinds
    X = pd.DataFrame({"item": [f"T{n}" for n in item], "price": rng.random(60)[item], "x": noise})
    assert not find_ids(X, rng.random(900) < 0.1, None).kinds
    X = pd.DataFrame({"price": rng.integers(1000, 3000, 900) * 100, "x": noise})
    assert not find_ids(pd.concat([X, X]), rng.random(1800) < 0.3, None).kinds


@pytest.mark.parametrize("rows", [60, 300, 50_000])
@pytest.mark.parametrize("flaw", ["jitter", "placeholders", "falling", "times"])
def test_a_column_that_nearly_follows_a_table_sorted_by_class(rows, flaw):
    row = np.arange(rows)
    jittered = 100 * row + np.random.default_rng(0).integers(0, 300, rows)
    column = {
        "jitter": jittered,
        "placeholders": np.where(row % 13 == 5, -1, row),
        "falling": -jittered,
        "times": pd.Timestamp("2024-01-01") + pd.to_timedelta(jittered, "s"),
    }[flaw]
    assert kinds(column, row >= 0.9 * rows) == "id"


def test_a_measurement_that_tells_sorted_classes_apart_stays_a_feature():
    y = np.arange(300) >= 280
    level = np.random.default_rng(0).normal(size=300) + 3 * y
    for column in (
        level,
        level + 9 * y,
        level[np.lexsort((level, y))],
        level + np.arange(300) / 30,
    ):
        assert kinds(column, y) == "continuous"


def test_names_whose_class_varies_set_the_groups_but_towns_do_not():
    X, who, prone = subjects(105, 4, alike=2)
    y = RNG.random(len(who)) < np.where(prone, 0.5, 0.05)
    assert find_ids(X.assign(who=[*map(word, who)]), y, None).group_column == "who"
    rng = np.random.default_rng(0)
    town = rng.zipf(1.3, len(y)) % 80
    X = pd.DataFrame(rng.normal(size=(len(y), 3)) + 2 * rng.normal(size=(80, 3))[town])
    X = X.add_prefix("x").assign(town=[*map(word, town)])
    assert not find_ids(X, y, None).kinds
    assert find_ids(X.rename(columns={"town": "PatientName"}), y, None).groups is not None


def test_a_subject_is_one_group_however_it_is_typed():
    ids = [["P{}", "p{}", " P{} "][i % 3].format(i // 6) for i in range(120)]
    X = pd.DataFrame({"patient": ids, "x": np.sin(np.arange(120))})
    assert find_ids(X, np.arange(120) < 18, None).groups.tolist() == [i // 6 for i in range(120)]


@pytest.mark.parametrize("other", ["visit_number", "session_id", "employee_id", "ward_id"])
def test_of_ids_that_cross_the_one_with_the_rare_rows_sets_the_groups(other):
    patient = np.arange(500) // 5
    crossed = np.arange(500) % {"employee_id": 23, "ward_id": 31}.get(other, 5)
    X = pd.DataFrame({other: crossed, "patient_id": patient, "x": np.sin(np.arange(500))})
    assert find_ids(X, patient % 13 == 0, None).group_column == "patient_id"


@pytest.mark.parametrize(
    ("name", "is_id"), [("patient_code", True), ("Kundennummer", True), ("diagnosis_code", False)]
)
def test_a_code_may_name_subjects_unless_its_name_rules_that_out(name, is_id):
    subject = np.arange(500) // 5
    X = pd.DataFrame({name: [f"P{n:03}" for n in subject], "x": np.sin(np.arange(500))})
    assert (find_ids(X, subject % 13 == 0, None).group_column == name) == is_id


@pytest.mark.parametrize("spell", ["P{}".format, int])
def test_an_id_of_any_name_is_found_beside_a_named_one_that_it_crosses(spell):
    X, who, prone = subjects(105, 4, alike=2)
    rng = np.random.default_rng(0)
    y = rng.random(len(who)) < np.where(prone, 0.7, 0.01)
    X = X.assign(who=[*map(spell, who)], batch_id=rng.integers(0, 40, len(who)))
    found = find_ids(X, y, None)
    assert found.kinds == {"who": "id", "batch_id": "id"} and found.group_column == "who"


def test_what_a_known_subject_keeps_for_most_of_its_rows_is_no_id():
    X, who, prone = subjects(105, 6, alike=2)
    rng = np.random.default_rng(0)
    age = rng.integers(18, 90, 105)[who] + (rng.random(len(who)) < 0.1)
    y = rng.random(len(who)) < np.where(prone, 0.5, 0.05)
    assert find_ids(X.assign(patient_id=who, age=age), y, None).kinds == {"patient_id": "id"}


@pytest.mark.parametrize("name", ["sample_id", "name"])
@pytest.mark.parametrize("spell", ["P{}_V{}", "phon_R01_S{:02}_{}", "data/{}/take{}.wav"])
def test_a_name_for_each_row_may_start_with_its_subject(name, spell):
    for alike in (2, 0):
        X, who, y = subjects(105, 4, alike)
        names = map(spell.format, who, pd.Series(who).groupby(who).cumcount())
        found = find_ids(X.assign(**{name: [*names]}), y, None)
        assert found.group_column == (f"start of {name}" if alike else None)
        assert not alike or (found.groups == pd.factorize(who)[0]).all()


@pytest.mark.parametrize(("spell", "blank"), [(float, np.nan), ("P{}".format, None), (str, "")])
@pytest.mark.parametrize("each", [2, 5])
def test_an_id_in_merged_cells_holds_for_the_rows_below(spell, blank, each):
    X, who, y = subjects(100, each)
    who, y = np.sort(who), y[np.argsort(who)]
    ids = [
        spell(n) if first else blank for n, first in zip(who, np.diff(who, prepend=-1), strict=True)
    ]
    assert (find_ids(X.assign(patient_id=ids), y, None).groups == who).all()


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_ids_that_are_merely_missing_are_not_filled_down(share):
    rng, row = np.random.default_rng(0), np.arange(400)
    X = pd.DataFrame({"patient_id": np.where((rng.random(400) < share) & (row > 0), np.nan, row)})
    X["x"] = rng.normal(size=400)
    assert find_ids(X, rng.random(400) < 0.1, None).groups is None
    X.loc[300:, "patient_id"] = np.nan
    assert find_ids(X, row >= 300, None).groups is None


@pytest.mark.parametrize("name", ["patient_id", "FarmID", "subject"])
@pytest.mark.parametrize("visits", [False, True])
def test_an_id_may_have_decimals(name, visits):
    X, who, y = subjects(105, 4, alike=2)
    ids = who + (1 + visits * pd.Series(who).groupby(who).cumcount()) / 10
    found = find_ids(X.assign(**{name: ids, "index": X.x0.round(1)}), y, None)
    assert found.kinds == {name: "id"} and (found.groups == pd.factorize(who)[0]).all()


def test_a_few_sites_in_the_index_are_no_groups():
    X, who, y = subjects(105, 4)
    assert find_ids(X.set_index(pd.Index(who % 3, name="site_id")), y, None).groups is None


def test_the_town_of_known_subjects_stays_a_feature():
    X, town, prone = subjects(60, 16, alike=2)
    patient = 10 * town + np.arange(len(town)) % 4
    X = X.assign(town=[*map(word, town)], patient_id=patient)
    y = np.random.default_rng(0).random(len(town)) < np.where(prone, 0.5, 0.05)
    found = find_ids(X, y, None)
    assert found.kinds == {"patient_id": "id"}


def test_a_product_recurs_however_alike_its_rows():
    X, who, y = subjects(60, 16, alike=2)
    assert find_ids(X.assign(who=who), y, None).kinds == {"who": "id"}
    assert not find_ids(X.assign(product=who), y, None).kinds


def test_a_rank_and_a_target_encoding_are_no_ids():
    y, order = np.arange(400) % 20 == 0, np.random.default_rng(0).permutation(400)
    assert kinds(order, y) == "id" and kinds(order, y, "sales_rank") == "integer"
    assert kinds((order % 90 / 100).round(2), y, "store_id") == "continuous"
