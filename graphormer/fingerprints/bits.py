"""A molecule's Morgan fingerprint (radius 2, 2,048 bits), followed by its 167 MACCS keys."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from rdkit import rdBase
from rdkit.Chem import rdFingerprintGenerator, rdMolDescriptors

from graphormer.data.molecules import parse
from graphormer.fingerprints import BITS, MORGAN_BITS
from graphormer.parallel import chunks_of, map_in_parallel


def fingerprints(smiles: Sequence[str], *, canonical: bool) -> NDArray[np.bool_]:
    """``[molecules, BITS]``, on all cores. As in a benchmark, any valence is accepted.

    ``canonical`` must be as for the network's graphs, so that both see the same hydrogens.
    """
    work = partial(fingerprints_on_one_core, canonical=canonical)
    return np.concatenate([*map_in_parallel(work, chunks_of(smiles) if smiles else [[]])])


def fingerprints_on_one_core(smiles: Sequence[str], *, canonical: bool) -> NDArray[np.bool_]:
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=MORGAN_BITS)
    found = np.zeros((len(smiles), BITS), bool)
    with rdBase.BlockLogs():
        for bits, text in zip(found, smiles, strict=True):
            molecule = parse(text, any_valence=True, canonical=canonical)
            bits[:MORGAN_BITS] = morgan.GetFingerprintAsNumPy(molecule)
            keys = rdMolDescriptors.GetMACCSKeysFingerprint(molecule)
            bits[MORGAN_BITS:][list(keys.GetOnBits())] = True
    return found
