"""Pictures show what matters: tails, every member of a plate, and bars in one piece."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import bnet
from bnet.drawing import plots, style
from tests.drawing.reading import SVG, texts

AGEING = """
node Age[0] (new, old) ~ 1, 0
node Age[t in 1..100] (new, old) given Age[t-1] {
  new: 99%, rest
  old: 0, 1
}"""


def histogram(text, name):
    return plots.histogram(bnet.query(bnet.loads(text), name)[name], None, False)


@pytest.mark.parametrize("chance", ["5%", "1e-5"])
def test_a_remote_tail_is_on_the_axis_and_can_be_seen(chance):
    rows = "{\n y: normal(500, sd: 10)\n n: normal(0, sd: 1)\n}"
    found = histogram(f"node A (y, n) ~ {chance}, rest\nnode X given A {rows}", "X")
    low, high = float(found.low), float(found.high)
    assert low < -3 and high > 520
    assert found.heights[int((500 - low) / (high - low) * len(found.heights))] >= 0.05
    assert found.heights[len(found.heights) // 2] == 0


def test_uneven_values_stand_where_they_belong():
    states = ", ".join(map(str, [*range(13), 1000]))
    heights = histogram(f"node X ({states}) ~ uniform", "X").heights
    assert heights[0] == 1 and heights[-1] == pytest.approx(1 / 13) and not any(heights[1:-1])


def test_a_narrow_belief_far_from_zero_keeps_its_digits():
    shown = texts(bnet.draw(bnet.loads("node X ~ normal(1000.25, sd: 0.01)"), beliefs=True))
    assert {"mean 1000.250, sd 0.01000", "1000.216", "1000.284"} <= set(shown)


def test_a_plate_shows_all_its_members():
    network = bnet.loads(AGEING)
    assert f"0% – {1 - 0.99**100:.1%}" in texts(bnet.draw(network, beliefs=True))
    assert {"1 set: 1 × old", "0% – 100%"} <= set(texts(bnet.draw(network, do="Age[70]=old")))
    assert {"for Age[0]", "for Age[100]", "0.99"} <= set(texts(bnet.draw(network, tables=True)))
    assert max(plots.profile((np.arange(1000) == 501) * 1.0)) == 1
    walk = "node X[0] ~ normal(0, sd: 1)\nnode X[t in 1..8] ~ normal(X[t-1] + 1, sd: 1)"
    assert "mean ± sd within -1.00 to 11.0" in texts(bnet.draw(bnet.loads(walk), beliefs=True))


def test_what_lies_outside_a_neighbourhood_is_named():
    shown = texts(bnet.draw(bnet.loads(AGEING), "Age[9]=old", do="Age[1]=new", around="Age[5]"))
    assert {"also given Age[9]=old", "also set Age[1]=new"} <= set(shown)


def test_a_long_title_leaves_the_bars_whole():
    network = bnet.loads(f'node A "{"a long title " * 6}" (yes, no) ~ 25%, rest')
    polygons = ElementTree.fromstring(bnet.draw(network, beliefs=True).svg).iter(SVG + "polygon")
    spans = [
        sorted({float(x) for x in re.findall(r"([-\d.]+),", polygon.get("points"))})
        for polygon in polygons
        if polygon.get("fill") in (style.POSTERIOR, style.TRACK)
    ]
    assert [right - left for left, right in spans] == pytest.approx([21, 63, 63, 21])
    assert spans[0][1] == spans[1][0] and spans[2][1] == spans[3][0]


def test_the_bundled_graphviz_is_silent(networks, tmp_path):
    pytest.importorskip("pygraphviz")
    words = ["-m", "bnet", "draw", networks / "coin.bn", "-o", tmp_path / "coin.png"]
    done = subprocess.run([sys.executable, *words], env={"PATH": ""}, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_path_is_lit():
    from bnet.drawing.diagram import draw_path

    drawn = draw_path(bnet.loads(AGEING), ["Age[5]", "Age[4]", "Age[3]"], ["Age[9]"], "open")
    assert {"Age[3]", "Age[9]", "open"} <= set(texts(drawn))
    assert sum("->" in line and style.POSTERIOR in line for line in drawn.dot.splitlines()) == 2


def test_a_skewed_histogram_shows_its_body_and_its_tail(cli, tmp_path):
    # Each state has half the mass of the one before it.
    network = bnet.loads(
        "node N (0..400) ~ " + ", ".join(f"2^-{n}" for n in range(1, 401)) + ", rest"
    )
    found = bnet.query(network)
    plot = plots.histogram(found["N"], None, False)
    assert (plot.low, plot.high) == ("0", "≥ 11")
    assert plot.heights[:4] == pytest.approx([1, 1 / 2, 1 / 4, 1 / 8])
    bnet.save(network, model := tmp_path / "m.bn")
    rows = [line.split() for line in cli("query", model).out.splitlines()[2:]]
    assert [row[:2] for row in rows[:3]] == [["0", "0.5000"], ["1", "0.2500"], ["2", "0.1250"]]
    assert rows[-1][:4] == ["12", "to", "400", "2.441e-4"]
