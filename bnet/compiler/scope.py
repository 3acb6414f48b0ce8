"""What a name stands for: among all the nodes of a model, and for one member of one part."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import chain, product
from typing import Any, NoReturn, TypeVar

from bnet.compiler.definitions import Head
from bnet.diagnostics import nearest
from bnet.limits import MAX_MODEL_CELLS, MAX_NODES
from bnet.model import Function, Helper, Kind, Node
from bnet.model.names import members_text
from bnet.model.nodes import INDICES
from bnet.numbers.domains import Domain
from bnet.numbers.formulas import (
    Call,
    Chain,
    Formula,
    Index,
    Leaf,
    Number,
    Parameter,
    Range,
    Reference,
    Tally,
    Truth,
    Word,
    at_midpoints,
    parameters_in,
    total,
)
from bnet.numbers.functions import OPERATIONS
from bnet.numbers.parameters import Parameters
from bnet.syntax.source import Abandoned, Fault, Site, Source, shortened

# An event lists the states in which it holds, and these are far dearer than a table's cells.
MAX_LISTED_STATES = 2**23
MAX_FUNCTION_CELLS = 2**26
_LARGEST_INDEX = 10**15

T = TypeVar("T")
R = TypeVar("R")


class Waiting(Exception):
    """The states of these nodes follow from others', and must be found first."""

    def __init__(self, nodes: list[str]) -> None:
        self.nodes = nodes


class Budget:
    """A count toward one of the model's limits."""

    def __init__(self, limit: int, message: str, hint: str | None = None) -> None:
        self.spent, self.limit, self.message, self.hint = 0, limit, message, hint

    def spend(self, amount: int, at: Site) -> None:
        self.foresee(amount, at)
        self.spent += amount

    def foresee(self, amount: int, at: Site) -> None:
        if self.spent + amount > self.limit:
            raise Fault("too-large", self.message.format(f"{self.limit:,}"), at, self.hint)


def register_members(members: dict[str, dict[str, None]], names: Iterable[str]) -> None:
    """Enter `Train[1].Seal[2]` under `Train[1].Seal`, and `Train[1]` under `Train`."""
    for name in names:
        for found in INDICES.finditer(name) if "]" in name else ():
            members.setdefault(name[: found.start()], {})[name[: found.end()]] = None


class Names:
    """The nodes and parameters of a model by their full names, as far as they are declared."""

    asks_apart = False  # whether each term of a mean will be a query of its own
    is_finished = False  # whether the model is a network already, and this is for a question
    # For a node whose numbers have been worked out: itself, and the parameters in its rows.
    node: Callable[[str], Node]
    parameters_of: Callable[[str], set[str]]

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self.domains: dict[str, Domain] = {}
        self.unsorted: list[str] = []  # declared, but not yet entered under their repeats
        self._members: dict[str, dict[str, None]] = {}
        self.waiting: set[str] = set()  # declared, but their states are not known yet
        self.aliases: dict[str, str] = {}  # the host's node in place of a part's root
        self.faulty: set[str] = set()  # nodes without states, and copies of faulty parts
        self.point_masses: set[str] = set()  # counts and computed nodes, which may fall on an edge
        self.structural: set[str] = set()  # the parameters that something other than a cell uses
        self.helpers: dict[str, Helper] = {}
        self.compared: set[str] = set()  # the nodes whose places in their intervals helpers read
        self.comparisons: dict[Function, Any] = {}  # what each event over intervals says
        self.spreads = True  # or else every interval is its midpoint, and none is taken as whole
        self.cells = Budget(MAX_MODEL_CELLS, "tables hold at most {} cells")
        self.function_cells = Budget(
            MAX_FUNCTION_CELLS,
            "sums and comparisons of nodes take at most {} steps in all",
            "round the values to a coarser unit, or group partial sums with `bins`",
        )
        self.listed_states = Budget(
            MAX_LISTED_STATES, "events list at most {} states in all", "use a coarser grid"
        )

    @property
    def members(self) -> dict[str, dict[str, None]]:
        if self.unsorted:
            register_members(self._members, self.unsorted)
            self.unsorted = []
        return self._members

    def known(self) -> Iterator[str]:
        return chain(self.members, self.domains, self.waiting, self.aliases)

    def has(self, name: str) -> bool:
        return self.find(name) is not None or name in self.members

    def find(self, name: str) -> str | None:
        name = self.aliases.get(name, name)
        return name if name in self.domains or name in self.waiting else None

    def meet(self, name: str) -> str:
        """Make sure of the domain of a node that no text at hand has named."""
        return name

    def helper(
        self, text: str, recipe: object, states: tuple[str, ...], reads: Mapping[str, int] = {}
    ) -> Helper:
        helper = Helper.free(text, self.is_declared, recipe, reads)
        self.domains.setdefault(helper, Domain(states))
        self.compared.update(reads)
        return self.helpers.setdefault(helper, helper)

    def is_ambiguous(self, name: str) -> bool:
        """Whether a node has a repeat's name. A model's own text then means the node."""
        return False

    def is_declared(self, name: str) -> bool:
        return name not in self.helpers and self.has(name)

    def spread(self, path: str, is_whole: bool) -> Iterable[str]:
        """The members of a repeat; anything else is its own only member."""
        is_node = is_whole and (path in self.domains or path in self.waiting)
        return (path,) if is_node else self.members.get(path, (path,))

    def is_faulty(self, name: str) -> bool:
        prefixes = [name[: place + 1] for place, sign in enumerate(name) if sign == "."]
        return not self.faulty.isdisjoint([name, self.aliases.get(name, name), *prefixes])

    def place(self, node: str, word: Word) -> int | None:
        return self.domains[node].place(word)


