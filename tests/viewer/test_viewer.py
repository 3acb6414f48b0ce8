"""The viewer, in a real browser."""

import re
import shlex
from itertools import pairwise

import pytest

import bnet
from bnet.drawing.page import board
from tests.viewer.browsing import box, expect, findings, middle, row, status, type_in, value


def tree(count):
    """Too many boxes to read at once."""
    lines = [
        f"node N{n} (a, b) given N{(n - 1) // 3} {{ a: 0.9, rest\n b: 0.2, rest }}"
        for n in range(1, count)
    ]
    return (
        "\n".join(['node N0 "Root cause" (a, b) ~ uniform', *lines])
        .replace("{ ", "{\n")
        .replace(" }", "\n}")
    )


def test_click_edit_and_retract(page, served, cli, monkeypatch, tmp_path, model):
    monkeypatch.chdir(model("screening").parent)
    served(tmp_path.joinpath("screening.bn").relative_to(tmp_path))
    path, ill = tmp_path / "screening.bn", value(page, "Condition", "present")
    ill.to_have_text("1.0%")
    with monkeypatch.context() as patch:
        patch.setattr(board, "_laid_out", None)  # a click needs no layout
        row(page, "Test", "positive").click()
        ill.to_have_text("16.1%")
    monkeypatch.chdir(tmp_path.parent)
    assert "0.1610" in cli(*shlex.split(page.inner_text("#command"))[1:]).out

    text = path.read_text()
    path.write_text(text.replace("= 1%", "= 10%"))
    ill.to_have_text("67.9%")
    expect(page.locator("#problems")).to_contain_text("error[expect]")
    path.write_text(
        text + '## <img src=x onerror=alert(1)>\nnode "<script>" ("</svg>", b) ~ uniform'
    )
    expect(page.locator("#problems")).to_be_hidden()
    box(page, "<script>").locator(".name").click()
    expect(page.locator("#details")).to_contain_text("<img src=x onerror=alert(1)>")
    assert page.locator("body script, body img").count() == 0

    page.get_by_label("prevalence", exact=True).fill("0.3")
    ill.to_have_text("89.1%")
    with page.expect_download() as download:
        page.click("#download-svg")
    assert re.search(
        "89.1%.*with prevalence = 0.3|with prevalence = 0.3.*89.1%",
        download.value.path().read_text(),
        re.S,
    )
    row(page, "Test", "positive").click()
    ill.to_have_text("30.0%")


def test_the_address_holds_the_scene_and_undo_takes_it_back(page, served):
    served("screening", "Retest=positive")
    row(page, "Retest", "positive").click()
    row(page, "Test", "positive").click()
    page.get_by_label("prevalence", exact=True).fill("0.3")
    page.keyboard.press("Control+z")
    value(page, "Condition", "present").to_have_text("16.1%")
    page.click("#redo")
    for leave_and_return in (page.reload, lambda: (page.goto("about:blank"), page.go_back())):
        leave_and_return()
        value(page, "Condition", "present").to_have_text("89.1%")
        findings(page).to_have_text(["Test = positive"])
    page.goto(page.url.partition("#")[0] + "#%7Bbroken")
    expect(page.locator("#problems")).to_contain_text("damaged")


def test_a_slow_reply_leaves_a_mark_and_a_sign_of_work(page, served):
    replies = served("screening").replies
    replies.clear()
    row(page, "Test", "positive").click()
    expect(row(page, "Test", "positive")).to_have_attribute("aria-pressed", "true")
    expect(box(page, "Test")).to_have_attribute("data-role", "observed")
    expect(page.locator("#status")).to_have_text("Working…")
    expect(row(page, "Condition", "present").locator(".value")).to_have_css("opacity", "0.3")
    replies.set()
    value(page, "Condition", "present").to_have_text("16.1%")
    status(page)


def test_every_click_on_a_plate_counts_and_outlives_a_shorter_repeat(page, served):
    replies = served("coin", params={"n": 100}).replies
    places = {state: middle(row(page, "Toss[1]", state)) for state in "HT"}
    replies.clear()
    for state in "HTHTHH":
        page.mouse.click(*places[state])
    tosses = [f"Toss[{n}] = {state}" for n, state in enumerate("HTHTHH", 1)][::-1]
    findings(page).to_have_text(tosses)
    replies.set()
    biased = value(page, "Coin", "biased")
    biased.to_have_text(all_six := f"{81 / (81 + 64):.1%}")
    slider = page.get_by_label("n", exact=True)
    assert slider.input_value() == "100" and float(slider.get_attribute("max")) > 100
    page.click("#reset")
    biased.to_have_text("36.0%")
    expect(page.locator("#findings .unused")).to_have_count(2)
    slider.fill("5")
    expect(page.locator("#findings .unused")).to_have_count(1)
    slider.fill("9")
    biased.to_have_text(all_six)


