"""Files of each format version open whole. Damaged, newer and hostile ones are refused."""

import json
import os
import re
import shutil
import zipfile
import zlib
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import graphormer
from graphormer import InputError
from graphormer.data.batch import Needs, pack
from graphormer.data.store import open_store

from .fairseq_runs import run
from .models import command, read_csv, refusal
from .toy_table import train, validate

KEPT = Path(__file__).parent / "data/formats"
VERSIONS = sorted(path for path in KEPT.iterdir() if path.is_dir())
NEWEST = VERSIONS[-1]


def predictions(path):
    rows = [row for row in read_csv(path) if not row["error"]]
    return {name: [float(row[name]) for row in rows] for name in rows[0] if name.startswith("pred")}


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
class TestEachVersion:
    @pytest.mark.parametrize("model", ["checkpoint.pt", "blend.pt", "export", "forest_export"])
    def test_a_model_predicts_as_it_did(self, version, model, tmp_path):
        command("predict", version / model, version / "table.csv", "-o", tmp_path / "out.csv")
        expected = predictions((version / model).with_suffix(".csv"))
        assert np.ptp(expected["pred_y"]) > 0.1
        torch.testing.assert_close(predictions(tmp_path / "out.csv"), expected, atol=1e-4, rtol=0)

    def test_a_store_has_all_that_it_had(self, version):
        store, rows = open_store(version / "store"), read_csv(version / "table.csv")[:-1]
        network = graphormer.load_checkpoint(version / "checkpoint.pt")
        found = network.predict_rows(store.graphs, np.arange(len(rows)))[:, 0]
        np.testing.assert_allclose(found, predictions(version / "checkpoint.csv")["pred_y"], 1e-4)
        assert store.labels[:, 0].tolist() == [float(row["y"]) for row in rows]
        assert {rows[at]["split"] for at in store.splits["train"]} == {"train"}
        assert store.skipped == ("row 44: '?' is not valid SMILES",)

    def test_a_checkpoint_resumes(self, version, tmp_path):
        shutil.copy(version / "checkpoint.pt", tmp_path / "checkpoint_last.pt")
        flags = ["--arch", "graphormer_paper_slim", "--encoder-layers", 1, "--encoder-embed-dim", 4]
        flags += ["--encoder-ffn-embed-dim", 4, "--encoder-attention-heads", 1, "--batch-size", 8]
        flags += ["--dataset-source", "file", "--target-columns", "y", "--split-column", "split"]
        flags += ["--criterion", "l1_loss", "--optimizer", "flat_adam", "--max-epoch", 81]
        flags += ["--dataset-name", version / "table.csv", "--cache-dir", tmp_path]
        (epoch,) = run("train", [*flags, "--save-dir", tmp_path]).stats("valid")
        assert epoch["num_updates"] == 162


def edited_checkpoint(tmp_path, edit):
    state = torch.load(NEWEST / "checkpoint.pt", weights_only=True)
    edit(state)
    torch.save(state, tmp_path / "checkpoint_last.pt")
    return tmp_path / "checkpoint_last.pt"


def edit_json(path, edit):
    """As a forger would, without the file's own checksum."""
    edit(contents := json.loads(path.read_text()))
    contents.pop("crc32", None)
    path.write_text(json.dumps(contents))


def test_a_newer_export_is_refused(tmp_path):
    export = shutil.copytree(NEWEST / "export", tmp_path / "export")
    edit_json(export / "model.json", lambda saved: saved.update(format_version=99))
    with pytest.raises(InputError, match="export: it is from a newer Graphormer"):
        graphormer.load(export)


def test_an_export_cannot_claim_more_networks_than_it_holds(tmp_path):
    export = shutil.copytree(NEWEST / "export", tmp_path / "export")
    edit_json(export / "model.json", lambda saved: saved.update(networks=3))
    with pytest.raises(InputError, match="describes a larger network than it holds"):
        graphormer.load(export)


