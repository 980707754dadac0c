"""A small table with every kind of label, as the fixture ``data``, and commands that use it."""

import csv
import os
import socket
from itertools import product

import numpy as np
import pytest
import torch

from .fairseq_runs import TINY, run

FLAT = ["--optimizer", "flat_adam"]
NO_DROPOUT = ["--dropout", 0, "--attention-dropout", 0]
GROUPS = ["C", "O", "N", "Cl", "c1ccccc1", "C(=O)O", "C#N"]
SMILES = [a + "C" * n + b for a, n, b in product(["", "O", "N"], range(1, 8), GROUPS)]
SPLIT = np.random.default_rng(0).permutation(["train"] * 96 + ["valid"] * 35 + ["test"] * 16)
ROWS = {name: np.flatnonzero(name == SPLIT) for name in ("train", "valid", "test")}


def some_missing(values, every):
    return np.where(np.arange(len(values)) % every, values, np.nan)


LABELS = {
    "mass": np.array([1e5 + 30.0 * len(s) for s in SMILES]),  # too large for fp16
    "oxygens": some_missing([s.count("O") / 100 for s in SMILES], 3),
    "has N": some_missing([float("N" in s) for s in SMILES], 5),
    "long": some_missing([float(len(s) > 8) for s in SMILES], 4),
    "count O": some_missing([float(s.count("O")) for s in SMILES], 6),
    "count N": np.array([float(s.count("N")) for s in SMILES]),
}


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    with (folder / "table.csv").open("w", newline="") as file:
        rows = zip(SMILES, SPLIT, *LABELS.values(), strict=True)
        csv.writer(file).writerows([["smiles", "split", *LABELS], *rows])
    source = ["--dataset-source", "file", "--dataset-name", folder / "table.csv"]
    cache = os.environ.get("GRAPHORMER_TEST_STORES", folder / "cache")  # for want of RDKit
    return [*source, "--split-column", "split", "--cache-dir", cache]


def flags(data, out, *extra, targets="mass,oxygens", arch=("graphormer_paper_slim", *TINY)):
    return [
        *(*data, "--target-columns", targets, "--save-dir", out, "--arch", *arch),
        *("--criterion", "l1_loss", "--optimizer", "adam", "--lr", 0.005),
        *("--batch-size", 16, "--max-epoch", 1, "--distributed-world-size", 1, *extra),
    ]


def train(*arguments, status=0, gpu=False, prepare=None, **options):
    return run("train", flags(*arguments, **options), status=status, gpu=gpu, prepare=prepare)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def train_on_two_ranks(*arguments, status=0, prepare=None):
    extra = ["--distributed-init-method", f"tcp://127.0.0.1:{free_port()}"]
    extra += ["--distributed-world-size", 2, "--distributed-no-spawn"]
    extra += ["--distributed-backend", "gloo", "--ddp-backend", "legacy_ddp"]
    ranks = [flags(*arguments, *extra, "--distributed-rank", rank) for rank in (0, 1)]
    return run("train", *ranks, status=status, prepare=prepare)


def validate(checkpoint, *extra, status=0):
    return run("validate", ["--path", checkpoint, "--batch-size", 6, *extra], status=status)


def weights(checkpoint):
    return torch.load(checkpoint, weights_only=True)["model"]
