"""The one look of all pictures. The hues are Okabe and Ito's, which the colour-blind tell apart."""

from bnet.diagnostics import printable

FONT = "Helvetica,Arial,sans-serif"
FONT_SIZE = 12
SMALL_SIZE = 10

INK = "#1c2733"
MUTED = "#5b6878"
LINE = "#8896a6"
PALE = "#e4ebf2"
TRACK = "#f0f3f7"
PAPER = "#ffffff"

POSTERIOR = "#0072b2"
PRIOR = "#e69f00"
PRIOR_TEXT = "#946200"
OBSERVED = "#2b3a4a"
FORCED = "#b84a00"
WEIGHED = "#bcd7ea"
DECISION = "#cdebe1"
CHOSEN = "#007a59"
UTILITY = "#f2dde9"

# The colours of a heading, its text and the bars: by the finding on a node, or else by its kind.
ROLES = {
    "": (PALE, INK, POSTERIOR),
    "decision": (DECISION, INK, CHOSEN),
    "utility": (UTILITY, INK, POSTERIOR),
    "weighed": (WEIGHED, INK, POSTERIOR),
    "observed": (OBSERVED, PAPER, OBSERVED),
    "set": (FORCED, PAPER, FORCED),
}
HUES = [POSTERIOR, PRIOR, "#009e73", FORCED, "#cc79a7", "#56b4e9"]
_DASHES = ["-", "--", ":"]


def line(place: int) -> dict[str, str]:
    """The look of one of several curves."""
    turn, hue = divmod(place, len(HUES))
    return {"color": HUES[hue], "linestyle": _DASHES[turn % len(_DASHES)]}


def short(text: str, most: int = 60) -> str:
    """A user's text, cut to a length and with its control characters spelled out."""
    return printable(text if len(text) <= most else text[: most - 1] + "…")