@pytest.mark.parametrize(
    ("name", "read"), [("export/model.json", graphormer.load), ("store/manifest.json", open_store)]
)
def test_a_changed_number_in_a_description_is_noticed_but_not_a_new_layout(tmp_path, name, read):
    path = shutil.copytree(NEWEST, tmp_path / "kept") / name
    text = path.read_text()
    for digit in re.finditer(r"(?<=[ .])\d", text.replace('version": 1', 'version": x')):
        path.write_text(f"{text[: digit.start()]}{int(digit[0]) % 9 + 1}{text[digit.end() :]}")
        with pytest.raises(InputError, match=rf"{path.name} .* checksum"):
            read(path.parent)
    text = re.sub(r"\.0\b", "", text)
    path.write_text(json.dumps(json.loads(text), sort_keys=True, indent=4), newline="\r\n")
    read(path.parent)


def test_a_store_of_version_1_need_not_have_checksums(tmp_path):
    store = shutil.copytree(KEPT / "1/store", tmp_path / "store")
    edit_json(store / "manifest.json", lambda m: [a.pop("crc32") for a in m["arrays"].values()])
    np.testing.assert_array_equal(open_store(store).labels, open_store(KEPT / "1/store").labels)


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def allow_any_pickle():
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # as many of fairseq's users do


def test_a_pickled_command_is_run_by_no_way_in(data, tmp_path):
    path = edited_checkpoint(tmp_path, lambda state: state.update(x=Trap(tmp_path / "ran")))
    with pytest.raises(InputError, match=r"checkpoint_last\.pt: it is damaged"):
        graphormer.load(path)
    unsafe = {"status": 1, "prepare": allow_any_pickle}
    for refused in (
        train(data, tmp_path, **unsafe),
        train(data, tmp_path / "new", "--pretrained-model-name", path, **unsafe),
        run("validate", ["--path", path, "--batch-size", 4], **unsafe),
    ):
        assert f"cannot load {path}" in refused.log
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda state, code: state.update(args=Namespace(lr=code)), "would run as code"),
        (
            lambda state, code: state["cfg"]["criterion"].update(
                _name="wav2vec", loss_weights=code
            ),
            "its criterion, 'wav2vec', is not one of this plugin's",
        ),
        (
            lambda state, code: state["cfg"].update(model=Namespace(arch="fconv", layers=code)),
            "its model, 'fconv', is not one of this plugin's",
        ),
    ],
)
def test_settings_that_fairseq_would_evaluate_are_refused(tmp_path, edit, message):
    code = f"__import__('os').mkdir({str(tmp_path / 'ran')!r})"
    assert message in validate(edited_checkpoint(tmp_path, lambda s: edit(s, code)), status=1).log
    assert not (tmp_path / "ran").exists()


def test_the_file_that_fairseq_will_take_is_the_one_that_is_checked(tmp_path):
    hostile = edited_checkpoint(tmp_path, lambda state: state.update(args=Namespace()))
    shutil.copy(NEWEST / "checkpoint.pt", clean := tmp_path / "a.pt")
    shutil.copy(hostile, tmp_path / "ab.pt")
    assert "ab.pt: it keeps" in validate(clean, "--checkpoint-suffix", "b", status=1).log
    shutil.copy(hostile, tmp_path / "a-shard0.pt")
    assert "a-shard0.pt: it keeps" in validate(clean, status=1).log


def test_a_checkpoint_cannot_choose_a_folder_to_unpickle(tmp_path):
    theirs = {"dataset_source": "pyg", "dataset_name": "zinc", "data_dir": "theirs"}
    path = edited_checkpoint(tmp_path, lambda state: state["cfg"]["task"].update(theirs))
    assert "name it with --data-dir" in validate(path, status=1).log
    assert "name it with --data-dir" in refusal("score", path)


def test_moments_that_are_shorter_than_the_weights_are_refused(data, tmp_path):
    train(data, tmp_path, "--optimizer", "flat_adam")
    state = torch.load(path := tmp_path / "checkpoint_last.pt", weights_only=True)
    state["last_optimizer_state"]["adam"]["state"][0]["exp_avg"] = torch.zeros(4)
    torch.save(state, path)
    log = train(data, tmp_path, "--optimizer", "flat_adam", "--max-epoch", 2, status=1).log
    assert "optimiser state does not fit" in log


