"""Telling a change of units from a change of behaviour.

A robot that stands still, or falls, also gives values of another size. But then gravity is still
there, all channels change together, or movement turns into noise. Other units change a channel's
size and nothing else.
"""

from dataclasses import dataclass

import numpy as np

from reafference.logs.wording import listed
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.numerics.corpus import Corpus, Rows
from reafference.runtime.inputs import MOTION_LAGS, Inputs

GRAVITY = 9.80665
_WINDOW = 64
_KNOWN_FACTORS = {
    GRAVITY: "g and m/s²",
    180 / np.pi: "radians and degrees",
    1000 / GRAVITY: "m/s² and milli-g",
    1000.0: "a unit and its thousandth",
}


@dataclass(frozen=True, eq=False)
class Scale:
    """A log's size in each channel: as a whole, and in short windows.

    `activity` holds the median and the largest RMS change within a window, and `level` the smallest,
    median and largest size of a window's mean.
    """

    inputs: Inputs
    activity: Floats
    level: Floats

    @classmethod
    def of(cls, values: Floats, groups: Ints | None) -> "Scale":
        inputs = Inputs.of(Corpus([Rows(values, None, groups)], values.shape[1], n_jobs=1), None)
        size = min(_WINDOW, len(values))
        windows = values[: len(values) // size * size].reshape(-1, size, values.shape[1])
        windows = windows[:: len(windows) // 2048 + 1]
        lag = min(MOTION_LAGS[-1], size - 1)
        activity = np.sqrt(np.mean((windows[:, lag:] - windows[:, : size - lag]) ** 2, axis=1))
        level = np.abs(windows.mean(axis=1))
        return cls(
            inputs, np.quantile(activity, [0.5, 1], axis=0), np.quantile(level, [0, 0.5, 1], axis=0)
        )


def unit_factors(trained: Inputs, scale: Scale) -> Floats:
    """For each channel, the factor by which its units seem to differ from training, or 1."""
    if trained.motion is None or scale.inputs.motion is None:
        return np.ones(len(trained.mean))
    with np.errstate(divide="ignore", invalid="ignore"):
        then, now = trained.motion, scale.inputs.motion
        motion = now[-1] / then[-1]
        reshaped = np.max(np.abs(np.log(now[:-1] / then[:-1] / motion)), axis=0)
        offset = scale.level[1] / np.abs(trained.mean)

        # A channel with a steady offset, as under gravity, shows its units even at rest.
        steady = np.abs(trained.mean) > 1.5 * trained.std
        by_offset = steady & _offset_is_rescaled(trained, scale, offset, motion)
        unchanged = steady & _near(offset, 1, 1.5)

        larger = (motion > 5) & (scale.activity[0] > 1.5 * then[-1])
        smaller = (motion < 1 / 5) & (scale.activity[1] < 0.6 * then[-1])
        # Drifting channels and slow ones, such as temperature, say nothing about movement.
        telling = (motion > 0) & np.isfinite(motion) & (then[-1] > 0.02 * np.abs(trained.mean))
        by_motion = np.zeros(len(motion), bool)
        for suspects, sign in ((larger, 1), (smaller, -1)):
            suspects = suspects & telling & ~unchanged & (reshaped < np.log(1.6))
            if suspects.any() and _only_suspects_moved(motion**sign, suspects, telling, by_offset):
                by_motion |= suspects
    return np.where(by_offset, offset, np.where(by_motion, motion, 1.0))


def describe_factors(names: tuple[str, ...], factors: Floats) -> str:
    """Such as "ax, ay: about 9.81 times smaller, as between g and m/s²"."""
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
    return "; ".join(f"{listed(channels, 12)}: {text}" for text, channels in found.items())


def _near(value: Floats | float, target: Floats | float, factor: float) -> Bools:
    return np.abs(np.log(value / target)) < np.log(factor)


def _is_known(ratio: Floats, factor: float) -> Bools:
    size = np.maximum(ratio, 1 / ratio)
    return np.any([_near(size, known, factor) for known in _KNOWN_FACTORS], axis=0)


def _offset_is_rescaled(trained: Inputs, scale: Scale, offset: Floats, motion: Floats) -> Bools:
    size = np.abs(trained.mean)
    # After a fall gravity shows in another channel.
    moved_over = np.any(
        (scale.level[1] > 0.5 * size[:, None])
        & (size < 0.5 * size[:, None])
        & (scale.level[1] > 2 * trained.std)
        & (scale.level[1] < 1.5 * size[:, None]),
        axis=1,
    )
    shrunk = (offset < 1 / 4) & (scale.level[2] < size / 2) & ~moved_over
    grown = offset > 4
    gravities = (1.0, GRAVITY, 1000.0)
    is_gravity = np.any([_near(size, 0.85 * g, 1.3) for g in gravities], axis=0)
    return (shrunk | grown) & ((is_gravity & _is_known(offset, 1.2)) | _near(motion, offset, 1.5))


def _only_suspects_moved(ratio: Floats, suspects: Bools, telling: Bools, proven: Bools) -> bool:
    """Whether other channels vouch that the robot did what it did in training, or need not."""
    witnesses = telling & (ratio < 2) & (ratio < ratio[suspects].min() / 3)
    if proven.any() or 3 * witnesses.sum() >= telling.sum():
        return True
    alike = _near(ratio[suspects].max(), ratio[suspects].min(), 1.3)
    return bool(
        suspects.sum() == telling.sum() and (alike or _is_known(ratio[suspects], 1.2).all())
    )
