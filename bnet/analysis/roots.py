"""Finds the zeros of a smooth function that may be undefined in places."""

import math
from collections.abc import Callable, Iterable
from itertools import groupby, pairwise

_GOLDEN = (3 - math.sqrt(5)) / 2
_TOUCHING = 1e-11
_WIDE = 1e-3
_LEVEL = 1e-12
_MOST_HALVINGS = 200


class Survey:
    """Samples a function, then looks closely at the edges of its domain and at each turn.

    The function gives NaN where it is undefined.
    """

    def __init__(self, function: Callable[[float], float], points: Iterable[float]) -> None:
        self._function, self.values = function, dict[float, float]()
        for point in points:
            self(point)
        for a, b in pairwise(sorted(self.values)):
            if math.isnan(self(a)) != math.isnan(self(b)):
                inside, outside = (b, a) if math.isnan(self(a)) else (a, b)
                self._edge(inside, outside, lambda point: not math.isnan(self(point)))
        points = self.defined
        for left, middle, right in zip(points, points[1:], points[2:]):
            a, b, c = self(left), self(middle), self(right)
            # Only a turn toward zero can hide a pair of zeros.
            is_turn = a * b > 0 and b * c > 0 and abs(b) <= min(abs(a), abs(c))
            if is_turn and max(abs(a), abs(c)) - abs(b) > _LEVEL * (1 + abs(b)):
                self._turn(left, middle, right)

    def __call__(self, point: float) -> float:
        if point not in self.values:
            self.values[point] = self._function(point)
        return self.values[point]

    @property
    def defined(self) -> list[float]:
        return sorted(point for point, value in self.values.items() if not math.isnan(value))

    def _edge(self, inside: float, outside: float, holds: Callable[[float], bool]) -> float:
        for _ in range(30):
            if abs(outside - inside) <= 1e-9 * max(abs(inside), 1e-3):
                break
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if holds(middle) else (inside, middle)
        return inside

    def _turn(self, left: float, best: float, right: float) -> None:
        side = math.copysign(1, self(best))
        for _ in range(40):
            far = right if right - best > best - left else left
            trial = best + _GOLDEN * (far - best)
            if side * self(trial) < 0:
                return
            if side * self(trial) < side * self(best):
                best, trial = trial, best
            left, right = (trial, right) if trial < best else (left, trial)

    @property
    def is_level_at_zero(self) -> bool:
        return all(map(self._touches, self.defined))

    def zeros(self) -> tuple[list[float], list[tuple[float, float]]]:
        """The lone zeros, and the stretches in which the function cannot be told from zero."""
        points, lone, stretches = sorted(self.values), list[float](), []
        neighbours = dict(zip(points, zip([points[0], *points], [*points[1:], points[-1]])))
        for touches, group in groupby(points, self._touches):
            run = list(group)
            if not touches:
                lone += [
                    x
                    for a, b in pairwise(run)
                    if self(a) * self(b) < 0
                    for x in self._crossing(a, b)
                ]
            elif run[-1] - run[0] < _WIDE * max(1, abs(run[0])):
                lone.append(min(run, key=lambda x: (abs(self(x)), len(repr(x)))))
            else:
                ends = (run[0], neighbours[run[0]][0]), (run[-1], neighbours[run[-1]][1])
                low, high = (self._edge(*end, self._touches) for end in ends)
                stretches.append((low, high))
        return lone, stretches

    def _touches(self, point: float) -> bool:
        return abs(self(point)) <= _TOUCHING

    def _crossing(self, a: float, b: float) -> list[float]:
        """False position, with every third step a halving. A jump across zero is no zero."""
        for step in range(_MOST_HALVINGS):
            middle = a + (b - a) * self(a) / (self(a) - self(b))
            if step % 3 == 2 or not a < middle < b:
                middle = (a + b) / 2
            if not a < middle < b or min(abs(self(a)), abs(self(b))) < 1e-15:
                break
            a, b = (middle, b) if self(middle) * self(a) > 0 else (a, middle)
        best = min(a, b, key=lambda point: abs(self(point)))
        # Beside 1, neighbouring floats differ so much in `1 - x` that neither need be near zero.
        return [best] if abs(self(best)) < 1e-3 else []
