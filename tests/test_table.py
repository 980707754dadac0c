import gzip

import numpy as np
import pytest

from graphormer import InputError
from graphormer.data.tables.labelled import read_table

CLEAN = "smiles,name,y,split\nCCO,a,1.5,train\nC#N,b,,valid\nc1ccccc1,c,-2000,test\n"

SAME_AS_CLEAN = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "semicolons": CLEAN.replace(",", ";").encode(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "quotes": CLEAN.replace("smiles", '"smiles"').replace(",a,", ',"a, ""b""\nc",').encode(),
    "title": f"Solubility, June\n\n{CLEAN}".encode(),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n").encode(),
    "trailing commas": CLEAN.replace("\n", ",\n").encode(),
    "capitals": CLEAN.replace("smiles", "SMILES").replace("valid", "Val").encode(),
    "NA": CLEAN.replace(",,", ",NA,").encode(),
    "exponent": CLEAN.replace("-2000", "\N{MINUS SIGN}2E+03").encode(),
    "windows text elsewhere": CLEAN.replace(",a,", ",\N{MICRO SIGN}M,").encode("cp1252"),
}


def read(tmp_path, content, name="data.csv"):
    (tmp_path / name).write_bytes(content)
    return read_table(tmp_path / name, "smiles", ["y"], "split")


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
@pytest.mark.parametrize(("name", "encode"), [("a.csv", bytes), ("a.csv.gz", gzip.compress)])
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, form, name, encode):
    table = read(tmp_path, encode(SAME_AS_CLEAN[form]), name)
    assert table.smiles == ["CCO", "C#N", "c1ccccc1"]
    np.testing.assert_array_equal(table.labels, [[1.5], [np.nan], [-2000]])
    assert table.split_names == ["train", "valid", "test"]


@pytest.mark.parametrize(
    ("form", "rows"), [("clean", [2, 3, 4]), ("title", [4, 5, 6]), ("quotes", [2, 4, 5])]
)
def test_rows_are_numbered_as_an_editor_shows_them(tmp_path, form, rows):
    assert read(tmp_path, SAME_AS_CLEAN[form]).row_numbers.tolist() == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("-2000", ">10000"), "row 4: '>10000' in column 'y' is not a number"),
        (CLEAN.replace("-2000", "inf"), "row 4: 'inf' in column 'y' is not a number"),
        (CLEAN.replace("-2000", "1_000"), "row 4: '1_000' in column 'y' is not a number"),
        (CLEAN.replace("-2000", "1e39"), "row 4: '1e39' in column 'y' is too large"),
        (CLEAN.replace("-2000", '"2,000"'), "row 4: '2,000' in column 'y' has a comma"),
        (CLEAN.replace(",", ";").replace("-2000", "2,000"), "row 4: '2,000' .* decimal mark"),
        (CLEAN.replace("1.5", "1,5"), "row 2: 5 cells, but the header has 4"),
        (CLEAN.replace(",b,", ","), "row 3: 3 cells, but the header has 4"),
        ("smiles,split,y,weight\nC,train,16\n", "row 2: 3 cells, but the header has 4"),
        (CLEAN.replace(",b,", ',"b,'), "row 3: .*quotation marks"),
        (CLEAN.replace("valid", "holdout"), "row 3: 'holdout' in column 'split' is not train"),
        (CLEAN.replace(",y,", ",logS,"), "no column 'y'. The columns are:(.|\n)*'logS'"),
        (CLEAN.replace("name", "y"), "more than one column 'y'"),
        (CLEAN.replace("smiles", "mol"), "column 'smiles' .*starts 'mol,name,y,split'"),
        ("smiles;y;split\nC;977;train\nO;1,014;test\n", "'1,014' could have a decimal mark or"),
        ("smiles;y;split\nC;977;train\nO;1.014;test\n", "'1.014' could have a decimal mark or"),
        ("smiles\nCCO\n", "there is no column 'y'"),
        ("smiles,y,split\n", "no rows"),
        ("", "empty"),
    ],
)
def test_what_cannot_be_read_is_named_with_its_file_and_row(tmp_path, content, message):
    with pytest.raises(InputError, match=f"data.csv: (.|\n)*{message}"):
        read(tmp_path, content.encode())


def test_three_decimals_are_read_where_the_column_settles_the_mark(tmp_path):
    table = read(tmp_path, b"smiles;y;split\nC;7;train\nO;1,125;test\nN;0,125;test\n")
    assert table.labels.ravel().tolist() == [7, 1.125, 0.125]


def test_utf_16_is_refused_with_the_cure(tmp_path):
    with pytest.raises(InputError, match="UTF-8"):
        read(tmp_path, CLEAN.encode("utf-16"))


def test_a_truncated_archive_is_named(tmp_path):
    with pytest.raises(InputError, match=r"a\.csv\.gz: Compressed file ended"):
        read(tmp_path, gzip.compress(CLEAN.encode())[:-12], "a.csv.gz")
