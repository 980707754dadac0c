"""Graphs that are not made from SMILES: registered data sets, arrays and PyTorch Geometric's."""

import os
import pickle
import textwrap

import numpy as np
import pytest
import torch
from ogb.utils import smiles2graph
from sklearn.model_selection import train_test_split
from torch_geometric.data import Batch, Data, InMemoryDataset

from graphormer import InputError, load_checkpoint
from graphormer.data import register_dataset, registry
from graphormer.data.flags import DataFlags
from graphormer.data.sources import open_data
from graphormer.data.splits import shuffled_split
from graphormer.nn.config import inputs_of

from . import tape
from .fairseq_runs import TINY
from .helpers import as_arrays, randomised, tiny_model
from .toy_table import FLAT, LABELS, SMILES, train, validate

PATH = {"x": [[0], [3], [1]], "edge_index": [[0, 1], [1, 2]], "edge_attr": [2, 0], "y": 1.0}

MODULES = {
    "__init__.py": "",
    "_shapes.py": """
        import numpy as np

        def cycle(seed):
            random = np.random.default_rng(seed)
            n = random.integers(3, 9)
            ends = np.stack([np.arange(n), np.roll(np.arange(n), 1)])
            weights = random.random((n, 1)) + random.random()
            return {"x": random.random((n, 2)), "edge_index": ends, "edge_attr": weights,
                    "y": weights.mean()}
        """,
    "sets.py": """
        import torch
        from torch_geometric.data import Data

        from graphormer.data import register_dataset

        from ._shapes import cycle

        @register_dataset("cycles")
        def cycles():
            return {"dataset": [cycle(seed) for seed in range(120)], "target_names": ["weight"]}

        @register_dataset("chains")
        def chains():
            def chain(n):
                ends = torch.stack([torch.arange(n - 1), torch.arange(1, n)])
                return Data(x=torch.full((n, 2), 100 * n), edge_index=ends, y=torch.tensor([n % 2]))

            graphs = [chain(1 + index % 5) for index in range(20)]
            return {"dataset": graphs, "source": "pyg", "train_idx": torch.arange(12),
                    "valid_idx": torch.arange(12, 17), "test_idx": torch.arange(17, 20)}

        @register_dataset("never named")
        def never_named():
            raise AssertionError
        """,
}


@pytest.fixture
def user_dir(tmp_path):
    folder = tmp_path / "json"  # a name that is taken
    folder.mkdir()
    for name, text in MODULES.items():
        (folder / name).write_text(textwrap.dedent(text))
    return folder


def opened(made, **flags):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(registry.REGISTERED, "mine", lambda: made)
        return open_data(DataFlags(dataset_name="mine", **flags))


@pytest.mark.parametrize(
    "arch", [["graphormer_paper_slim", *TINY], ["gin_virtual", *TINY[:4]]], ids=str
)
def test_a_label_that_only_float_edge_features_tell_is_learned(user_dir, tmp_path, arch):
    source = ["--user-data-dir", user_dir, "--dataset-name", "cycles"]
    extra = [*FLAT, "--max-epoch", 40, "--dropout", 0, "--lr", 0.003, "--no-epoch-checkpoints"]
    extra += ["--edge-encoding", "nodes"] * (arch[0] == "graphormer_paper_slim")
    done = train(
        source, tmp_path, *extra, "--cuda-graphs", "on", targets="", arch=arch, prepare=tape.install
    )
    assert "recorded the step" in done.log
    assert min(s["mae"] / s["baseline_mae"] for s in done.stats("valid")) < 0.5

    model = load_checkpoint(tmp_path / "checkpoint_best.pt")
    assert model.targets.names == ("weight",)
    with pytest.raises(
        InputError, match=r"takes 2 float features for each node, but .* one integer"
    ):
        model.predict([PATH])


def test_a_pyg_set_trains_and_its_checkpoint_imports_no_code(user_dir, data, tmp_path):
    (user_dir / "__init__.py").unlink()
    source = ["--user-data-dir", os.path.relpath(user_dir), "--dataset-name", "chains"]
    log = train(source, tmp_path, "--num-atoms", 600, targets="", status=1).log
    assert "node feature column 1 (counting from 0) has the category 500" in log
    assert "--num-atoms 1014 or more" in log
    train(source, tmp_path, "--num-atoms", 1014, "--criterion", "binary_logloss", targets="")

    checkpoint = tmp_path / "checkpoint_last.pt"
    assert "needs --user-data-dir in each command" in validate(checkpoint, status=1).log
    assert validate(checkpoint, *source[:2], "--valid-subset", "test").stats("test")[0]["bsz"] == 3
    with pytest.raises(InputError, match="takes 2 integer features for each node, but"):
        load_checkpoint(checkpoint).predict([PATH])
    table = [*data, "--target-columns", "long"]
    assert "cannot be made from a SMILES" in validate(checkpoint, *table, status=1).log


