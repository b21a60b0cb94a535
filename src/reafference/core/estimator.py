"""What the time-series estimators share in meeting scikit-learn's conventions."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from reafference.core.corpus import Corpus, Rows
from reafference.core.inputs import Inputs, columns_in_order, numbered_names
from reafference.core.model import Filter, Model
from reafference.core.stream import Stream
from reafference.errors import InputError
from reafference.numerics.arrays import Floats, all_finite, unmasked
from reafference.numerics.holes import fill_cells
from reafference.numerics.recordings import pieces, recordings

_LONGEST_HOLE = 5


def checked_rows(estimator: BaseEstimator, X: Any, fitting: bool) -> Floats:
    """`X` as a numeric array (rows, channels), which is not copied if it is one already."""
    if fitting:
        vars(estimator).pop("model_", None)  # Or a failed fit would leave it under new names.
        vars(estimator).pop("_numbered", None)
        if numbered := numbered_names(X):  # scikit-learn would take these for positions.
            estimator._numbered = numbered
    else:
        check_is_fitted(estimator)
        if numbered_names(X) or (hasattr(X, "columns") and hasattr(estimator, "_numbered")):
            X = columns_in_order(X, channel_names(estimator), estimator.n_features_in_)
    X = unmasked(X)
    plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and X.size
    if plain and not hasattr(estimator, "feature_names_in_"):
        # scikit-learn's validation takes longer than fitting a short log.
        if fitting:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return X
    for name, dtype in zip(
        getattr(X, "columns", ()), np.ravel(getattr(X, "dtypes", ())), strict=False
    ):
        if str(dtype).lower().startswith(("date", "time")):
            raise InputError(f"The column {name} is a clock, not a channel. Leave it out.")
    return validate_data(estimator, X, reset=fitting, ensure_all_finite=False)


def checked_y(y: Any, n_rows: int) -> Floats:
    y = unmasked(y)
    if not (type(y) is np.ndarray and y.dtype.kind == "f" and y.ndim in (1, 2) and y.size):
        y = check_array(y, ensure_2d=False, ensure_all_finite=False, input_name="y")
    if len(y) != n_rows:
        raise InputError(f"y has {len(y)} rows, but X has {n_rows}.")
    return y


def as_corpus(estimator: BaseEstimator, X: Any, y: Any, groups: ArrayLike | None) -> Corpus:
    """The arguments of `fit` as a corpus, whose `y`, if given, has shape (rows, signals)."""
    values = checked_rows(estimator, X, fitting=True)
    if y is not None:
        y = checked_y(y, len(values))
        y = y.reshape(len(y), -1)
    parts = recordings(len(values), groups)
    if groups is not None and len(parts) > len(values) / 2 > 1:
        raise InputError(
            f"groups splits the {len(values)} rows into {len(parts)} recordings. A recording is a "
            "run of equal labels: keep its rows together, in the order of time."
        )
    rows = Rows(values, y, None if groups is None else np.asarray(groups))
    if rows.stretches != parts:
        rows = _bridged(rows, channel_names(estimator))
    n_jobs = getattr(estimator, "n_jobs", None)
    return Corpus([rows], values.shape[1], channel_names(estimator), n_jobs, has_y=y is not None)


class _Bridged(Rows):
    """Rows whose short holes are filled as they are read, so that no whole copy is made."""

    def __getitem__(self, rows: slice) -> Rows:
        piece = super().__getitem__(rows)
        if all_finite(piece.values):
            return piece
        start, stop, _ = rows.indices(self.n_rows)
        first = max(start - _LONGEST_HOLE - 1, 0)
        wide = super().__getitem__(slice(first, stop + _LONGEST_HOLE + 1))
        values, parts = wide.values.astype(np.float64), recordings(wide.n_rows, wide.groups)
        numbers = np.repeat(range(len(parts)), [part.stop - part.start for part in parts])
        # A step over half the range may cross a seam. Until the kinds are known, it is held.
        values[np.isinf(values)] = np.nan
        limits = (np.fmax.reduce(values) - np.fmin.reduce(values)) / 2
        fill_cells(values, numbers, _LONGEST_HOLE, limits)
        return Rows(values[start - first : stop - first], piece.y, piece.groups)


def _bridged(rows: Rows, names: tuple[str, ...] | None) -> Rows:
    """With short holes filled. Cutting at each would leave pieces shorter than a model's memory."""
    bridged = _Bridged(rows.values, rows.y, rows.groups)
    before, after = (
        sum(np.isfinite(some[part].values).sum(axis=0) for part in pieces(slice(0, rows.n_rows)))
        for some in (rows, bridged)
    )
    if len(empty := np.flatnonzero(before == 0)):
        raise InputError(f"The channel {names[empty[0]] if names else empty[0]} is all NaN or inf.")
    lost = rows.n_rows - sum(part.stop - part.start for part in bridged.stretches)
    warnings.warn(
        f"Some values are not finite. Filled {np.sum(after - before)} in short holes, "
        f"and left out {lost} rows.",
        stacklevel=4,
    )
    return bridged


def channel_names(estimator: BaseEstimator) -> tuple[str, ...] | None:
    names = getattr(estimator, "feature_names_in_", getattr(estimator, "_numbered", None))
    return None if names is None else tuple(names)


class SeriesEstimator(BaseEstimator):
    """An estimator of time series, whose `groups` tell the recordings apart."""

    __metadata_request__fit: ClassVar = {"groups": True}

    def stream(self) -> Stream:
        """The fitted model, one sample at a time: an object with `step(x)` and `reset()`."""
        check_is_fitted(self)
        return self.model_.stream()

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)


class CorpusEstimator(SeriesEstimator):
    """Learns its `model_` in passes over a corpus, which need not fit in memory."""

    def fit(self, X: Any, y: Any = None, groups: ArrayLike | None = None) -> Self:
        """Learn from `X` (rows, channels). Up to five missing samples in a row are filled in."""
        return self.fit_corpus(as_corpus(self, X, y, groups))

    def fit_corpus(self, corpus: Corpus, inputs: Inputs | None = None) -> Self:
        """Learn from recordings that need not fit in memory. Known `inputs` save one pass."""
        self.model_ = self._learn(corpus, inputs)
        self.n_features_in_ = corpus.n_channels
        if corpus.channels and corpus.channels != getattr(self, "_numbered", None):
            self.feature_names_in_ = np.array(corpus.channels, dtype=object)
        return self

    def _learn(self, corpus: Corpus, inputs: Inputs | None) -> Model:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class SeriesTransformer(TransformerMixin, SeriesEstimator):
    """An estimator whose `model_` is a `Filter`."""

    __metadata_request__transform: ClassVar = {"groups": True}

    def fit_transform(self, X: Any, y: Any = None, groups: ArrayLike | None = None) -> Floats:
        """Fit, then transform with the same `groups`."""
        return self.fit(X, y, groups=groups).transform(X, groups=groups)

    def transform(self, X: Any, groups: ArrayLike | None = None) -> Floats:
        """Filter `X` causally: one output row for each input row."""
        values = checked_rows(self, X, fitting=False)
        return self.model_.transform(values, groups)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self)
        return np.array(self.model_.outputs, dtype=object)


class FilterEstimator(SeriesTransformer, CorpusEstimator):
    model_: Filter
