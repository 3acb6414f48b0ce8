"""The panel gives the advice and tells the truth, at a desk and on a phone."""

import re
import shlex
from pathlib import Path

import pytest

import bnet
from bnet.drawing import plots
from tests.viewer.browsing import box, expect, findings, middle, row, status, type_in, value

pytestmark = pytest.mark.filterwarnings("ignore::bnet.Note")

LOSS = "node Loss (0..5000 step 10) ~ truncated(exponential(mean: 50))"
TREE = """<opsa-mef><define-fault-tree name="T">
<define-gate name="Top">
<and><event name="A"/><event name="B"/><event name="House"/></and></define-gate>
<define-basic-event name="A"><float value="0.2"/></define-basic-event>
<define-basic-event name="B"><float value="5.29e-13"/></define-basic-event>
<define-house-event name="House"><constant value="true"/></define-house-event>
</define-fault-tree></opsa-mef>"""


def steps(page):
    return expect(page.locator("#strategy .link"))


def worth(page):
    return expect(page.locator("#worth"))


def pin(page, name):
    page.fill("#search", name)
    page.locator("#finder").get_by_label(f"Pin {name}", exact=True).click()
    page.click("#close-finder")


def test_advice_comes_first_follows_the_sliders_and_can_be_walked(page, opened):
    opened("treatment")
    worth(page).to_have_text("9.670")
    steps(page).to_have_text(
        ["Test = yes", "If Result = positive: Treat = yes", "If Result = negative: Treat = no"]
    )
    pin(page, "Condition")
    expect(page.locator("#advice")).to_contain_text("under the best strategy for Test, Treat")
    row(page, "Result", "positive").click()
    steps(page).to_have_text(["Treat = yes"])
    worth(page).to_have_text("9.081")  # (0.18 * 9 + 0.04 * 9.5) / 0.22 - 0.01
    expect(page.locator("#strategy p")).to_contain_text("Taking Test = yes as done")
    row(page, "Result", "none").click()
    expect(page.locator("#strategy p")).to_contain_text("Taking Test = no as done")
    page.click("#clear")
    page.locator("#strategy").get_by_text("Test = yes", exact=True).click()
    page.get_by_text("If Result = negative").click()
    steps(page).to_have_text(["Treat = no"])
    findings(page).to_have_text(["Result = negative", "Test = yes"])
    page.click("#clear")
    type_in(page, "Value of prevalence", "3/5")
    steps(page).to_have_text(["Test = no", "Treat = yes"])
    worth(page).to_have_text("9.200")


def test_a_utility_that_falls_has_moved_and_the_command_decides(page, served, cli):
    served("oil")
    worth(page).to_have_text("22.50")
    drilling = {"closed": "yes", "open": "yes", "diffuse": "no"}
    lines = [f"If Structure = {seen}: Drill = {choice}" for seen, choice in drilling.items()]
    steps(page).to_have_text(["Sound = yes", *lines])
    row(page, "Structure", "diffuse").click()
    steps(page).to_have_text(["Drill = no"])
    words = shlex.split(page.inner_text("#command"))
    assert words[1] == "decide" and "expected utility -10.00" in cli(*words[1:]).out
    page.click("#clear")
    row(page, "Sound", "yes").click()
    row(page, "Drill", "no").click()
    expect(page.locator("#moved")).to_contain_text("Profitexpected: 32.50 → 0")
    worth(page).to_have_text("-10.00")


def test_a_finding_that_leaves_the_choice_open_asks_for_it(page, opened):
    opened(
        "node Sky (wet, dry) ~ uniform\ndecision Coat (on, off) given Sky\n"
        "node Fits (y, n) when Coat = on and Sky = wet or Coat = off and Sky = dry\n"
        "node Mood (good, bad) ~ 0.2 + 0.6 * (Fits = y), rest\nutility U = (Mood = good)"
    )
    row(page, "Mood", "good").click()
    expect(page.locator("#problems")).to_contain_text("comes after the decision Coat")
    row(page, "Coat", "on").click()
    value(page, "Sky", "wet").to_have_text("80.0%")


def test_a_line_of_the_strategy_takes_the_choices_before_it(page, sent):
    sent(
        bnet.loads(
            "node Sky (wet, dry) ~ 0.25, rest\ndecision Crop (rice, wheat)\n"
            "decision Water (yes, no) given Crop, Sky\n"
            "utility U = 4 * (Crop = rice and Sky = wet) + 2 * (Crop = wheat)\n"
            "utility V = (Water = yes) * (2 * (Sky = dry) - 1)"
        )
    )
    worth(page).to_have_text("2.750")
    page.get_by_text("If Sky = wet").click()
    findings(page).to_have_text(["Sky = wet", "Crop = wheat"])
    worth(page).to_have_text("2.000")  # and not the 4 of rice, had the rain been known in time


def test_what_to_observe_is_the_ranking_of_next(page, opened, corpus, public):
    opened(corpus / "bnlearn" / "hepar2.bif.gz", around="ama")
    pin(page, "PBC")
    pin(page, "ama")
    ranking = bnet.next_test(public("hepar2"), "PBC").ranking[:5]
    lines = [re.compile(rf"{each.node}( \(not drawn\))?{each.bits:#.4g} bits") for each in ranking]
    expect(page.locator("#advice .line")).to_have_text(lines)


