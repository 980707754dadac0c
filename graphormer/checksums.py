"""A JSON object that carries the checksum of its own values, however they are spelt."""

import json
import zlib
from typing import Any

CHECKSUM_KEY = "crc32"


def with_checksum(contents: dict[str, Any]) -> dict[str, Any]:
    values = {name: value for name, value in contents.items() if name != CHECKSUM_KEY}
    alike = json.loads(json.dumps(values), parse_int=float)  # some formatters write 1.0 as 1
    return values | {CHECKSUM_KEY: zlib.crc32(json.dumps(alike, sort_keys=True).encode())}


def matches_checksum(contents: dict[str, Any]) -> bool:
    """An object without one passes: a store of version 1 need not have it."""
    expected = with_checksum(contents)[CHECKSUM_KEY]
    return contents.get(CHECKSUM_KEY, expected) == expected
