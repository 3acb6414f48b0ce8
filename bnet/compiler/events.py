"""Grounds conditions, and formulas that speak of nodes: for gates, cells and questions alike."""

import math
from bisect import bisect_left
from decimal import Decimal
from typing import Any, Literal, assert_never

from bnet.compiler.scope import Scope
from bnet.diagnostics import listing, nearest
from bnet.errors import note
from bnet.model import AllOf, AnyOf, Count, Event, In, Intervals, Measured, Not, Threshold, atoms
from bnet.numbers.formulas import (
    Bare,
    Comparison,
    Condition,
    Formula,
    Indicator,
    Junction,
    Negation,
    Number,
    Reference,
    Tally,
    Truth,
    Value,
    Within,
    Word,
    leaves,
    total,
    word_of,
)
from bnet.syntax.source import Fault, Site, shortened
from bnet.syntax.spelling import spell_state

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}
_APART = "give 0 an interval of its own, as in `bins (0, 1e-9, 50..1000 step 50, inf)`"


def joined(needs_all: bool, events: list[Event]) -> Event:
    if len(events) == 1:
        return events[0]
    sets = [event for event in events if isinstance(event, In)]
    if len(sets) == len(events) and len({event.node for event in sets}) == 1:
        merge = frozenset.intersection if needs_all else frozenset.union
        return In(sets[0].node, merge(*[event.states for event in sets]))
    return (AllOf if needs_all else AnyOf)(tuple(events))


def unknown_state(scope: Scope, node: str, word: Word) -> Fault:
    states, text = scope.names.domains[node].states, word.text or word.at.text
    match = nearest(text, states)
    hint = f"did you mean `{match}`?" if match else f"its states are {listing(states, 12)}"
    if text in states:
        hint = f'a name with signs goes in double quotes: "{text}"'
    return Fault("unknown-state", f"`{node}` has no state `{shortened(text)}`", word.at, hint)


def no_reading(event: Event, at: Site) -> Event:
    """The event, unless it gives a Gaussian node one value, which only a condition may."""
    for atom in atoms(event):
        if isinstance(atom, Measured):
            message = f"`{atom.node}` is Gaussian, so any one value has probability 0"
            raise Fault(
                "event", message, at, f"write a cut-off, as in `{atom.node} > {atom.value:g}`"
            )
    return event


def _indicator(event: Event, at: Site) -> Formula:
    if next(atoms(event), None) is None:
        from bnet.model.tabulation import truth

        return Number(Decimal(int(truth(event, {}))), at)
    return Indicator(no_reading(event, at), at)


