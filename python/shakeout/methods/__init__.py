"""The regularisers. Each public module here defines one, as `METHOD`, and nothing else lists it."""

import importlib
import pkgutil

from ._base import Method, Scale, Setting, Values

_found: list[Method] = [
    importlib.import_module(f"{__name__}.{module.name}").METHOD
    for module in pkgutil.iter_modules(__path__)
    if not module.name.startswith("_")
]
METHODS = {method.name: method for method in sorted(_found, key=lambda method: method.place)}
PAPER_METHODS = ("bp", "dropout", "shakeout")

__all__ = ["METHODS", "PAPER_METHODS", "Method", "Scale", "Setting", "Values"]
