"""Other tools' equations, as exact tables or as formulas in the language.

A `Dialect` says what one tool's signs and functions mean. A function is listed there if the tool's
manual defines it, or if its name can mean one thing only. One parser reads them all, and the
`Translator` works an equation out as far as its names are known, and translates the rest.
"""

import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial, reduce
from itertools import product
from typing import NamedTuple, TypeAlias

from bnet.formats.importing import Entry, Family, Formula, unconfirmed, unsupported
from bnet.model import Intervals, Kind, Pending
from bnet.numerals import NUMBER_PATTERN
from bnet.printing import trees
from bnet.printing.printer import printed
from bnet.syntax import tree

# Parsing


_TOKEN = re.compile(
    rf"""\s+|//.*|/\*[\s\S]*?\*/
    |(?P<number>{NUMBER_PATTERN})
    |(?P<string>"[^"]*")
    |(?P<name>[^\W\d][\w\x80-\U0010ffff]*)
    |(?P<sign>[=!<>~]=|<>|&&|\|\||\S)""",
    re.VERBOSE,
)
_OWNER = re.compile(r"--([^\W\d]\w*)")


class Name(NamedTuple):
    text: str
    owner: str = ""  # the node in Netica's `state--Node`


class Call(NamedTuple):
    """A function as the tool spells it, or an operator by its meaning."""

    function: str
    arguments: tuple["Expression", ...]
    is_operator: bool = False


Expression: TypeAlias = float | str | Name | Call  # a string is a state's name


class Unsayable(Exception):
    """The language cannot say this exactly. The argument follows the node's name in a message."""


class Unconfirmed(Unsayable):
    """No source says what the tool makes of this."""


class Syntax(NamedTuple):
    """Operators by their signs, each with its rank and its meaning. A higher rank binds first.

    Those of one rank work from left to right.
    """

    infix: Mapping[str, tuple[int, str]]
    prefix: Mapping[str, tuple[int, str]]
    ranks_powers: bool  # whether the manual settles `-a^b` and `a^b^c`
    has_conditional: bool = True  # `a ? b : c`
    has_owners: bool = False  # `state--Node`


class _Parser:
    def __init__(self, text: str, syntax: Syntax) -> None:
        self.text, self.syntax, self.end = text, syntax, 0
        self._advance()

    def _advance(self) -> None:
        while (token := _TOKEN.match(self.text, self.end)) and not token.lastgroup:
            self.end = token.end()
        self.kind, self.word = (token.lastgroup, token[0]) if token else (None, "")
        self.start, self.end = self.end, self.end + len(self.word)

    def _takes(self, sign: str) -> bool:
        if found := self.word == sign:
            self._advance()
        return found

    def _need(self, sign: str) -> None:
        if not self._takes(sign):
            raise self._stuck()

    def _stuck(self) -> Unsayable:
        rest = " ".join(self.text[self.start :][:30].split())
        where = f"at `{rest}`" if rest else "to its end"
        return Unsayable(f"has an equation that cannot be read {where}")

    def listed(self, closing: str) -> list[Expression]:
        found = []
        while not self._takes(closing):
            found.append(self._choice())
            if self.word != closing:
                self._need(",")
        return found

    def _choice(self) -> Expression:
        condition = self._operation(0)
        if not (self.syntax.has_conditional and self._takes("?")):
            return condition
        chosen = self._choice()
        self._need(":")
        return Call("if", (condition, chosen, self._choice()), True)

    def _operation(self, above: int) -> Expression:
        """The longest expression whose operators outrank `above`."""
        last = self.word
        if last in self.syntax.prefix:
            rank, meaning = self.syntax.prefix[last]
            self._advance()
            left: Expression = Call(meaning, (self._operation(rank),), True)
        else:
            left, last = self._atom(), ""
        while self.word in self.syntax.infix and self.syntax.infix[self.word][0] > above:
            if self.word == "^" and last in ("-", "!", "^") and not self.syntax.ranks_powers:
                form = "a^b^c" if last == "^" else f"{last}a^b"
                raise Unconfirmed(f"has an equation of the form `{form}`, without parentheses")
            rank, meaning = self.syntax.infix[last := self.word]
            self._advance()
            left = Call(meaning, (left, self._operation(rank)), True)
        return left

    def _atom(self) -> Expression:
        kind, word = self.kind, self.word
        if kind in ("sign", None):
            self._need("(")
            inner = self._choice()
            self._need(")")
            return inner
        may_have_owner = kind == "name" and self.syntax.has_owners
        if may_have_owner and (owner := _OWNER.match(self.text, self.end)):
            self.end = owner.end()
            self._advance()
            return Name(word, owner[1])
        self._advance()
        if kind == "name":
            return Call(word, tuple(self.listed(")"))) if self._takes("(") else Name(word)
        return word[1:-1] if kind == "string" else float(word)


