"""``graphormer info``"""

import logging
import platform
from argparse import Namespace
from importlib.metadata import PackageNotFoundError, version

import joblib
import torch

import graphormer
from graphormer.cli.common import print_facts
from graphormer.data.graphs import CANONICAL, CUSTOM, FEATURISATION
from graphormer.errors import gist, names_of
from graphormer.nn.config import BaselineConfig
from graphormer.ops.backend import attention_path
from graphormer.ops.build import KernelError, build_kernel, load_kernel
from graphormer.prediction.interval import PERCENT
from graphormer.prediction.loading import load
from graphormer.prediction.predictor import Predictor

_PACKAGES = ("torch", "fairseq-fixed", "rdkit", "numpy")
_H100 = 90
_INPUTS = {
    CANONICAL: "molecules; every spelling of one gets the same prediction",
    FEATURISATION: "molecules, with their atoms in the order written",
    CUSTOM: "graphs with features of their own",
}


def run(options: Namespace) -> None:
    if options.model:
        print_facts(_of_model(load(options.model)))
    else:
        print_facts(_of_installation())
        print("\nThe CUDA kernel (the first build takes a minute)", end=" ", flush=True)
        print(_kernel())


def _of_model(model: Predictor) -> dict[str, str]:
    targets, config = model.targets, model.networks[0].config
    kind = config.convolution.upper() if isinstance(config, BaselineConfig) else "Graphormer"
    weights = sum(parameter.numel() for parameter in model.networks[0].parameters())
    shape = f"{config.encoder_layers} layers of width {config.encoder_embed_dim}"
    facts = {
        "Targets": f"{names_of(targets.names)} ({targets.kind})",
        "Classes": "; ".join(dict.fromkeys(map(names_of, filter(None, targets.class_names)))),
        "Input": _INPUTS[config.featurisation],
        "Descriptors": f"{config.descriptors} of RDKit's" if config.descriptors else "",
        "Network": f"{kind}, {shape}, {weights:,} parameters",
        "Ensemble": f"{len(model.networks)} networks" if len(model.networks) > 1 else "",
        "Interval": f"{PERCENT}%, calibrated on the valid split" if model.interval else "",
        "Blend": str(model.blend or ""),
    }
    return {name: text for name, text in facts.items() if text}


def _of_installation() -> dict[str, str]:
    gpus = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    return {
        "graphormer": graphormer.__version__,
        "Python": platform.python_version(),
        **{name: _version(name) for name in _PACKAGES},
        "CUDA": torch.version.cuda or "not in this build of torch",
        "GPU": ", ".join(map(torch.cuda.get_device_name, gpus)) or "none that torch can use",
        "CPU cores": str(joblib.cpu_count()),
    }


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"


def _kernel() -> str:
    try:
        if not torch.cuda.is_available():
            if not torch.version.cuda:
                return "is not needed"
            logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # "no runtime"
            build_kernel([_H100])
            return "builds, but there is no GPU to run it on"
        load_kernel()
    except KernelError as error:
        return f"does not build: {gist(error)}"
    qkv = torch.empty(0, 3, 8, 16, device="cuda", dtype=torch.float16)
    return f"builds; after its self-check, attention uses {attention_path(qkv).name}"
