"""Fitted numbers agree with closed forms, and change only where the cases speak."""

import math

import numpy as np
import pytest
from pytest import approx

import bnet
from bnet.model import Table
from tests.reference import along, full_joint, margin, random_network

pytestmark = pytest.mark.filterwarnings("ignore::bnet.Note")
FIVE_WELL = {"Condition": ["absent"] * 5, "Test": ["negative"] * 5, "Retest": ["negative"] * 5}


def rows(network, name):
    return network.nodes[name].distribution.rows


def test_the_written_row_is_the_prior(cli, networks, tmp_path):
    lines = ["present,positive,positive"] * 3 + ["absent,negative,negative"]
    (tmp_path / "c.csv").write_text("\n".join(["Condition,Test,Retest", *lines]))
    words = ["fit", networks / "screening.bn", tmp_path / "c.csv", "-o", tmp_path / "f.bn"]
    summary = cli(*words, "--prior", "1/2", "--json").json()
    fitted = bnet.load(tmp_path / "f.bn")
    assert rows(fitted, "Condition")[0] == approx([3.01 / 5, 1.99 / 5])
    assert rows(fitted, "Retest")[:, 0] == approx([3.95 / 4, 0.95, 1, 0])
    empty = [list(row["given"].values()) for row in summary["empty_rows"]]
    assert empty == [["present", "negative"], ["absent", "positive"]]
    likelihood = 3 * math.log(3.01 / 5 * (3.95 / 4) ** 2) + math.log(1.99 / 5 * 1.95 / 2)
    assert summary["log_likelihoods"][-1] == approx(likelihood)
    assert "2 table rows had no data" in cli(*words).err


def test_a_uniform_start_adds_the_prior_to_every_count(example):
    cases = {"Condition": ["present"] * 3 + ["absent"]}
    uniform = bnet.loads("node Condition (present, absent) ~ uniform")
    for fit in (bnet.fit(uniform, cases), bnet.fit(example("screening"), cases, forget=True)):
        assert rows(fit.network, "Condition")[0] == approx([4 / 6, 2 / 6])
    assert rows(fit.network, "Test")[0, 0] == 0.95


def test_a_blank_column_above_data_is_refused(example):
    cases = {"Condition": ["", ""], "Test": ["positive", "negative"]}
    with pytest.raises(bnet.DataError, match=r"`Condition` has no data(?s:.*)hidden=.*Condition"):
        bnet.fit(example("screening"), cases)
    assert bnet.fit(example("screening"), cases, hidden=["Condition"]).hidden == ["Condition"]


def test_a_node_without_data_stays_as_written(example):
    cases = {"Condition": ["present", None], "Test": ["positive"] * 2, "Re-test": ["negative"] * 2}
    with pytest.warns(bnet.Note) as notes:
        result = bnet.fit(example("screening"), cases)
    assert result.without_data == ["Retest"]
    assert rows(result.network, "Retest")[:, 0].tolist() == [0.95, 0.95, 1, 0]
    assert any("no case speaks about them: Retest" in str(note.message) for note in notes)


def test_a_written_zero_stays_and_a_case_against_it_is_named(example):
    network = example("monty_hall")
    fitted = bnet.fit(network, bnet.sample(network, 30, seed=0)).network
    assert bnet.probability(fitted, "P(Opened = Car)") == 0
    for pick in ("right", None):
        cases = {"Car": ["left"] * 2, "Pick": ["left", pick], "Opened": ["right", "left"]}
        with pytest.raises(bnet.DataError, match=r"position 1.*Car=left, Opened=left"):
            bnet.fit(network, cases)
    assert bnet.probability(bnet.fit(network, cases, forget=True).network, "P(Opened = Car)") > 0


@pytest.mark.parametrize("prior", [0, 1])
def test_a_row_without_data_stays_as_written(example, prior):
    fitted = bnet.fit(example("screening"), FIVE_WELL, prior=prior).network
    assert rows(fitted, "Test")[0, 0] == 0.95
    assert rows(fitted.with_parameters({"sensitivity": 0.5}), "Test")[0, 0] == 0.5


