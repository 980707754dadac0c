"""Runs the sh and python examples of the README and the docs, in order, in a scratch folder.

A comment on the line above a block changes what is done with it:
    <!-- not run: REASON -->    it needs what a clean clone lacks
    <!-- save as PATH -->       it is a file that later examples use
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

_BLOCK = re.compile(r"^(?:<!-- (.*) -->\n)?```(sh|python)\n((?:.*\n)*?)```$", re.MULTILINE)
_INTERPRETERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-P", "-c"]}
_FROM_THE_CLONE = (".venv", "graphormer", "scripts")


def pages() -> list[Path]:
    """In the order of the README's table, so that a page can use what an earlier one made."""
    readme = ROOT / "README.md"
    listed = re.findall(r"^\| \[.*?\]\((docs/.*?\.md)\)", readme.read_text("utf-8"), re.MULTILINE)
    return [*dict.fromkeys([readme, *map(ROOT.joinpath, listed), *ROOT.glob("docs/*.md")])]


def blocks(page: Path) -> Iterator[tuple[str, str, str, str]]:
    """Each block's place, comment, language and code."""
    text = page.read_text("utf-8")
    for block in _BLOCK.finditer(text):
        line = text.count("\n", 0, block.start(2)) + 1
        yield f"{page.relative_to(ROOT)}:{line}", block[1] or "", block[2], block[3]


def run(place: str, language: str, code: str, folder: Path) -> None:
    start = time.perf_counter()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [*_INTERPRETERS[language], code],
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        raise SystemExit(f"{code}\n{done.stdout[-5000:]}\nerror: the example at {place} failed")
    print(f"{place}: ran in {time.perf_counter() - start:.0f} s", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for shared in _FROM_THE_CLONE:
            (folder / shared).symlink_to(ROOT / shared)
        for page in pages():
            for place, comment, language, code in blocks(page):
                if comment.startswith("not run: "):
                    print(f"{place}: {comment}", flush=True)
                elif comment.startswith("save as "):
                    file = folder / comment.removeprefix("save as ")
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_text(code, "utf-8")
                else:
                    run(place, language, code, folder)


if __name__ == "__main__":
    main()
