"""The names of Microsoft's 3D model, registered only so that they are refused with a reason."""

from typing import Any, NoReturn

from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.models import BaseFairseqModel, register_model, register_model_architecture
from fairseq.tasks import FairseqTask, register_task

from graphormer.microsoft import NO_3D


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise SystemExit(f"error: {NO_3D}")


@register_model("graphormer3d")
class Model3d(BaseFairseqModel):
    add_args = _refuse


@register_task("is2re")
class Task3d(FairseqTask):
    add_args = _refuse


@register_criterion("mae_deltapos")
class Criterion3d(FairseqCriterion):
    add_args = _refuse


register_model_architecture("graphormer3d", "graphormer3d_base")(_refuse)
