"""What the names in a model stand for."""

from collections.abc import Mapping, MutableMapping, Sequence
from decimal import Decimal

from bnet.compiler.arithmetic import ONE, evaluate, numeral
from bnet.diagnostics import listing, nearest
from bnet.limits import MAX_NODES
from bnet.model import Network, state_number
from bnet.model.names import match_name, match_state
from bnet.syntax.source import Abandoned, Fault, Source, shortened
from bnet.syntax.spelling import split_member
from bnet.syntax.tree import Expression, Operation, Token, name_of, references

States = tuple[str, ...]

_LARGEST_INDEX = 10**15


def state_text(expression: Expression) -> str | None:
    """A state as it is written: a name, or a number with or without a minus."""
    if isinstance(expression, Token):
        return expression.text if expression.type in ("NAME", "NUMBER") else None
    if expression.type == "sign" and expression.marks[0].text == "-":
        (number,) = expression.operands
        if isinstance(number, Token) and number.type == "NUMBER":
            return f"-{number.text}"
    return None


def is_range(reference: Expression) -> bool:
    return isinstance(reference, Operation) and reference.operands[0].type == "range"


def _places(states: States) -> dict[object, int | None]:
    """By a state's text, and by its value unless another state has that too."""
    places: dict[object, int | None] = {}
    for place, state in enumerate(states):
        places[state] = place
        if (number := state_number(state)) is not None:
            places[number] = None if number in places else place
    return places


