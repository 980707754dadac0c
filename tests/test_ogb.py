"""OGB's sets, from small folders in their official layouts and from a server on this machine."""

import os
import shutil
import stat
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from ogb.io.read_graph_raw import read_csv_graph_raw
from ogb.utils import smiles2graph

from graphormer import InputError
from graphormer.data import ogb_source as module
from graphormer.data.flags import DataFlags
from graphormer.data.sources import open_data

from . import ogb_folders
from .helpers import as_dicts, same_graph
from .ogb_folders import write

SMILES = ["CCO", "C", "c1ccccc1", "CC(=O)[O-].[Na+]", "C/C=C/C"]
LABELS = ["1", "", "0", "1", "0"]
SPLITS = {"train": [3, 0, 1], "valid": [4], "test": [2]}


def write_graph_set(folder, raw=True):
    labels = {"HIV_active": [np.nan, 1, np.nan, 1, 0]}
    ogb_folders.write_graph_set(folder, SMILES, labels, SPLITS, raw)


def write_pcqm(folder, splits):
    smiles = ["CCO", "O[Si]123O[Si]3(O1)(O2)O", "C"]
    ogb_folders.write_pcqm(folder, smiles, [4.5, 5.5, np.nan], splits)


def load(tmp_path, name="ogbg-molhiv", **options):
    folders = {"data_dir": str(tmp_path), "cache_dir": str(tmp_path / "cache")}
    return open_data(DataFlags(dataset_name=name, **folders, **options))


class Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source, connection):
        """Hangs up halfway, having promised the whole file, for as long as ``cut`` is there."""
        body = source.read()
        connection.write(body[: len(body) // 2] if Path(self.directory, "cut").exists() else body)


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Serves ``tmp_path/served``, and stands in for every address that OGB's sets come from."""
    (tmp_path / "served").mkdir()
    handler = partial(Handler, directory=tmp_path / "served")
    with HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{httpd.server_port}"
        local = {
            name: (f"{url}/{address.rpartition('/')[2]}", inner)
            for name, (address, inner) in module._catalogue().items()
        }
        monkeypatch.setattr(module, "_catalogue", lambda: local)
        monkeypatch.setattr(module, "PCQM_URL", url + "/{folder}.zip")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield
        httpd.shutdown()


def serve(tmp_path, name):
    return shutil.make_archive(tmp_path / "served" / name, "zip", tmp_path / "staged", name)


@pytest.mark.parametrize("raw", [True, False])
def test_a_graph_set_with_a_missing_label(tmp_path, raw):
    write_graph_set(tmp_path / "ogbg_molhiv", raw=raw)
    store = load(tmp_path)
    assert list(map(same_graph, as_dicts(store.graphs), map(smiles2graph, SMILES))) == [True] * 5
    np.testing.assert_array_equal(store.labels[:, 0], [np.nan, 1, np.nan, 1, 0])
    assert store.target_names == ("HIV_active",)
    assert {name: rows.tolist() for name, rows in store.splits.items()} == SPLITS


def test_raw_graphs_are_preferred_and_read_as_ogb_reads_them(tmp_path):
    write_graph_set(tmp_path / "ogbg_molhiv")
    write(tmp_path / "ogbg_molhiv/mapping/mol.csv.gz", ["HIV_active,smiles", *["1,N"] * 5])
    theirs = read_csv_graph_raw(str(tmp_path / "ogbg_molhiv/raw"), add_inverse_edge=True)
    assert list(map(same_graph, as_dicts(load(tmp_path).graphs), theirs)) == [True] * 5


@pytest.mark.parametrize(("raw", "row"), [(True, 2), (False, 3)])
def test_a_benchmark_never_skips_a_large_graph(tmp_path, caplog, raw, row):
    write_graph_set(tmp_path / "ogbg_molhiv", raw=raw)
    assert len(load(tmp_path, max_nodes=4).graphs) == 5
    assert "keeping 2 graphs that are over --max-nodes" in caplog.text

    splits = {"train": [0], "valid": [1], "test": [1]}
    ogb_folders.write_graph_set(
        tmp_path / "ogbg_molbace", ["C", "C" * 1025], {"y": [0, 1]}, splits, raw
    )
    with pytest.raises(InputError, match=f"keep every row, but:\n  row {row}: .*1,025 atoms"):
        load(tmp_path, "ogbg-molbace")


@pytest.mark.parametrize(
    ("file", "rows", "message"),
    [
        ("raw/graph-label", LABELS[:4], "5 graphs and 1 targets, but 4 rows"),
        ("raw/graph-label", ["yes"] * 5, "graph-label.csv.gz"),
        ("raw/num-node-list", [3, 1, 6, 5, 5], "counts do not match"),
        ("raw/num-node-list", [2, 2, 6, 5, 4], "not in its graph"),
        ("split/scaffold/test", [5], "test split names a row beyond"),
    ],
)
def test_files_that_disagree_are_refused(tmp_path, file, rows, message):
    write_graph_set(tmp_path / "ogbg_molhiv")
    write(tmp_path / f"ogbg_molhiv/{file}.csv.gz", rows)
    with pytest.raises(InputError, match=message):
        load(tmp_path)


@pytest.mark.parametrize(
    ("name", "folder", "test"),
    [("pcqm4m", "pcqm4m_kddcup2021", "test"), ("PCQM4Mv2", "pcqm4m-v2", "test-dev")],
)
def test_pcqm_is_downloaded_and_keeps_every_row(tmp_path, name, folder, test):
    splits = {"train": np.array([1]), "valid": np.array([0]), test: np.array([2])}
    write_pcqm(tmp_path / "staged" / folder, splits)
    serve(tmp_path, folder)
    store = load(tmp_path, name)
    assert store.graphs.node_offsets.tolist() == [0, 3, 10, 11]
    np.testing.assert_array_equal(store.labels[:, 0], [4.5, 5.5, np.nan])
    np.testing.assert_equal(store.splits, splits)


def test_a_split_file_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    write_pcqm(tmp_path / "pcqm4m-v2", {"train": Trap()})
    with pytest.raises(InputError, match=r"split_dict\.pt is damaged"):
        load(tmp_path, "pcqm4mv2")
    assert not (tmp_path / "ran").exists()


def test_a_failed_download_leaves_nothing_and_can_be_tried_again(tmp_path, capfd):
    with pytest.raises(InputError, match=r"hiv\.zip failed: HTTP Error 404"):
        load(tmp_path)
    write_graph_set(tmp_path / "staged/hiv")
    os.truncate(serve(tmp_path, "hiv"), 500)
    with pytest.raises(InputError, match="failed"):
        load(tmp_path)
    assert not (tmp_path / "ogbg_molhiv").exists()

    serve(tmp_path, "hiv")
    assert len(load(tmp_path).graphs) == 5
    assert {path.name for path in (tmp_path / "ogbg_molhiv").iterdir()} == {
        "raw",
        "mapping",
        "split",
    }
    assert "downloading: 100%" in capfd.readouterr().err


def test_an_interrupted_download_says_so_and_the_next_one_is_whole(tmp_path):
    write_graph_set(tmp_path / "staged/pcba")
    serve(tmp_path, "pcba")
    (tmp_path / "served/cut").touch()
    with pytest.raises(
        InputError, match=r"pcba\.zip failed: the connection closed after [\d,]+ of"
    ):
        load(tmp_path, "ogbg-molpcba")
    assert [path.name for path in tmp_path.glob("*molpcba*")] == [".ogbg_molpcba.lock"]
    (tmp_path / "served/cut").unlink()
    assert len(load(tmp_path, "ogbg-molpcba").graphs) == 5


def test_an_unknown_name_lists_the_known_ones(tmp_path):
    with pytest.raises(InputError, match=r"no data set 'ogbg-ppa'.*pcqm4mv2.*ogbg-molpcba"):
        load(tmp_path, "ogbg-ppa")


def test_an_archive_cannot_write_outside_its_folder(tmp_path):
    write_graph_set(tmp_path / "staged/hiv")
    with zipfile.ZipFile(serve(tmp_path, "hiv"), "a") as archive:
        link = zipfile.ZipInfo("hiv/link")
        link.external_attr = (stat.S_IFLNK | 0o777) << 16
        archive.writestr(link, str(tmp_path))
        for name in ("../../escaped", "hiv/../../../escaped", str(tmp_path / "escaped")):
            archive.writestr(name, "")
    assert len(load(tmp_path, "ogbg-molhiv").graphs) == 5
    assert {path.parent.name for path in tmp_path.rglob("escaped")} <= {"ogbg_molhiv"}
    assert not (tmp_path / "ogbg_molhiv/link").is_symlink()


class WildPointer:
    def __reduce__(self):
        return np.ndarray, ((1,), "O", b"\x01" * 8)


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        ({"train": WildPointer()}, r"split_dict\.pt is damaged"),
        ([1, 2], r"split_dict\.pt is damaged"),
        ({"train": np.array([3])}, "does not fit its split file: .* beyond the 3 graphs"),
        ({"../../train": np.array([0])}, "is not a name for a split"),
    ],
)
def test_a_split_file_of_another_form_is_refused(tmp_path, splits, message):
    write_pcqm(tmp_path / "pcqm4m-v2", splits)
    with pytest.raises(InputError, match=message):
        load(tmp_path, "pcqm4mv2")
