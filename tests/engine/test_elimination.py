"""Function tables, phases and batches, in every semiring, against enumeration."""

import math
from dataclasses import replace
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from bnet.engine import (
    EXACT,
    LINEAR,
    LOG,
    Budget,
    Factor,
    Fold,
    Job,
    Phase,
    Problem,
    arrays,
    kernel,
    parallel,
    planner,
    quick_plan,
    slicing,
)
from bnet.engine.executor import factors_of
from bnet.engine.parallel import in_parallel
from tests.engine.problems import converted, enumerated, margin, random_problem

BUDGET = Budget(2**30, 1e11)
semirings = pytest.mark.parametrize("semiring", [LINEAR, LOG, EXACT], ids=["plain", "log", "exact"])


def solved(problem, tables, semiring, quick=True, directions=()):
    """The job, and its results with their axes and their scale."""
    plan = quick_plan(problem) if quick else None
    job = Job(problem, factors_of(problem, tables), semiring, {}, BUDGET, plan, directions)
    solution, found = job.run(), []
    for number, scope in enumerate([*problem.wanted()] * (1 + len(directions))):
        table = solution.table(number).reshape([problem.sizes[variable] for variable in scope])
        found.append(np.ldexp(table, solution.exponent) if solution.exponent else table)
    return SimpleNamespace(
        job=job,
        total=found[0],
        others=found[1:],
        choose=partial(job.choose, solution),
        draw=partial(job.draw, solution),
    )


@pytest.fixture(params=["loops", "numpy", "simplified", "sliced", "annealed"])
def solve(request, monkeypatch):
    """Sends small problems the ways that only large ones take by themselves."""
    if request.param in ("loops", "numpy"):
        monkeypatch.setattr(kernel, "IS_COMPILED", request.param == "loops")
        monkeypatch.setattr(arrays, "_TINY_MATRIX", 4)
        monkeypatch.setattr(arrays, "_LONG_RUN", 3)
    if request.param == "sliced":
        tight = partial(slicing.best_slicing, budget=Budget(0, 30 * slicing.STEP_OVERHEAD))
        monkeypatch.setattr(slicing, "best_slicing", lambda plan, _: tight(plan))
    if request.param == "annealed":
        monkeypatch.setattr(planner, "_ROUND", 0)
        monkeypatch.setattr(planner, "_SWEEP", 0.05)
        monkeypatch.setattr(planner, "_MOST_MISSES", 2)
        monkeypatch.setattr(planner, "_SHARE_AFTER_MISSES", 0)

    def solve(problem, tables, semiring, directions=()):
        ones = [scope for scope in problem.marginals if problem.functions]
        tables = converted(problem, tables, semiring)
        tables += [semiring.full([problem.sizes[v] for v in scope], semiring.one) for scope in ones]
        problem = replace(problem, scopes=problem.scopes + ones, directions=len(directions))
        is_quick = request.param not in ("simplified", "sliced")
        return solved(problem, tables, semiring, is_quick, directions)

    return solve


@cache
def example(seed):
    return random_problem(np.random.default_rng(seed))


def examples(count):
    return [(np.random.default_rng(seed), *example(seed)) for seed in range(count)]


def assert_equal(found, expected, semiring):
    if semiring is EXACT:
        assert np.asarray(found).tolist() == np.asarray(expected).tolist()
    else:
        values = np.exp(found) if semiring is LOG else found
        np.testing.assert_allclose(values, np.asarray(expected, float), rtol=1e-12)


@semirings
def test_joints_and_marginals(solve, semiring):
    for rng, problem, tables, joint in examples(50):
        keep = tuple(rng.permutation(joint.ndim)[: rng.integers(3)].tolist())
        solution = solve(replace(problem, keep=keep), tables, semiring)
        assert_equal(solution.total, margin(joint, keep), semiring)

        batch = (int(rng.integers(joint.ndim)),) * int(rng.integers(2))
        families = [*problem.scopes, *[(variable,) for variable in range(joint.ndim)]]
        scopes = [(*[v for v in scope if v not in batch], *batch) for scope in families if scope]
        asked = replace(problem, keep=batch, marginals=scopes)
        for scope, found in zip(scopes, solve(asked, tables, semiring).others):
            assert_equal(found, margin(joint, scope), semiring)


@cache
def without_last_table(seed):
    problem, tables, _ = example(seed)
    return enumerated(replace(problem, scopes=problem.scopes[:-1]), tables)


