"""Scoring rows, from Python and from files."""

import csv
import math
import tracemalloc

import numpy as np
import pytest
from pytest import approx

import bnet
from bnet.cases import score as scoring
from bnet.cases.sources import csv_file
from tests.reference import along, awkward_network, margin, normal_density, random_scenarios

pytestmark = pytest.mark.filterwarnings("ignore::bnet.Note")
ILL = "P(Condition=present)"
CASES = {"id": [1, 2, 3], "Test": ["positive", "negative", None]}
EXPECTED = [95 / 590, 5 / 9410, 0.01]


@pytest.mark.parametrize("most_cells", [2**20, 20])
def test_against_enumeration(monkeypatch, most_cells):
    monkeypatch.setattr(scoring, "_CELLS_AT_A_TIME", most_cells)
    for rng, network, options, joint in random_scenarios(60):
        observed = {text.partition("=")[0] for text in options["given"]}
        free = [
            name for name in rng.permutation(list(network.nodes)).tolist() if name not in observed
        ]
        targets, names = free[: (count := rng.integers(1, 3))], free[count:]
        if not names:
            continue
        nodes = [network.nodes[name] for name in names]
        cases = {
            n.name: rng.choice([*n.states, *[""] * rng.integers(2)], 12).tolist() for n in nodes
        }
        scored = bnet.score(network, cases, targets, **options)
        for row in range(12):
            seen = [(n, cases[n.name][row]) for n in nodes if cases[n.name][row]]
            rest = joint * math.prod(
                along(network, n.name, np.array(n.states) == s) for n, s in seen
            )
            assert bool(scored["problem"][row]) == (rest.sum() == 0)
            for name in targets:
                found = [scored[f"P({name}={state})"][row] for state in network.nodes[name].states]
                with np.errstate(invalid="ignore"):
                    np.testing.assert_allclose(
                        found, margin(network, rest, [name]) / rest.sum(), 1e-11
                    )


def test_gaussian_columns():
    text = """
    node C (y, n) ~ 0.3, rest
    node X given C {
      y: normal(2, sd: 1)
      n: normal(0, sd: 1)
    }
    node Y ~ normal(X, sd: 2)
    """
    cases = {"X": [1.5, None, "NA", "40", "high"], "Y": [7, "0,5", np.nan, 40, 1]}
    scored = bnet.score(bnet.loads(text), cases, "C")
    odds = [math.e, normal_density(0.5, 2, 5) / normal_density(0.5, 0, 5), 1, math.exp(78)]
    assert scored["P(C=n)"][:4] == approx([1 / (1 + o * 3 / 7) for o in odds], rel=1e-10, abs=0)
    assert scored["problem"][4] == "`X` needs a number, not `high`"


def test_frames_come_back_as_the_same_kind(example):
    pandas, polars = pytest.importorskip("pandas"), pytest.importorskip("polars")
    indexed = pandas.DataFrame(CASES, index=[7, 7, 5])
    for cases in (CASES, indexed, indexed.astype({"Test": "category"}), polars.DataFrame(CASES)):
        scored = bnet.score(example("screening"), cases, targets=["Condition"])
        assert type(scored) is type(cases)
        assert (list(scored["id"]), list(scored[ILL])) == ([1, 2, 3], approx(EXPECTED))
    assert len(bnet.score(example("screening"), indexed[:0], "Condition")) == 0


def test_dask_on_a_cluster_of_two_workers(example):
    distributed, frames = pytest.importorskip("distributed"), pytest.importorskip("dask.dataframe")
    cases = frames.from_dict({name: cells * 50 for name, cells in CASES.items()}, npartitions=4)
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster):
        scored = bnet.score(example("screening"), cases, ["Condition"])
        assert scored.npartitions == 4
        assert list(scored.compute()[ILL]) == approx(EXPECTED * 50)
        assert bnet.fit(example("screening"), cases, hidden="Condition", max_rounds=1).cases == 150


def test_metrics(example):
    cases = {"Test": ["positive", "negative", "positive"], "Condition": ["present", "absent", ""]}
    found = bnet.evaluate(example("screening"), cases, "Condition")["Condition"]
    misses = [495 / 590, 5 / 9410]
    loss = -sum(math.log(1 - miss) for miss in misses) / 2
    assert found == approx((2, 0.5, loss, sum(miss**2 for miss in misses)))


@pytest.fixture
def score(cli, networks, tmp_path):
    def run(content, *words):
        (tmp_path / "in.csv").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        files = [networks / "screening.bn", tmp_path / "in.csv", "-o", tmp_path / "out.csv"]
        result = cli("score", *files, "--target", "Condition", *words)
        if (tmp_path / "out.csv").exists():
            with open(tmp_path / "out.csv", encoding="utf-8", newline="") as stream:
                result.rows = list(csv.DictReader(stream))
        return result

    return run


