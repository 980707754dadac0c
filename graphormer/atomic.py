"""Making a folder or a file so that it is never seen half made."""

import fcntl
import glob
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from graphormer.errors import InputError


def make_once(path: Path, fill: Callable[[Path], None]) -> None:
    """Unless ``path`` exists, have ``fill`` write into an empty folder that then becomes it.

    Of several processes, one works while the others wait. The lock dies with its holder, and
    whoever takes it next clears away what a killed process left.
    """
    if path.exists():
        return
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock := path.with_name(f".{path.name}.lock")):
            if path.exists():
                return
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                fill(partial)
                partial.rename(path)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
            lock.unlink(missing_ok=True)  # whoever waits for it will find the folder made
    except OSError as error:
        raise InputError(f"cannot make {path}: {error}") from None


@contextmanager
def writing_whole(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces ``path`` once it is complete."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _clear_abandoned(path)
        with partial.open("wb") as file:
            with suppress(OSError):  # where there are no locks, nothing is cleared either
                fcntl.flock(file, fcntl.LOCK_EX)
            yield file
            file.flush()
            os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            partial.unlink()


def _clear_abandoned(path: Path) -> None:
    """What killed writers left. A live one holds a lock on its file."""
    for partial in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        with suppress(OSError), partial.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            partial.unlink()


def flush_to_disk(path: Path) -> None:
    """So that a power cut cannot leave the file hollow."""
    with path.open("rb") as file:
        os.fsync(file.fileno())


def write_json(path: Path, value: object) -> None:
    with writing_whole(path) as file:
        file.write(json.dumps(value, indent=1).encode() + b"\n")
