"""One small table, in each of the forms in which people keep such files."""

import csv
import gzip
import io

import openpyxl
import pyarrow
from pyarrow import parquet
from rdkit import Chem

HEADER = ["smiles", "name", "y", "split"]
ROWS = [
    ["CCO", "a", 1.5, "train"],
    ["C#N", "b", None, "valid"],
    ["C/C=C\\Cl", "c", -2000, "test"],
]


def delimited(rows, separator=",", **options):
    csv.writer(
        text := io.StringIO(), delimiter=separator, lineterminator="\n", **options
    ).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def as_parquet(header, rows):
    table = pyarrow.table(dict(zip(header, map(list, zip(*rows, strict=True)), strict=True)))
    parquet.write_table(table, file := io.BytesIO())
    return file.getvalue()


def as_sdf(header, rows):
    with Chem.SDWriter(text := io.StringIO()) as writer:
        for smiles, *values in rows:
            molecule = Chem.MolFromSmiles(smiles)
            for name, value in zip(header[1:], values, strict=True):
                if value is not None:
                    molecule.SetProp(name, str(value))
            writer.write(molecule)
    return text.getvalue()


CLEAN = delimited([HEADER, *ROWS])
SDF = as_sdf(HEADER, ROWS)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
_TEXT = {
    "clean.csv": CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "mixed line ends.csv": CLEAN.replace("\n", "\r\n", 2).rstrip(),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "tabs and decimal commas.txt": GERMAN.replace(";", "\t"),
    "bars.txt": CLEAN.replace(",", "|"),
    "semicolons.csv": CLEAN.replace(",", ";"),
    "decimal commas.csv": GERMAN,
    "quoted decimal commas.csv": CLEAN.replace("1.5", '"1,5"'),
    "sep line.csv": f"sep=;\n{GERMAN}",
    "spaces.csv": CLEAN.replace(",", " , "),
    "all quoted.csv": delimited([HEADER, *ROWS], ";", quoting=csv.QUOTE_ALL),
    "quotes.csv": CLEAN.replace("smiles", '"smiles"').replace(",a,", ',"a, ""b""\nc",'),
    "nul.csv": CLEAN.replace(",a,", ",a\0,"),
    "title.csv": f"Solubility, June\n\n{CLEAN}",
    "title that says SMILES.csv": f"SMILES and data,,,\n,,,\n{CLEAN}",
    "title like a SMILES.csv": f"pIC50\n{CLEAN}",
    "title like a header.csv": f"Exported SMILES,June,2026\n{CLEAN}",
    "remark.csv": CLEAN.replace("\n", ",\n").replace("valid,", "valid,check this"),
    "title over semicolons.csv": f"Solubility, June, second run\n{GERMAN}",
    "empty rows.csv": CLEAN.replace("\n", "\n,,,\n\n"),
    "trailing commas.csv": CLEAN.replace("\n", ",\n"),
    "capitals.CSV": CLEAN.replace("smiles", "Smiles").replace("valid", "Val"),
    "canonical_smiles.csv": CLEAN.replace("smiles", "canonical_smiles"),
    "another name.csv": "A title\n" + CLEAN.replace("smiles", "structure"),
    "other order.csv": delimited(row[::-1] for row in [HEADER, *ROWS]),
    "NA.csv": CLEAN.replace(",,", ",NA,"),
    "exponent.csv": CLEAN.replace("-2000", "\N{MINUS SIGN}2E+03"),
    "spaces.smi": CLEAN.replace(",,", ",NA,").replace(",", "  "),
    "tabs.smi": CLEAN.replace(",", "\t"),
    "commas.smi": CLEAN,
    "unix.sdf": SDF,
    "windows.sdf": SDF.replace("\n", "\r\n"),
}
_PLAIN = {
    **{name: text.encode() for name, text in _TEXT.items()},
    "byte-order mark.csv": CLEAN.encode("utf-8-sig"),
    "utf-16.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows text.csv": CLEAN.replace(",a,", ",\N{MICRO SIGN}M,").encode("cp1252"),
}
FORMS = {
    **_PLAIN,
    **{f"{name}.gz": gzip.compress(content) for name, content in _PLAIN.items()},
    "table.parquet": as_parquet(HEADER, ROWS),
    "book.xlsx": workbook(data=[HEADER, *ROWS]),
    "remark.xlsx": workbook(data=[HEADER, *ROWS[:2], [*ROWS[2], None, "check this"]]),
    "later sheet.xlsx": workbook(
        empty=[],
        notes=[["Measured in June"]],
        data=[["Solubility"], [], *([None, *row] for row in [HEADER, *ROWS])],
    ),
}
