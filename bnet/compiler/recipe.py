"""A model's text with its parameter values, from which the network can be built again."""

from collections.abc import Iterator, Mapping
from copy import copy
from decimal import Decimal, localcontext
from functools import cached_property
from typing import Any

import numpy as np

from bnet.compiler.arithmetic import CONTEXT
from bnet.compiler.compilation import Compilation
from bnet.compiler.declarations import Members
from bnet.compiler.nodes import NodeBuilder
from bnet.compiler.values import decimal_value
from bnet.diagnostics import listing, nearest
from bnet.errors import BnetError, QueryError
from bnet.model import Array, Network
from bnet.syntax.parsing import parse
from bnet.syntax.shortcut import Shortcut
from bnet.syntax.source import Abandoned, Source
from bnet.syntax.tree import Operation, Program, Rows, name_of

# A difference over this share of a value, taken with over 100 digits, is exact as a float.
_STEP = Decimal("1e-30")


class TextRecipe:
    def __init__(self, text: str, file: str | None, overrides: Mapping[str, Decimal]) -> None:
        self.text, self.file, self.overrides = text, file, dict(overrides)
        self._parsed: tuple[Program, Shortcut] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return TextRecipe, (self.text, self.file, self.overrides)

    def compile(self) -> Compilation:
        """The shortcut's trees hold no places, so faulty nodes are parsed again without it."""
        parsed = self._parsed
        careful: set[int] = set()
        with localcontext(CONTEXT):
            while True:
                source = Source(self.text, self.file)
                if parsed is None:
                    shortcut = Shortcut(source.text)
                    parsed = parse(source, shortcut, careful), shortcut
                self._check_names(parsed[0])
                compilation = Compilation(source, *parsed, self.overrides)
                if compilation.failed <= careful:
                    break
                careful |= compilation.failed
                parsed = None
        if parsed[0].parameters and not source.faults:
            self._parsed = parsed
        return compilation

    def _check_names(self, program: Program) -> None:
        known = [parameter.name.text for parameter in program.parameters]
        for name in self.overrides.keys() - known - program.unreadable:
            match = nearest(name, known)
            others = f"the parameters are {listing(known)}" if known else "this model has none"
            hint = f"did you mean `{match}`?" if match else others
            raise QueryError(f"there is no parameter `{name}`", help=hint)

    def network(self) -> Network:
        try:
            return self.compile().network(self)
        except BnetError as error:
            if not self.overrides or isinstance(error, QueryError):
                raise
            values = listing(f"{name} = {float(v):.10g}" for name, v in self.overrides.items())
            faults = [d._replace(message=f"{d.message}, with {values}") for d in error.diagnostics]
            raise type(error)(faults) from None

    def with_values(self, values: Mapping[str, float | str]) -> "TextRecipe":
        changed = {name: decimal_value(value, name) for name, value in values.items()}
        recipe = TextRecipe(self.text, self.file, self.overrides | changed)
        recipe._parsed = self._parsed
        return recipe

    def build(self, values: Mapping[str, float | str]) -> Network:
        return self.with_values(values).network()

    @cached_property
    def _compilation(self) -> Compilation:
        return self.compile()

    @property
    def structural(self) -> frozenset[str]:
        return self._compilation.structural

    @cached_property
    def _users(self) -> dict[str, list[Members]]:
        """By name, the declarations whose rows mention it."""
        users: dict[str, list[Members]] = {}
        for members in self._compilation.members:
            if isinstance(body := members.declaration.body, Rows):
                cells = [cell for row in body.rows for cell in row.cells]
                for name in set(_names_in(cells)):
                    users.setdefault(name, []).append(members)
        return users

    def tangents(self, parameter: str) -> Mapping[str, Array]:
        value = self._compilation.scope.parameters[parameter]
        with localcontext(CONTEXT):
            step = _STEP * (abs(value) or _STEP)
            above, below = (self._exact_rows(parameter, value + s) for s in (step, -step))
            if above is None or below is None:
                raise QueryError(f"the model has no derivative at {parameter} = {float(value):g}")
            slopes: dict[tuple[int, int], Array] = {}  # the members of a repeat share their rows
            for name, rows in above.items():
                if (key := (id(rows), id(below[name]))) not in slopes:
                    slopes[key] = np.array((rows - below[name]) / (2 * step), dtype=float)
        return {name: slopes[id(rows), id(below[name])] for name, rows in above.items()}

    def _exact_rows(self, parameter: str, value: Decimal) -> dict[str, Any] | None:
        compilation = self._compilation
        scope = copy(compilation.scope)
        scope.source = copy(scope.source)
        scope.source.faults, scope.faulty = {}, set()
        scope.parameters, scope.structural = dict(scope.parameters), set()
        moved = compilation.parameters.moved_by(parameter)
        compilation.parameters.evaluate(scope, self.overrides | {parameter: value}, moved)
        builder = NodeBuilder(scope, compilation.shortcut, exact=True)
        users = {id(m): m for name in moved for m in self._users.get(name, ())}
        try:
            rows = {name: built[1] for m in users.values() for name, built in builder.build(m)}
        except Abandoned:
            return None
        return None if scope.source.faults else rows


def _names_in(expressions: Any) -> Iterator[str]:
    for expression in expressions:
        if isinstance(expression, Operation):
            yield from _names_in(expression.operands)
        elif (name := name_of(expression)) is not None:
            yield name
