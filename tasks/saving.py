"""Keeping ``--save-dir`` whole through a kill or a full disk.

fairseq writes a checkpoint under its first name by a rename, and then copies it over its other
names in place. So the newest checkpoint is always whole under one name, but not always under all.
"""

import logging
import os
import shutil
import tempfile
import zipfile
from pathlib import Path

from torch import nn

from graphormer.atomic import flush_to_disk, writing_whole
from graphormer.errors import InputError

logger = logging.getLogger(__name__)

_CHECKPOINTS = "checkpoint*.pt"
_BYTES_PER_WEIGHT = 12  # with Adam's two moments
_NAMES = 3  # numbered, best and last


def check_room(save_dir: Path, model: nn.Module) -> None:
    """Take the room and give it back. Asking for the free space would miss a quota."""
    size = _NAMES * _BYTES_PER_WEIGHT * sum(weights.numel() for weights in model.parameters())
    try:
        with tempfile.TemporaryFile(dir=save_dir) as file:
            os.posix_fallocate(file.fileno(), 0, size)
    except OSError as error:
        raise InputError(
            f"cannot save to {save_dir}, which needs {size / 1e6:,.1f} MB free: {error.strerror}. "
            "Its earlier checkpoints are intact. Make room, and run again to resume"
        ) from None


def flush_checkpoints(save_dir: Path) -> None:
    for path in save_dir.glob(_CHECKPOINTS):
        flush_to_disk(path)


def finish_interrupted_save(save_dir: Path) -> None:
    for path in save_dir.glob(f"{_CHECKPOINTS}.tmp"):
        path.unlink(missing_ok=True)
    newest_first = sorted(save_dir.glob(_CHECKPOINTS), key=lambda path: -path.stat().st_mtime_ns)
    whole = [path for path in newest_first if zipfile.is_zipfile(path)]
    for cut in (path for path in newest_first if path not in whole):
        if source := next((path for path in whole if _starts_with(path, cut)), None):
            logger.warning("%s was cut short; completing it from %s", cut, source.name)
            with source.open("rb") as original, writing_whole(cut) as copy:
                shutil.copyfileobj(original, copy)


def _starts_with(path: Path, start: Path) -> bool:
    with path.open("rb") as file:
        return file.read(start.stat().st_size) == start.read_bytes()