CLEAN = "name,Test\nZoé,positive\nBo,negative\nCy,\n"
SAVED_AS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "western": CLEAN.encode("cp1252"),
    "title": "Test results,\nMarch\n\n" + CLEAN,
    "one-word title": "Test,\n" + CLEAN,
    "empty lines": CLEAN.replace("\n", "\n\n"),
    "empty rows": CLEAN.replace("\n", "\n,\n"),
    "case and spaces": 'name, TEST \nZoé, Positive\nBo, "negative"\nCy, NA',
    "quoted and short": '"name","Test"\n"Zoé","positive"\nBo,negative\nCy\n',
    "blank marks": CLEAN.replace("Cy,", "Cy,?"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_files_as_people_save_them(score, way):
    result = score(SAVED_AS[way])
    assert result.code == 0
    assert [row["name"] for row in result.rows] == ["Zoé", "Bo", "Cy"]
    assert [float(row[ILL]) for row in result.rows] == approx(EXPECTED)


def test_short_rows_are_pointed_out(score):
    assert "the end of 2 rows" in score("id,Test,Retest\n2,negative\n3").err


def test_bad_rows_keep_their_place_with_a_reason(score):
    result = score("Test,Retest\npositive,\npostive,\n,\npositive,x,y\n", "--json")
    assert (result.code, result.json()["failed"]) == (1, 2)
    assert [fault["line"] for fault in result.json()["diagnostics"]] == [3, 5]
    assert [bool(row[ILL]) for row in result.rows] == [True, False, True, False]
    assert "has no state `postive`" in result.rows[1]["problem"]
    assert (result.rows[3]["Retest"], result.rows[3][None]) == ("x", ["y"])
    result = score("Test\npositive\n", "--set", "sensitivity=0", "specificity=1")
    assert result.rows[0]["problem"] == "the finding Test=positive has probability 0"


def test_other_columns_pass_through_and_are_listed_once(score, monkeypatch):
    monkeypatch.setattr(csv_file, "_CHARACTERS_AT_A_TIME", 20)
    result = score("Retset;problem;Test\n" + '007;"a;\n""b"", c";positive\n' * 40)
    assert [(row["Retset"], row["problem"]) for row in result.rows] == [("007", 'a;\n"b", c')] * 40
    assert result.err.count("`Retset` (did you mean `Retest`?)") == 1


@pytest.mark.parametrize(
    "content, message",
    [
        ("a,b\n1,2\n", "no column"),
        ("Test,test\n", "both hold"),
        ('Test\n"x\n', "in.csv:2"),
        ("", "empty"),
    ],
)
def test_a_file_that_cannot_be_read_writes_nothing(score, tmp_path, content, message):
    result = score(content)
    assert result.code == 1 and message in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_a_stray_pair_of_quotes_spoils_nothing(score):
    result = score('name,Test\n"Big" Al,positive\nBo,\n', "--json")
    assert [row["name"] for row in result.rows] == ["Big Al", "Bo"]
    assert result.json()["without_findings"] == 1


def test_rows_never_replace_a_model(cli, networks, tmp_path):
    (tmp_path / "m.bn").write_text("kept")
    assert cli("sample", networks / "coin.bn", "-o", tmp_path / "m.bn").code == 1
    (tmp_path / "link.csv").symlink_to(tmp_path / "m.bn")
    assert cli("sample", networks / "coin.bn", "-o", tmp_path / "link.csv").code == 1
    assert (tmp_path / "m.bn").read_text() == "kept"


@pytest.mark.parametrize("command, name", [("score", "c.csv"), ("score", "l.csv"), ("fit", "l.bn")])
def test_no_output_replaces_the_cases(cli, networks, tmp_path, command, name):
    (source := tmp_path / "c.csv").write_text("Condition\npresent\n")
    for link in ("l.csv", "l.bn"):
        (tmp_path / link).symlink_to(source)
    words = ["-t", "Test"] * (command == "score")
    result = cli(command, networks / "screening.bn", source, "-o", tmp_path / name, *words)
    assert result.code == 1 and "this very input" in result.err
    assert source.read_text() == "Condition\npresent\n"


def test_an_accent_far_into_a_file(score):
    result = score(("name,Test\n" + "x,positive\n" * 60_000 + "Zoé,negative\n").encode("cp1252"))
    assert result.rows[-1]["name"] == "Zoé"


def test_awkward_names_survive_sampling_and_scoring(tmp_path):
    network = awkward_network()
    bnet.sample_file(network, 50, tmp_path / "a.csv", seed=0)
    with open(tmp_path / "a.csv", encoding="utf-8") as stream:
        assert not any(cell.startswith("=") for row in csv.reader(stream) for cell in row)
    result = bnet.score_file(network, tmp_path / "a.csv", tmp_path / "b.csv", "wet road")
    assert (result.failed, result.metrics["wet road"].rows) == (0, 50)


def test_memory_does_not_grow_with_the_file(example, tmp_path, monkeypatch):
    monkeypatch.setattr(csv_file, "_CHARACTERS_AT_A_TIME", 2**16)
    peaks, network = [], example("screening")
    for rows in (10, 30_000, 150_000):
        (tmp_path / "in.csv").write_text("id,Test\n" + "12345,positive\n" * rows)
        tracemalloc.start()
        bnet.score_file(network, tmp_path / "in.csv", tmp_path / "out.csv", "Condition")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_a_case_whose_state_is_spelt_like_a_node_is_no_header(tmp_path):
    network = bnet.loads("node A (y, n) ~ uniform\nnode Winner (A, B) ~ uniform")
    (tmp_path / "c.csv").write_text(",Winner\n0,A\n1,A\n")
    fitted = bnet.fit(network, tmp_path / "c.csv", prior=0).network
    assert fitted.nodes["Winner"].distribution.rows.tolist() == [[1, 0]]


def test_columns_that_are_not_lists_are_refused(example):
    with pytest.raises(bnet.DataError, match="is a list"):
        bnet.score(example("screening"), {"Test": {0: "positive"}}, "Condition")


def test_many_states_take_little_memory(tmp_path):
    network = bnet.loads("node X (1..5000) ~ uniform\nnode Y (y, n) ~ X / 5000, rest")
    (tmp_path / "c.csv").write_text("id,Y\n" + "1,y\n" * 1500)
    tracemalloc.start()
    scored = bnet.score(network, {"X": [5, None]}, "Y")
    bnet.score_file(network, tmp_path / "c.csv", len, "X")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scored["P(Y=y)"] == approx([0.001, 0.5001]) and peak < 50 * 2**20


def test_log_loss_beyond_the_range_of_a_float(example):
    cases = {"Level": [65], "Condition": ["present"]}
    odds = math.log(99) + 58**2 / 2 - 61**2 / 4.5 - math.log(1.5)
    found = bnet.evaluate(example("blood_marker"), cases, "Condition")["Condition"]
    assert found.log_loss == approx(odds) == approx(859.3, abs=0.05)


def test_a_gaussian_target():
    network = bnet.loads("node X ~ normal(0, sd: 2)\nnode Y ~ normal(X, sd: 1)")
    cases, sd = {"Y": [5, None], "X": [4.5, 6]}, math.sqrt(0.8)
    scored = bnet.score(network, cases, "X")
    assert (scored["mean(X)"], scored["sd(X)"]) == (approx([4, 0]), approx([sd, 2]))
    assert scored["low(X)"] == approx([4 - 1.959964 * sd, -3.919928])
    assert scored["high(X)"] == approx([4 + 1.959964 * sd, 3.919928])
    assert bnet.evaluate(network, cases, "X")["X"] == approx((2, math.sqrt(36.25 / 2), 3.25, 0.5))


def test_a_numeric_target():
    network = bnet.loads("node D (1..4) ~ uniform\nnode Y (y, n) ~ (D - 1) / 4, rest")
    scored = bnet.score(network, {"Y": ["y", "bad"]}, "D")
    found = [scored[f"{figure}(D)"][0] for figure in ("mean", "sd", "low", "high")]
    assert found == approx([10 / 3, math.sqrt(5) / 3, 2, 4])
    assert scored["P(D=4)"][0] == approx(0.5) and np.isnan(scored["low(D)"][1])


def test_weights_count_in_the_metrics(example):
    cases = {"Test": ["positive", "negative"], "Condition": ["present", "absent"], "n": [1, 3]}
    assert (
        bnet.evaluate(example("screening"), cases, "Condition", weight="n")["Condition"][1] == 0.75
    )


@pytest.mark.parametrize("rows", [2, 30])
@pytest.mark.parametrize("last", ["", "see note: late,"])
def test_findings_may_take_the_place_of_every_column(example, tmp_path, rows, last):
    lines = ["name," * bool(last) + "Test", *["Ann," * bool(last) + "negative"] * (rows - 1)]
    (cases := tmp_path / "cases.csv").write_text("\n".join([*lines, last + "negative"]))
    network, out = example("screening"), tmp_path / "out.csv"
    with pytest.warns(bnet.Note):
        done = bnet.score_file(network, cases, out, "Condition", "Test=positive")
    assert (done.rows, done.failed) == (rows, 0)
    scored = [row["P(Condition=present)"] for row in csv.DictReader(out.read_text().splitlines())]
    assert list(map(float, scored)) == pytest.approx([0.0095 / 0.059] * rows)
