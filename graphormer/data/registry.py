"""Data sets that the user's own modules register, and finding those modules."""

import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any, TypeVar

from graphormer.errors import InputError

Maker = TypeVar("Maker", bound=Callable[[], Mapping[str, Any]])

NO_DGL = "DGL's data sets are not supported. Give PyTorch Geometric's, or dicts of arrays"

REGISTERED: dict[str, Callable[[], Mapping[str, Any]]] = {}


def register_dataset(name: str) -> Callable[[Maker], Maker]:
    """Make a function's data set known to ``--dataset-name``. It is called only if it is named.

    It returns a dict with ``dataset``, ``train_idx``, ``valid_idx`` and ``test_idx``.
    """
    if not isinstance(name, str):
        raise InputError('register_dataset needs a name: @register_dataset("name")')

    def register(maker: Maker) -> Maker:
        # One function comes twice if its module is imported under two names.
        if name in REGISTERED and _place(REGISTERED[name]) != _place(maker):
            raise InputError(f"two functions register a data set as {name!r}")
        REGISTERED[name] = maker
        return maker

    return register


def _place(maker: Any) -> object:
    code = getattr(maker, "__code__", None)
    return (code.co_filename, code.co_firstlineno) if code else maker


def import_folder(folder: Path) -> None:
    """Import a folder as a package, and each module in it whose name has no leading ``_``."""
    if not folder.is_dir():
        raise InputError(f"--user-data-dir {folder} is not a folder")
    folder = folder.resolve()
    sys.path.append(str(folder.parent))  # for modules that import each other by the folder's name
    name = "graphormer_user_data"  # the folder's own name, such as "datasets", may be taken
    init = folder / "__init__.py"
    spec = importlib.util.spec_from_file_location(name, init) if init.exists() else None
    spec = spec or ModuleSpec(name, None)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        if spec.loader:
            spec.loader.exec_module(sys.modules[name])
        for module in pkgutil.iter_modules([str(folder)]):
            if not module.name.startswith("_"):
                importlib.import_module(f"{name}.{module.name}")
    except ModuleNotFoundError as error:
        if error.name == "dgl":
            raise InputError(f"a module in {folder} imports dgl. {NO_DGL}") from None
        raise
