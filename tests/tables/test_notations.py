"""From text to values and back, one column at a time."""

import datetime as dt
import re
from dataclasses import replace

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from upwell.tables.notations.inference import Doubt, Hints, infer_all


def read(cells, *, semicolons=False, beside=None, **hints):
    columns = {"c": cells} | ({"other": beside} if beside else {})
    hinted = {name: (pa.array(texts), Hints(**hints)) for name, texts in columns.items()}
    found = infer_all(hinted, not semicolons)["c"]
    if isinstance(found, Doubt):
        raise found
    return found.values, found


def rewritten(written):
    """Each value as a new cell of the column, whose parent is missing."""
    blank = pa.nulls(1, written.values.type)
    lacking = replace(written, values=pa.concat_arrays([written.values, blank]))
    lacking = replace(lacking, texts=pa.concat_arrays([written.texts, pa.array([""])]))
    parents = [
        i if v is None else len(written.values) for i, v in enumerate(written.values.tolist())
    ]
    return lacking.write(written.values, pa.array(parents)).to_pylist()


def moment(*parts):
    return dt.datetime(2024, *parts)


ROUND_TRIPS = [
    (["28:10", "1:05", ""], [dt.timedelta(minutes=1690), dt.timedelta(minutes=65), None]),
    (["136:00:09", "01:05:00"], [dt.timedelta(hours=136, seconds=9), dt.timedelta(minutes=65)]),
    (
        ["2 days 00:00:01.500000", "-1 days +23:00:00"],
        [dt.timedelta(2, 1.5), dt.timedelta(0, -3600)],
    ),
    (["1", "-20", "NA"], [1, -20, None]),
    ([" 1", " 20", " ?"], [1, 20, None]),
    (["1.50", "-20.00", ""], [1.5, -20, None]),
    (["1.0", "0.125"], [1, 0.125]),
    (["0.0000001", "12345678901.5"], [1e-7, 12345678901.5]),
    (["1.50E+03", "-2.00E-01", "-"], [1500, -0.2, None]),
    (["1.52276e+03", "1.05000e-01"], [1522.76, 0.105]),
    (["1,5", "22", "-0,25"], [1.5, 22, -0.25]),
    (["1.234,50", "-1.000.000,00"], [1234.5, -1e6]),
    (["1,234,567", "12"], [1234567, 12]),
    (["1\u00a0234,5", "7"], [1234.5, 7]),
    (["1'234.50", "7.00"], [1234.5, 7]),
    (["(12.5)", "3"], [-12.5, 3]),
    (["12.5-", "3"], [-12.5, 3]),
    (["−12.5", "3"], [-12.5, 3]),
    (["20141013T000000", "20150101T081500"], None),
    (["0.25", "0.5", "1.75", "T", "<0.1"], [0.25, 0.5, 1.75, None, None]),
    (["$1,200.00", "-$3.50"], [1200, -3.5]),
    (["12,5 €", "3 €"], [12.5, 3]),
    (["12.5%", "N/A"], [12.5, None]),
    (["36 months", "60 months"], [36, 60]),
    (["440.4mmHg", "80.0mmHg"], [440.4, 80]),
    (["5.5mmol/L", "12mmol/L"], [5.5, 12]),
    (["05. 01. 2023"], [dt.date(2023, 1, 5)]),
    (["2023年01月05日"], [dt.date(2023, 1, 5)]),
    (["2023年1月5日 08:05"], [dt.datetime(2023, 1, 5, 8, 5)]),
    (["TRUE", "FALSE", ""], [True, False, None]),
    (["2024-01-31", "NA"], [dt.date(2024, 1, 31), None]),
    (["31/01/2024", "01/02/2024"], [dt.date(2024, 1, 31), dt.date(2024, 2, 1)]),
    (["1/2/2024", "1/31/2024"], [dt.date(2024, 1, 2), dt.date(2024, 1, 31)]),
    (["01.02.2024"], [dt.date(2024, 2, 1)]),
    (["3 May 2024", "31 Jan 2024"], [dt.date(2024, 5, 3), dt.date(2024, 1, 31)]),
    (["March 3, 2024"], [dt.date(2024, 3, 3)]),
    (["31-Jan-24"], [dt.date(2024, 1, 31)]),
    (["Mar-2024", "Dec-1999"], [dt.date(2024, 3, 1), dt.date(1999, 12, 1)]),
    (["2024-03"], [dt.date(2024, 3, 1)]),
    (["9999-12-31"], None),
    (["2024-01-31 08:05:00"], [moment(1, 31, 8, 5)]),
    (["1/31/2024 8:05 PM"], [moment(1, 31, 20, 5)]),
    (["2024-01-31T08:05:00.250Z"], [moment(1, 31, 8, 5, 0, 250000, dt.UTC)]),
    (["2024-01-31 08:05:00+02:00"], [moment(1, 31, 6, 5, 0, 0, dt.UTC)]),
    (["2024-01-31 08:00:00+01:00", "2024-07-31 08:00:00+02:00"], None),
    (["08:05", "23:59"], [dt.datetime(1900, 1, 1, 8, 5), dt.datetime(1900, 1, 1, 23, 59)]),
    ([" a", " ?"], ["a", None]),
    (["", ""], [None, None]),
]


