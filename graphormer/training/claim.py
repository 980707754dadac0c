"""Taking a folder for a run, without harm to what is already in it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from filelock import FileLock, Timeout

from graphormer.atomic import write_json
from graphormer.errors import InputError
from graphormer.run_folder import RunFolder

_KEY = "graphormer"
_ELSEWHERE = "Choose another --out"


def check_is_free_or_a_run(run: RunFolder) -> None:
    if run.path.exists() and not run.path.is_dir():
        raise InputError(f"{run.path} is a file. {_ELSEWHERE}")
    if not run.settings.exists() and any(run.path.glob("[!.]*")):
        raise InputError(f"{run.path} has files in it, and is not a run. {_ELSEWHERE}")


@contextmanager
def claimed(run: RunFolder, settings: Mapping[str, object]) -> Iterator[None]:
    """Lock a folder that is new, or whose run has these ``settings`` or has saved nothing."""
    run.path.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(run.path / ".lock", blocking=False):
            check_is_free_or_a_run(run)
            saved = _saved(run) if run.settings.exists() else settings
            unlike = [name for name in settings if saved.get(name) != settings[name]]
            if unlike and _has_weights(run):
                raise InputError(
                    f"{run.path} holds another run; they differ in: {', '.join(unlike)}. "
                    f"{_ELSEWHERE}"
                )
            write_json(run.settings, {_KEY: settings})
            yield
    except Timeout:
        raise InputError(f"another process is training in {run.path}. {_ELSEWHERE}") from None


def _saved(run: RunFolder) -> dict[str, object]:
    try:
        return dict(json.loads(run.settings.read_bytes())[_KEY])
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{run.settings} is damaged, or not a run's. {_ELSEWHERE}") from None


def _has_weights(run: RunFolder) -> bool:
    return run.model.exists() or any(run.checkpoints.glob("*/*.pt*"))
