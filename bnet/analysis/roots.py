"""Finds the zeros of a smooth function that may be undefined in places."""

import math
from collections.abc import Callable, Iterable
from itertools import pairwise

_GOLDEN = (3 - math.sqrt(5)) / 2
_TOUCHING = 1e-11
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
                self._boundary(*((b, a) if math.isnan(self(a)) else (a, b)))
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

    def _boundary(self, inside: float, outside: float) -> None:
        for _ in range(30):
            if abs(outside - inside) <= 1e-9 * max(abs(inside), 1e-3):
                return
            middle = (inside + outside) / 2
            inside, outside = (inside, middle) if math.isnan(self(middle)) else (middle, outside)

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
        return all(abs(self(point)) <= _TOUCHING for point in self.defined)

    def zeros(self) -> list[float]:
        points = sorted(self.values)
        found, touching = [], list[float]()
        for point, after in zip(points, [*points[1:], None]):
            if abs(self(point)) <= _TOUCHING:
                touching.append(point)
            if after is not None and abs(self(after)) <= _TOUCHING:
                continue
            if touching:
                found.append(min(touching, key=lambda x: (abs(self(x)), len(repr(x)))))
                touching = []
            elif after is not None and self(point) * self(after) < 0:
                found += self._crossing(point, after)
        return found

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
