"""Filling a template. All text is escaped, and pictures are images, in which nothing can run."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

import graphormer
from graphormer.atomic import writing_whole


def write_page(template: str, path: Path, **contents: Any) -> None:
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["as_url"] = _as_url
    page = environment.get_template(template).render(version=graphormer.__version__, **contents)
    with writing_whole(path) as file:
        file.write(page.encode(errors="replace"))


def _as_url(svg: str) -> str:
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
