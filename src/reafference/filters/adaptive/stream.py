"""A Volterra filter that goes on learning while it runs."""

import copy
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
from numpy import ndarray

from reafference.core.inputs import as_sample
from reafference.core.volterra.stage import Volterra, weights_on_features
from reafference.errors import InputError, require_counts, require_positive
from reafference.filters.adaptive import kernel as ak
from reafference.numerics.arrays import Floats, for_kernel
from reafference.numerics.calls import INTEGERS, MATRIX, VECTOR, Call, compiled_for, joined
from reafference.numerics.polynomial import count_terms
from reafference.numerics.recordings import pieces
from reafference.numerics.simd import MAX_LANES, aligned_zeros, padded

MAX_TERMS = 200_000
MAX_RLS_TERMS = 10_000  # Its covariance is then 800 MB.
_TYPES = INTEGERS, VECTOR, VECTOR, MATRIX, VECTOR, MATRIX, MATRIX, VECTOR, VECTOR


@dataclass(frozen=True)
class Rule:
    """How the weights move. `AdaptiveVolterra` describes the fields."""

    name: str = "nlms"
    step_size: float | None = None
    forgetting: float | None = None
    regularization: float = 1e-3

    def __post_init__(self) -> None:
        if self.name not in ak.RULES:
            raise InputError(f"rule must be one of {', '.join(ak.RULES)}, not {self.name!r}.")
        given = {"step_size": self.step_size, "forgetting": self.forgetting}
        require_positive(**{name: value for name, value in given.items() if value is not None})
        require_positive(regularization=self.regularization)
        if self.name == "nlms" and (self.step_size or 0) >= 2:
            raise InputError(f"NLMS diverges with a step_size of 2 or more; got {self.step_size}.")
        if (self.forgetting or 1) > 1:
            raise InputError(f"forgetting must be at most 1, not {self.forgetting}.")

    def check_size(self, n_terms: int) -> None:
        limit = MAX_RLS_TERMS if self.name == "rls" else MAX_TERMS
        if n_terms > limit:
            raise InputError(
                f"The filter has {n_terms:,} terms, and {self.name.upper()} takes at most "
                f"{limit:,}. Use fewer taps or channels, or start from a fitted filter."
            )

    def settings(self, n_terms: int) -> list[float]:
        step_size = self.step_size or (0.25 / n_terms if self.name == "lms" else 0.5)
        forgetting = self.forgetting or 1 - 1 / max(1000, 20 * n_terms)
        return [ak.RULES.index(self.name), step_size, forgetting, self.regularization]


def blank_volterra(
    center: Floats, scale: Floats, n_taps: int, n_outputs: int, rule: Rule
) -> Volterra:
    """Zero weights on hidden values that are the taps of (x − center) / scale, oldest first."""
    n_channels = len(center)
    require_counts(n_taps=n_taps, n_channels=n_channels, n_outputs=n_outputs)
    size = n_channels * n_taps
    rule.check_size(count_terms(size, 2) + 1)
    return Volterra(
        edges=np.arange(n_taps + 1),
        center=center,
        initial=center,
        projection=_onto_taps(scale, n_taps),
        bias=np.zeros(size),
        offset=np.zeros(n_outputs),
        linear=None,
        hidden_linear=np.zeros((size, n_outputs)),
        quadratic=np.zeros((n_outputs, size, size)),
    )


