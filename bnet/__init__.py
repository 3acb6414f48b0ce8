"""Bayesian networks written as text and answered exactly."""

import lazy_loader

from bnet import collector

__version__ = "0.3.0"

# Imports are most of the command line's latency, so each name that `__init__.pyi` lists for type
# checkers loads on first use.
_load, _, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name != "Classifier"]  # which needs an extra


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> object:
    value = _load(name)
    if name in _names and name.islower():
        value = collector.held_back(value)
        value.__module__ = __name__  # where pickle finds it
    globals()[name] = value
    return value
