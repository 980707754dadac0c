"""Those of RDKit's descriptors that are quick to compute. Models rely on their order."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem
from rdkit.Chem import rdMolDescriptors

_SINGLE = [
    *("exactmw", "amw", "lipinskiHBA", "lipinskiHBD", "NumRotatableBonds", "NumHBD", "NumHBA"),
    *("NumHeavyAtoms", "NumAtoms", "NumHeteroatoms", "NumAmideBonds", "FractionCSP3", "NumRings"),
    *("NumAromaticRings", "NumAliphaticRings", "NumSaturatedRings", "NumHeterocycles"),
    *("NumAromaticHeterocycles", "NumSaturatedHeterocycles", "NumAliphaticHeterocycles"),
    *("NumSpiroAtoms", "NumBridgeheadAtoms", "NumAtomStereoCenters"),
    *("NumUnspecifiedAtomStereoCenters", "labuteASA", "tpsa", "CrippenClogP", "CrippenMR"),
    *(f"chi{length}{kind}" for kind in "vn" for length in range(5)),
    *("hallKierAlpha", "kappa1", "kappa2", "kappa3", "Phi"),
]
_PROPERTIES = rdMolDescriptors.Properties(_SINGLE)
_SERIES = {
    ("SlogP_VSA", 12): rdMolDescriptors.SlogP_VSA_,
    ("SMR_VSA", 10): rdMolDescriptors.SMR_VSA_,
    ("PEOE_VSA", 14): rdMolDescriptors.PEOE_VSA_,
    ("MQN", 42): rdMolDescriptors.MQNs_,
}

NAMES = (*_SINGLE, *(f"{name}{n + 1}" for name, count in _SERIES for n in range(count)))


def descriptors_of(molecule: Chem.Mol) -> list[float]:
    series = (value for compute in _SERIES.values() for value in compute(molecule))
    return [*_PROPERTIES.ComputeProperties(molecule), *series]


def as_table(rows: Sequence[list[float]]) -> NDArray[np.float32]:
    values = np.array(rows, np.float32).reshape(len(rows), len(NAMES))
    return np.where(np.isfinite(values), values, np.nan)
