import gzip

import numpy as np
import pytest

from graphormer import InputError
from graphormer.data.tables.labelled import read_table
from graphormer.data.tables.sheet import open_sheet

from .file_forms import CLEAN, FORMS, HEADER, ROWS, SDF, workbook


def saved(tmp_path, content, name="data.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def read(tmp_path, content, name="data.csv"):
    return read_table(saved(tmp_path, content, name), "", ["y"], "split")


def labelled(tmp_path, cells, separator=",", **options):
    rows = [("smiles", "y"), *(("C", cell) for cell in cells)]
    text = "".join(f"{separator.join(row)}\n" for row in rows)
    return read_table(saved(tmp_path, text), "", ["y"], **options)


def cells_of(path, column=""):
    sheet = open_sheet(path, column)
    return sheet.header, sheet.smiles_at, [cells for _, cells in sheet.records]


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, form):
    table = read(tmp_path, FORMS[form], form)
    assert table.smiles == ["CCO", "C#N", "C/C=C\\Cl"]
    np.testing.assert_array_equal(table.labels, [[1.5], [np.nan], [-2000]])
    assert table.split_names == ["train", "valid", "test"]


@pytest.mark.parametrize(
    ("form", "rows"),
    [
        ("clean.csv", [2, 3, 4]),
        ("title.csv", [4, 5, 6]),
        ("quotes.csv", [2, 4, 5]),
        ("later sheet.xlsx", [4, 5, 6]),
        ("unix.sdf", [1, 2, 3]),
        ("table.parquet", [1, 2, 3]),
    ],
)
def test_rows_are_numbered_as_their_own_program_shows_them(tmp_path, form, rows):
    assert read(tmp_path, FORMS[form], form).row_numbers.tolist() == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("-2000", ">10000"), "row 4: '>10000' in column 'y' is a bound"),
        (CLEAN.replace("-2000", "<= 0.5"), "row 4: '<= 0.5' in column 'y' is a bound"),
        (CLEAN.replace("-2000", "inf"), "row 4: 'inf' in column 'y' is not a number"),
        (CLEAN.replace("-2000", "1_000"), "row 4: '1_000' in column 'y' is not a number"),
        (CLEAN.replace("-2000", "5 nM").replace("1.5", "2 nM"), "'2 nM' .*1 more.* not a number"),
        (CLEAN.replace("-2000", "1e39"), "row 4: '1e39' in column 'y' is too large"),
        (CLEAN.replace("-2000", '"2,000"'), "row 4: '2,000' .* another decimal mark than '1.5'"),
        (CLEAN.replace("1.5", '"1,500"'), "row 2: '1,500' .* or a thousands separator"),
        (CLEAN.replace("1.5", "1,5"), "row 2 has 5 cells, but the header has 4"),
        (CLEAN.replace(",b,", ","), "row 3 has 3 cells, but the header has 4"),
        ("smiles,split,y,weight\nC,train,16\n", "row 2 has 3 cells, but the header has 4"),
        (CLEAN.replace(",b,", ',"b,'), "row 3: .*quotation marks"),
        (CLEAN.replace(",a,", ',",').replace(",b,", ',",'), "row 2: a cell runs on into the next"),
        ("smiles,y,split\nC,Mild,train\nN,None,test\n", "'None' .* a class or a missing label"),
        ("smiles,y,split\nC,yes,train\nO,no,test\nN,n.d.,test\n", "'n.d.' .* a class or a missing"),
        (CLEAN.replace("valid", "holdout"), "row 3: 'holdout' in column 'split' is not train"),
        (CLEAN.replace(",y,", ",logS,"), "no column 'y'. Its columns are .*'logS'"),
        (CLEAN.replace("name", "y"), "more than one column 'y'"),
        ("id,y,split\n7,1,train\n", "no column of SMILES; it starts with 'id', 'y', 'split'"),
        ("smiles_a,smiles_b,y\nCC,CO,1\n", "SMILES in 'smiles_a', 'smiles_b'. Choose with"),
        ("a,b,y\nCCC,CCO,1\nCCN,CCS,2\n", "SMILES in 'column_1', 'column_2'. Choose with"),
        ("smiles;y;split\nC;977;train\nO;1,014;test\n", "'1,014' .* could have a decimal mark or"),
        ("smiles;y;split\nC;977;train\nO;1.014;test\n", "'1.014' .* could have a decimal mark or"),
        ("smiles\nCCO\n", "no column 'y'"),
        ("smiles,y,split\n", "no rows"),
        ("", "empty"),
    ],
)
def test_what_cannot_be_read_is_named_on_one_line_with_its_file(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"data\.csv.*{message}") as caught:
        read(tmp_path, content)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12]),
        ("a.csv.gz", CLEAN.encode()),
        ("a.csv", FORMS["book.xlsx"]),
        ("a.xlsx", FORMS["book.xlsx"][:-200]),
        ("a.xlsx", CLEAN.encode()),
        ("a.parquet", FORMS["table.parquet"][:-20]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_or_misnamed_file_is_named(tmp_path, name, content):
    with pytest.raises(InputError, match=f"cannot read .*{name}: "):
        read(tmp_path, content, name)


def test_three_decimals_are_read_where_the_column_settles_the_mark(tmp_path):
    assert labelled(tmp_path, ["7", "1,125", "0,125"], ";").labels.T.tolist() == [[7, 1.125, 0.125]]
    assert labelled(tmp_path, ["6,125", "1,250"], ";").labels.T.tolist() == [[6.125, 1.25]]
    assert labelled(tmp_path, ["7", "1.125"]).labels.T.tolist() == [[7, 1.125]]


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ("active", "inactive"),
        ("Yes", "No"),
        ("TRUE", "FALSE"),
        ("toxic", "non-toxic"),
        ("positive", "negative"),
        ("BBB+", "BBB-"),
        ("+", "-"),
        ("high", "low"),
        ("soluble", "insoluble"),
    ],
)
def test_of_two_words_the_positive_one_is_1(tmp_path, yes, no):
    table = labelled(tmp_path, [yes, no, "", f" {yes.swapcase()}. "])
    np.testing.assert_array_equal(table.labels[:, 0], [1, 0, np.nan, 1])
    assert table.class_names == ((no, yes),)


