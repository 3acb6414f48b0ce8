"""Declares the parameters and nodes of a file, and of each copy of its parts."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from bnet.compiler import definitions
from bnet.compiler.events import Grounder
from bnet.compiler.parts import Bindings, Bound
from bnet.compiler.scope import Copy, Names, Scope
from bnet.limits import MAX_NODES
from bnet.model import Distribution, Intervals, Member, member_of, state_number
from bnet.model.names import members_text, range_name
from bnet.numbers.distributions import NUMBER, is_compound, is_count
from bnet.numbers.domains import GAUSSIAN, UTILITY, Domain
from bnet.numbers.formulas import Formula, parameters_in
from bnet.numbers.row_forms import Named, Row
from bnet.numbers.table_formulas import Plan
from bnet.numerals import counted
from bnet.syntax.source import Abandoned, Fault, Site


class Draft(NamedTuple):
    """Nodes of one definition whose `table` is the same have a tied CPT."""

    domain: Domain
    parents: list[str]
    content: Distribution | Plan
    table: Hashable = None


class Entry:
    """A declared node, or all the members of a repeat that no index tells apart.

    `left` counts the entries of its statement that follow it.
    """

    parents: Sequence[str] = ()  # as far as they are known, to find cycles among faulty nodes
    listed: Domain | None = None  # the states that it lists
    draft: Draft | None = None
    distribution: Distribution | None = None
    original: "Entry | None" = None  # the node that it is `like`

    def __init__(
        self,
        members: dict[str, Member | None],  # by name
        definition: definitions.NodeDefinition,
        scope: Scope,
        statement: int,  # where the host's text declares it
        left: int,
    ) -> None:
        self.members, self.name, self.definition = members, next(iter(members)), definition
        self.scope, self.statement, self.left = scope, statement, left

    def with_parents(self, given: list[str], more: Iterable[str]) -> list[str]:
        self.parents = parents = list(dict.fromkeys([*given, *more]))
        return parents


class Origin(NamedTuple):
    """Where the host's text can give a parameter its value: a `param` line, or a `use`."""

    statement: int | None
    name: str  # as its own file has it
    place: int  # among the members that its line declares
    members: int


class Hosting(NamedTuple):
    """How a copy stands in its host. A parameter that is the same in all copies exists once."""

    shared: str = ""  # the prefix of those parameters
    bound: Mapping[str, Bound] = {}
    varying: frozenset[str] = frozenset()  # the bound ones that differ from copy to copy
    statement: int | None = None


class ParameterDeclarer:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.public: dict[str, Origin] = {}  # the parameters that can be set
        self.priors: dict[str, Row] = {}
        # For writing a part out: its `use` in the host, and each as its own file has it.
        self.of_parts: dict[str, tuple[int, definitions.Setting, Scope]] = {}
        self.bound: dict[str, tuple[Formula, Scope]] = {}  # what `with` gives them, as written
        self.definers: dict[str, definitions.ParameterDefinition] = {}

    def declare(
        self,
        definition: definitions.ParameterDefinition,
        scope: Scope,
        hosting: Hosting,
        varying: set[str],
    ) -> None:
        (head, settings, uses, start), copy = definition, scope.copy
        members = scope.members(head)
        if len(settings) not in (1, len(members)):
            message = f"this has {len(settings)} values for {counted(len(members), 'parameter')}"
            raise Fault("row-length", message, head.at, "write one value for each, or one for all")
        before = len(copy.lists.get(head.name, ()))
        if head.pieces:
            copy.lists.setdefault(head.name, []).extend([local for local, _ in members])
        if not varying.isdisjoint(uses):
            varying.add(head.name)
        is_own = head.name in varying
        is_reached = len(copy.submodel) == 1 and not is_own
        statement = start if not copy.prefix else hosting.statement if is_reached else None
        for place, (local, member) in enumerate(members):
            value, prior = settings[place % len(settings)]
            name = (copy.prefix if is_own else hosting.shared) + local
            if (first := self.definers.setdefault(name, definition)) is not definition:
                raise first.head.at.source.duplicate(local, head.at, first.head.at)
            try:
                if name not in self.names.parameters.values:
                    bound, given = None, hosting.bound.get(local) or hosting.bound.get(head.name)
                    # A list of the wrong length is reported once the part's own is known.
                    item = 0 if local in hosting.bound else before + place
                    if given and item < len(given.ground):
                        bound = given.ground[item]
                        self.bound[name] = given.written[item], given.scope
                    self.names.parameters.add(name, bound or Grounder(member).constant(value))
                    copy.parameters[local] = name
                    if hosting.statement is not None:
                        setting = definitions.Setting(value, prior)
                        self.of_parts[name] = hosting.statement, setting, member
                    # One that is bound to the host's parameters only stands for those.
                    is_free = not (bound and parameters_in([bound]))
                    if is_free and (not is_own or (prior and not bound)):
                        self.public[name] = Origin(statement, local, place, len(members))
                    if not bound and prior:
                        self.priors[name] = prior._replace(
                            cells=tuple(map(member.constant, prior.cells))
                        )
            except Abandoned as fault:
                member.report(fault)
                raise Abandoned from None
            copy.parameters[local] = name


