"""Telling a change of units from a change of behaviour.

A robot that stands still, or falls, also gives values of another size. But then gravity is still
there, all channels change together, or movement turns into noise. Other units change a channel's
size and nothing else.
"""

from dataclasses import dataclass

import numpy as np

from reafference.core.channels.kinds import Kind
from reafference.core.channels.sizes import MOTION_LAGS
from reafference.core.corpus import Corpus, Rows
from reafference.core.inputs import Inputs
from reafference.errors import InputError
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.wording import listed

GRAVITY = 9.80665
_WINDOW = 64
_CALM_GAIN, _SUSPICIOUS_GAIN, _IMPLAUSIBLE_GAIN = 1.7, 5, 20  # Of a channel's motion in training.
_NOISE_RATIO = 0.8  # Noise changes as much in one row as in many.
_KNOWN_FACTORS = {
    GRAVITY: "g and m/s²",
    180 / np.pi: "radians and degrees",
    1000 / GRAVITY: "m/s² and milli-g",
    1000.0: "a unit and its thousandth",
}


@dataclass(frozen=True, eq=False)
class Scale:
    """A log's size in each channel: as a whole, and in short windows.

    `activity` holds the median and the largest RMS change within a window, and `level` the median
    and the largest size of a window's mean.
    """

    inputs: Inputs
    activity: Floats
    level: Floats

    @classmethod
    def of(
        cls,
        values: Floats,
        groups: Ints | None,
        names: tuple[str, ...] | None = None,
        rate: float | None = None,
    ) -> "Scale":
        corpus = Corpus([Rows(values, None, groups)], values.shape[1], names, n_jobs=1)
        inputs = Inputs.classified(corpus, rate)
        if inputs.kinds and inputs.kinds.has_glitches.any():
            values = inputs.kinds.prepare(corpus).sources[0].read().values
            values = values[np.isfinite(values).all(axis=1)]
        size = min(_WINDOW, len(values))
        windows = values[: len(values) // size * size].reshape(-1, size, values.shape[1])
        windows = windows[:: len(windows) // 2048 + 1]
        lag = min(MOTION_LAGS[-1], size - 1)
        activity = np.sqrt(np.mean((windows[:, lag:] - windows[:, : size - lag]) ** 2, axis=1))
        level = np.abs(windows.mean(axis=1))
        return cls(
            inputs, np.quantile(activity, [0.5, 1], axis=0), np.quantile(level, [0.5, 1], axis=0)
        )


def unit_factors(trained: Inputs, scale: Scale) -> Floats:
    """For each channel, the factor by which its units seem to differ from training, or 1."""
    if trained.motion is None or scale.inputs.motion is None:
        return np.ones(len(trained.mean))
    # A battery, a heading or a setpoint may have any level, and move by any amount.
    plain = (trained.kinds or scale.inputs.known_kinds).are(Kind.SENSOR)
    then, now = trained.motion, scale.inputs.motion
    with np.errstate(divide="ignore", invalid="ignore"):
        motion, offset = now[-1] / then[-1], scale.level[0] / np.abs(trained.mean)
        same_rhythm = _near(now / then, motion, 1.6).all(axis=0)
        # A channel with a steady offset, as under gravity, shows its units even at rest.
        steady = np.abs(trained.mean) > 1.5 * trained.std
        by_offset = plain & steady & _offset_is_rescaled(trained, scale, offset, motion)

        # Channels that hardly move for their size, such as a temperature, tell nothing.
        telling = plain & (motion > 0) & (then[-1] > 0.02 * np.abs(trained.mean))
        doubtful = telling & ~(steady & _near(offset, 1, 1.5))
        larger = doubtful & (motion > _SUSPICIOUS_GAIN) & (scale.activity[0] > 1.5 * then[-1])
        smaller = doubtful & (motion < 1 / _SUSPICIOUS_GAIN) & (scale.activity[1] < 0.6 * then[-1])

        moved_in_training = then[0] < _NOISE_RATIO * then[-1]
        others_are_calm = 3 * np.sum(motion[telling] < _CALM_GAIN) >= telling.sum()
        by_motion = larger & (motion > _IMPLAUSIBLE_GAIN) & moved_in_training & others_are_calm
        for changed, ratio in ((larger, motion), (smaller, 1 / motion)):
            suspects, witnesses = changed & same_rhythm, same_rhythm & (ratio < _CALM_GAIN)
            vouched = by_offset.any() or 3 * witnesses[telling].sum() >= telling.sum()
            if vouched or (np.all(suspects == telling) and _one_factor(ratio[suspects])):
                by_motion |= suspects

        # An angle shows its unit where it wraps.
        kinds = scale.inputs.known_kinds, trained.known_kinds
        turns = np.divide(*(np.where(np.isnan(one.lows), np.nan, one.periods) for one in kinds))
        by_turn = _near(np.maximum(turns, 1 / turns), 180 / np.pi, 1.01)
    return np.select([by_turn, by_offset, by_motion], [turns, offset, motion], 1.0)


def report_units(subject: str, names: tuple[str, ...], factors: Floats, any_scale: bool) -> str:
    """Stop with the channels and their likely factors, or give them as a note if `any_scale`."""
    found: dict[str, list[str]] = {}
    for name, factor in zip(names, factors, strict=True):
        if factor != 1:
            size = max(factor, 1 / factor)
            known = min(_KNOWN_FACTORS, key=lambda known: abs(np.log(size / known)))
            if known == 1000 / GRAVITY and size < 90:  # Degrees are by far the likelier.
                known = 180 / np.pi
            direction = "larger" if factor > 1 else "smaller"
            text = f"about {float(f'{size:.2g}'):,g} times {direction}"
            if _near(size, known, 2):
                text = f"about {float(f'{known:.3g}'):g} times {direction}, as between "
                text += _KNOWN_FACTORS[known]
            found.setdefault(text, []).append(name)
    details = "; ".join(f"{listed(channels, 12)}: {text}" for text, channels in found.items())
    if any_scale:
        return f"{subject}. {details}."
    raise InputError(
        f"{subject}. {details}. Convert the units, or add --any-scale if they are right."
    )


def _near(value: Floats | float, target: Floats | float, factor: float) -> Bools:
    return np.abs(np.log(value / target)) < np.log(factor)


def _is_known(ratio: Floats, factor: float) -> Bools:
    size = np.maximum(ratio, 1 / ratio)
    return np.any([_near(size, known, factor) for known in _KNOWN_FACTORS], axis=0)


def _one_factor(ratios: Floats) -> bool:
    """Whether all channels changed more alike than a change of behaviour makes them."""
    return bool(_near(ratios, ratios[:, None], 2.5).all() or _is_known(ratios, 1.2).all())


def _offset_is_rescaled(trained: Inputs, scale: Scale, offset: Floats, motion: Floats) -> Bools:
    size, level = np.abs(trained.mean), scale.level[0]
    # After a fall the same gravity shows in another channel.
    gained = level[level > 2 * np.maximum(size, trained.std)]
    moved_over = _near(gained, 0.85 * size[:, None], 1.7).any(axis=1)
    shrunk = (offset < 1 / 4) & (scale.level[1] < size / 2) & ~moved_over
    # One axis carries between 0.6 and all of gravity.
    is_gravity = _near(size[:, None], 0.85 * np.array([1, GRAVITY, 1000]), 1.3).any(axis=1)
    converted = is_gravity & _is_known(offset, 1.2)
    return (shrunk | (offset > 4)) & (converted | _near(motion, offset, 1.5))
