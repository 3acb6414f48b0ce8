"""Parts: loads the files that `use` names, each once, and applies what `with` says of them."""

import os
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from bnet.compiler import definitions
from bnet.compiler.events import Grounder
from bnet.compiler.resolve import ModuleResolver
from bnet.compiler.scope import Names, Scope
from bnet.diagnostics import nearest
from bnet.errors import BnetError, ModelError, TooLarge
from bnet.files import extension, read_text
from bnet.limits import MAX_NESTING
from bnet.model import Intervals
from bnet.numbers.domains import Domain
from bnet.numbers.formulas import Formula, Parameter, Reference, leaves
from bnet.syntax.parser import parse
from bnet.syntax.source import Abandoned, Fault, Site, Source
from bnet.syntax.tree import Use

if TYPE_CHECKING:
    from bnet.compiler.symbols import Symbols


class Loader:
    """`texts` holds the parts by real path, and gains those that it lacks.

    With `bulk`, tables of plain numbers are read whole, and leave no formulas for their cells.
    """

    def __init__(self, texts: dict[str, str], bulk: bool) -> None:
        self.texts, self.bulk = texts, bulk
        self.modules: dict[str | None, definitions.Module] = {}
        self._users: list[tuple[Site, definitions.Module]] = []
        self._open: dict[str, Site | None] = {}  # the files being read, each with its `use`

    def host(self, text: str, file: str | None, folder: str | None) -> definitions.Module:
        if file is not None:
            self._open[os.path.realpath(file)] = None
        return self._module(None, Source(text, file), folder)

    def _module(self, key: str | None, source: Source, folder: str | None) -> definitions.Module:
        load = partial(self._part, source, folder)
        self.modules[key] = ModuleResolver(source, parse(source, self.bulk), load).resolved()
        return self.modules[key]

    def _part(self, source: Source, folder: str | None, use: Use) -> definitions.Module:
        at = source.site(use.path)
        if folder is None:
            message = "this text came from no file, so there is nowhere to look for its parts"
            raise Fault("use", message, at, "save it, or name a folder: `loads(text, folder=...)`")
        if extension(use.path.text) != ".bn" or "\0" in use.path.text:
            hint = "`bnet convert` makes one from another tool's file"
            raise Fault("use", "a part is a .bn file", at, hint)
        file = os.path.join(folder, use.path.text)
        if (key := os.path.realpath(file)) in self._open:
            raise self._cycle(key, at)
        if len(self._open) > MAX_NESTING // 2:
            raise Fault("too-large", f"parts nest at most {MAX_NESTING // 2} deep", at)
        if key not in self.modules:
            if key not in self.texts:
                self.texts[key] = _read(file, at)
            self._open[key] = at
            self._module(key, Source(self.texts[key], _shown(file)), os.path.dirname(key))
            del self._open[key]
        self._users.append((at, self.modules[key]))
        return self.modules[key]

    def _cycle(self, key: str, at: Site) -> Fault:
        paths = list(self._open)
        names = map(os.path.basename, [*paths[paths.index(key) :], key])
        return Fault("cycle", f"these files use each other: {' -> '.join(names)}", at)

    def has_faults(self) -> bool:
        return any(module.source.faults for module in self.modules.values())

    def error(self) -> BnetError:
        """Every fault. One in a part comes with each `use` that leads to it."""
        for at, part in self._users:  # the innermost come first
            if part.source.faults:
                at.source.report(Fault("use", f"the part {at.quote} has a fault", at))
        errors = [m.source.error() for m in self.modules.values() if m.source.faults]
        kind = TooLarge if any(isinstance(error, TooLarge) for error in errors) else ModelError
        return kind(diagnostic for error in errors for diagnostic in error.diagnostics)


def _shown(file: str) -> str:
    """A part's path for messages: from the current folder, if it is inside that."""
    here = os.path.join(os.path.realpath("."), "")
    return os.path.realpath(file).removeprefix(here)


def _read(file: str, at: Site) -> str:
    hint = "the path starts from the folder of the file that uses it"
    if not os.path.isfile(file):  # a pipe or a device could keep the reader waiting
        raise Fault("use", f"there is no file {_shown(file)}", at, hint)
    try:
        return read_text(file)
    except BnetError as error:
        raise Fault("use", f"{_shown(file)}: {error.diagnostics[0].message}", at) from None


def read_symbols(text: str) -> "Symbols":
    """Where each node, state and parameter is declared and used, even in a faulty file."""

    def no_part(_: Use) -> definitions.Module:
        raise Abandoned

    from bnet.compiler.symbols import Symbols

    source = Source(text)
    symbols = Symbols(source, program := parse(source))
    ModuleResolver(source, program, no_part, symbols).resolved()
    symbols.mentions = sorted(set(symbols.mentions), key=lambda mention: mention.start)
    return symbols


