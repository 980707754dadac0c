"""``graphormer evaluate``"""

import logging
from argparse import Namespace
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from graphormer.atomic import write_json
from graphormer.cli.common import check_output, model_for_molecules, print_scores
from graphormer.data.flags import data_flags
from graphormer.data.tables.labelled import Table, read_table
from graphormer.errors import InputError, names_of, quote
from graphormer.labels import check_classes
from graphormer.parallel import chunks_of
from graphormer.prediction.evaluation import Evaluation
from graphormer.prediction.predictor import Prediction, Predictor
from graphormer.run_folder import RunFolder
from graphormer.targets import Targets

logger = logging.getLogger(__name__)


def run(options: Namespace) -> None:
    check_output(options, ".json")
    model = model_for_molecules(options)
    table = _read(options, model.targets)
    labelled = np.flatnonzero(~np.isnan(table.labels).all(1))
    trained_on = _training_molecules(model, RunFolder(options.model))

    unusable: dict[int, str] = {}
    parts, seen, done = [], 0, 0
    for chunk in model.read(chunks_of(table.smiles[row] for row in labelled)):
        parts.append(model.predict_chunk(chunk))
        unusable |= {labelled[done + at]: why for at, why in chunk.rejected.items()}
        seen += sum(identity in trained_on for identity in chunk.graphs.identities())
        done += len(parts[-1].value)
    if len(unusable) == len(labelled):
        raise InputError(f"{options.file} has no row with both a usable molecule and a label")
    table.labels[[*unusable]] = np.nan
    evaluation = Evaluation(model.targets, Prediction.joined(parts), table.labels[labelled])

    print_scores(evaluation)
    for note in table.notes:
        logger.warning(note)
    for row, why in [*unusable.items()][:1]:
        first = f"row {table.row_numbers[row]}: {why}"
        logger.warning(f"Unusable molecules, left out: {len(unusable):,}, first {first}.")
    if seen:
        logger.warning(
            f"The model was trained on {seen:,} of these molecules: the scores flatter it."
        )
    if options.out:
        write_json(options.out, evaluation.as_json())


def _read(options: Namespace, targets: Targets) -> Table:
    columns: Sequence[str] = options.target or targets.names
    if len(columns) != len(targets.names):
        raise InputError(f"give --target a column for each of {names_of(targets.names)}, in order")
    flags = data_flags(vars(options))
    table = read_table(
        options.file,
        flags.smiles_column,
        columns,
        skip_censored=flags.censored == "skip",
        class_names=targets.class_names,
    )
    check_classes(table, targets)
    for name, found, known in zip_longest(columns, table.class_names, targets.class_names):
        if found and not known:
            logger.warning(f"In {quote(name)}, classes 0 and up are taken to be {names_of(found)}.")
    return table


def _training_molecules(model: Predictor, run: RunFolder) -> set[int]:
    """Only a run's folder knows them."""
    if not run.split.exists():
        return set()
    split = read_table(run.split, "smiles", [], "split")
    rows = zip(split.smiles, split.split_names, strict=True)
    chunks = model.read(chunks_of(smiles for smiles, name in rows if name == "train"))
    return {identity for chunk in chunks for identity in chunk.graphs.identities()}
