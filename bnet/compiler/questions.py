"""Compiles what is asked of a network: a question, an event or an expression."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from bnet import model
from bnet.compiler.definitions import Equation, Query
from bnet.compiler.events import Grounder
from bnet.compiler.scope import Names, Scope, register_members
from bnet.errors import QueryError
from bnet.model.names import match_name, match_state
from bnet.model.questions import Stake, stakes_of
from bnet.numbers.domains import GAUSSIAN, UTILITY, Domain
from bnet.numbers.formulas import (
    Condition,
    Formula,
    Reference,
    Value,
    Word,
    leaves,
    total,
    with_values,
)
from bnet.numbers.linear import linear_terms
from bnet.numbers.parameters import Parameters
from bnet.numbers.table_formulas import InnerValues, TermPlan
from bnet.numbers.table_rows import Evaluation, Exact
from bnet.syntax.source import Fault, Site

if TYPE_CHECKING:
    from bnet.numbers.calculations import Calculation


class QuestionGrounder(Grounder):
    """In a question a utility reads as a computed node, and a repeated one as its members' sum."""

    def with_utilities(self, formula: Formula) -> Formula:
        """For a mean, which needs no node for a utility in which it is linear."""
        ground = self.scope.grounded(formula, self._plain_leaf)
        try:
            linear_terms(ground, self.names.domains)
        except Fault:
            return with_values(ground, self._as_number)
        return ground

    def _plain_leaf(self, leaf: Formula, many: bool) -> list[Formula]:
        if not isinstance(leaf, Reference):
            return super()._leaf(leaf, many)
        if not (names := self._utilities(leaf, many)):
            return super()._leaf(leaf, many)
        values: list[Formula] = [Value(name, leaf.at) for name in names]
        return values if many else [total(values, leaf.at)]

    def _leaf(self, leaf: Formula, many: bool) -> list[Formula]:
        return [with_values(own, self._as_number) for own in self._plain_leaf(leaf, many)]

    def _subjects(self, formula: Formula, many: bool) -> list[str] | None:
        if not (isinstance(formula, Reference) and self._utilities(formula, many)):
            return super()._subjects(formula, many)
        found = self._leaf(formula, many)
        nodes = [x.node for x in found if isinstance(x, Value)]
        return nodes if len(nodes) == len(found) else None

    def _utilities(self, reference: Reference, many: bool) -> list[str]:
        names, scope = self.names, self.scope
        found = [names.find(path) for path in scope.paths(reference, scope.copy.prefix, True)]
        kinds = {name and names.domains[name].kind for name in found}
        are_utilities = kinds == {model.Kind.UTILITY}
        for name in found if many or are_utilities else ():
            if name and names.is_ambiguous(name):
                message = f"`{name}` is the name of one node, and of a repeat"
                raise Fault("ambiguous", message, reference.at, "rename the single one")
        return [name for name in found if name] if are_utilities else []

    def _as_number(self, value: Value) -> Formula:
        if self.names.domains[value.node].kind is not model.Kind.UTILITY:
            return value
        from bnet.compiler.quantities import utility_as_number

        return utility_as_number(self.scope, value, utility_of(self.scope, value.node, value.at))


def utility_of(scope: Scope, name: str, at: Site) -> model.Utility:
    if not isinstance(utility := scope.names.node(name).distribution, model.Utility):
        raise Fault("pending", f"the values of `{name}` are still to come", at)
    return utility


