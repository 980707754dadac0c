"""The task's flags."""

from dataclasses import dataclass
from typing import Any, Optional

from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from omegaconf import II

from graphormer.data.flags import DataFlags
from graphormer.data.planning import MAX_PAIRS
from graphormer.flags import option
from graphormer.ops.backend import BACKENDS

Backend: Any = ChoiceEnum(list(BACKENDS))
Precision: Any = ChoiceEnum(["auto", "fp32", "bf16", "fp16"])
Switch: Any = ChoiceEnum(["auto", "on", "off"])

OLD_OPTIMIZER = "old"  # stands for any that fairseq configures with a Namespace, such as sgd


@dataclass
class GraphPredictionConfig(DataFlags, FairseqDataclass):
    num_classes: Optional[int] = option(
        None, "classes of a multiclass task (default: from the labels), or else the number of tasks"
    )

    max_pairs: int = option(MAX_PAIRS, "a batch's budget of token pairs, which bounds its memory")
    train_epoch_shuffle: bool = option(False, "for Microsoft's command lines: always so")

    pretrained_model_name: str = option("", "a checkpoint whose weights to start from")
    load_pretrained_model_output_layer: bool = option(False, "keep its output layer too")
    attention_backend: Backend = option("auto", "force the CUDA kernel, or the PyTorch path")

    # The fast step, which needs --optimizer flat_adam.
    precision: Precision = option(
        "auto", "auto is bf16, or fp16 with FLAG or on an older GPU; fp32 on a CPU"
    )
    compile_layers: Switch = option("auto", "fuse elementwise work (auto: on a GPU)")
    cuda_graphs: Switch = option("auto", "replay the step as a CUDA graph (auto: on a GPU)")

    # Copies of fairseq's own options. A bool must keep its name, or fairseq makes it True.
    seed: int = II("common.seed")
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
    max_update: int = II("optimization.max_update")
    train_subset: str = II("dataset.train_subset")
    valid_subset: str = II("dataset.valid_subset")
    save_dir: str = II("checkpoint.save_dir")
    checkpoint_suffix: str = II("checkpoint.checkpoint_suffix")
    write_checkpoints_asynchronously: bool = II("checkpoint.write_checkpoints_asynchronously")
    no_last_checkpoints: bool = II("checkpoint.no_last_checkpoints")
    restore_file: str = II("checkpoint.restore_file")
    continue_once: Optional[str] = II("checkpoint.continue_once")
    finetune_from_model: Optional[str] = II("checkpoint.finetune_from_model")
    reset_optimizer: bool = II("checkpoint.reset_optimizer")
    patience: int = II("checkpoint.patience")
    best_checkpoint_metric: str = II("checkpoint.best_checkpoint_metric")
    maximize_best_checkpoint_metric: bool = II("checkpoint.maximize_best_checkpoint_metric")
