"""The world in which a question is asked: as it is, after an intervention, or as it might be."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from bnet.errors import EvidenceError
from bnet.findings.conditions import Approximation, Conditions, Options, read_conditions
from bnet.findings.kinds import Finding, Holds, Observed, Reading, event_findings, nodes_of
from bnet.findings.parsing import Given, listed
from bnet.inference import Scenario
from bnet.inference.conditioning import conditioned, for_findings
from bnet.model import Array, Helper, Network, Node, Premise, mentioned
from bnet.model.events import renamed

if TYPE_CHECKING:
    from bnet.model.twins import Twin


class Asking(Options, total=False):
    """`Options`, for the questions that can be counterfactuals.

    Attributes:
        had: what would have been otherwise, written like findings. The findings then say what
            happened, and the question is about that other world.
    """

    had: Given


class Estimating(Asking, Approximation, total=False):
    """`Asking`, for the questions that can also be sampled."""


def reusable(options: Options) -> Asking:
    """With no generator left among them."""
    return cast(Asking, {key: listed(cast(Any, value)) for key, value in options.items()})


class World:
    """`network` and `conditions` are those of what happened, and `had` is what would have differed.

    Args:
        asked: The nodes that the question is about. Some may be helpers, or among those `added`.
        premises: The question's own conditions. Its `do` takes the place of another on that node.
        added: Nodes for expressions, which may take the place of utilities.
        columns: The nodes for which each row of a table has a finding or an intervention.
        in_turn: Whether the question is also asked with only some of the findings.
    """

    def __init__(
        self,
        network: Network,
        given: Given,
        options: Options,
        asked: Iterable[str],
        premises: Sequence[Premise] = (),
        added: Collection[Node] = (),
        columns: Collection[str] = (),
        in_turn: bool = False,
    ) -> None:
        self._in_turn = in_turn
        self._asked, self._added, self._columns = list(asked), added, columns
        needed = [*self._asked, *mentioned(*[own.event for own in premises])]
        needed += [name for node in added for name in node.parents]
        if Helper in map(type, needed):
            from bnet.compiler import with_helpers  # a question about plain nodes needs no compiler

            network = with_helpers(network, needed)
        seen, do, had = [
            event_findings(network, [own[:2] for own in premises if own.world == world])
            for world in ("", "do", "had")
        ]
        others: Any = dict(options)
        self.had: Sequence[Any] = ()
        if (outer := others.pop("had", None)) or had:
            self.had = _overriding(network, had, read_conditions(network, do=outer).interventions)
        found = read_conditions(network, given, **others)
        if seen or do:
            chosen = {x.node for x in seen if x.node in network.decisions and x.node in columns}
            kept = [action for action in found.interventions if action.node not in chosen]
            others |= {"do": _overriding(network, do, kept), "likelihood": None}
            found = read_conditions(network, [seen, found.findings], **others)
        self.conditions, self.network = found, for_findings(network, found.findings)

    def scenario(self, policies: Sequence[Node] | None = None) -> Scenario:
        """The open decisions follow `policies`, by default the best."""
        if policies is None and self.network.decisions:
            from bnet.inference.induction import following_best

            policies = following_best(self.network, self.conditions)
        if not (twin := self.twin):
            return conditioned(self._whole, self.conditions, policies or ())
        happened, had = self.conditions, {action.node for action in self.had}
        actions = [action for action in happened.interventions if action.node not in had]
        actions += [
            _moved(x, twin.factual) for x in happened.interventions if x.node in twin.factual
        ]
        findings = [_moved(finding, twin.factual) for finding in happened.findings]
        conditions = Conditions(findings, (*actions, *self.had), happened.budget)
        return conditioned(twin, conditions, [x for x in policies or () if x.name not in had])

    @cached_property
    def _whole(self) -> Network:
        return self.network.with_nodes(self._added) if self._added else self.network

    @cached_property
    def twin(self) -> "Twin | None":
        if not self.had:
            return None
        from bnet.model.twins import Change, Twin

        findings, actions = self.conditions.findings, self.conditions.interventions
        sure = actions if self._in_turn else (*findings, *actions)
        known = {(x.node, _value(x)) for x in sure if _value(x) is not None}
        seen = [name for x in findings for name in nodes_of(x)]
        change = Change(
            had=[action.node for action in self.had],
            same=[action.node for action in self.had if (action.node, _value(action)) in known],
            fixed={action.node for action in actions},
            seen=[*seen, *self._columns],
            asked=self._asked,
        )
        return Twin(self._whole, change)

    def factual(self, name: str) -> str:
        """The scenario's node for what happened to this one."""
        return self.twin.factual.get(name, name) if self.twin else name

    def rows(self, rows: Mapping[str, Array]) -> Mapping[str, Array]:
        """A batch of the model's rows, for the scenario."""
        return self.twin.rows(rows) if self.twin else rows


def _overriding(network: Network, inner: list[Finding], outer: Iterable[Finding]) -> list[Finding]:
    for action in inner:
        if not isinstance(action, Observed | Reading):
            raise EvidenceError(f"`do` and `had` set one state, which `{action.label}` does not")
    own = read_conditions(network, do=inner).interventions
    return [*own, *[x for x in outer if all(x.node != action.node for action in own)]]


def _value(finding: Finding) -> float | None:
    if isinstance(finding, Observed):
        return finding.state
    return finding.value if isinstance(finding, Reading) else None


def _moved(finding: Any, names: Mapping[str, str]) -> Any:
    if isinstance(finding, Holds):
        return replace(finding, event=renamed(finding.event, names))
    return replace(finding, node=names.get(finding.node, finding.node))
