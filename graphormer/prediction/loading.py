"""Opening a model, wherever it is kept."""

from pathlib import Path

from graphormer.checkpoint import load_checkpoint
from graphormer.errors import InputError
from graphormer.prediction.export import DESCRIPTION_FILE, WEIGHTS_FILE, read_export
from graphormer.prediction.predictor import Predictor
from graphormer.run_folder import BEST_CHECKPOINT, LAST_CHECKPOINT, RunFolder


def load(path: str | Path) -> Predictor:
    """The model in a run's folder, a checkpoint or an export, on the CPU. No code in it is run."""
    weights = weights_file(Path(path).expanduser())
    if weights.name == WEIGHTS_FILE:
        return read_export(weights.parent)
    network = load_checkpoint(weights)
    blend, network.blend = network.blend, None
    return Predictor((network,), blend)


def weights_file(path: Path) -> Path:
    """The checkpoint, or the export's safetensors, that ``path`` stands for."""
    if path.name == DESCRIPTION_FILE:
        return path.with_name(WEIGHTS_FILE)
    if not path.is_dir():
        return path
    run = RunFolder(path)
    if run.settings.exists() and not run.model.exists():
        raise InputError(f"{path} is not finished. Run its `graphormer train` again to resume it")
    checkpoints = (path / BEST_CHECKPOINT, path / LAST_CHECKPOINT)
    for file in (run.model / WEIGHTS_FILE, path / WEIGHTS_FILE, *checkpoints):
        if file.exists():
            return file
    raise InputError(f"there is no model in {path}. Name a run's folder, an export or a checkpoint")
