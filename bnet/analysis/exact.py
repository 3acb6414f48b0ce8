"""Answers as fractions, in exact arithmetic from the numbers as they were written."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bnet.analysis.targets import Target, read_target
from bnet.errors import QueryError
from bnet.inference import (
    Scenario,
    fraction_expectation,
    fraction_joint,
    fraction_marginals,
    fraction_split,
)
from bnet.model import Kind, MeanQuestion, Network, Node, NoisyMax, Table, TailQuestion
from bnet.syntax.spelling import quoted

Fractions: TypeAlias = NDArray[Any]


def written_rows(network: Network, case: Scenario) -> Callable[[str], Fractions]:
    """Gives a node's rows as fractions. `network` is the model as it was loaded."""
    origins = getattr(case.original, "origins", {})  # of a twin network

    @cache
    def rows_of(name: str) -> Fractions:
        node, own = case.network.nodes[name], network.nodes.get(name)
        if (origin := origins.get(name)) and network.recipe:
            return np.asarray(origin.of(network.recipe.fractions(origin.node)))
        if network.recipe and own and own.distribution is node.distribution:
            return network.recipe.fractions(name)
        return _decimal_rows(node)

    return rows_of


def _decimal_rows(node: Node) -> Fractions:
    """A float holds a decimal of up to 15 digits without loss, so that one can be read back."""
    if not isinstance(node.distribution, Table | NoisyMax):
        raise QueryError(f"`{node.name}` has no table, so it has no fractions")
    rows = []
    for number, floats in enumerate(node.distribution.rows.tolist(), 1):
        rows.append(row := [Fraction(f"{cell:.15g}") for cell in floats])
        if sum(row) != 1 or list(map(float, row)) != floats:
            raise QueryError(
                f"row {number} of `{node.name}` is rounded, so it has no exact fractions",
                help="a .bn file can hold a cell such as 1/3",
            )
    return np.array(rows, object)


def exact_marginals(
    network: Network, case: Scenario, names: Sequence[str]
) -> dict[str, dict[str, Fraction]]:
    found, nodes = fraction_marginals(case, names, written_rows(network, case)), case.network.nodes
    return {name: dict(zip(nodes[name].states, found[name])) for name in names}


def exact_joint(network: Network, case: Scenario, names: Sequence[str]) -> Fractions:
    """The joint posterior, with an axis for each node."""
    weights = fraction_joint(case, names, written_rows(network, case))
    return np.array(normalised(weights.ravel().tolist()), object).reshape(weights.shape)


def exact_answer(network: Network, case: Scenario, target: Target | None) -> Fraction:
    if target is None:
        utilities = [quoted(n) for n, node in network.nodes.items() if node.kind is Kind.UTILITY]
        target = f"E({' + '.join(utilities)})"
    (text, question), rows_of = read_target(network, target, True), written_rows(network, case)
    if isinstance(question, MeanQuestion):
        return Fraction(fraction_expectation(case, question.terms, rows_of))
    if isinstance(question, TailQuestion):
        raise QueryError(f"`{text}` is not worked out as a fraction", help="leave `fractions` out")
    return normalised(fraction_split(case, question.event, rows_of))[0]


def normalised(weights: Sequence[Fraction]) -> list[Fraction]:
    total = sum(weights)
    return [Fraction(weight) / total for weight in weights]