class Grounder:
    """`asks` says that an event is no finding, so `N = 1` is that number and not its interval."""

    def __init__(self, scope: Scope, asks: bool = False) -> None:
        self._asks = asks
        self._cuts: dict[tuple[str, float], Decimal] = {}  # as written, by node and float
        self.scope, self.names = scope, scope.names
        self._is_for_parameter = False

    def formula(self, formula: Formula) -> Formula:
        return self.scope.grounded(formula, self._leaf)

    def constant(self, formula: Formula) -> Formula:
        """A parameter's formula. It may compare numbers, but mention no node."""
        self._is_for_parameter = True
        return self.formula(formula)

    def _nodes(self, reference: Reference, many: bool, kind: str = "node") -> list[str]:
        if self._is_for_parameter:
            self.scope.no_node(reference)
        return self.scope.nodes(reference, many, kind)

    def _leaf(self, leaf: Formula, many: bool) -> list[Formula]:
        match leaf:
            case Reference():
                return [Value(n, leaf.at) for n in self._nodes(leaf, many, "parameter or node")]
            case Truth(condition, at):
                return [_indicator(self.settled(x), at) for x in self.events(condition, many)]
            case Tally(conditions, at):
                return [
                    total([_indicator(self.settled(x), at) for x in self._listed(conditions)], at)
                ]
        return [leaf]

    def settled(self, event: Event) -> Event:
        """A whole event, unless it depends on where a value lies in an open interval."""
        if self.names.comparisons:
            from bnet.compiler.intervals.open_ends import require_settled

            require_settled(self.scope, event)
        return event

    def event(self, condition: Condition) -> Event:
        return self.events(condition, many=False)[0]

    def events(self, condition: Condition, many: bool = True) -> list[Event]:
        """One event, or with `many` one for each member when it speaks of a range."""
        match condition:
            case Comparison(left, sign, right, at):
                return self._compare(left, sign, right, at, many)
            case Within():
                return self._within(condition, many)
            case Negation(inner):
                return [Not(event) for event in self.events(inner, many)]
            case Junction(needs_all, "one", conditions):
                return [joined(needs_all, self.scope.each(self.event, conditions))]
            case Junction(needs_all, "every", conditions):
                return [joined(needs_all, self._listed(conditions))]
            case Junction(needs_all, _, conditions, at):
                found = [self.events(link, many) for link in conditions]
                if len(set(map(len, found))) > 1:
                    raise Fault("event", "a range can only be compared with numbers or states", at)
                return [joined(needs_all, list(events)) for events in zip(*found)]
            case Bare(reference):
                at, hint = reference.at, "an event reads `Node = state`"
                for node in self.scope.nodes(reference)[:1]:
                    states = self.names.domains[node].states
                    hint = f"write `{at.text} {f'= {spell_state(states[0])}' if states else '> 0'}`"
                raise Fault("event", f"{at.quote} is not true or false", at, hint)
            case _:
                assert_never(condition)

    def _listed(self, conditions: tuple[Condition, ...]) -> list[Event]:
        return [event for events in self.scope.each(self.events, conditions) for event in events]

    def _is_constant(self, formula: Formula) -> bool:
        return self.scope.is_constant(leaves([formula]))

    def _subjects(self, formula: Formula, many: bool) -> list[str] | None:
        """The nodes that one side of a comparison names, if it is just a reference."""
        if not isinstance(formula, Reference) or self._is_constant(formula):
            return None
        return self._nodes(formula, many)

    def _compare(
        self, left: Formula, sign: str, right: Formula, at: Site, many: bool
    ) -> list[Event]:
        if self._is_constant(left) and not self._is_constant(right):
            left, sign, right = right, _MIRRORED[sign], left
        if isinstance(left, Tally) and self._is_constant(right):
            return [self._count(self._listed(left.conditions), sign, right)]
        if (subjects := self._subjects(left, many)) is None:
            return [self._numerically(self.formula(left), sign, self.formula(right), at)]
        return [self._about(Value(node, left.at), sign, right, at) for node in subjects]

    def _within(self, condition: Within, many: bool) -> list[Event]:
        subject, (first, last, _, _), at = condition

        def between(node: str | None) -> Event:
            edges = node is not None and isinstance(self.names.domains[node].scale, Intervals)
            ends: list[Event] = []
            for sign, end in ((">=", first), ("<=", last)):
                if isinstance(end, Number) and end.value.is_infinite():
                    ends.append(AllOf(()) if (end.value > 0) == (sign == "<=") else AnyOf(()))
                elif node is None:
                    ends += self._compare(subject, sign, end, at, False)
                elif edges and self._is_constant(end):
                    ends.append(beyond_edge(self.scope, node, sign, end, is_range=True))
                else:
                    ends.append(self._about(Value(node, subject.at), sign, end, at))
            return joined(True, [end for end in ends if end != AllOf(())])

        subjects = self._subjects(subject, many)
        return [between(None)] if subjects is None else list(map(between, subjects))

    def _count(self, events: list[Event], sign: str, limit: Formula) -> Event:
        value = self.scope.structural(limit)
        bound = round(value, 30) if abs(value) < 2 * len(events) + 2 else value
        below, above = math.floor(bound), math.ceil(bound)
        least = {">": below + 1, ">=": above, "<": 0, "<=": 0}.get(sign, above)
        most = {"<": above - 1, "<=": below, ">": len(events), ">=": len(events)}.get(sign, below)
        count = Count(tuple(events), max(least, 0), min(most, len(events)))
        return Not(count) if sign == "!=" else count

    def _states(self, node: str, states: Any, at: Site) -> In:
        self.names.listed_states.spend(len(states), at)
        return In(node, frozenset(states))

    def _about(self, left: Value, sign: str, right: Formula, at: Site) -> Event:
        node, domain = left.node, self.names.domains[left.node]
        if not domain.size:
            return self._about_gaussian(node, sign, right)
        word, is_equality = word_of(right), sign in ("=", "!=")
        state = self.names.place(node, word) if word and is_equality else None
        if state is None and isinstance(domain.scale, Intervals) and self._is_constant(right):
            if not is_equality:
                return beyond_edge(self.scope, node, sign, right)
            state = interval_of(self.scope, node, right, self._asks)
        if state is None and is_equality and (same := self._by_name(node, right)) is not None:
            return same if sign == "=" else Not(same)
        if state is None:
            return self._numerically(left, sign, self.formula(right), at)
        return self._states(node, {state} if sign == "=" else set(range(domain.size)) - {state}, at)

    def _by_name(self, node: str, right: Formula) -> Event | None:
        """`node = right` where that is no state of it; None if the two count as numbers."""
        scope, domain, word = self.scope, self.names.domains[node], word_of(right)
        if not isinstance(right, Reference) or self._is_constant(right):
            # A plain number that is no state is a slip. With a minus, it is arithmetic.
            written = (
                right.value if word and isinstance(right, Number) and right.value >= 0 else None
            )
            if domain.marks is not None and (written is None or written in domain.marks):
                return None
            raise unknown_state(scope, node, word or Word("", False, right.at))
        if word and not self.names.has(scope.copy.prefix + word.text):
            if word.text in scope.copy.node_names:  # it has a fault of its own
                scope.nodes(right, False)
            raise unknown_state(scope, node, word)
        (other,) = scope.nodes(right, False)
        theirs = self.names.domains[other]
        is_named = (domain.scale or theirs.scale) and set(domain.states) == set(theirs.states)
        if (
            domain.marks is not None
            and not is_named
            and (theirs.marks is not None or not theirs.size)
        ):
            return None
        places = {state: place for place, state in enumerate(theirs.states)}
        pairs = [(a, places[state]) for a, state in enumerate(domain.states) if state in places]
        if not pairs:
            raise Fault(
                "unknown-state", f"`{node}` and `{other}` have no state in common", right.at
            )
        return joined(
            False,
            [joined(True, [In(node, frozenset([a])), In(other, frozenset([b]))]) for a, b in pairs],
        )

    def _about_gaussian(self, node: str, sign: str, right: Formula) -> Event:
        if not self._is_constant(right):
            self.formula(right)
            raise _gaussian_arithmetic(node, right.at)
        value = float(written := self.scope.structural(right))
        if sign in ("=", "!="):
            return Measured(node, value) if sign == "=" else Not(Measured(node, value))
        for near in (math.nextafter(value, -math.inf), value, math.nextafter(value, math.inf)):
            if not _is_same(self._cuts.get((node, near), written), written):
                message = f"this and another cut-off on `{node}` are too close to be told apart"
                raise Fault("cut-off", message, right.at, "measure the node from a point near them")
        self._cuts[node, value] = written
        # An observed value may equal the threshold, so `>=` lies just below `>`.
        above = Threshold(node, math.nextafter(value, -math.inf) if sign in (">=", "<") else value)
        return above if sign in (">", ">=") else Not(above)

    def _numerically(self, left: Formula, sign: str, right: Formula, at: Site) -> Event:
        from bnet.compiler.comparisons import compared

        for leaf in leaves([left, right]):
            if isinstance(leaf, Value) and not self.names.domains[leaf.node].size:
                raise _gaussian_arithmetic(leaf.node, leaf.at)
        return compared(self.scope, left, sign, right, at)