def parse_list(text: str, syntax: Syntax) -> list[Expression]:
    """The expressions in a list with commas between."""
    return _Parser(text, syntax).listed("")


def parse_one(text: str, syntax: Syntax) -> Expression:
    found = parse_list(text, syntax)
    if len(found) != 1:
        raise Unsayable("has several equations" if found else "has an empty equation")
    return found[0]


class Dialect(NamedTuple):
    syntax: Syntax
    functions: Mapping[str, str]  # the meaning of each, by its name in lower case
    constants: Mapping[str, float] = {}  # a state of the same name comes first
    has_bare_states: bool = False  # without quotes
    has_labels: bool = False  # a state without a number is its name, and not its position
    truths: tuple[tuple[str, str], ...] = ()  # states that are false and true, in lower case


def ranked(rank: int, signs: str) -> dict[str, tuple[int, str]]:
    meanings = {"==": "=", "<>": "!=", "||": "or", "&&": "and", "%": "whole mod"}
    return {sign: (rank, meanings.get(sign, sign)) for sign in signs.split()}


def same(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


ARITHMETIC = ranked(5, "+ -") | ranked(6, "* /") | ranked(7, "^")
SIGNS = {"-": (8, "neg"), "+": (8, "+")}
COMMON_FUNCTIONS = same("abs sqrt exp log2 log10 sin cos tan sinh cosh tanh min max if and or")


# Arithmetic and logic, which give a number where they can, and otherwise a formula


Symbolic: TypeAlias = tree.Expression
Number: TypeAlias = float | Symbolic

_OPERATORS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def _rounded(value: float) -> float:
    if value % 1 == 0.5:
        raise Unconfirmed(f"uses `round` on the tie {value:g}")
    return round(value)


def _remainder(value: float, base: float, needs_whole: bool = False) -> float:
    if min(value, base) < 0 or (needs_whole and (value % 1 or base % 1)):
        raise Unconfirmed(f"takes {value:g} modulo {base:g}")
    return value % base


_IN_THE_LANGUAGE: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in ["exp", "sqrt", "floor", "ceil"]},
    "log": lambda value: math.log(value),
    "abs": abs,
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
}
_TRIGONOMETRY = ["sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"]
# The others serve for known numbers only.
_FUNCTIONS: dict[str, Callable[..., float]] = {
    **_IN_THE_LANGUAGE,
    **{name: getattr(math, name) for name in ["log2", "log10", *_TRIGONOMETRY]},
    "integer": math.trunc,
    "frac": lambda value: math.modf(value)[0],
    "sign": lambda value: (value > 0) - (value < 0),
    "round": _rounded,
    "mod": lambda value, base: _remainder(value, base),
    "whole mod": lambda value, base: _remainder(value, base, needs_whole=True),
}


def symbolic(value: "Value") -> Symbolic:
    if isinstance(own := as_number(value), Symbolic):
        return own
    if not math.isfinite(own):
        raise Unsayable("has an equation with a number that is not finite")
    return trees.number(own)


def _is_node(value: Number) -> bool:
    return isinstance(value, Symbolic) and value.type in ("NAME", "member")


def infix(sign: str, left: Number, right: Number) -> Number:
    if not isinstance(left, Symbolic) and not isinstance(right, Symbolic):
        return float(_OPERATORS[sign](left, right))
    if sign == "*" and 0 in (left, right):
        return 0.0
    if (sign, left) in (("+", 0), ("*", 1)):
        return right
    if (sign, right) in (("+", 0), ("-", 0), ("*", 1), ("/", 1)):
        return left
    if sign in ("=", "!=") and any(map(_is_node, (left, right))):
        # Between a node and a number or another node, the language would compare names of states.
        node, other = (left, right) if _is_node(left) else (right, left)
        left, right = trees.infix(trees.number(1), "*", symbolic(node)), other
    return trees.infix(symbolic(left), sign, symbolic(right))


