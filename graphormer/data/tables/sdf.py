"""An SD file as a table: each structure as a SMILES, then its title, then its data fields."""

import re
from collections.abc import Callable, Iterable, Iterator

from rdkit import Chem, rdBase

from graphormer.data.graphs import MAX_NODES
from graphormer.data.molecules import atoms_to_count

UNREADABLE = "(unreadable structure)"  # in place of a SMILES
TOO_LARGE = f"(a structure over the limit of {MAX_NODES:,} atoms)"

_FIELD = re.compile(r"^>[^<\n]*<(.*)>.*\n((?:.+\n)*)", re.MULTILINE)
_MOST_LINES = 12 * MAX_NODES  # of a structure: one for each atom, hydrogen and bond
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
        if _is_too_large(record):
            return TOO_LARGE
        molecule = Chem.MolFromMolBlock(record) or Chem.MolFromMolBlock(record, sanitize=False)
        return UNREADABLE if molecule is None else Chem.MolToSmiles(molecule)


def _is_too_large(record: str) -> bool:
    """RDKit is slow to read a huge molecule, and overflows its stack when it writes one."""
    lines = record.partition("M  END")[0].count("\n")
    if not MAX_NODES < lines <= _MOST_LINES:
        return lines > _MOST_LINES
    molecule = Chem.MolFromMolBlock(record, sanitize=False)
    return molecule is not None and atoms_to_count(molecule) > MAX_NODES
