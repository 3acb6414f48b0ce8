"""Event trees, importance measures, and frequency trees with impossible branches."""

from xml.etree import ElementTree

import pytest

import bnet
from tests.drawing.reading import SVG, texts
from tests.logic.open_psa_text import end, fork, tree, xml


def places(picture):
    elements = ElementTree.fromstring(picture.svg).iter(SVG + "text")
    return dict(zip(texts(picture), [(float(e.get("x")), float(e.get("y"))) for e in elements]))


def test_functions_stand_on_top_and_sequences_at_the_right(networks):
    network = bnet.load(networks / "leak.xml")
    at = places(bnet.draw(network, "Valve=failed"))
    assert at["Injection"][0] < at["Spray"][0] < at["Release"][0] and "given Valve=failed" in at
    assert at["Spray"][1] < at["Safe"][1] < at["Damage"][1] < at["Release"][1]
    for name, chance in {"Safe": 0, "Damage": 0.9999 * 0.99, "Release": 1 - 0.9999 * 0.99}.items():
        x, y = at[f"{chance:#.4g}" if chance else "0"]
        assert x > at[name][0] and y == pytest.approx(at[name][1], abs=2)
    assert "Nozzles" in texts(bnet.draw(network, around="NoSpray"))


@pytest.mark.filterwarnings("ignore::bnet.Note")
def test_paths_that_meet_transfer_or_are_refused_and_names_that_look_like_markup():
    def split(function, p, up, down):
        collected = [xml("collect-expression", share) for share in (1 - p, p)]
        return fork(function, up=[collected[0], up], down=[collected[1], down])

    named = xml(
        "define-branch", split("F", 0.25, end("A"), xml("set-gate") + end("B")), name="&lt;b>"
    )
    start = split("G", 0.5, end("A"), xml("branch", name="&lt;b>"))
    shown = texts(
        bnet.draw(bnet.loads(xml("opsa-mef", tree("T", start, more=[named])), format="xml"))
    )
    assert {"→ <b>", "<b>", "0.5000", "0.3750", "0.8750", "?"} <= set(shown)


def test_importance_shows_shares_and_worths_of_either_sign(cli, tmp_path):
    (model := tmp_path / "model.bn").write_text(
        "node A (failed, ok) ~ 0.1, rest\nnode B (failed, ok) ~ 0.2, rest\n"
        "node Top (failed, ok) when A = failed and B = ok"
    )
    assert cli("importance", model, "-o", tmp_path / "chart.png").code == 0
    shown = texts(bnet.chart(bnet.importance(bnet.load(model))))
    assert {"A=failed", "1.00", "10.0", "B=failed", "-0.250", "0"} <= set(shown)


def test_a_frequency_tree_leaves_out_the_impossible_and_keeps_the_rare():
    network = bnet.loads(
        "node A (1..20) ~ 1e-9, rest, " + "0, " * 17 + "0\nnode B = A + 1\nnode C = A + 2"
    )
    shown = [text for text in texts(bnet.chart(bnet.freq(network, ["A", "B", "C"]))) if "=" in text]
    assert sorted(shown) == ["A = 1", "A = 2", "B = 2", "B = 3", "C = 3", "C = 4"]