def called(name: str, arguments: Sequence[Number]) -> Number:
    if not any(isinstance(argument, Symbolic) for argument in arguments):
        return float(_FUNCTIONS[name](*arguments))
    if name in ("log2", "log10"):
        return infix("/", called("log", arguments), trees.call("log", trees.numeral(name[3:])))
    if name not in _IN_THE_LANGUAGE:
        raise Unsayable(f"uses the function `{name.split()[-1]}`")
    return trees.call(name, *map(symbolic, arguments))


def event(value: Number) -> Number:
    """Anything but 0 is true."""
    is_event = isinstance(value, Symbolic) and value.type in ("or", "and", "not", "in", "compare")
    return value if is_event else infix("!=", value, 0.0)


def opposite(value: Number) -> Number:
    if isinstance(holds := event(value), Symbolic):
        return trees.prefix("not", holds)
    return 1 - holds


def joined(word: str, values: Sequence[Number]) -> Number:
    """With `and` or `or` between."""
    events, deciding = list(map(event, values)), float(word == "or")
    if deciding in events:
        return deciding
    open_events = [part for part in events if isinstance(part, Symbolic)]
    return trees.chain(word, open_events) if open_events else 1 - deciding


def blended(conditions: Sequence[Number], values: Sequence[Number]) -> Number:
    """The value whose condition holds. Exactly one does, and an event counts as 1 or 0."""
    if len(set(values)) == 1:
        return values[0]
    total: Number = 0.0
    for condition, value in zip(conditions, values):
        total = infix("+", total, infix("*", value, condition))
    return total


# Translating


class State(NamedTuple):
    """A discrete node in a known state. None is for what its tool leaves open."""

    entry: Entry
    name: str
    position: int  # in the file
    value: float | None
    truth: float | None
    is_label: bool


class Parent(NamedTuple):
    """A discrete node in any state, and how the language refers to it."""

    written: Symbolic
    states: tuple[State, ...]


class Word(NamedTuple):
    """A state of the node that it is compared with or assigned to, or else a constant."""

    name: str
    constant: float | None = None


class Position(NamedTuple):
    """A state by its place in the file, from 0."""

    number: Number


class Normal(NamedTuple):
    mean: Number
    sd: Number


class Weights(NamedTuple):
    """A weight for each of the node's own states."""

    weights: tuple[float, ...]


Value: TypeAlias = Number | Word | Position | State | Parent | Normal | Weights
# Those that need to know the node, by their names in lower case.
Functions: TypeAlias = Mapping[str, Callable[..., Value]]


def _values(entry: Entry) -> list[float] | None:
    values = None if isinstance(entry.scale, Intervals) else entry.node((), Pending()).values
    return None if values is None else list(map(float, values))


def states_of(entry: Entry, dialect: Dialect) -> tuple[State, ...]:
    size, lowered, values = len(entry.states), [s.lower() for s in entry.states], _values(entry)
    is_plain = not (entry.is_numbered or entry.is_boolean) and entry.scale is None
    pair = next((p for p in dialect.truths if is_plain and sorted(p) == sorted(lowered)), None)
    is_label, states = is_plain and dialect.has_labels, []
    for place, name in enumerate(entry.states):
        truth = float(pair.index(lowered[place])) if pair else None
        if entry.is_numbered or is_label or isinstance(entry.scale, Intervals):
            # Each tool spreads an interval over samples of its own choosing.
            value = values[place] if values and entry.is_numbered else None
        else:
            # A truth or one of GeNIe's point values may count in place of the position.
            rival = values[place] if values and not dialect.has_bare_states else truth
            value = float(place) if rival in (None, place) else None
        position = size - 1 - place if entry.is_reversed else place
        states.append(State(entry, name, position, value, truth, is_label))
    return tuple(states)


def as_number(value: Value) -> Number:
    match value:
        case State(entry, value=None):
            if isinstance(entry.scale, Intervals):
                raise Unsayable(f"has an equation over the intervals of `{entry.name}`")
            raise Unconfirmed(f"has an equation that takes a state of `{entry.name}` as a number")
        case State(value=float(own)) | Word(constant=float(own)):
            return own
        case Parent(written, states):
            values = list(map(as_number, states))
            is_same = values == _values(states[0].entry)
            return written if is_same else _by_state(value, values)
        case Word():
            raise Unsayable(f"has an equation with the unknown name `{value.name}`")
        case Position():
            return value.number
        case Normal() | Weights() | State():
            raise Unsayable("has an equation that is not linear in its random numbers")
        case _:
            return value