class Declarer:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.entries: dict[str, Entry] = {}
        self.distinct: list[Entry] = []  # each once
        self.parameters, self.bindings = ParameterDeclarer(names), Bindings(names)
        self.failed: set[definitions.NodeDefinition] = set()
        self.notes: dict[str, None] = {}
        self._parts: dict[str, Site] = {}
        self._domains: dict[object, Domain] = {}  # equal states share one

    def host(self, module: definitions.Module) -> Scope:
        return self._file(module, Copy(self.names, module.source), Hosting())

    def _file(self, module: definitions.Module, copy: Copy, hosting: Hosting) -> Scope:
        copy.node_names, copy.faulty = module.node_names, set(module.faulty)
        if module.faulty and copy.prefix:
            self.names.faulty.add(copy.prefix)
        scope, varying = Scope(copy), set(hosting.varying)
        uses = Counter(
            s.head.name for s in module.statements if isinstance(s, definitions.UseDefinition)
        )
        for statement in (*module.parameters, *module.statements):
            try:
                if isinstance(statement, definitions.NodeDefinition):
                    start = statement.start if hosting.statement is None else hosting.statement
                    self._nodes(statement, scope, start)
                elif isinstance(statement, definitions.UseDefinition):
                    self._use(statement, scope, hosting, varying, uses[statement.head.name] > 1)
                else:
                    self.parameters.declare(statement, scope, hosting, varying)
            except Abandoned as fault:
                scope.report(fault)
                copy.faulty.add(statement.head.name)
                if copy.prefix:
                    self.names.faulty.add(copy.prefix)
                if isinstance(statement, definitions.NodeDefinition):
                    self.failed.add(statement)
        heads = [s.head for s in module.statements if isinstance(s, definitions.NodeDefinition)]
        kinds = {(head.name, any(piece.indices for piece in head.pieces)) for head in heads}
        for name in sorted(name for name, repeats in kinds if repeats and (name, False) in kinds):
            self.notes[
                f"`{name}` alone means the node of that name, and not the members of the repeat; "
                "rename one of them"
            ] = None
        return scope

    def _nodes(self, definition: definitions.NodeDefinition, scope: Scope, statement: int) -> None:
        names, entries, head, copy = self.names, self.entries, definition.head, scope.copy
        groups = _groups(head, scope)
        if head.pieces:
            if len(entries) + sum([len(members) for _, members in groups]) > MAX_NODES:
                raise _too_many_nodes(head)
            if not groups:
                names.members.setdefault(copy.prefix + head.name, {})
        elif len(entries) >= MAX_NODES:
            raise _too_many_nodes(head)
        varies = type(definition.states) is definitions.States and definition.states.uses_index
        for done, (member, members) in enumerate(groups):
            if not entries.keys().isdisjoint(members) or copy.parameters:
                self._check_unique(head, copy, members)
            if varies or not done:
                domain = self._domain(definition, member)
            names.unsorted += members
            for name in (
                [n for n in members if n in self.bindings.replacements] if copy.prefix else ()
            ):
                del members[name]
                self.bindings.roots[name] = definition, member, domain
            if not members:
                continue
            entry = Entry(members, definition, member, statement, len(groups) - done - 1)
            self.distinct.append(entry)
            # Its formula says whether its numbers are whole, or stand for midpoints.
            is_placed = domain and type(definition.body) is definitions.Equation and domain.marks
            entry.listed = domain
            for name in members:
                entries[name] = entry
                if domain is None or is_placed:
                    names.waiting.add(name)
                else:
                    names.domains[name] = domain
            if domain and domain.scale and any(map(_is_discrete, _families(definition.body))):
                names.point_masses.update(members)

    def _check_unique(self, head: definitions.Head, copy: Copy, names: Iterable[str]) -> None:
        for name in names:
            if (local := name.removeprefix(copy.prefix)) in copy.parameters:
                first = self.parameters.definers[copy.parameters[local]].head.at
            elif name in self.entries:
                first = self.entries[name].definition.head.at
            else:
                continue
            raise first.source.duplicate(local, head.at, first)

    def _domain(self, definition: definitions.NodeDefinition, scope: Scope) -> Domain | None:
        """None if it follows from other nodes'."""
        written = definition.states
        if definition.is_utility:
            return UTILITY
        if written is None:
            return (
                None
                if isinstance(definition.body, definitions.Equation | definitions.Like | None)
                else GAUSSIAN
            )
        if not isinstance(written, definitions.States):
            if written not in self._domains:
                self._domains[written] = Domain(written)
            domain = self._domains[written]
        else:
            key = id(written), scope if written.uses_index else scope.copy
            try:
                if key not in self._domains:
                    from bnet.compiler.states import domain_of

                    self._domains[key] = self.interned(domain_of(scope, written))
                domain = self._domains[key]
                families = _families(definition.body) if isinstance(domain.scale, Intervals) else []
                if self.names.spreads and set(map(is_count, families)) == {True}:
                    domain = self.interned(domain.of_whole_numbers())
                elif any(map(is_compound, families)):
                    domain = self.interned(domain.with_mass_at_zero())
            except Abandoned as fault:
                scope.report(fault)
                raise Abandoned from None
        if scope.indices or scope.copy.parameters:
            self._note_numbers_as_names(definition, scope, domain)
        return domain

    def interned(self, domain: Domain) -> Domain:
        if domain.formula:
            return domain
        if domain.given_marks is None:
            return self._domains.setdefault(domain.states, domain) if domain.size else domain
        key = (
            domain.states,
            domain.scale,
            tuple(domain.given_marks),
            domain.is_exact,
            domain.has_mass_at_zero,
        )
        return self._domains.setdefault(key, domain)

    def _note_numbers_as_names(
        self, definition: definitions.NodeDefinition, scope: Scope, domain: Domain
    ) -> None:
        """A parameter among numbers, as in `(6, u)`, was most likely meant as its value."""
        known, states = scope.copy.parameters, domain.states
        if domain.scale or not (taken := [s for s in states if s in known or s in scope.indices]):
            return
        at = definition.head.at
        line = at.source.lines[at.source.line(at.start) - 1]
        if len(taken) == len(states) or any(state_number(state) is not None for state in states):
            for state in taken:
                if f'"{state}"' not in line:
                    what = "parameter" if state in known else "index"
                    self.notes[
                        f"the state `{state}` of `{definition.head.name}` is a name, and not the "
                        f"value of the {what} `{state}`; for that write `{state} = {state}`, or "
                        f'else put "{state}" in quotes'
                    ] = None

    def _use(
        self,
        use: definitions.UseDefinition,
        scope: Scope,
        host: Hosting,
        varying: set[str],
        has_namesakes: bool,
    ) -> None:
        members, outer = scope.members(use.head), scope.copy
        if not members:
            self.names.members.setdefault(outer.prefix + use.head.name, {})
            return
        label = (
            range_name([local for local, _ in members[:: max(1, len(members) - 1)]])
            if has_namesakes
            else use.head.name
        )
        statement = use.start if host.statement is None else host.statement
        for done, (local, member) in enumerate(members, 1):
            path, before = outer.prefix + local, len(self.entries)
            if (first := self._parts.setdefault(path, use.head.at)) is not use.head.at:
                raise first.source.duplicate(local, use.head.at, first)
            try:
                bound, own = self.bindings.bound(use, member, path + ".", varying)
            except Abandoned as fault:
                member.report(fault)
                self.names.faulty.add(path + ".")
                raise Abandoned from None
            copy = Copy(
                self.names, use.module.source, prefix=path + ".", submodel=(*outer.submodel, local)
            )
            self._file(use.module, copy, Hosting(f"{host.shared}{label}.", bound, own, statement))
            if not copy.faulty:
                _check_bound(bound, copy)
            for own_name, name in copy.parameters.items() if done == 1 else ():
                if name in self.parameters.public and name == f"{host.shared}{label}.{own_name}":
                    outer.parameters.setdefault(f"{label}.{own_name}", name)
            coming = (len(members) - done) * max(1, len(self.entries) - before)
            if max(len(self.entries), len(self._parts)) + coming > MAX_NODES:
                raise _too_many_nodes(use.head)


