"""The data that ``train`` and ``prepare`` are given."""

from argparse import Namespace
from dataclasses import replace

from graphormer.data.flags import DataFlags, data_flags
from graphormer.training.dataset import Dataset, choose_dataset


def asked_flags(options: Namespace) -> DataFlags:
    return replace(data_flags(vars(options)), dataset_name=str(options.file))


def dataset_for(options: Namespace) -> Dataset:
    return choose_dataset(asked_flags(options), options.target, options.kind)


def print_notes(data: Dataset) -> None:
    for note in data.notes:
        print(f"Note: {note}", flush=True)
