"""The boxes of past samples that the disturbance alarm looks at."""

from dataclasses import dataclass

import numpy as np

from reafference.numerics.arrays import Floats, Ints

HORIZON_SECONDS, PAST_SECONDS, POSTURE_SECONDS = 0.05, 0.4, 1.0
MOST_OLDER = 6


@dataclass(frozen=True, eq=False)
class Lags:
    """The newest `horizon` samples are predicted from the rest of the newest `past`."""

    edges: Ints
    horizon: int
    past: int

    @classmethod
    def at(cls, rate: float, n_channels: int, longest: float) -> "Lags":
        """Boxes for this rate, spanning at most `longest` samples; fewer for many channels."""
        span = int(min(max(POSTURE_SECONDS * rate, 6), longest))
        past = min(max(round(PAST_SECONDS * rate), 5), span)
        horizon = max(min(round(HORIZON_SECONDS * rate), past // 3), 1)
        n_older = int(np.clip(320 // n_channels, 2, MOST_OLDER))
        older = horizon + np.geomspace(max(horizon / 5, 1), past - horizon, n_older).round()
        # Single lags serve the one-step prediction that bridges an unusable sample.
        newest = range(min(horizon, 3 if n_older > 4 else 2))
        return cls(np.unique([*newest, horizon, *older, span]).astype(np.int64), horizon, past)

    @property
    def n_boxes(self) -> int:
        return len(self.edges) - 1

    @property
    def span(self) -> int:
        return int(self.edges[-1])

    @property
    def stride(self) -> int:
        """Neighbouring rows of a fast log say the same, so a fit takes one in so many."""
        return max(self.horizon // 5, 1)

    @property
    def origin(self) -> int:
        """The youngest box that predicts. A channel with no usual level is measured from it."""
        return int(self.edges.searchsorted(self.horizon))

    @property
    def ages(self) -> Floats:
        """The mean age of each box's samples, less the origin's."""
        ages = (self.edges[:-1] + self.edges[1:]) / 2
        return ages - ages[self.origin]

    def mean_of_newest(self, n_samples: int, n_channels: int) -> Floats:
        """Weights (features, channels) that average the newest `n_samples`."""
        widths = np.diff(self.edges) * (self.edges[1:] <= n_samples)
        weights = widths[:, None, None] / n_samples * np.eye(n_channels)
        return weights.reshape(-1, n_channels)

    def older_than(self, age: int, n_channels: int) -> slice:
        first, last = np.searchsorted(self.edges, [age, self.past]) * n_channels
        return slice(first, last)