def test_a_data_a_dict_and_an_undirected_dict_are_read_alike():
    model = randomised(tiny_model())
    both_ways = PATH | {"edge_index": [[1, 0, 2, 1], [0, 1, 1, 2]], "edge_attr": [2, 2, 0, 0]}
    as_data = Data(**{key: torch.tensor(value) for key, value in both_ways.items()})
    one_way, *same = model.predict([PATH, both_ways, as_data, PATH | {"directed": False}])[:, 0]
    assert same == pytest.approx([same[0]] * 3, abs=1e-6)
    assert abs(one_way - same[0]) > 1e-4


@pytest.mark.parametrize(
    "edges", [{}, {"edge_index": [], "edge_attr": []}, {"edge_index": [[], []]}]
)
def test_a_graph_without_edges_goes_with_any_other(edges):
    model, lone = randomised(tiny_model()), {"x": [[2]]} | edges
    np.testing.assert_allclose(model.predict([lone, PATH])[:1], model.predict([lone]), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": [[0], [-1], [0]]}, "node feature column 0 has the category -1"),
        ({"x": [[0], [5000], [0]]}, r"node feature column 0 .* 5000.*--num-atoms 5002"),
        ({"edge_attr": [1534, 0]}, r"edge feature column 0 .* 1534.*--num-edges 1537"),
        ({"x": [[0.5], [1], [2]]}, "x has 1 integer columns in graph 0, but 1 float columns in 1"),
        ({"x": [[0.5], [np.nan], [2]]}, "graph 1: x has a NaN"),
        ({"x": [[0], [1, 2], [0]]}, "graph 1: "),
        ({"x": None}, "graph 1: it needs x, or else num_nodes"),
        ({"x": np.zeros((1025, 1), int)}, "graph 1: it has 1,025 nodes"),
        ({"edge_index": [[0, 1], [1, 3]]}, "graph 1: edge_index names a node"),
        ({"edge_index": [[0, -1], [1, 2]]}, "graph 1: edge_index names a node"),
        (
            {"edge_index": [[0, 1], [1, 2], [2, 0]]},
            "graph 1: edge_index must be integers in two rows",
        ),
        ({"edge_attr": [1]}, "graph 1: edge_attr must be 2 rows"),
        ({"edge_feat": [1, 2]}, "graph 1: it has the key 'edge_feat'"),
    ],
)
def test_a_faulty_graph_is_named(change, message):
    with pytest.raises(InputError, match=message):
        tiny_model().predict([PATH, PATH | change])


def test_a_category_never_reads_the_next_columns_rows():
    with pytest.raises(InputError, match=r"column 0 .* 512, but only the last column can go past"):
        tiny_model().predict([{"x": [[512, 0]]}])


@pytest.mark.parametrize(
    ("made", "message"),
    [
        ([PATH], "must return a dict"),
        ({"dataset": [PATH], "val_idx": [0]}, "'val_idx' is not one of dataset, train_idx"),
        ({"dataset": []}, "there are no graphs"),
        ({"dataset": [PATH], "source": "dgl"}, "DGL's data sets are not supported"),
        ({"dataset": [PATH, PATH | {"y": [1, 2]}]}, "graph 1 has 2 labels"),
        ({"dataset": [PATH], "train_idx": [1]}, "train_idx must be a list of graph numbers"),
        ({"dataset": [PATH], "train_idx": [True]}, "train_idx must be a list of graph numbers"),
        ({"dataset": [PATH], "target_names": ["a", "b"]}, "2 target_names, but 1 labels"),
    ],
)
def test_a_faulty_data_set_is_named(made, message):
    with pytest.raises(InputError, match=f"mine: .*{message}"):
        opened(made)


def test_splits_that_overlap_get_a_warning(caplog):
    opened({"dataset": [PATH] * 5, "train_idx": range(4), "valid_idx": [4], "test_idx": [2, 3]})
    assert caplog.messages == ["train_idx and test_idx have 2 graphs in common"]


def test_a_set_of_ogbs_features_can_say_so_and_then_takes_smiles():
    graphs = [as_arrays(smiles2graph(smiles)) | {"y": 0} for smiles in SMILES]
    store = opened({"dataset": graphs, "featurisation": "ogb"})
    model = randomised(tiny_model(**inputs_of(store.graphs)))
    np.testing.assert_array_equal(model.predict(SMILES), model.predict(graphs))
    with pytest.raises(InputError, match="takes 3 integer features for each edge"):
        model.predict([graphs[0] | {"edge_attr": None}])


