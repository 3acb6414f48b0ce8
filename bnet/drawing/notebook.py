"""How networks and results display in a notebook."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice
from typing import Any

from bnet.diagnostics import printable
from bnet.drawing import style
from bnet.errors import BnetError
from bnet.inference import Joint, Marginal, Mixture
from bnet.model import Network
from bnet.numerals import probability_text, significant

_MOST_ROWS = 300
_MOST_NODES_DRAWN = 300


class _Share(float):
    """A probability, which gets a bar."""


def network_svg(network: Network) -> str | None:
    """None makes a notebook fall back on text, since a big layout takes a while."""
    from bnet.drawing.diagram import draw
    from bnet.drawing.outline import Outline

    try:
        return draw(network).svg if len(Outline(network).boxes) <= _MOST_NODES_DRAWN else None
    except BnetError:
        return None


def _cell(value: object) -> str:
    if isinstance(value, _Share):
        look = (
            f"display:inline-block;height:9px;background:{style.POSTERIOR};width:{90 * value:.1f}px"
        )
        return f'{escape(probability_text(value))} <span style="{look}"></span>'
    if isinstance(value, dict):
        return ", ".join(f"{_cell(key)} = {_cell(item)}" for key, item in value.items())
    if isinstance(value, float):
        return escape(significant(value))
    return "" if value is None else escape(printable(str(value)))


def _table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        inner = "".join(f'<{tag} style="text-align:left">{_cell(cell)}</{tag}>' for cell in cells)
        return f"<tr>{inner}</tr>"

    lines = [line("td", row) for row in islice(rows, _MOST_ROWS + 1)]
    lines[_MOST_ROWS:] = [line("td", "…")] * (len(lines) > _MOST_ROWS)
    return f"<table>{line('th', header)}{''.join(lines)}</table>"


def beliefs_html(beliefs: Iterable[Marginal | Mixture]) -> str:
    def rows() -> Iterable[list[object]]:
        for belief in beliefs:
            name = belief.node.name
            if belief.is_numeric:
                yield [name, "", f"mean {significant(belief.mean)}, sd {significant(belief.sd)}"]
                name = ""
            for state, p in belief.items() if isinstance(belief, Marginal) else ():
                yield [name, state, _Share(p)]
                name = ""

    return _table(["node", "state", "probability"], rows())


def joint_html(joint: Joint) -> str:
    rows = ([*states, _Share(p)] for states, p in zip(joint, joint.probabilities.flat))
    return _table([*[node.name for node in joint.nodes], "probability"], rows)


def records_html(records: Iterable[Any]) -> str:
    """Named tuples of one kind, a row each."""
    rows = list(islice(records, _MOST_ROWS + 1))
    fields = rows[0]._fields if rows else ()
    shares = [field in ("probability", "posterior") for field in fields]
    return _table(
        [field.replace("_", " ") for field in fields],
        ([_Share(x) if s and isinstance(x, float) else x for s, x in zip(shares, r)] for r in rows),
    )