@semirings
def test_derivatives(solve, semiring):
    for seed, (_, problem, tables, _) in enumerate(examples(30)):
        if (last := len(tables) - 1) not in problem.functions:
            solution = solve(replace(problem, derivatives=[last]), tables, semiring)
            expected = margin(without_last_table(seed), problem.scopes[last])
            assert_equal(solution.others[0], expected, semiring)


@semirings
def test_phases_run_in_order(solve, semiring):
    for rng, problem, tables, joint in examples(40):
        phase_of = rng.integers(4, size=joint.ndim)
        phases, expected = [], joint
        for number, fold in enumerate([Fold.SUM, Fold.MAX, Fold.SUM, Fold.MAX]):
            variables = tuple(np.flatnonzero(phase_of == number).tolist())
            phases.append(Phase(frozenset(variables), fold))
            expected = (np.sum if fold is Fold.SUM else np.max)(expected, variables, keepdims=True)
        solution = solve(replace(problem, phases=phases[1:]), tables, semiring)
        assert_equal(solution.total, expected.item(), semiring)


@semirings
def test_the_trace_finds_a_maximum(solve, semiring):
    for rng, problem, tables, joint in examples(50):
        variables = rng.permutation(joint.ndim)[: rng.integers(1, joint.ndim + 3)].tolist()
        if (weights := margin(joint, variables)).any():
            asked = replace(problem, phases=[Phase(frozenset(variables), Fold.MAX)])
            chosen = solve(asked, tables, semiring).choose(np.argmax)
            assert weights[tuple([chosen[variable] for variable in variables])] == weights.max()


@pytest.mark.parametrize("semiring", [LINEAR, LOG], ids=["plain", "log"])
def test_draws_follow_the_joint(solve, semiring):
    count = 4000
    for rng, problem, tables, joint in examples(30):
        if joint.any():
            asked = replace(problem, phases=[Phase(frozenset(range(joint.ndim)), Fold.SUM)])
            chosen = solve(asked, tables, semiring).draw(rng, count)
            drawn, expected = np.zeros(joint.shape), (count * joint / joint.sum()).astype(float)
            np.add.at(drawn, tuple([np.broadcast_to(chosen[v], count) for v in sorted(chosen)]), 1)
            assert not drawn[expected == 0].any()
            assert (abs(drawn - expected) < 5 * np.sqrt(expected) + 3).all()


def counter(members):
    """Fair coins are the even variables, and the odd ones count the heads so far."""
    sizes, scopes, tables = [2, 2], [(0,), (0, 1)], [np.full(2, 0.5), np.arange(2)]
    for member in range(1, members):
        sizes += [2, member + 2]
        scopes += [(2 * member,), (2 * member - 1, 2 * member, 2 * member + 1)]
        tables += [np.full(2, 0.5), np.add.outer(np.arange(member + 1), np.arange(2))]
    return Problem(sizes, scopes, functions=frozenset(range(1, 2 * members, 2))), tables


@pytest.mark.parametrize("question", ["count", "member", "all", "trace"])
def test_a_counter_costs_its_inputs_cells(question):
    members, heads = 300, 100
    problem, tables = counter(members)
    last = 2 * members - 1
    problem = replace(
        problem,
        scopes=[*problem.scopes, (last,)],
        keep={"count": (last,), "member": (members,)}.get(question, ()),
        marginals=[(variable,) for variable in range(last)] if question == "all" else (),
        phases=[Phase(frozenset(range(last + 1)), Fold.SUM)] if question == "trace" else (),
    )
    tables.append(LINEAR.indicator(np.arange(members + 1) == heads))
    solution, total = solved(problem, tables, LINEAR), math.comb(members, heads) / 2**members
    assert solution.job.operations < 20 * problem.cells
    assert solution.total.sum() == pytest.approx(total, rel=1e-12)
    if question == "all":
        assert solution.others[members] / total == pytest.approx([2 / 3, 1 / 3])
    if question == "trace":
        chosen = solution.draw(np.random.default_rng(0), 50)
        assert (sum(chosen[variable] for variable in range(0, last, 2)) == heads).all()


def test_parallel_work_keeps_its_order_and_its_errors():
    assert list(in_parallel(lambda n: n * n, range(50))) == [n * n for n in range(50)]
    with pytest.raises(ZeroDivisionError):
        list(in_parallel(lambda n: 1 / n, [2, 1, 0, 3]))


