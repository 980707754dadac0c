"""Microsoft's ``_with_flag`` names. FLAG is the task's work, so these add nothing."""

from fairseq.criterions import CRITERION_REGISTRY, register_criterion
from fairseq.dataclass import FairseqDataclass

from . import classification, regression  # noqa: F401 (they register the criterions)
from .base import GraphCriterion

SUFFIX = "_with_flag"

for _name, _criterion in list(CRITERION_REGISTRY.items()):
    if issubclass(_criterion, GraphCriterion):
        # fairseq registers a class under one name only.
        _alias = type(f"{_criterion.__name__}WithFlag", (_criterion,), {"__module__": __name__})
        register_criterion(_name + SUFFIX, dataclass=FairseqDataclass)(_alias)