def test_advice_shows_its_work_and_its_notes_and_a_cut_off_moves_finely(page, served):
    live = served("risk_score")
    advice = live.viewer.actions["advice"]
    live.viewer.actions["advice"] = lambda request: live.replies.wait(30) and advice(request)
    live.replies.clear()
    pin(page, "Infarct")
    expect(page.locator('#advice[aria-busy="true"]')).to_contain_text("for Infarct")
    live.replies.set()
    expect(page.locator("#advice")).to_contain_text("not ranked: Troponin")
    page.get_by_label("cutoff", exact=True).fill("6.25")
    expect(page.get_by_label("Value of cutoff")).to_have_value("6.25")


def test_a_box_never_shows_a_value_that_the_numbers_do_not_follow(page, served):
    path = served("param p = 0.01\nnode A (y, n) ~ p, rest").path
    field, chance = expect(page.get_by_label("Value of p")), value(page, "A", "y")
    type_in(page, "Value of p", "10%")
    chance.to_have_text("10.0%")
    page.keyboard.press("Control+z")
    chance.to_have_text("1.0%")
    field.to_have_value("0.01")
    type_in(page, "Value of p", "")
    field.to_have_value("0.01")
    type_in(page, "Value of p", "0.3")
    chance.to_have_text("30.0%")
    for written, shown in (("0.02", "2.0%"), ("0.01", "1.0%")):
        path.write_text(f"param p = {written}\nnode A (y, n) ~ p, rest")
        chance.to_have_text(shown)
        field.to_have_value(written)
    type_in(page, "Value of p", "7")
    status(page, "old")
    page.reload()
    chance.to_have_text("?")


def test_a_part_that_is_made_or_mended_clears_its_error(page, served, tmp_path):
    path = served("node A (y, n) ~ uniform").path
    path.write_text(f'node A (y, n) ~ uniform\nuse{" " * 70}Diesel from "diesel.bn"')
    problems = expect(page.locator("#problems"))
    problems.to_contain_text("there is no file")
    assert page.locator(".excerpt").evaluate("own => own.scrollLeft > 0 && own.offsetHeight < 60")
    (tmp_path / "diesel.bn").write_text("node Start (y, n) ~ 0.9, 0.9")
    problems.to_contain_text("has a fault")
    (tmp_path / "diesel.bn").write_text("node Start (y, n) ~ 0.9, rest")
    value(page, "Diesel.Start", "y").to_have_text("90.0%")
    problems.to_be_hidden()


def test_small_probabilities_keep_their_digits_and_move(page, opened, tmp_path):
    (path := tmp_path / "tree.xml").write_text(TREE)
    opened(path)
    value(page, "Top", "failed").to_have_text("1.1e-13")
    expect(box(page, "Top")).to_contain_text("top event")
    expect(page.locator("#details")).to_contain_text(re.compile("top event.*failed 1.058e-13"))
    expect(box(page, "House")).to_contain_text("always failed")
    expect(page.locator("#canvas").get_by_text("AND")).to_have_count(1)
    pin(page, "Top")
    expect(page.locator("#pins")).to_contain_text("failed1.058e-13")
    row(page, "A", "failed").click()
    expect(page.locator("#moved")).to_contain_text("Topfailed: 1.058e-13 → 5.290e-13")


def test_a_skewed_histogram_is_that_of_the_still_picture(page, sent):
    sent(network := bnet.loads(LOSS))
    expected = plots.histogram(bnet.query(network)["Loss"], None, False)
    expect(box(page, "Loss")).to_contain_text(expected.high)
    path = box(page, "Loss").locator(".bar").get_attribute("d")
    heights = [float(tall) / 34 for tall in re.findall(r"v([^h]+)h", path)]
    assert heights == pytest.approx(expected.heights)


def test_repeated_titles_descriptions_and_the_keyboard(page, served, tmp_path):
    (tmp_path / "part.bn").write_text('## Has a relay.\nnode Pump "Pump" (failed, ok) ~ 0.1, rest')
    served('use Train[1..2] from "part.bn"')
    page.keyboard.press("/")
    page.keyboard.type("relay")
    expect(page.locator("#finder .link")).to_have_text(["Pump (Train[1])", "Pump (Train[2])"])
    for key in ("ArrowDown", "ArrowDown", "Enter", "ArrowLeft", "ArrowDown", "Enter", "Tab"):
        page.keyboard.press(key)
    findings(page).to_have_text(["Pump (Train[1]) = failed"])
    expect(page.locator("#search")).to_have_value("")
    expect(page.locator("#clear")).to_be_focused()
    expect(page.locator('#moved[aria-busy="false"]')).to_be_visible()
    for key in ("]", "Tab", "Tab", "Tab", "Space"):
        page.keyboard.press(key)
    findings(page).to_have_text(["Pump (Train[1]) set to failed"])


