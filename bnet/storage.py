"""Loads and saves networks, in the format that a file's extension names."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from bnet.diagnostics import Diagnostic, listing
from bnet.errors import DataError, ModelError
from bnet.files import PathLike, extension, read_bytes, read_text, write_file
from bnet.formats import catalogue
from bnet.model import Network
from bnet.model.arrays import as_dict
from bnet.numerals import counted

Params = Mapping[str, float | str] | None
Paths: TypeAlias = "PathLike | Iterable[PathLike]"

FORMATS = frozenset(name for format in catalogue.FORMATS for name in format.extensions)

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_HANDWORK = (
    rf"^[ \t]*param[ \t]+(?P<parameter>{_STRING}|[^\s=\[]+)"
    rf'|^[ \t]*expect\b(?P<expect_line>(?:{_STRING}|[^"#\n])*+)'
    rf"|(?P<comment>#.*)|{_STRING}"
)


def _format(name: str) -> str:
    return name.lower().removeprefix(".")


def file_names(paths: Paths) -> list[str]:
    return [os.fspath(own) for own in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def load(path: PathLike, params: Params = None, *, with_files: Paths = ()) -> Network:
    """The network in a file.

    `path` is a `.bn` file or one of another tool, gzipped or not. `params` gives other values to
    parameters, as numbers or as text such as `"1/3"`. `with_files` are more files of an Open-PSA
    model. What is left out or read in a particular way is reported as a `Note`.

    >>> bnet.load("networks/screening.bn", {"prevalence": "10%"}).parameters["prevalence"]
    0.1
    """
    file, others = os.fspath(path), file_names(with_files)
    format = _format(extension(file))
    return catalogue.read(read_bytes(file), format, file, as_dict(params), others=others)


def loads(
    text: str | bytes,
    params: Params = None,
    format: str = "bn",
    *,
    folder: "PathLike | None" = None,
) -> Network:
    """The network in a text.

    `text` is what a file would hold, `params` gives other values to parameters, and `format` is
    the extension that the file would have. `folder` is where `use` and `include` look for files;
    without one, the text can open none.

    >>> bnet.loads("node Rain (yes, no) ~ 20%, rest").nodes["Rain"].states
    ('yes', 'no')
    """
    parts_folder = None if folder is None else os.fspath(folder)
    return catalogue.read(text, _format(format), None, as_dict(params), parts_folder)


def dumps(network: Network, format: str = "bn", *, force: bool = False) -> str:
    """The text that `save` would write for `network`, in a file with the extension `format`.

    `force` writes impossible rows as uniform.

    >>> bnet.dumps(bnet.Network([bnet.table_node("Rain", ["yes", "no"], [0.2, 0.8])]))
    'node Rain (yes, no) ~ 0.2, 0.8\\n'
    """
    if not force:
        _refuse_fillers(network)
    return catalogue.write(network, _format(format), None)


def save(network: Network, path: PathLike, *, force: bool = False) -> None:
    """Write `network` to `path`, whole or not at all, in the format that its extension names.

    What the format cannot keep is reported as a `Note`. Without `force`, a `.bn` file is not
    replaced if its comments, parameters or `expect` lines would be lost, and impossible
    rows are not written as uniform.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     bnet.save(bnet.load("networks/coin.bn"), copy := pathlib.Path(folder, "coin.bn"))
    ...     bnet.load(copy).parameters["n"] == bnet.load("networks/coin.bn").parameters["n"]
    True
    """
    text = catalogue.write(network, _format(extension(path)), os.fspath(path))
    if not force:
        _refuse_fillers(network)
        check_replaceable(path, text)
    write_file(path, text)


def _refuse_fillers(network: Network) -> None:
    if names := [f"`{name}`" for name, above in network.premises.items() if above]:
        message = f"no copy can mark the impossible rows of {listing(names)}, which --do may reach"
        hint = "give those rows numbers, or make them uniform with --force"
        raise ModelError(message, help=hint)


def convert(
    source: PathLike,
    target: PathLike,
    params: Params = None,
    *,
    force: bool = False,
    with_files: Paths = (),
) -> None:
    """Load the file `source` with the parameter values `params`, and save it as `target`.

    `force` replaces a `.bn` file although its comments, parameters or `expect` lines are lost.
    `with_files` is as for `load`.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     bnet.convert("networks/simpson.bn", copy := pathlib.Path(folder, "simpson.bn.gz"))
    ...     len(bnet.load(copy).nodes)
    3
    """
    save(load(source, params, with_files=with_files), target, force=force)


def _handwork(text: str) -> Counter[tuple[str, str]]:
    """What only a person can have put in a model's text, whatever its spacing."""
    found = re.finditer(_HANDWORK, "\n".join(text.splitlines()), re.MULTILINE)
    return Counter((m.lastgroup, "".join(m[m.lastgroup].split())) for m in found if m.lastgroup)


def check_replaceable(path: PathLike, text: str = "") -> None:
    """Refuses to put `text` in place of a `.bn` file whose author's work would be lost."""
    target = os.path.realpath(path)
    if ".bn" not in (extension(path), extension(target)) or not os.path.isfile(target):
        return
    if lost := Counter(
        kind for kind, _ in (_handwork(read_text(target)) - _handwork(text)).elements()
    ):
        what = ", ".join(counted(count, kind.replace("_", " ")) for kind, count in lost.items())
        message = f"replacing this file would lose {what}"
        hint = "write to another file, or replace it with --force"
        raise DataError([Diagnostic("would-lose", message, os.fspath(path), help=hint)])
