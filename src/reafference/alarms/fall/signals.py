"""What the two kinds of predictor see of the channels."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from reafference.alarms.alarm import bridged_rows
from reafference.alarms.circuit.means import box_means_at
from reafference.alarms.circuit.stage import Circuit
from reafference.alarms.circuit.wiring import Wiring
from reafference.alarms.estimator import varies
from reafference.alarms.fall.marks import warm_up_rows
from reafference.core.channels.kinds import Kind
from reafference.core.inputs import Inputs
from reafference.errors import InputError
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.numerics.moments import Moments

N_SHORT_BOXES = 7
LONG_EDGES = (0.01, 0.03, 0.05, 0.09, 0.14, 0.24, 0.4, 0.67, 1.1, 1.8)  # Seconds.
LIMIT, MOVED_BY_FALLS, USUAL_LEVEL = 1000.0, 1.3, 2.0  # Standard deviations.
LEVEL_SECONDS = 0.5
_AXIS = re.compile(r"(.*)[xyz](?![a-z])(.*)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class View:
    """Some signals, and the edges of the boxes in which their past is averaged."""

    signals: Circuit
    edges: Ints

    @property
    def n_features(self) -> int:
        return (len(self.edges) - 1) * self.signals.n_outputs

    def features(self, values: Floats, rows: Ints) -> Floats:
        """The box means (rows, boxes * signals) at these `rows` of `values`."""
        means = box_means_at(self.signals.transform(values), rows, self.edges)
        return means.reshape(len(rows), self.n_features)


def views(inputs: Inputs, falling: Moments) -> tuple[View, View]:
    """For the quadratic predictor, standardised channels over 0.4 s. For the network, over 1.8 s.

    The network also gets the length of each vector, which is the same whichever way a body is
    turned, and all is compressed, so that the violent moments do not drown the early signs.
    """
    rate, wiring = inputs.rate or 0.0, Wiring(len(inputs.mean), bridged_rows(inputs.rate or 0))
    swing = np.hypot(falling.std, falling.mean - inputs.mean)
    may_turn = ~inputs.known_kinds.anchored & (swing < MOVED_BY_FALLS * inputs.std)
    standard = _standardised(wiring, inputs, may_turn)
    lengths = [_length(wiring, inputs, axes) for axes in _vectors(inputs, may_turn)]
    compressed = [_compressed(wiring, signal) for signal in standard + lengths]
    memory = warm_up_rows(rate)
    short = np.geomspace(max(memory / 13, 1), memory, N_SHORT_BOXES - 1)
    long = np.append(np.multiply(LONG_EDGES, rate), memory)
    return _view(wiring, standard, short), _view(wiring, compressed, long)


def _view(wiring: Wiring, signals: list[int], ages: Floats) -> View:
    return View(wiring.circuit(signals), np.unique([0, 1, *ages.round()]).astype(np.int64))


def _standardised(wiring: Wiring, inputs: Inputs, may_turn: Bools) -> list[int]:
    """Of a channel with no usual level, such as a heading, only the change is of use."""
    kinds, signals = inputs.known_kinds, []
    turns = kinds.are(Kind.ANGLE, Kind.QUATERNION, Kind.DRIFTING)
    for column in np.flatnonzero(varies(inputs.mean, inputs.std)).tolist():
        mean, std = inputs.mean[column], inputs.std[column]
        if kinds.each[column] is Kind.SENSOR:
            level = wiring.clip(wiring.scaled(column, 1 / std, -mean / std), LIMIT)
            signals.append(_muted_away(wiring, level, inputs) if may_turn[column] else level)
        elif turns[column] and inputs.motion is not None:
            change = wiring.change(column, kinds.periods[column])
            change = wiring.scaled(change, 1 / (inputs.motion[0, column] or std))
            signals.append(wiring.clip(change, LIMIT))
    if not signals:
        raise InputError("No channel moves, so there is nothing to foresee a fall from.")
    return signals


def _muted_away(wiring: Wiring, signal: int, inputs: Inputs) -> int:
    """Fades out at a level that it never had: it may be a heading that stayed put in training."""
    level = wiring.lag(signal, LEVEL_SECONDS * (inputs.rate or 0))
    excess = wiring.difference(level, wiring.clip(level, USUAL_LEVEL))
    gate = wiring.inverse_root(wiring.squared_length([wiring.scaled(excess, 3)], 1))
    return wiring.product(signal, gate, gate)


def _vectors(inputs: Inputs, may_turn: Bools) -> list[list[int]]:
    """Sensors whose names differ only in x, y and z; failing names, each three in a row."""
    found = defaultdict(list)
    for column, name in enumerate(inputs.channels or ()):
        if match := _AXIS.fullmatch(name):
            found[match.groups()].append(column)
    vectors = [axes for axes in found.values() if len(axes) > 1]
    if not vectors and len(inputs.mean) % 3 == 0:
        vectors = np.arange(len(inputs.mean)).reshape(-1, 3).tolist()
    is_sensor = inputs.known_kinds.are(Kind.SENSOR) & varies(inputs.mean, inputs.std) & ~may_turn
    return [axes for axes in vectors if is_sensor[axes].all()]


def _length(wiring: Wiring, inputs: Inputs, axes: list[int]) -> int:
    unit = inputs.std[axes].mean()
    length = wiring.root(wiring.squared_length([wiring.scaled(axis, 1 / unit) for axis in axes]))
    return wiring.clip(wiring.scaled(length, 1, -np.linalg.norm(inputs.mean[axes]) / unit), LIMIT)


def _compressed(wiring: Wiring, signal: int) -> int:
    """x / √(1 + |x|)."""
    size = wiring.scaled(wiring.absolute(signal), 1, 1)
    return wiring.product(signal, wiring.inverse_root(size))