def test_a_blank_node_with_nothing_seen_below_adds_no_worth(example):
    cases = {"Condition": ["present", "absent", "absent"], "Test": [None, None, "negative"]}
    cases["Retest"] = [None, "negative", None]
    table = bnet.fit(example("screening"), cases).network.nodes["Test"].distribution
    assert np.isnan(table.worth[0]) and table.worth[1] == approx(4)


def test_worth():
    network = bnet.loads("node A (y, n) ~ 0.2, rest worth 10\nnode B (y, n) ~ 0.2, rest")
    fitted = bnet.fit(network, {"A": ["y"] * 10, "B": ["y"] * 10}, worth=30).network
    assert (rows(fitted, "A")[0, 0], rows(fitted, "B")[0, 0]) == approx((0.6, 0.4))


MIXED = """
node C (a, b, c) ~ 0.5, 0.3, rest
node D (y, n) given C {
  a:    0.9, rest worth 7
  else: 0.4, rest
}
node X given C {
  a:    normal(1e6, sd: 1) worth 5
  else: normal(1e6 + 3, variance: 4)
}
node Y given C {
  else: normal(2 * X - 1e6, sd: 0.5)
}
"""


@pytest.mark.parametrize("options", [{}, {"worth": 20}, {"prior": 0.25}])
def test_two_batches_in_turn_equal_both_together(options):
    network = bnet.loads(MIXED.replace(" worth 5", ""))
    cases = bnet.sample(network, 200, seed=1)
    together = bnet.fit(network, cases, **options).network
    for part in (slice(0, 80), slice(80, None)):
        batch = {name: cells[part] for name, cells in cases.items()}
        network = bnet.loads(bnet.dumps(bnet.fit(network, batch, **options).network))
    for name, node in together.nodes.items():
        np.testing.assert_allclose(rows(network, name), node.distribution.rows, rtol=1e-7)
        np.testing.assert_allclose(network.nodes[name].distribution.worth, node.distribution.worth)


def test_gaussian_nodes_by_least_squares():
    text = "node A ~ normal(0, sd: 1)\nnode B ~ normal(0, sd: 1)\nnode Y ~ normal(A + B, sd: 1)"
    rng = np.random.default_rng(0)
    a, b, noise, weights = *rng.normal(size=(3, 50)), rng.integers(1, 4, 50)
    cases = {"A": 1e4 + a, "B": 1e-3 * b, "Y": 3 * a - b + noise, "NumCases": weights}
    design = np.column_stack([np.ones(50), cases["A"], cases["B"]]).repeat(weights, axis=0)
    line, (squares,), *_ = np.linalg.lstsq(design, cases["Y"].repeat(weights), rcond=1e-15)
    result = bnet.fit(bnet.loads(text), cases)
    assert rows(result.network, "Y")[0] == approx([*line, squares / weights.sum()])
    assert result.cases == weights.sum()


def test_a_gaussian_row_with_a_worth_and_rows_with_too_few_cases():
    with pytest.warns(bnet.Note, match=r"too few cases to show a spread.*X given C=b"):
        fitted = bnet.fit(bnet.loads(MIXED), {"C": ["a", "b"], "X": [1e6 + 6, 0]}).network
    assert rows(fitted, "X") - [1e6, 0] == approx(np.array([[1, 35 / 6], [3, 4], [3, 4]]))


def test_gaussian_nodes_with_blanks():
    """Where only X is ever blank, the maximum has a closed form: Y's own, and X's line on Y."""
    network = bnet.loads("node X ~ normal(0, sd: 1)\nnode Y ~ normal(X, sd: 1)")
    rng = np.random.default_rng(1)
    x = rng.normal(5, 2, 60)
    y = 1 - 0.5 * x + rng.normal(size=60)
    slope, intercept = np.polyfit(y[20:], x[20:], 1)
    variance = np.var(x[20:] - slope * y[20:]) + slope**2 * y.var()
    x[:20] = np.nan
    result = bnet.fit(network, {"X": x, "Y": y}, tolerance=1e-14)
    assert rows(result.network, "X")[0] == approx([intercept + slope * y.mean(), variance], 1e-5)
    assert rows(result.network, "Y")[0, 1] == approx(slope * y.var() / variance, 1e-5)
    assert np.diff(result.log_likelihoods).min() > -1e-9


