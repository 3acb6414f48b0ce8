"""Compiles events, for `when` nodes, the causes of gates and questions alike."""

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from itertools import product

from bnet.compiler.arithmetic import QUANTIFIERS, Lookup, evaluate
from bnet.compiler.scope import Scope, is_range
from bnet.diagnostics import nearest
from bnet.model import AllOf, AnyOf, Count, Event, In, Measured, Not, Question, Threshold
from bnet.syntax.source import Abandoned, Fault
from bnet.syntax.tree import Expression, Operation, Query, called, name_of, parts

MAX_COMPARED_COMBINATIONS = 100_000

_RELATIONS: dict[str, Callable[[Decimal, Decimal], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}
# The states of `0..1 step 1/3` are rounded to 15 digits, and must still equal `1/3`.
_ROUNDING = Decimal("2e-14")


def _joined(kind: type[AllOf] | type[AnyOf], events: list[Event]) -> Event:
    if len(events) == 1:
        return events[0]
    sets = [event for event in events if isinstance(event, In)]
    if len(sets) == len(events) and len({event.node for event in sets}) == 1:
        merge = frozenset.intersection if kind is AllOf else frozenset.union
        return In(sets[0].node, merge(*[event.states for event in sets]))
    return kind(tuple(events))


class EventReader:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.source = scope, scope.source

    def question(self, query: Query) -> Question:
        if query.name.text != "P":
            raise Fault("syntax", "a question starts with `P(`", query.name)
        events = self.source.each(self.event, query.events + query.given)
        asked, given = events[: len(query.events)], events[len(query.events) :]
        labels = map(self.source.written, query.given)
        return Question(_joined(AllOf, asked), tuple(zip(labels, given)))

    def event(self, expression: Expression) -> Event:
        return self._events(expression, many=False)[0]

    def events(self, expression: Expression) -> list[Event]:
        """One event, or one for each member when it speaks of a range."""
        return self._events(expression, many=True)

    def _events(self, expression: Expression, many: bool) -> list[Event]:
        kind = expression.type
        if not isinstance(expression, Operation):
            raise self._no_event(expression)
        operands = expression.operands
        if kind in ("and", "or"):
            return [_joined(AllOf if kind == "and" else AnyOf, self._each(operands))]
        if kind == "not":
            return [Not(event) for event in self._events(operands[0], many)]
        if called(expression) in ("any", "all"):
            return [
                _joined(AllOf if called(expression) == "all" else AnyOf, self._listed(operands))
            ]
        if kind == "in":
            return self._among(operands[0], operands[1], many)
        if kind == "compare":
            links = zip(operands, expression.marks, operands[1:])
            found = [self._compare(a, sign.text, b, many) for a, sign, b in links]
            return self._side_by_side(AllOf, found, expression)
        raise self._no_event(expression)

    def _each(self, operands: tuple[Expression, ...]) -> list[Event]:
        return self.source.each(self.event, operands)

    def _listed(self, arguments: tuple[Expression, ...]) -> list[Event]:
        return [event for events in self.source.each(self.events, arguments) for event in events]

    def _side_by_side(
        self, kind: type[AllOf] | type[AnyOf], found: list[list[Event]], place: Expression
    ) -> list[Event]:
        if len(set(map(len, found))) > 1:
            raise Fault("event", "a range can only be compared with numbers or states", place)
        return [_joined(kind, list(events)) for events in zip(*found)]

    def _no_event(self, expression: Expression) -> Abandoned:
        quote, function = self.source.quote(expression), called(expression)
        hint = "an event reads `Node = state`"
        if function == "count":
            hint = "compare the count with a number, as in `count(...) >= 2`"
        elif function and (match := nearest(function, QUANTIFIERS)):
            hint = f"did you mean `{match}`?"
        elif expression.type == "group":
            hint = "join events with `and` or `or`"
        elif expression.type in ("NAME", "member") and (names := self.scope.nodes(expression)):
            states = self.scope.states[names[0]]
            hint = f"write `{quote[1:-1]} {f'= {states[0]}' if states else '> 0'}`"
        return Fault("event", f"{quote} is not true or false", expression, hint)

    def _subjects(self, expression: Expression, many: bool) -> list[str] | None:
        """The nodes that one side of a comparison names, if it is just a reference."""
        scope = self.scope
        if expression.type not in ("NAME", "member") or scope.constant(expression) is not None:
            return None
        name = name_of(expression) or ""
        if many and name in scope.repeats and name not in scope.states and name not in scope.faulty:
            return list(scope.repeats[name])
        return (
            scope.nodes(expression) if many and is_range(expression) else [scope.node(expression)]
        )

    def _among(self, subject: Expression, choices: Expression, many: bool) -> list[Event]:
        found = []
        for choice in parts(choices, "group"):
            if isinstance(choice, Operation) and choice.type == "range":
                low, high, *step = choice.operands
                if step:
                    raise Fault("event", "a range in an event takes no step", step[0])
                ends = [self._compare(subject, *end, many) for end in ((">=", low), ("<=", high))]
                found.append(self._side_by_side(AllOf, ends, choice))
            else:
                found.append(self._compare(subject, "=", choice, many))
        return self._side_by_side(AnyOf, found, choices)

    def _compare(self, left: Expression, sign: str, right: Expression, many: bool) -> list[Event]:
        if called(left) == "count" and isinstance(left, Operation):
            return [self._count(self._listed(left.operands), sign, right)]
        if self.scope.is_constant(left) and not self.scope.is_constant(right):
            return self._compare(right, _MIRRORED[sign], left, many)
        subjects = self._subjects(left, many)
        if subjects is None:
            return [self._numerically(None, left, sign, right)]
        return [self._about(name, left, sign, right) for name in subjects]

    def _count(self, events: list[Event], sign: str, limit: Expression) -> Event:
        bound = round(self.scope.structural_number(limit), 12)
        below, above = math.floor(bound), math.ceil(bound)
        least = {">": below + 1, ">=": above, "<": 0, "<=": 0}.get(sign, above)
        most = {"<": above - 1, "<=": below, ">": len(events), ">=": len(events)}.get(sign, below)
        count = Count(tuple(events), max(least, 0), min(most, len(events)))
        return Not(count) if sign == "!=" else count

    def _about(self, name: str, left: Expression, sign: str, right: Expression) -> Event:
        scope = self.scope
        if not (states := scope.states[name]):
            return self._about_gaussian(name, sign, right)
        if sign not in ("=", "!="):
            return self._numerically(name, left, sign, right)
        state = scope.match_state(name, right)
        if state is None and (right.type == "member" or name_of(right) in scope.states):
            other = scope.node(right)
            if shared := [s for s in states if s in scope.states[other]]:
                pairs = [[_is(scope, node, s) for node in (name, other)] for s in shared]
                same = _joined(AnyOf, [_joined(AllOf, pair) for pair in pairs])
                if not _is_numeric(scope, name, right) or not _is_numeric(scope, other, right):
                    return same if sign == "=" else Not(same)
        is_word = right.type == "NAME" and scope.constant(right) is None
        is_written = right.type == "NUMBER" or (is_word and name_of(right) not in scope.states)
        if state is None and not is_written and _is_numeric(scope, name, left):
            return self._numerically(name, left, sign, right)
        chosen = {scope.state(name, right)}
        return In(name, frozenset(chosen if sign == "=" else set(range(len(states))) - chosen))

    def _about_gaussian(self, name: str, sign: str, right: Expression) -> Event:
        if not self.scope.is_constant(right):
            self.scope.mentions(right)
            raise _gaussian_arithmetic(name, right)
        value = float(self.scope.structural_number(right))
        if sign in ("=", "!="):
            return Measured(name, value) if sign == "=" else Not(Measured(name, value))
        # An observed value may equal the threshold, so `>=` lies just below `>`.
        above = Threshold(name, math.nextafter(value, -math.inf) if sign in (">=", "<") else value)
        return above if sign in (">", ">=") else Not(above)

    def _holds(self, left: Expression, sign: str, right: Expression, lookup: Lookup) -> bool:
        a, b = (evaluate(self.source, side, lookup) for side in (left, right))
        sums = [side for side in (left, right) if side.type == "add"]
        terms = [
            evaluate(self.source, term, lookup) for side in sums for term in parts(side, "add")
        ]
        is_equal = abs(a - b) <= _ROUNDING * max(map(abs, [a, b, *terms]))
        return _RELATIONS[sign](b if is_equal else a, b)

    def _numerically(
        self, subject: str | None, left: Expression, sign: str, right: Expression
    ) -> Event:
        """A comparison of arithmetic over numeric nodes, as the combinations in which it holds."""
        scope = self.scope
        mentions = self.scope.mentions(left) if subject is None else {left: subject}
        mentions |= self.scope.mentions(right)
        if not mentions:
            return (
                AllOf(()) if self._holds(left, sign, right, scope.structural_lookup) else AnyOf(())
            )
        for reference, name in mentions.items():
            if not scope.states[name]:
                raise _gaussian_arithmetic(name, reference)
        values = {name: scope.values(name, reference) for reference, name in mentions.items()}
        if (count := math.prod(map(len, values.values()))) > MAX_COMPARED_COMBINATIONS:
            message = f"this compares {count:,} combinations of values, and the limit is "
            raise Fault("too-large", f"{message}{MAX_COMPARED_COMBINATIONS:,}", left)
        *others, last = sorted(values, key=lambda name: len(values[name]))
        chosen: dict[str, int] = {}

        def lookup(reference: Expression) -> Decimal:
            name = mentions.get(reference)
            return (
                scope.structural_lookup(reference) if name is None else values[name][chosen[name]]
            )

        terms = []
        for states in product(*[range(len(values[name])) for name in others]):
            chosen, holding = dict(zip(others, states)), set()
            for state in range(len(values[last])):
                chosen[last] = state
                if self._holds(left, sign, right, lookup):
                    holding.add(state)
            fixed = [In(name, frozenset([state])) for name, state in zip(others, states)]
            terms.append(_joined(AllOf, [*fixed, In(last, frozenset(holding))]))
        return _joined(AnyOf, terms)


def _is(scope: Scope, node: str, state: str) -> Event:
    return In(node, frozenset([scope.states[node].index(state)]))


def _is_numeric(scope: Scope, node: str, place: Expression) -> bool:
    try:
        return bool(scope.values(node, place))
    except Fault:
        return False


def _gaussian_arithmetic(name: str, place: Expression) -> Fault:
    message = f"the Gaussian node `{name}` can only be compared, by itself, with a number"
    return Fault("event", message, place, "for a sum or a difference, add a Gaussian node for it")
