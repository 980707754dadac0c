"""The model against what Microsoft's v2 code computes with two small, random checkpoints."""

import json
from pathlib import Path

import pytest
import torch

from graphormer import load_checkpoint

VECTORS = Path(__file__).parent / "data/parity"
EXPECTED = json.loads((VECTORS / "expected.json").read_text())


@pytest.mark.parametrize("name", ["post_ln", "pre_ln"])
def test_predictions_and_gradients(name):
    model = load_checkpoint(VECTORS / f"{name}.pt")
    predictions = model(model.batch(EXPECTED["smiles"]))
    predictions.sum().backward()
    found = {
        "prediction": predictions.detach()[:, 0],
        "grad_spatial_rows_1_to_8": model.encoder.spatial_encoding.b.weight.grad[1:9],
        "grad_hop_matrices_first_5": model.encoder.edge_encoding.w.grad[:5],
    }
    expected = {key: torch.tensor(values) for key, values in EXPECTED[name].items()}
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