def _too_many_nodes(head: definitions.Head) -> Fault:
    return Fault("too-large", f"a network holds at most {MAX_NODES:,} nodes", head.at)


def _groups(head: definitions.Head, scope: Scope) -> list[tuple[Scope, dict[str, Member | None]]]:
    """The nodes that a statement declares, together where they have the same scope."""
    base = scope.copy.prefix + head.name
    if not head.pieces:
        return [(scope, {base: member_of(base)})]
    (_, indices), *others = head.pieces
    if others or len(indices) > 1 or "]" in base:
        return [
            (own, {(name := scope.copy.prefix + local): member_of(name) for local, _ in group})
            for own, group in groupby(scope.members(head), itemgetter(1))
        ]
    # The usual repeat is spared reading its indices back from its names.
    ((counter, span),) = indices
    numbers = scope.range(span)
    members: dict[str, Member | None] = {f"{base}[{n}]": Member(base, (n,)) for n in numbers}
    if not counter:
        return [(scope, members)] if members else []
    pairs = zip(numbers, members.items())
    return [(scope.with_index(counter.text, n), {name: member}) for n, (name, member) in pairs]


def _check_bound(bound: Mapping[str, Bound], part: Copy) -> None:
    for name, (values, _, _, at) in bound.items():
        if name not in part.parameters and name not in part.lists:
            raise Fault("unknown-name", f"the part has no parameter `{name}`", at)
        if len(items := part.lists.get(name, [name])) != len(values):
            message = f"this has {counted(len(values), 'value')}, and the part's `{name}` has "
            hint = f"they are {members_text(items)}" if items else None
            raise Fault("row-length", f"{message}{len(items)}", at, hint)


def _is_discrete(family: str) -> bool:
    return is_count(family) or family.endswith(NUMBER)


def _families(body: definitions.Body | None) -> list[str]:
    """Its named distributions."""
    shapes = [row.shape for row in body.rows if row] if isinstance(body, definitions.Rows) else []
    return [shape.family for shape in shapes if isinstance(shape, Named)]