def test_several_graphs_are_never_taken_for_one():
    graph = Data(**{key: torch.tensor(value) for key, value in PATH.items()})
    for one in (PATH, graph):
        with pytest.raises(InputError, match="give a list"):
            tiny_model().predict(one)
    with pytest.raises(InputError, match="to_data_list"):
        tiny_model().predict([Batch.from_data_list([graph, graph])])


def test_a_module_that_imports_dgl_is_refused_by_name(user_dir, tmp_path):
    (user_dir / "theirs.py").write_text("from dgl.data import QM9")
    source = ["--user-data-dir", user_dir, "--dataset-name", "cycles"]
    assert "DGL's data sets are not" in train(source, tmp_path, targets="", status=1).log


def test_a_name_is_registered_once(monkeypatch):
    monkeypatch.setattr(registry, "REGISTERED", {})
    register_dataset("twice")(lambda: {"dataset": [PATH]})
    with pytest.raises(InputError, match="two functions register"):
        register_dataset("twice")(lambda: {"dataset": []})


@pytest.mark.parametrize(("count", "seed"), [(10, 1), (2039, 1), (137, 7)])
def test_graphs_without_a_split_get_scikit_learns_as_in_microsofts_code(count, seed):
    rest, test = train_test_split(np.arange(count), test_size=count // 10, random_state=seed)
    parts = (*train_test_split(rest, test_size=count // 5, random_state=seed), test)
    np.testing.assert_equal([*shuffled_split(count, seed).values()], [*map(np.sort, parts)])


def test_moleculenet_from_pygs_own_download(tmp_path):
    (raw := tmp_path / "moleculenet/bbbp/raw").mkdir(parents=True)
    rows = [f"0,name,{y:g},{s}\n" for s, y in zip(SMILES, LABELS["count N"] > 0, strict=True)]
    (raw / "BBBP.csv").write_text("num,name,p_np,smiles\n" + "".join(rows))
    source = ["--dataset-source", "pyg", "--dataset-name", "moleculenet:name=bbbp"]
    extra = ["--data-dir", tmp_path, "--criterion", "binary_logloss", "--num-classes", 1]
    (stats,) = train(source, tmp_path, *extra, "--batch-size-valid", 99, targets="").stats("valid")
    assert stats["bsz"] == len(SMILES) // 5


def test_zinc_from_pygs_own_download_keeps_its_splits(tmp_path):
    (raw := tmp_path / "zinc/raw").mkdir(parents=True)
    for number, split in enumerate(["train", "val", "test"]):
        molecules = [
            {
                "atom_type": torch.tensor([0, 27]),
                "bond_type": torch.tensor([[0, 3], [3, 0]]),
                "logP_SA_cycle_normalized": torch.tensor([10.0 * number + index]),
            }
            for index in range(3)
        ]
        (raw / f"{split}.pickle").write_bytes(pickle.dumps(molecules))
        (raw / f"{split}.index").write_text("2,")
    for name, valid in [("zinc", [10, 11, 12]), ("zinc:subset=true", [12]), ("zinc12k", [12])]:
        store = open_data(DataFlags(dataset_name=name, data_dir=str(tmp_path)))
        assert store.labels[store.splits["valid"], 0].tolist() == valid
        assert store.graphs.node_features[:2].tolist() == [[0], [27]]


def test_qm9_from_pygs_own_files_has_float_features(tmp_path):
    def molecule(index):
        ends = torch.tensor([[0, 1], [1, 0]])
        y = torch.full((1, 19), float(index))
        return Data(x=torch.rand(2, 11), edge_index=ends, edge_attr=torch.eye(2, 4), y=y)

    (raw := tmp_path / "qm9/raw").mkdir(parents=True)
    for name in ("gdb9.sdf", "gdb9.sdf.csv", "uncharacterized.txt"):
        (raw / name).touch()
    (tmp_path / "qm9/processed").mkdir()
    InMemoryDataset.save([*map(molecule, range(20))], str(tmp_path / "qm9/processed/data_v3.pt"))
    source = ["--dataset-source", "pyg", "--dataset-name", "qm9", "--data-dir", tmp_path]
    train(source, tmp_path, "--num-classes", 19, targets="")
    config = load_checkpoint(tmp_path / "checkpoint_last.pt").config
    assert (config.node_numbers, config.edge_numbers) == (11, 4)
