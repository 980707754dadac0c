"""What the padded reference does not cover: the Laplacian encoding, and the switches in a run."""

import networkx as nx
import numpy as np
import pytest
import torch

from graphormer import load_checkpoint
from graphormer.data.batch import UNREACHABLE, VIRTUAL, Needs, pack
from graphormer.data.inputs import graphs_from

from . import tape
from .fairseq_runs import TINY
from .helpers import randomised, tiny_model
from .toy_table import FLAT, train, validate

SMILES = ["CC(C)CO", "C", "c1ccccc1O", "CCCCN", "CC", "CC(C)(C)C=O"]


@pytest.mark.parametrize("index", range(len(SMILES)))
def test_the_eigenvectors_are_those_of_networkxs_laplacian(index):
    graphs = graphs_from(SMILES)
    batch = pack(graphs, range(len(SMILES)), Needs(eigenvectors=4))
    nodes, first = int(graphs.node_counts(np.array(index))), int(batch.virtual_tokens[index])
    graph = nx.empty_graph(nodes)
    graph.add_edges_from(graphs.edges[slice(*graphs.edge_offsets[index : index + 2])].tolist())
    laplacian = nx.normalized_laplacian_matrix(graph).toarray()
    values = np.linalg.eigvalsh(laplacian)[1:5]

    found = batch.eigenvectors[first : first + nodes + 1].numpy()
    vectors = found[1:, : len(values)]
    np.testing.assert_allclose(laplacian @ vectors, vectors * values, atol=1e-6)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=1e-6)
    assert not found[0].any()
    assert not found[:, len(values) :].any()


def test_training_flips_the_sign_of_each_graphs_eigenvectors_at_random():
    torch.manual_seed(0)
    model = tiny_model(laplacian_dim=2)
    encoding, batch = model.encoder.node_input.laplacian, model.batch(["CC(C)CO"] * 200)
    torch.nn.init.eye_(encoding.map.weight)
    flipped = encoding(batch)[:, :2].detach().view(200, 6, 2)
    plain = encoding.eval()(batch)[:, :2].detach().view(200, 6, 2)
    assert torch.equal(plain.flatten(0, 1), batch.eigenvectors)
    signs = (flipped * plain).sum(1).round()
    assert torch.equal(flipped, signs[:, None] * plain)
    assert signs.unique(dim=0, return_counts=True)[1].tolist() == pytest.approx([50] * 4, abs=20)


def test_the_eigenvectors_reach_the_prediction():
    model = randomised(tiny_model(laplacian_dim=2))
    batch = model.batch(["CC(C)CO"])
    assert abs(model(batch) - model(batch._replace(eigenvectors=0 * batch.eigenvectors))) > 1e-3


def test_adjacency_finds_no_shortest_paths():
    batch = tiny_model(spatial_encoding="adjacency").batch(["CCC=O"])
    assert set(batch.distances.tolist()) == {VIRTUAL, UNREACHABLE, 0, 1}
    assert torch.equal(batch.paths.any(1), batch.distances == 1)


@pytest.mark.parametrize(
    "switches",
    [
        {"centrality_encoding": "off", "spatial_encoding": "off", "edge_encoding": "off"},
        {"laplacian_dim": 3, "edge_encoding": "nodes"},
        {"spatial_encoding": "adjacency", "edge_encoding": "values"},
    ],
    ids=str,
)
def test_switches_train_in_a_recording_and_are_kept_in_the_checkpoint(data, tmp_path, switches):
    flags = [x for name, value in switches.items() for x in ("--" + name.replace("_", "-"), value)]
    run = train(data, tmp_path, *flags, *FLAT, "--cuda-graphs", "on", prepare=tape.install)
    assert "recorded the step" in run.log
    checkpoint = tmp_path / "checkpoint_last.pt"
    assert switches.items() <= vars(load_checkpoint(checkpoint).config).items()
    (again,) = validate(checkpoint).stats("valid")
    assert again["mae"] == pytest.approx(run.stats("valid")[0]["mae"], rel=1e-4)


def test_fine_tuning_keeps_the_switches_or_else_says_why_they_matter(data, tmp_path):
    train(data, tmp_path, "--spatial-encoding", "off", "--laplacian-dim", 2)
    start = ["--pretrained-model-name", tmp_path / "checkpoint_last.pt", "--lr", 1e-12]
    assert "WARNING | graphormer.nn" not in train(data, tmp_path / "same", *start).log
    changes = ["--spatial-encoding", "on", "--laplacian-dim", 3, "--edge-encoding", "nodes"]
    log = train(data, tmp_path / "other", *start, *changes, arch=["graphormer", *TINY]).log
    assert "spatial_encoding is off in the checkpoint, but on here" in log
    assert "For an ablation, pretrain with the same switches" in log

    before, same, other = (
        load_checkpoint(tmp_path / name / "checkpoint_last.pt") for name in ("", "same", "other")
    )
    assert same.config == before.config
    torch.testing.assert_close(
        other.encoder.layers.state_dict(), before.encoder.layers.state_dict()
    )


def test_no_other_route_changes_a_trained_models_switches_silently(data, tmp_path):
    train(data, tmp_path, "--spatial-encoding", "adjacency")
    checkpoint = tmp_path / "checkpoint_last.pt"
    for done in (
        train(data, tmp_path / "tuned", "--finetune-from-model", checkpoint, status=1),
        validate(checkpoint, "--model-overrides", "{'spatial_encoding': 'on'}", status=1),
    ):
        assert "spatial_encoding is adjacency in the checkpoint, but on here" in done.log
