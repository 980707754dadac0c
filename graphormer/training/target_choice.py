"""Which columns to predict, and whether they are values or classes."""

import numpy as np

from graphormer.data.tables.labelled import Table, is_binary, label_columns
from graphormer.data.tables.sheet import Sheet
from graphormer.errors import InputError, names_of, quote
from graphormer.labels import MAX_CLASSES, check_classes
from graphormer.targets import TargetKind, Targets


def only_choice(sheet: Sheet) -> list[str]:
    """One column of labels, or a panel of binary ones. Anything else could be an id or a weight."""
    candidates = label_columns(sheet)
    if len(candidates) == 1 or (candidates and all(candidates.values())):
        return [*candidates]
    choices = f"Labels could be in {names_of([*candidates])}" if candidates else "None is plain"
    raise InputError(f"name the column of {sheet.path} to predict, with --target. {choices}")


def checked_kind(table: Table, asked: TargetKind | None) -> TargetKind:
    kind = asked or _kind_of(table)
    classes = MAX_CLASSES if kind == "multiclass" else 1
    check_classes(table, Targets(table.target_names, kind, classes))
    _check_for_typos(table)
    return kind


def _kind_of(table: Table) -> TargetKind:
    kinds: dict[TargetKind, str] = {}
    for task, (name, labels) in enumerate(zip(table.target_names, table.labels.T, strict=True)):
        values = np.unique(labels[~np.isnan(labels)])
        if len(values) < 2:
            fault = "the same label in every row" if len(values) else "no labels"
            raise InputError(f"{quote(name)} has {fault}, so there is nothing to learn")
        if is_binary(values):
            kinds.setdefault("binary", name)
        elif table.class_names and table.class_names[task]:
            kinds.setdefault("multiclass", name)
        elif len(values) == 2:
            raise InputError(
                f"{quote(name)} has only the values {values[0]:g} and {values[1]:g}. If they are "
                "classes, write them as 0 and 1; if not, add --kind regression"
            )
        else:
            kinds.setdefault("regression", name)
    if len(kinds) > 1:
        each = " and ".join(f"{quote(name)} is {kind}" for kind, name in kinds.items())
        raise InputError(f"{each}. Train a model for each kind, or give all one --kind")
    return next(iter(kinds))


def _check_for_typos(table: Table) -> None:
    for name, classes, labels in zip(
        table.target_names, table.class_names, table.labels.T, strict=False
    ):
        for number, label in enumerate(classes):
            if len(rows := table.row_numbers[labels == number]) == 1:
                raise InputError(
                    f"row {rows[0]}: no other row has the class {quote(label)} in {quote(name)}. "
                    "Correct it, or leave the cell empty"
                )
