"""Charts that compare options: by cost and effect, by a parameter, and by what is uncertain."""

import textwrap
from typing import Any

import numpy as np

from bnet.analysis.explanation.comparisons import Comparison
from bnet.analysis.parameters.ranges import Ranges
from bnet.analysis.parameters.uncertainty import Uncertainty
from bnet.analysis.targets import title
from bnet.decisions import Strategy
from bnet.drawing import style
from bnet.drawing.style import HUES, short
from bnet.numerals import significant

_CURVE_POINTS = 41
_MOST_STRATEGIES_NAMED = 8
_MOST_OPTIONS_NAMED = 24
_MOST_BARS = 15


def plane(result: Comparison, figure: Any) -> None:
    """Each option's cost and effect beyond the cheapest one's, and the frontier with its ICERs."""
    axes, (cost, effect) = figure.subplots(), result.measures
    figure.set_size_inches(6.8, 4.6)
    rows = [
        pair
        for pair in zip(result.rows, result.standings or ())
        if None not in pair[0].values.values()
    ]
    origin = np.array([rows[0][0].values[text] for text in (effect, cost)])
    points = {
        str(row.given): np.array([row.values[effect], row.values[cost]]) - origin for row, _ in rows
    }
    is_few, labels = len(rows) <= _MOST_OPTIONS_NAMED, set[str]()
    for row, (icer, dominated, against, *_) in rows:
        point, kind = (
            points[str(row.given)],
            f"{dominated} dominated" if dominated else "on the frontier",
        )
        look = {"color": style.FORCED if dominated else style.POSTERIOR, "markersize": 7}
        marker = {False: "o", "strictly": "x", "extendedly": "^"}[dominated]
        axes.plot(*point, marker, label=None if kind in labels else kind, **look)
        labels.add(kind)
        beside = {"textcoords": "offset points", "fontsize": 9}
        if is_few or not dominated:
            name = short(", ".join(row.given.values()))
            axes.annotate(name, point, (-6, 6), ha="right", **beside)
        if against and not dominated:
            start = points[str(against)]
            axes.plot(*np.transpose([start, point]), color=style.POSTERIOR, linewidth=1.2)
            text, middle = f"ICER {significant(icer or 0)}", (start + point) / 2
            axes.annotate(text, middle, (5, -12), color=style.POSTERIOR, **beside)
    base = short(", ".join(rows[0][0].given.values()))
    axes.set(xlabel=f"{short(effect)}, beyond {base}", ylabel=f"{short(cost)}, beyond {base}")
    axes.margins(0.14)
    axes.grid()
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9)


def swings(result: Ranges, figure: Any) -> None:
    """A tornado: the answer at both ends of each parameter's range, around the written answer."""
    axes, top, value = figure.subplots(), result.ranges[:_MOST_BARS], result.value
    figure.set_size_inches(8, 1.5 + 0.32 * len(top))
    for side, (name, colour) in enumerate([("2.5%", style.PRIOR), ("97.5%", style.POSTERIOR)]):
        lengths = np.array([(swing.at_low, swing.at_high)[side] - value for swing in top])
        # Both ends may move it one way, so each has half of the row then.
        is_shared = np.array([(own.at_low - value) * (own.at_high - value) > 0 for own in top])
        places = np.arange(len(top)) + is_shared * (side - 0.5) * 0.33
        heights, label = np.where(is_shared, 0.33, 0.66), f"the parameter at its {name}"
        axes.barh(places, lengths, heights, value, color=colour, label=label)
    names = [
        f"{short(n)}  ({significant(low, 3)} to {significant(high, 3)})" for n, low, high, *_ in top
    ]
    axes.set_yticks(range(len(top)), names)
    axes.invert_yaxis()
    axes.axvline(value, color=style.INK, linewidth=0.8)
    axes.use_sticky_edges = False
    axes.margins(x=0.05, y=0.02)
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.set_xlabel(
        f"{short(title(result.target, result.measure))}; as written, {significant(value)}"
    )
    axes.grid(axis="x")
    figure.legend(loc="outside upper center", ncols=2, frameon=False, fontsize=9)


def acceptability(result: Uncertainty, axes: Any) -> None:
    """How often each option is the best, along the last parameter that varies."""
    *others, name = result.acceptability[0].parameters
    curves: dict[str, list[tuple[float, float]]] = {}
    for point, shares, _ in result.acceptability:
        where = "".join(f", {other} = {point[other]:g}" for other in others)
        for option, share in shares.items():
            curves.setdefault(option + where, []).append((point[name], share))
    for place, (option, curve) in enumerate(curves.items()):
        axes.plot(*np.transpose(sorted(curve)), label=" " + short(option), **style.line(place))
    axes.set(xlabel=short(name), ylim=(-0.03, 1.03))
    axes.set_yticks(np.linspace(0, 1, 5), ["0%", "25%", "50%", "75%", "100%"])
    axes.set_title(
        f"how often each choice of {short(result.decision or '')} is best", fontsize=10, loc="left"
    )
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    axes.grid(axis="y")


def strategies(result: Strategy, figure: Any) -> None:
    """Each strategy that is best somewhere, by its gain over the one that is best as written.

    Their totals would lie too close together to be told apart.
    """
    axes, stretches = figure.subplots(), result.stretches
    advice = [row.text(name) for name, rows in result.policies.items() for row in rows]
    base = next((stretch for stretch in stretches if stretch.advice == advice), stretches[0])
    even = np.linspace(stretches[0].low, stretches[-1].high, _CURVE_POINTS)
    tops, lines, names = [0.0], [], []
    for number, stretch in enumerate(stretches):
        # A narrow stretch may hold none of the even points.
        points = np.union1d(even, np.linspace(stretch.low, stretch.high, _CURVE_POINTS // 2))
        inside, colour = (
            (stretch.low <= points) & (points <= stretch.high),
            HUES[number % len(HUES)],
        )
        values = np.array([stretch.value(point) for point in points.tolist()])
        if stretches[1:]:
            values -= values if stretch is base else list(map(base.value, points.tolist()))
        axes.plot(points, values, color=colour, linewidth=1, linestyle="--")
        lines += axes.plot(points[inside], values[inside], color=colour, linewidth=3)
        text = "; ".join(map(short, stretch.advice)) + " (the baseline)" * (
            stretch is base and bool(stretches[1:])
        )
        names.append("\n".join(textwrap.wrap(text, 95, max_lines=4, placeholder=" …")))
        tops += values[inside & ~np.isnan(values)].tolist()
    for number, threshold in enumerate(result.thresholds[:_MOST_STRATEGIES_NAMED]):
        axes.axvline(threshold, color=style.LINE, linewidth=0.8)
        place = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points"}
        axes.annotate(f"{threshold:.4g}", (threshold, 0), (3, 4 + 12 * (number % 3)), **place)
    # A poor strategy may fall far, and must not flatten the best ones.
    if stretches[1:] and (top := max(tops)):
        axes.set_ylim(-0.7 * top, 1.08 * top)
    measure = "expected utility" + ", beyond the baseline's" * bool(stretches[1:])
    axes.set(xlabel=short(result.parameter or ""), ylabel=measure)
    axes.grid(axis="y")
    del lines[_MOST_STRATEGIES_NAMED:], names[_MOST_STRATEGIES_NAMED:]
    figure.legend(lines, names, loc="outside lower left", frameon=False, fontsize=9)
    figure.set_size_inches(7.2, 3.8 + 0.2 * sum(name.count("\n") + 1 for name in names))
