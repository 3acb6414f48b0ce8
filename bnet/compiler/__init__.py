"""The text of a `.bn` file comes in, and a `Network` goes out; or an error with every fault.

1. `resolve` and `expressions` decide what each part of the syntax tree is, and give `definitions`.
   `parts` does that once for each file that is used.
2. `declarations` names every parameter and node, of each repeat and each copy of a part.
3. `expansion` gives each node its parents and its distribution, through `tables`, `events`,
   `computed` and `terms`. A formula is ground once it names only single parameters and nodes.
4. `bnet.numbers` works out the cells. The network's `recipe` can do so again, for other values.

Questions and findings go the same way, with the names of a finished network.

>>> network = compile_text("param p = 1/4\\nnode Coin[1..2] (heads, tails) ~ p, rest")
>>> network.nodes["Coin[2]"].distribution.rows.tolist()
[[0.25, 0.75]]
>>> compile_event(network, "Coin[1] != heads")
In(node='Coin[1]', states=frozenset({1}))
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from decimal import Decimal, localcontext
from typing import TYPE_CHECKING, Any

from bnet.compiler.events import Grounder, joined
from bnet.compiler.expressions import ExpressionResolver
from bnet.compiler.queries import QuestionResolver
from bnet.compiler.questions import Asker, NetworkNames, QuestionGrounder
from bnet.compiler.recipe import TextRecipe
from bnet.compiler.scope import Copy, Scope
from bnet.compiler.values import decimal_values, evaluate_number
from bnet.errors import BnetError, EvidenceError, QueryError, note
from bnet.model import (
    AnyQuestion,
    Computed,
    Event,
    Helper,
    MeanQuestion,
    Network,
    Node,
    Utility,
    member_of,
    mentioned,
)
from bnet.numbers.decimals import CONTEXT, meant
from bnet.numbers.domains import Domain
from bnet.numbers.formulas import Number, Value, nodes_in
from bnet.numbers.parameters import Parameters
from bnet.syntax.parser import parse_alone
from bnet.syntax.source import Abandoned, Fault, Source
from bnet.syntax.tree import Place, covering

if TYPE_CHECKING:
    from bnet.numbers.calculations import Calculation

__all__ = [
    "compile_calculation",
    "compile_event",
    "compile_expression",
    "compile_question",
    "compile_text",
    "evaluate_number",
    "with_findings",
    "with_helpers",
]


def compile_text(
    text: str,
    file: str | None = None,
    params: Mapping[str, float | str] | None = None,
    folder: "str | os.PathLike[str] | None" = None,
) -> Network:
    """`folder` is where `use` looks for parts; by default, the file's own."""
    overrides = decimal_values(params) if params else {}
    recipe = TextRecipe(text, file, overrides, None if folder is None else os.path.abspath(folder))
    network = recipe.network()
    for message in recipe.notes:
        note(message)
    return network


def compile_calculation(network: Network, text: str) -> "Calculation":
    """Arithmetic on questions. Those stay text, to be compiled one by one."""
    with _asking(network, source := Source(text, "<question>"), QueryError) as (inner, scope):
        formula = (resolver := QuestionResolver(inner)).asking(parse_alone(source, "question"))
        return Asker(scope).calculation(formula, resolver.queries)


def compile_question(
    network: Network, text: str, exact: bool = False, apart: bool = False
) -> AnyQuestion:
    """One question. With `exact`, the values of a mean's terms are Fractions.

    `apart` allows more terms than could be asked in one query.
    """

    def fractions(utility: str) -> Any:
        if isinstance(network.recipe, TextRecipe):
            return network.recipe.fractions(utility)
        raise QueryError(f"exact fractions come from a .bn file's text, and `{utility}` has none")

    with _asking(network, source := Source(text, "<question>"), QueryError) as (inner, scope):
        formula = (resolver := QuestionResolver(inner)).asking(parse_alone(source, "question"))
        if not isinstance(formula, Value):
            hint = "`query`, `table` and `sweep` take arithmetic; in Python, call bnet.ask"
            raise Fault("misplaced", "one question fits here, without arithmetic", formula.at, hint)
        scope.names.asks_apart = apart
        question = Asker(scope, fractions if exact else None).question(
            resolver.queries[formula.node]
        )
    if isinstance(question, MeanQuestion) and question.given:
        known = with_findings(network, [own.event for own in question.given if not own.world])
        if known is not network:
            return compile_question(known, text, exact, apart)
    return question._replace(parameters=question.parameters & network.parameters.keys())


