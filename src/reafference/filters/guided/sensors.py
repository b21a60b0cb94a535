"""Which channels a guided filter leans on, beside those that it smooths."""

from dataclasses import dataclass, replace

import numpy as np

from reafference.core.channels.kinds import Kind
from reafference.core.corpus import Corpus
from reafference.core.inputs import Inputs
from reafference.errors import InputError
from reafference.filters.guided.passes import Passes, RoughFit
from reafference.filters.loop.feedback import find_feedback
from reafference.numerics.arrays import Bools, Floats, Ints

MAX_CHANNELS = 12
_LEAST_RELEVANCE = 0.05


@dataclass(frozen=True, eq=False)
class Choice:
    """
    Attributes
    ----------
    sensors : (signals, channels)
        The channels that a signal may lean on.
    relevance : (signals, channels)
        How much each of those helps it: about 1 on average, and 0 past the best few.
    commands : list of int
        The channels that close a feedback loop around a signal.
    """

    survey: RoughFit
    sensors: Bools
    relevance: Floats
    commands: list[int]


def choose_sensors(passes: Passes, inputs: Inputs) -> Choice:
    """The channels that help most, but none that steps, is held or is computed from the signal.

    Leaning on a command, or on an old filter's output, would close a loop around the filter.
    """
    own, commands = passes.signals.own, set[int]()
    moves = inputs.known_kinds.are(Kind.SENSOR, Kind.ANGLE, Kind.DRIFTING) & (inputs.std > 0)
    sensors, examined = moves & ~own, np.zeros(len(moves), bool)
    if not (sensors | own).any(axis=1).all():
        raise InputError("No channel is a sensor that moves, so nothing tells of the reference.")
    while True:
        survey = passes.survey(inputs.std, sensors | own)
        relevance = _relevance(survey.contributions, sensors, own)
        chosen = (own | (relevance > 0)).any(axis=0)
        if (chosen & ~examined).any():
            examined |= chosen
            computed, found = _computed(passes.corpus, np.flatnonzero(examined), own)
            sensors &= ~computed
            commands |= found
        if not relevance[~sensors].any():
            return Choice(survey, sensors, relevance, sorted(commands))


def _relevance(contributions: Floats, sensors: Bools, own: Bools) -> Floats:
    relevance = np.zeros(sensors.shape)
    for signal, added in enumerate(contributions):
        candidates = np.flatnonzero(sensors[signal])
        ranked = candidates[np.argsort(-added[candidates], kind="stable")]
        if len(best := ranked[: max(MAX_CHANNELS - own[signal].sum(), 0)]):
            relevance[signal, best] = added[best] / (added[ranked].mean() or 1) + _LEAST_RELEVANCE
    return relevance


def _computed(corpus: Corpus, columns: Ints, own: Bools) -> tuple[Bools, set[int]]:
    """Which of `columns` are computed from each signal (signals, channels), and the commands."""
    if len(columns) < corpus.n_channels:
        corpus = replace(corpus.narrowed(columns.tolist()), has_y=False)
    feedback = find_feedback(corpus, np.flatnonzero(own[:, columns].any(axis=0)).tolist())
    computed = np.zeros(own.shape, bool)
    for signal, k in np.argwhere(own[:, columns]).tolist():
        computed[signal, columns[[*feedback.commands_of[k], *feedback.copies_of[k]]]] = True
    return computed, set(columns[list(feedback.commands)].tolist())
