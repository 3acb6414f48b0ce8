"""Charts of results: one function for each kind, which fills a matplotlib figure."""

import io
import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, assert_never

import numpy as np

from bnet.analysis.explanation.comparisons import Comparison
from bnet.analysis.explanation.frequencies import Frequencies
from bnet.analysis.explanation.independence import Independence
from bnet.analysis.explanation.updating import Explanation
from bnet.analysis.parameters.priors import share_text
from bnet.analysis.parameters.ranges import Ranges
from bnet.analysis.parameters.sensitivities import Sensitivities
from bnet.analysis.parameters.sweeps import Sweep
from bnet.analysis.parameters.uncertainty import Uncertainty
from bnet.analysis.reliability.importance import Importance
from bnet.analysis.targets import title
from bnet.cases.validate import Validation
from bnet.decisions import Strategy
from bnet.drawing import boxes, options, style
from bnet.drawing.diagram import draw_path
from bnet.drawing.graph import new_graph
from bnet.drawing.importance import importance_bars
from bnet.drawing.picture import Picture, dot_picture
from bnet.drawing.style import short
from bnet.errors import MissingExtra, QueryError, TooLarge
from bnet.findings.kinds import Reading
from bnet.model.nodes import member_of
from bnet.numerals import percent_text, significant
from bnet.results.distributions import Marginal
from bnet.results.posteriors import Posteriors
from bnet.results.series import Series, all_series, finding_indices

_MOST_STEPS_NAMED = 12
_MOST_BARS = 15
_HISTOGRAM_BINS = 40
_SMALL = 0.05  # probabilities that all stay below this would hug an axis that runs to 1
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
MAX_PANELS = 8
_MOST_LANES = 12
_MOST_DOTS = 60
# Okabe and Ito's hues. More states than these could not be told apart, so the commonest are drawn.
_ROC_HUES = (style.POSTERIOR, style.PRIOR, "#009e73", "#cc79a7", "#56b4e9", "#d55e00", style.INK)
_MOST_STATES_NAMED = 30
_LONGEST_STATE = 18
_MOST_CELLS_NUMBERED = 10
_Z = 1.959963984540054  # for 95%
MAX_LEAVES = 256


def chart(
    result: Explanation
    | Frequencies
    | Importance
    | Independence
    | Posteriors
    | Ranges
    | Comparison
    | Sensitivities
    | Sweep
    | Uncertainty
    | Strategy
    | Validation,
) -> Picture:
    """A picture of a result.

    Args:
        result: What `explain`, `freq`, `importance`, `independent`, `sensitivity`, `sweep`,
            `uncertainty` or `validate` returned; or `query` for a repeated node, `decide` with
            `vary`, or `table` with `icer`.

    >>> found = bnet.freq(bnet.load("networks/screening.bn"), ["Condition", "Test"])
    >>> "9,405" in bnet.chart(found).svg
    True
    """
    match result:
        case Frequencies():
            return _frequency_tree(result)
        case Independence():
            return draw_path(result.network, result.path or (), result.given, result.verdict)
        case Posteriors():
            plot = partial(_timeline, result, _series(result))
        case Explanation():
            plot = partial(_path, result)
        case Importance():
            plot = partial(importance_bars, result)
        case Sensitivities():
            plot = partial(_tornado, result)
        case Ranges():
            plot = partial(options.swings, result)
        case Comparison() if not any(own.against for own in result.standings or ()):
            raise QueryError("a table has a plane only when `icer` compares some of its rows")
        case Comparison():
            plot = partial(options.plane, result)
        case Sweep():
            plot = partial(_sweep, result)
        case Uncertainty():
            plot = partial(_spread, result)
        case Strategy() if result.parameter is None:
            raise QueryError("a strategy has curves only when a parameter varies", "pass `vary`")
        case Strategy():
            plot = partial(options.strategies, result)
        case Validation():
            plot = partial(_validation, result)
        case _:
            assert_never(result)
    return Picture(partial(_render, plot))


def _render(plot: Callable[[Any], None], format: str) -> bytes:
    try:
        from matplotlib import rc_context
        from matplotlib.figure import Figure
    except ImportError:
        raise MissingExtra.named("plot", "this chart") from None
    with rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure, stream = Figure(figsize=(6.8, 4), layout="constrained"), io.BytesIO()
        plot(figure)
        figure.savefig(stream, format=format, dpi=160)
    return stream.getvalue()


