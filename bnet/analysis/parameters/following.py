"""A target as a function of some parameters: one question, or arithmetic on several."""

from collections.abc import Mapping
from copy import copy

import numpy as np

from bnet.analysis.parameters.response import Readings, Response
from bnet.analysis.targets import Measure, Target, is_question
from bnet.analysis.worlds import reusable
from bnet.compiler import compile_calculation
from bnet.findings.conditions import Options
from bnet.findings.parsing import Given, listed
from bnet.model import Array, Network

_MEASURES: dict[str | None, Measure] = {"P": "probability", "E": "expectation"}


class Followed:
    """`parts` has each question's response, by its text. `calculation` is None for a lone one."""

    def __init__(
        self, network: Network, target: Target | None, given: Given, options: Options
    ) -> None:
        self.network, self._target = network, target
        self._given, self._options = listed(given), reusable(options)
        found = compile_calculation(network, str(target)) if is_question(network, target) else None
        self.calculation = None if found is None or found.lone else found
        texts: Mapping[str, Target | None] = (
            {text: text for text in self.calculation.questions} if self.calculation else {}
        )
        self.parts = {
            text: Response(network, own, self._given, self._options)
            for text, own in (texts or {"": target}).items()
        }
        self.first = next(iter(self.parts.values()))
        lone = found.lone if found else "E" if target is None else "P"
        self.measure = _MEASURES.get(lone, "value")

    @property
    def label(self) -> str:
        return str(self._target).strip() if self.calculation else self.first.asked[0]

    def holding(self) -> "Followed":
        """The same under the strategies that `decide` shows, at every point."""
        twin = copy(self)
        twin.parts = {text: own.holding() for text, own in self.parts.items()}
        twin.first = next(iter(twin.parts.values()))
        return twin

    def note_strategy(self) -> None:
        for own in self.parts.values():
            own.note_strategy()

    def can_batch(self, parameter: str) -> bool:
        return all(own.can_batch(parameter) for own in self.parts.values())

    def at(self, points: Mapping[str, Array], activity: str = "Evaluating") -> Readings:
        """The target where each parameter takes the values of its array."""
        found = {text: own.at(points, activity) for text, own in self.parts.items()}
        if not self.calculation:
            return found[""]
        values = self.calculation.values({text: own.levels for text, own in found.items()}, points)
        is_valid = np.all([own.is_valid for own in found.values()], axis=0)
        return Readings(values, values, is_valid, self.label)

    def raise_fault(self, values: Mapping[str, float]) -> None:
        """Raise what leaves the target without a value at one point."""
        levels = {text: own.raise_fault(values) for text, own in self.parts.items()}
        if self.calculation:
            network = self.network.with_parameters(values)
            compile_calculation(network, str(self._target)).value(levels)
