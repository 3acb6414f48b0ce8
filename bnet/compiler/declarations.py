"""Gives every node its name and its states, before any distribution is read."""

from decimal import Decimal
from typing import NamedTuple

from bnet.compiler.arithmetic import ONE
from bnet.compiler.scope import Scope, States, state_text
from bnet.limits import MAX_NODES, MAX_STATES
from bnet.model.checks import first_repeated
from bnet.syntax.source import Abandoned, Fault
from bnet.syntax.spelling import split_member
from bnet.syntax.tree import Declaration, Expression, Operation, Token, name_of, references


class Members(NamedTuple):
    """A declaration with the nodes that it declares, and their indices if it repeats."""

    declaration: Declaration
    names: list[str]
    indices: range = range(1)


def enter(scope: Scope, members: Members, index: int) -> None:
    """Make this member the one whose index counts, and which messages name."""
    if counter := members.declaration.counter:
        scope.counter = {counter.text: Decimal(index)}
        scope.source.context = f" (at {counter.text} = {index})"


def leave(scope: Scope) -> None:
    scope.counter, scope.source.context = {}, ""


class Declarer:
    def __init__(self, scope: Scope, taken: dict[str, Token]) -> None:
        """`taken` holds the names declared so far, with their places."""
        self.scope, self.taken = scope, taken
        self.repeats: dict[str, list[str]] = {}
        scope.repeats = self.repeats
        self._distinct: dict[States, States] = {}  # equal states share one tuple

    def declare(self, declaration: Declaration) -> Members:
        scope, head = self.scope, declaration.name
        try:
            members = self._members(declaration)
            states = None
            varies = _mentions_counter(declaration)
            for index, name in zip(members.indices, members.names):
                if (first := self.taken.setdefault(name, head)) is not head:
                    raise scope.source.duplicate(head._replace(text=name), first)
                if varies:
                    enter(scope, members, index)
                if states is None or varies:
                    states = self._states(declaration)
                scope.states[name] = states
        except Abandoned:
            scope.faulty.add(head.text)
            raise
        finally:
            leave(scope)
        return members

    def _members(self, declaration: Declaration) -> Members:
        head, counter = declaration.name, declaration.counter
        if not head.text:
            raise Fault("name", "a node's name cannot be empty", head)
        if declaration.members is None:
            if member := split_member(head.text):
                self.repeats.setdefault(member[0], []).append(head.text)
            return Members(declaration, [head.text])
        if counter and counter.text in self.scope.parameters:
            message = f"the index `{counter.text}` has the name of a parameter"
            raise Fault("duplicate", message, counter, "rename one of them")
        indices = self.scope.indices(declaration.members)
        if len(self.scope.states) + len(indices) > MAX_NODES:
            raise Fault("too-large", f"a network holds at most {MAX_NODES:,} nodes", head)
        names = [f"{head.text}[{index}]" for index in indices]
        self.repeats.setdefault(head.text, []).extend(names)
        return Members(declaration, names, indices)

    def _states(self, declaration: Declaration) -> States:
        written = declaration.states
        if isinstance(written, Operation):
            states = tuple([s for part in written.operands for s in self._listed(part)])
            if len(set(states)) < len(states):
                message = f"the state `{first_repeated(states)}` is listed twice"
                raise Fault("duplicate", message, written)
            if len(states) > MAX_STATES:
                raise _too_many_states(written)
        else:
            states = written or ()
        return self._distinct.setdefault(states, states)

    def _listed(self, part: Expression) -> list[str]:
        if (text := state_text(part)) is not None:
            return [text]
        if not (isinstance(part, Operation) and part.type == "range"):
            quote = self.scope.source.quote(part)
            hint = f'to use it as a name, write "{quote[1:-1]}"'
            raise Fault("state", f"{quote} is not a name, a plain number or a range", part, hint)
        first, last, step = [*map(self.scope.structural_number, part.operands), ONE][:3]
        if step <= 0 or last < first:
            raise Fault("range", "a range of states goes upward, in steps above 0", part)
        if (last - first) >= step * MAX_STATES:
            raise _too_many_states(part)
        count = round(steps := (last - first) / step)
        if abs(steps - count) > 1e-30:
            message = f"steps of {_decimal_text(step)} do not end at {_decimal_text(last)}"
            raise Fault("range", message, part, "write a step that fits, as in `0..1 step 0.1`")
        values = [first + step * number for number in range(count + 1)]
        if (state_text(part.operands[1]) or "").endswith("%"):
            return [f"{_decimal_text(100 * value)}%" for value in values]
        return list(map(_decimal_text, values))


def _decimal_text(value: Decimal) -> str:
    return f"{float(round(value, 300) if abs(value) < 1 else value) + 0.0:.15g}"


def _too_many_states(place: Expression) -> Fault:
    return Fault("too-large", f"a node has at most {MAX_STATES:,} states", place)


def _mentions_counter(declaration: Declaration) -> bool:
    states, counter = declaration.states, declaration.counter
    if not (counter and isinstance(states, Operation)):
        return False
    return counter.text in map(name_of, references(states))
