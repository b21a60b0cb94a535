import numpy as np
import pytest
from scipy import signal

from reafference.numerics.lowpass import biquad, butterworth, hindsight, hindsight_gain

NOISE = np.random.default_rng(0).normal(size=(3000, 2))


@pytest.mark.parametrize("order", [1, 2])
def test_biquad_is_scipys_butterworth(order):
    ours = NOISE[:, 0] - NOISE[0, 0]
    expected = signal.lfilter(*signal.butter(order, 3, fs=100), ours)
    biquad(ours, butterworth(100 / 3, order), False)
    np.testing.assert_allclose(ours, expected, atol=1e-12)


def test_hindsight_is_scipys_filtfilt():
    b, a = signal.butter(2, 3, fs=100)
    expected = signal.filtfilt(b, a, NOISE, axis=0, padtype="even", padlen=100)
    np.testing.assert_allclose(hindsight(NOISE, 100 / 3), expected, atol=1e-6)
    frequencies, response = signal.freqz(b, a)
    np.testing.assert_allclose(hindsight_gain(frequencies, 100 / 3), abs(response) ** 2, atol=1e-12)
