"""Where things lie in the folder of a ``graphormer train``."""

from pathlib import Path

BEST_CHECKPOINT, LAST_CHECKPOINT = "checkpoint_best.pt", "checkpoint_last.pt"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings = path / "settings.json"  # what makes this run differ from another
        self.log = path / "train.log"
        self.split = path / "split.csv"
        self.model = path / "model"  # an export, which appears when training is over
        self.metrics = path / "metrics.json"
        self.report = path / "report.html"
        self.checkpoints = path / "checkpoints"

    def predictions(self, split: str) -> Path:
        return self.path / f"{split}_predictions.csv"

    def owns(self, file: Path) -> bool:
        """Whether this is a run, and ``file`` one of its results."""
        tables = (self.split, self.predictions("valid"), self.predictions("test"))
        return self.settings.exists() and file in (
            self.settings,
            self.metrics,
            self.report,
            *tables,
        )

    def save_dir(self, network: int) -> Path:
        """fairseq's folder for one network of the ensemble, counting from 1."""
        return self.checkpoints / str(network)
