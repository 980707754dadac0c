"""Microsoft's command lines and checkpoints, through the real commands."""

import shlex
from dataclasses import replace

import numpy as np
import pytest
import torch
from fairseq.criterions import CRITERION_REGISTRY

from graphormer import InputError, load_checkpoint
from graphormer.cli import main

from . import ogb_folders
from .fairseq_runs import run
from .helpers import read_scores
from .test_parity import EXPECTED, VECTORS
from .toy_table import LABELS, ROWS, SMILES, train, validate

POST_LN = VECTORS / "post_ln.pt"
ITS_SHAPE = shlex.split(
    "--encoder-layers 2 --encoder-embed-dim 12 --encoder-ffn-embed-dim 20 "
    "--encoder-attention-heads 3 --num-edge-dis 8"
)
EVERY_FLAG = shlex.split(
    """--num-workers 16 --ddp-backend=legacy_ddp --dataset-name ogbg-molhiv --dataset-source ogb
    --task graph_prediction_with_flag --criterion binary_logloss_with_flag --arch graphormer_base
    --num-classes 1 --attention-dropout 0.1 --act-dropout 0.1 --dropout 0.0
    --optimizer adam --adam-betas '(0.9, 0.999)' --adam-eps 1e-8 --clip-norm 5.0 --weight-decay 0.0
    --lr-scheduler polynomial_decay --power 1 --warmup-updates 1 --total-num-update 4 --lr 2e-4
    --end-learning-rate 1e-9 --batch-size 64 --fp16 --data-buffer-size 20 --max-epoch 1 --seed 1
    --flag-m 3 --flag-step-size 0.01 --flag-mag 0 --max-nodes 8 --multi-hop-max-dist 5
    --spatial-pos-max 1024 --edge-type multi_hop --num-atoms 4608 --num-edges 1536
    --num-in-degree 512 --num-out-degree 512 --num-spatial 512 --train-epoch-shuffle
    --activation-fn gelu --encoder-normalize-before --apply-graphormer-init"""
)


def edited(tmp_path, weights=(), **arguments):
    """The checkpoint of a run that had other flags."""
    state = torch.load(POST_LN, weights_only=True)
    vars(state["cfg"]["model"]).update(arguments)
    state["model"].update(weights)
    torch.save(state, tmp_path / "edited.pt")
    return tmp_path / "edited.pt"


@pytest.mark.parametrize("pretrained", ["none", POST_LN], ids=["scratch", "pretrained"])
def test_a_command_line_with_every_flag(tmp_path, pretrained):
    ogb_folders.write_graph_set(tmp_path / "ogbg_molhiv", SMILES, {"y": LABELS["has N"]}, ROWS)
    places = ["--data-dir", tmp_path, "--cache-dir", tmp_path, "--save-dir", tmp_path]
    done = run("train", [*EVERY_FLAG, *ITS_SHAPE, *places, "--pretrained-model-name", pretrained])
    assert "--fp16 needs a GPU, so this run is in fp32" in done.log
    assert "graphs that are over --max-nodes" in done.log
    assert 0 <= done.stats("valid")[0]["auc"] <= 1
    theirs = replace(load_checkpoint(POST_LN).config, node_columns=9, edge_columns=3)
    assert load_checkpoint(tmp_path / "checkpoint_best.pt").config == theirs


def test_flags_that_size_the_tables_or_change_the_edge_term(data, tmp_path):
    flags = "--num-atoms 4200 --num-edges 1100 --num-in-degree 9 --num-out-degree 7 --num-spatial 6"
    train(data, tmp_path, *flags.split(), "--edge-type", "single_hop", "--activation-fn", "relu")
    model = load_checkpoint(tmp_path / "checkpoint_last.pt")
    tables = [m.num_embeddings for m in model.modules() if isinstance(m, torch.nn.Embedding)]
    assert tables == [4201, 9, 7, 1, 6, 1, 1101]
    assert (model.config.edge_encoding, model.config.activation_fn) == ("bonds", "relu")


@pytest.mark.parametrize("name", ["l1_loss", "binary_logloss", "multiclass_cross_entropy"])
def test_a_with_flag_criterion_has_no_code_of_its_own(name):
    import graphormer.models  # noqa: F401 (registers them)

    alias = CRITERION_REGISTRY[f"{name}_with_flag"]
    assert alias.__bases__ == (CRITERION_REGISTRY[name],)
    assert [key for key in vars(alias) if not key.startswith("__")] == []


@pytest.fixture
def their_predictions(tmp_path):
    """The flags of a table whose labels are what their code predicts, and a molecule of 130 atoms
    that it would drop."""
    rows = [
        *zip(EXPECTED["smiles"], EXPECTED["post_ln"]["prediction"], strict=True),
        ("C" * 130, ""),
    ]
    ogb_folders.write(tmp_path / "table.csv.gz", ["smiles,y", *rows])
    source = ["--dataset-source", "file", "--dataset-name", tmp_path / "table.csv.gz"]
    return [*source, "--target-columns", "y", "--cache-dir", tmp_path, "--valid-subset", "all"]


def test_fairseq_validate_gives_their_predictions(their_predictions):
    done = validate(POST_LN, *their_predictions)
    assert done.stats("all")[0]["mae"] < 1e-4
    assert "skipped" not in done.log