def _gaussian_arithmetic(name: str, at: Site) -> Fault:
    message = f"the Gaussian node `{name}` can only be compared, by itself, with a number"
    return Fault(
        "event", message, at, "for a sum or a difference, add a node such as `node D = X - Y`"
    )


def _is_same(first: Decimal, second: Decimal) -> bool:
    """Whether two cut-offs differ by no more than the rounding of their decimal arithmetic."""
    return abs(first - second) <= abs(first).scaleb(-30)


def interval_of(scope: Scope, node: str, number: Formula, is_asked: bool) -> int:
    scale, value = scope.names.domains[node].scale, float(scope.structural(number))
    assert isinstance(scale, Intervals)
    if (place := int(scale.places(value))) < 0:
        hint = f"they run from {scale.edges[0]:.15g} to {scale.edges[-1]:.15g}"
        raise Fault("unknown-state", f"{value:.15g} is in no interval of `{node}`", number.at, hint)
    domain = scope.names.domains[node]
    low, high = map(float, domain.ends[place])
    is_atom = scale.is_whole or (domain.has_mass_at_zero and not value)
    if is_asked and is_atom and not low == value == high:
        state, others = domain.states[place], f"{low:.15g}" + f" to {high:.15g}" * (low < high)
        message = f"the interval `{state}` of `{node}` holds {others}"
        hint = f"ask for `{node} = {state}`, or give {value:.15g} an interval of its own"
        hint = hint if scale.is_whole else _APART
        # A file that does not say `whole` may be older than the word, and has to open.
        if scope.names.is_finished or node not in scope.names.point_masses:
            raise Fault("event", f"{message}, so `= {value:.15g}` cuts it", number.at, hint)
        note(f"{message}, and `{node} = {value:.15g}` stands for all of it; {hint}")
    return place


