"""Builds again just the nodes that some parameters move: for new values, and for derivatives."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from decimal import Decimal, localcontext
from functools import cached_property
from typing import Any

import numpy as np

from bnet.compiler.arithmetic import CONTEXT
from bnet.compiler.compilation import Compilation
from bnet.compiler.declarations import Members
from bnet.compiler.nodes import NodeBuilder
from bnet.compiler.scope import Scope
from bnet.errors import QueryError
from bnet.model import Array
from bnet.syntax.source import Abandoned
from bnet.syntax.tree import Expression, Operation, Rows, name_of

# A difference over this share of a value, taken with over 100 digits, is exact as a float.
_STEP = Decimal("1e-30")
_KINK = Decimal("1e-12")  # how much the slopes on either side may differ

Values = Mapping[str, Decimal]


class Variations:
    """No parameter that is varied here may be structural."""

    def __init__(self, compilation: Compilation) -> None:
        self.compilation = compilation

    @cached_property
    def _users(self) -> dict[str, list[Members]]:
        """By name, the declarations whose rows mention it."""
        users: dict[str, list[Members]] = {}
        for members in self.compilation.members:
            if isinstance(body := members.declaration.body, Rows):
                for name in set(_names_in(cell for row in body.rows for cell in row.cells)):
                    users.setdefault(name, []).append(members)
        return users

    def _scope(self, overrides: Values) -> Scope:
        scope, parameters = copy(self.compilation.scope), self.compilation.parameters
        scope.source = copy(scope.source)
        scope.source.faults, scope.faulty = {}, set()
        scope.parameters, scope.structural = ChainMap({}, scope.parameters), set()
        parameters.evaluate(scope, overrides, parameters.moved_by(overrides))
        return scope

    def rebuilt(
        self, overrides: Values, changed: Iterable[str], exact: bool = False
    ) -> tuple[Values, dict[str, Any]] | None:
        """The parameters, and the distributions that the changed ones move; None on a fault."""
        moved = self.compilation.parameters.moved_by(changed)
        users = {id(m): m for name in moved for m in self._users.get(name, ())}
        with localcontext(CONTEXT):
            scope = self._scope(overrides)
            builder = NodeBuilder(scope, self.compilation.shortcut, exact)
            try:
                built = {name: own for m in users.values() for name, (_, own) in builder.build(m)}
            except Abandoned:
                return None
        return None if scope.source.faults else (scope.parameters, built)

    def tangents(self, overrides: Values, parameter: str) -> dict[str, Array]:
        with localcontext(CONTEXT):
            value = self._scope(overrides).parameters[parameter]
            step = _STEP * (abs(value) or _STEP)
            sides = [
                self.rebuilt({**overrides, parameter: near}, [parameter], exact=True)
                for near in (value - step, value, value + step)
            ]
            refusal = QueryError(f"the model is not smooth at {parameter} = {float(value):g}")
            built = [side[1] for side in sides if side]
            if len(built) < 3:
                raise refusal
            slopes = {}  # the members of a repeat share their rows
            for name, rows in built[1].items():
                if id(rows) not in slopes:
                    below, above = rows - built[0][name], built[2][name] - rows
                    if np.any(abs(above - below) > _KINK * (abs(above) + abs(below) + step)):
                        raise refusal
                    slopes[id(rows)] = np.array((above + below) / (2 * step), float)
        return {name: slopes[id(rows)] for name, rows in built[1].items()}


def _names_in(expressions: Iterable[Expression]) -> Iterator[str]:
    for expression in expressions:
        if isinstance(expression, Operation):
            yield from _names_in(expression.operands)
        elif (name := name_of(expression)) is not None:
            yield name
