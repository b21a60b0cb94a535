"""Training the small network: least squares, by Adam with weight decay, in single precision."""

from itertools import pairwise

import numpy as np

from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.jit import kernel

HIDDEN = (64, 32)
BATCH, STEP_SIZE, DECAY, WARMING_SHARE = 256, 4e-3, 0.05, 0.1

Layers = tuple[Floats, ...]


def train(
    features: Floats,
    targets: Floats,
    weights: Floats,
    n_steps: int,
    start: Layers | None = None,
    seed: int = 0,
) -> Layers:
    """The layers of a `Network` for `features` (rows, n) of size about 1, afresh or from `start`.

    Rows are drawn in proportion to their `weights`, so that those of weight 0 are left out.
    """
    rng = np.random.default_rng(seed)
    learner = _Learner(start or _random_layers(features.shape[1], rng))
    progress = (np.arange(n_steps) + 0.5) / n_steps
    sizes = STEP_SIZE * np.minimum(progress / WARMING_SHARE, (1 - progress) / (1 - WARMING_SHARE))
    for step, batch in enumerate(_draw(weights, n_steps, rng)):
        learner.step(features.take(batch, axis=0), targets.take(batch), sizes[step], step)
    return learner.layers


def predict(layers: Layers, features: Floats) -> Floats:
    """The network's output for each row."""
    starts = range(0, max(len(features), 1), 1024)
    return np.concatenate([_forward(layers, features[t : t + 1024])[-1][:, 0] for t in starts])


class _Learner:
    def __init__(self, start: Layers) -> None:
        self.flat = np.concatenate([layer.ravel() for layer in start], dtype=np.float32)
        self.gradient, self.momentum, self.power = np.zeros((3, len(self.flat)), np.float32)
        self.layers, self.gradients = (_views(flat, start) for flat in (self.flat, self.gradient))
        self.ones = np.ones(BATCH, np.float32)

    def step(self, features: Floats, targets: Floats, size: float, count: int) -> None:
        *inputs, errors = _forward(self.layers, features)
        errors -= targets[:, None]
        for k in reversed(range(len(inputs))):
            np.matmul(self.ones, errors, out=self.gradients[k][0])
            np.matmul(inputs[k].T, errors, out=self.gradients[k][1:])
            if k:
                errors = np.dot(errors, self.layers[k][1:].T)
                _gate(errors, inputs[k])
        _adam(self.flat, self.gradient, self.momentum, self.power, size, count)


def _forward(layers: Layers, features: Floats) -> list[Floats]:
    """The input of each layer, and the output of the last."""
    values = [features]
    for layer in layers:
        values.append(values[-1] @ layer[1:])
        _add_bias(values[-1], layer[0], -np.inf if layer is layers[-1] else 0.0)
    return values


def _random_layers(n_features: int, rng: np.random.Generator) -> Layers:
    shapes = pairwise([n_features, *HIDDEN, 1])
    return tuple(np.vstack([np.zeros(n), rng.normal(0, m**-0.5, (m, n))]) for m, n in shapes)


def _views(flat: Floats, like: Layers) -> Layers:
    parts = np.split(flat, np.cumsum([layer.size for layer in like])[:-1])
    return tuple(part.reshape(layer.shape) for part, layer in zip(parts, like, strict=True))


def _draw(chances: Floats, n_batches: int, rng: np.random.Generator) -> Ints:
    """Systematic sampling: each row comes as often as its chance says, to within one."""
    ends = np.cumsum(chances)
    ends = (ends / ends[-1] * (n_batches * BATCH) + 0.5).astype(np.int64)
    rows = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
    return rng.permutation(rows).reshape(n_batches, BATCH)


@kernel(_nrt=False, fastmath={"nnan", "nsz"})
def _add_bias(values: Floats, bias: Floats, floor: float) -> None:
    least = np.float32(floor)
    for row in range(len(values)):
        for k in range(len(bias)):
            values[row, k] = max(values[row, k] + bias[k], least)


@kernel(_nrt=False)
def _gate(errors: Floats, rectified: Floats) -> None:
    flat, gates = errors.flat, rectified.flat
    for k in range(errors.size):
        flat[k] *= np.float32(gates[k] > 0)


@kernel(_nrt=False, fastmath=True)
def _adam(
    weights: Floats, gradient: Floats, momentum: Floats, power: Floats, size: float, count: int
) -> None:
    quick, slow = np.float32(0.1), np.float32(max(0.01, 1 / (count + 1)))
    step, kept, tiny = np.float32(size), np.float32(1 - size * DECAY), np.float32(1e-12)
    for k in range(len(weights)):
        # With `tiny`, a dead unit's averages never become subnormal, which is slow.
        momentum[k] += quick * (gradient[k] + tiny * tiny - momentum[k])
        power[k] += slow * (gradient[k] * gradient[k] + tiny - power[k])
        weights[k] = weights[k] * kept - step * momentum[k] / np.sqrt(power[k])
