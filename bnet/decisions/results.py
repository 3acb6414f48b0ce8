"""What `decide` returns, and how it reads."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

from bnet.model import member_of
from bnet.model.names import range_name
from bnet.numerals import margin_text, probability_text, significant, told_apart
from bnet.report import Block, Grid, Records, Report, Result, Styled

_MOST_DIGITS = 15
_MOST_UTILITIES_LISTED = 12


class Advice(NamedTuple):
    """What to do in one situation that can arise."""

    given: dict[str, str]  # only what the choice depends on
    probability: float  # of this situation, under the strategy
    choice: str
    options: dict[str, float]  # the total expected utility of each, if later choices are the best
    ties: list[str]  # the other options that are as good

    @property
    def worths(self) -> Sequence[str]:
        """The options' values, with digits enough to show that the best is better."""
        worse = [
            value for o, value in self.options.items() if o != self.choice and o not in self.ties
        ]
        for digits in range(4, _MOST_DIGITS + 1):
            if significant(self.options[self.choice], digits) not in [
                significant(v, digits) for v in worse
            ]:
                break
        return [significant(value, digits) for value in self.options.values()]

    def text(self, decision: str) -> str:
        """Such as `Result = positive: Treat = yes`."""
        situation = ", ".join(f"{node} = {state}" for node, state in self.given.items())
        action = f"{decision} = {' or '.join([self.choice, *self.ties])}"
        return f"{situation}{': ' * bool(situation)}{action}{' (a tie)' * bool(self.ties)}"


Policies = dict[str, list[Advice]]


class Stretch(NamedTuple):
    """The values of a parameter for which one strategy is the best."""

    low: float
    high: float
    policies: Policies  # their numbers are those at one value near the middle of the stretch
    value: Callable[[float], float]  # the strategy's expected utility at any value, or NaN

    @property
    def advice(self) -> list[str]:
        return [row.text(name) for name, rows in self.policies.items() for row in rows]


@dataclass(frozen=True)
class Strategy(Result):
    expected_utility: float
    utilities: dict[str, float]  # each one's own expectation
    policies: Policies  # for each decision that is not fixed, in order
    value_of_information: dict[str, float] = field(default_factory=dict)
    value_errors: dict[str, float] = field(default_factory=dict)  # standard errors, where sampled
    parameter: str | None = None  # the one that was varied
    stretches: list[Stretch] = field(default_factory=list)
    tried: int = 0  # the number of its values
    is_exhaustive: bool = False  # whether it is shown that the range holds no other threshold

    @property
    def thresholds(self) -> list[float]:
        """The values of the parameter at which the best strategy changes."""
        return [stretch.low for stretch in self.stretches[1:]]

    def report(self) -> Report:
        return Report(self._json, self._records, self._text)

    def _json(self) -> object:
        data = {
            "expected_utility": self.expected_utility,
            "utilities": self.utilities,
            "policies": _policies_json(self.policies),
        }
        if self.value_of_information:
            data["value_of_information"] = self.value_of_information
        if self.value_errors:
            data["sampled"], data["value_errors"] = [*self.value_errors], self.value_errors
        if self.parameter is not None:
            stretches = [
                {"low": low, "high": high, "policies": _policies_json(policies)}
                for low, high, policies, _ in self.stretches
            ]
            data |= {"parameter": self.parameter, "thresholds": self.thresholds}
            data |= {
                "stretches": stretches,
                "tried": self.tried,
                "is_exhaustive": self.is_exhaustive,
            }
        return data

    def _records(self) -> Records:
        if self.parameter is not None:
            rows = [(s.low, s.high, "; ".join(s.advice)) for s in self.stretches]
            return Records([self.parameter, "up to", "strategy"], rows)
        if self.value_of_information:
            return Records(["node", "value_of_information"], self.value_of_information.items())
        return Records(
            ["decision", "given", "probability", "option", "expected_utility", "best"],
            (
                (name, ", ".join(map("=".join, given.items())), p, o, u, o in (choice, *ties))
                for name, rows in self.policies.items()
                for given, p, choice, options, ties in rows
                for o, u in options.items()
            ),
        )

    def _text(self) -> Iterator[Block]:
        yield Styled(f"expected utility {significant(self.expected_utility)}")
        if len(parts := self._utility_parts()) > 1:
            yield Grid(
                [[f"  {name}", significant(mean)] for name, mean in parts.items()], right=[1]
            )
        rows = [(name, row) for name, rows in self.policies.items() for row in rows]
        for options, alike in groupby(rows, lambda pair: tuple(pair[1].options)):
            lines = [
                [row.text(name), probability_text(row.probability), *row.worths]
                for name, row in alike
            ]
            header = ["advice", "probability", *[f"if {option}" for option in options]]
            yield from ("", Grid(lines, header, range(1, len(header))))
        if gains := self.value_of_information:
            errors = self.value_errors
            lines = [
                [name, margin_text(gain, errors.get(name, 0)), "sampled" * (name in errors)]
                for name, gain in gains.items()
            ]
            yield from ("", Grid(lines, ["knowing first", "is worth"], right=[1]))
        edges = told_apart(
            [*[s.low for s in self.stretches], *[s.high for s in self.stretches[-1:]]]
        )
        for stretch, (low, high) in zip(self.stretches, pairwise(edges)):
            yield from ("", Styled(f"{self.parameter} from {low} to {high}"))
            yield from (f"  {line}" for line in stretch.advice)
        if self.stretches and not self.is_exhaustive:
            yield from ("", f"found by trying {self.tried:,} values of {self.parameter}")
            yield "another strategy may be the best between them; a narrower range looks closer"

    def _utility_parts(self) -> dict[str, float]:
        """Each utility's mean. When there are many, the members of a repeat are added up."""
        if len(self.utilities) <= _MOST_UTILITIES_LISTED:
            return self.utilities
        groups: dict[str, list[str]] = {}
        for name in self.utilities:
            groups.setdefault(member.repeat if (member := member_of(name)) else name, []).append(
                name
            )
        return {range_name(g): sum(map(self.utilities.__getitem__, g)) for g in groups.values()}


def _policies_json(policies: Policies) -> object:
    return {name: [row._asdict() for row in rows] for name, rows in policies.items()}
