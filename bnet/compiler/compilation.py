"""The whole way from a text to a network: parse, resolve, expand, evaluate."""

import math
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal, localcontext
from functools import cached_property

from bnet.compiler.definitions import Test
from bnet.compiler.expansion import Expansion
from bnet.compiler.parts import Loader
from bnet.compiler.questions import Asker
from bnet.diagnostics import listing, nearest
from bnet.errors import ModelError, QueryError
from bnet.model import Decision, Expectation, Network, Prior, Recipe
from bnet.numbers.decimals import CONTEXT
from bnet.numbers.formulas import parameters_in
from bnet.numbers.parameters import Parameters
from bnet.numbers.row_forms import Named, checked_values
from bnet.syntax.source import Abandoned, Fault


class Compilation:
    """`parts` holds the texts of the parts. Without `bulk`, plain numbers are formulas too."""

    def __init__(
        self,
        text: str,
        file: str | None,
        folder: str | None,
        parts: dict[str, str],
        overrides: Mapping[str, Decimal],
        bulk: bool = True,
        spreads: bool = True,
    ) -> None:
        with localcontext(CONTEXT):
            self.loader = Loader(parts, bulk)
            self.module = self.loader.host(text, file, folder)
            self.expansion = Expansion(self.module, overrides, spreads)
            self.parameters = self.expansion.names.parameters
            self.nodes = self.expansion.nodes()
            priors = self.expansion.declarer.parameters.priors
            self.uncertain = [name for name in priors if name not in overrides]
            with suppress(Abandoned):
                self.module.source.each(lambda n: self.prior(n, self.parameters), self.uncertain)
            self.expectations = [] if overrides else self._expectations()

    @cached_property
    def public(self) -> list[str]:
        """The parameters that can be set, in the order of the text."""
        origins = self.expansion.declarer.parameters.public
        return sorted(
            origins, key=lambda name: math.inf if (at := origins[name].statement) is None else at
        )

    @cached_property
    def structural(self) -> frozenset[str]:
        behind = self.parameters.behind(self.expansion.names.structural)
        return frozenset(behind).intersection(self.public)

    @cached_property
    def users(self) -> dict[str, list[str]]:
        """By parameter, the nodes whose cells mention it."""
        users: dict[str, list[str]] = {}
        for name in self.expansion.plans:
            for parameter in self.expansion.parameters_of(name):
                users.setdefault(parameter, []).append(name)
        return users

    def prior(self, name: str, parameters: Parameters) -> Prior:
        row = self.expansion.declarer.parameters.priors[name]
        assert isinstance(row.shape, Named)
        arguments = checked_values(row, 0, parameters, parameters.lookup)
        uses = frozenset(parameters.behind(parameters_in(row.cells)))
        return Prior(row.shape.family, dict(zip(row.shape.labels, arguments)), uses=uses)

    def _expectations(self) -> list[Expectation]:
        asker = Asker(self.expansion.scope)

        def expectation(test: Test) -> Expectation:
            scope, tolerance = asker.scope, None
            questions = scope.each(asker.question, test.queries.values())
            sides = [asker.calculation(side, test.queries) for side in test.sides]
            if test.within:
                tolerance = float(self.parameters.number(scope.constant(test.within)))
                if tolerance < 0:
                    raise Fault("expect", "a tolerance is 0 or more", test.within.at)
            place = test.at.source.diagnostic(Fault("expect", "", test.at))
            asked = dict(zip(test.queries, questions))
            return Expectation(tuple(sides), asked, tolerance, test.at.text, place)

        with suppress(Abandoned):
            return asker.scope.each(expectation, self.module.tests)
        return []

    def check_names(self, overrides: Mapping[str, Decimal]) -> None:
        known = self.public
        for name in sorted(overrides.keys() - known) if not self.loader.has_faults() else ():
            match = nearest(name, known)
            others = f"the parameters are {listing(known)}" if known else "this model has none"
            hint = f"did you mean `{match}`?" if match else others
            if name in self.parameters.values:
                hint = "a `use` line decides its value; set what that line gives it"
            raise QueryError(f"there is no parameter `{name}`", help=hint)

    def network(self, recipe: Recipe) -> Network:
        """The network, or an error that holds every fault."""
        module, values = self.module, self.parameters.values
        if not (self.loader.has_faults() or self.expansion.failed):
            self._report_disorder()
            if not self.loader.has_faults():
                try:
                    return Network(
                        self.nodes,
                        title=module.title,
                        description=module.description,
                        parameters={name: float(values[name]) for name in self.public},
                        expectations=self.expectations,
                        recipe=recipe,
                    )
                except ModelError:
                    self.expansion.report_cycles()
                    if not self.loader.has_faults():
                        raise
        self.expansion.report_cycles()
        raise self.loader.error()

    def _report_disorder(self) -> None:
        if sum(type(node.distribution) is Decision for node in self.nodes) > 1:
            from bnet.model.influence import faults

            for name, message, hint in faults({node.name: node for node in self.nodes}):
                at = self.expansion.entries[name].definition.head.at
                at.source.report(Fault("decision", message, at, hint))