class Asker:
    """`fractions` gives a utility's exact values, and with it the terms of a mean are exact."""

    def __init__(self, scope: Scope, fractions: Callable[[str], Any] | None = None) -> None:
        self.scope, self.fractions, self.parameters = scope, fractions, scope.names.parameters

    def calculation(self, formula: Formula, queries: Mapping[str, Query]) -> "Calculation":
        from bnet.numbers.calculations import Calculation

        def question(leaf: Formula, _: bool) -> list[Formula]:
            return [leaf] if isinstance(leaf, Value) else self.scope.no_node(leaf)

        ground = self.scope.grounded(formula, question)
        names = {x.node: queries[x.node].name for x in leaves([ground]) if isinstance(x, Value)}
        if not names:
            self.parameters.number(ground)  # for its faults
        return Calculation(ground, names, self.parameters)

    def question(self, query: Query) -> model.AnyQuestion:
        scope, names = self.scope, self.scope.names
        # A question's parameters do not shape the model, so they are collected apart.
        structural, names.structural = names.structural, set()
        try:
            parts = scope.each(lambda own: self._premises(*own), query.given)
            given = tuple(chain.from_iterable(parts))
            events = [premise.event for premise in given]
            grounder, subject = QuestionGrounder(scope, asks=True), query.subject
            if not isinstance(subject, Equation):
                events.append(grounder.event(subject.condition))
            Grounder(scope).settled(model.AllOf(tuple(events)))
            if not isinstance(subject, Equation):
                return model.Question(events[-1], given, self._used())
            if query.level is None:
                pairs = self._terms(grounder.with_utilities(subject.value))
                terms, stakes = tuple([x for x, _ in pairs]), tuple([x for _, x in pairs])
                return model.MeanQuestion(terms, given, self._used(), stakes)
            from bnet.compiler.quantities import quantity

            node, line = quantity(scope, grounder.formula(subject.value))
            if not 0 < (level := scope.structural(query.level)) < 1:
                message = f"a level is above 0 and below 1, such as 99%, not {float(level):g}"
                raise Fault("arguments", message, query.level.at)
            tail, is_mean = float(min(level, 1 - level)), query.name == "tail_mean"
            is_upper = 2 * level >= 1
            return model.TailQuestion(node, tail, is_upper, is_mean, given, self._used(), *line)
        finally:
            names.structural = structural

    def _premises(self, text: str, condition: Condition, world: str) -> list[model.Premise]:
        if not world:
            return [model.Premise(text, QuestionGrounder(self.scope).event(condition))]
        events = Grounder(self.scope).events(condition)
        parts = [x for e in events for x in (e.events if isinstance(e, model.AllOf) else [e])]
        return [model.Premise(text, event, world) for event in parts]

    def _used(self) -> frozenset[str]:
        return frozenset(self.parameters.behind(self.scope.names.structural))

    def _terms(self, formula: Formula) -> list[tuple[model.Term, Stake | None]]:
        from bnet.compiler.terms import term_plans

        self.scope.fix([formula])
        terms: list[tuple[model.Term, Stake | None]] = []
        for plan in term_plans(self.scope, formula):
            for own in plan.table.axes.values():
                if isinstance(own, InnerValues):
                    self.scope.names.structural |= self.scope.names.parameters_of(own.node)
            if self.fractions:
                values = Exact(self.parameters).rows(plan.table)
            else:
                values = Evaluation(self.parameters).rows(plan.table)
            term = model.Term(plan.axes, values.reshape(plan.shape), plan.times, plan.skips)
            is_utility = (
                plan.times and self.scope.names.domains[plan.times].kind is model.Kind.UTILITY
            )
            terms += self._scaled(plan, term) if is_utility else [(term, None)]
        return terms

    def _scaled(self, plan: TermPlan, factor: model.Term) -> list[tuple[model.Term, Stake]]:
        """A utility's own terms, each times a factor."""
        from bnet.compiler.functions import laid_along

        name, at = factor.times or "", plan.table.rows[0].at
        utility = utility_of(self.scope, name, at)
        if self.fractions:
            if (rows := self.fractions(name)).shape != utility.rows.shape:
                raise Fault("irrational", f"after a comparison, `{name}` is no exact fraction", at)
            utility = utility.with_rows(rows)
        terms = []
        for own, stake in stakes_of(name, utility):
            axes = tuple(dict.fromkeys(factor.axes + own.axes))
            weight, values = (laid_along(t.values, t.axes, axes) for t in (factor, own))
            scaled = np.asarray(weight * values, own.values.dtype)
            term = model.Term(axes, scaled, own.times, own.skips | factor.skips)
            terms.append((term, Stake(name, laid_along(stake.places, own.axes, axes), weight)))
        return terms


class NetworkNames(Names):
    """Those of a finished network, matched as loosely as the names in findings.

    `exact` has the domains that came from its text, which know more digits than its nodes.
    """

    is_finished = True

    def __init__(
        self,
        network: model.Network,
        parameters: Parameters,
        exact: Mapping[str, Domain],
        point_masses: Container[str],
        parameters_of: Callable[[str], set[str]],
    ) -> None:
        super().__init__(parameters)
        self.network, self.exact, self._point_masses = network, exact, point_masses
        self.node, self.parameters_of = network.nodes.__getitem__, parameters_of
        if network.declared is not network.nodes:
            self.helpers = {name: name for name in network.nodes if isinstance(name, model.Helper)}
            self.compared = {node for helper in self.helpers.values() for node in helper.reads}

    def meet(self, name: str) -> str:
        self.find(name)
        return name

    @property
    def members(self) -> dict[str, dict[str, None]]:
        return self.network.derived(_members)

    def is_ambiguous(self, name: str) -> bool:
        return name in self.network.repeats

    def known(self) -> Iterator[str]:
        return chain(self.members, self.network.declared)

    def find(self, name: str) -> str | None:
        if (node := self.network.nodes.get(match_name(self.network, name) or "")) is None:
            return None
        if node.name not in self.domains:
            domain = self.exact.get(node.name)
            if domain is None or (domain.states, domain.scale) != (node.states, node.scale):
                if getattr(node.distribution, "is_at_midpoints", False):
                    message = f"the formula of `{node.name}` does not fit this network's nodes"
                    raise QueryError(message, help=f"replace `{node.name}` too")
                stateless = GAUSSIAN if node.kind is model.Kind.GAUSSIAN else UTILITY
                domain = Domain(node.states, node.scale) if node.states else stateless
            self.domains[node.name] = domain
            if node.name in self._point_masses:
                self.point_masses.add(node.name)
        return node.name

    def spread(self, path: str, is_whole: bool) -> Iterable[str]:
        path = match_name(self.network, path) or path
        return (
            (path,) if is_whole and path in self.network.nodes else self.members.get(path, (path,))
        )

    def place(self, node: str, word: Word) -> int | None:
        place, own = super().place(node, word), self.network.nodes.get(node)
        if place is None and own and word.is_name:
            return match_state(own, word.text)
        return place


def _members(network: model.Network) -> dict[str, dict[str, None]]:
    members: dict[str, dict[str, None]] = {}
    for names in network.repeats.values():
        register_members(members, names)
    return members