class Bound(NamedTuple):
    """What `with` gives one parameter, or the items of a list in their order."""

    ground: list[Formula]
    written: list[Formula]
    scope: Scope  # the host's
    at: Site


class Bindings:
    def __init__(self, names: Names) -> None:
        self.names = names
        # By a root's full name, its `with Power = Mains` and the host's scope.
        self.replacements: dict[str, tuple[definitions.Binding, Scope]] = {}
        self.roots: dict[
            str, tuple[definitions.NodeDefinition, Scope, Domain | None]
        ] = {}  # those replaced

    def bound(
        self, use: definitions.UseDefinition, scope: Scope, prefix: str, varying: set[str]
    ) -> tuple[dict[str, Bound], frozenset[str]]:
        """The parameters that `with` sets, and which of those differ between copies."""
        module, bound, own = use.module, dict[str, Bound](), set[str]()
        parameters = {own.head.name: bool(own.head.pieces) for own in module.parameters}
        parts = {s.head.name for s in module.statements if isinstance(s, definitions.UseDefinition)}
        for binding in use.bindings:
            target, (value, *others), uses = binding
            base = target.base
            (local,) = scope.paths(target, "", False)
            if local in bound or prefix + local in self.replacements:
                raise Fault("duplicate", f"`{local}` is set twice", target.at)
            if base in parameters:
                items = _items(binding.values, scope)
                if len(items) != 1 and not (local == base and parameters[base]):
                    message = f"`{local}` takes one value, and this is a list of {len(items)}"
                    raise Fault("misplaced", message, value.at, "name one item")
                ground = scope.each(Grounder(scope).constant, items)
                bound[local] = Bound(ground, items, scope, value.at)
                if not varying.isdisjoint(uses) or not uses.isdisjoint(scope.indices):
                    own.add(base)
            elif base in module.node_names or target.pieces[0].name in parts:
                if (
                    others
                    or not isinstance(value, Reference)
                    or scope.items(value, True) is not None
                ):
                    message = f"`{local}` is a node of the part, so only a node can take its place"
                    raise Fault("use", message, value.at, "only a parameter can be set to a number")
                self.replacements[prefix + local] = binding, scope
                (self.names.aliases[prefix + local],) = scope.paths(value, scope.copy.prefix, False)
            elif not module.faulty:
                match = nearest(base, [*parameters, *module.node_names])
                message = f"the part has no parameter or node `{local}`"
                raise Fault(
                    "unknown-name", message, target.at, match and f"did you mean `{match}`?"
                )
        return bound, frozenset(own)

    def follow_aliases(self) -> None:
        aliases = self.names.aliases
        for name, target in aliases.items():
            seen = {name}
            while target in aliases and target not in seen:
                seen.add(target)
                target = aliases[target]
            aliases[name] = target

    def check(self) -> None:
        for name, ((target, (value, *_), _), scope) in self.replacements.items():
            assert isinstance(value, Reference)
            try:
                if name not in self.roots:
                    if self.names.is_faulty(name):
                        raise Abandoned
                    raise Fault(
                        "unknown-name", f"the part has no node {target.at.quote}", target.at
                    )
                if self.names.aliases[name] in self.names.aliases:
                    message = f"nothing but a replaced node takes the place of `{name}`"
                    raise Fault("cycle", message, value.at)
                (host,), (root, own, domain) = scope.nodes(value, many=False), self.roots[name]
                if _has_parents(root, own):
                    hint = "`with` replaces only the nodes that have no parents"
                    raise Fault(
                        "use", f"{target.at.quote} is not a root of the part", target.at, hint
                    )
                if domain and not _can_replace(self.names.domains[host], domain):
                    message = f"`{host}` needs the same states as {target.at.quote}, to replace it"
                    raise Fault("use", message, value.at, domain.described(target.at.text))
            except Abandoned as fault:
                scope.report(fault)
                self.names.faulty.add(self.names.aliases[name])


def _items(values: Iterable[Formula], scope: Scope) -> list[Formula]:
    """Written values, in which each list of parameters gives way to its items."""
    found: list[Formula] = []
    for value in values:
        items = scope.items(value, True) if isinstance(value, Reference) else None
        found += [value] if items is None else [Parameter(item, value.at) for item in items]
    return found


def _can_replace(host: Domain, root: Domain) -> bool:
    """States may come in another order, but an interval's name must keep its meaning."""
    if isinstance(host.scale, Intervals) and isinstance(root.scale, Intervals):
        return host.is_like(root)
    return (set(host.states), host.kind) == (set(root.states), root.kind)


def _has_parents(root: definitions.NodeDefinition, scope: Scope) -> bool:
    body = root.body
    if root.given or isinstance(body, definitions.Gate | definitions.Whenever):
        return True
    if isinstance(body, definitions.Equation):
        return not scope.is_constant(leaves([body.value]))
    return isinstance(body, definitions.Rows) and not scope.is_constant(body.leaves)