@semirings
def test_directions_follow_the_product_rule(solve, semiring):
    for rng, problem, tables, _ in examples(25):
        ordinary = [n for n in range(len(tables)) if n not in problem.functions]
        moved = {n: np.asarray(tables[n] + 1, object) for n in ordinary[:: rng.integers(1, 3)]}
        expected = np.zeros(problem.sizes, object)
        for number, slope in moved.items():
            expected += enumerated(problem, [*tables[:number], slope, *tables[number + 1 :]])
        own = converted(problem, [moved.get(n, t) for n, t in enumerate(tables)], semiring)
        direction = {n: Factor(problem.scopes[n], np.asarray(own[n])) for n in moved}
        asked = replace(problem, marginals=[(0,), (1,)])
        found = solve(asked, tables, semiring, [direction]).others[2:]
        for table, scope in zip(found, asked.wanted(), strict=True):
            assert_equal(table, margin(expected, scope), semiring)


@pytest.mark.parametrize("quick", [True, False])
def test_a_long_chain_is_rescaled(quick):
    links, link = 400, np.array([[1e-9, 3e-9], [2e-9, 2e-9]])
    scopes = [(0,), *[(v, v + 1) for v in range(links)]]
    problem = Problem([2] * (links + 1), scopes, marginals=[(links,)])
    factors = factors_of(problem, [np.array([0.25, 0.75]), *[link] * links])
    plan = quick_plan(problem) if quick else None
    try:
        solution = Job(problem, factors, LINEAR, {}, BUDGET, plan).run()
    except FloatingPointError:
        assert not quick  # simplifying multiplies without rescaling, but says so
        return
    log2 = math.log2(solution.table(0).item()) + solution.exponent
    assert log2 == pytest.approx(links * math.log2(4e-9), rel=1e-14)
    assert solution.table(1) / solution.table(0) == pytest.approx([0.4, 0.6])


def test_cells_that_span_more_than_floats_are_refused():
    problem = Problem([2], [(0,)] * 4, (0,))
    with pytest.raises(FloatingPointError):
        solved(problem, [np.array([1e-100, 1])] * 4, LINEAR)


@pytest.mark.parametrize(
    "shapes", [[(7, 9, 11, 13), (13, 5, 9)], [(2,) * 15, (2,) * 9], [(300, 70), (70, 200)]]
)
@pytest.mark.parametrize("semiring", [LINEAR, LOG], ids=["plain", "log"])
def test_steps_of_many_blocks(shapes, semiring):
    rng = np.random.default_rng(0)
    for _ in range(6):
        sizes, first, second = list(shapes[0]), list(range(len(shapes[0]))), []
        for size in shapes[1]:
            shared = [v for v in first if sizes[v] == size and v not in second]
            is_shared = shared and rng.random() < 0.7
            second.append(int(rng.choice(shared)) if is_shared else len(sizes))
            sizes += [] if is_shared else [size]
        if math.prod(sizes) < 1e7:
            keep = rng.permutation(len(sizes))[: rng.integers(len(sizes) + 1)].tolist()
            a, b = rng.random(shapes[0]), rng.random(shapes[1])
            problem = Problem(sizes, [tuple(first), tuple(second)], tuple(keep))
            found = solved(problem, [semiring.of(a), semiring.of(b)], semiring).total
            assert_equal(found, np.einsum(a, first, b, second, keep), semiring)


@pytest.mark.parametrize("table, states", [(np.ones(5), {}), (np.ones(6), {0: 2})])
def test_a_table_that_does_not_fit_is_refused_before_any_loop(table, states):
    problem = Problem([2, 3], [(1,) if states else (0, 1)])
    job = Job(problem, [Factor((0, 1), table)], LINEAR, states, BUDGET, quick_plan(problem))
    with pytest.raises(ValueError):
        job.run()


def test_blas_has_one_thread_beside_ours_and_gets_its_own_back(monkeypatch):
    def threads(_=None):
        return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}

    monkeypatch.setattr(parallel, "workers", lambda: 2)
    monkeypatch.setattr(parallel, "serial_blas", parallel._SerialBlas())
    with threadpool_limits(2):
        before = threads()
        assert all(found <= {1} for found in in_parallel(threads, range(3)))
        assert threads() == before
