"""A small neural network as a stage."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reafference.core.stage import Stage
from reafference.core.volterra.kernel import TILE, multiply
from reafference.core.volterra.stage import in_tiles
from reafference.errors import InputError
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.jit import kernel
from reafference.numerics.simd import MAX_LANES, packed, padded

_CHUNK = 32


@kernel(_nrt=False)
def _run(layout: Ints, weights: Floats, state: Floats, samples: Floats, outputs: Floats) -> None:
    """A row of `layout` is a layer's depth, padded width and offset. The state is two buffers."""
    for start in range(0, len(samples), _CHUNK):
        n_rows, stride = min(_CHUNK, len(samples) - start), samples.shape[1]
        there = len(state) // 2
        here = 0 * there  # A literal would have `multiply` compiled once more.
        for row in range(n_rows):
            for k in range(stride):
                state[np.uintp(row * stride + k)] = samples[start + row, k]
        for layer in range(len(layout)):
            depth, width, offset = layout[layer, 0], layout[layer, 1], layout[layer, 2]
            for k in range(here, here + n_rows * stride * (layer > 0)):
                state[np.uintp(k)] = 0.0 if state[np.uintp(k)] < 0 else state[np.uintp(k)]
            multiply(state, here, n_rows, stride, depth, weights, offset, width, there)
            here, there, stride = there, here, width
        for row in range(n_rows):
            for k in range(outputs.shape[1]):
                outputs[start + row, k] = state[here + row * stride + k]


@dataclass(frozen=True, eq=False)
class Network(Stage, kind="network"):
    """A multilayer perceptron, with a rectifier (ReLU) between one layer and the next.

    A layer has shape (1 + inputs, outputs): the biases, then the weights.

    >>> absolute = Network((np.array([[0.0, 0], [1, -1]]), np.array([[0.0], [1], [1]])))
    >>> absolute.transform(np.array([[-2.0], [3.0]]))
    array([[2.],
           [3.]])
    """

    layers: tuple[Floats, ...]

    kernel = staticmethod(_run)
    template = "network.c.jinja"

    def __post_init__(self) -> None:
        depths = [len(layer) - 1 for layer in self.layers]
        widths = [layer.shape[1:] for layer in self.layers[:-1]]
        if not depths or widths != [(n,) for n in depths[1:]]:
            raise InputError("Each layer of a network must take the outputs of the one before.")

    @property
    def n_inputs(self) -> int:
        return len(self.layers[0]) - 1

    @property
    def n_outputs(self) -> int:
        return self.layers[-1].shape[1]

    @property
    def state_size(self) -> int:
        widest = max(max(layer.shape) for layer in self.layers)
        return 2 * _CHUNK * padded(widest, 2 * MAX_LANES)

    @cached_property
    def constants(self) -> tuple[Ints, Floats]:
        starts, weights = packed([in_tiles(layer) for layer in self.layers])
        shapes = [(len(layer) - 1, padded(layer.shape[1], TILE)) for layer in self.layers]
        return np.c_[shapes, starts].astype(np.int64, order="C"), weights
