import sys

from hypothesis import settings

from .paths import device  # noqa: F401 (a fixture)
from .toy_table import data  # noqa: F401 (a fixture)

sys.modules["outdated"] = None  # or importing ogb starts a version check over the network

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
