"""Cases that take a row for each step, in which the column `S` of step 3 holds the node `S[3]`.

The rows are read as any others, for a network that has one more node in place of each repeat. They
are gathered into whole cases to be learnt from or answered, and the answers are dealt out again.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bnet.cases.answers import Answers
from bnet.cases.decoding import Problem, cell_key, is_blank
from bnet.cases.reading import Answerer, Cases, Part, Reading, Rows
from bnet.cases.sources.columns import Chunk, Integers, Source, cell_text
from bnet.cases.sources.header import Titles, place_of
from bnet.errors import QueryError
from bnet.inference import BLANK
from bnet.model import Intervals, Kind, Network, Pending
from bnet.model.nodes import member_of

# Further columns of the rows, under names that no node has. A case of -1 is none.
_CASE, _STEP = "\0case", "\0step"


def _members(network: Network) -> dict[str, dict[int, str]]:
    """By step, for each repeat with one index whose members are read alike."""
    found = {}
    for repeat, names in network.repeats.items():
        nodes = [network.nodes[name] for name in names]
        steps = [own.indices for node in nodes if (own := node.member or member_of(node.name))]
        kinds = {(n.states, n.scale if isinstance(n.scale, Intervals) else None) for n in nodes}
        if len(kinds) == 1 and {*map(len, steps)} == {1} and nodes[0].kind is not Kind.UTILITY:
            found[repeat] = {step: name for (step,), name in zip(steps, names)}
    return {repeat: own for repeat, own in found.items() if repeat not in network.nodes}


def with_repeats(network: Network) -> Network:
    """With a node for each repeat, to read its column by."""
    if not (members := _members(network)):
        message = "cases with a row for each step need a repeated node whose states stay the same"
        raise QueryError(message, "write one as `node S[t in 2..9] given S[t-1]`")
    firsts = {repeat: network.nodes[min(own.values())] for repeat, own in members.items()}
    return network.with_nodes(
        node._replace(name=repeat, parents=(), distribution=Pending(node.kind), tie="", member=None)
        for repeat, node in firsts.items()
    )


class Sequences(Cases):
    """The whole table is one part, since a case's rows may stand anywhere in it."""

    splits_cases = True

    def __init__(self, source: Source, names: Titles, options: Reading, network: Network) -> None:
        super().__init__(source, names, options)
        titles = options.get("sequence")
        if titles is None or isinstance(titles, str) or len(set(titles)) != 2:
            raise QueryError("a sequence needs two columns: the case's id, and the step")
        self.network, self._members = network, _members(network)
        self._keys = [place_of(title, self.titles) for title in titles]
        self.others = [place for place in self.others if place not in self._keys]

    def parts(self) -> Iterator[Part]:
        problems, misshapen = dict[int, Problem](), dict[int, Any]()
        pieces, kept, lines, ids = [], [], [], dict[object, int]()
        rows_before = lines_before = 0
        for part in super().parts():
            pieces.append(part.rows._replace(columns=part.rows.columns | self._keyed(part, ids)))
            problems |= {rows_before + row: why for row, why in part.problems.items()}
            misshapen |= {lines_before + row: why for row, why in part.chunk.misshapen.items()}
            kept.append(part.kept + lines_before)
            lines.append(part.chunk.lines)
            rows_before += len(part.kept)
            lines_before += len(part.chunk.numbers)
        if not pieces:
            return
        rows = Rows.joined(pieces)
        cases = rows.columns[_CASE]
        cases[[row for row, why in problems.items() if not why.is_fault]] = -1
        problems = self._faults(rows) | problems
        cases[np.isin(cases, cases[list(problems)])] = -1
        numbers, width = np.arange(lines_before), len(self.titles)
        chunk = Chunk(
            ().__getitem__, width, numbers, lambda: [x for own in lines for x in own()], misshapen
        )
        yield Part(rows, problems, chunk, np.concatenate(kept))

    def _keyed(self, part: Part, ids: dict[object, int]) -> dict[str, Any]:
        """Each row's case, by its number in `ids`, and its step or NaN."""
        (names, cases, _), (steps, which, _) = map(part.chunk.column, self._keys)
        texts = [cell_text(name).strip() for name in (*names, None)]
        numbers = np.array([ids.setdefault(text, len(ids)) if text else -1 for text in texts])
        values = [x if type(x) is float and x % 1 == 0 else math.nan for x in map(cell_key, steps)]
        return {
            _CASE: numbers[cases[part.kept]],
            _STEP: np.array([*values, math.nan])[which[part.kept]],
        }

    def _faults(self, rows: Rows) -> dict[int, Problem]:
        cases, steps, found = rows.columns[_CASE], rows.columns[_STEP], dict[int, Problem]()
        case, step = [f"`{self.titles[place]}`" for place in self._keys]

        def add(is_faulty: Any, message: str, place: int | None) -> None:
            for row in np.flatnonzero(is_faulty).tolist():
                found.setdefault(row, Problem(message, place))

        add(cases < 0, f"{case} is blank, so the row belongs to no case", self._keys[0])
        add(np.isnan(steps), f"the step in {step} needs to be a whole number", self._keys[1])
        order, is_again = np.lexsort([steps, cases]), np.zeros(len(cases), bool)
        is_again[order[1:]] = (np.diff(cases[order]) == 0) & (np.diff(steps[order]) == 0)
        add(is_again, f"an earlier row has the same {case} and {step}", self._keys[1])
        for name in self.places.keys() & self._members.keys():
            known = list(self._members[name])
            message = f"`{name}` has no such step; its steps run from {known[0]} to {known[-1]}"
            add(~is_blank(rows.columns[name]) & ~np.isin(steps, known), message, self._keys[1])
        whole, which = self.gathered(rows)
        for name, place in self.places.items():
            for member, own in self._rows_by_node(rows, name):
                is_other = np.zeros(len(cases), bool)
                is_other[own] = whole.columns[member][which[own]] != rows.columns[name][own]
                add(is_other, f"`{member}` differs between the rows of one case", place)
        differs = whole.weights[which] != rows.weights
        add(differs, "the weight differs between the rows of one case", self.weight_place)
        return found

    def _rows_by_node(self, rows: Rows, name: str) -> Iterator[tuple[str, Integers]]:
        """The nodes that a column holds, each with the rows that fill it."""
        filled = np.flatnonzero(~is_blank(rows.columns[name]))
        if name in self._members:
            yield from self._rows_by_member(rows.columns[_STEP], name, filled)
        else:
            yield name, filled

    def _rows_by_member(self, steps: Any, repeat: str, rows: Any) -> Iterator[tuple[str, Integers]]:
        rows = rows[np.argsort(steps[rows], kind="stable")]
        known = np.array(list(members := self._members[repeat]))
        starts, ends = np.searchsorted(steps[rows], [known - 0.5, known + 0.5]).tolist()
        for name, start, end in zip(members.values(), starts, ends):
            yield name, rows[start:end]

    def gathered(self, rows: Rows) -> tuple[Rows, Any]:
        _, first, which = np.unique(rows.columns[_CASE], return_index=True, return_inverse=True)
        columns = dict[str, Any]()
        for name in self.places:
            codes = rows.columns[name]
            blanks = np.full(len(first), _blank(codes), codes.dtype)
            for member, own in self._rows_by_node(rows, name):
                own = own[rows.columns[_CASE][own] >= 0][::-1]  # the earliest row has the last word
                columns.setdefault(member, blanks.copy())[which[own]] = codes[own]
        return Rows(columns, rows.weights[first], rows.numbers[first]), which

    def whole_cases(self) -> Iterator[Rows]:
        return (self.gathered(rows)[0] for rows in self.sound_rows())

    def targets(self, names: list[str]) -> list[str]:
        """A repeat stands for all its members: each row then asks about its own."""
        asked = set(names)
        repeats = {
            member: repeat
            for repeat, own in self._members.items()
            if asked.issuperset(own.values())
            for member in own.values()
        }
        return list(dict.fromkeys([repeats.get(name, name) for name in names]))

    def holds(self, name: str) -> bool:
        held = [self._members[repeat] for repeat in self.places.keys() & self._members.keys()]
        return name in self.places or any(name in own.values() for own in held)

    def truths(self, rows: Rows, name: str) -> Any:
        """What holds for a whole case stands in only one of its rows, so that it counts once."""
        if name in self._members:
            return rows.columns[name]
        whole, which = self.gathered(rows)
        is_first = whole.numbers[which] == rows.numbers
        own = whole.columns[name][which]
        return np.where(is_first, own, _blank(own))

    def answered(self, answer: Answerer, rows: Rows, targets: Sequence[str]) -> Answers:
        whole, cases = self.gathered(rows)
        members = [x for name in targets for x in self._members.get(name, {0: name}).values()]
        beliefs, which, problems, choices = answer(whole.columns, len(whole.weights), members)
        which, every = which[cases], np.arange(len(cases))

        def dealt(tables: dict[str, Any], name: str) -> Any:
            if name not in self._members:
                return tables[name][:, which]
            found = np.full((len(tables[min(self._members[name].values())]), len(which)), math.nan)
            for member, own in self._rows_by_member(rows.columns[_STEP], name, every):
                found[:, own] = tables[member][:, which[own]]
            return found

        logs = {name: beliefs.logs(name) for name in members if name in beliefs.probabilities}
        firsts = {name: min(self._members.get(name, {0: name}).values()) for name in targets}
        by_row = [
            {name: dealt(tables, name) for name in targets if firsts[name] in tables}
            for tables in (beliefs.probabilities, beliefs.moments, logs)
        ]
        if (spoilt := cases[rows.columns[_CASE] < 0]).size:
            problems[spoilt[0]] = Problem("another step of its case has a fault")
        failed = np.flatnonzero(np.isin(cases, list(problems))).tolist()
        return Answers(
            type(beliefs)(beliefs.log_evidence[which], *by_row),
            every,
            {row: problems[cases[row]] for row in failed},
            [choices[own] for own in which.tolist()] if choices else [],
        )


def _blank(codes: Any) -> float:
    return math.nan if codes.dtype.kind == "f" else BLANK