def test_a_value_that_cannot_be_read_leaves_the_old_one(page, served):
    path = served("measurement").path
    type_in(page, "Observed value of Y", "3")
    summary = expect(box(page, "X").locator(".summary"))
    summary.to_have_text("mean 1.800, sd 0.6325")
    type_in(page, "Observed value of Y", "3,5")
    expect(page.locator("#problems")).to_contain_text("decimal point")
    findings(page).to_have_text(["Y = 3"])
    page.keyboard.press("Escape")
    expect(page.locator("#canvas")).to_be_focused()
    expect(page.get_by_label("Observed value of Y")).to_have_value("3")
    path.write_text(path.read_text().replace("Y", "Z"))
    expect(page.locator("#findings .unused")).to_contain_text("no node `Y`")
    summary.to_have_text("mean 0, sd 2.000")


def test_an_intervention_stays_one(page, served, example):
    first, second = example("simpson").nodes["Treatment"].states
    served("simpson", do={"Treatment": first})
    row(page, "Treatment", second).click()
    findings(page).to_have_text([f"Treatment set to {second}"])
    expect(page.locator(".edge.cut")).to_have_count(1)
    page.get_by_label("set by intervention").uncheck()
    findings(page).to_have_text([f"Treatment = {second}"])


def test_rows_hold_still_under_a_click(page, served):
    states, weights = (
        ", ".join(f"d{n}" for n in range(1, 21)),
        ", ".join(f"{n}/210" for n in range(1, 21)),
    )
    served(f"node Disease ({states}) ~ {weights}")
    place = middle(row(page, "Disease", "d15"))
    page.mouse.click(*place)
    value(page, "Disease", "d15").to_have_text("100%")
    page.mouse.click(*place)
    value(page, "Disease", "d15").to_have_text("7.1%")
    findings(page).to_have_count(0)
    expect(box(page, "Disease")).to_contain_text("9 others: 21.4%")


def test_old_numbers_and_their_culprits_are_marked(page, served):
    path = served("fault_tree").path
    for node, steps in (("power", 1), ("cool", 2)):
        page.keyboard.press("/")
        page.keyboard.type(node + "\n")
        for key in ["ArrowDown"] * steps + ["Enter"]:
            page.keyboard.press(key)
    problems = page.locator("#problems")
    expect(problems).to_contain_text("Power=lost, Cooling=ok")
    status(page, "old")
    expect(page.locator(".box.culprit")).to_have_count(2)
    expect(page.locator("#findings .culprit")).to_have_count(2)
    text = path.read_text()
    path.write_text(text + "node")
    expect(problems).to_contain_text(re.compile(r"fault_tree.bn:\d+.*cannot all be true", re.S))
    assert problems.bounding_box()["x"] >= page.locator("#canvas").bounding_box()["width"]
    assert problems.evaluate("element => element.scrollWidth <= element.clientWidth")
    page.keyboard.press("Enter")
    value(page, "Cooling", "lost").to_have_text("100%")
    status(page, "old")
    path.write_text(text)
    status(page)


def test_sliders_suit_their_values_and_a_bad_one_is_marked(page, served):
    served(
        '## About pumps.\nnetwork "P"\nparam rate = 3e-5\n'
        "param t = 1000\nnode P (y, n) ~ rate * t, rest"
    )
    expect(page.locator("#description")).to_have_text("About pumps.")
    page.get_by_label("rate", exact=True).fill("-4")
    value(page, "P", "y").to_have_text("10.0%")
    page.get_by_label("t", exact=True).fill("500")
    type_in(page, "Value of rate", "-1")
    status(page, "old")
    expect(page.locator(".parameter.culprit label")).to_have_text(["rate"])


def test_it_opens_on_a_fault_and_enters_the_findings_once_that_is_mended(page, served):
    with pytest.warns(bnet.Note, match="has a fault"):
        path = served("node A (y, n) ~ 0.3, 0.3", "A=y").path
    expect(page.locator("#problems")).to_contain_text("model.bn:1")
    path.write_text("node A (y, n) ~ 0.3, rest")
    expect(page.locator("#evidence")).to_have_text("P(evidence) = 0.3000")


