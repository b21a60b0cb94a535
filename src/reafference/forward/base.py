"""What the two forward estimators share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from reafference.forward.command_space import continuous_space, discrete_space
from reafference.forward.samples import Samples, check_triplets, resting_values
from reafference.numerics.arrays import Floats
from reafference.runtime.commands import Knots


class ForwardEstimator(BaseEstimator):
    """An estimator of the next frame, whose result is the frozen `model_`."""

    command_type: str
    n_knots: int | Sequence[int] | None
    n_jobs: int | None
    model_: Any

    def predict(self, before: ArrayLike, commands: ArrayLike) -> Floats:
        """The frames expected after `commands`, in the shape and units of `before`."""
        check_is_fitted(self, "model_")
        return self.model_.predict(before, commands)

    def score(self, before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> float:
        """Minus the mean squared error per pixel, so that higher is better."""
        check_is_fitted(self, "model_")
        return -self.model_.error(before, after, commands)

    @property
    def actions_(self) -> NDArray[Any]:
        """The discrete actions, or the command at each knot."""
        return self.model_.commands.values

    @property
    def n_knots_(self) -> tuple[int, ...] | None:
        """The knots along each command dimension, or None after a discrete fit."""
        space = self.model_.commands
        return space.shape if isinstance(space, Knots) else None

    def _samples(
        self, before: ArrayLike, after: ArrayLike, commands: ArrayLike, pattern_share: float
    ) -> tuple[Samples, tuple[int, ...]]:
        """The training samples in a command space that suits them, and the shape of a frame."""
        before, after, checked = check_triplets(before, after, commands)
        flat = before.reshape(len(before), -1), after.reshape(len(after), -1)
        resting = resting_values(flat[0], pattern_share)
        whole = np.ndim(commands) == 1 and np.asarray(commands).dtype.kind in "iu"
        space = discrete_space(checked, self.command_type, whole) or continuous_space(
            *flat, checked, resting, self.n_knots, self.n_jobs
        )
        return Samples(*flat, checked, space, resting), before.shape[1:]