def constant(value: Value) -> float:
    if isinstance(known := as_number(value), Symbolic):
        raise Unsayable(f"has an equation that needs a fixed number for `{printed(known)}`")
    return known


def truth(value: Value) -> Number:
    if isinstance(value, Parent):
        return _where(value, list(map(truth, value.states)))
    if isinstance(value, State) and value.truth is not None:
        return value.truth
    return event(as_number(value))


def as_normal(value: Value) -> Normal:
    return value if isinstance(value, Normal) else Normal(as_number(value), 0.0)


def _where(parent: Parent, holds: Sequence[Number]) -> Number:
    names = [state.name for state, own in zip(parent.states, holds) if own]
    is_open = 0 < len(names) < len(holds)
    return trees.in_states(parent.written, names) if is_open else float(bool(names))


def _by_state(parent: Parent, values: Sequence[Number]) -> Number:
    return blended([trees.in_states(parent.written, [s.name]) for s in parent.states], values)


def _position(value: Value) -> Number:
    if isinstance(value, Parent):
        return _by_state(value, [float(state.position) for state in value.states])
    return float(value.position) if isinstance(value, State) else as_number(value)


def equal(left: Value, right: Value) -> Number:
    if isinstance(right, Parent) or (isinstance(right, State) and not isinstance(left, Parent)):
        left, right = right, left
    if isinstance(left, Parent) and isinstance(right, Word | State | float):
        return _where(left, [equal(state, right) for state in left.states])
    if isinstance(left, Position) or isinstance(right, Position):
        return infix("=", _position(left), _position(right))
    if isinstance(left, State) and isinstance(right, Word):
        if right.name in left.entry.states:
            return float(left.name == right.name)
        if right.constant is None:
            problem = f"has an equation with the unknown name `{right.name}`"
            raise Unsayable(f"{problem} as a state of `{left.entry.name}`")
        if left.truth is not None and right.name in ("true", "false"):
            return float(left.truth == right.constant)
    if isinstance(left, State) and isinstance(right, State):
        if (left.entry is right.entry and left.value is None) or (left.is_label and right.is_label):
            return float(left.name == right.name)
        if left.truth is not None and right.truth is not None:
            return float(left.truth == right.truth)
    return infix("=", as_number(left), as_number(right))


def _arithmetic(sign: str, left: Value, right: Value) -> Value:
    """Independent normal draws stay one when they are added or scaled."""
    if sign == "*" and isinstance(right, Normal):
        left, right = right, left
    if sign in ("*", "/") and isinstance(left, Normal):
        factor = as_number(right)
        return Normal(infix(sign, left.mean, factor), infix(sign, left.sd, called("abs", [factor])))
    if sign in ("+", "-") and Normal in (type(left), type(right)):
        (mean, sd), (other_mean, other_sd) = as_normal(left), as_normal(right)
        if 0 in (sd, other_sd):
            return Normal(infix(sign, mean, other_mean), sd or other_sd)
        variance = infix("+", infix("^", sd, 2.0), infix("^", other_sd, 2.0))
        return Normal(infix(sign, mean, other_mean), called("sqrt", [variance]))
    return infix(sign, as_number(left), as_number(right))


def _folded(sign: str, *values: Value) -> Value:
    return reduce(partial(_arithmetic, sign), values)


def _on_numbers(name: str, *values: Value) -> Number:
    return called(name, list(map(as_number, values)))


def _odd(*values: Value) -> Number:
    count = reduce(partial(infix, "+"), map(truth, values))
    return infix("-", count, infix("*", 2.0, called("floor", [infix("/", count, 2.0)])))


