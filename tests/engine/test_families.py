"""A family's score, against counting in plain Python."""

import math
from collections import Counter

import numpy as np
import pytest

from bnet.engine.arrows import Search
from bnet.engine.families import Scores


def bic(columns, sizes, weights, child, parents):
    cells, rows = Counter(), Counter()
    for case, weight in zip(zip(*columns), weights):
        row = tuple(case[parent] for parent in parents)
        rows[row] += weight
        cells[row, case[child]] += weight
    fit = sum(n * math.log(n / rows[row]) for (row, _), n in cells.items())
    free = (sizes[child] - 1) * math.prod(sizes[parent] for parent in parents)
    return fit - math.log(weights.sum()) / 2 * free


@pytest.mark.parametrize("count", [5, 64, 65, 700])
@pytest.mark.parametrize("is_whole", [True, False])
def test_each_further_parent(count, is_whole):
    draws, sizes = np.random.default_rng(count), [2, 3, 7, 2, 11, 4]
    columns = [draws.integers(size, size=count).astype(np.int8) for size in sizes]
    weights = draws.integers(1, 40, count) + (not is_whole) * draws.random(count)
    found = Scores(columns, sizes, weights).with_each(1, [4, 2], [0, 5], -math.inf)
    expected = [bic(columns, sizes, weights, 1, [4, 2, *more]) for more in ([0], [5], [])]
    assert found == pytest.approx(expected, rel=1e-12 if is_whole else 1e-3)


def test_the_search_turns_a_collider_round():
    draws = np.random.default_rng(0)
    first, second = draws.integers(2, size=(2, 2000))
    both = (first & second) ^ (draws.random(2000) < 0.1)
    scores = Scores([both, first, second], [2] * 3, np.ones(2000))
    search = Search(scores, [0, 1, 2], [[]] * 3, [[]] * 3, [2] * 3, [0] * 3, [set()] * 3)
    assert list(map(sorted, search.run(4, lambda _: None))) == [[1, 2], [], []]
