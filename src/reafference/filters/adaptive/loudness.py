"""Following an input that grows, so that a quiet start does not set the scale of LMS for good.

Dividing a channel by r is the same as dividing the mobility of each term by r² for each factor
that comes from that channel. So the taps stay as they are, and only the mobilities change.

A row of `meters` belongs to one channel, and holds the slots named below.
"""

import numpy as np

from reafference.core.stage import LARGEST
from reafference.numerics.arrays import Floats
from reafference.numerics.jit import kernel

# LOUDNESS is a running mean square of (x − CENTER) × GAIN, and NEXT what it is about to become.
CENTER, GAIN, LOUDNESS, NEXT = range(4)
WINDOW, TOO_LOUD = 1000, 1.5
# Larger standard scores count as this one, so that a glitch of a sample or two changes nothing.
JUMP = 20.0


def meters_for(center: Floats, scale: Floats) -> Floats:
    return np.column_stack([center, 1 / scale, np.ones((len(scale), 2))])


@kernel(_nrt=False, inline="always")
def _louder(loudness: float, meters: Floats, channel: int, value: float) -> float:
    """The channel's loudness after this sample."""
    score = min(abs(value - meters[channel, CENTER]) * meters[channel, GAIN], JUMP)
    weight = 1 / WINDOW if abs(value) < LARGEST else 0.0
    return loudness * (1 - weight) + (score * score * weight if weight else 0.0)


@kernel(_nrt=False)
def _rescale(
    meters: Floats, channel: int, value: float, n_taps: int, mobility: Floats, weights: Floats
) -> None:
    """After a jump the weights shrink too: learned from noise, they would swamp the output."""
    score = abs(value - meters[channel, CENTER]) * meters[channel, GAIN]
    shrink, kept = (2 / score, 2 / score) if score > JUMP else (1 / TOO_LOUD, 1.0)
    meters[channel, GAIN] *= shrink
    meters[channel, LOUDNESS] = 1
    n, term = len(meters), 0
    for first in range(-1, n * n_taps):  # -1 stands for the constant, in the linear terms.
        for second in range(max(first, 0), n * n_taps):
            for factor in (first, second):
                if factor >= 0 and factor % n == channel:
                    mobility[term] *= shrink * shrink
                    for output in range(len(weights)):
                        weights[output, term] *= kept
            term += 1


@kernel(_nrt=False, inline="always")
def listen(
    meters: Floats, samples: Floats, start: int, count: int, n_taps: int, mobility: Floats,
    weights: Floats,
) -> int:  # fmt: skip
    """Rescale for the row `start` if need be, and return how many of `count` rows that serves."""
    for channel in range(len(meters)):
        value = samples[start, channel]
        if _louder(meters[channel, LOUDNESS], meters, channel, value) > TOO_LOUD**2:
            _rescale(meters, channel, value, n_taps, mobility, weights)
    channel = 0
    while channel < len(meters):
        loudness, row = meters[channel, LOUDNESS], 0
        while row < count:
            loudness = _louder(loudness, meters, channel, samples[np.uintp(start + row), channel])
            if row and loudness > TOO_LOUD**2:
                break
            row += 1
        meters[channel, NEXT] = loudness
        channel, count = (channel + 1, count) if row == count else (0, row)
    for channel in range(len(meters)):
        meters[channel, LOUDNESS] = meters[channel, NEXT]
    return count
