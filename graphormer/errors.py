"""Mistakes that the user can mend, and how they are shown."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class InputError(ValueError):
    """A file, flag or molecule that cannot be used. The message says which, and why."""


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """End a command with the message alone: a traceback would bury it."""
    try:
        yield
    except InputError as error:
        raise SystemExit(f"error: {error}") from None


def listing(items: Sequence[str], most: int = 10) -> str:
    """The first few items, one to an indented line, and a count of the rest."""
    rest = [f"... and {len(items) - most:,} more"] if len(items) > most else []
    return "".join(f"\n  {item}" for item in [*items[:most], *rest])


def quote(text: str, most: int = 60) -> str:
    """The user's text, cut short and with control characters escaped, to go in a message."""
    return repr(text if len(text) <= most else text[:most] + "...")


def names_of(names: Sequence[str], most: int = 50) -> str:
    """Quoted, on one line."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quote, names[:most])) + rest


def gist(error: Exception) -> str:
    """The first paragraph of a library's error, on one line."""
    return " ".join(str(error).strip().split("\n\n")[0].split())[:400]