class AdaptiveStream:
    """Runs `volterra` and adapts every weight after its projection. It needs no scikit-learn.

    Parameters
    ----------
    volterra : Volterra
        The filter to start from.
    rule : Rule
    mobility : (n_terms,), optional
        A factor on each term's step size (LMS, NLMS) or starting variance (RLS), in the order
        hidden values, their products, linear features, constant. 0 holds a weight still.
    meters : array, optional
        From `meters_for`, if LMS or NLMS on a `blank_volterra` shall follow an input that grows.
    """

    def __init__(
        self,
        volterra: Volterra,
        rule: Rule,
        mobility: Floats | None = None,
        meters: Floats | None = None,
    ) -> None:
        self._start, self._rule, start = volterra, rule, _weights_of(volterra)
        n_outputs, n_terms = start.shape
        rule.check_size(n_terms)
        self._n_terms, self._weights = n_terms, slice(ak.WEIGHTS, ak.WEIGHTS + n_outputs)
        n_variances = n_terms if rule.name == "rls" else 0
        work = aligned_zeros(self._weights.stop + n_variances, padded(n_terms, MAX_LANES))
        work[self._weights, :n_terms] = start
        work[ak.MOBILITY, :n_terms] = 1 if mobility is None else mobility
        variances = work[ak.MOBILITY, :n_variances] / rule.regularization
        np.fill_diagonal(work[self._weights.stop :], variances)

        settings = np.zeros(ak.N_SETTINGS)
        # Until targets arrive, the starting weights say how large an error can be.
        settings[ak.PEAK], settings[ak.N_OUTPUTS] = np.abs(start).sum(), n_outputs
        settings[ak.PLAIN_TAPS] = _has_plain_taps(volterra)
        settings[ak.CLIP] = volterra.output_clip or 0
        self._work, self._settings = work, settings
        self._meters = np.zeros((0, 0)) if meters is None else meters
        self._terms = _without_outputs(volterra)
        self._memory = self._terms.start()
        self.retune(rule)
        self._take_views()

    def step(self, x: Any, target: Any = None) -> Floats:
        """Return the output (n_outputs,) for the newest sample, then learn from `target`."""
        self._targets[...] = np.nan if target is None else _sized(target, self._targets)
        self.step_first(_sized(x, self._sample), self._targets[0])
        return self._outputs.copy()

    def step_first(self, x: Floats | float, target: float) -> float:
        """`step` for the first output, on a sample of the right size."""
        self._sample[...] = x
        self._first_target[0] = target
        advance = self._advance  # Called as a method, it would be looked up the slow way.
        advance()
        if self._flags[ak.DIVERGED]:
            self._give_up()
        return self._first_output[0]

    def run(self, values: Floats, targets: Floats, outputs: Floats) -> None:
        """`step` on each row of `values` and `targets`, into the C-ordered float64 `outputs`."""
        expected = (len(values), self._start.n_inputs), (len(values), self._start.n_outputs)
        if (values.shape, targets.shape) != expected or outputs.shape != targets.shape:
            raise InputError(f"Expected shapes {expected}, not {values.shape, targets.shape}.")
        for rows in pieces(slice(0, len(values))):
            given = for_kernel(values[rows]), for_kernel(targets[rows]).ravel()
            ak.adapt(*self._arrays, *given, outputs[rows].ravel())
            if self._settings[ak.DIVERGED]:
                self._give_up()

    def reset(self) -> None:
        """Forget the past samples, as at the start of a recording. The weights stay."""
        self._memory[:] = 0

    def retune(self, rule: Rule) -> None:
        """Go on with another step size, forgetting factor or regularization."""
        if rule.name != self._rule.name:
            raise InputError(f"The rule is {self._rule.name!r} until the next fit starts afresh.")
        self._rule, self._settings[: ak.GUARDED] = rule, rule.settings(self._n_terms)
        is_textbook = rule.step_size and self._settings[ak.PLAIN_TAPS]
        self._settings[ak.GUARDED] = len(self._meters) and not is_textbook

    def sibling(self) -> "AdaptiveStream":
        """A stream with a past of its own that shares these weights, and all that they learn."""
        other = copy.copy(self)
        other._memory = self._terms.start()
        other._take_views()
        return other

    def frozen(self) -> Volterra:
        """The filter as it now stands."""
        if self._settings[ak.DIVERGED]:
            self._give_up()
        start, n_hidden = self._start, self._start.n_hidden
        upper = np.triu_indices(n_hidden)
        sizes = [n_hidden, len(upper[0]), 0 if start.linear is None else len(start.linear), 1]
        hidden, products, linear, offset, _ = np.split(
            self._work[self._weights].copy(), np.cumsum(sizes), axis=1
        )
        triangle = np.zeros_like(start.quadratic)
        triangle[:, upper[0], upper[1]] = products
        return replace(
            start,
            offset=offset[:, 0],
            linear=None if start.linear is None else linear.T,
            hidden_linear=hidden.T,
            quadratic=(triangle + triangle.transpose(0, 2, 1)) / 2,
        )

    def _take_views(self) -> None:
        arrays = *self._terms.constants, self._memory, self._work, self._settings, self._meters
        samples = np.zeros((1, self._start.n_inputs))
        self._arrays, self._sample = arrays, samples[0]
        self._targets, self._outputs = np.zeros((2, self._start.n_outputs))
        arguments = *arrays, samples, self._targets, self._outputs
        self._advance = joined([Call(compiled_for(ak.adapt, *_TYPES), arguments)])
        # A memoryview gives and takes single numbers faster than its array.
        views: list[Any] = [self._targets.data, self._outputs.data, self._settings.data]
        self._first_target, self._first_output, self._flags = views

    def __getstate__(self) -> dict[str, Any]:
        views = "_advance", "_arrays", "_first_target", "_first_output", "_flags"
        return self.__dict__ | dict.fromkeys(views)

    # A copy's views must be of its own settings.
    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._take_views()

    def _give_up(self) -> NoReturn:
        if self._rule.name == "lms":
            raise InputError(
                f"LMS diverged: the step size {self._settings[ak.STEP_SIZE]:.3g} is too large for "
                'this input. Lower step_size, scale the input, or use rule="nlms".'
            )
        raise InputError(
            "RLS diverged: the terms differ too much in size. Centre the input and scale it to "
            "about 1, or begin with fit, which does."
        )


def _onto_taps(scale: Floats, n_taps: int) -> Floats:
    n = len(scale)
    on_boxes = np.diag(np.tile(1 / scale, n_taps)).reshape(n_taps, n, -1)[::-1]
    return weights_on_features(on_boxes.reshape(n_taps * n, -1), n)


def _has_plain_taps(volterra: Volterra) -> bool:
    if volterra.linear is not None or volterra.clip or volterra.center.any() or volterra.bias.any():
        return False
    plain = _onto_taps(np.ones(volterra.n_inputs), volterra.n_samples)
    return np.array_equal(volterra.projection, plain)


def _sized(values: Any, like: Floats) -> Any:
    fits = type(values) is ndarray and values.shape == like.shape
    return values if fits else as_sample(values, len(like))


def _weights_of(volterra: Volterra) -> Floats:
    rows, columns = np.triu_indices(volterra.n_hidden)
    products = volterra.quadratic[:, rows, columns] * np.where(rows == columns, 1, 2)
    linear = [] if volterra.linear is None else [volterra.linear.T]
    return np.hstack([volterra.hidden_linear.T, products, *linear, volterra.offset[:, None]])


def _without_outputs(volterra: Volterra) -> Volterra:
    return replace(
        volterra,
        offset=volterra.offset[:0],
        linear=None if volterra.linear is None else volterra.linear[:, :0],
        hidden_linear=volterra.hidden_linear[:, :0],
        quadratic=volterra.quadratic[:0],
    )