def test_tab_passes_the_search_list_by_and_the_sliders_name_their_scales(page, served, networks):
    served(networks / "plant.bn")
    for key in [*["Tab"] * 6, "ArrowDown", "Enter"]:
        page.keyboard.press(key)
    findings(page).to_have_text(["Cooling = lost"])
    scales = page.locator(".parameter small")
    expect(scales.first.locator("span")).to_have_text(["0", "", "1"])
    expect(scales.last.locator("span")).to_have_text(["0.000001", "log scale", "1"])
    page.focus("#search")
    for key in ("ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("#finder .link").first).to_be_focused()


def test_a_name_that_is_anothers_title_comes_with_its_submodel(page, served, corpus):
    served(corpus / "formats" / "voracity__Bunce_s_Farm.xdsl")
    assert page.locator(".frame-name").first.bounding_box()["height"] >= 11
    page.fill("#search", "sick")
    labels = [f"Sick (Orchard › {tree})" for tree in ("Tree", "Tree2", "Tree3")]
    expect(page.locator("#finder .link")).to_contain_text(labels)


def test_notes_are_shown_and_pins_outlive_a_download_and_a_restart(page, served, tmp_path):
    live = served("node N (0..3) ~ truncated(poisson(9))\nnode A (y, n) ~ 0.3, rest")
    expect(page.locator("#about")).to_contain_text("`truncated` leaves out")
    row(page, "A", "y").click()
    with page.expect_response(lambda r: r.url.endswith("keep") and "N" in r.request.post_data):
        pin(page, "N")
    with page.expect_download() as download:
        page.click("#download-html")
    download.value.save_as(tmp_path / "sent.html")
    page.goto((tmp_path / "sent.html").as_uri())
    expect(page.locator("#pins .link")).to_have_text(["N"])
    served(Path(live.path))
    findings(page).to_have_count(0)
    page.click("#restore")
    findings(page).to_have_text(["A = y"])
    expect(page.locator("#pins .link")).to_have_text(["N"])


class TestOnAPhone:
    @pytest.fixture
    def device(self):
        return {"viewport": {"width": 390, "height": 750}, "has_touch": True, "is_mobile": True}

    @pytest.fixture
    def touch(self, page):
        """Moves fingers, each from a point by an offset."""
        session = page.context.new_cdp_session(page)

        def move(*fingers):
            for step in range(6):
                points = [
                    {"x": x + right * step / 5, "y": y + down * step / 5}
                    for (x, y), (right, down) in fingers
                ]
                kind = "touchMove" if step else "touchStart"
                session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

        return move

    def test_only_a_sideways_drag_moves_a_slider_and_it_is_marked(self, page, sent, example, touch):
        sent(example("screening"))
        slider, panel = page.get_by_label("prevalence", exact=True), page.locator("#sections")
        slider.scroll_into_view_if_needed()
        touch((middle(slider), (60, 0)))
        expect(page.locator("#changed")).to_have_text("prevalence changed")
        page.locator(".parameter.changed").get_by_text("changed from 0.01").click()
        expect(page.locator("#changed")).to_be_hidden()
        before = page.url
        panel.evaluate("own => { own.onscroll = () => (own.dataset.scrolled = 'yes'); }")
        touch((middle(slider), (3, -80)))
        expect(panel).to_have_attribute("data-scrolled", "yes")
        expect(slider).to_have_value("0.01")
        assert page.url == before

    def test_pinching_tapping_and_searching(self, page, sent, example, touch):
        sent(network := example("treatment"))
        title = page.locator("#title")
        assert title.inner_text() == network.title
        assert title.evaluate("own => own.scrollWidth <= own.clientWidth")
        target = box(page, "Condition")
        (x, y), width = middle(target), target.bounding_box()["width"]
        touch(((x - 40, y), (-20, 0)), ((x + 40, y), (20, 0)))
        assert target.bounding_box()["width"] == pytest.approx(1.5 * width, rel=0.05)
        assert middle(target) == pytest.approx((x, y), abs=3)
        touch((middle(target), (0, 0)))
        state = row(page, "Condition", "present")
        expect(target).to_have_class(re.compile("selected"))
        assert state.bounding_box()["height"] > 29
        findings(page).to_have_count(0)
        touch((middle(state), (6, 0)))
        findings(page).to_have_text(["Condition = present"])
        page.tap("#search")
        page.tap("#close-finder")
        expect(page.locator("#finder")).to_be_hidden()

    def test_a_pin_can_be_read_and_the_advice_stays_in_sight(self, page, sent, example):
        sent(example("treatment"))
        pin(page, "Condition")
        expect(page.locator("#pins li").last).to_be_in_viewport(ratio=1)
        page.get_by_label("specificity", exact=True).scroll_into_view_if_needed()
        expect(page.locator("#strategy")).to_be_in_viewport(ratio=0.99)

    def test_without_scripts_it_shows_the_picture(self, browser, device, example, tmp_path):
        bnet.draw(example("oil")).save(path := tmp_path / "oil.html")
        with browser.new_context(**device, java_script_enabled=False) as context:
            (page := context.new_page()).goto(path.as_uri())
            place = page.get_by_role("img").bounding_box()
            assert place["y"] < 20 and 300 < place["width"] <= 390 and place["height"] > 200