def test_a_mixture_is_found_from_equal_rows():
    text = "node K (a, b) ~ uniform\nnode X given K {\n else: normal(0, sd: 1)\n}"
    values = np.random.default_rng(0).normal([100] * 300 + [110] * 100, 1)
    fitted = bnet.fit(bnet.loads(text), {"X": values}, hidden="K", prior=0).network
    assert sorted(rows(fitted, "X")[:, 0]) == approx([values[:300].mean(), values[300:].mean()])
    assert sorted(rows(fitted, "K")[0]) == approx([0.25, 0.75])


def test_parameters_in_gates_and_logistic_cells_agree_with_an_optimiser():
    from scipy.optimize import minimize
    from scipy.special import expit

    text = """param strength = 0.5
param leak = 0
param a = 0
param b = 0
param idle = 0.3
node Dose (0..100 step 25) ~ uniform
node Ill (y, n) ~ logistic(a + b * Dose), rest
node Sign (y, n) ~ noisy_or(Ill = y: strength, leak: leak)
node Other (y, n) ~ idle, rest
"""
    truth = {"strength": 0.8, "leak": 0.1, "a": -2, "b": 0.04}
    cases = bnet.sample(bnet.loads(text, truth), 600, seed=0)
    del cases["Other"]
    cases["Ill"][:200] = ""

    def loss(point):
        ill, sign = expit(point[2] + point[3] * cases["Dose"].astype(float)), cases["Sign"] == "y"
        quiet = (1 - point[1]) * np.array([[1 - point[0]], [1]])
        possible = np.array([cases["Ill"] != "n", cases["Ill"] != "y"])
        return -np.log(([ill, 1 - ill] * np.where(sign, 1 - quiet, quiet) * possible).sum(0)).sum()

    best = minimize(loss, list(truth.values()), method="Nelder-Mead", tol=1e-9)
    result = bnet.fit(bnet.loads(text), cases, learn=[*truth, "idle"])
    assert list(result.parameters.values()) == approx(best.x, rel=1e-4)
    assert result.log_likelihoods[-1] == approx(-best.fun - 600 * math.log(5))
    assert (result.converged, result.without_data) == (True, ["idle"])
    assert bnet.dumps(result.network).split("\n")[4:] == text.split("\n")[4:]
    assert dict(result.network.parameters) == result.parameters | {"idle": 0.3}


def test_parameters_of_a_gaussian_node_and_at_the_end_of_their_range():
    text = "param m = 0\nparam s = 1\nparam p = 0.5\n"
    text += "node X ~ normal(m, sd: s)\nnode A (y, n) ~ p, rest"
    cases = {"X": [900, 1000, 1400], "A": ["y"] * 3}
    result = bnet.fit(bnet.loads(text), cases, learn=["m", "s", "p"])
    assert result.parameters == approx({"m": 1100, "s": np.std(cases["X"]), "p": 1}, rel=1e-5)


def test_parameters_that_cannot_be_learnt(example):
    for name, message in (("n", "sets a range"), ("head", "did you mean `heads`")):
        with pytest.raises(bnet.QueryError, match=message):
            bnet.fit(example("coin"), {"Coin": ["fair"]}, learn=name)


def test_a_dask_frame_gives_the_same_fit():
    dask, pandas = pytest.importorskip("dask.dataframe"), pytest.importorskip("pandas")
    network = bnet.loads(MIXED)
    frame = pandas.DataFrame(bnet.sample(network, 90, seed=2))
    frame.loc[:25, "C"] = frame.loc[20:35, "X"] = None
    here = bnet.fit(network, frame, max_rounds=3)
    there = bnet.fit(network, dask.from_pandas(frame, npartitions=4), max_rounds=3)
    assert there.cases == 90 and there.log_likelihoods == approx(here.log_likelihoods)
    for name in network.nodes:
        np.testing.assert_allclose(rows(there.network, name), rows(here.network, name), 1e-6)


def test_members_of_a_repeat_share_their_table(example):
    cases = {
        "Coin": ["fair", "biased"],
        **{f"Toss[{n}]": ["T" if n < 2 else "H", "H"] for n in range(1, 5)},
    }
    fitted = bnet.fit(example("coin"), cases, prior=0).network
    assert fitted.nodes["Toss[3]"].distribution.rows.tolist() == [[0.75, 0.25], [1, 0]]
    assert "node Toss[1..n] (H, T) given Coin" in bnet.dumps(fitted)