def beyond_edge(scope: Scope, node: str, sign: str, limit: Formula, is_range: bool = False) -> In:
    """The intervals on one side of an edge. A range takes its ends as the intervals' names do."""
    domain, value = scope.names.domains[node], float(scope.structural(limit))
    assert isinstance(domain.scale, Intervals)
    edges = domain.scale.edges
    if domain.is_whole and not (is_range and value in edges):
        return _beyond_whole(scope, node, sign, limit, value)
    for edge in edges[max(0, (place := bisect_left(edges, value)) - 1) : place + 1]:
        if float(f"{edge:.15g}") == value and value not in edges[place : place + 1]:
            value = edge  # as the names of the intervals round it
    cut = bisect_left(edges, value)  # the first interval that is not below it
    is_edge = cut < len(edges) and edges[cut] == value
    if 0 < cut < len(edges) and not is_edge:
        near = [f"{edge:.15g}" for edge in edges[cut - 1 : cut + 1] if math.isfinite(edge)]
        message = f"{value:.15g} cuts the interval `{domain.states[cut - 1]}` of `{node}`"
        hint = f"use {'one of the nearest edges' if near[1:] else 'the edge'}, {' or '.join(near)}"
        raise Fault("event", message, limit.at, hint if near else None)
    is_last = cut == domain.size
    if is_edge and edges[cut + 1 : cut + 2] == (value,):  # that interval is just this point
        cut += sign in (">", "<=")
    # An edge has no mass under a density, but a count or a computed value may fall on it.
    elif (
        is_edge
        and not is_range
        and (node in scope.names.point_masses or (domain.has_mass_at_zero and not value))
        and (sign in (">", "<=")) != is_last
    ):
        state = domain.states[cut - is_last]
        message = f"the interval `{state}` of `{node}` holds {value:.15g}, so `{sign}` cuts it"
        hint = "" if is_last else f"write `{'>=' if sign == '>' else '<'}`, or "
        raise Fault(
            "event",
            message,
            limit.at,
            f"{hint}move the edge" if value or not domain.has_mass_at_zero else _APART,
        )
    cut = min(cut, domain.size)
    states = range(cut, domain.size) if ">" in sign else range(cut)
    scope.names.listed_states.spend(len(states), limit.at)
    return In(node, frozenset(states))


def _beyond_whole(scope: Scope, node: str, sign: str, limit: Formula, value: float) -> In:
    domain = scope.names.domains[node]
    assert isinstance(domain.scale, Intervals)
    lows, highs = domain.scale.ends()
    side: Literal["left", "right"] = "right" if sign in (">", "<=") else "left"
    cut = int(highs.searchsorted(value, side))
    if lows.searchsorted(value, side) > cut:
        state, low, high = domain.states[cut], lows[cut], highs[cut]
        message = f"the interval `{state}` of `{node}` holds {low:.15g} to {high:.15g}"
        message += f", so `{sign} {value:.15g}` cuts it"
        raise Fault("event", message, limit.at, "compare at an edge, or move the edge")
    states = range(cut, domain.size) if ">" in sign else range(cut)
    scope.names.listed_states.spend(len(states), limit.at)
    return In(node, frozenset(states))