def _logarithmic(axes: Any, which: str) -> None:
    """Make the axis "x" or "y" logarithmic. Its usual labels are formulas, which are turned off."""
    from matplotlib.ticker import LogFormatter

    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    axis.set_major_formatter(lambda number, _: f"{number:g}")
    axis.set_minor_formatter(LogFormatter())


def _probability_axis(axes: Any, title: str) -> None:
    axes.set(ylim=(-0.03, 1.08), ylabel=short(title))
    axes.set_yticks(np.linspace(0, 1, 5), ["0%", "25%", "50%", "75%", "100%"])
    axes.grid(axis="y")


def _path(result: Explanation, figure: Any) -> None:
    """A posterior, finding by finding."""
    axes, path = figure.subplots(), [result.prior, *[step.posterior for step in result.steps]]
    is_short = len(path) <= _MOST_STEPS_NAMED
    axes.plot(path, color=style.POSTERIOR, marker="o" if is_short else None)
    axes.plot([0], path[:1], "o", color=style.PRIOR)
    _fitting_axis(axes, f"P({result.target})", np.array(path))
    if not is_short:
        axes.set_xlabel("findings so far")
        return
    names = ["prior", *[short(step.finding) for step in result.steps]]
    slant = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 60 else {}
    axes.set_xticks(range(len(path)), names, **slant)
    axes.margins(x=0.08)
    for place, p in enumerate(path):
        axes.annotate(percent_text(p), (place, p), (0, 7), textcoords="offset points", ha="center")


def _is_wide(numbers: Any) -> bool:
    """Whether some numbers span so many powers of ten that a plain axis would hide most."""
    numbers = numbers[~np.isnan(numbers)]
    return bool(numbers.min() > 1e-300 and np.median(numbers) < numbers.max() / 20)


def _fitting_axis(axes: Any, name: str, values: Any, is_free: bool = False) -> None:
    """From 0 to 1, unless it `is_free` or the probabilities are all small."""
    if not is_free and not 0 < np.nanmax(values) < _SMALL:
        _probability_axis(axes, name)
        return
    axes.set_ylabel(short(name))
    if _is_wide(values):
        _logarithmic(axes, "y")
    axes.margins(y=0.1)
    axes.grid(axis="y")


def _sweep(result: Sweep, figure: Any) -> None:
    """Curves that are all probabilities share a panel. Anything else gets its own."""
    (parameter, values), *second = result.values.items()
    grids = np.array([[*point.values.values()] for point in result.points], dtype=float)
    grids = np.moveaxis(
        grids.reshape(len(values), -1, len(result.titles))[np.argsort(values)], -1, 0
    )
    are_free = [measure != "probability" for measure in result.measures.values()]
    count = len(grids) if second or any(are_free) else 1
    if count > MAX_PANELS:
        raise TooLarge(f"a sweep draws at most {MAX_PANELS} panels, not {count}")
    figure.set_size_inches(6.8, 1.2 + 2.8 * count)
    panels = figure.subplots(count, sharex=True, squeeze=False)[:, 0]
    panels[-1].set_xlabel(short(parameter))
    for place, (name, grid, is_free) in enumerate(zip(result.titles, grids, are_free)):
        axes = panels[place % count]
        if second:
            _heat_map(axes, name, sorted(values), second[0], grid, is_free)
            continue
        look = {**style.line(place), "marker": "o" if len(values) <= 25 else None}
        axes.plot(sorted(values), grid, markersize=4, label=short(name), **look)
        if is_wide := _is_wide(np.array(values)):
            _logarithmic(axes, "x")
        if count < len(grids):
            name, grid = "probability", grids
            axes.legend(frameon=False)
        _fitting_axis(axes, name, grid, is_free or (is_wide and _is_wide(grid)))


def _heat_map(
    axes: Any, name: str, across: list[float], up: tuple[str, list[float]], grid: Any, is_free: bool
) -> None:
    other, levels = up
    is_whole = not is_free and np.nanmax(grid) >= _SMALL
    ends = {"vmin": 0, "vmax": 1} if is_whole else {}
    mesh = axes.pcolormesh(
        across, sorted(levels), grid[:, np.argsort(levels)].T, cmap="Blues", **ends
    )
    axes.set_ylabel(short(other))
    percents = (lambda p, _: f"{p:.0%}") if is_whole else None
    axes.figure.colorbar(mesh, label=short(name), format=percents)


