"""Command-line flags, which are the fields of dataclasses."""

from dataclasses import field
from typing import Any


def option(default: Any, description: str) -> Any:
    return field(default=default, metadata={"help": description})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