@pytest.mark.parametrize("size", ["encoder_layers", "encoder_embed_dim", "atom_rows"])
def test_a_small_file_cannot_ask_for_a_huge_network(tmp_path, size):
    def enlarge(state):
        state["task_state"]["graphormer"]["config"][size] = 10**9

    with pytest.raises(InputError, match="describes a larger network than it holds"):
        graphormer.load(edited_checkpoint(tmp_path, enlarge))


def test_a_checkpoint_that_would_inflate_is_refused(tmp_path):
    with (
        zipfile.ZipFile(NEWEST / "checkpoint.pt") as plain,
        zipfile.ZipFile(tmp_path / "a.pt", "w", zipfile.ZIP_DEFLATED) as packed,
    ):
        for name in plain.namelist():
            packed.writestr(name, plain.read(name))
    with pytest.raises(InputError, match=r"a\.pt: it is damaged"):
        graphormer.load(tmp_path / "a.pt")


def damage(path, random):
    contents = bytearray(path.read_bytes())
    at = random.randrange(len(contents))
    if random.random() < 0.2:
        del contents[at:]
    else:
        contents[at] ^= random.randrange(1, 256)
    path.write_bytes(contents)


@pytest.mark.parametrize("name", ["checkpoint.pt", "blend.pt", "export/model.safetensors"])
@given(random=st.randoms(use_true_random=True))
def test_a_damaged_model_is_named_and_never_predicts_otherwise(tmp_path_factory, name, random):
    path = (
        shutil.copytree(NEWEST, tmp_path_factory.getbasetemp() / "kept", dirs_exist_ok=True) / name
    )
    damage(path, random)
    try:
        found = graphormer.load(path).predict(["CCO"])
    except InputError as error:
        found = str(error)
    if isinstance(found, str):
        assert path.name in found
    else:  # the byte was padding
        np.testing.assert_array_equal(found, graphormer.load(NEWEST / name).predict(["CCO"]))


ARRAYS = sorted(path.stem for path in (NEWEST / "store").glob("*.bin"))
JSON = st.recursive(
    st.none()
    | st.integers(-2, 50)
    | st.floats()
    | st.sampled_from([2**70, "", "|O", "<i2", ">i8", "<f8", "|u1", "../table", "\0", *ARRAYS]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("shape"), inner),
    max_leaves=4,
)


def fresh_store(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / "store"
    return shutil.copytree(NEWEST / "store", folder, dirs_exist_ok=True)


def assert_refused_or_usable(folder):
    try:
        store = open_store(folder)
    except InputError as error:
        store = str(error)
    if isinstance(store, str):
        assert str(folder) in store
        return
    for rows in store.splits.values():
        batch = pack(store.graphs, rows, Needs(edges=True))
        assert batch.node_features.numpy().min(initial=0) >= 0
        assert store.labels[rows].shape == (len(rows), len(store.target_names))


@given(name=st.sampled_from(ARRAYS), random=st.randoms(use_true_random=True))
def test_any_damage_to_a_stores_array_is_named(tmp_path_factory, name, random):
    damage((folder := fresh_store(tmp_path_factory)) / f"{name}.bin", random)
    with pytest.raises(InputError, match=rf"{folder} is damaged \({name}\.bin"):
        open_store(folder)


@settings(max_examples=400)
@given(name=st.sampled_from(ARRAYS), random=st.randoms(use_true_random=True))
def test_a_store_survives_arrays_with_forged_checksums(tmp_path_factory, name, random):
    damage(path := (folder := fresh_store(tmp_path_factory)) / f"{name}.bin", random)
    crc = zlib.crc32(path.read_bytes())
    edit_json(folder / "manifest.json", lambda saved: saved["arrays"][name].update(crc32=crc))
    assert_refused_or_usable(folder)


@settings(max_examples=600)
@given(value=JSON, data=st.data())
def test_a_store_survives_any_value_in_its_manifest(tmp_path_factory, value, data):
    def edit(saved):
        holder = data.draw(st.sampled_from([saved, saved["arrays"], *saved["arrays"].values()]))
        holder[data.draw(st.sampled_from(sorted(holder)))] = value

    edit_json((folder := fresh_store(tmp_path_factory)) / "manifest.json", edit)
    assert_refused_or_usable(folder)
