"""Checking a stranger's checkpoint before fairseq opens it.

fairseq passes some saved settings to ``eval``: those under the old key ``args``, and those of many
of its own tasks, models and criterions, which it builds by the names that the file gives.
"""

from argparse import ArgumentParser
from functools import cache
from typing import Any

from fairseq.checkpoint_utils import get_maybe_sharded_checkpoint_filename
from fairseq.criterions import CRITERION_REGISTRY
from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.tasks import TASK_REGISTRY

from graphormer.checkpoint import build_from, reading
from graphormer.errors import InputError, exit_on_input_error, quote

# Each part of the configuration, the key that can name it besides ``_name``, and its classes.
_PARTS = [
    ("task", "task", TASK_REGISTRY),
    ("model", "arch", ARCH_MODEL_REGISTRY),
    ("criterion", "criterion", CRITERION_REGISTRY),
]


def check_settings(state: dict[str, Any]) -> None:
    if state.get("args") is not None:
        raise InputError("it keeps its settings in an old form, which fairseq would run as code")
    for part, key, registry in _PARTS:
        settings = saved if isinstance(saved := state["cfg"][part], dict) else vars(saved)
        for name in [settings[k] for k in ("_name", key) if settings.get(k) is not None] or [""]:
            if name not in registry or registry[name].__module__.startswith("fairseq."):
                raise InputError(f"its {part}, {quote(str(name))}, is not one of this plugin's")


@cache  # fairseq-validate parses its flags three times
@exit_on_input_error()
def vetted(path: str) -> str:
    """The type of ``--path``, which is the only hook that runs before fairseq loads the file."""
    suffix = own_argument("--checkpoint-suffix") or ""
    with reading(get_maybe_sharded_checkpoint_filename(path, suffix, 0, 1)) as state:
        build_from(state)
        check_settings(state)
    return path


def own_argument(flag: str) -> str | None:
    """From the command line itself, since fairseq mixes its flags with the checkpoint's."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument(flag, dest="value")
    return parser.parse_known_args()[0].value
