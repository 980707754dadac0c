"""The flags that the scripts give fairseq. CI also runs them for real, through the quick start."""

import os
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

import graphormer

ROOT = Path(__file__).parents[1]
V100 = "7.0, 580.95.05"  # as nvidia-smi prints its compute capability and driver


def program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def script(tmp_path):
    """Runs a copy of a script, in a checkout whose programs only print their arguments."""
    root = tmp_path / "a checkout"
    shutil.copytree(ROOT / "scripts", root / "scripts")
    sources = ("graphormer/data/x.pyx", "csrc/cpu/x.h")
    for name in ("pyproject.toml", "setup.py", "constraints.txt", *sources):
        program(root / name, "")
    for name in ("fairseq-train", "fairseq-validate", "graphormer", "pip"):
        program(root / ".venv/bin" / name, 'printf "%s\\n" "$@"')

    def run(name, *arguments, gpus=(), status=0):
        program(
            root / ".venv/bin/python",
            f'case "$2" in *find_toolkit*) exit 1;; esac; echo {len(gpus)}',
        )
        program(tmp_path / "bin/nvidia-smi", "\n".join(f"echo {gpu}" for gpu in gpus))
        program(tmp_path / "bin/micromamba", 'printf "%s\\n" "$@"')
        done = subprocess.run(
            [root / "scripts" / name, *map(str, arguments)],
            env=os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == status, done.stdout
        return dict(pairwise([*done.stdout.splitlines(), None]))  # a flag's last value counts

    return run


def test_pretraining_defaults_to_the_papers_recipe_on_all_gpus(script):
    expected = {
        "--arch": "graphormer_paper_base",
        "--dataset-name": "pcqm4m",
        "--lr": "2e-4",
        "--optimizer": "flat_adam",
        "--warmup-updates": "60000",
        "--total-num-update": "1000000",
        "--batch-size": "128",
        "--best-checkpoint-metric": "mae",
    }
    flags = script("pretrain.sh", gpus=[V100] * 8)
    assert expected.items() <= flags.items()
    assert "--fp16" not in flags


def test_fewer_ranks_share_the_same_batch(script):
    flags = script("pretrain.sh", "--distributed-world-size", 2, gpus=[V100] * 8)
    assert flags["--batch-size"] == "512"


@pytest.mark.parametrize(
    ("extra", "optimizer", "fp16"),
    [
        (["--cpu"], "flat_adam", False),
        (["--fp16"], "adam", True),
        (["--amp"], "adam", False),
        (["--optimizer", "adam"], "adam", True),
        (["--optimizer=adam", "--cpu"], "adam", False),
    ],
)
def test_fairseqs_own_mixed_precision_gets_its_own_optimiser(script, extra, optimizer, fp16):
    flags = script("pretrain.sh", *extra, gpus=[V100])
    assert (flags["--optimizer"], "--fp16" in flags) == (optimizer, fp16)


def test_fp16_no_trains_in_fp32_with_either_optimiser(script, monkeypatch):
    monkeypatch.setenv("FP16", "no")
    assert script("pretrain.sh", gpus=[V100])["--precision"] == "fp32"
    assert not {"--fp16", "--precision"} & {*script("pretrain.sh", "--optimizer=adam", gpus=[V100])}


@pytest.mark.parametrize("updates", [["--max-update", 500], ["--max-update=500"]])
def test_the_schedule_follows_max_update_and_other_flags_pass_through(script, updates):
    flags = script("pretrain.sh", *updates, "--target-columns", "a b; $(c) *")
    assert (flags["--warmup-updates"], flags["--total-num-update"]) == ("30", "500")
    assert flags["--target-columns"] == "a b; $(c) *"


def test_max_epoch_alone_would_end_within_the_warm_up_and_is_refused(script):
    assert "needs --max-update" in next(iter(script("pretrain.sh", "--max-epoch", 5, status=2)))


@pytest.mark.parametrize(
    ("extra", "metric", "maximised"),
    [
        ([], "auc", True),
        (["--best-checkpoint-metric", "ap"], "ap", True),
        (["--best-checkpoint-metric", "loss"], "loss", False),
        (["--criterion", "mse_loss"], "rmse", False),
        (["--criterion", "multiclass_cross_entropy"], "accuracy", True),
    ],
)
def test_the_best_checkpoint_follows_the_criterion(script, extra, metric, maximised):
    flags = script("finetune.sh", __file__, *extra)
    assert flags["--pretrained-model-name"] == __file__
    assert flags["--best-checkpoint-metric"] == metric
    assert ("--maximize-best-checkpoint-metric" in flags) == maximised


@pytest.mark.parametrize("name", ["finetune.sh", "validate.sh"])
def test_a_missing_checkpoint_is_named(script, name):
    assert "error: there is no file absent.pt" in script(name, "absent.pt", status=2)


@pytest.mark.parametrize(
    ("gpus", "torch"),
    [
        ([], "2.11.0"),
        (["9.0, 580.95.05"], "2.11.0"),
        (["9.0, 550.54.15"], "2.10.0"),
        ([V100], "2.10.0"),
    ],
)
def test_set_up_picks_a_torch_and_nvcc_that_suit_the_gpu(script, gpus, torch):
    installed = script("setup.sh", gpus=gpus)
    assert f"torch=={torch}" in installed
    assert ("cuda-nvcc=12.9" in installed) == (torch == "2.10.0")


@pytest.mark.parametrize(
    ("command", "recipe"),
    [
        (["pcqm4m.sh", "base"], "pcqm4m graphormer_paper_base 2e-4 60000 1000000 1024"),
        (["pcqm4m.sh", "small"], "pcqm4m graphormer_paper_small 3e-4 60000 1000000 1024"),
        (["pcqm4mv2.sh", "base"], "pcqm4mv2 graphormer_base 2e-4 60000 1000000 1024"),
        (["zinc.sh"], "zinc12k graphormer_paper_zinc 2e-4 40000 400000 256"),
        (["molhiv.sh"], "ogbg-molhiv graphormer_paper_base 2e-4 206 2064 128 2 0.2 0"),
        (["molpcba.sh", __file__], "ogbg-molpcba graphormer 3e-4 854 13671 256 4 0.001 0.001"),
    ],
)
def test_a_recipe_has_the_published_settings(script, tmp_path, command, recipe):
    flags = script(*command, "--save-dir", tmp_path)
    names = (
        "dataset-name arch lr warmup-updates max-update batch-size flag-m flag-step-size flag-mag"
    )
    assert [flags[f"--{n}"] for n in names.split() if f"--{n}" in flags] == recipe.split()


@pytest.mark.parametrize(
    ("row", "switches"),  # centrality, spatial, edges and Laplacian
    [
        ("none", "off off off 0"),
        ("laplacian", "off off off 8"),
        ("spatial", "off on off 0"),
        ("centrality", "on on off 0"),
        ("edges-at-nodes", "on on nodes 0"),
        ("edges-in-values", "on on values 0"),
        ("full", "on on on 0"),
        ("no-centrality", "off on on 0"),
        ("no-spatial", "on off on 0"),
        ("adjacency", "on adjacency on 0"),
    ],
)
def test_each_row_of_the_ablation(script, monkeypatch, tmp_path, row, switches):
    monkeypatch.setenv("ROWS", row)
    flags = script("ablation.sh", "--save-dir", tmp_path)
    found = [flags.get(f"--{name}-encoding", "on") for name in ("centrality", "spatial", "edge")]
    assert [*found, flags.get("--laplacian-dim", "0")] == switches.split()
    assert flags["--max-update"] == "100000"


def test_an_unknown_row_or_size_is_refused(script, monkeypatch):
    monkeypatch.setenv("ROWS", "full bogus")
    assert "no row bogus. The rows are none laplacian" in next(
        iter(script("ablation.sh", status=2))
    )
    assert "base|small" in next(iter(script("pcqm4m.sh", status=2)))


def test_graphormer_path_prints_the_user_dir():
    printed = subprocess.check_output(
        [Path(sys.executable).with_name("graphormer"), "path"], text=True
    )
    assert Path(printed.strip()).samefile(Path(graphormer.__file__).parent)