@pytest.mark.parametrize("format", ["bn", "bif"])
def test_members_that_are_declared_apart_are_learnt_apart(format):
    network = bnet.loads("node T[1] (y, n) ~ uniform\nnode T[2] (y, n) ~ uniform\n")
    network = bnet.loads(bnet.dumps(network, format), format=format)
    fitted = bnet.fit(network, {"T[1]": ["y"], "T[2]": ["n"]}, prior=0).network
    assert [belief["y"] for belief in bnet.query(fitted).values()] == [1, 0]


def test_bad_cases_are_refused_with_their_place(cli, networks, tmp_path):
    for row, message in (("lost,okay", "has no state `okay`"), ("lost,ok", "cannot all be true")):
        (tmp_path / "c.csv").write_text(f"Power,Cooling\non,ok\n{row}\n")
        files = [networks / "fault_tree.bn", tmp_path / "c.csv", "-o", tmp_path / "f.bn"]
        result = cli("fit", *files, "--hidden", "Pump[1..3]")
        assert result.code == 1 and message in result.err and "c.csv:3" in result.err
        assert not (tmp_path / "f.bn").exists()


def with_blanks(cases, rng):
    return {
        name: np.where(rng.random(len(cells)) < 0.2, None, cells) for name, cells in cases.items()
    }


def test_em_climbs_to_a_stationary_point_of_the_true_likelihood():
    for seed in range(15):
        rng = np.random.default_rng(seed)
        network = random_network(rng, most_nodes=4, gates=seed % 2)
        cases = with_blanks(bnet.sample(network, 30, seed=seed), rng)
        if len(cases) > 2 and seed % 3 == 0:
            cases.popitem()
        options = {"hidden": list(network.nodes)}
        result = bnet.fit(network, cases, tolerance=1e-14, **options)
        assert np.diff(result.objectives).min() > -1e-9
        plain = bnet.fit(network, cases, prior=0, max_rounds=30, **options)
        assert np.diff(plain.log_likelihoods).min() > -1e-9

        fitted, joint = result.network, full_joint(result.network)
        expected, likelihood = np.zeros(joint.shape), 0
        for row in zip(*cases.values()):
            seen = [(n, np.array(fitted.nodes[n].states) == s) for n, s in zip(cases, row) if s]
            part = joint * math.prod(along(fitted, name, mask) for name, mask in seen)
            expected, likelihood = expected + part / part.sum(), likelihood + math.log(part.sum())
        assert result.log_likelihoods[-1] == approx(likelihood)
        for node in fitted.nodes.values():
            if isinstance(node.distribution, Table):
                counts = margin(fitted, expected, [*node.parents, node.name])
                written = network.nodes[node.name].distribution.rows
                rows = counts.reshape(written.shape) + len(node.states) * written
                np.testing.assert_allclose(
                    node.distribution.rows, rows / rows.sum(1)[:, None], atol=1e-5
                )


def test_a_hidden_node_is_learnt_from_uniform_tables(example):
    cases = bnet.sample(example("coin", n=30), 600, seed=0)
    del cases["Coin"]
    result = bnet.fit(example("coin", n=30, heads=0.5), cases, hidden="Coin")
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


@pytest.mark.parametrize("p, q", [(0.5, 0.5), (1, 0), (0, 1), (0, 0), (0.999, 0.001)])
def test_parameters_that_start_where_a_case_is_impossible(p, q):
    network = bnet.loads(f"param p = {p}\nparam q = {q}\nnode A (a, b, c) ~ p, q, rest")
    cases = {"A": list("aabbbccccc")}
    found = bnet.fit(network, cases, learn=["p", "q"]).parameters
    assert found == approx({"p": 0.2, "q": 0.3}, abs=1e-4)


def test_a_zero_that_one_parameter_can_lift_and_one_that_none_can():
    text = "param p = 0.25\nnode A (a, b, c, d) ~ 2 * p, 0.5, rest, 0"
    found = bnet.fit(bnet.loads(text), {"A": list("abccc")}, learn="p").parameters
    assert found == approx({"p": 1 / 16}, abs=1e-4)
    with pytest.raises(bnet.DataError, match="a written 0 stays 0"):
        bnet.fit(bnet.loads(text), {"A": list("abd")}, learn="p")