def test_a_models_own_classes_number_a_file_that_lacks_some(tmp_path):
    known = [("acid", "base", "neutral")]
    assert labelled(tmp_path, ["Neutral"], class_names=known).labels.tolist() == [[2]]
    with pytest.raises(InputError, match=r"row 3: 'salt' .* not among the model's classes"):
        labelled(tmp_path, ["acid", "salt"], class_names=known)
    with pytest.raises(InputError, match="its only class"):
        labelled(tmp_path, ["acid", "acid"])


def test_censored_labels_can_be_left_out_and_are_then_counted(tmp_path):
    table = labelled(tmp_path, ["1", ">10000", "< 3"], skip_censored=True)
    np.testing.assert_array_equal(table.labels[:, 0], [1, np.nan, np.nan])
    assert table.notes == ("Censored labels, left out: 2.",)


def test_a_bound_in_a_column_of_its_own_is_reported(tmp_path):
    text = "Smiles;Standard Relation;y\nC;'=';1\nN;'>';2\nO;'<';\n"
    (note,) = read_table(path := saved(tmp_path, text), "", ["y"]).notes
    assert note.startswith("Labels with < or > as their relation: 1.")
    table = read_table(path, "", ["y"], skip_censored=True)
    np.testing.assert_array_equal(table.labels[:, 0], [1, np.nan, np.nan])
    assert table.notes == ("Censored labels, left out: 1.",)