def _bars(axes: Any, names: list[str], sizes: list[float], texts: list[str]) -> None:
    colours = [style.POSTERIOR if size > 0 else style.FORCED for size in sizes]
    bars = axes.barh(range(len(names)), sizes, color=colours, height=0.65)
    axes.bar_label(bars, texts, padding=3)
    axes.set_yticks(range(len(names)), list(map(short, names)))
    axes.invert_yaxis()


def _tornado(result: Sensitivities, figure: Any) -> None:
    axes, top = figure.subplots(), result.leading(_MOST_BARS)
    (measure, sizes), name = result.sizes(top), short(title(result.target, result.measure))
    figure.set_size_inches(8, 1.2 + 0.3 * len(top))
    _bars(axes, [entry.parameter for entry in top], sizes, [significant(size, 3) for size in sizes])
    axes.axvline(0, color=style.LINE, linewidth=0.8)
    axes.use_sticky_edges = False
    axes.margins(x=0.2, y=0.02)
    meaning = "\n(its change in %, for a rise of 1%)" * (measure == "elasticity")
    axes.set_xlabel(f"{measure} of {name}{meaning}")


def _spread(result: Uncertainty, figure: Any) -> None:
    """What bears on a decision comes first; then the histogram, and the shares of its variance."""
    bars: list[tuple[str, dict[str, float], Callable[[float], str]]] = []
    if result.evpi:
        name = f"the value of knowing one parameter; all are worth {significant(result.evpi, 3)}"
        gains = {parameter: gain for parameter, gain in result.evppi.items() if gain}
        bars += [(name, gains, partial(significant, digits=2))] if gains else []
    if result.decision and not result.acceptability:
        name = f"how often each choice of {short(result.decision)} is best"
        bars.append((name, result.best_choices, share_text))
    bars.append(("share of the variance", result.shares, share_text))
    heights = [0.3 * min(len(sizes), _MOST_BARS) + 0.1 for _, sizes, _ in bars]
    heights = [*[3] * bool(result.acceptability), *heights[:-1], 3, heights[-1]]
    figure.set_size_inches(6.8, sum(heights) + 0.6 * len(heights))
    panels = [*figure.subplots(len(heights), height_ratios=heights)]
    _histogram(result, panels.pop(-2))
    if result.acceptability:
        options.acceptability(result, panels.pop(0))
    for panel, (name, sizes, text) in zip(panels, bars):
        top = dict(list(sizes.items())[:_MOST_BARS])
        _bars(panel, list(top), list(top.values()), list(map(text, top.values())))
        panel.set(xlim=(0, 1.1 * (1 if text is share_text else result.evpi or 1)), xticks=[])
        panel.set_title(name, fontsize=10, loc="left")
        panel.spines["bottom"].set_visible(False)


def _histogram(result: Uncertainty, axes: Any) -> None:
    (low, *_, high), _, is_logarithmic = result.histogram
    edges = (np.geomspace if is_logarithmic else np.linspace)(low, high, _HISTOGRAM_BINS + 1)
    axes.hist(result.samples, edges if high > low else 1, color=style.POSTERIOR, rwidth=0.9)
    ends = f"{100 * result.mass:.10g}% interval {result.text('low')} to {result.text('high')}"
    axes.axvspan(*result.interval, color=style.PALE, zorder=0, label=ends)
    axes.axvline(result.median, color=style.INK, label=f"median {result.text('median')}")
    written = f"with the written values {significant(result.value)}"
    axes.axvline(result.value, color=style.PRIOR, linestyle="--", label=written)
    axes.set(
        xlabel=short(title(result.target, result.measure)), ylabel=f"of {result.draws:,} draws"
    )
    if is_logarithmic:
        _logarithmic(axes, "x")
    above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "columnspacing": 1}
    axes.legend(ncols=3, frameon=False, fontsize=8, **above)


def _series(result: Posteriors) -> list[Series]:
    found = [series for series in all_series(result.scenario, result) if len(series.beliefs) > 1]
    found = [series for series in found if len(series.indices[0]) == 1]
    if not found:
        hint = "`bnet draw --beliefs` draws the posteriors of other nodes"
        raise QueryError("a timeline needs the members of a repeat with one index", help=hint)
    if len(found) > MAX_PANELS:
        message = f"a timeline shows at most {MAX_PANELS} repeated nodes, not {len(found):,}"
        raise TooLarge(message, help="name the ones to draw")
    return found


