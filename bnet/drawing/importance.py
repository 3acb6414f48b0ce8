"""The chart of importance measures: each event's share of the risk, and what its failure does."""

from typing import Any

from bnet.analysis.reliability.importance import Importance
from bnet.drawing import style
from bnet.numerals import power_of_ten_text, significant

_MOST_EVENTS = 20


def importance_bars(result: Importance, figure: Any) -> None:
    ranking = result.ranking[:_MOST_EVENTS]
    figure.set_size_inches(9, 1.6 + 0.28 * len(ranking))
    shares, worths = figure.subplots(1, 2, sharey=True)
    # A failure that rules the target out has the worth 0, which no logarithmic axis holds.
    least = min([1, *[entry.raw for entry in ranking if entry.raw]]) / 10
    sizes = [min(max(entry.raw, least, 1e-15), 1e100) for entry in ranking]
    worths.set_xscale("log")
    panels = (
        (shares, 0, [entry.fussell_vesely for entry in ranking], "fussell_vesely"),
        (worths, 1, sizes, "raw"),
    )
    for axes, start, ends, key in panels:
        colours = [style.POSTERIOR if end >= start else style.FORCED for end in ends]
        lengths = [end - start for end in ends]
        bars = axes.barh(range(len(ends)), lengths, 0.65, start, color=colours)
        axes.bar_label(bars, [significant(getattr(own, key), 3) for own in ranking], padding=3)
        axes.axvline(start, color=style.LINE, linewidth=0.8)
        axes.use_sticky_edges = False
        axes.margins(x=0.25, y=0.02)
        axes.set_xticks([])
        axes.minorticks_off()
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
    shares.set_title("Fussell-Vesely: the share of the risk\nthat goes if it never fails", size=10)
    worths.set_title("RAW: the factor by which its failure\nraises the risk (log scale)", size=10)
    names = [style.short(f"{entry.node}={entry.state}", 40) for entry in ranking]
    shares.set_yticks(range(len(names)), names)
    shares.invert_yaxis()
    some = f"; the first {len(ranking)} of {len(result.ranking):,} events"
    title = f"P({style.short(result.target)}) = {power_of_ten_text(result.log10_probability)}"
    figure.suptitle(title + some * (len(ranking) < len(result.ranking)))