_MEANINGS: Functions = {
    **{sign: partial(_arithmetic, sign) for sign in _OPERATORS},
    **{sign: partial(_folded, sign) for sign in "+*"},
    **{name: partial(_on_numbers, name) for name in _FUNCTIONS},
    "=": equal,
    "!=": lambda left, right: opposite(equal(left, right)),
    "neg": lambda value: _arithmetic("-", 0.0, value),
    "not": lambda value: opposite(truth(value)),
    "xor": _odd,
    "member": lambda value, *others: joined("or", [equal(value, other) for other in others]),
    "index": lambda value: Position(_position(value)),
    "avg": lambda *values: _arithmetic("/", _folded("+", *values), float(len(values))),
    "clip": lambda low, high, x: _on_numbers("max", low, _on_numbers("min", high, x)),
    "pi": lambda: math.pi,
}
_CHOICES = ("if", "choose", "switch", "select0", "select1")
# By meaning, the argument for which it may have no value.
_PARTIAL = {"/": 1, "^": 0, "sqrt": 0, "log": 0, "log2": 0, "log10": 0}


def choice_meaning(call: Call, dialect: Dialect) -> str | None:
    """Which kind of choice among branches this is, if it is one."""
    name = call.function.lower()
    meaning = name if call.is_operator else dialect.functions.get(name)
    return meaning if meaning in _CHOICES else None


