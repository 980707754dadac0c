"""Capacities, their filler, and bundles."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from graphormer.data.batch import Needs, pack
from graphormer.data.bundle import bundle, unbundle
from graphormer.data.capacity import Capacity, fill, plan_capacities
from graphormer.data.planning import Limits, plan_batches

from .helpers import SWITCHES, graphs_from, random_digraph, tiny_model

RANDOM = np.random.default_rng(0)
GRAPHS = graphs_from([random_digraph(RANDOM, n) for n in (3, 17, 1, 8, 8)])
EVERYTHING = Needs(edges=True, eigenvectors=2)
DRUG_LIKE = np.append(RANDOM.lognormal(3.2, 0.4, 40_000).astype(np.int64) + 2, 1025)


def labelled(rows, needs=EVERYTHING):
    return pack(GRAPHS, rows, needs), torch.arange(float(len(rows)))[:, None]


def needs(tokens, max_graphs, max_tokens):
    """What each batch of three epochs needs, as rows of graphs, tokens, pairs and edges."""
    orders = [np.random.default_rng(epoch).permutation(tokens) for epoch in (1, 2, 3)]
    runs = [
        order[run]
        for order in orders
        for run in plan_batches(order, Limits(max_graphs, max_tokens))
    ]
    return np.array([(len(run), run.sum() + 1, (run**2).sum(), 2 * run.sum()) for run in runs])


@pytest.mark.parametrize("limits", [(128, None), (1024, None), (None, 4096), (128, 3500)], ids=str)
def test_a_few_capacities_hold_every_batch_and_waste_little(limits):
    capacities, needed = (
        np.array(plan_capacities(DRUG_LIKE, 2 * DRUG_LIKE, Limits(*limits))),
        needs(DRUG_LIKE, *limits),
    )
    fits = (needed[:, None] <= capacities).all(2)
    assert len(capacities) <= 3
    assert fits.any(1).all()
    assert capacities[fits.argmax(1), 1].sum() < 1.07 * needed[:, 1].sum()


@given(
    tokens=st.lists(st.integers(1, 60), min_size=1, max_size=12),
    max_graphs=st.none() | st.integers(1, 20),
    max_tokens=st.none() | st.integers(60, 500),
)
def test_any_small_set_gets_capacities_that_hold_its_batches(tokens, max_graphs, max_tokens):
    capacities = plan_capacities(
        np.array(tokens), 2 * np.array(tokens), Limits(max_graphs, max_tokens)
    )
    assert capacities == sorted(set(capacities))
    assert all(capacity.tokens % 8 == 0 for capacity in capacities)
    assert (needs(np.array(tokens), max_graphs, max_tokens) <= capacities[-1]).all()


def test_a_capacity_keeps_one_token_for_filler():
    batch, _ = labelled([0, 2], Needs())  # 6 tokens and 20 pairs
    assert Capacity(2, 7, 20).holds(batch)
    assert not any(Capacity(*c).holds(batch) for c in [(1, 7, 20), (2, 6, 20), (2, 7, 19)])


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("graphormer_slim", {}),
        ("graphormer_plus_slim", {}),
        *(("graphormer_paper_slim", switches) for switches in [{"laplacian_dim": 3}, *SWITCHES]),
        ("gcn_virtual", {}),
        ("gin_virtual", {}),
    ],
    ids=str,
)
@pytest.mark.parametrize("rows", [[], [2], [0, 1, 2, 3, 4]], ids=str)
@pytest.mark.parametrize("capacity", [Capacity(5, 43, 506, 90), Capacity(9, 80, 700, 120)], ids=str)
def test_filler_changes_no_output_and_no_gradient(preset, changes, rows, capacity):
    model = tiny_model(preset, dropout=0.0, **changes).double()
    model.train(preset.endswith("_virtual"))  # where BatchNorm takes the batch's statistics
    needs, tolerance = model.config.needs, 1e-9 if model.training else 1e-12

    def results(batch, labels):
        outputs = model(batch)
        loss = (outputs - labels.nan_to_num()).square().masked_fill(labels.isnan(), 0).sum()
        return outputs[: len(rows)], loss, torch.autograd.grad(loss, [*model.parameters()])

    filled = fill(*labelled(rows, needs), capacity)
    torch.testing.assert_close(
        results(*filled), results(*labelled(rows, needs)), atol=tolerance, rtol=tolerance
    )
    assert bundle(*filled)[1] == bundle(*fill(*labelled([3], needs), capacity))[1]


@pytest.mark.parametrize("rows", [[], [2], [4, 1, 0]], ids=str)
def test_a_bundle_unpacks_into_aligned_views(rows):
    data, layout = bundle(*labelled(rows))
    batch, labels = unbundle(data, layout)
    torch.testing.assert_close((batch, labels), labelled(rows), atol=0, rtol=0)
    for array in (*batch, labels):
        assert array.untyped_storage().data_ptr() == data.data_ptr()
        assert array.storage_offset() * array.itemsize % 16 == 0