def _lanes(result: Posteriors) -> dict[str, list[int]]:
    """For each kind of finding, such as `I=crack`, the indices at which it was made."""
    case, lanes = result.scenario, dict[str, list[int]]()
    for prefix, findings in (("", case.findings), ("do ", case.interventions)):
        for finding in findings:
            if len(indices := finding_indices(case.network, finding)) == 1:
                member, name = member_of(finding.node), finding.label
                if member and isinstance(finding, Reading):
                    name = f"{member.repeat} read"
                elif member:
                    name = name.replace(finding.node, member.repeat, 1)
                lanes.setdefault(prefix + name, []).append(indices[0])
    if len(lanes) > _MOST_LANES:
        return {"findings": [index for indices in lanes.values() for index in indices]}
    return lanes


def _timeline(result: Posteriors, found: list[Series], figure: Any) -> None:
    """The members of repeated nodes along their index, with the findings marked."""
    lanes = _lanes(result)
    heights = [2.8] * len(found) + [0.1 + 0.22 * len(lanes)] * bool(lanes)
    figure.set_size_inches(7.5, sum(heights) + 0.9)
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    marked = sorted({index for indices in lanes.values() for index in indices})
    for axes, series in zip(panels, found):
        (_curves if series.states else partial(_band, mass=result.interval))(axes, series)
        for index in marked if len(marked) <= _MOST_DOTS else ():
            axes.axvline(index, color=style.PALE, zorder=0)
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    if lanes:
        for row, indices in enumerate(lanes.values()):
            marker = "D" if len(marked) <= _MOST_DOTS else "|"
            panels[-1].plot(indices, [row] * len(indices), marker, color=style.OBSERVED, ms=5)
        panels[-1].set_yticks(range(len(lanes)), list(map(short, lanes)))
        panels[-1].set_ylim(len(lanes) - 0.4, -0.6)
    past = "each given the findings up to its own index" if result.is_filtered else ""
    panels[0].set_title(past or "given all the findings" * bool(lanes), fontsize=10)
    panels[-1].set_xlabel("index")
    panels[-1].xaxis.get_major_locator().set_params(integer=True)


def _curves(axes: Any, series: Series) -> None:
    steps = [index for (index,) in series.indices]
    chances = [b.probabilities for b in series.beliefs.values() if isinstance(b, Marginal)]
    marker = "o" if len(steps) <= _MOST_DOTS else None
    for place, (state, curve) in enumerate(zip(series.states, np.transpose(chances))):
        look = {**style.line(place), "marker": marker}
        # A legend leaves out a label that starts with an underscore.
        axes.plot(steps, curve, markersize=3, label=" " + short(state), **look)
    _probability_axis(axes, series.name)


def _band(axes: Any, series: Series, mass: float) -> None:
    steps, beliefs = [index for (index,) in series.indices], series.beliefs.values()
    axes.plot(steps, [belief.mean for belief in beliefs], color=style.POSTERIOR, label="mean")
    lows, highs = zip(*[belief.interval(mass) for belief in beliefs])
    axes.fill_between(steps, lows, highs, color=style.WEIGHED, label=f"{100 * mass:.10g}% interval")
    axes.set_ylabel(short(series.name))
    axes.grid(axis="y")


def _validation(result: Validation, figure: Any) -> None:
    """ROC curves, calibration and the confusion matrix side by side."""
    figure.set_size_inches(12, 4.2)
    left, middle, right = figure.subplots(1, 3, gridspec_kw={"wspace": 0.08})
    counts = {state: sum(result.confusion[state].values()) for state in result.shown_states}
    common = sorted(counts, key=lambda state: -counts[state])[: len(_ROC_HUES)]
    colours = dict(zip([state for state in counts if state in common], _ROC_HUES))
    _roc_curves(result, left, colours)
    _calibration(result, middle, colours)
    _confusion(result, right)
    how = f"{result.folds}-fold cross-validation" if result.folds else "the model as written"
    some = f"; curves for the {len(colours)} commonest states" * (len(colours) < len(counts))
    figure.suptitle(f"{short(result.target)}: {result.cases:,.10g} cases, {how}{some}")


