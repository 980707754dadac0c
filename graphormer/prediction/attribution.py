"""What each atom adds to a prediction, and what the attention heads have learned of distance."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from rdkit import Chem

from graphormer.data.batch import pack
from graphormer.data.graphs import Graphs
from graphormer.data.molecules import featurise, parse
from graphormer.errors import InputError
from graphormer.nn.model import Graphormer
from graphormer.prediction.predictor import Predictor

MAX_ATOMS = 200  # the work grows with the cube of the size
_ORDERS = 32  # and each of them backwards too
_PAIRS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Explanation:
    molecule: Chem.Mol  # with its atoms in the order of ``contributions``
    base: NDArray[np.float64]  # [targets] or [targets, classes], with every atom hidden
    contributions: NDArray[np.float64]  # [atoms, ...]; with the base, they add up to the prediction


def explain(model: Predictor, smiles: str) -> Explanation:
    """Shapley values of the networks' mean, in the user's units or in probability.

    The atoms are shown one by one, in random orders, and each is credited with the change that it
    makes on average. An atom is hidden by letting nothing attend to it, so the others keep their
    features and distances, and the network never sees a broken molecule.
    """
    networks, config = _graphormers(model), model.networks[0].config
    graphs, rejected, _ = featurise([smiles], **config.reading, max_nodes=MAX_ATOMS)
    if rejected:
        raise InputError(rejected[0])
    molecule = parse(smiles, canonical=config.canonical)
    atoms = molecule.GetNumAtoms()

    turns = np.random.default_rng(0).permuted(np.tile(np.arange(atoms), (_ORDERS, 1)), axis=1)
    turns = np.vstack([turns, atoms - 1 - turns])  # [orders, atoms] when each atom is shown
    shown = turns[:, None] < np.arange(atoms + 1)[:, None]  # [orders, steps, atoms]
    each = [_predict_shown(network, graphs, shown.reshape(-1, atoms)) for network in networks]
    values = np.mean(each, 0).reshape(*shown.shape[:2], *each[0].shape[1:])
    contributions = np.diff(values, axis=1)[np.arange(len(turns))[:, None], turns].mean(0)

    # Atoms that symmetry makes alike share equally, which removes some noise of the sampling.
    ranks = np.array(Chem.CanonicalRankAtoms(molecule, breakTies=False))
    shared = np.array([contributions[ranks == rank].mean(0) for rank in ranks])
    return Explanation(molecule, values[0, 0], shared)


def distance_bias(model: Predictor, farthest: int) -> NDArray[np.float32] | None:
    """The first network's ``b[φ]`` from 0 on, as ``[distances, heads]``, if it has that table."""
    encoding = (network := _graphormers(model)[0]).encoder.spatial_encoding
    if encoding is None or network.config.spatial_encoding != "on":
        return None
    return network.config.bias_gain * encoding.by_distance()[: farthest + 1].detach().cpu().numpy()


def _graphormers(model: Predictor) -> tuple[Graphormer, ...]:
    if not isinstance(model.networks[0], Graphormer):
        raise InputError(
            "only a Graphormer can be explained, and this is a message-passing network"
        )
    return cast(tuple[Graphormer, ...], model.networks)


@torch.no_grad()
def _predict_shown(network: Graphormer, graphs: Graphs, shown: NDArray[np.bool_]) -> NDArray:
    """A prediction for each row of ``[cases, atoms]``, for the one molecule in ``graphs``."""
    graphs, tokens = network.checked(graphs), shown.shape[1] + 1
    hidden = torch.from_numpy(np.pad(~shown, [(0, 0), (1, 0)])).to(network.device)
    outputs = []
    for cases in hidden.split(max(1, _PAIRS_AT_ONCE // tokens**2)):
        batch = pack(graphs, [0] * len(cases), network.config.needs).to(network.device)
        h = network.encoder(batch, hidden=cases.repeat(1, tokens).flatten())
        outputs.append(network.read_out(h, batch))
    return network.as_predictions(torch.cat(outputs))
