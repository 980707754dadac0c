"""Where stores and built kernels are kept. All of it can be deleted, and is then made again."""

import os
from pathlib import Path


def default_cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "graphormer"
