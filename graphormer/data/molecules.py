"""SMILES to graphs, with atoms as written, and a reason for each SMILES that cannot be used."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import joblib
from rdkit import Chem, rdBase
from rdkit.Chem.Scaffolds import MurckoScaffold
from tqdm import tqdm

from graphormer.data.features import describe, ogb_graphs
from graphormer.data.graphs import MAX_NODES, Graphs
from graphormer.errors import InputError, quote

CHUNK_SIZE = 2048  # molecules in one piece of work for one core


class Featurised(NamedTuple):
    graphs: Graphs  # of the molecules that were not rejected, in order
    rejected: dict[int, str]  # index of a SMILES, and why
    scaffolds: list[str]  # one for each graph, if asked for


def featurise(
    smiles: Sequence[str],
    *,
    max_nodes: int = MAX_NODES,
    any_valence: bool = False,
    scaffolds: bool = False,
    first_index: int = 0,
) -> Featurised:
    """Featurise molecules on one core.

    ``any_valence`` accepts molecules that fail RDKit's valence check. The check has tightened since
    OGB's sets were made, and a benchmark score has to cover all their rows.
    """
    described, found_scaffolds, rejected = [], [], {}
    with rdBase.BlockLogs():
        for index, text in enumerate(smiles, first_index):
            try:
                molecule = parse(text, max_nodes, any_valence)
            except InputError as error:
                rejected[index] = str(error)
                continue
            described.append(describe(molecule))
            if scaffolds:
                found_scaffolds.append(
                    MurckoScaffold.MurckoScaffoldSmiles(mol=molecule, includeChirality=True)
                )
    return Featurised(ogb_graphs(described), rejected, found_scaffolds)


def featurise_in_parallel(smiles: Sequence[str], **options: int) -> Iterator[Featurised]:
    """``featurise`` on all cores, a chunk at a time and in order, with a progress bar."""
    starts = range(0, len(smiles), CHUNK_SIZE)
    jobs = (
        joblib.delayed(featurise)(smiles[start : start + CHUNK_SIZE], first_index=start, **options)
        for start in starts
    )
    workers = max(1, min(joblib.cpu_count(), len(starts)))
    with tqdm(total=len(smiles), desc="featurising", unit=" molecules", disable=None) as progress:
        for chunk in joblib.Parallel(workers, return_as="generator")(jobs):
            progress.update(len(chunk.graphs) + len(chunk.rejected))
            yield chunk


def _parser_options(*, sanitise: bool) -> Chem.SmilesParserParams:
    options = Chem.SmilesParserParams()
    options.sanitize = options.removeHs = sanitise
    options.parseName = False  # or "CC O" would pass for ethane
    return options


_SANITISED = _parser_options(sanitise=True)
_AS_WRITTEN = _parser_options(sanitise=False)


def parse(smiles: str, max_nodes: int = MAX_NODES, any_valence: bool = False) -> Chem.Mol:
    if not isinstance(smiles, str):  # such as pandas' NaN for an empty cell
        raise InputError(f"a {type(smiles).__name__} is not a SMILES")
    if not (smiles := smiles.strip()):
        raise InputError("the SMILES is empty")
    if not (smiles.isascii() and smiles.isprintable()):  # RDKit would stop reading there
        raise InputError(f"{quote(smiles)} has a character that SMILES does not use")
    if len(smiles) > max_nodes:  # count first: finding the rings of a huge molecule is slow
        _check_size(smiles, _parse_as_written(smiles).GetNumHeavyAtoms(), max_nodes)
    molecule = Chem.MolFromSmiles(smiles, _SANITISED)
    if molecule is None:
        molecule = _sanitise(smiles, any_valence)
    _check_size(smiles, molecule.GetNumAtoms(), max_nodes)
    return molecule


def _parse_as_written(smiles: str) -> Chem.Mol:
    molecule = Chem.MolFromSmiles(smiles, _AS_WRITTEN)
    if molecule is None:
        raise InputError(f"{quote(smiles)} is not valid SMILES")
    return molecule


def _sanitise(smiles: str, any_valence: bool) -> Chem.Mol:
    """Take the parser's steps one by one, to skip the valence check or learn what failed."""
    molecule = _parse_as_written(smiles)
    steps = Chem.SANITIZE_ALL ^ Chem.SANITIZE_PROPERTIES if any_valence else Chem.SANITIZE_ALL
    try:
        molecule = Chem.RemoveHs(molecule, updateExplicitCount=True, sanitize=False)
        Chem.SanitizeMol(molecule, steps)
    except Chem.MolSanitizeException as error:
        raise InputError(f"{quote(smiles)} is not a valid molecule: {str(error).strip()}") from None
    Chem.AssignStereochemistry(molecule, cleanIt=True)
    return molecule


def _check_size(smiles: str, atoms: int, max_nodes: int) -> None:
    if atoms > max_nodes:
        raise InputError(f"{quote(smiles)} has {atoms:,} atoms, over --max-nodes {max_nodes}")
