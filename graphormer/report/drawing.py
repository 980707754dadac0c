"""Molecules, as SVG."""

import logging
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem

logger = logging.getLogger(__name__)

_RAISES, _LOWERS = np.array([0.93, 0.42, 0.2]), np.array([0.25, 0.55, 0.9])


def draw(molecule: Chem.Mol, contributions: NDArray | None = None) -> str:
    """With atoms numbered and coloured by their ``contributions``, if those are given. The result
    is empty on a machine that cannot draw."""
    if (library := _library()) is None:
        return ""
    if contributions is None:
        canvas = library.MolDraw2DSVG(260, 180)
        canvas.drawOptions().fixedBondLength = 24  # at most
        library.PrepareAndDrawMolecule(canvas, molecule)
    else:
        canvas, molecule = library.MolDraw2DSVG(560, 400), Chem.Mol(molecule)
        canvas.drawOptions().useBWAtomPalette()
        canvas.drawOptions().atomHighlightsAreCircles = True
        shares, colours = contributions / (np.abs(contributions).max() or 1), {}
        for atom, share in zip(molecule.GetAtoms(), shares, strict=True):
            atom.SetProp("atomNote", str(atom.GetIdx() + 1))
            colour = 1 - abs(share) * (1 - (_RAISES if share > 0 else _LOWERS))
            colours[atom.GetIdx()] = tuple(colour.tolist())
        library.PrepareAndDrawMolecule(
            canvas, molecule, highlightAtoms=[*colours], highlightAtomColors=colours
        )
    canvas.FinishDrawing()
    return canvas.GetDrawingText()


@cache
def _library() -> Any:
    try:
        from rdkit.Chem.Draw import rdMolDraw2D
    except ImportError as error:  # GPU servers often lack libXrender
        logger.warning("molecules are not drawn (%s). Install libxrender1 and libxext6", error)
        return None
    return rdMolDraw2D
