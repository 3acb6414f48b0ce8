"""Nodes for the numbers that a question asks about: an expression's, or a utility's."""

from decimal import Decimal
from typing import Any

import numpy as np

from bnet.compiler.computed import defined
from bnet.compiler.events import Grounder
from bnet.compiler.expressions import ExpressionResolver
from bnet.compiler.intervals.bands import line_in_one, skipped, spread_in, written_out
from bnet.compiler.intervals.forms import tabulated
from bnet.compiler.scope import Scope
from bnet.limits import MAX_STATES
from bnet.model import Computed, Gaussian, Helper, Node, Utility
from bnet.numbers.decimals import distinct_texts
from bnet.numbers.domains import GAUSSIAN, Domain
from bnet.numbers.formulas import Formula, Value, at_midpoints, nodes_in
from bnet.numbers.table_formulas import Plan
from bnet.numbers.table_rows import Evaluation
from bnet.syntax.parser import parse_alone
from bnet.syntax.source import Fault, Site, Source


def node_for(scope: Scope, name: str, formula: Formula) -> tuple[Node, Domain]:
    """The node that equals a ground formula."""
    if isinstance(formula, Value) and isinstance(
        own := getattr(formula.node, "recipe", None), Node
    ):
        return own._replace(name=name), scope.names.domains[formula.node]
    scope.fix([formula])
    domain, parents, content, _ = defined(scope, "Total", None, [], formula, formula.at)
    if isinstance(content, Plan):
        content = Evaluation(scope.names.parameters).distribution(content)
    return Node(name, domain.states, tuple(parents), content), domain


def _hidden(scope: Scope, node: Node, domain: Domain) -> Helper:
    helper = scope.names.helper(node.name, node, node.states)
    scope.names.domains[helper] = domain
    return helper


def quantity(scope: Scope, formula: Formula) -> tuple[str, tuple[Any, ...]]:
    """The node whose quantiles give those of a ground formula, and how: see `TailQuestion`."""
    names, at = scope.names, formula.at
    line: tuple[Any, ...]
    if found := line_in_one(scope, formula):
        name, line = found[0], (*found[1:], skipped(scope, formula))
    elif isinstance(formula, Value) and not formula.is_midpoint:
        name, line = formula.node, ()
    else:
        name, line = _hidden(scope, *node_for(scope, at.text, formula)), ()
    if (domain := names.domains[name]).size and domain.marks is None:
        domain.numbers(name, at)  # says what is missing
    # A named distribution gives the values inside intervals too, and not just their chances.
    for read in [name] if found else nodes_in([domain.formula or formula]):
        if names.domains[names.meet(read)].ends:
            names.structural |= names.parameters_of(read)
    return name, line


def utility_as_number(scope: Scope, value: Value, utility: Utility) -> Formula:
    """A hidden node; or its formula, if that spreads intervals and so has no states of its own."""
    name, at = value.node, value.at
    scope.names.structural |= scope.names.parameters_of(name)
    if not utility.text:
        return Value(_hidden(scope, *_of_table(name, utility, at)), at, value.is_midpoint)
    resolver = ExpressionResolver(source := Source(utility.text, f"<{name}>"), ())
    try:
        written = resolver.formula(parse_alone(source, "arguments")[0])
        formula = Grounder(scope, asks=True).formula(written)
        if spread_in(scope, written_out(scope, formula)):
            return at_midpoints(formula) if value.is_midpoint else formula
        return Value(_hidden(scope, *node_for(scope, name, formula)), at, value.is_midpoint)
    except Fault as fault:
        message = f"the utility `{name}` has no distribution here: {fault.message}"
        raise Fault(fault.code, message, at, fault.help) from None


def _of_table(name: str, utility: Utility, at: Site) -> tuple[Node, Domain]:
    """A table has one term, and one more for each Gaussian node in its cells."""
    columns = {term.times: term.values.ravel() for term in utility.terms}
    axes, shape = tuple(map(str, utility.terms[0].axes)), utility.terms[0].values.shape
    plain = columns.pop(None, np.zeros(shape).ravel())
    if inputs := [node for node in columns if node]:
        rows = np.column_stack([plain, *columns.values(), 0 * plain])
        return Node(name, (), (*axes, *inputs), Gaussian(inputs, rows)), GAUSSIAN
    values, codes = np.unique(plain + 0.0, return_inverse=True)
    if len(values) > MAX_STATES:
        message = f"`{name}` takes {len(values):,} values, and a node has at most {MAX_STATES:,}"
        raise Fault("too-large", message, at)
    marks = [Decimal(repr(value)) for value in values.tolist()]
    domain = Domain(tuple(distinct_texts(marks)), marks=marks)
    function = tabulated(axes, codes.reshape(shape), domain.size)
    return Node(name, domain.states, axes, Computed(function)), domain
