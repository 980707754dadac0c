"""From the flags to the fast training step, which ``--optimizer flat_adam`` turns on."""

import logging

import torch

from graphormer.criterions import GraphCriterion
from graphormer.errors import InputError
from graphormer.flags import flag
from graphormer.nn.model import Graphormer, Network
from graphormer.ops.backend import is_ampere_or_newer
from graphormer.optim import FLAT_ADAM, FlatAdam
from graphormer.step.adversarial import Flag
from graphormer.step.step import Step

from .config import GraphPredictionConfig
from .dataset import GraphDataset

logger = logging.getLogger(__name__)

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def drop_fp16_without_a_gpu(cfg: GraphPredictionConfig) -> None:
    """It is in all of Microsoft's command lines, and fairseq's trainer would fail on it."""
    plain = cfg.optimizer_name != FLAT_ADAM and not cfg.fp16_no_flatten_grads
    if cfg.fp16 and plain and not _has_gpu(cfg):
        logger.warning("--fp16 needs a GPU, so this run is in fp32")
        run = cfg._get_root()
        cfg.fp16 = run.common.fp16 = run.distributed_training.fp16 = False


def check_flags(cfg: GraphPredictionConfig) -> None:
    """Refuse what would be ignored, or would fail later and obscurely."""
    if cfg.bf16:
        raise InputError(f"--bf16 is for TPUs. Use --optimizer {FLAT_ADAM} --precision bf16")
    if cfg.optimizer_name != FLAT_ADAM:
        already_so = ("auto", "off") if cfg.fp16 or cfg.amp else ("auto", "off", "fp32")
        for name in ("precision", "compile_layers", "cuda_graphs"):
            if (value := str(getattr(cfg, name))) not in already_so:
                raise InputError(f"{flag(name)} {value} needs --optimizer {FLAT_ADAM}")
        return
    if cfg.fp16 or cfg.amp:
        raise InputError(f"--optimizer {FLAT_ADAM} takes --precision, in place of --fp16 and --amp")
    sharded = str(cfg.zero_sharding) != "none" or str(cfg.ddp_backend) == "fully_sharded"
    if sharded or cfg.use_bmuf or str(cfg.ddp_backend) == "slowmo":
        raise InputError("sharding, BMUF and SlowMo need --optimizer adam")
    _precision(cfg)


def uses_cuda_graphs(cfg: GraphPredictionConfig) -> bool:
    automatic = _has_gpu(cfg) and str(cfg.attention_backend) != "torch"
    return cfg.optimizer_name == FLAT_ADAM and _is_on(cfg.cuda_graphs, automatic)


def build_step(
    cfg: GraphPredictionConfig,
    model: Network,
    criterion: GraphCriterion,
    optimizer: FlatAdam,
    dataset: GraphDataset,
    adversary: Flag | None,
) -> Step:
    if list(criterion.parameters()):
        raise InputError("a criterion with parameters needs --optimizer adam")
    precision = _precision(cfg)
    logger.info("training in %s%s", precision, "" if precision == "fp32" else ", with fp32 weights")
    optimizer.scales_loss = precision == "fp16"
    step = Step(model, optimizer.flat, criterion.loss, DTYPES[precision], adversary)
    device = optimizer.flat.values.device
    trials = dataset.trials(cfg.batch_size, cfg.max_tokens)
    try:
        trials = [(data.to(device), layout) for data, layout in trials]
        if _is_on(cfg.compile_layers, _has_gpu(cfg)) and isinstance(model, Graphormer):
            step.fuse(trials[0])
        if uses_cuda_graphs(cfg):
            step.record(trials)
    except torch.OutOfMemoryError:  # fairseq would skip the batch, and then every other
        raise InputError(
            "the GPU ran out of memory. Lower --batch-size or --max-tokens, and raise --update-freq"
        ) from None
    return step


def _precision(cfg: GraphPredictionConfig) -> str:
    asked, gpu = str(cfg.precision), _has_gpu(cfg)
    has_bf16 = gpu and is_ampere_or_newer(torch.device("cuda"))
    if asked == "fp16" and not gpu:
        raise InputError("--precision fp16 needs a GPU")
    if asked == "bf16" and gpu and not has_bf16:
        raise InputError("this GPU has no bf16. Use --precision fp16")
    if asked != "auto":
        return asked
    # bf16 would round away most of a small perturbation.
    return "bf16" if has_bf16 and "flag_m" not in cfg else "fp16" if gpu else "fp32"


def _has_gpu(cfg: GraphPredictionConfig) -> bool:
    return not cfg.cpu and torch.cuda.is_available()


def _is_on(switch: object, automatic: bool) -> bool:
    return automatic if str(switch) == "auto" else str(switch) == "on"
