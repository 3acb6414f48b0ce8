"""Which format a file is in, and which module reads and writes it."""

import re
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import NamedTuple

from bnet.diagnostics import Diagnostic, listing
from bnet.errors import DataError, ModelError, note
from bnet.files import decode
from bnet.model import Kind, Network, Pending
from bnet.syntax.source import Fault, Source

Params = Mapping[str, float | str]


class Format(NamedTuple):
    """Its module has `read`, and perhaps `write`. It loads on demand."""

    title: str
    extensions: tuple[str, ...]
    module: str
    opening: str = ""  # how a text starts, after its comments
    roots: tuple[str, ...] = ()  # or the outermost element of its XML
    is_written: bool = True


_COMMENTS = r"(?:\s+|(?://|%|\#).*|/\*[\s\S]*?\*/)*+"
_NAMED_BLOCK = r'\s+(?:"[^"]*"|\S+?)\s*\{'
# MSBNx's files start as BIF's do, up to their second block.
_DSC = (
    r'(?:belief|diagnostic|trouble)\s+network\s*"'
    rf"|network{_NAMED_BLOCK}[^{{}}]*\}}{_COMMENTS}(?:properties|node)\b"
)

BN = Format("bnet's language", ("bn",), "bn")
OPEN_PSA = Format("Open-PSA", ("xml", "opsa"), "open_psa", roots=("opsa-mef",), is_written=False)
_R = Format("bnlearn", ("rda", "rds", "rdata"), "bnlearn", is_written=False)
FORMATS = (
    BN,
    Format("DSC", ("dsc",), "dsc", _DSC, is_written=False),
    Format("BIF", ("bif",), "bif", f"(?:network|variable){_NAMED_BLOCK}"),
    Format(
        "XMLBIF", ("xml", "xmlbif", "bifxml", "xbif"), "xmlbif", roots=("bif", "xbif", "xmlbif")
    ),
    Format("Hugin NET", ("net", "oobn"), "net", r"(?:net|class\s+\w+)\s*\{"),
    Format("XDSL", ("xdsl",), "xdsl", roots=("smile",)),
    Format("Netica DNE", ("dne", "dnet"), "dne", r"bnet\s+\w+\s*\{", is_written=False),
    Format("UAI", ("uai",), "uai", r"(?:BAYES|MARKOV)\s+[0-9]"),
    OPEN_PSA,
    _R,
)
_HEAD_SIZE = 2**13


def _named(extension: str, file: str | None, writing: bool = False) -> Format:
    usable = [format for format in FORMATS if format.is_written or not writing]
    if found := next((format for format in usable if extension in format.extensions), None):
        return found
    verb = "write" if writing else "read"
    message = f"bnet does not {verb} .{extension} files"
    hint = f"it {verb}s {', '.join(dict.fromkeys('.' + own.extensions[0] for own in usable))}"
    hint = "in Netica, save the network as .dne" if extension == "neta" else hint
    message = message if extension else "this name has no extension"
    raise DataError([Diagnostic("format", message, file, help=hint)])


def _reader(format: Format) -> Callable[..., Network]:
    reader: Callable[..., Network] = import_module(f"bnet.formats.{format.module}").read
    return reader


def read(
    content: bytes | str,
    extension: str,
    file: str | None,
    params: Params,
    folder: str | None = None,
    others: Sequence[str] = (),
) -> Network:
    """The extension names the format, unless the content plainly belongs to another."""
    head = content[:_HEAD_SIZE]
    head = head if isinstance(head, str) else head.replace(b"\0", b"").decode("ascii", "ignore")
    if re.match(r"\ufeff?\s*<[?!A-Za-z]", head):
        from bnet.formats import markup

        root, source = markup.parse(content, file)
        format = next((format for format in FORMATS if root.tag in format.roots), None)
        if format is None:
            tags = listing(f"<{tag}>" for format in FORMATS for tag in format.roots)
            message = (
                f"the outermost element is <{root.tag}>, which starts no model that bnet reads"
            )
            source.report(Fault("xml", message, root, f"it reads {tags}"))
            raise source.error()
        arguments: list[object] = [root, source, params]
        _refuse_others(format, others, file)
        arguments += [folder, others] if format is OPEN_PSA else []
    else:
        body = re.sub(rf"\A\ufeff?{_COMMENTS}", "", head)
        format = next((f for f in FORMATS if f.opening and re.match(f.opening, body)), None)
        format = format or _named(extension, file)
        if format.roots:
            raise DataError([Diagnostic("xml", "this is not XML: it starts with no tag", file)])
        _refuse_others(format, others, file)
        if format is _R:  # the one format that is no text
            data = content.encode() if isinstance(content, str) else content
            return _reader(format)(data, file, params)
        source = Source(content if isinstance(content, str) else decode(content, file), file)
        arguments = [source, params, folder] if format is BN else [source, params]
    try:
        network = _reader(format)(*arguments)
    except Fault as fault:  # one that the reader could not go on from
        source.report(fault)
        raise source.error() from None
    if extension not in format.extensions:
        note(f"this file is read as {format.title}, since that is what it holds")
    return network


def _refuse_others(format: Format, others: Sequence[str], file: str | None) -> None:
    if others and format is not OPEN_PSA:
        message = f"only an Open-PSA model takes more files, and this is in {format.title}"
        raise DataError([Diagnostic("format", message, file)])


def write(network: Network, extension: str, file: str | None) -> str:
    format = _named(extension, file, writing=True)
    for name, node in network.nodes.items():
        if isinstance(node.distribution, Pending) and node.kind is Kind.GAUSSIAN:
            raise ModelError(f"`{name}` is Gaussian and has no numbers, which no format can hold")
    writer: Callable[..., str] = import_module(f"bnet.formats.{format.module}").write
    return writer(network, file) if format is BN else writer(network)
