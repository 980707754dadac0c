"""An SD file as a table: each structure as a SMILES, then its title, then its data fields."""

import re
from collections.abc import Callable, Iterable, Iterator

from rdkit import Chem, rdBase

UNREADABLE = "(unreadable structure)"  # in place of a SMILES

_FIELD = re.compile(r"^>[^<\n]*<(.*)>.*\n((?:.+\n)*)", re.MULTILINE)
_OWN_COLUMNS = ["smiles", "title"]


def sdf_rows(lines: Callable[[], Iterable[str]]) -> Iterator[list[str]]:
    """The header, then a row for each record. Records differ in their fields, so the file is read
    twice. RDKit's own reader would lose the fields of a structure that it cannot read."""
    names = [*{name: None for record in _records(lines()) for name in _fields(record)}]
    yield _OWN_COLUMNS + [f"{n} (field)" if n.casefold() in _OWN_COLUMNS else n for n in names]
    for record in _records(lines()):
        fields, title = _fields(record), record.partition("\n")[0]
        yield [_smiles(record), title, *(fields.get(name, "") for name in names)]


def _records(lines: Iterable[str]) -> Iterator[str]:
    record: list[str] = []
    for line in lines:
        if line.startswith("$$$$"):
            yield "".join(record)
            record = []
        else:
            record.append(line.rstrip() + "\n")
    if "".join(record).strip():
        yield "".join(record)


def _fields(record: str) -> dict[str, str]:
    return dict(_FIELD.findall(record))


def _smiles(record: str) -> str:
    """An impossible molecule still gets a SMILES, from which featurising will tell the reason."""
    with rdBase.BlockLogs():
        molecule = Chem.MolFromMolBlock(record) or Chem.MolFromMolBlock(record, sanitize=False)
        return UNREADABLE if molecule is None else Chem.MolToSmiles(molecule)