@pytest.mark.parametrize(
    "start",
    [
        ["--pretrained-model-name", POST_LN, "--load-pretrained-model-output-layer"],
        ["--finetune-from-model", POST_LN],
        ["--restore-file", POST_LN, "--reset-optimizer", "--reset-dataloader", "--reset-meters"],
    ],
    ids=lambda flags: flags[0],
)
def test_training_starts_from_their_predictions_and_resumes(their_predictions, tmp_path, start):
    extra = [*start, "--train-subset", "all", "--lr", 1e-12, "--atom-order", "written"]
    for epochs in (1, 2):
        options = {"targets": "y", "arch": ["graphormer_base", *ITS_SHAPE]}
        train(their_predictions, tmp_path, *extra, "--max-epoch", epochs, **options)
        found = load_checkpoint(tmp_path / "checkpoint_last.pt").predict(EXPECTED["smiles"])
        np.testing.assert_allclose(found[:, 0], EXPECTED["post_ln"]["prediction"], atol=1e-4)


def test_fine_tuning_on_more_outputs_replaces_only_the_output_layer(data, tmp_path):
    start = ["--pretrained-model-name", POST_LN, "--lr", 1e-12]
    train(data, tmp_path, *start, arch=["graphormer"])
    before, after = (
        load_checkpoint(p).state_dict() for p in (POST_LN, tmp_path / "checkpoint_last.pt")
    )
    assert after.pop("head.out.weight").shape == (2, 12)
    assert abs(after.pop("head.bias")) < 1e-9
    torch.testing.assert_close(after, {name: before[name] for name in after})

    keep = [*start, "--load-pretrained-model-output-layer"]
    log = train(data, tmp_path / "no", *keep, arch=["graphormer"], status=1).log
    assert "has 1 outputs, but this run has 2" in log


def test_a_blend_remembers_its_data_and_a_name_tells_its_source(tmp_path, capsys):
    ogb_folders.write_graph_set(tmp_path / "ogbg_molesol", SMILES, {"y": LABELS["count N"]}, ROWS)
    data = ["--dataset-name", "ogbg-molesol", "--data-dir", tmp_path, "--cache-dir", tmp_path]
    main([*map(str, ["blend", POST_LN, *data, "--trees", 5, "--out", tmp_path / "blend.pt"])])
    report = read_scores(capsys.readouterr().out)
    main(["score", str(tmp_path / "blend.pt")])
    assert read_scores(capsys.readouterr().out) == report


def test_their_unfinished_run_is_not_overwritten(data, tmp_path):
    (tmp_path / "checkpoint_last.pt").write_bytes(POST_LN.read_bytes())
    assert "optimiser cannot be resumed" in train(data, tmp_path, status=1).log
    assert (tmp_path / "checkpoint_last.pt").read_bytes() == POST_LN.read_bytes()


@pytest.mark.parametrize(
    ("criterion", "shape"),
    [
        ("l1_loss", (1, 3)),
        ("binary_logloss_with_flag", (1, 3)),
        ("multiclass_cross_entropy", (1, 1, 3)),
    ],
)
def test_their_criterion_tells_what_the_outputs_mean(tmp_path, criterion, shape):
    weights = {"encoder.embed_out.weight": torch.eye(3, 12)}
    model = load_checkpoint(edited(tmp_path, weights, criterion=criterion, num_classes=3))
    predictions = model.predict(["CCO"])
    assert predictions.shape == shape
    assert (predictions.min() > 0 and predictions.max() < 1) == (criterion != "l1_loss")


def test_their_rows_for_unreachable_pairs_and_for_bonds_without_hops(tmp_path):
    prefix = "encoder.graph_encoder.graph_attn_bias"
    numbered = {
        f"{prefix}.spatial_pos_encoder.weight": torch.arange(600.0)[:, None].repeat(1, 3),
        f"{prefix}.edge_encoder.weight": torch.arange(1537.0)[:, None].repeat(1, 3),
    }
    model = load_checkpoint(edited(tmp_path, numbered, num_spatial=600, edge_type="none"))
    bias = model.encoder.bias(model.batch(["C=C.O"])).values[:, 0].view(4, 4)
    double_bond = np.mean([1 + 2, 0 + 512 + 2, 0 + 1024 + 2])
    assert bias[1, 1:].tolist() == pytest.approx([1, 2 + double_bond, 511])


def test_a_model_of_pygs_features_takes_no_smiles(tmp_path):
    model = load_checkpoint(edited(tmp_path, dataset_name="zinc", user_data_dir=""))
    with pytest.raises(InputError, match="cannot be made from a SMILES"):
        model.predict(["CCO"])


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--pretrained-model-name", "pcqm4mv2_graphormer_base"], "the path of a checkpoint file"),
        (["--pretrained-model-name", "oc20is2re_graphormer3d_base"], "3D model"),
        (["--load-pretrained-model-output-layer"], "needs --pretrained-model-name"),
        (["--dataset-source", "dgl"], "DGL's data sets are not supported"),
        (["--arch", "graphormer3d_base"], "3D model"),
        (["--task", "is2re"], "3D model"),
        (["--criterion", "mae_deltapos"], "3D model"),
        (["--encoder-normalize-before"], "describes the v2 presets"),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_what_is_not_supported_is_refused_by_name(data, tmp_path, extra, message):
    log = train(data, tmp_path, *extra, status=1).log
    assert message in log
    assert "Traceback" not in log
