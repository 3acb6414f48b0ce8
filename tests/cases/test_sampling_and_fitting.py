"""Samples follow the exact posterior, and fitting recovers what was sampled."""

import csv
import math

import numpy as np
import pytest
from pytest import approx

import bnet
from bnet.inference import layout
from bnet.model import Table
from tests.reference import along, full_joint, margin, random_network, random_scenarios


@pytest.mark.parametrize("simplified", [False, True])
def test_samples_follow_the_joint(monkeypatch, simplified):
    if simplified:
        monkeypatch.setattr(layout, "quick_plan", lambda *_: None)
    count = 4000
    for _, network, options, joint in random_scenarios(80):
        drawn = bnet.sample(network, count, seed=1, **options)
        places = [
            [node.states.index(s) for s in drawn[name]] for name, node in network.nodes.items()
        ]
        found, expected = np.zeros(joint.shape), count * joint / joint.sum()
        np.add.at(found, tuple(places), 1)
        assert not found[joint == 0].any()
        assert np.all(np.abs(found - expected) <= 5 * np.sqrt(expected) + 3)


def test_a_seed_repeats_through_the_command_and_the_api(cli, networks, example):
    out = cli("sample", networks / "blood_marker.bn", "-n", 20_000, "--seed", 3).out
    drawn = bnet.sample(example("blood_marker"), 20_000, seed=3)
    rows = list(csv.DictReader(out.splitlines()))
    assert [(row["Condition"], float(row["Level"])) for row in rows] == list(zip(*drawn.values()))
    assert (drawn["Level"].mean(), drawn["Level"].std()) == approx((4.03, 1.525), abs=0.04)
    assert bnet.sample(example("blood_marker"), 9, seed=4)["Level"][0] != drawn["Level"][0]


def test_counting_with_a_prior(cli, networks, tmp_path):
    rows = ["present,positive,positive"] * 3 + ["absent,negative,negative"]
    (tmp_path / "c.csv").write_text("\n".join(["Condition,Test,Retest", *rows]))
    words = [
        networks / "screening.bn",
        tmp_path / "c.csv",
        "-o",
        tmp_path / "f.bn",
        "--prior",
        "1/2",
    ]
    summary = cli("fit", *words, "--json").json()
    fitted = bnet.load(tmp_path / "f.bn").nodes
    assert fitted["Condition"].distribution.rows.tolist() == [[3.5 / 5, 1.5 / 5]]
    assert fitted["Retest"].distribution.rows[:, 0].tolist() == [3.5 / 4, 0.5, 0.5, 0.5 / 2]
    empty = [list(row["given"].values()) for row in summary["empty_rows"]]
    assert empty == [["present", "negative"], ["absent", "positive"]]
    assert "2 table rows had no data" in cli("fit", *words).out


def test_members_of_a_repeat_share_their_table(example):
    cases = {
        "Coin": ["fair", "biased"],
        **{f"Toss[{n}]": ["T" if n < 2 else "H", "H"] for n in range(1, 5)},
    }
    fitted = bnet.fit(example("coin"), cases, prior=0).network
    assert fitted.nodes["Toss[3]"].distribution.rows.tolist() == [[0.75, 0.25], [1, 0]]
    assert "node Toss[1..4] (H, T) given Coin" in bnet.dumps(fitted)


@pytest.mark.parametrize("format", ["bn", "bif"])
def test_members_that_are_declared_apart_are_learnt_apart(format):
    network = bnet.loads("node T[1] (y, n) ~ uniform\nnode T[2] (y, n) ~ uniform\n")
    network = bnet.loads(bnet.dumps(network, format), format=format)
    fitted = bnet.fit(network, {"T[1]": ["y"], "T[2]": ["n"]}, prior=0).network
    assert [belief["y"] for belief in bnet.query(fitted).values()] == [1, 0]


def test_bad_cases_are_refused_with_their_place(cli, networks, tmp_path):
    for row, message in (("lost,okay", "has no state `okay`"), ("lost,ok", "cannot all be true")):
        (tmp_path / "c.csv").write_text(f"Power,Cooling\non,ok\n{row}\n")
        result = cli("fit", networks / "fault_tree.bn", tmp_path / "c.csv", "-o", tmp_path / "f.bn")
        assert result.code == 1 and message in result.err and "c.csv:3" in result.err
        assert not (tmp_path / "f.bn").exists()


def with_blanks(cases, rng):
    return {
        name: np.where(rng.random(len(cells)) < 0.2, None, cells) for name, cells in cases.items()
    }


def test_em_climbs_to_a_stationary_point_of_the_true_likelihood():
    for seed in range(25):
        rng = np.random.default_rng(seed)
        network = random_network(rng, most_nodes=4, gates=seed % 2)
        cases = with_blanks(bnet.sample(network, 30, seed=seed), rng)
        if len(cases) > 2 and seed % 3 == 0:
            cases.popitem()
        result = bnet.fit(network, cases, tolerance=1e-14)
        assert np.diff(result.objectives).min() > -1e-9
        assert (
            np.diff(bnet.fit(network, cases, prior=0, max_rounds=30).log_likelihoods).min() > -1e-9
        )

        fitted, joint = result.network, full_joint(result.network)
        expected, likelihood = np.zeros(joint.shape), 0
        for row in zip(*cases.values()):
            seen = [(n, np.array(fitted.nodes[n].states) == s) for n, s in zip(cases, row) if s]
            part = joint * math.prod(along(fitted, name, mask) for name, mask in seen)
            expected, likelihood = expected + part / part.sum(), likelihood + math.log(part.sum())
        assert result.log_likelihoods[-1] == approx(likelihood)
        for node in fitted.nodes.values():
            if isinstance(node.distribution, Table):
                counts = margin(fitted, expected, [*node.parents, node.name]) + 1
                rows = counts.reshape(-1, len(node.states))
                np.testing.assert_allclose(
                    node.distribution.rows, rows / rows.sum(1)[:, None], atol=1e-5
                )


def test_a_hidden_node_is_learnt_from_uniform_tables(example):
    cases = bnet.sample(example("coin", n=30), 600, seed=0)
    del cases["Coin"]
    result = bnet.fit(example("coin", n=30, heads=0.5), cases)
    heads = result.network.nodes["Toss[1]"].distribution.rows[:, 0]
    assert (result.hidden, sorted(heads)) == (["Coin"], approx([0.5, 0.75], abs=0.03))


def test_alarm_is_recovered_from_its_samples_with_blanks(public):
    alarm, count = public("alarm"), 10_000
    flat = [
        node._replace(
            distribution=Table(np.full_like(node.distribution.rows, 1 / len(node.states)))
        )
        for node in alarm.nodes.values()
    ]
    cases = with_blanks(bnet.sample(alarm, count, seed=0), np.random.default_rng(1))
    result = bnet.fit(bnet.Network(flat), cases, prior=0, tolerance=1e-5)
    assert result.converged and np.diff(result.log_likelihoods).min() > 0
    for name, node in alarm.nodes.items():
        rows = count * bnet.joint(alarm, node.parents).probabilities.ravel()
        errors = np.abs(result.network.nodes[name].distribution.rows - node.distribution.rows)
        assert np.all(errors.max(axis=1)[rows > 300] < 3 / np.sqrt(rows[rows > 300]))
