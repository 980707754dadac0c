"""Running a network over any number of graphs."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray

from graphormer.data.batch import pack, plan_batches
from graphormer.data.graphs import Graphs

if TYPE_CHECKING:
    from graphormer.nn.model import Network

_BATCH_TOKENS = {"cpu": 2**12, "cuda": 2**14}


@torch.no_grad()
def predict_rows(model: "Network", graphs: Graphs, rows: NDArray[np.int64]) -> NDArray[np.float64]:
    """Values in the user's units, or probabilities, in the shape of the model's outputs."""
    limit = _BATCH_TOKENS.get(model.device.type, _BATCH_TOKENS["cpu"])
    runs = plan_batches(graphs.node_counts(rows) + 1, None, limit) or [slice(0)]
    batches = (pack(graphs, rows[run], model.config.needs).to(model.device) for run in runs)
    was_training = model.training
    try:
        model.eval()
        outputs = torch.cat([model(batch) for batch in batches]).cpu().double()
    finally:
        model.train(was_training)
    if model.targets.kind == "regression":
        return outputs.numpy()
    return (outputs.sigmoid() if model.targets.kind == "binary" else outputs.softmax(-1)).numpy()