def _unit_square(axes: Any, title: str, across: str, up: str) -> None:
    axes.plot([0, 1], [0, 1], color=style.LINE, linewidth=0.8, linestyle="--")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up, box_aspect=1)
    axes.set_title(title, loc="left", fontsize=10)
    axes.grid()


def _roc_curves(result: Validation, axes: Any, colours: dict[str, str]) -> None:
    area = "undefined" if math.isnan(result.auc) else f"{result.auc:.3f}"
    _unit_square(axes, f"A  ROC area {area}", "1 − specificity", "sensitivity")
    shown = [state for state in colours if state in result.roc]
    lines = [axes.plot(*result.roc[state][1:], color=colours[state])[0] for state in shown]
    names = [f"{short(state, _LONGEST_STATE)} ({result.roc[state].area:.3f})" for state in shown]
    if lines:
        axes.legend(lines, names, loc="lower right", frameon=False, fontsize=9)


def _calibration(result: Validation, axes: Any, colours: dict[str, str]) -> None:
    title = f"B  Calibration; Brier score {result.brier:.3f}"
    _unit_square(axes, title, "predicted probability", "observed share, with 95% interval")
    for state, colour in colours.items():
        bins = [each[3:] for each in result.calibration if each.state == state]
        cases, predicted, observed = np.transpose(bins)
        # Wilson's interval, which stays honest for a bin of few cases.
        centre = (cases * observed + _Z**2 / 2) / (cases + _Z**2)
        half = _Z * np.sqrt(cases * observed * (1 - observed) + _Z**2 / 4) / (cases + _Z**2)
        axes.vlines(predicted, centre - half, centre + half, color=colour, linewidth=1, alpha=0.4)
        axes.plot(predicted, observed, "o", color=colour, markersize=5)


def _confusion(result: Validation, axes: Any) -> None:
    names = [short(state, _LONGEST_STATE) for state in result.confusion]
    counts = np.array([list(row.values()) for row in result.confusion.values()], float)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1.15, interpolation="none")
    axes.set_title(f"C  Accuracy {result.accuracy:.1%}", loc="left", fontsize=10)
    axes.set(xlabel="most probable state", ylabel="true state")
    axes.spines[:].set_visible(False)
    ticks = range(0, len(names), math.ceil(len(names) / _MOST_STATES_NAMED))
    named, size = [names[at] for at in ticks], 10 if len(names) <= _MOST_CELLS_NUMBERED else 6
    slant = {"rotation": 45, "ha": "right"} if max(map(len, named)) * len(named) > 36 else {}
    axes.set_xticks(ticks, named, **slant)
    axes.set_yticks(ticks, named)
    axes.tick_params(length=0, labelsize=size)
    if len(names) <= _MOST_CELLS_NUMBERED:
        for (row, column), count in np.ndenumerate(counts):
            ink = style.PAPER if shares[row, column] > 0.6 else style.INK
            text, size = f"{round(count, 1):,.12g}", 10 if len(names) < 6 else 7
            axes.text(column, row, text, color=ink, ha="center", va="center", fontsize=size)


def _frequency_tree(frequencies: Frequencies) -> Picture:
    branches = frequencies.possible_branches
    if (count := sum([len(states) == len(frequencies.nodes) for states in branches])) > MAX_LEAVES:
        raise TooLarge(f"this tree would have {count:,} leaves, and the limit is {MAX_LEAVES}")
    graph, keys = new_graph(), dict[tuple[str, ...], str]()
    graph.attr(rankdir="LR" if count > 8 else "TB")
    first = frequencies.nodes[0].states[0]
    for states, count in branches.items():
        key = keys[states] = f"n{len(keys)}"
        name = frequencies.nodes[len(states) - 1].name
        what = f"{name} = {states[-1]}" if states else "cases"
        label = (
            f"<{boxes.text(f'{count:,}', size=15, bold=True)}<BR/>{boxes.small(what, style.INK)}>"
        )
        fill = style.WEIGHED if states[:1] == (first,) else style.TRACK
        look = {"shape": "box", "style": "filled,rounded", "color": style.LINE, "tooltip": " "}
        graph.node(key, label, fillcolor=fill, **look)
        if states:
            graph.edge(keys[states[:-1]], key, arrowhead="none", tooltip=" ")
    return dot_picture(graph.source)
