import subprocess
import sys

import numpy as np
import pytest
import torch
from ogb.utils import smiles2graph

from graphormer import PRESETS, Graphormer, InputError, Targets

from . import reference
from .helpers import (
    SWITCHES,
    as_arrays,
    batch_from_smiles,
    random_digraph,
    randomised,
    tiny_model,
    with_floats,
)

SMILES = [
    "CCO",
    "C",
    "CC(=O)[O-].[Na+]",
    "CC(=O)Oc1ccccc1C(=O)O",
    "C/C=C/CCCCCC#N",
    "C1=CCC1",
    "OCO",
]


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("graphormer_paper_slim", {}),
        ("graphormer_paper_slim", {"multi_hop_max_dist": 1}),
        ("graphormer_slim", {"multi_hop_max_dist": 20}),
        ("graphormer_slim", {"pre_layernorm": True, "activation_fn": "relu"}),
        *(("graphormer_paper_slim", switches) for switches in SWITCHES),
    ],
    ids=str,
)
@pytest.mark.parametrize("floats", [False, True])
def test_outputs_and_all_gradients_match_the_padded_reference(preset, changes, floats):
    random = np.random.default_rng(0)
    graphs = [smiles2graph(s) for s in SMILES] + [random_digraph(random, n) for n in (6, 11)]
    graphs[-1]["edge_index"][:, :2] = [[4, 2], [4, 7]]  # a loop, and an edge that is then repeated
    graphs[-1]["edge_index"][:, -1] = [2, 7]
    if floats:
        graphs = [with_floats(random, graph) for graph in graphs]
        changes = changes | {"node_numbers": 4, "edge_numbers": 2}
    model = randomised(tiny_model(preset, Targets(("a", "b")), **changes)).double()
    parameters = dict(model.named_parameters())

    ours = model(model.batch(map(as_arrays, graphs)))
    theirs = reference.predict(parameters, model.config, graphs)
    torch.testing.assert_close(ours, theirs, atol=1e-10, rtol=1e-10)

    direction = torch.randn_like(ours)
    found, expected = (
        torch.autograd.grad(y, [*parameters.values()], direction) for y in (ours, theirs)
    )
    torch.testing.assert_close(found, expected, atol=1e-9, rtol=1e-9)
    assert all(gradient.any() for gradient in found)


@pytest.mark.parametrize(
    ("preset", "outputs", "parameters"),
    [
        ("graphormer_paper_base", 1, 47_085_377),
        ("graphormer_paper_small", 1, 12_550_721),
        ("graphormer_paper_zinc", 1, 489_481),
        ("graphormer_paper_pcba", 128, 119_529_664),
        ("graphormer_base", 1, 47_677_505),
    ],
)
def test_parameter_counts_are_the_published_ones(preset, outputs, parameters):
    with torch.device("meta"):
        model = Graphormer(PRESETS[preset], Targets(("y",) * outputs))
    assert sum(parameter.numel() for parameter in model.parameters()) == parameters


def test_the_plus_preset_for_zinc_is_within_the_benchmarks_budget():
    model = Graphormer(PRESETS["graphormer_plus_zinc"], Targets(("y",)))
    assert sum(parameter.numel() for parameter in model.parameters()) <= 500_000


@pytest.mark.parametrize(
    ("preset", "linear_std"), [("graphormer_paper_slim", 0.02 / 12**0.5), ("graphormer_slim", 0.02)]
)
def test_initialisation(preset, linear_std):
    torch.manual_seed(0)
    encoder = Graphormer(PRESETS[preset], Targets(("y",))).encoder.requires_grad_(False)
    assert encoder.layers[3].attention.qkv.weight.std() == pytest.approx(linear_std, rel=0.05)
    assert not encoder.layers[3].attention.qkv.bias.any()
    for table in (encoder.node_input.atom.weight, encoder.edge_encoding.w):
        assert table.std() == pytest.approx(0.02, rel=0.05)


@pytest.mark.parametrize("preset", ["graphormer_paper_slim", "graphormer_slim"])
def test_a_prediction_does_not_depend_on_its_batch(preset):
    model = randomised(tiny_model(preset))
    smiles = [*SMILES, "C" * 200, *SMILES[::-1]]
    alone = torch.cat([model(batch_from_smiles([s])) for s in smiles])
    torch.testing.assert_close(model(batch_from_smiles(smiles)), alone, atol=1e-5, rtol=0)


def test_distances_and_degrees_past_their_tables_share_the_last_row():
    encoder = randomised(tiny_model(spatial_rows=6, degree_rows=3)).encoder
    batch = batch_from_smiles(["CCCCCCC.O"])
    from_first_atom = encoder.spatial_encoding(batch).view(9, 9, -1)[1, 1:]
    assert torch.equal(from_first_atom, encoder.spatial_encoding.b.weight[[1, 2, 3, 4, 4, 4, 4, 5]])
    centrality = encoder.node_input.centrality
    table = centrality.z_in.weight + centrality.z_out.weight
    assert torch.equal(centrality(batch)[1:], table[[2, 2, 2, 2, 2, 2, 2, 1]])


@pytest.mark.parametrize("name", ["input_dropout", "dropout", "attention_dropout", "act_dropout"])
def test_each_dropout_acts_in_training_only(name):
    batch, off = batch_from_smiles(SMILES), {"dropout": 0.0, "attention_dropout": 0.0}
    expected = randomised(tiny_model(**off)).train()(batch)
    model = randomised(tiny_model(**off | {name: 0.5}))
    assert torch.equal(model(batch), expected)
    assert not torch.allclose(model.train()(batch), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_a_16_bit_model_keeps_its_targets_scale_in_fp32(dtype):
    torch.manual_seed(0)
    model = tiny_model(targets=Targets(("y",), mean=(123456.5,), std=(10.0,))).eval()
    batch = batch_from_smiles(SMILES)
    expected = model(batch)
    assert (expected - 123456.5).abs().max() < 10
    torch.testing.assert_close(model.to(dtype)(batch), expected, atol=0.1, rtol=0)


def test_a_batch_of_no_graphs_gives_every_parameter_a_zero_gradient():
    model = tiny_model(targets=Targets(("a", "b"), "multiclass", classes=3))
    outputs = model(batch_from_smiles([]))
    outputs.sum().backward()
    assert outputs.shape == (0, 2, 3)
    assert not any(parameter.grad.any() for parameter in model.parameters())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"encoder_attention_heads": 7}, "not a multiple of --encoder-attention-heads 7"),
        ({"encoder_layers": 0}, "--encoder-layers must be at least 1"),
        ({"attention_dropout": 1.0}, "--attention-dropout must be"),
        ({"edge_encoding": "3d"}, "--edge-encoding must be one of on, bonds, .*not '3d'"),
        ({"laplacian_dim": -1}, "--laplacian-dim must be at least 0"),
        ({"spatial_pos_max": 3, "spatial_encoding": "off"}, "--spatial-pos-max needs"),
        ({"multi_hop_max_dist": 129}, "at most 128"),
    ],
)
def test_an_impossible_configuration_is_explained(changes, message):
    with pytest.raises(InputError, match=message):
        tiny_model(**changes)


def test_the_model_compiles_as_one_graph():
    model, batch = randomised(tiny_model()), batch_from_smiles(SMILES)
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    found, expected = (
        torch.autograd.grad(m(batch).square().sum(), [*model.parameters()])
        for m in (compiled, model)
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_the_public_api_does_not_import_fairseq():
    script = (
        "import sys; from graphormer import *; assert not {'fairseq', 'rdkit'} & {*sys.modules}"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
