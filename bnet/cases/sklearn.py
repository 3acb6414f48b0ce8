"""A network as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bnet.cases.answers import RowInference
from bnet.cases.decoding import Decoder, Synonyms
from bnet.cases.fit import fit
from bnet.cases.metrics import Forecasts
from bnet.cases.opening import frame_cases
from bnet.cases.reading import Reading
from bnet.cases.sources.columns import as_column
from bnet.cases.sources.frames import Frame
from bnet.cases.sources.header import Titles
from bnet.diagnostics import listing
from bnet.errors import DataError, MissingExtra, QueryError
from bnet.model import Array, Kind, Network
from bnet.model.arrays import as_dict
from bnet.model.names import Names, find_node
from bnet.storage import load

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.validation import check_is_fitted, column_or_1d
except ImportError:
    raise MissingExtra.named("sklearn", "`bnet.Classifier`") from None


class BadInput(DataError, ValueError):
    """scikit-learn's callers expect a ValueError."""


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Fits a network's tables to `X` and `y`, and predicts one of its nodes.

    After `fit`, `network_` is the fitted network, and `classes_` holds the labels in sorted order.

    Args:
        network: The model, or the path of its file.
        target: The node that `y` holds.
        features: The node in each column, where `X` is an array or a frame without titles.
        prior, worth, forget, hidden, learn, seed, columns, map: As for `bnet.fit`.

    >>> model = bnet.Classifier("networks/screening.bn", "Condition", prior=0.5)
    >>> model = model.fit({"Test": ["positive", "negative"]}, ["present", "absent"])
    >>> model.predict({"Test": ["positive"]}).tolist()
    ['present']
    """

    def __init__(
        self,
        network: Network | str,
        target: str,
        *,
        features: Sequence[str] | None = None,
        prior: float = 1.0,
        worth: float | None = None,
        forget: bool = False,
        hidden: Names = (),
        learn: Names = (),
        seed: int = 0,
        columns: Mapping[str, str] | None = None,
        map: Synonyms = None,
    ) -> None:
        self.network, self.target, self.features = network, target, features
        self.prior, self.worth, self.forget, self.seed = prior, worth, forget, seed
        self.hidden, self.learn, self.columns, self.map = hidden, learn, columns, map

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def fit(self, X: object, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Rows are matched by position, as everywhere in scikit-learn."""
        network = self.network if isinstance(self.network, Network) else load(self.network)
        if (node := find_node(network, self.target)).kind is not Kind.DISCRETE:
            raise QueryError(
                f"a classifier's target is a chance node with states, not `{node.name}`"
            )
        if y is None:
            raise BadInput("Classifier requires y to be passed, but the target y is None")
        cases, titles = self._cases(X, network)
        if not any(map(Titles(network, as_dict(self.columns), None).node, cases)):
            hint = "say which node a column holds, as in columns={'Patient age': 'Age'}"
            raise DataError(f"no column of X names a node other than `{node.name}`", hint)
        self._titles, self.n_features_in_ = list(cases), len(titles)
        if _has_titles(X):
            self.feature_names_in_ = np.array(titles, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        labels = column_or_1d(np.asarray(y), warn=True)
        if len(labels) != (count := Frame(cases).count):
            raise BadInput(f"X and y have inconsistent numbers of samples: {count}, {len(labels)}")
        weight = None if sample_weight is None else "\0weight"
        cases |= {node.name: labels} | ({weight: np.asarray(sample_weight)} if weight else {})
        settings = {
            key: getattr(self, key) for key in ("prior", "worth", "forget", "hidden", "learn")
        }
        reading: Reading = {**self._reading(cases), "weight": weight}
        self.network_ = fit(network, cases, **settings, **reading, seed=self.seed).network
        decoder = frame_cases(Frame(cases), network, reading).decoders[node.name]
        self.classes_, self._states = _classes(decoder, labels)
        return self

    def predict_log_proba(self, X: object) -> Array:
        return self._forecasts(X).logs.T

    def _forecasts(self, X: object) -> Forecasts:
        """In the order of `classes_`."""
        check_is_fitted(self)
        network, target = self.network_, find_node(self.network_, self.target).name
        columns, _ = self._cases(X, network)
        unseen = [title for title in columns if title not in self._titles]
        lost = [title for title in self._titles if title not in columns]
        if unseen or lost:
            kinds = {"unseen at fit time": unseen, "seen at fit time, yet now missing": lost}
            said = [
                f"Feature names {kind}: {listing(some)}" for kind, some in kinds.items() if some
            ]
            message = "The feature names should match those that were passed during fit"
            raise BadInput(". ".join([message, *said]))
        frame = Frame(columns | {target: [None] * Frame(columns).count})
        cases = frame_cases(frame, network, self._reading(columns))
        posteriors = logs = np.empty((len(self.classes_), 0))
        slack = np.empty(0)
        for rows, problems, *_ in cases.parts():
            answers = RowInference(network).answers(rows.columns, frame.count, [target])
            if problems := answers.problems | problems:
                raise DataError([cases.fault(*min(problems.items()))])
            posteriors, logs, slack = answers.forecasts(target)
        return Forecasts(posteriors[self._states], logs[self._states], slack)

    def predict_proba(self, X: object) -> Array:
        """A row for each case, and a column for each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: object) -> NDArray[Any]:
        """Of classes that tie, the first."""
        return np.asarray(self.classes_[self._forecasts(X).predictions().argmax(axis=0)])

    def _reading(self, cases: Mapping[str, Any]) -> Reading:
        renamed = {title: name for title, name in as_dict(self.columns).items() if title in cases}
        return Reading(columns=renamed, map=self.map, totals="keep")

    def _cases(self, X: Any, network: Network) -> tuple[dict[str, Any], Sequence[str]]:
        """The columns by title, and all the titles. The target's own is never evidence."""
        is_frame = isinstance(X, Mapping) or hasattr(X, "columns")
        if not is_frame or not (self.features is None or _has_titles(X)):
            array = None if is_frame else np.asarray(X, None if hasattr(X, "dtype") else object)
            if array is None:
                columns = Frame(X).columns[: len(getattr(X, "columns", X))]
            else:
                columns = list(array.T) if array.ndim == 2 else []
            if self.features is None or len(columns) != len(self.features):
                hint = "pass a frame, or name the node in each column with features=[...]"
                raise BadInput("the array's columns cannot be matched to nodes", hint)
            X = dict(zip(self.features, columns))
            if len(X) < len(columns):
                raise BadInput("`features` names a node twice")
        frame, names = Frame(X), Titles(network, as_dict(self.columns), None)
        if len(set(frame.titles)) < len(frame.titles):
            raise BadInput("several columns of X have the same title")
        target, pairs = find_node(network, self.target).name, zip(frame.titles, frame.columns)
        return {t: c for t, c in pairs if names.node(t) != target}, frame.titles


def _has_titles(X: Any) -> bool:
    """As in scikit-learn, only text counts: pandas numbers the columns of a plain array."""
    titles = X if isinstance(X, Mapping) else getattr(X, "column_names", getattr(X, "columns", ()))
    return any(isinstance(title, str) for title in titles)


def _classes(decoder: Decoder, labels: NDArray[Any]) -> tuple[NDArray[Any], list[int]]:
    """A label for every state, sorted, and the states' positions in that order."""
    node, column = decoder.node, as_column(labels)
    distinct = column._replace(which=np.arange(len(column.cells)))
    pairs = [
        (c, int(code)) for c, code in zip(column.cells, decoder.decode(distinct, 0)[0]) if code >= 0
    ]
    by_state: dict[int, Any] = {code: label for label, code in pairs}
    if len(by_state) < len(pairs):
        raise DataError(f"several labels in y stand for one state of `{node.name}`", "use one")
    is_text = all(isinstance(label, str) for label in by_state.values())
    mapped = {code: key for key, code in {**decoder.general, **decoder.own}.items()}
    for place, state in enumerate(node.states):
        number = mapped.get(place, None if node.values is None else node.values[place])
        if place not in by_state and not is_text and not isinstance(number, float):
            raise DataError(
                f"y never has the state `{state}`, so its label is unknown", "give a map"
            )
        by_state.setdefault(place, state if is_text else number)
    order = sorted(by_state, key=by_state.__getitem__)
    return np.array([by_state[place] for place in order], object if is_text else None), order
