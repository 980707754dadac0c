"""``python -m tests.v100 FOLDER`` leaves the V100's PTX in a folder, unless it is there already.

With a GPU, it also builds ``FOLDER/graphormer_kernel.so``, which runs that PTX on it.
"""

import sys
from pathlib import Path

import torch

from graphormer.ops.build import source_digest

from . import build_library, compile_for_v100

folder = Path(sys.argv[1]).absolute()
folder.mkdir(parents=True, exist_ok=True)
ptx_file = folder / f"compute_70-{source_digest()}.ptx"
if not ptx_file.exists():
    ptx_file.write_text(compile_for_v100()[0])
if torch.cuda.is_available():
    major, minor = torch.cuda.get_device_capability()
    build_library(ptx_file, 10 * major + minor, folder)
