"""One question as a function of some parameters, at many points at once."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bnet import model, progress
from bnet.analysis.targets import Subject, Target, knowing, read_target
from bnet.analysis.worlds import World, reusable
from bnet.diagnostics import listing
from bnet.errors import BnetError, EvidenceError, ModelError, QueryError, note
from bnet.findings.conditions import Conditions, Options
from bnet.findings.kinds import Holds
from bnet.findings.parsing import Given, listed, parameters_in
from bnet.inference import batch_splits, expectation
from bnet.inference.choices import Policy
from bnet.inference.induction import Induction, known_utilities, note_best
from bnet.model import Array, Network, Node
from bnet.results.numerics import TINY, from_log_odds

_CELLS_AT_ONCE = 2**22  # of the tables that are evaluated for one batch
_LOG_NEGLIGIBLE = -600  # beside anything larger than this, `TINY` adds nothing

Places: TypeAlias = NDArray[np.intp]
_NUDGE = 1e-7


class Variant(NamedTuple):
    """The model at some of the points: one network, and the rows that differ between them."""

    response: "Response"
    rows: Mapping[str, Array]
    places: Places

    def best_policies(self) -> list[Policy]:
        """Their arrays start with an axis for the points, unless there are no rows."""
        return self.response.induction.policies(self.rows)


class Readings(NamedTuple):
    """By point. Both numbers are NaN where the model is faulty or the target has no value."""

    levels: Array  # the values, or for a probability its log odds
    values: Array
    is_valid: NDArray[np.bool_]  # whether the model is sound
    label: str


class Response:
    """Points ride on the batch axis, except in what changes the shape or the question itself."""

    def __init__(
        self,
        network: Network,
        target: Target | None,
        given: Given,
        options: Options,
        held: Sequence[Policy] | None = None,
    ) -> None:
        """A target of None is the sum of the utilities.

        Decisions follow the policies that are `held`, or else the best ones for each point.
        """
        if target is None and not network.decisions:
            raise QueryError("say what to follow, such as Condition=present or 'E(Loss)'")
        self.model, self.target, self._given = network, target, listed(given)
        self._options, self._held = reusable(options), held

    def holding(self, policies: Sequence[Policy] | None = None) -> "Response":
        """The same under one strategy at every point: by default the one that `decide` shows."""
        if not self.model.decisions:
            return self
        if policies is None:
            note_best(policies := self.policies)
        return Response(self.model, self.target, self._given, self._options, policies)

    def note_strategy(self) -> None:
        if self.model.decisions and (stages := self.induction.stages):
            names = listing([stage.decision for stage in reversed(stages)], 4)
            note(f"the best strategy for {names} is found again for each value")

    @cached_property
    def _known(self) -> Network:
        return knowing(self.model, self._given)[0]

    @cached_property
    def asked(self) -> tuple[str, model.AnyQuestion]:
        """It is read when it is needed, since it may only read with other parameters."""
        if self.target is not None:
            return read_target(self._known, self.target)
        utilities = known_utilities(self._known.nodes.values())
        return "expected utility", model.MeanQuestion.of_utilities(utilities)

    @cached_property
    def world(self) -> World:
        _, question = self.asked
        return World(self._known, self._given, self._options, question.nodes, question.given)

    @property
    def network(self) -> Network:
        """The model with the helpers of the question and of the findings."""
        return self.world.network

    @property
    def conditions(self) -> Conditions:
        return self.world.conditions

    @cached_property
    def induction(self) -> Induction:
        return Induction(self.network, self.conditions)

    @property
    def policies(self) -> Sequence[Policy]:
        return self.induction.policies() if self._held is None else self._held

    @cached_property
    def written(self) -> Subject:
        """The question and its scenario, with the parameters as they are."""
        nodes = [own.node(self.network) for own in self.policies] if self.model.decisions else []
        return Subject(*self.asked, self.world.scenario(nodes))

    @cached_property
    def _in_findings(self) -> frozenset[str]:
        actions = self._options.get("do"), self._options.get("had")
        return parameters_in(self.model, self._given) | parameters_in(self.model, actions, True)

    @cached_property
    def _is_recompiled(self) -> bool:
        """A comparison makes a utility read more, and then the recipe's rows do not fit it."""
        events = [x.event for x in self.conditions.findings if isinstance(x, Holds)]
        return model.Helper in map(type, model.mentioned(*events)) and any(
            node.kind is model.Kind.UTILITY for node in self.model.nodes.values()
        )

    def can_batch(self, parameter: str) -> bool:
        """Whether it acts through the rows of tables and utilities alone."""
        if parameter in self._structural or parameter in self._in_findings:
            return False
        return not (parameter in self.asked[1].parameters or self._is_recompiled)

    @property
    def _structural(self) -> frozenset[str]:
        return self.model.recipe.structural if self.model.recipe else frozenset()

    def _with(self, network: Network) -> "Response":
        return Response(network, self.target, self._given, self._options, self._held)

    def at(self, points: Mapping[str, Array], activity: str = "Evaluating") -> Readings:
        """The answer where each parameter takes the values of its array."""
        count = len(next(iter(points.values())))
        levels, is_valid = np.full(count, np.nan), np.zeros(count, bool)
        label, is_odds, done = "", False, 0
        for about, places in self._subjects(points, np.arange(count)):
            progress.report(activity, min(1, done / count))
            levels[places], is_valid[places], done = about.levels(), True, done + len(places)
            label, is_odds = about.label, isinstance(about.question, model.Question)
        return Readings(levels, from_log_odds(levels) if is_odds else levels, is_valid, label)

    def raise_fault(self, values: Mapping[str, float]) -> float:
        """Raise what makes the model faulty, or the findings impossible, at one point.

        If nothing does, it gives the level there.
        """
        return self._with(self.model.with_parameters(values)).written.level()

    def _subjects(
        self, points: Mapping[str, Array], places: Places
    ) -> Iterator[tuple[Subject, Places]]:
        for variant in self.variants(points, places):
            response, rows, part = variant
            if not rows:
                yield response.written, part
                continue
            yield (about := response._over(variant)), part
            for place in part[_rests_on_tiny_entries(about, rows, len(part))].tolist():
                if alone := self._varied({n: float(own[place]) for n, own in points.items()}):
                    yield alone.written, np.array([place])

    def variants(self, points: Mapping[str, Array], places: Places) -> Iterator[Variant]:
        """They leave out the places at which the model or the question is faulty."""
        # The shape comes first, since the question may only read with another one.
        alone = [name for name in points if name in self._structural]
        alone = alone or [name for name in points if not self.can_batch(name)]
        if not alone:
            yield from self._by_rows(points, places)
            return
        groups: dict[tuple[float, ...], list[int]] = {}
        for place, *key in zip(places.tolist(), *[points[name][places].tolist() for name in alone]):
            groups.setdefault(tuple(key), []).append(place)
        others = {name: array for name, array in points.items() if name not in alone}
        for numbers, group in groups.items():
            if (varied := self._varied(dict(zip(alone, numbers)))) is not None:
                yield from varied.variants(others, np.array(group))

    def _varied(self, values: dict[str, float]) -> "Response | None":
        network, recipe = self.model, self.model.recipe
        try:
            if recipe and self._structural.isdisjoint(values):
                changed = recipe.vary(network, values)  # which spends nothing on naming a fault
            else:
                changed = network.with_parameters(values)
            return found if changed and (found := self._with(changed)).written else None
        except (ModelError, QueryError, EvidenceError):
            return None  # `raise_fault` says why

    def _by_rows(self, points: Mapping[str, Array], places: Places) -> Iterator[Variant]:
        network, recipe = self.network, self.network.recipe
        if not points or recipe is None:
            yield Variant(self, {}, places)
            return
        # Finding the best strategy repeats each point for every situation of a decision.
        room = _CELLS_AT_ONCE // (self.induction.width if network.decisions else 1)
        if len(places) * (cells := network.number_count) > room:  # one point shows how many move
            moved = recipe.batch({name: array[places[:1]] for name, array in points.items()}).rows
            cells = sum(own.size for own in moved.values())
        size = max(1, room // (1 + cells))
        for part in np.split(places, range(size, len(places), size)):
            variants = recipe.batch({name: array[part] for name, array in points.items()})
            rows, valid = variants.rows, variants.valid
            if not valid.all():
                rows = {name: own[valid] for name, own in rows.items()}
            if len(part := part[valid]):
                yield Variant(self, rows, part)

    def _over(self, variant: Variant) -> Subject:
        """The question for these rows of the tables."""
        (label, question, case), rows = self.written, dict(variant.rows)
        if self.model.decisions and self._held is None:
            for policy in variant.best_policies():
                shape = len(variant.places), -1, policy.best.shape[-1]
                rows[policy.decision] = policy.table.rows.reshape(shape)
        if isinstance(question, model.MeanQuestion):
            question = question.with_rows(rows)
        return Subject(label, question, case.over(rows=self.world.rows(rows)))

    def utility_slope(self, tangents: Mapping[str, Array]) -> float:
        """How fast a mean moves with the utilities' own values, while the chances stay."""
        _, question, case = self.written
        terms = question.moved(tangents) if isinstance(question, model.MeanQuestion) else {}
        return expectation(case, list(terms.values())) if terms else 0.0


def _rests_on_tiny_entries(
    about: Subject, rows: Mapping[str, Array], count: int
) -> NDArray[np.bool_]:
    """A batch raises entries that are too small for floats to `TINY`. A `Table` keeps logs."""
    has_tiny = np.zeros(count, bool)
    for own in rows.values():
        has_tiny |= (own == TINY).reshape(count, -1).any(axis=1)
    return has_tiny & is_very_unlikely(about) if has_tiny.any() else has_tiny


def is_very_unlikely(about: Subject) -> NDArray[np.bool_]:
    """By row, whether an entry of the size of `TINY` could matter to the answer."""
    _, question, case = about
    logs = batch_splits(
        case, question.event if isinstance(question, model.Question) else model.AllOf(())
    )
    # Densities and likelihoods above 1 can hide how small the rest is.
    is_scaled = bool(case.measured or case.weights)
    return np.asarray(((logs < _LOG_NEGLIGIBLE) & (logs > -np.inf)).any(axis=0) | is_scaled)


def check_parameters(network: Network, names: Iterable[str]) -> None:
    for name in names:
        if name not in network.parameters:
            network.with_parameters({name: 0})  # says what there is instead


def moves_in_jumps(network: Network, parameter: str) -> bool:
    """A count, an index or an event on states does. A cut-off, an edge or a value does not."""
    if not (network.recipe and parameter in network.recipe.structural):
        return False
    nodes, value = network.declared.values(), network.parameters[parameter]
    if not any(
        n.scale or n.kind is model.Kind.GAUSSIAN or type(n.distribution) is model.Computed
        for n in nodes
    ):
        return True
    try:
        other = network.with_parameters({parameter: value * (1 + _NUDGE) or _NUDGE})
    except BnetError:
        return True
    nudged = other.declared.values()
    is_alike = [(n.name, len(n.states)) for n in nodes] == [(n.name, len(n.states)) for n in nudged]
    return not is_alike or list(map(_marks, nodes)) == list(map(_marks, nudged))


def _marks(node: Node) -> object:
    """The numbers on a line that a node is built around."""
    own = node.distribution
    parts: Sequence[model.Event | model.Function] = ()
    if isinstance(own, model.Computed):
        parts = [own.function]
    elif isinstance(own, model.When):
        parts = [own.event]
    elif isinstance(own, model.NoisyMax):
        parts = own.causes
    cuts = [a.value for part in parts for a in model.atoms(part) if isinstance(a, model.Threshold)]
    helpers = [n for n in node.parents if isinstance(n, model.Helper) and _spreads_evenly(n)]
    return node.states, node.scale, helpers, cuts


def _spreads_evenly(name: model.Helper) -> bool:
    """Whether it compares a value that is no whole number, whose share moves with its cuts."""
    operands = name.recipe.form.operands if hasattr(name.recipe, "form") else ()
    return any(isinstance(x.source, str) and not x.is_whole for x in operands)
