"""Fetching a zipped data set."""

import http.client
import logging
import shutil
import tempfile
import urllib.request
import zipfile
import zlib
from pathlib import Path

from tqdm import tqdm

from graphormer.atomic import make_once
from graphormer.errors import InputError

logger = logging.getLogger(__name__)

_TIMEOUT = 60  # seconds of silence


def download_folder(url: str, inner_folder: str, path: Path) -> None:
    """Unless ``path`` exists, make it from ``inner_folder`` of the zip archive at ``url``."""

    def fill(folder: Path) -> None:
        logger.info("downloading %s to %s", url, path)
        try:
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                archive = Path(scratch, "archive.zip")
                _fetch(url, archive)
                with zipfile.ZipFile(archive) as members:
                    members.extractall(scratch)  # which drops "..", and makes no links
                for entry in Path(scratch, inner_folder).iterdir():
                    entry.rename(folder / entry.name)
        except (OSError, http.client.HTTPException, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"{path} does not exist, and downloading {url} failed: {error}. "
                "Try again, or unpack the archive there yourself, or check --data-dir"
            ) from None

    make_once(path, fill)


def _fetch(url: str, path: Path) -> None:
    with (
        urllib.request.urlopen(url, timeout=_TIMEOUT) as response,
        path.open("wb") as file,
        tqdm.wrapattr(file, "write", total=response.length, desc="downloading") as counted,
    ):
        shutil.copyfileobj(response, counted)
        if response.length:  # what is still to come
            received, promised = file.tell(), file.tell() + response.length
            raise OSError(f"the connection closed after {received:,} of {promised:,} bytes")
