"""The ways to write a finding."""

import math

import pytest

import bnet

MODEL = bnet.loads("""
node CO2Report ("<7.5", ">=7.5") ~ 0.75, 0.25
node Disease (X, Y, Z) ~ 0.6, 0.3, 0.1
node Case (a, A, true) ~ 0.2, 0.3, 0.5
node Range ("(0,5]", "(5,9]") ~ 0.4, 0.6
node Toss[1..4] (H, T) ~ 0.75, rest
""")


@pytest.mark.parametrize(
    "options, chance",
    [
        ({"given": "CO2Report=>=7.5"}, 0.25),
        ({"given": " disease = y "}, 0.3),
        ({"given": "Disease!=X"}, 0.4),
        ({"given": "Disease!=X,Z"}, 0.3),
        ({"given": "Case=A"}, 0.3),
        ({"given": {"Case": True}}, 0.5),
        ({"given": "Range=(0,5]"}, 0.4),
        ({"given": "Toss[3]=T"}, 0.25),
        ({"given": "Toss[2..4]=T"}, 1 / 64),
        ({"given": {"toss[1..2]": "T"}}, 1 / 16),
        ({"given": "Toss=H,H,T"}, 9 / 64),
        ({"given": "Toss=H:1,T:2"}, 3 / 64),
        ({"given": {"Toss": ["H", None, "T"]}}, 3 / 16),
        ({"likelihood": "Disease=X:1,Y:0.5,Z:0"}, 0.75),
        ({"likelihood": {"Range": [2, 4]}}, 3.2),
    ],
    ids=str,
)
def test_readings(options, chance):
    assert bnet.evidence(MODEL, **options) == pytest.approx(math.log10(chance))


@pytest.mark.parametrize(
    "options, message",
    [
        ({"given": "Desease=X"}, "did you mean `Disease`"),
        ({"given": "Disease=0"}, "has no state `0`"),
        ({"given": "Disease"}, "is not a finding"),
        ({"given": "Disease=X,Case=a"}, "a space between findings"),
        ({"given": "Toss[3..9]=H"}, "no node"),
        ({"given": "Toss=H:5"}, "has 4 members"),
        ({"given": "Toss[9]=H"}, r"Toss\[1\] to Toss\[4\]"),
        ({"likelihood": "Disease=X:1"}, "lacks Y, Z"),
        ({"likelihood": "Disease=X:1,Y:-1,Z:1"}, "not a likelihood"),
        ({"do": "Disease!=X"}, "sets one state"),
    ],
    ids=str,
)
def test_refusals(options, message):
    with pytest.raises(bnet.EvidenceError, match=message):
        bnet.evidence(MODEL, **options)


def test_one_value_for_a_repeat_says_which_member_it_observes():
    with pytest.warns(bnet.Note, match=r"Toss\[1\] alone; write Toss\[1..4\]"):
        assert bnet.evidence(MODEL, "Toss=T") == pytest.approx(math.log10(0.25))
