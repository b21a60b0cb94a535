"""What the forward estimators share: once fitted, they answer as their frozen `model_` does."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from reafference.numerics.arrays import Bools, Floats


class ForwardEstimator(BaseEstimator):
    def predict(self, before: ArrayLike, commands: ArrayLike) -> Floats:
        """The frames expected after `commands`, in the shape and units of `before`."""
        return self._fitted().predict(before, commands)

    def score(self, before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> float:
        """Minus the mean squared error of `predict`, so that higher is better."""
        return -self._fitted().error(before, after, commands)

    def _fitted(self) -> Any:
        check_is_fitted(self, "model_")
        return self.model_


class DetectingEstimator(ForwardEstimator):
    def surprise(self, before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> Floats:
        """How unexpected each pixel of `after` is. Above 1 is an alarm."""
        return self._fitted().surprise(before, after, commands)

    def alarm(self, before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> Bools:
        """For each frame, whether any pixel's surprise is above 1."""
        return self._fitted().alarm(before, after, commands)
