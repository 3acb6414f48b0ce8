"""Charts of results, by matplotlib, in the style of the diagrams."""

import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bnet.analysis.explanation import Explanation
from bnet.analysis.frequencies import Frequencies
from bnet.analysis.sensitivities import Sensitivities
from bnet.analysis.sweeps import Sweep
from bnet.diagnostics import printable
from bnet.drawing import style
from bnet.drawing.frequency_tree import frequency_tree
from bnet.drawing.picture import Picture
from bnet.errors import MissingExtra
from bnet.numerals import percent_text, significant

_MOST_STEPS_NAMED = 12
_TORNADO_BARS = 15
_SETTINGS: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "bnet",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": style.LINE,
    "axes.axisbelow": True,
    "grid.color": style.PALE,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], style.INK),
}


def chart(result: Explanation | Frequencies | Sensitivities | Sweep) -> Picture:
    """A picture of the result of `explain`, `freq`, `sensitivity` or `sweep`."""
    if isinstance(result, Frequencies):
        return frequency_tree(result)
    plots: dict[type, Callable[..., None]] = {
        Explanation: _path,
        Sweep: _sweep,
        Sensitivities: _tornado,
    }
    return Picture(partial(_render, partial(plots[type(result)], result)))


def _render(plot: Callable[[Any], None], format: str) -> bytes:
    try:
        from matplotlib import rc_context
        from matplotlib.figure import Figure
    except ImportError:
        raise MissingExtra.named("plot", "this chart") from None
    with rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure, stream = Figure(figsize=(6.8, 4), layout="constrained"), io.BytesIO()
        plot(figure.subplots())
        figure.savefig(stream, format=format, dpi=160)
    return stream.getvalue()


def _label(text: str) -> str:
    return printable(text if len(text) <= 60 else text[:59] + "…")


def _probability_axis(axes: Any, target: str) -> None:
    axes.set(ylim=(-0.03, 1.08), ylabel=_label(f"P({target})"))
    axes.set_yticks(np.linspace(0, 1, 5), ["0%", "25%", "50%", "75%", "100%"])
    axes.grid(axis="y")


def _path(result: Explanation, axes: Any) -> None:
    path = [result.prior, *[step.posterior for step in result.steps]]
    is_short = len(path) <= _MOST_STEPS_NAMED
    axes.plot(path, color=style.POSTERIOR, marker="o" if is_short else None)
    axes.plot([0], path[:1], "o", color=style.PRIOR)
    _probability_axis(axes, result.target)
    if not is_short:
        axes.set_xlabel("findings so far")
        return
    names = ["prior", *[_label(step.finding) for step in result.steps]]
    slant = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 60 else {}
    axes.set_xticks(range(len(path)), names, **slant)
    axes.margins(x=0.08)
    for place, p in enumerate(path):
        axes.annotate(percent_text(p), (place, p), (0, 7), textcoords="offset points", ha="center")


def _sweep(result: Sweep, axes: Any) -> None:
    (name, values), *second = result.values.items()
    grid = np.array([point.probability for point in result.points], dtype=float)
    grid = grid.reshape(len(values), -1)[np.argsort(values)]
    axes.set_xlabel(_label(name))
    if not second:
        marker = "o" if len(values) <= 25 else None
        axes.plot(sorted(values), grid, color=style.POSTERIOR, marker=marker, markersize=4)
        _probability_axis(axes, result.target)
        return
    other, levels = second[0]
    shades = grid[:, np.argsort(levels)].T
    mesh = axes.pcolormesh(sorted(values), sorted(levels), shades, cmap="Blues", vmin=0, vmax=1)
    axes.set_ylabel(_label(other))
    axes.figure.colorbar(mesh, label=_label(f"P({result.target})"), format=lambda p, _: f"{p:.0%}")


def _tornado(result: Sensitivities, axes: Any) -> None:
    top = result.leading(_TORNADO_BARS)[::-1]
    slopes = [entry.derivative for entry in top]
    axes.figure.set_size_inches(8, 1.2 + 0.3 * len(top))
    colours = [style.POSTERIOR if slope > 0 else style.FORCED for slope in slopes]
    bars = axes.barh(range(len(top)), slopes, color=colours, height=0.65)
    axes.bar_label(bars, [significant(slope, 3) for slope in slopes], padding=3)
    axes.set_yticks(range(len(top)), [_label(entry.parameter) for entry in top])
    axes.axvline(0, color=style.LINE, linewidth=0.8)
    axes.use_sticky_edges = False
    axes.margins(x=0.2, y=0.02)
    axes.set_xlabel(_label(f"derivative of P({result.target})"))