def test_a_large_model_shows_names_zooms_in_and_holds_still_on_a_save(page, served):
    path = served(tree(70)).path
    name = box(page, "N20").locator(".poster")
    assert name.bounding_box()["height"] >= 9
    page.mouse.dblclick(*middle(name))
    expect(row(page, "N20", "a")).to_be_visible()
    findings(page).to_have_count(0)
    place = box(page, "N20").bounding_box()
    path.write_text("node First (a, b) ~ uniform\n" + tree(75))
    expect(box(page, "N74")).to_be_attached()
    assert box(page, "N20").bounding_box() == pytest.approx(place, abs=1)


def test_a_diagnosis_without_the_diagram(page, served):
    served(tree(13))
    page.fill("#search", "root CAUSE")
    page.get_by_label("Pin N0").click()
    page.fill("#search", "rot")
    expect(page.locator("#finder")).to_contain_text("No match")
    page.fill("#search", "n2")
    page.click('#finder [data-node="N2"] [data-state="b"]')
    expect(page.locator("#pins li")).to_have_text(["b0.8889", "a0.1111"])
    expect(page.locator("#moved")).to_contain_text("Root causea: 50.0% → 11.1%")
    # H(5/18) - H(0.9)/9 - 8 H(0.2)/9
    expect(page.locator("#advice li").first).to_have_text(re.compile(r"N10\.15\d\d bits"))


def test_texts_keep_to_their_room_in_a_wide_font(page, served):
    page.add_init_script(
        """const sheet = new CSSStyleSheet();
        sheet.replaceSync("body { font-family: 'DejaVu Sans Mono', monospace }");
        document.adoptedStyleSheets = [sheet];"""
    )
    long = "W" * 60
    served(
        f"node A (y, n) ~ 1e-120, rest\nnode {long} ({long}, n) when A = y",
        likelihood={"A": [2, 1]},
    )
    for line in page.locator(".row").all():
        parts = [
            line.locator(f".{p}").bounding_box() for p in ("label", "track", "value", "prior-text")
        ]
        assert all(a["x"] + a["width"] <= b["x"] + 1 for a, b in pairwise(parts))
    assert box(page, long).locator("> title").text_content() == long


def test_a_plate_shows_all_its_members(page, served):
    rows = "{\n new: 99%, rest\n old: 0, 1\n}"
    served(f"node S[0] (new, old) ~ 1, 0\nnode S[t in 1..100] (new, old) given S[t-1] {rows}")
    value(page, "S[0]", "old").to_have_text("0% – 63.4%")
    box(page, "S[0]").locator(".name").click()
    page.get_by_label("Member").select_option("S[2]")
    expect(page.locator('#details [data-state="old"]')).to_have_text("old 0.01990")


def test_intervals_events_and_tables_to_come(page, served):
    served(
        "node Age bins (0..100 step 5) ~ uniform\nnode X ~ normal(0, sd: 1)\n"
        "node Old (y, n) when Age >= 80\nnode Later (y, n) given Old ~ ?",
        "X > 0",
    )
    expect(box(page, "X")).to_contain_text("mean 0.7979")
    value(page, "Later", "y").to_have_text("?")
    type_in(page, "Observed value of Age", "82.5")
    findings(page).to_have_text(["Age = 80..85", "X > 0"])
    value(page, "Old", "y").to_have_text("100%")


def test_a_saved_part_reloads_the_whole(page, served, tmp_path):
    (part := tmp_path / "part.bn").write_text("node Pump (failed, ok) ~ 0.1, rest")
    served('use Train[1..2] from "part.bn"')
    part.write_text("node Pump (failed, ok) ~ 0.25, rest")
    value(page, "Train[2].Pump", "failed").to_have_text("25.0%")


@pytest.mark.filterwarnings("ignore::bnet.Note")
def test_a_click_fixes_a_decision(page, served):
    served(
        "node Rain (yes, no) ~ 25%, rest\ndecision Coat (on, off)\n"
        "utility Comfort = -8 * (Rain = yes and Coat = off) - (Coat = on)"
    )
    value(page, "Coat", "off").to_have_text("EU -2.000")
    expect(box(page, "Comfort")).to_contain_text("expected -1.000")
    row(page, "Coat", "off").click()
    expect(box(page, "Comfort").locator(".summary")).to_have_text("expected -2.000")
    findings(page).to_have_text(["Coat = off"])


def test_a_stopped_server_leaves_the_picture_marked_as_old(page, served):
    served("coin")
    page.route("**/stamp", lambda route: route.abort())
    expect(page.locator("#problems")).to_contain_text("bnet view has stopped")
    status(page, "old")
