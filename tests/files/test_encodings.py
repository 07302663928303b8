"""Text in an older encoding is read right, and the summary names the encoding."""

from pathlib import Path

import pytest

from upwell import load_dataset, resample_file


def towns(names, encoding):
    cells = [*names.split(), "London"] * 9
    rows = (f"{i * 37 % 101}.5,{cell},{i % 4 == 0}\n" for i, cell in enumerate(cells))
    Path("in.csv").write_text("x,town,y\n" + "".join(rows), encoding)
    return cells


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", "Łódź Gdańsk Poznań Wrocław"),
        ("cp1251", "Москва Казань Самара"),
        ("cp1253", "Αθήνα Πάτρα"),
        ("cp1254", "Eskişehir Muğla İzmir Uşak Tekirdağ Niğde Aydın Balıkesir Kırşehir"),  # noqa: RUF001
        ("shift_jis", "東京 大阪 さいたま"),
        ("gbk", "北京 上海 广州"),
        ("euc_kr", "서울 부산 인천"),
        *(("cp1252", name) for name in ("Köln", "Tromsø", "Coruña", "°C", "5€", "µg", "m²")),
        *(("cp1252", units) for units in ("°C °F", "µg/L °C Größe", "µmol/L 10³/µL")),
    ],
)
def test_older_encodings_are_read_and_written_back(encoding, names):
    cells = towns(names, encoding)
    assert load_dataset("in.csv", "y").X["town"].tolist() == cells
    resample_file("in.csv", "out.csv", "y")
    assert Path("out.csv").read_bytes().startswith(Path("in.csv").read_bytes())


def test_the_summary_names_the_encoding_and_the_option_overrules_it():
    towns("Москва Казань", "cp1251")
    assert resample_file("in.csv", "out.csv", "y").notes == ["encoding cp1251"]
    cells = towns("Niccolò", "cp850")
    assert load_dataset("in.csv", "y", encoding="cp850").X["town"].tolist() == cells


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_zero_byte_in_a_cell_does_not_change_the_encoding(encoding):
    cells = towns("k\0k Köln", encoding)
    assert load_dataset("in.csv", "y").X["town"].tolist() == cells
    towns("k\0k", "ascii")
    assert resample_file("in.csv", "out.csv", "y").notes == []
