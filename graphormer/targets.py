"""What a model predicts."""

from dataclasses import dataclass
from typing import Literal, get_args

from graphormer.errors import InputError

TargetKind = Literal["regression", "binary", "multiclass"]


@dataclass(frozen=True)
class Targets:
    """The names of a model's tasks, their kind, and the scale of each.

    The network learns ``(y - mean) / std``, so one learning rate suits any unit. For a binary task
    ``y`` is the logit, and ``mean`` that of the training labels: with few positives, a network that
    had to learn their rate would spend its first epochs making its output constant.
    """

    names: tuple[str, ...]
    kind: TargetKind = "regression"
    classes: int = 1  # of each task, for "multiclass"
    mean: tuple[float, ...] = ()  # empty for no scaling
    std: tuple[float, ...] = ()
    class_names: tuple[tuple[str, ...], ...] = ()  # of each task whose labels were words

    def __post_init__(self) -> None:
        if isinstance(self.names, str) or not self.names:
            raise InputError("names must be a tuple of one or more target names")
        if self.kind not in get_args(TargetKind):
            raise InputError(f"kind must be one of {get_args(TargetKind)}, not {self.kind!r}")
        if (self.kind == "multiclass") != (self.classes > 1):
            raise InputError("multiclass targets need two or more classes; other kinds take none")
        scales = (0,) if self.kind == "multiclass" else (0, len(self.names))
        if len(self.mean) not in scales or len(self.std) not in scales:
            raise InputError("mean and std have one value for each target, and none for multiclass")
        if len(self.class_names) not in (0, len(self.names)):
            raise InputError("class_names has one tuple of names for each target, or none")

    def classes_of(self, task: int) -> tuple[str, ...]:
        """Their names, or else their numbers."""
        named = self.class_names[task] if self.class_names else ()
        return named or tuple(map(str, range(max(self.classes, 2))))

    @property
    def outputs(self) -> int:
        return len(self.names) * self.classes


def numbered_names(tasks: int) -> tuple[str, ...]:
    """For labels that come without names."""
    return tuple(f"task {number}" for number in range(tasks))
