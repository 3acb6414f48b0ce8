"""Which Gaussian variables must be solved together."""

import math
from collections.abc import Container, Iterable, Sequence, Set
from typing import NamedTuple

from bnet.diagnostics import listing
from bnet.engine import Ordering, Problem, Scope
from bnet.errors import QueryError, TooLarge
from bnet.inference.structure import Structure

MAX_COMPONENTS = 2**20


class Correlated(QueryError):
    """Two linked Gaussian nodes have cut-offs. Asking about less at once may part them."""


class Group(NamedTuple):
    """Hidden Gaussian variables that are linked, with the measured ones that depend on them."""

    members: list[int]
    hidden: list[int]  # in their order of elimination, which ends with `cut`
    parents: Scope  # the unobserved discrete ones: each of their states is a mixture component
    cut: int | None  # the hidden variable that has cut-offs
    # Any more that have them. The group's factor leaves these out, and draws are weighed by them.
    also_cut: Scope = ()

    @property
    def scope(self) -> Scope:
        return self.parents if self.cut is None else (*self.parents, self.cut)


def linked_groups(
    structure: Structure,
    gaussians: Sequence[int],
    measured: Container[int],
    fixed: Set[int],
    cut: Container[int],
) -> list[Group]:
    """The groups among these variables. A measured variable parts its children."""
    near: dict[int, list[int]] = {variable: [] for variable in gaussians}
    for variable in gaussians:
        for parent in structure.inputs[variable]:
            if parent not in measured:
                near[variable].append(parent)
                near[parent].append(variable)
    found: dict[object, list[int]] = {}
    seen: set[int] = set()
    for variable in gaussians:
        if variable in seen:
            continue
        seen.add(variable)
        linked = [variable]
        for member in linked:
            fresh = [other for other in near[member] if other not in seen]
            seen.update(fresh)
            linked += fresh
        # Readings that touch nothing hidden share a group when they share discrete parents.
        is_plain = variable in measured and len(linked) == 1
        found.setdefault(structure.scopes[variable] if is_plain else variable, []).extend(linked)
    return [_group(structure, sorted(members), measured, fixed, cut) for members in found.values()]


def _group(
    structure: Structure,
    members: list[int],
    measured: Container[int],
    fixed: Set[int],
    cut: Container[int],
) -> Group:
    hidden = [variable for variable in members if variable not in measured]
    parents = tuple(sorted({v for member in members for v in structure.scopes[member]} - fixed))
    last = [variable for variable in hidden if variable in cut]
    hidden = _ordered(structure, members, hidden, last)
    group = Group(members, hidden, parents, last[-1] if last else None, tuple(last[:-1]))
    if (count := math.prod([structure.sizes[v] for v in parents])) > MAX_COMPONENTS:
        raise too_many_components(structure, group, count)
    return group


def refuse_correlated(structure: Structure, group: Group) -> None:
    if group.also_cut and group.cut is not None:
        first, second, *_ = (structure.names[v] for v in (*group.also_cut, group.cut))
        raise Correlated(
            f"cut-offs on both `{first}` and `{second}` have no exact answer here, because this "
            "question makes them correlated Gaussian nodes, or asks about a node that joins them",
            help="give one of them states with `bins`; to compare them, add a node for their "
            "difference",
        )


def too_many_components(structure: Structure, group: Group, count: int) -> TooLarge:
    names = listing((structure.names[variable] for variable in group.members), 3)
    return TooLarge(
        f"the Gaussian nodes {names} depend on {len(group.parents)} unobserved discrete nodes, "
        f"which makes too many mixture components: {min(count, 1e300):.3g}",
        help=f"the limit is {MAX_COMPONENTS:,}, within the memory budget; "
        "observing discrete parents lowers the count",
    )


def _ordered(
    structure: Structure, members: Iterable[int], hidden: list[int], last: list[int]
) -> list[int]:
    """An order that keeps the equations sparse."""
    if len(hidden) > 2:
        number = {variable: place for place, variable in enumerate(hidden)}
        scopes = [
            tuple([number[v] for v in (member, *structure.inputs[member]) if v in number])
            for member in members
        ]
        hidden = [
            hidden[place] for place in Ordering(Problem([1] * len(hidden), scopes)).order or ()
        ]
    return [variable for variable in hidden if variable not in last] + last
