"""Gives each declared node its parents and its distribution, going on after each fault."""

from collections.abc import Hashable, Mapping
from decimal import Decimal
from typing import assert_never

from bnet.compiler import definitions
from bnet.compiler.cycles import cycles
from bnet.compiler.declarations import Declarer, Draft, Entry
from bnet.compiler.events import Grounder, no_reading
from bnet.compiler.scope import Budget, Names, Scope, Waiting
from bnet.compiler.tables import TableBuilder, no_gaussian
from bnet.diagnostics import listing
from bnet.limits import MAX_EDGES
from bnet.model import Decision, Helper, Kind, Node, Pending, When, mentioned
from bnet.model.checks import first_repeated
from bnet.numbers.domains import UTILITY, Domain
from bnet.numbers.formulas import Formula, nodes_in
from bnet.numbers.parameters import Parameters
from bnet.numbers.table_formulas import InnerValues, Plan, UtilityPlan, tables_of
from bnet.numbers.table_rows import Evaluation
from bnet.numerals import counted
from bnet.syntax.source import Abandoned, Fault

_LONGEST_CYCLE_SHOWN = 12


class Expansion:
    """`plans` keeps what is needed to work a node's numbers out again."""

    def __init__(
        self, module: definitions.Module, overrides: Mapping[str, Decimal], spreads: bool = True
    ) -> None:
        self.names = names = Names(Parameters(overrides))
        names.spreads = spreads
        names.node, names.parameters_of = self._node, self.parameters_of
        self.declarer = declarer = Declarer(names)
        self.scope = declarer.host(module)
        self.entries, self.failed = declarer.entries, declarer.failed
        self.evaluation = Evaluation(names.parameters)
        self.tables = TableBuilder(self.evaluation)
        self._edges = Budget(MAX_EDGES, "a network holds at most {} edges")
        self._budgets = (self._edges, names.cells, names.function_cells, names.listed_states)
        self._awaited: dict[str, list[str]] = {}
        self._previous: Entry | None = None
        self.plans: dict[str, Plan] = {}

        declarer.bindings.follow_aliases()
        for name in filter(names.waiting.__contains__, self.entries):
            self._find_states(name)
        declarer.bindings.check()
        # A utility reads the distributions of its nodes.
        for entry in sorted(
            declarer.distinct, key=lambda x: (x.definition.is_utility, bool(x.original))
        ):
            if entry.definition not in self.failed:
                try:
                    self._build(entry)
                except Abandoned as fault:
                    self._fail(entry, fault)

    def _fail(self, entry: Entry, fault: Abandoned) -> None:
        entry.scope.report(fault)
        self.tables.forget()
        self.failed.update(own.definition for own in (entry, entry.original) if own)

    def _find_states(self, first: str) -> None:
        """Those of a computed node or a `like`, after those of the nodes that it waits for."""
        names, stack, begun = self.names, [first], set[str]()
        while stack:
            name = stack[-1]
            try:
                if name in names.waiting:
                    begun.add(name)
                    names.domains[name] = self._derived_domain(name)
            except Waiting as waiting:
                self._awaited.setdefault(name, []).extend(waiting.nodes)
                if not any(other in begun and other in names.waiting for other in waiting.nodes):
                    stack += reversed(waiting.nodes)
                    continue
                self._give_up(name, Abandoned())  # the cycle is reported with the others
            except Abandoned as fault:
                self._give_up(name, fault)
            names.waiting.discard(stack.pop())

    def _give_up(self, name: str, fault: Abandoned) -> None:
        self._fail(self.entries[name], fault)
        self.names.faulty.add(name)

    def _derived_domain(self, name: str) -> Domain:
        names, entry = self.names, self.entries[name]
        if entry.definition in self.failed or (body := entry.definition.body) is None:
            raise Abandoned
        if isinstance(body, definitions.Like):
            entry.original = self._original(entry, body)
            # A computed node's domain knows its formula, and so is not shared with a copy.
            if not isinstance(entry.original.definition.body, definitions.Equation):
                if entry.original.name in names.point_masses:
                    names.point_masses.add(name)
                return names.domains[entry.original.name]
        if entry.draft is None:
            draft = self._budgeted_draft(entry, (entry.original or entry).listed)
            if entry.name in names.point_masses:
                names.point_masses.update(entry.members)
            entry.draft = draft._replace(domain=self.declarer.interned(draft.domain))
        return entry.draft.domain

    def _original(self, entry: Entry, like: definitions.Like) -> Entry:
        (name,) = entry.scope.nodes(like.original, many=False, kind="utility")
        original = self.entries[name].original or self.entries[name]
        if original.definition.is_utility or isinstance(
            original.definition.body, definitions.Choice
        ):
            message = f"`{name}` is no chance node, so it has no table to share"
            raise Fault("like", message, like.original.at)
        return original

    def _budgeted_draft(self, entry: Entry, domain: Domain | None) -> Draft:
        previous, head = self._previous, entry.definition.head.at
        is_next = previous is not None and previous.definition is entry.definition
        before = [budget.spent for budget in self._budgets] if entry.left else ()
        if entry.original:
            draft = self._like(entry, entry.original, domain)
        else:
            draft = self._draft(entry, entry.definition, entry.scope, domain)
        self._previous, entry.parents = entry, draft.parents
        self._edges.spend(len(draft.parents) * len(entry.members), head)
        # Members are alike, so a repeat that would pass a limit is refused at its start.
        # The first may have paid for a table that the others share.
        for budget, spent in zip(self._budgets if is_next else [self._edges], before):
            budget.foresee(entry.left * (budget.spent - spent), head)
        return draft

    def _like(self, entry: Entry, original: Entry, domain: Domain | None) -> Draft:
        domains, head = self.names.domains, entry.definition.head.at
        new = entry.parents = parents_given(entry.scope, entry.definition)
        if original.draft is None:
            raise Abandoned
        old = [parent for parent in original.draft.parents if not isinstance(parent, Helper)]
        if len(new) != len(old):
            message = (
                f"this has {counted(len(new), 'parent')}, and `{original.name}` has {len(old)}"
            )
            hint = (
                f"after `given`, name one for each of {listing(old)}" if old else "remove `given`"
            )
            raise Fault("like", message, head, hint)
        for own, theirs in zip(new, old):
            if not domains[own].is_like(domains[theirs]):
                message = f"`{own}` takes the place of `{theirs}`, so it needs the same states"
                raise Fault("like", message, head, domains[theirs].described(theirs))
        scope = Scope(original.scope.copy, original.scope.indices, dict(zip(old, new)))
        return self._draft(entry, original.definition, scope, domain)

    def _draft(
        self,
        entry: Entry,
        definition: definitions.NodeDefinition,
        scope: Scope,
        domain: Domain | None,
    ) -> Draft:
        """`domain` is None for a computed node that lists no states."""
        body, head = definition.body, definition.head.at
        try:
            given = entry.parents = parents_given(scope, definition)
        except Abandoned as fault:
            scope.report(fault)
            self.tables.check_alone(entry, scope, body, domain)
            raise Abandoned from None
        if isinstance(body, definitions.PlainRows):
            assert domain is not None
            return self.tables.plain(entry, scope, domain, given, body, head)
        if isinstance(body, definitions.Equation):
            return self._equation(entry, definition, scope, domain, given, body.value)
        assert domain is not None
        match body:
            case definitions.Rows():
                return self.tables.table(entry, scope, domain, given, body, head)
            case definitions.Gate():
                return self.tables.gate(entry, scope, domain, given, body)
            case definitions.Whenever(condition):
                if domain.size != 2:
                    raise Fault("when", f"a `when` node has two states, not {domain.size}", head)
                grounder = Grounder(scope, asks=True)
                event = no_reading(grounder.settled(grounder.event(condition)), head)
                return Draft(domain, entry.with_parents(given, mentioned(event)), When(event))
            case definitions.ToCome():
                if domain.size:
                    no_gaussian(scope, given, head)
                shape = (domain, *[scope.names.domains[parent] for parent in given])
                return Draft(
                    domain, given, Pending() if domain.size else Pending(Kind.UTILITY), shape
                )
            case definitions.Choice():
                return Draft(domain, given, Decision())
            case definitions.Like() | None:
                raise Abandoned
            case _:
                assert_never(body)

    def _equation(
        self,
        entry: Entry,
        definition: definitions.NodeDefinition,
        scope: Scope,
        domain: Domain | None,
        given: list[str],
        written: Formula,
    ) -> Draft:
        formula, at = Grounder(scope, asks=True).formula(written), written.at
        parents = entry.with_parents(given, nodes_in([formula]))
        if not definition.is_utility:
            from bnet.compiler.computed import defined

            return defined(scope, entry.name, domain, parents, formula, at)
        from bnet.compiler.terms import term_plans
        from bnet.compiler.texts import formula_text

        terms = term_plans(scope, formula)
        for own in [domain for term in terms for domain in term.table.axes.values()]:
            if isinstance(own, InnerValues):
                (own.table,) = tables_of(self.plans[own.node])
        plan = UtilityPlan(terms, lambda values: formula_text(scope, formula, at, values))
        functions = [axis for term in terms for axis in term.axes if not isinstance(axis, str)]
        read = [axis for term in terms for axis in term.axes if isinstance(axis, str)]
        return Draft(UTILITY, entry.with_parents(parents, [*read, *mentioned(*functions)]), plan)

    def _build(self, entry: Entry) -> None:
        if entry.draft is None:
            entry.draft = self._budgeted_draft(entry, self.names.domains[entry.name])
        if isinstance(content := entry.draft.content, Plan):
            for name in entry.members:
                self.plans[name] = content
            content = self.evaluation.distribution(content)
        entry.distribution = content

    def _node(self, name: str) -> Node:
        entry, domain = self.entries[name], self.names.domains[name]
        if entry.distribution is None:
            raise Abandoned  # its own fault has been reported
        return Node(
            name, domain.states, tuple(entry.parents), entry.distribution, scale=domain.scale
        )

    def parameters_of(self, node: str) -> set[str]:
        plan = self.plans.get(node)
        return set().union(*[table.parameters for table in tables_of(plan)]) if plan else set()

    def nodes(self) -> list[Node]:
        """Those that have no fault."""
        domains, nodes = self.names.domains, []
        firsts: dict[Hashable, Entry] = {}
        ties: dict[Entry, str] = {}
        for entry in self.declarer.distinct:
            if entry.draft and entry.draft.table is not None:
                key = ((entry.original or entry).definition, entry.draft.table)
                if (first := firsts.setdefault(key, entry)) is not entry or len(entry.members) > 1:
                    ties[entry] = ties[first] = first.name
        same = {name: name for name in self.entries}  # a name is found faster as the very same text
        for entry in self.declarer.distinct:
            if entry.distribution is not None:
                domain = domains[entry.name]
                description, title, submodel = entry.definition.labels
                path, tie = entry.scope.copy.submodel + submodel, ties.get(entry, "")
                parents = tuple([same.get(name, name) for name in entry.parents])
                own = entry.distribution
                shared = domain.states, parents, own, description, title, path, domain.scale, tie
                for name, member in entry.members.items():
                    nodes.append(Node(name, *shared, member))
        if self.names.helpers and not self.failed:
            from bnet.compiler.intervals.helpers import helper_nodes

            used = [name for node in nodes for name in node.parents if isinstance(name, Helper)]
            nodes += helper_nodes(used, self.names.is_declared)
        return nodes

    def report_cycles(self) -> None:
        uses = {n: [*e.parents, *self._awaited.get(n, ())] for n, e in self.entries.items()}
        for path in cycles(uses):
            entry = self.entries[path[0]]
            if len(path) > _LONGEST_CYCLE_SHOWN:
                path[_LONGEST_CYCLE_SHOWN - 3 : -2] = ["…"]
            message = f"these nodes form a cycle: {' -> '.join(path)}"
            hint = "a node cannot depend on itself; remove one of these parents"
            at = entry.definition.head.at
            at.source.report(Fault("cycle", message, at, hint))


def parents_given(scope: Scope, definition: definitions.NodeDefinition) -> list[str]:
    given = [name for names in scope.each(scope.nodes, definition.given) for name in names]
    if len(set(given)) < len(given):
        at = definition.given[0].at._replace(end=definition.given[-1].at.end)
        raise Fault("duplicate", f"the parent `{first_repeated(given)}` is listed twice", at)
    return given
