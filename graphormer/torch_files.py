"""Reading what ``torch.save`` wrote, from a file that may be damaged or hostile."""

import pickle
import struct
import zipfile
from pathlib import Path
from typing import Any

import torch

# What torch and zipfile raise for bad bytes, and our own code for contents of the wrong form.
DAMAGE = (
    *(pickle.UnpicklingError, zipfile.BadZipFile, struct.error, EOFError, OSError, MemoryError),
    *(ArithmeticError, AssertionError, AttributeError, LookupError, RuntimeError, TypeError),
    ValueError,
)


def load_data_only(path: str | Path) -> Any:
    """Runs no code. torch does not look at its archive's checksums, so that is done here."""
    if is_archive := zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            is_stored = all(each.compress_type == zipfile.ZIP_STORED for each in archive.infolist())
            if not is_stored or archive.testzip():
                raise zipfile.BadZipFile("it is not as torch wrote it")
    return torch.load(path, map_location="cpu", weights_only=True, mmap=is_archive)