@pytest.mark.parametrize(("cells", "expected"), ROUND_TRIPS, ids=lambda case: str(case)[:30])
def test_values_are_read_and_written_back_alike(cells, expected):
    values, notation = read(cells)
    assert expected is None or values.to_pylist() == expected
    assert rewritten(notation) == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["00501", "10001"],
        ["0x1F", "12"],
        ["+4915112345678", "+4915112345679"],
        ["12345678901234567890123", "1"],
        ["C85", "C123"],
        ["0", "1", "2", "3+"],
        ["1.2.3", "1.10.0"],
        ["10.0.0.1", "192.168.100.200"],
        ["DE", "NA", "FR"],
        ["EMEA", "NA", "APAC", "LATAM"],
        ["008.45", "250.01", "041.04", "V58.67"],
        ["None", "Mild", "-"],
        ["1-5", "6-10"],
    ],
    ids=str,
)
def test_codes_and_words_stay_text(cells):
    assert read(cells)[0].to_pylist() == cells


@pytest.mark.parametrize("late", ["00501", "0x1F"])
def test_a_code_far_down_makes_the_column_text(late):
    assert read(["7"] * 1000 + [late])[0][-1].as_py() == late


def test_times_with_and_without_fractions_and_offsets():
    values, _ = read(["2024-01-31 08:00:00", "2024-01-31 08:00:00.5", "2024-02-01"])
    assert values.to_pylist() == [moment(1, 31, 8), moment(1, 31, 8, 0, 0, 500000), moment(2, 1)]
    values, notation = read(["2024-01-31 08:00:00+01:00", "2024-07-31 08:00:00+02:00"])
    assert [value.hour for value in values.to_pylist()] == [7, 6]
    assert notation.notation.lossless(notation.texts) is None


@pytest.mark.parametrize(
    ("cells", "options", "words"),
    [
        (["01/02/2024", "03/04/2024"], {}, "--date-format '%d/%m/%Y'"),
        (["1,234", "846"], {}, "--decimal"),
        (["1.234", "846"], {"semicolons": True}, "--decimal"),
        (["1.5", "2,5", "3.5", "4,5"], {}, "'2,5' is written in another way"),
        (["2024-01-31", "31/01/2024"], {}, "another way"),
    ],
)
def test_doubts_are_named(cells, options, words):
    with pytest.raises(ValueError, match=re.escape(words)):
        read(cells, **options)


@pytest.mark.parametrize(
    ("cells", "options", "first"),
    [
        (["01/02/2024"], {"date_format": "%m/%d/%Y"}, dt.date(2024, 1, 2)),
        (["01/02/2024 10:00"], {"date_format": "%m/%d/%Y"}, moment(1, 2, 10)),
        (["01/02/2024 10:00"], {"date_format": "%m/%d/%Y %H:%M"}, moment(1, 2, 10)),
        (["01/02/2024"], {"date_format": "%m/%d/%Y %H:%M"}, dt.date(2024, 1, 2)),
        (["20240131"], {"date_format": "%Y%m%d"}, dt.date(2024, 1, 31)),
        (["1234", "2011"], {"date_format": "%Y%m%d"}, 1234),
        (["01/02/2024"] * 500 + ["01/31/2024"], {}, dt.date(2024, 1, 2)),
        (["1,234"], {"decimal": ","}, 1.234),
        (["1,234"], {"beside": ["0.5"]}, 1234),
        (["1.234"], {"beside": ["0,5"], "semicolons": True}, 1234),
        (["1.234"], {}, 1.234),
        (["1.234"] * 500 + ["1.234,5"], {}, 1234),
        (["<5", *map(str, range(30))], {"missing": ["<5"]}, None),
        (["05", "12"], {"numeric": True}, 5),
        (["01.08", "0.64", "20"], {}, 1.08),
        (["0E-8", "1.5"], {}, 0),
        (["+1", "-1"], {}, 1),
        (["1e-07", "0.125"], {}, 1e-7),
        (["7", *(f"<{i}" for i in range(50)), *map(str, range(30))], {}, 7),
        (["1", *map(str, range(300)), *(f"C{i}" for i in range(30))], {}, "1"),
    ],
)
def test_doubts_are_settled_by_options_and_by_other_cells(cells, options, first):
    assert read(cells, **options)[0][0].as_py() == first