class Copy:
    """The host file, or one copy of a part, whose nodes' names start with `prefix`."""

    def __init__(
        self, names: Names, source: Source, prefix: str = "", submodel: tuple[str, ...] = ()
    ) -> None:
        self.names, self.source, self.prefix, self.submodel = names, source, prefix, submodel
        self.node_names: Container[str] = ()  # as its file declares them, without indices
        self.parameters: dict[str, str] = {}  # the model's name for each of its own
        self.lists: dict[str, list[str]] = {}  # the items of each list of parameters
        self.faulty: set[str] = set()  # their uses raise nothing more


class Scope:
    """`renamed` puts other parents in place of the written ones, for `like`."""

    __slots__ = ("copy", "indices", "names", "renamed")

    def __init__(
        self, copy: Copy, indices: Mapping[str, int] = {}, renamed: Mapping[str, str] | None = None
    ) -> None:
        self.copy, self.names, self.indices, self.renamed = copy, copy.names, indices, renamed

    @property
    def context(self) -> str:
        """Ends a message, to say which member is at fault."""
        places = [f"in {self.copy.prefix[:-1]}"] if self.copy.prefix else []
        if self.indices:
            places.append("at " + ", ".join([f"{name} = {n}" for name, n in self.indices.items()]))
        return f" ({', '.join(places)})" if places else ""

    def report(self, fault: Abandoned) -> None:
        self.copy.source.report(fault, self.context)

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return self.copy.source.each(work, items, self.report)

    def parameter(self, name: str, at: Site) -> Parameter:
        if (own := self.copy.parameters.get(name)) is None:
            raise Abandoned  # its own fault has been reported
        return Parameter(own, at)

    def listed(self, reference: Reference, many: bool) -> list[Formula] | None:
        """The parameters that a reference names, or None if it names none."""
        items = self.items(reference, many)
        return None if items is None else [self.parameter(item, reference.at) for item in items]

    def items(self, reference: Reference, many: bool) -> list[str] | None:
        """The same by the names that this file has for them."""
        copy, base = self.copy, reference.base
        if base in copy.parameters and not any(piece.indices for piece in reference.pieces):
            return [base]
        if base not in copy.lists:
            return None
        if not any(piece.indices for piece in reference.pieces):
            items = copy.lists[base]
            if not many:
                hint = (
                    f"name one item, such as {items[0]}, or write `sum({base})`" if items else None
                )
                raise Fault("misplaced", f"`{base}` is a list of parameters", reference.at, hint)
        else:
            items = self.paths(reference, "", many, spreads=False)
        for item in items:
            if item not in copy.parameters and base not in copy.faulty:
                message, hint = f"there is no parameter `{item}`", members_text(copy.lists[base])
                if item in copy.lists[base]:
                    message = f"`{item}` has no value yet: an item can only use those before it"
                    raise Fault("cycle", message, reference.at)
                raise Fault("unknown-name", message, reference.at, hint and f"there are {hint}")
        return items

    def is_constant(self, leaves: Iterable[Leaf]) -> bool:
        """Whether these written leaves are all parameters and indices."""
        for leaf in leaves:
            if isinstance(leaf, Reference) and self.listed(leaf, True) is None:
                return False
            if isinstance(leaf, Truth | Tally):
                return False
        return True

    def constant(self, formula: Formula) -> Formula:
        """The ground form of arithmetic over numbers, parameters and indices."""
        return self.grounded(formula, self.no_node)

    def no_node(self, leaf: Formula, _: bool = False) -> NoReturn:
        if not isinstance(leaf, Reference):
            raise Fault(
                "misplaced", "only numbers and parameters fit here, and not an event", leaf.at
            )
        name = leaf.base
        if name in self.copy.node_names or self.names.has(self.copy.prefix + name):
            message = f"`{name}` is a node, and only numbers and parameters fit here"
            raise Fault("misplaced", message, leaf.at)
        raise self.unknown("parameter", self.copy.prefix + name, leaf.at)

    def grounded(
        self, formula: Formula, other: Callable[[Formula, bool], list[Formula]]
    ) -> Formula:
        """`other` grounds a leaf that is no parameter; with its flag, as any number of terms."""
        return self._spread(formula, other, False)[0]

    def _spread(
        self, formula: Formula, other: Callable[[Formula, bool], list[Formula]], many: bool
    ) -> list[Formula]:
        match formula:
            case Number():
                return [formula]
            case Parameter(name, at):
                own = self.parameter(name, at)
                return [formula if own.name == name else own]
            case Index(name, at):
                return [Number(Decimal(self.indices[name]), at)]
            case Chain() | Call() if not formula.leaves:
                return [formula]
            case Chain(operands, signs, at):
                found = self.each(lambda x: self._spread(x, other, False)[0], operands)
                return [Chain(tuple(found), signs, at)]
            case Call("midpoint", (operand,), at):
                return [
                    Chain((at_midpoints(x),), "", at) for x in self._spread(operand, other, many)
                ]
            case Call(function, operands, at):
                spreads = function == "sum" or OPERATIONS[function].arity is None
                groups = self.each(lambda x: self._spread(x, other, spreads), operands)
                found = [operand for group in groups for operand in group]
                if function == "sum":
                    return [total(found, at)]
                if not found:
                    raise Fault("arguments", f"{at.quote} has no value: its range is empty", at)
                return [Call(function, tuple(found), at)]
            case Reference() if (items := self.listed(formula, many)) is not None:
                return items
        return other(formula, many)

    def fix(self, formulas: Iterable[Formula]) -> None:
        """Note that the shape of the model depends on these ground formulas."""
        self.names.structural |= parameters_in(formulas)

    def structural(self, formula: Formula) -> Decimal:
        """A number on which the shape of the model depends."""
        if type(formula) is Number and formula.value.is_infinite():
            return formula.value
        self.fix([ground := self.constant(formula)])
        return self.names.parameters.number(ground)

    def _whole(self, formula: Formula) -> int:
        match formula:  # `X[i - 1]` in decimals would take half the time of a long repeat
            case Index(name):
                return self.indices[name]
            case Chain((Index(name), Number(text=step)), "+" | "-") if step == "1":
                return self.indices[name] + int(formula.signs + step)
        value = self.structural(formula)
        if abs(value) >= _LARGEST_INDEX:
            raise Fault("too-large", f"an index is below {_LARGEST_INDEX:.0e}", formula.at)
        if value != (whole := round(value)) and abs(value - whole) > 1e-30:
            message = f"an index is a whole number, not {float(value):.10g}"
            raise Fault("index", message, formula.at)
        return whole

    def range(self, span: Formula | Range) -> Sequence[int]:
        if not isinstance(span, Range):
            return (self._whole(span),)
        first, last, step = self._whole(span.first), self._whole(span.last), 1
        if span.step and (step := self._whole(span.step)) < 1:
            raise Fault("range", "a step is above 0", span.step.at)
        return _bounded(range(first, last + 1, step), 1, span.at)

    def members(self, head: Head) -> "list[tuple[str, Scope]]":
        """The names that a statement declares, each with the scope in which its indices count."""
        found = [(head.name if not head.pieces else "", self)]
        for place, (name, indices) in enumerate(head.pieces):
            found = [(text + "." * bool(place) + name, scope) for text, scope in found]
            for axis, (counter, span) in enumerate(indices):
                before, after = "," if axis else "[", "]" * (axis == len(indices) - 1)
                outer, found = found, []
                for done, (text, scope) in enumerate(outer):
                    numbers = scope.range(span)
                    _bounded(numbers, len(outer) - done, head.at, len(found))
                    for n in numbers:
                        own = scope.with_index(counter.text, n) if counter else scope
                        found.append((f"{text}{before}{n}{after}", own))
        return found

    def with_index(self, counter: str, number: int) -> "Scope":
        return Scope(self.copy, {**self.indices, counter: number})

    def paths(
        self, reference: Reference, prefix: str, many: bool, spreads: bool = True
    ) -> list[str]:
        """The names that a reference spells. With `many`, a repeat stands for its members."""
        found, names = [prefix], self.names
        if many and spreads and reference.pieces[1:]:  # a node `X.a` comes before `X[1].a`
            exact = self.paths(reference, prefix, many, spreads=False)
            if all(map(names.find, exact)):
                return exact
        for place, (name, indices) in enumerate(reference.pieces):
            found = [path + "." * bool(place) + name for path in found]
            if indices:
                if not many and any(isinstance(index, Range) for index in indices):
                    hint = "a range fits in `given`, noisy gates, any, all, count, sum, min and max"
                    raise Fault(
                        "misplaced", "one node is needed here, not a range", reference.at, hint
                    )
                for axis, index in enumerate(indices):
                    numbers = _bounded(self.range(index), len(found), reference.at)
                    before, after = "," if axis else "[", "]" * (axis == len(indices) - 1)
                    found = [f"{path}{before}{n}{after}" for path, n in product(found, numbers)]
            elif many and spreads:
                is_last = place == len(reference.pieces) - 1
                found = [member for path in found for member in names.spread(path, is_last)]
        return found

    def nodes(self, reference: Reference, many: bool = True, kind: str = "node") -> list[str]:
        """The nodes that a reference names. Their states are known."""
        names, prefix, pieces = self.names, self.copy.prefix, reference.pieces
        name, indices = pieces[0]
        if len(pieces) == len(indices) == 1 and not isinstance(indices[0], Range):
            name, indices = f"{name}[{self._whole(indices[0])}]", ()
        if len(pieces) == 1 and not indices and prefix + name in names.domains:
            found = [prefix + name]
        else:
            found = [
                self._node(name, kind, reference.at) for name in self.paths(reference, prefix, many)
            ]
            if not found and self._is_faulty(reference.base):
                raise Abandoned
            if waiting := [name for name in found if name in names.waiting]:
                raise Waiting(waiting)
        if self.renamed:
            found = [self.renamed.get(name, name) for name in found]
        for name in found:
            if names.domains[name].kind is Kind.UTILITY:
                hint = f"use the nodes that `{name}` depends on; `E({name})` asks for its mean"
                raise Fault(
                    "utility", f"nothing can depend on the utility `{name}`", reference.at, hint
                )
        return found

    def _node(self, name: str, kind: str, at: Site) -> str:
        if (found := self.names.find(name)) is not None:
            return found
        if name.removeprefix(self.copy.prefix) in self.copy.parameters:
            raise Fault("misplaced", f"`{at.text}` is a parameter, not a node", at)
        raise self.unknown(kind, name, at)

    def _is_faulty(self, local: str) -> bool:
        base = INDICES.sub("", local)
        return not self.copy.faulty.isdisjoint([local, base, base.partition(".")[0]])

    def unknown(self, kind: str, name: str, at: Site) -> Abandoned:
        names, copy = self.names, self.copy
        local = name.removeprefix(copy.prefix)
        if self._is_faulty(local) or names.is_faulty(name) or name in names.aliases:
            return Abandoned()
        return _unknown_name(copy, kind, name, at)


