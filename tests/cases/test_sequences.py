"""Cases with a row for each step, and cells that are blanked."""

import math

import pytest
from pytest import approx

import bnet

pytestmark = pytest.mark.filterwarnings("ignore::bnet.Note")

CHAIN = "node S[1] (a, b) ~ ?\nnode S[t in 2..5] (a, b) given S[t-1] ~ ?"
HIDDEN = """
node S[1] (a, b) ~ 0.5, rest
node S[t in 2..3] (a, b) ~ 0.2 + 0.7 * (S[t-1] = a), rest
node X[t in 1..3] (y, n) ~ 0.3 + 0.5 * (S[t] = a), rest
node Kind (p, q) ~ 0.5, rest
"""
STEPS = ("id", "t")


def table(titles, *rows):
    return dict(zip(titles.split(), map(list, zip(*[row.split(",") for row in rows]))))


def test_cases_of_unequal_length_in_any_order():
    rows = table("id t S", "2,3,a", "1,1,a", "1,2,a", "2,1,b", "1,3,b", "1,4,b", "1,5,b", "2,2,a")
    found = bnet.fit(bnet.loads(CHAIN), rows, sequence=STEPS, prior=0)
    assert found.cases == 2
    for state, share in (("a", 2 / 3), ("b", 1 / 3)):
        assert bnet.probability(found.network, f"P(S[2] = a | S[1] = {state})") == approx(share)
    fit = 2 * math.log(1 / 2) + 4 * math.log(2 / 3) + 2 * math.log(1 / 3)
    assert found.bic == approx(fit - 3 * math.log(2) / 2)


def test_each_step_is_answered_from_its_whole_case():
    rows = table("id t X", "u,1,y", "v,1,n", "u,2,n")
    found = bnet.score(bnet.loads(HIDDEN), rows, "S", sequence=STEPS)["P(S=a)"]
    # The first case, by the states of its two steps.
    aa, ab, ba, bb = 0.8 * 0.9 * 0.2, 0.8 * 0.1 * 0.7, 0.3 * 0.2 * 0.2, 0.3 * 0.8 * 0.7
    whole = aa + ab + ba + bb
    assert list(found) == approx([(aa + ab) / whole, 0.2 / 0.9, (aa + ba) / whole])


def test_a_finding_for_all_rows_takes_the_place_of_its_step():
    frame = pytest.importorskip("pandas").DataFrame(table("id t X", "u,1,y"))
    with pytest.warns(bnet.Note, match=r"take the place of these columns: X\[1\]"):
        found = bnet.score(bnet.loads(HIDDEN), frame, "S", "X[1]=n", sequence=frame.columns[:2])
    assert list(found["P(S=a)"]) == approx([0.2 / 0.9])


def test_validation_counts_steps_or_cases_as_its_target_does():
    rows = table("id t S X Kind", "u,1,a,y,p", "u,2,b,y,p", "v,1,b,n,q")
    steps, cases = [
        bnet.validate(bnet.loads(HIDDEN), rows, x, sequence=STEPS) for x in ("S", "Kind")
    ]
    assert (steps.cases, steps.accuracy) == (3, approx(2 / 3))
    assert (cases.cases, cases.log_loss) == (2, approx(math.log(2)))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",2,y,p", "belongs to no case"),
        ("u,1.5,y,p", "whole number"),
        ("u,1,n,p", "an earlier row has the same"),
        ("u,4,y,p", "no such step"),
        ("u,2,y,q", "`Kind` differs"),
    ],
)
def test_a_faulty_step_is_named(row, cause, cli, tmp_path):
    (model := tmp_path / "m.bn").write_text(HIDDEN)
    (file := tmp_path / "c.csv").write_text(f"id,t,X,Kind\nu,1,y,p\n{row}\nv,1,y,p\n")
    done = cli("fit", model, file, "--sequence", *STEPS, "-o", tmp_path / "out.bn")
    assert done.code and cause in done.err and "c.csv:3" in done.err
    assert not (tmp_path / "out.bn").exists()


def test_cells_that_name_no_state_can_be_blanked(cli, tmp_path):
    (model := tmp_path / "m.bn").write_text("node A (y, n) ~ ?\nnode B bins (0, 5, 10) ~ ?")
    (file := tmp_path / "c.csv").write_text("A,B\ny,1\ny,2\nn,7\nyy,99\n1,lots\n")
    words = ("fit", model, file, "--prior", 0, "-o", out := tmp_path / "out.bn", "--map")
    assert "`B`" in cli(*words, "A:*=?").err and not out.exists()
    assert "3 cells named no state" in cli(*words, "*=?", "1=y").err
    assert bnet.probability(bnet.load(out), "P(A = y)") == approx(3 / 4, abs=1e-3)
    assert bnet.probability(bnet.load(out), "P(B < 5)") == approx(2 / 3, abs=1e-3)
