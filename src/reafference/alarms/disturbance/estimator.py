"""An alarm for whatever normal movement does not explain."""

import numpy as np
from threadpoolctl import threadpool_limits

from reafference.alarms.alarm import Alarm
from reafference.alarms.contact.learn import learn_contacts
from reafference.alarms.disturbance.fitting import learn_disturbances
from reafference.alarms.estimator import AlarmEstimator
from reafference.core.channels.names import Columns, Overrides, columns_of
from reafference.core.corpus import Corpus
from reafference.core.inputs import Inputs
from reafference.errors import require_positive


class DisturbanceDetector(AlarmEstimator):
    """Learns normal movement, and raises an alarm on a push or an unknown posture.

    It predicts the mean of each channel's last 50 ms from the 0.35 s before, and compares the
    mean of the last second with the usual one. Both differences are whitened, and their
    thresholds are set on held-out parts of the training data. The surprise is the larger of
    their squared lengths (Mahalanobis distances), each over its threshold.

    Of a heading, a counter or a quaternion, only sudden changes count. Channels that are constant,
    only step or drift, or are held are not judged. A sensor that stops varying makes the samples
    unusable.

    Parameters
    ----------
    rate : float
        Samples a second.
    false_alarms_per_hour : float
        How often movement like that of the training data may raise an alarm.
    n_jobs : int, optional
        Workers for a long fit. By default, every core or the active joblib backend.
    commands : str, int or a sequence of them, optional
        Channels that explain the others and are never judged, such as an arm's joint positions.
        The others are then predicted from these alone, so that a lasting contact stays an alarm.
    kinds : dict, optional
        The kinds of some channels, by name or column, where the values alone would mislead.

    Attributes
    ----------
    model_ : DisturbanceAlarm or, with `commands`, ContactAlarm
        The frozen model.

    Examples
    --------
    >>> phase = np.arange(6000)[:, None] / 10 + [0, 1, 2]
    >>> X = np.sin(phase) + np.random.default_rng(0).normal(0, 0.05, phase.shape)
    >>> detector = DisturbanceDetector(rate=100).fit(X[:3000])
    >>> X[5000:5010, 2] += 0.5
    >>> [(event.start, event.channels) for event in detector.events(X)]
    [(5002, ('x2',))]
    """

    model_: Alarm

    def __init__(
        self,
        rate: float,
        false_alarms_per_hour: float = 1.0,
        n_jobs: int | None = None,
        commands: Columns | None = None,
        kinds: Overrides | None = None,
    ) -> None:
        self.rate = rate
        self.false_alarms_per_hour = false_alarms_per_hour
        self.n_jobs = n_jobs
        self.commands = commands
        self.kinds = kinds

    def _command_columns(self, inputs: Inputs) -> list[int]:
        return [] if self.commands is None else columns_of(self.commands, inputs.names, "command")

    def _learn(self, corpus: Corpus, inputs: Inputs | None) -> Alarm:
        assert inputs is not None
        require_positive(false_alarms_per_hour=self.false_alarms_per_hour)
        allowed, commands = self.false_alarms_per_hour, self._command_columns(inputs)
        if not commands:
            return learn_disturbances(corpus, inputs, float(self.rate), allowed)
        with threadpool_limits(1):  # The matrices are too small to share among threads.
            return learn_contacts(corpus, inputs, np.array(commands), allowed)
