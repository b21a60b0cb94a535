"""The adaptive second-order Volterra filter of the gait paper's section 3.2."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin

from reafference.core.estimator import channel_names, checked_rows, checked_y
from reafference.core.inputs import Inputs, as_sample
from reafference.core.model import Filter, StageFilter, freeze_filter
from reafference.core.stream import Stream
from reafference.errors import InputError
from reafference.filters.adaptive.fitted import adaptable, unit_mobility
from reafference.filters.adaptive.loudness import meters_for
from reafference.filters.adaptive.stream import AdaptiveStream, Rule, blank_volterra
from reafference.numerics.arrays import Floats, all_finite
from reafference.numerics.moments import Moments
from reafference.numerics.recordings import recordings

_SAMPLED_ROWS = 4096


class AdaptiveVolterra(RegressorMixin, BaseEstimator):
    """A second-order Volterra filter that learns a target signal one sample at a time.

    With x the last `n_taps` samples of every channel, the output is ``c + f·x + xᵀHx``. That is
    ``w·φ`` for the terms φ = (xᵢ, xᵢxⱼ with i ≤ j, 1). After each output, with e the error::

        lms     w += step_size e φ
        nlms    w += step_size e φ / (regularization + φ·φ)
        rls     w += e P φ,  where P⁻¹ = forgetting P⁻¹ + φφᵀ starts at regularization × I

    A row that is not finite, or whose target is not, gives an output and teaches nothing.

    Parameters
    ----------
    n_taps : int
        Samples of each channel, the newest included. The history starts filled with the first.
    rule : {"nlms", "lms", "rls"}
    step_size : float, optional
        For LMS (default 0.25 / number of terms) and NLMS (default 0.5; below 2).
    forgetting : float, optional
        For RLS; 1 never forgets. The default remembers 20 samples a term, and at least 1,000.
    regularization : float
        For NLMS and RLS.
    rescale : bool
        The rules only learn well from input that is centred and of a size near 1. If a channel is
        far from that in the first `fit` (of 100 rows or more), they are run on its standard score.
        LMS and NLMS then follow a channel that grows, as it does after a quiet start.
    initial : fitted filter, optional
        Start from a `SlowFilter`, `GuidedFilter` or loaded filter, and ignore `n_taps`. Its lags
        and its projection stay as they are; every weight after them adapts. The target is
        now yours, so a guided filter's fade is left out.

    Attributes
    ----------
    outputs_ : (rows,) or (rows, n_outputs)
        The output for each row of the last `fit` or `partial_fit`, before learning from that row.
    kernels_ : tuple
        c (n_outputs,), f (n_outputs, m) and symmetric H (n_outputs, m, m). The m values of x run
        over channels within taps, newest first. With `initial`, x is that filter's hidden layer.
    model_ : Filter
        The filter as it now stands, to save, export or run without learning.

    Examples
    --------
    >>> x = np.random.default_rng(0).standard_normal(2000)
    >>> y = 0.5 * x + x * np.roll(x, 1)
    >>> adaptive = AdaptiveVolterra(n_taps=2, rule="rls").fit(x[1:, None], y[1:])
    >>> round(adaptive.step(2.0, target=1 + 2 * x[-1]) - 2 * float(x[-1]), 2)
    1.0
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__predict: ClassVar = {"groups": True}
    _group: Any
    _plain_shape: tuple[int] | None = None  # That of a sample, if the target is a single number.

    def __init__(
        self,
        n_taps: int = 8,
        rule: str = "nlms",
        *,
        step_size: float | None = None,
        forgetting: float | None = None,
        regularization: float = 1e-3,
        rescale: bool = True,
        initial: Any = None,
    ) -> None:
        self.n_taps = n_taps
        self.rule = rule
        self.step_size = step_size
        self.forgetting = forgetting
        self.regularization = regularization
        self.rescale = rescale
        self.initial = initial

    def fit(self, X: Any, y: Any, groups: ArrayLike | None = None) -> Self:
        """Start afresh and adapt once through `X` (rows, channels) and `y` (rows[, outputs])."""
        self.__dict__.pop("_stream", None)
        self.__dict__.pop("_plain_shape", None)
        return self.partial_fit(X, y, groups)

    def partial_fit(self, X: Any, y: Any, groups: ArrayLike | None = None) -> Self:
        """Go on adapting. The rows continue the last recording, unless `groups` has a new label."""
        fresh = not self.__sklearn_is_fitted__()
        if y is None:
            raise InputError("AdaptiveVolterra requires y to be passed, but the target y is None.")
        values = checked_rows(self, self._in_order(X), fitting=fresh)
        y = checked_y(y, len(values))
        targets = y.reshape(len(y), -1)
        if fresh:
            self._begin(values, targets.shape[1], scalar=y.ndim == 1)
        else:
            self._stream.retune(self._rule)
        outputs = np.empty(targets.shape)
        labels = None if groups is None else np.asarray(groups)
        for rows in recordings(len(values), labels):
            if labels is not None and labels[rows.start] != self._group:
                self._stream.reset()
                self._group = labels[rows.start]
            self._stream.run(values[rows], targets[rows], outputs[rows])
        self.outputs_ = outputs.reshape(y.shape)
        return self

    def step(self, x: Any, target: Any = None) -> Any:
        """Return the output for the newest sample (channels,), then learn from `target`, if any.

        It continues from `fit`, or from scratch. The output is a float if the target is a number.
        """
        if type(x) is np.ndarray and x.shape == self._plain_shape and isinstance(target, float):
            return self._stream.step_first(x, target)
        if not self.__sklearn_is_fitted__():
            n_outputs = None if target is None else np.size(target)
            self._begin(np.zeros((1, np.size(x))), n_outputs, np.ndim(target) < 1)
        if isinstance(x, float) and self._plain_shape == (1,) and isinstance(target, float):
            return self._stream.step_first(x, target)
        if type(x) is not np.ndarray:
            x = as_sample(x, self.n_features_in_, self._inputs.channels)
        output = self._stream.step(x, target)
        return output.item() if self._plain_shape else output

    def reset(self) -> None:
        """Forget the past samples, as at the start of a recording. The weights stay."""
        if self.__sklearn_is_fitted__():
            self._stream.reset()

    def predict(self, X: Any, groups: ArrayLike | None = None) -> Floats:
        """Filter `X` with the present weights, without learning."""
        values = checked_rows(self, self._in_order(X), fitting=False)
        outputs = self.model_.transform(values, groups)
        return outputs[:, 0] if self._plain_shape else outputs

    def stream(self) -> Stream:
        """The present filter, to be fed one sample at a time without learning."""
        return freeze_filter(self).stream()

    @property
    def model_(self) -> Filter:
        return StageFilter(self._inputs, self._names, self._stream.frozen())

    @property
    def kernels_(self) -> tuple[Floats, Floats, Floats]:
        volterra = self._stream.frozen()
        c, f, H = volterra.offset, volterra.hidden_linear.T, volterra.quadratic
        if self.initial is not None:
            return c, f, H
        newest_first = np.arange(volterra.n_hidden).reshape(volterra.n_samples, -1)[::-1].ravel()
        f, H = f[:, newest_first], H[:, newest_first][..., newest_first]
        center, scale = np.tile([self._inputs.mean, self._inputs.std], volterra.n_samples)
        f, H = f / scale, H / np.outer(scale, scale)
        return c - (f - H @ center) @ center, f - 2 * H @ center, H

    @property
    def _rule(self) -> Rule:
        return Rule(self.rule, self.step_size, self.forgetting, self.regularization)

    def _in_order(self, X: Any) -> Any:
        """A frame's columns in the order that the initial filter expects."""
        if self.initial is None or not hasattr(X, "columns"):
            return X
        inputs = adaptable(self.initial)[0].inputs
        return inputs.rows(X) if inputs.channels else X

    def _begin(self, values: Floats, n_outputs: int | None, scalar: bool) -> None:
        rule, n_channels, meters = self._rule, values.shape[1], None
        if self.initial is None:
            center, scale = _standardization(values if self.rescale else values[:0])
            volterra = blank_volterra(center, scale, self.n_taps, n_outputs or 1, rule)
            self._inputs = Inputs(channel_names(self), None, center, scale)
            self._names = tuple(f"y{k}" for k in range(volterra.n_outputs))
            if self.rescale and rule.name != "rls":
                meters = meters_for(center, scale)
        else:
            start, volterra = adaptable(self.initial)
            self._inputs, self._names = start.inputs, start.outputs
            has = volterra.n_inputs, volterra.n_outputs
            if has != (n_channels, n_outputs or has[1]):
                raise InputError(
                    f"The initial filter has {has[0]} channels and {has[1]} outputs; "
                    f"got {n_channels} channels and {n_outputs} targets."
                )
        self._stream = AdaptiveStream(volterra, rule, unit_mobility(volterra, self._inputs), meters)
        self._group, self.n_features_in_ = None, n_channels
        self._plain_shape = (n_channels,) if scalar and volterra.n_outputs == 1 else None

    def __sklearn_is_fitted__(self) -> bool:
        return "_stream" in self.__dict__

    def __sklearn_clone__(self) -> Self:
        # Cloning would otherwise replace a fitted `initial` by an unfitted one.
        return type(self)(**self.get_params(deep=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = True
        tags.regressor_tags.poor_score = True  # One pass over a few rows is not enough to learn.
        return tags


def _standardization(values: Floats) -> tuple[Floats, Floats]:
    """Each channel's centre and scale: 0 and 1 where the default step sizes suit it as it is."""
    if len(values) > _SAMPLED_ROWS:
        values = values[np.random.default_rng(0).integers(len(values), size=_SAMPLED_ROWS)]
    if not all_finite(values):
        values = values[np.isfinite(values).all(axis=1)]
    if len(values) < 100:
        return np.zeros(values.shape[1]), np.ones(values.shape[1])
    moments = Moments.of(values)
    mean, std = moments.mean, moments.std
    suits = (std >= 0.2) & (abs(mean) <= 2 * std) & (np.hypot(mean, std) <= 1.25)
    return np.where(suits, 0.0, mean), np.where(suits | (std == 0), 1.0, std)