@settings(derandomize=True, max_examples=80, deadline=None)
@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8),
    st.sampled_from([1, 2, 4]),
    st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), (" ", ",")]),
)
def test_fixed_decimals_match_python_formatting(units, decimals, signs):
    numbers = [unit / 10**decimals for unit in units]
    swap = str.maketrans({",": signs[0], ".": signs[1]})
    cells = [f"{number:,.{decimals}f}".translate(swap) for number in numbers]
    values, notation = read(cells)
    assert values.to_pylist() == numbers
    assert rewritten(notation) == cells


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text("0123456789.,-+e/: (%)TZ", max_size=10), min_size=1, max_size=4))
def test_any_cells_are_read_or_named_and_what_is_written_reads_back(cells):
    try:
        values, written = read(cells)
    except Doubt:
        return
    assert written.notation.parse(pa.array(rewritten(written))).null_count == values.null_count


@pytest.mark.parametrize(
    ("cell", "kept"),
    [
        ("1000000000000000.37", False),
        ("9007199254740993", False),
        ("0.30000000000000004", True),
        ("0.10000000000000001", True),
        ("1.000000000000000056e-01", True),
        ("12.500000000000000000", True),
    ],
)
def test_a_float_is_stored_only_if_it_has_every_digit(cell, kept):
    _, written = read([cell, *(f"{i / 7:.17g}" for i in range(1, 7))])
    assert (written.notation.lossless(written.texts) is not None) == kept


def test_dates_as_sas_writes_them():
    written = infer_all({"day": (pa.array(["24JAN2019", "03MAR2020"]), Hints())})["day"]
    assert written.values.to_pylist() == [dt.date(2019, 1, 24), dt.date(2020, 3, 3)]


def test_years_of_two_digits_run_from_1940():
    values, written = read(cells := ["31.01.40", "29.02.68", "31.01.69", "31.01.39"])
    assert [day.year for day in values.to_pylist()] == [1940, 1968, 1969, 2039]
    assert rewritten(written) == cells


def test_a_share_among_percentages_leaves_doubt():
    assert read(["45%", "12.5%", "0"])[0].to_pylist() == [45, 12.5, 0]
    with pytest.raises(Doubt, match="share"):
        read(["45%", "12.5%", "0.46"])


def test_durations_that_could_be_minutes_or_hours_stay_text():
    assert read(["59:30", "41:07", "28:10", "31:02:10"])[0].type == pa.string()


def test_any_number_of_flagged_results_leave_a_column_numeric():
    cells = [f"{n / 4:.2f}{' H' * (n > 70)}{'*' * (n < 9)}" for n in range(100)]
    values, written = read(cells)
    assert values[9:71].tolist() == [n / 4 for n in range(9, 71)]
    assert len(written.notation.marks) == 38


@pytest.mark.parametrize("point", ".,")
def test_amounts_padded_to_a_fixed_width_are_numbers(point):
    amounts = [123.5, 4500.0, 0.0, 0.0, 731204.25, 18.07]
    values, written = read([f"{each:09.2f}".replace(".", point) for each in amounts])
    assert values.to_pylist() == amounts and rewritten(written) == written.texts.to_pylist()


@pytest.mark.parametrize(
    "codes",
    [
        [f"{n:03}.{n % 90 + 10}" for n in range(1, 300)],  # ICD-9
        [f"{n:04}.{n % 90 + 10}" for n in range(101, 400)],  # Tariff lines and census tracts
        [f"{n:05}" for n in range(501, 800)],
        ["01000.10", "01000.20", "04100.10"] * 9,  # A ledger's accounts
    ],
)
def test_padded_codes_are_no_amounts(codes):
    assert read(codes)[0].to_pylist() == codes


def test_padded_amounts_may_be_mostly_zero():
    amounts = [123.5, 4500.0, 18.07, *[0.0] * 20]
    assert read([f"{each:09.2f}" for each in amounts])[0].to_pylist() == amounts


@pytest.mark.parametrize(
    "cells",
    [["R$ 1.234,50", "-R$ 7,25"], ["CHF 1'234.50", "-CHF 7.25"], ["US$1,234.50", "-US$7.25"]],
)
def test_a_currency_may_have_letters(cells):
    values, written = read(cells)
    assert values.to_pylist() == [1234.5, -7.25] and rewritten(written) == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["$1,200.50", "$-"],
        [" $ 1,200.50 ", " $ -   "],
        [" $1,200.50 ", " $-   "],
        [" 1.200,50 € ", " -   € "],
    ],
    ids=str,
)
def test_an_accounting_dash_is_zero(cells):
    assert read(cells)[0].to_pylist() == [1200.5, 0]


def test_a_currency_may_be_padded_but_a_unit_not_doubled():
    assert read([" $ 1,200.50 ", " $     3.50 ", " $  (12.00)"])[0].to_pylist() == [
        1200.5,
        3.5,
        -12,
    ]
    assert read(["1.5m", "2.5m", "3.5m", "4.5m", "7.5mm"])[0][-1].as_py() is None


def test_full_width_digits_are_numbers():
    cells = ["\uff11\uff12.\uff15", "\uff0d\uff13\uff14", "7.25"]
    assert read(cells)[0].to_pylist() == [12.5, -34, 7.25]
