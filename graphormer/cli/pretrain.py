"""``graphormer pretrain``: ``train``, on labels that RDKit computes."""

from argparse import Namespace

from graphormer.cli.dataset import asked_flags
from graphormer.cli.train import train
from graphormer.errors import InputError
from graphormer.pretraining.table import SPLIT_COLUMN, labelled_table
from graphormer.run_folder import RunFolder
from graphormer.training.claim import check_is_free_or_a_run


def run(options: Namespace) -> None:
    if any(flag.startswith("--target") for flag in options.fairseq_flags):
        raise InputError("pretraining reads no labels. Leave out --target, or use graphormer train")
    check_is_free_or_a_run(RunFolder(options.out))
    table, descriptors = labelled_table(asked_flags(options))
    chosen = {
        "file": table,
        "smiles_column": "smiles",
        "target": descriptors,
        "kind": "regression",
        "split_column": SPLIT_COLUMN,
        "descriptors": "off",
        "ensemble": 1,
        "fingerprints": False,
        "fairseq_flags": ["--criterion", "masked_mse_loss", *options.fairseq_flags],
    }
    facts = {
        "Data": f"the molecules of {options.file.name}",
        "Targets": f"{len(descriptors)} of RDKit's descriptors, scaled; and masked atoms",
        "Split": "random, with a few molecules to choose the best epoch",
    }
    train(Namespace(**vars(options) | chosen), options.file.name, facts)
    print(f"To start from it: graphormer train FILE --from {options.out} --out FOLDER")
