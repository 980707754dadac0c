"""Keeping ``--save-dir`` whole through a kill, a power cut or a full disk."""

import atexit
import logging
import os
import tempfile
from pathlib import Path

from torch import nn

from graphormer.atomic import flush_to_disk
from graphormer.checkpoint import reading
from graphormer.errors import InputError
from graphormer.run_folder import BEST_CHECKPOINT, LAST_CHECKPOINT

from .config import GraphPredictionConfig

logger = logging.getLogger(__name__)

_BYTES_PER_WEIGHT = 12  # with Adam's two moments
_NAMES = 3  # numbered, best and last


class SaveGuard:
    """fairseq copies over its checkpoints in place, and flushes nothing. So the best and the last
    step aside until the new ones are on the disk. An empty stand-by says that there was none."""

    def __init__(self, cfg: GraphPredictionConfig) -> None:
        self._folder = Path(cfg.save_dir)
        # The best is settled first. A last one that is older only repeats the work.
        names = [BEST_CHECKPOINT, LAST_CHECKPOINT]
        if cfg.write_checkpoints_asynchronously or cfg.no_last_checkpoints:
            names = []  # fairseq would not always say when a save has ended
        paths = (self._folder / n.replace(".pt", f"{cfg.checkpoint_suffix}.pt") for n in names)
        self._stand_bys = {path: path.with_name(f"{path.name}.before") for path in paths}

    def begin(self, model: nn.Module) -> None:
        self._check_room(sum(weights.numel() for weights in model.parameters()))
        atexit.register(self.roll_back)
        for path, stand_by in self._stand_bys.items():
            if path.exists():
                path.replace(stand_by)
            else:
                stand_by.touch()

    def commit(self) -> None:
        for path in filter(Path.exists, self._stand_bys):
            with reading(path):
                flush_to_disk(path)
        for path, stand_by in self._stand_bys.items():
            if path.exists() or not stand_by.stat().st_size:
                stand_by.unlink()
            else:
                stand_by.replace(path)
        atexit.unregister(self.roll_back)

    def roll_back(self) -> None:
        for path, stand_by in self._stand_bys.items():
            if not stand_by.exists():
                continue
            logger.warning("a save was interrupted, so %s is put back as it was", path)
            path.with_name(f"{path.name}.tmp").unlink(missing_ok=True)
            if stand_by.stat().st_size:
                stand_by.replace(path)
            else:
                path.unlink(missing_ok=True)
                stand_by.unlink()

    def _check_room(self, weights: int) -> None:
        """Take the room and give it back. Asking for the free space would miss a quota."""
        size = _NAMES * _BYTES_PER_WEIGHT * weights
        try:
            with tempfile.TemporaryFile(dir=self._folder) as file:
                os.posix_fallocate(file.fileno(), 0, size)
        except OSError as error:
            raise InputError(
                f"cannot save to {self._folder}, which needs {size / 1e6:,.1f} MB free: "
                f"{error.strerror}. Its earlier checkpoints are intact. Make room, and run again"
            ) from None
