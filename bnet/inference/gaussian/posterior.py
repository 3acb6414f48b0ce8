"""One group of Gaussian variables, solved for every state of its discrete parents at once.

A number here is a float, or an array with an axis for each of the parents and one for the cases.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bnet.diagnostics import listing
from bnet.engine import Array
from bnet.errors import QueryError
from bnet.inference.gaussian.bands import Band, bands, drawn_bands
from bnet.inference.gaussian.groups import Group
from bnet.inference.gaussian.mixtures import Components, Skew
from bnet.inference.gaussian.triangle import CONSTANT, ROUNDING, Equation, Triangle, sum_or_zero
from bnet.inference.structure import Structure
from bnet.results.numerics import without_rounding

# A square root of a covariance is made square again once it has this many spare columns.
_SPARE_COLUMNS = 8


def equation(
    family: Sequence[int], row: Sequence[Any], keys: Mapping[int, int], values: Mapping[int, Any]
) -> tuple[Equation, Any]:
    """(node - mean) / sd = noise, and the logarithm of 1 / sd.

    `family` is the node, then its inputs. Each is an unknown in `keys`, or else has a value.
    """
    constant, *weights, variance = row
    exact = variance == 0
    if isinstance(exact, np.ndarray) and not exact.any():
        exact = False
    scale, size, terms = (variance + exact) ** -0.5, abs(constant), {}
    for variable, weight in zip(family, (-1.0, *weights)):
        if variable in keys:
            terms[keys[variable]] = -weight * scale
        else:
            constant = constant + (part := weight * values[variable])
            size = size if exact is False else size + abs(part)
    terms[CONSTANT] = (
        constant if exact is False else sum_or_zero(constant, ROUNDING * size, exact)
    ) * scale
    return Equation(terms, exact, size), np.log(scale)


class _Spread(NamedTuple):
    """By rank, with components and cases along one axis. The cut variable is taken as given."""

    means: dict[int, Array]
    slopes: dict[int, Any]  # on the cut variable's standard score
    cliques: list[list[int]]  # a variable, then the later ones that it or an earlier one is tied to
    roots: dict[int, Array]  # a square root of each clique's covariance


class GroupPosterior:
    @np.errstate(all="ignore")
    def __init__(
        self,
        structure: Structure,
        group: Group,
        rows: Mapping[int, Sequence[Any]],
        values: Mapping[int, Any],
        cuts: Sequence[float],
        cases: int,
    ) -> None:
        """A hidden variable may have `values` too, with NaN in the cases that do not measure it."""
        self.structure, self.group, self.rows, self.values = structure, group, rows, values
        self.cuts, self.shape = cuts, (*[structure.sizes[v] for v in group.parents], cases)
        self.rank = rank = {variable: place for place, variable in enumerate(group.hidden)}
        self.triangle = triangle = Triangle()
        equations = []
        for variable in group.hidden:
            if variable in values:
                seen = ~np.isnan(values[variable])
                terms = {rank[variable]: 1.0 * seen, CONSTANT: np.where(seen, values[variable], 0)}
                equations.append(Equation(terms, True, abs(terms[CONSTANT])))
        for variable in group.members:
            family = (variable, *structure.inputs[variable])
            own, log_scale = equation(family, rows[variable], rank, values)
            equations.append(own)
            triangle.log_density = triangle.log_density + log_scale
        for own in sorted(equations, key=lambda own: min(own.terms)):
            triangle.add(own)
        for place in range(len(rank)):
            triangle.integrate(place)
        is_measured = len(equations) > len(rank)
        logs = np.zeros(self.shape) + (triangle.log_density if is_measured else 0.0)
        is_noisy = all(own.exact is False for own in equations)
        if not (np.isfinite(logs) if is_noisy else logs < np.inf).all():
            names = listing(structure.names[variable] for variable in group.members)
            raise QueryError(f"the values of {names} are beyond the range of floating point")
        self.drops_densities = False
        if not is_noisy:
            # Where a reading is exactly what some components give, they outweigh any density.
            masses = np.where(logs > -np.inf, triangle.point_masses, -1)
            outweighed = (masses >= 0) & (masses < masses.reshape(-1, cases).max(axis=0))
            logs[outweighed], self.drops_densities = -np.inf, bool(outweighed.any())
        self.log_scale = logs.reshape(-1, cases).max(axis=0)  # by case
        self.log_scale[self.log_scale == -np.inf] = 0
        # The group's factor, at most 1 when summed over the bands.
        self.logs: Array = logs - self.log_scale
        if group.cut is not None:
            mean, _, sd = triangle.conditional(len(rank) - 1)
            mean, rounding = np.broadcast_to(mean, self.shape), triangle.rounding(len(rank) - 1)
            self.band, self._moments = bands(cuts, mean, sd, rounding)
            self.logs = np.moveaxis(self.logs + self._moments[0], 0, -2)

    def _flat(self, number: Any) -> Array:
        return np.broadcast_to(number, self.shape).reshape(-1)

    def _conditional(self, place: int) -> tuple[Array, dict[int, Array], Array]:
        intercept, weights, sd = self.triangle.conditional(place)
        weights = {other: self._flat(weight) for other, weight in weights.items()}
        return self._flat(intercept), weights, self._flat(sd)

    @cached_property
    def _spread(self) -> _Spread:
        count, pivots = len(self.rank), self.triangle.pivots
        ties = [pivots[place].terms.keys() - {CONSTANT} for place in range(count)]
        spread = means, slopes, cliques, roots = _Spread({}, {}, [], {})
        for tied in ties:
            cliques.append(clique := sorted(tied))
            if len(clique) > 1:
                ties[clique[1]].update(clique[1:])
        for place in reversed(range(count)):
            intercept, weights, sd = self._conditional(place)
            later = cliques[place][1:]
            means[place] = intercept + sum(weights[other] * means[other] for other in weights)
            if self.group.cut is not None:
                slopes[place] = sum((weights[o] * slopes[o] for o in weights), np.zeros(len(sd)))
                if place == count - 1:
                    slopes[place], sd = sd, np.zeros(len(sd))
            if later:
                known = roots[later[0]][:, np.searchsorted(cliques[later[0]], later)]
                if known.shape[2] > len(later) + _SPARE_COLUMNS:
                    known = np.swapaxes(np.linalg.qr(known.swapaxes(1, 2), mode="r"), 1, 2)
            else:
                known = np.zeros((len(sd), 0, 0))
            root = roots[place] = np.zeros((len(sd), len(later) + 1, known.shape[2] + 1))
            root[:, 1:, 1:], root[:, 0, 0] = known, sd
            for row, other in enumerate(later):
                if other in weights:
                    root[:, 0, 1:] += weights[other][:, None] * known[:, row]
            if len(weights) > 1 and not sd.all():  # the noise of its inputs may cancel
                sizes = [abs(weights[o][:, None] * known[:, later.index(o)]) for o in weights]
                root[:, 0, 1:] = without_rounding(root[:, 0, 1:], sum(sizes))
        return spread

    @cached_property
    def _roundings(self) -> dict[int, Array]:
        """By rank, the most that rounding adds to a variable's mean, where it has no noise."""
        means, found = self._spread.means, dict[int, Array]()
        for place in reversed(range(len(self.rank))):
            found[place] = self._flat(self.triangle.rounding(place)) + sum(
                abs(weight) * (found[other] + ROUNDING * abs(means[other]))
                for other, weight in self._conditional(place)[1].items()
            )
        return found

    def by_component(self, number: Any) -> Array:
        """A number, perhaps after an axis for the bands, with axes for components and cases."""
        count = 1 if self.group.cut is None else len(self.cuts) + 1
        whole = np.broadcast_to(number, (count, *self.shape))
        return np.moveaxis(whole, 0, -2).reshape(-1, self.shape[-1])

    def _parts(self, variable: int) -> tuple[Any, Any]:
        """A variable's mean without the cut-offs, and its slope on the cut variable's score."""
        if variable not in self.rank:
            return self.values[variable], 0.0
        place, spread = self.rank[variable], self._spread
        slope = 0.0 if self.group.cut is None else spread.slopes[place].reshape(self.shape)
        return spread.means[place].reshape(self.shape), slope

    def moments(self, variables: Sequence[int]) -> tuple[Array, Array]:
        """The means and covariances of variables that share an equation, by component and case."""
        means, slopes = zip(*map(self._parts, variables))
        hidden = {n: self.rank[v] for n, v in enumerate(variables) if v in self.rank}
        loadings = {}
        if hidden:
            first = min(hidden.values())
            root, clique = self._spread.roots[first], self._spread.cliques[first]
            loadings = {n: root[:, clique.index(place)] for n, place in hidden.items()}
        shift, variance = 0.0, 0.0
        if self.group.cut is not None:
            shift, variance = self.band.peak + self._moments[1], self._moments[2]

        def covariance(a: int, b: int) -> Array:
            if a not in hidden or b not in hidden:
                return self.by_component(0.0)
            given = (loadings[a] * loadings[b]).sum(axis=1).reshape(self.shape)
            return self.by_component(given + slopes[a] * slopes[b] * variance)

        places = range(len(variables))
        return (
            np.array([self.by_component(m + s * shift) for m, s in zip(means, slopes)]),
            np.array([[covariance(a, b) for b in places] for a in places]),
        )

    def components(self, variable: int, weights: Array) -> Components:
        """A variable's posterior, given the posterior of the components for each case."""
        (means,), ((variances,),) = self.moments([variable])
        skew = rounding = None
        if variable in self.rank and not variances.all():
            rounding = self.by_component(self._roundings[self.rank[variable]].reshape(self.shape))
        if self.group.cut is not None and variable in self.rank:
            mean, slope = self._parts(variable)
            root = self._spread.roots[self.rank[variable]][:, 0]
            noise = np.sqrt((root**2).sum(axis=1)).reshape(self.shape)
            base, slope, noise = map(
                self.by_component, (mean + slope * self.band.peak, slope, noise)
            )
            skew = Skew(base, slope, noise, Band(*map(self.by_component, self.band)))
        return Components(weights, means, variances, skew, rounding)

    def draw(
        self,
        states: Mapping[int, Any],
        cuts: Mapping[int, Sequence[float]],
        generator: "np.random.Generator",
        count: int,
    ) -> tuple[dict[int, Array], Any]:
        """Values of the hidden variables, for drawn states of the parents and the bands.

        Also gives the logarithms of their weights: the chances of the bands of `also_cut`, each
        given the values before it.
        """
        component: Any = 0
        for variable, size in zip(self.group.parents, self.shape):
            component = component * size + states[variable]
        drawn: dict[int, Array] = {}
        logs: Any = 0.0
        for place, variable in reversed(list(enumerate(self.group.hidden))):
            intercept, weights, sd = self._conditional(place)
            mean = intercept[component] + sum(w[component] * drawn[o] for o, w in weights.items())
            if variable not in cuts:
                drawn[place] = mean + sd[component] * generator.standard_normal(count)
                continue
            state, edges = states[variable], np.array([-np.inf, *cuts[variable], np.inf])
            if variable == self.group.cut:
                band = Band(*[part.reshape(len(part), -1)[state, component] for part in self.band])
            else:
                rounding = self._roundings[place][component] if not sd.all() else 0.0
                band, masses = drawn_bands(cuts[variable], state, mean, sd[component], rounding)
                logs = logs + masses
            value = mean + sd[component] * band.draw(generator.uniform(2**-60, 1, count))
            drawn[place] = value.clip(np.nextafter(edges[state], np.inf), edges[state + 1])
        return {self.group.hidden[place]: values for place, values in drawn.items()}, logs