@pytest.mark.parametrize(
    ("name", "text", "smiles_at", "rows"),
    [
        ("a.smi", "CCO\nC#N\n", 0, [["CCO"], ["C#N"]]),
        ("a.smi", "CCO ethanol\nCC 2,4-D ester\n", 0, [["CCO", "ethanol"], ["CC", "2,4-D ester"]]),
        ("a.smi", "CCO,ID1,5.7\nCC,ID2,6\n", 0, [["CCO", "ID1", "5.7"], ["CC", "ID2", "6"]]),
        ("a.csv", "7,CCO\n8,CCN\n", 1, [["7", "CCO"], ["8", "CCN"]]),
        ("a.csv", "C1CC\nCCO\nCCN\n", 0, [["C1CC"], ["CCO"], ["CCN"]]),
        ("a.csv", "?,1\nCCO,2\nCCN,3\n", 0, [["?", "1"], ["CCO", "2"], ["CCN", "3"]]),
        ("a.txt", "CCO\nbad_smiles\nCCN\n", 0, [["CCO"], ["bad_smiles"], ["CCN"]]),
    ],
)
def test_a_file_without_a_header_loses_no_row(tmp_path, name, text, smiles_at, rows):
    header = [f"column_{n + 1}" for n in range(len(rows[0]))]
    assert cells_of(saved(tmp_path, text, name)) == (header, smiles_at, rows)


def test_a_bad_first_row_is_not_taken_for_the_header(tmp_path):
    header, _, rows = cells_of(saved(tmp_path, "structure,name\nwrong,a\nCCO,b\nCCN,c\nCCS,d\n"))
    assert (header, rows[0]) == (["structure", "name"], ["wrong", "a"])


def test_a_comment_that_mentions_smiles_does_not_choose_the_column(tmp_path):
    assert cells_of(saved(tmp_path, "# some smiles\nCCO ethanol\nCC ethane\n", "a.smi"))[1] == 0


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_below_plain_ascii_is_kept(tmp_path, encoding):
    text = "smiles,name\n" + "CCO,ethanol\n" * 30_000 + "CC,éthane\n"
    assert cells_of(saved(tmp_path, text.encode(encoding)))[2][-1] == ["CC", "éthane"]


def test_columns_can_be_named_by_their_number(tmp_path):
    path = saved(tmp_path, "CCC,CCO,1.5\nCCN,CCS,2\n")
    table = read_table(path, "2", ["3"])
    assert (table.smiles, table.labels.tolist()) == (["CCO", "CCS"], [[1.5], [2]])
    assert table.target_names == ("column_3",)


def test_the_plain_name_wins_among_several_and_another_can_be_asked_for(tmp_path):
    path = saved(tmp_path, "solvent_smiles,SMILES\nO,CCO\n")
    assert (cells_of(path)[1], cells_of(path, "Solvent_Smiles")[1]) == (1, 0)


def test_names_survive_the_encodings_of_windows(tmp_path):
    for encoding in ("cp1252", "utf-16", "utf-8-sig"):
        path = saved(tmp_path, "smiles,IC50 (µM)\nCCO,1\n".encode(encoding))
        assert open_sheet(path).header == ["smiles", "IC50 (µM)"]


def test_a_second_sheet_of_molecules_is_mentioned(tmp_path, caplog):
    path = saved(tmp_path, workbook(June=[HEADER, *ROWS], July=[HEADER, ROWS[0]]), "a.xlsx")
    assert len(cells_of(path)[2]) == 3
    assert "several sheets of molecules. Reading only 'June'" in caplog.text


def test_a_broken_structure_keeps_its_row_and_its_fields(tmp_path):
    header, _, rows = cells_of(saved(tmp_path, SDF.replace("  3  2  0", "  9  2  0", 1), "a.sdf"))
    assert header == ["smiles", "title", "name", "y", "split"]
    assert rows[:2] == [
        ["(unreadable structure)", "", "a", "1.5", "train"],
        ["C#N", "", "b", "", "valid"],
    ]
