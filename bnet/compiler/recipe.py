"""A model's text with its parameter values, from which its numbers can be worked out again."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal, localcontext
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from bnet.compiler.compilation import Compilation
from bnet.compiler.declarations import Origin
from bnet.compiler.definitions import Module
from bnet.compiler.expansion import Expansion
from bnet.compiler.values import decimal_values
from bnet.diagnostics import listing
from bnet.errors import BnetError, QueryError, note
from bnet.model import Array, Network, Prior, Variants
from bnet.numbers.arithmetic import Arithmetic
from bnet.numbers.decimals import CONTEXT
from bnet.numbers.domains import Domain
from bnet.numbers.parameters import Parameters
from bnet.numbers.row_forms import Named
from bnet.numbers.table_formulas import Plan, TableFormula, UtilityPlan, tables_of
from bnet.numbers.table_rows import Batch, Cut, Evaluation, Exact, Symbolic
from bnet.syntax.source import Abandoned, Fault, Site

T = TypeVar("T")

_MOST_CUT = 0.01


class TextRecipe:
    """`parts` has the text of each file that the model uses, by its real path.

    Those texts are kept, so that editing a part does not change a network that is loaded.
    """

    def __init__(
        self,
        text: str,
        file: str | None,
        overrides: Mapping[str, Decimal],
        folder: str | None = None,
        parts: Mapping[str, str] | None = None,
    ) -> None:
        self.text, self.file, self.overrides = text, file, dict(overrides)
        if folder is None and file is not None:
            folder = os.path.dirname(os.path.realpath(file))
        self.folder = folder and os.path.realpath(folder)
        self.parts = dict(parts or {})
        self.notes: list[str] = []

    def __reduce__(self) -> tuple[object, ...]:
        return TextRecipe, (self.text, self.file, self.overrides, self.folder, self.parts)

    def _compile(self, bulk: bool = True) -> Compilation:
        inputs = self.text, self.file, self.folder, self.parts, self.overrides, bulk
        first = Compilation(*inputs)
        domains = first.expansion.names.domains.values()
        if not (first.loader.has_faults() and any(domain.ends for domain in domains)):
            return first
        if any(fault.code == "copy" for fault in first.loader.error().diagnostics):
            return first  # which no older file has
        # A file of format version 2 has to open, even if `1 / N` or `sqrt(X - 4)` only has a
        # value at the midpoints.
        if (second := Compilation(*inputs, spreads=False)).loader.has_faults():
            return first
        fault = first.loader.error().diagnostics[0].message
        message = f"this model only opens with all its intervals read as midpoints, since {fault}"
        second.expansion.declarer.notes[f"{message}; mend that, or write `midpoint(...)`"] = None
        return second

    @cached_property
    def _compiled(self) -> Compilation:
        return self._compile()

    @cached_property
    def _with_formulas(self) -> Compilation:
        """Slower to make, but it has plain numbers as formulas too."""
        return self._compile(bulk=False)

    @cached_property
    def parameters(self) -> Parameters:
        return self._compiled.parameters

    @cached_property
    def domains(self) -> Mapping[str, Domain]:
        """The nodes whose numbers are known to more digits than their states show."""
        domains = self._compiled.expansion.names.domains
        return {name: domain for name, domain in domains.items() if domain.given_marks is not None}

    @cached_property
    def point_masses(self) -> set[str]:
        """The nodes with intervals whose values may fall on an edge."""
        return self._compiled.expansion.names.point_masses

    @property
    def module(self) -> Module:
        return self._compiled.module

    def faults(self) -> list[Fault]:
        """Those in the text itself, for an editor."""
        return list(self.module.source.faults.values())

    def network(self) -> Network:
        compilation = self._compiled
        compilation.check_names(self.overrides)
        try:
            network = compilation.network(self)
        except BnetError as error:
            if not self.overrides:
                raise
            values = listing(f"{name} = {float(v):.10g}" for name, v in self.overrides.items())
            faults = [d._replace(message=f"{d.message}, with {values}") for d in error.diagnostics]
            raise type(error)(faults) from None
        self.notes = list(compilation.expansion.declarer.notes)
        self.notes += self._truncations(compilation.expansion.evaluation.cut)
        _ = self.domains, self.point_masses  # cached, so that they outlive the compilation
        if not self.parameters.values:
            del self._compiled  # nothing can move, and it is larger than the network
        return network

    def _with(self, values: dict[str, Decimal]) -> "TextRecipe":
        return TextRecipe(self.text, self.file, self.overrides | values, self.folder, self.parts)

    def build(self, values: Mapping[str, float | str]) -> Network:
        recipe = self._with(decimal_values(values))
        network = recipe.network()
        for message in recipe.notes:
            if message not in self.notes:
                note(message)
        return network

    @property
    def structural(self) -> frozenset[str]:
        return self._compiled.structural if self.parameters.values else frozenset()

    @property
    def priors(self) -> Mapping[str, Prior]:
        """A parameter that has been set is taken as known."""
        names = self._compiled.uncertain if self.parameters.values else ()
        with localcontext(CONTEXT), _naming_the_cell():
            unset = [name for name in names if name not in self.overrides]
            return {name: self._compiled.prior(name, self.parameters) for name in unset}

    def expansion(self, with_formulas: bool = False) -> Expansion:
        return (self._with_formulas if with_formulas else self._compiled).expansion

    @property
    def statements(self) -> Mapping[str, int]:
        """By node, the offset of the statement that declares it: a `use`, for a part's node."""
        return {name: entry.statement for name, entry in self._compiled.expansion.entries.items()}

    @property
    def origins(self) -> Mapping[str, Origin]:
        return self._compiled.expansion.declarer.parameters.public

    def moved_by(self, names: Iterable[str]) -> list[str]:
        """These parameters and all that follow from them."""
        return [name for name in self.parameters.moved_by(names) if name in self.origins]

    def parameters_of(self, node: str) -> set[str]:
        return self.expansion().parameters_of(node) if self.parameters.values else set()

    def _moved(self, names: Iterable[str]) -> dict[str, Plan]:
        """The nodes whose numbers these parameters move."""
        users, plans = self._compiled.users, self._compiled.expansion.plans
        return {
            n: plans[n] for name in self.parameters.moved_by(names) for n in users.get(name, ())
        }

    def _require_free(self, names: Iterable[str]) -> None:
        self._compiled.check_names(dict.fromkeys(names, Decimal()))
        for name in self.structural.intersection(names):
            raise QueryError(
                f"`{name}` sets a range, an index or an event, so it cannot vary freely"
            )

    def vary(self, network: Network, values: Mapping[str, float | str]) -> Network | None:
        if not values.keys() <= network.parameters.keys() - self.structural:
            return None
        recipe = self._with(changed := decimal_values(values))
        recipe._compiled, recipe.domains = self._compiled, self.domains
        try:
            with localcontext(CONTEXT):
                recipe.parameters = parameters = self.parameters.changed(changed)
                evaluation = Evaluation(parameters, reports=False)
                nodes = [
                    network.nodes[name]._replace(distribution=evaluation.distribution(plan))
                    for name, plan in self._moved(changed).items()
                ]
        except Abandoned:
            return None
        moved = [name for name in parameters.moved_by(changed) if name in network.parameters]
        for message in self._truncations(evaluation.cut):
            note(message)
        return network.with_numbers(nodes, {n: float(parameters.values[n]) for n in moved}, recipe)

    def batch(self, values: Mapping[str, Array]) -> Variants:
        self._require_free(values)
        with localcontext(CONTEXT):
            batch = Batch(self.parameters, {n: np.asarray(v, float) for n, v in values.items()})
            by_table = {s: batch.rows(s) for s in self._tables(values)}
            for message in self._truncations(batch.cut):
                note(message)
            if not batch.valid.all():  # sound numbers stand in, so that no caller need skip them
                for table, rows in by_table.items():
                    rows[~batch.valid] = batch.base.rows(table)
        return Variants(self._by_node(values, by_table.__getitem__), batch.valid)

    def _tables(self, names: Iterable[str]) -> list[TableFormula]:
        return list(
            dict.fromkeys(s for plan in self._moved(names).values() for s in tables_of(plan))
        )

    def _by_node(self, names: Iterable[str], rows: Callable[[TableFormula], Any]) -> dict[str, Any]:
        rows = cache(rows)
        return {name: _laid_out(plan, rows) for name, plan in self._moved(names).items()}

    def tangents(self, parameter: str) -> Mapping[str, Array]:
        from bnet.numbers.derivatives import Slopes

        self._require_free([parameter])
        try:
            with localcontext(CONTEXT):
                return self._by_node([parameter], Slopes(self.parameters, parameter).rows)
        except Abandoned:
            value = float(self.parameters.values[parameter])
            raise QueryError(f"the model is not smooth at {parameter} = {value:g}") from None

    def degrees(self, parameter: str) -> Mapping[str, float]:
        from bnet.numbers.derivatives import degree

        self._require_free([parameter])
        of_table = {
            s: degree(self.parameters, parameter, s.rows) for s in self._tables([parameter])
        }
        return {
            name: max(map(of_table.__getitem__, tables_of(plan)), default=0)
            for name, plan in self._moved([parameter]).items()
        }

    def fractions(self, node: str) -> NDArray[Any]:
        with localcontext(CONTEXT), _naming_the_cell():
            if (plan := self._with_formulas.expansion.plans.get(node)) is None:
                raise QueryError(f"`{node}` has no numbers of its own")
            return _laid_out(plan, self._exact)

    @cached_property
    def _exact(self) -> Callable[[TableFormula], Any]:
        return cache(Exact(self._with_formulas.parameters).rows)

    def symbolic(
        self, arithmetic: Arithmetic[T], names: Iterable[str], wrap: Callable[[str, T], T]
    ) -> dict[str, NDArray[Any] | None]:
        """The rows that these parameters move, over another type; None for a named distribution.

        Each of them is worked out from its own formula, and then replaced by what `wrap` gives.
        """
        chosen = set(names)
        symbolic = Symbolic(
            self.parameters, arithmetic, lambda n, x: wrap(n, x) if n in chosen else x
        )
        with localcontext(CONTEXT):
            symbolic.prepare(chosen)
            rows = cache(symbolic.rows)
            return {
                name: None
                if any(isinstance(row.shape, Named) for s in tables_of(plan) for row in s.rows)
                else _laid_out(plan, rows)
                for name, plan in self._moved(chosen).items()
            }

    def _truncations(self, cut: Cut) -> list[str]:
        """A note for each written table whose `truncated` leaves out more than a little."""
        owners = {table: list[str]() for table, (share, _) in cut.items() if share > _MOST_CUT}
        for name, plan in self._compiled.expansion.plans.items() if owners else ():
            for table in owners.keys() & tables_of(plan):
                owners[table].append(f"`{name}`")
        return [
            f"`truncated` leaves out {100 * cut[table][0]:.3g}% of the mass of {listing(names, 3)}"
            + cut[table][1]
            for table, names in owners.items()
            if names
        ]


def _laid_out(plan: Plan, rows: Callable[[TableFormula], Any]) -> NDArray[Any]:
    """As `distribution.rows`, which for a utility has its terms end to end in one row."""
    if not isinstance(plan, UtilityPlan):
        return np.asarray(rows(plan.table))
    return np.swapaxes(np.concatenate([rows(term.table) for term in plan.terms], -2), -1, -2)


@contextmanager
def _naming_the_cell() -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        assert isinstance(fault.place, Site)
        if fault.code == "irrational":
            fault.help = "exact fractions take `+ - * /` and whole powers; leave `--fractions` out"
        raise QueryError([fault.place.source.diagnostic(fault)]) from None
