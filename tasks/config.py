"""The task's flags, and the data source that they name."""

import csv
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Optional

from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from omegaconf import II

from graphormer.data.file_source import FileSource
from graphormer.data.graphs import MAX_NODES
from graphormer.data.ogb_source import ogb_source
from graphormer.data.prepare import Source
from graphormer.errors import InputError
from graphormer.ops.backend import BACKENDS

DatasetSource: Any = ChoiceEnum(["ogb", "file"])
SplitMethod: Any = ChoiceEnum(["scaffold", "random"])
Backend: Any = ChoiceEnum(list(BACKENDS))
Precision: Any = ChoiceEnum(["auto", "fp32", "bf16", "fp16"])
Switch: Any = ChoiceEnum(["auto", "on", "off"])

OLD_OPTIMIZER = "old"  # stands for any that fairseq configures with a Namespace, such as sgd


def option(default: Any, description: str) -> Any:
    return field(default=default, metadata={"help": description})


@dataclass
class GraphPredictionConfig(FairseqDataclass):
    dataset_source: DatasetSource = option("ogb", "an OGB set, or a table of SMILES")
    dataset_name: str = option("", "OGB's name for the set, or the table's path")
    data_dir: str = option("data", "the folder that holds OGB's sets, or receives them")
    cache_dir: str = option("", "where stores are kept (default: ~/.cache/graphormer)")
    max_nodes: int = option(MAX_NODES, "the most atoms in a molecule")

    smiles_column: str = option("smiles", "the table's column of SMILES")
    target_columns: str = option("", "the table's columns of labels, separated by commas")
    split_column: str = option("", "the table's column that says train, valid or test")
    split_method: SplitMethod = option("scaffold", "how to split a table that has no such column")
    split_seed: int = option(0, "the random split's seed; --seed does not change the split")
    num_classes: Optional[int] = option(
        None, "classes of a multiclass task (default: from the labels), or else the number of tasks"
    )

    pretrained_model_name: str = option("", "a checkpoint whose encoder to start from")
    attention_backend: Backend = option("auto", "force the CUDA kernel, or the PyTorch path")

    # The fast step, which needs --optimizer flat_adam.
    precision: Precision = option(
        "auto", "auto is bf16, or fp16 on a GPU without it; fp32 on a CPU"
    )
    compile_layers: Switch = option("auto", "fuse elementwise work (auto: on a GPU)")
    cuda_graphs: Switch = option("auto", "replay the step as a CUDA graph (auto: on a GPU)")

    # Copies of fairseq's own options.
    criterion_name: str = II("criterion._name")
    optimizer_name: str = II(f"oc.select:optimizer._name,{OLD_OPTIMIZER}")
    cpu: bool = II("common.cpu")
    fp16: bool = II("common.fp16")
    bf16: bool = II("common.bf16")
    fp16_no_flatten_grads: bool = II("common.fp16_no_flatten_grads")
    amp: bool = II("common.amp")
    ddp_backend: str = II("distributed_training.ddp_backend")
    zero_sharding: str = II("distributed_training.zero_sharding")
    use_bmuf: bool = II("optimization.use_bmuf")
    batch_size: Optional[int] = II("dataset.batch_size")
    max_tokens: Optional[int] = II("dataset.max_tokens")
    train_subset: str = II("dataset.train_subset")
    valid_subset: str = II("dataset.valid_subset")
    save_dir: str = II("checkpoint.save_dir")
    checkpoint_suffix: str = II("checkpoint.checkpoint_suffix")
    reset_optimizer: bool = II("checkpoint.reset_optimizer")
    best_checkpoint_metric: str = II("checkpoint.best_checkpoint_metric")
    maximize_best_checkpoint_metric: bool = II("checkpoint.maximize_best_checkpoint_metric")


def source_of(cfg: GraphPredictionConfig) -> Source:
    if not cfg.dataset_name:
        raise InputError("--dataset-name is required")
    if not 1 <= cfg.max_nodes <= MAX_NODES:
        raise InputError(f"--max-nodes must be between 1 and {MAX_NODES}")
    if str(cfg.dataset_source) == "ogb":
        if cfg.target_columns or cfg.split_column:
            raise InputError("--target-columns and --split-column need --dataset-source file")
        return ogb_source(cfg.dataset_name, Path(cfg.data_dir).expanduser(), cfg.max_nodes)
    if not cfg.target_columns:
        raise InputError("--dataset-source file needs --target-columns")
    if not 0 <= cfg.split_seed < 2**32:
        raise InputError("--split-seed must be between 0 and 4294967295")
    # Read as a line of CSV, so that a name with a comma in it can be given in double quotes.
    names = next(csv.reader([cfg.target_columns], skipinitialspace=True))
    return FileSource(
        path=Path(cfg.dataset_name).expanduser(),
        smiles_column=cfg.smiles_column,
        target_columns=tuple(name.strip() for name in names),
        split_column=cfg.split_column or None,
        split_method=str(cfg.split_method),
        split_seed=cfg.split_seed,
        max_nodes=cfg.max_nodes,
    )