class Scope:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.parameters: MutableMapping[str, Decimal] = {}
        self.states: dict[str, States] = {}  # by node; a Gaussian node has none
        self.repeats: Mapping[str, Sequence[str]] = {}
        self.faulty: set[str] = set()  # declared with a fault, so their uses are passed over
        self.counter: dict[str, Decimal] = {}  # the index of the member being compiled
        self.structural: set[str] = set()
        self._places: dict[int, dict[object, int | None]] = {}  # by the identity of the states

    def constant(self, reference: Expression) -> Decimal | None:
        name = reference.text if isinstance(reference, Token) else ""
        return self.counter.get(name, self.parameters.get(name))

    def is_constant(self, expression: Expression) -> bool:
        return all(self.constant(reference) is not None for reference in references(expression))

    def mentions(self, *expressions: Expression) -> dict[Expression, str]:
        """The references to nodes in arithmetic, each with its node."""
        found = (reference for part in expressions for reference in references(part))
        return {r: self.node(r) for r in found if self.constant(r) is None}

    def number(self, expression: Expression) -> Decimal:
        """The value of arithmetic over numbers, parameters and the index."""
        return evaluate(self.source, expression, self.lookup)

    def lookup(self, reference: Expression) -> Decimal:
        if (value := self.constant(reference)) is not None:
            return value
        name = reference.text if isinstance(reference, Token) else reference.marks[0].text
        if name in self.states or name in self.repeats:
            message = f"`{name}` is a node, and only numbers and parameters fit here"
            raise Fault("misplaced", message, reference)
        raise self.unknown("parameter", name, reference)

    def structural_lookup(self, reference: Expression) -> Decimal:
        self.structural.add(name_of(reference) or "")
        return self.lookup(reference)

    def structural_number(self, expression: Expression) -> Decimal:
        """A number on which the shape of the model depends."""
        return evaluate(self.source, expression, self.structural_lookup)

    def _whole(self, expression: Expression) -> int:
        value = self.structural_number(expression)
        if abs(value) >= _LARGEST_INDEX:
            raise Fault("too-large", f"an index is below {_LARGEST_INDEX:.0e}", expression)
        if abs(value - (whole := round(value))) > 1e-30:
            message = f"an index is a whole number, not {float(value):.10g}"
            raise Fault("index", message, expression)
        return whole

    def indices(self, span: Expression) -> range:
        if not (isinstance(span, Operation) and span.type == "range"):
            return range(index := self._whole(span), index + 1)
        first, last, step = [*map(self._whole, span.operands), 1][:3]
        if step < 1:
            raise Fault("range", "a step is above 0", span.operands[2])
        if len(indices := range(first, last + 1, step)) > MAX_NODES:
            message = f"this range has {len(indices):,} members, and the limit is {MAX_NODES:,}"
            raise Fault("too-large", message, span)
        return indices

    def nodes(self, reference: Expression) -> list[str]:
        """The node that a reference names, or the members in its range."""
        if isinstance(reference, Token):
            names = [reference.text]
        else:
            base = reference.marks[0].text
            names = [f"{base}[{index}]" for index in self.indices(reference.operands[0])]
        return [name if name in self.states else self._other(name, reference) for name in names]

    def node(self, reference: Expression) -> str:
        if is_range(reference):
            hint = "a range fits in `given`, a noisy gate, `any(...)`, `all(...)` and `count(...)`"
            raise Fault("misplaced", "one node is needed here, not a range", reference, hint)
        return self.nodes(reference)[0]

    def _other(self, name: str, reference: Expression) -> str:
        if name in self.parameters:
            raise Fault("misplaced", f"`{name}` is a parameter, not a node", reference)
        raise self.unknown("node", name, reference)

    def unknown(self, kind: str, name: str, place: Expression) -> Abandoned:
        base = member[0] if (member := split_member(name)) else name
        if name in self.faulty or base in self.faulty:
            return Abandoned()
        message = f"there is no {kind} `{shortened(name)}`"
        fault = Fault("unknown-name", message, place)
        if self.source.has(fault):
            return fault
        if base in self.repeats:
            members = self.repeats[base]
            fault.help = f"there are {members[0]} to {members[-1]}" if members else None
        elif match := nearest(name, [*self.parameters, *self.repeats, *self.states]):
            fault.help = f"did you mean `{match}`?"
        elif "parameter" in kind:
            fault.help = f"declare a parameter with a line such as `param {shortened(name)} = 0.5`"
        return fault

    def values(self, node: str, place: Expression) -> list[Decimal]:
        """The states of a node as numbers."""
        states = self.states[node]
        if (word := next((s for s in states if state_number(s) is None), None)) is not None:
            message = f"`{node}` has no value as a number, because its state `{word}` is not one"
            raise Fault("not-numeric", message, place)
        return [numeral(state) * ONE for state in states]

    def match_state(self, node: str, expression: Expression) -> int | None:
        """The position of a state, by its text or, for a number, by its value."""
        states, text = self.states[node], state_text(expression)
        if (places := self._places.get(id(states))) is None:
            places = self._places[id(states)] = _places(states)
        if text is None or text in places or name_of(expression) is not None:
            return places.get(text)
        return places.get(state_number(text))

    def state(self, node: str, expression: Expression) -> int:
        if (place := self.match_state(node, expression)) is not None:
            return place
        states = self.states[node]
        text = state_text(expression) or self.source.written(expression)
        match = nearest(text, states)
        hint = f"did you mean `{match}`?" if match else f"its states are {listing(states, 12)}"
        if text in states:
            hint = f'a name with signs goes in double quotes: "{text}"'
        message = f"`{node}` has no state `{shortened(text)}`"
        raise Fault("unknown-state", message, expression, hint)


class QuestionScope(Scope):
    """The names of a finished network, matched as loosely as those in findings."""

    def __init__(self, source: Source, network: Network) -> None:
        super().__init__(source)
        self.network, self.repeats = network, network.repeats
        self.states = network.derived(_states_by_node)
        self.parameters = {name: Decimal(repr(v)) for name, v in network.parameters.items()}

    def _other(self, name: str, reference: Expression) -> str:
        match = match_name(self.network, name)
        return match if match in self.states else super()._other(name, reference)

    def match_state(self, node: str, expression: Expression) -> int | None:
        text = state_text(expression)
        return None if text is None else match_state(self.network.nodes[node], text)


def _states_by_node(network: Network) -> dict[str, States]:
    return {name: node.states for name, node in network.nodes.items()}
