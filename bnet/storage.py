"""Loads and saves networks, in the format that a file's extension names."""

import os
from collections.abc import Callable, Mapping
from importlib import import_module
from types import ModuleType

from bnet import collector
from bnet.diagnostics import Diagnostic
from bnet.errors import DataError
from bnet.files import PathLike, extension, read_text, write_file
from bnet.model import Network

Params = Mapping[str, float | str] | None

# By extension, a module in `formats` with read(text, file) and perhaps write(network).
FORMATS = {
    "bn": "bn",
    "bif": "bif",
    "xml": "xmlbif",
    "xmlbif": "xmlbif",
    "bifxml": "xmlbif",
    "net": "net",
    "xdsl": "xdsl",
    "uai": "uai",
    "dne": "dne",
    "dnet": "dne",
}


def _module(format: str, file: str | None, writing: bool = False) -> ModuleType:
    name = format.lower().removeprefix(".")
    if name in FORMATS:
        module = import_module(f"bnet.formats.{FORMATS[name]}")
        if not writing or hasattr(module, "write"):
            return module
    verb = "write" if writing else "read"
    message = f"bnet does not {verb} .{name} files" if name else "this name has no extension"
    hint = f"it {verb}s .bn, .bif, .xml, .net, .xdsl{'' if writing else ', .dne'} and .uai"
    hint = "in Netica, save the network as .dne" if name == "neta" else hint
    raise DataError([Diagnostic("format", message, file, help=hint)])


def _read(module: ModuleType, text: str, file: str | None, params: Params) -> Network:
    read: Callable[..., Network] = module.read
    with collector.paused():
        if module.__name__ == "bnet.formats.bn":
            return read(text, file, params)
        return read(text, file).with_parameters(params or {})


def load(path: PathLike, params: Params = None) -> Network:
    """The network in a file, gzipped or not. `params` overrides parameters."""
    file = os.fspath(path)
    return _read(_module(extension(file), file), read_text(file), file, params)


def loads(text: str, params: Params = None, format: str = "bn") -> Network:
    return _read(_module(format, None), text, None, params)


def dumps(network: Network, format: str = "bn") -> str:
    text: str = _module(format, None, writing=True).write(network)
    return text


def save(network: Network, path: PathLike) -> None:
    """Write a file whole or not at all. What the format cannot keep is reported as a `Note`."""
    write_file(path, _module(extension(path), os.fspath(path), writing=True).write(network))


def convert(source: PathLike, target: PathLike, params: Params = None) -> None:
    save(load(source, params), target)
