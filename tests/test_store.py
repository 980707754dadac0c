"""From a table to a store and back, and the splits."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from ogb.utils import smiles2graph

from graphormer import InputError, parallel
from graphormer.data import journal
from graphormer.data.file_source import FileSource
from graphormer.data.prepare import prepare
from graphormer.data.splits import random_split, scaffold_split
from graphormer.data.store import StoreWriter, open_store

from .helpers import as_dicts, same_graph

TABLE = """smiles,a,b,split
C,1,10,train
C(C,2,20,train
C=O,3,,valid
CCCCCCCCCCCC,4,40,test
,5,50,test
c1ccccc1,6,60,train
C#N.[Na+],7,70,test
"""


@pytest.fixture
def source(tmp_path):
    (tmp_path / "data.csv").write_text(TABLE)
    return FileSource(tmp_path / "data.csv", "smiles", ("b", "a"), "split", max_nodes=10)


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.mark.parametrize("chunk_size", [1, 3, 100])
def test_graphs_keep_their_labels_and_splits_when_rows_are_skipped(
    source, cache, chunk_size, monkeypatch
):
    monkeypatch.setattr(parallel, "CHUNK_SIZE", chunk_size)
    store = prepare(source, cache)
    expected = map(smiles2graph, ["C", "C=O", "c1ccccc1", "C#N.[Na+]"])
    assert list(map(same_graph, as_dicts(store.graphs), expected)) == [True] * 4
    np.testing.assert_array_equal(store.labels, [[10, 1], [np.nan, 3], [60, 6], [70, 7]])
    assert store.target_names == ("b", "a")
    assert store.row_numbers.tolist() == [2, 4, 7, 8]
    splits = {name: rows.tolist() for name, rows in store.splits.items()}
    assert splits == {"train": [0, 2], "valid": [1], "test": [3]}
    assert isinstance(store.graphs.node_features.base, np.memmap)


def test_skipped_rows_are_reported_on_every_use(source, cache, caplog):
    prepare(source, cache)
    caplog.clear()
    store = prepare(source, cache)
    assert store.skipped == (
        "row 3: 'C(C' is not valid SMILES",
        "row 5: 'CCCCCCCCCCCC' has 12 atoms, over the limit of 10",
        "row 6: the SMILES is empty",
    )
    assert "skipped 3 of 7 rows" in caplog.text
    assert all(line in caplog.text for line in store.skipped)


def test_molecules_without_any_bond(source, cache):
    source.path.write_text("smiles,a,b,split\nC,1,1,train\nO,2,2,test\n")
    assert prepare(source, cache).graphs.edges.shape == (0, 2)


def test_a_changed_source_or_option_gets_a_new_store(source, cache):
    assert prepare(source, cache).labels[0].tolist() == [10, 1]
    source.path.write_text(TABLE.replace("C,1,10", "C,9,10"))  # the same size, in the same second
    assert prepare(source, cache).labels[0].tolist() == [10, 9]
    assert len(prepare(replace(source, max_nodes=20), cache).graphs) == 5


def test_a_finished_store_is_read_without_rdkit_wherever_it_is_copied(source, cache, tmp_path):
    prepare(source, cache)
    moved = tmp_path / "elsewhere"
    cache.rename(moved)
    source.path.rename(moved / "data.csv")
    script = f"""
import sys; sys.modules["rdkit"] = None
from pathlib import Path, PosixPath
from graphormer.data.file_source import FileSource
from graphormer.data.prepare import prepare
print(len(prepare({replace(source, path=moved / "data.csv")!r}, {moved!r}).graphs))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "4\n"


def test_an_interrupted_preparation_leaves_no_store(source, cache, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr(StoreWriter, "finish", full_disk)
        with pytest.raises(InputError, match="No space left"):
            prepare(source, cache)
    assert not [*cache.glob("[!.]*")]
    assert len(prepare(source, cache).graphs) == 4


@pytest.mark.parametrize(("torn", "again"), [(False, 3), (True, 5)])
def test_an_interrupted_preparation_goes_on_where_it_stopped(
    source, cache, tmp_path, monkeypatch, torn, again
):
    featurised, budget = [], [4]

    def in_this_process(work, chunks):
        for chunk in chunks:
            if len(featurised) >= budget[0]:
                raise KeyboardInterrupt
            featurised.extend(chunk)
            yield work(chunk)

    source = replace(source, split_column=None)
    expected = made_folder(source, tmp_path / "whole")
    monkeypatch.setattr(parallel, "CHUNK_SIZE", 2)
    monkeypatch.setattr(journal, "map_in_parallel", in_this_process)
    with pytest.raises(KeyboardInterrupt):
        prepare(source, cache)
    if torn:
        (last,) = cache.glob("*.journal/2.npz")
        last.write_bytes(last.read_bytes()[:-40])
    featurised[:], budget[0] = [], 99

    found, expected = open_store(made_folder(source, cache)), open_store(expected)
    assert len(featurised) == again
    assert all(map(same_graph, as_dicts(found.graphs), as_dicts(expected.graphs)))
    np.testing.assert_equal(vars(found) | {"graphs": 0}, vars(expected) | {"graphs": 0})
    assert len([*cache.iterdir()]) == 1


def made_folder(source, cache):
    prepare(source, cache)
    (folder,) = cache.glob("data.csv-*")
    return folder


def test_what_a_killed_preparation_left_is_cleared(source, cache):
    path = made_folder(source, cache)
    path.rename(path.with_name(f".{path.name}.partial"))
    assert prepare(source, cache).graphs.node_offsets.tolist() == [0, 1, 3, 9, 12]


def test_of_several_at_once_only_one_prepares(source, cache, caplog):
    caplog.set_level("INFO")
    with ThreadPoolExecutor(4) as pool:
        stores = list(pool.map(prepare, [source] * 4, [cache] * 4))
    assert [len(store.graphs) for store in stores] == [4] * 4
    assert caplog.messages.count("preparing data.csv") == 1


@pytest.mark.parametrize("name", ["manifest.json", "labels.bin", "edges.bin"])
def test_a_truncated_store_is_named(source, cache, name):
    path = made_folder(source, cache)
    (path / name).write_bytes((path / name).read_bytes()[:-2])
    with pytest.raises(InputError, match=f"{path} is damaged"):
        open_store(path)


def test_a_store_of_a_newer_format_is_refused(source, cache):
    manifest = made_folder(source, cache) / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 2}))
    with pytest.raises(InputError, match="newer Graphormer"):
        open_store(manifest.parent)