def _bounded(numbers: Sequence[int], times: int, at: Site, more: int = 0) -> Sequence[int]:
    if (count := len(numbers) * times + more) > MAX_NODES:
        message = f"this range has {count:,} members, and the limit is {MAX_NODES:,}"
        raise Fault("too-large", message, at)
    return numbers


def _unknown_name(copy: Copy, kind: str, name: str, at: Site) -> Fault:
    names, prefix, local = copy.names, copy.prefix, name.removeprefix(copy.prefix)
    fault = Fault("unknown-name", f"there is no {kind} `{shortened(local)}`", at)
    if at.source.has(fault):
        return fault
    repeat, members = _nearest_repeat(names, name)
    members = [member.removeprefix(prefix) for member in members]
    if members and repeat == name:
        message = f"`{local}` is a repeat, and one node is needed here"
        hint = f"name a member, such as {members[0]}, or use `sum`, `count`, `any` or `all`"
        return Fault("misplaced", message, at, hint)
    own = (n.removeprefix(prefix) for n in names.known() if n.startswith(prefix))
    if members:
        fault.help = f"there are {members_text(members)}"
    elif (match := nearest(local, [*copy.parameters, *own])) and match != local:
        fault.help = f"did you mean `{match}`?"
    elif "parameter" in kind:
        fault.help = f"declare a parameter with a line such as `param {shortened(local)} = 0.5`"
    return fault


def _nearest_repeat(names: Names, name: str) -> tuple[str, list[str]]:
    """The repeat, with its members, for which an unknown name lacks the right index."""
    for found in INDICES.finditer(name):
        members = names.members.get(repeat := name[: found.start()], {})
        if members and name[: found.end()] not in members:
            return repeat, list(members)
    paths = [""]
    for piece in name.split("."):
        paths = [
            own for path in paths for own in names.spread(path + "." * bool(path) + piece, False)
        ]
    return name, [path for path in paths if path != name and names.find(path)]