class Translator(NamedTuple):
    dialect: Dialect
    nodes: Mapping[str, Value]
    functions: Functions
    states: Mapping[str, Sequence[State]]  # of the nodes that the equation may name
    constants: Mapping[str, float]
    guard: Number = 1.0  # the event in which this part of the equation counts

    def given(self, nodes: Mapping[str, Value]) -> "Translator":
        return self._replace(nodes={**self.nodes, **nodes})

    def value(self, expression: Expression | Symbolic) -> Value:
        match expression:
            case Name(text, ""):
                return self.nodes[text] if text in self.nodes else self._word(text)
            case Name(text, owner):
                for state in self.states.get(owner, ()):
                    if state.name == text:
                        return state
                raise Unsayable(f"has an equation with the unknown name `{text}--{owner}`")
            case str():
                return Word(expression)
            case Call():
                try:
                    return self._call(expression)
                except (ArithmeticError, ValueError, TypeError, IndexError):
                    problem = f"`{expression.function}` cannot take its arguments"
                    raise Unsayable(f"has an equation in which {problem}") from None
            case _:
                return expression

    def _word(self, text: str) -> Value:
        if self.dialect.has_bare_states:
            return Word(text, self.constants.get(text))
        return as_number(Word(text, self.constants.get(text)))

    def _call(self, call: Call) -> Value:
        name, arguments = call.function.lower(), call.arguments
        if name in self.functions and not call.is_operator:
            return self.functions[name](*map(self.value, arguments))
        if not (meaning := name if call.is_operator else self.dialect.functions.get(name)):
            raise Unsayable(f"uses the function `{call.function}`")
        if meaning in _CHOICES:
            return self._choice(meaning, arguments)
        if meaning in ("and", "or"):
            return self._logic(meaning, arguments)
        values = list(map(self.value, arguments))
        if meaning in ("=", "!=", "member"):
            self._refuse_namesakes(arguments, values)
        if (place := _PARTIAL.get(meaning)) is not None and isinstance(self.guard, Symbolic):
            # A formula works out every branch, so one that is not taken gets a harmless 1.
            own = as_number(values[place])
            if isinstance(own, Symbolic) or own <= 0:
                values[place] = blended([self.guard, opposite(self.guard)], [own, 1.0])
        return _MEANINGS[meaning](*values)

    def _refuse_namesakes(self, arguments: Sequence[Expression], values: Sequence[Value]) -> None:
        nodes = [v.states[0] if isinstance(v, Parent) else v for v in values]
        for name in [a.text for a in arguments if isinstance(a, Name) and not a.owner]:
            for entry in [node.entry for node in nodes if isinstance(node, State)]:
                is_both = name in self.nodes and name in entry.states and name != entry.name
                if is_both and self.dialect.has_bare_states:
                    problem = f"`{name}` is both a node and a state of `{entry.name}`"
                    raise Unconfirmed(f"has an equation in which {problem}")

    def _within(self, condition: Number) -> "Translator":
        return self._replace(guard=joined("and", [self.guard, condition]))

    def _logic(self, word: str, arguments: Sequence[Expression]) -> Number:
        result, deciding = truth(self.value(arguments[0])), float(word == "or")
        for argument in arguments[1:]:
            if result != deciding:
                inner = self._within(opposite(result) if deciding else result)
                result = joined(word, [result, truth(inner.value(argument))])
        return result

    def _beyond(self, meaning: str, subject: Value, indices: range) -> Number:
        """What an index without a branch gives. Only `choose` says, and only for a whole one."""
        for own in subject.states if isinstance(subject, Parent) else [subject]:
            index = as_number(own)
            if isinstance(own, State) and index != own.position:
                raise Unconfirmed(f"chooses by `{own.entry.name}`, whose states have values")
            if isinstance(index, Symbolic):
                if meaning != "choose":
                    raise Unsayable(f"uses the function `{meaning}`")
                is_whole = infix("=", called("floor", [index]), index)
                return infix("/", 0.0, joined("or", [is_whole, opposite(self.guard)]))
            if index % 1 or (meaning != "choose" and index not in indices):
                raise Unconfirmed(f"has an equation that chooses by the index {index:g}")
        return 0.0

    def _branches(
        self, meaning: str, subject: Value, rest: Sequence[Expression]
    ) -> list[tuple[Number, Expression | Symbolic]]:
        """Each with its condition. At most one holds."""
        if meaning == "if":
            chosen, other = rest
            return [(holds := truth(subject), chosen), (opposite(holds), other)]
        otherwise: Expression | Symbolic = 0.0
        if meaning == "switch":
            cases = [self.value(case) for case in rest[: len(rest) // 2 * 2 : 2]]
            branches, otherwise = rest[1::2], rest[-1] if len(rest) % 2 else 0.0
        else:
            first = int(meaning == "select1")
            cases, branches = [float(first + n) for n in range(len(rest))], rest
            otherwise = self._beyond(meaning, subject, range(first, first + len(rest)))
        conditions: list[Number] = []
        if isinstance(subject, Parent) and all(isinstance(c, Word | float) for c in cases):
            firsts = [
                next((n for n, case in enumerate(cases) if equal(state, case)), len(cases))
                for state in subject.states
            ]
            conditions = [_where(subject, [n == m for m in firsts]) for n in range(len(cases) + 1)]
        else:
            matches = [equal(subject, case) for case in cases]
            are_distinct = len({case for case in cases if isinstance(case, float)}) == len(cases)
            for place, match in enumerate([*matches, 1.0]):
                earlier = [] if are_distinct and place < len(cases) else matches[:place]
                conditions.append(joined("and", [match, opposite(joined("or", earlier))]))
        return list(zip(conditions, [*branches, otherwise]))

    def taken(self, expression: Expression | Symbolic) -> Expression | Symbolic:
        """The branch that the known states choose, as far as they settle it."""
        if isinstance(expression, Call) and (kind := choice_meaning(expression, self.dialect)):
            with suppress(ValueError, IndexError):  # `value` says what is wrong with the arguments
                subject, *rest = expression.arguments
                for holds, branch in self._branches(kind, self.value(subject), rest):
                    if holds == 1:
                        return self.taken(branch)
        return expression

    def _choice(self, meaning: str, arguments: Sequence[Expression]) -> Value:
        branches = self._branches(meaning, self.value(arguments[0]), arguments[1:])
        conditions = [condition for condition, _ in branches if condition != 0]
        values = [self._within(holds).value(own) for holds, own in branches if holds != 0]
        return blend(conditions, values)


def blend(conditions: Sequence[Number], values: Sequence[Value]) -> Value:
    """The value whose condition holds. Exactly one does."""
    if len(values) == 1:
        return values[0]
    means, sds = zip(*map(as_normal, values))
    mean, sd = blended(conditions, means), blended(conditions, sds)
    return mean if sd == 0 else Normal(mean, sd)


def normal_call(value: Value) -> Symbolic:
    mean, sd = as_normal(value)
    if isinstance(sd, Symbolic) or not sd:  # only a variance may be 0
        return trees.call("normal", symbolic(mean), variance=symbolic(infix("^", sd, 2.0)))
    return trees.call("normal", symbolic(mean), sd=symbolic(sd))


# From an equation to a node's definition


MAX_EVALUATED_CELLS = 200_000
MOST_ROWS_LISTED = 1_000


@contextmanager
def refusing(family: Family) -> Iterator[None]:
    try:
        yield
    except Unconfirmed as reason:
        hint = "spell it out in the equation, or save the node's table in the file"
        raise unconfirmed(family.name, str(reason), family.place, hint) from None
    except Unsayable as reason:
        raise unsupported(family.name, str(reason), family.place) from None
    except RecursionError:
        raise family.fault("too-large", "has an equation that is nested too deeply") from None


def translator_for(
    family: Family,
    names: Sequence[str],
    dialect: Dialect,
    functions: Functions,
    constants: Mapping[str, float] | None = None,
) -> Translator:
    """`names` are those by which the equation knows the parents, whose states are still open."""
    if len(set(names)) < len(names):
        raise Unsayable("has an equation over one node at two times")
    nodes, states = dict[str, Value](), {family.name: states_of(family.entry, dialect)}
    for name, (key, entry) in zip(names, family.parents.items()):
        own, written = states_of(entry, dialect), family.references.get(key, trees.name(key))
        states.setdefault(name, own)
        nodes[name] = Parent(written, own) if own else written
    return Translator(dialect, nodes, functions, states, {**dialect.constants, **(constants or {})})


def by_row(translator: Translator, family: Family) -> Iterator[Translator]:
    """One for each combination of the states of the discrete parents."""
    if family.count * (len(family.states) or 1) > MAX_EVALUATED_CELLS:
        problem = f"has an equation for more than the limit of {MAX_EVALUATED_CELLS:,} cells"
        raise family.fault("too-large", problem)
    parents = {name: v.states for name, v in translator.nodes.items() if isinstance(v, Parent)}
    for states in product(*parents.values()):
        yield translator.given(dict(zip(parents, states)))


def as_formula(family: Family, value: Value, rows: Iterator[Value] | None) -> Formula:
    """A Gaussian node reads best with a row for each state of its discrete parents."""
    if not isinstance(value, Normal) or family.entry.kind is Kind.UTILITY:
        return Formula(tree.Equation(symbolic(value)))
    if rows is None or not family.parent_states or family.count > MOST_ROWS_LISTED:
        return Formula(trees.one_row(normal_call(value)))
    return labelled(family, map(normal_call, rows))


def labelled(family: Family, rows: Iterable[Symbolic]) -> Formula:
    """A distribution for each combination of the states of the discrete parents."""
    labels = product(*[map(trees.state, states) for states in family.parent_states])
    table = [tree.Row(own, (row,)) for own, row in zip(labels, rows)]
    given = [family.references[key] for key in family.parents if key not in family.inputs]
    return Formula(tree.Rows(table, True), given=tuple(given))


def binomial_mass(count: float, trials: float, chance: float) -> float:
    if trials != int(trials) or trials > 1000 or not 0 <= chance <= 1:
        raise ValueError
    if count != int(count) or not 0 <= count <= trials:
        return 0.0
    ways = math.comb(int(trials), int(count))
    return ways * math.pow(chance, count) * math.pow(1 - chance, trials - count)


def on_constants(function: Callable[..., Value]) -> Callable[..., Value]:
    return lambda *values: function(*map(constant, values))


def result_place(value: Value, states: Sequence[State], family: Family) -> int:
    """The node's state that an equation's result stands for."""
    scale = family.entry.scale
    if isinstance(value, State) and value.entry is family.entry:
        value = Word(value.name)
    if isinstance(value, Word) and value.name in family.states:
        return family.states.index(value.name)
    is_numbered = family.entry.is_numbered or isinstance(scale, Intervals)
    if isinstance(value, State) and value.value not in (None, value.position) and not is_numbered:
        problem = f"has no values, and is assigned `{value.entry.name}`, which has them"
        raise Unconfirmed(problem)
    if isinstance(scale, Intervals) and not isinstance(value, Position):
        if family.entry.is_reversed and constant(value) in scale.edges[1:-1]:
            raise Unconfirmed(f"has the result {constant(value):g}, between two falling intervals")
        places = [place for place in [int(scale.places(constant(value)))] if place >= 0]
    elif isinstance(value, float) and states[0].truth is not None:
        places = [place for place, state in enumerate(states) if state.truth == value]
    else:
        places = [place for place, state in enumerate(states) if equal(state, value)]
    if len(places) != 1:
        is_label = isinstance(value, State) and value.is_label
        result = f"`{value.name}`" if isinstance(value, State) and is_label else None
        amount = "several states" if places else "no state"
        problem = f"has {amount} for the result {result or format(constant(value), 'g')}"
        raise family.fault("unknown-state", problem)
    return places[0]