def test_a_missing_file_is_named(source, cache):
    source.path.unlink()
    with pytest.raises(InputError, match=r"data\.csv: No such file"):
        prepare(source, cache)


def test_a_file_without_a_usable_molecule(source, cache):
    with pytest.raises(InputError, match="no row has a usable molecule"):
        prepare(replace(source, smiles_column="split"), cache)


def test_the_random_split_is_a_partition_that_follows_its_seed():
    split = random_split(105, seed=0)
    assert [len(rows) for rows in split.values()] == [84, 10, 11]
    assert sorted(np.concatenate(list(split.values()))) == list(range(105))
    assert np.array_equal(random_split(105, seed=0)["test"], split["test"])
    assert not np.array_equal(random_split(105, seed=1)["test"], split["test"])


def test_the_scaffold_split_fills_greedily_by_size_and_then_by_last_first_row():
    split = scaffold_split([*"abbcddddde"])
    assert split["train"].tolist() == [1, 2, 4, 5, 6, 7, 8, 9]
    assert (split["valid"].tolist(), split["test"].tolist()) == ([3], [0])


def test_molecules_with_one_scaffold_stay_together(source, cache):
    benzenes = [f"c1ccccc1{'C' * n}" for n in range(8)]
    rows = ["C1CC1O", *benzenes[:4], "C1CCC1O", *benzenes[4:]]
    source.path.write_text("smiles,a,b\n" + "".join(f"{smiles},1,1\n" for smiles in rows))
    splits = prepare(replace(source, split_column=None, max_nodes=99), cache).splits
    assert (splits["valid"].tolist(), splits["test"].tolist()) == ([5], [0])