def compile_event(network: Network, text: str) -> Event:
    """Any event, as in a finding. A comma means `and`."""
    with _asking(network, source := Source(text, "<finding>"), EvidenceError) as (resolver, scope):
        conditions = resolver.each(resolver.condition, parse_alone(source, "arguments"))
        grounder = Grounder(scope)
        return grounder.settled(joined(True, scope.each(grounder.event, conditions)))


def compile_expression(network: Network, text: str) -> Node:
    """A node that equals an expression such as `A + B`, and has the text as its name."""
    with _asking(network, source := Source(text, "<question>"), QueryError) as (resolver, scope):
        first, *others = parse_alone(source, "arguments")
        if others:
            raise Fault("syntax", "one expression fits here", covering(tuple(others)))
        from bnet.compiler.quantities import node_for

        ground = QuestionGrounder(scope).formula(resolver.formula(first))
        return node_for(scope, text, ground)[0]


def with_helpers(network: Network, names: Iterable[str]) -> Network:
    """The network with the hidden nodes among these, which a question or a finding has brought."""
    if not (new := [n for n in names if isinstance(n, Helper) and n not in network.nodes]):
        return network
    from bnet.compiler.intervals.helpers import extended

    return network.extended(lambda model: extended(model, new))


def with_findings(network: Network, events: Iterable[Event]) -> Network:
    """With their helpers, and with utilities that heed what those say of values in intervals."""
    names, utilities = mentioned(*events), []
    read = {node for name in names if isinstance(name, Helper) for node in name.reads}
    network = with_helpers(network, names)
    for node in network.nodes.values() if read else ():
        if isinstance(old := node.distribution, Utility) and old.text and read & {*node.parents}:
            asked = compile_question(network, f"E({old.text})")
            assert isinstance(asked, MeanQuestion)
            if {*asked.nodes} - {name for term in old.terms for name in term.nodes}:
                parents, new = (*node.parents, *asked.nodes), Utility(asked.terms, old.text)
                utilities.append(
                    node._replace(parents=(*dict.fromkeys(parents),), distribution=new)
                )
    if not utilities:
        return network
    from bnet.compiler.intervals.helpers import extended

    return extended(
        network, [x for own in utilities for x in own.parents if type(x) is Helper], utilities
    )


@contextmanager
def _asking(
    network: Network, source: Source, error: type[BnetError]
) -> Iterator[tuple[ExpressionResolver, Scope]]:
    """Reads a text by the names of a finished network. Its faults are raised as one `error`."""
    try:
        with localcontext(CONTEXT):
            copy = Copy(_names(network, source), source)
            copy.parameters, copy.lists = network.derived(_parameter_names)
            yield ExpressionResolver(source, network.parameters), Scope(copy)
    except Abandoned as fault:
        source.report(fault)
        raise source.error(error) from None


def _names(network: Network, source: Source) -> NetworkNames:
    if isinstance(own := network.recipe, TextRecipe):
        return NetworkNames(
            network, own.parameters, own.domains, own.point_masses, own.parameters_of
        )
    parameters = Parameters({})
    for name, value in network.parameters.items():
        parameters.add(name, Number(meant(Decimal(repr(value))), source.site(Place(0, 0))))
    return NetworkNames(network, parameters, *network.derived(_computed), lambda _: set())


def _computed(network: Network) -> tuple[dict[str, Domain], set[str]]:
    """What a recipe would know: the formulas behind midpoints, and what may fall on an edge."""
    domains: dict[str, Domain] = {}
    computed = {name for name, node in network.nodes.items() if type(node.distribution) is Computed}
    names = NetworkNames(network, Parameters({}), domains, computed, lambda _: set())
    for node in map(network.nodes.__getitem__, network.order):
        if isinstance(own := node.distribution, Computed) and own.is_at_midpoints:
            from bnet.compiler.intervals.lowering import keep_formula

            scope = Scope(Copy(names, source := Source(own.text, f"<{node.name}>")))
            with suppress(Abandoned, BnetError):  # only a question that needs the node is refused
                written = ExpressionResolver(source, {}).formula(
                    parse_alone(source, "arguments")[0]
                )
                if {*nodes_in([formula := Grounder(scope).formula(written)])} <= {*node.parents}:
                    keep_formula(scope, domain := Domain(node.states, node.scale), formula)
                    domains[node.name] = domain
    return domains, computed


def _parameter_names(network: Network) -> tuple[dict[str, str], dict[str, list[str]]]:
    lists: dict[str, list[str]] = {}
    for name in network.parameters:
        if (member := member_of(name)) and member.repeat not in network.repeats:
            lists.setdefault(member.repeat, []).append(name)
    return {name: name for name in network.parameters}, lists
