"""Learning one layer after another, in two passes over the frames for each."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np

from reafference.numerics.arrays import Bools, Floats, for_kernel
from reafference.numerics.moments import Moments
from reafference.numerics.parallel import ordered_map
from reafference.numerics.polynomial import take_differences, transpose_into
from reafference.numerics.products import add_products, mirrored, signal_buffer
from reafference.numerics.simd import LANES, aligned_zeros, padded
from reafference.sfa.hierarchy.grid import FieldGrid
from reafference.sfa.hierarchy.kernel import project, tiled
from reafference.sfa.hierarchy.model import (
    Hierarchy,
    Layer,
    map_shape,
    piece_length,
    read_frames,
    require_finite_frames,
    run_layers,
)
from reafference.sfa.statistics import SlownessStatistics, rough_median, sorted_sample

_BLOCK_VALUES = 2**22
# Frames are read where they lie. Maps are copies that wait in memory, so a block has fewer.
_BLOCK_FRAMES, _BLOCK_MAPS = 256, 128
MAX_KEPT_BYTES = 2**29


class LayerPlan(NamedTuple):
    """The top node has no `field` or `stride`: it takes all that is left."""

    field: tuple[int, int] | None
    stride: tuple[int, int] | None
    n_linear: int
    n_components: int

    def grid(self, shape: tuple[int, int, int]) -> FieldGrid:
        return FieldGrid(shape, self.field or shape[:2], self.stride or (1, 1))


@dataclass(frozen=True, eq=False)
class _FrameBlock:
    """Consecutive `frames`, which `layers` turn into the maps that the next layer takes.

    The block answers for the last ``len(joined)`` of them. `joined` says which follow a frame of
    their own recording, and `position` is the number of ``frames[0]``.
    """

    frames: Floats
    layers: tuple[Layer, ...]
    joined: Bools
    position: int

    @property
    def start(self) -> int:
        return len(self.frames) - len(self.joined)

    def maps(self) -> Floats:
        return run_layers(self.layers, self.frames, self.position) if self.layers else self.frames


@dataclass(frozen=True, eq=False)
class _Source:
    """Frames, or maps that were kept, and the layers that they have yet to pass."""

    read: Callable[[int, int], Floats]
    layers: tuple[Layer, ...]
    joined: Bools

    def blocks(self, grid: FieldGrid, n_frames: int) -> Iterator[_FrameBlock]:
        # A wide field needs many frames in a block, or merging its matrices would take most time.
        wanted = max(n_frames, grid.field_size // grid.n_fields)
        widest = (self.layers[0].grid if self.layers else grid).map_size
        length = padded(max(min(wanted, _BLOCK_VALUES // widest), 4 * LANES))
        for start in range(0, len(self.joined), length):
            joined, first = self.joined[start : start + length], max(start - 1, 0)
            yield _FrameBlock(self.read(first, start + len(joined)), self.layers, joined, first)


class Learned(NamedTuple):
    """The model, its features' Δ, and the mean and standard deviation of a field's pixels."""

    model: Hierarchy
    delta: Floats
    field_mean: Floats
    field_std: Floats


def learn_hierarchy(
    frames: Floats,
    joined: Bools,
    plans: list[LayerPlan],
    clip: float | None,
    ridge: float,
    n_jobs: int | None,
) -> Learned:
    """Learn the layers of `plans` from the frame up.

    Maps of moderate size are kept in a temporary file, so that lower layers need not run again in
    every pass. Larger ones are worked out again. Either way, memory does not grow with the frames.
    """
    source, shape = _Source(partial(read_frames, frames), (), joined), map_shape(frames.shape[1:])
    center = typical = _typical(frames, shape[2])
    layers: list[Layer] = []
    with ExitStack() as files:
        for plan in plans:
            grid, length = plan.grid(shape), _BLOCK_MAPS if layers else _BLOCK_FRAMES
            keep = bool(layers) and 8 * len(frames) * grid.map_size <= MAX_KEPT_BYTES
            file = files.enter_context(TemporaryFile()) if keep else None
            linear_pass = partial(_linear_pass, grid, center, keep)
            results = ordered_map(linear_pass, source.blocks(grid, length), n_jobs)
            fields = reduce(add, map(partial(_keep, file), results))
            if file:
                source = _Source(partial(_read_kept, file, grid.map_size), (), joined)
            _, weights, _ = fields.solve(plan.n_linear, grid.field_size, at_most=True, ridge=ridge)
            mean = fields.terms.mean + np.resize(center, grid.field_size)
            linear = np.vstack([-mean @ weights, weights])
            if not layers:
                pixels = mean, fields.terms.std

            quadratic_pass = partial(_quadratic_pass, grid, linear)
            expanded = reduce(add, ordered_map(quadratic_pass, source.blocks(grid, length), n_jobs))
            delta, weights, _ = expanded.solve(
                plan.n_components, linear.shape[1], at_most=plan is not plans[-1], ridge=ridge
            )
            quadratic = np.vstack([-expanded.terms.mean @ weights, weights])
            layers.append(Layer(grid, linear, quadratic, clip))
            source = _Source(source.read, (*source.layers, layers[-1]), joined)
            shape = layers[-1].output_shape
            center = np.zeros(shape[2])
    return Learned(Hierarchy(tuple(layers), typical), delta, *pixels)


def _typical(frames: Floats, n_channels: int) -> Floats:
    middle = len(frames) // 2
    frame = read_frames(frames, middle, middle + 1)
    require_finite_frames(frame, middle)
    return rough_median(sorted_sample(frame.reshape(-1, n_channels)))


def _keep(file: IO[bytes] | None, result: tuple[SlownessStatistics, Floats]) -> SlownessStatistics:
    statistics, maps = result
    if file:
        file.write(maps.data)
    return statistics


def _read_kept(file: IO[bytes], size: int, start: int, stop: int) -> Floats:
    file.seek(8 * size * start)
    return np.fromfile(file, count=size * (stop - start)).reshape(-1, size)


@np.errstate(invalid="ignore", over="ignore")
def _linear_pass(
    grid: FieldGrid, center: Floats, keep: bool, block: _FrameBlock
) -> tuple[SlownessStatistics, Floats]:
    """The fields' statistics, and the maps if they are to be kept.

    Each strip of fields is turned into one signal a pixel, which overlapping fields share.
    """
    maps, length = block.maps(), len(block.joined)
    _, width, n_channels = grid.map_shape
    strip_size = grid.field[0] * width * n_channels
    signals, centers = signal_buffer(1 + strip_size, LANES + length), np.resize(center, strip_size)
    signals[0] = 1
    # For each field of a strip: where the constant and its pixels begin in `flat`.
    rows = 1 + grid.starts(1)[:, None] * n_channels + grid.offsets
    fields, flat = np.pad(rows, ((0, 0), (1, 0))) * signals.shape[1], signals.ravel()
    order = np.arange(1 + grid.field_size)
    products, changes = np.zeros((len(order),) * 2), np.zeros((grid.field_size,) * 2)
    for top in grid.starts(0) * width * n_channels:
        strip = for_kernel(maps[:, top : top + strip_size])
        transpose_into(strip, centers, 0, len(strip), signals, LANES - block.start)
        for field in fields + LANES:
            add_products(flat, field, field, order, length, products)
        take_differences(signals, LANES, LANES - 1, length)
        signals[1:, np.flatnonzero(~block.joined)] = 0
        for field in fields:
            add_products(flat, field[1:], field[1:], order, length, changes)
    if not np.isfinite(products[0]).all():
        require_finite_frames(maps, block.position)
    terms = Moments.from_products(mirrored(products))
    n_changes = grid.n_fields * int(block.joined.sum())
    statistics = SlownessStatistics.unweighted(terms, mirrored(changes), n_changes)
    return statistics, maps[block.start :] if keep else np.empty(0)


def _quadratic_pass(grid: FieldGrid, linear: Floats, block: _FrameBlock) -> SlownessStatistics:
    """Rows are the fields of one frame after another, so a field's past is `n_fields` back."""
    maps, weights, lag = block.maps(), tiled(linear), grid.n_fields
    hidden, length = aligned_zeros(len(maps) * lag, weights.shape[1]), piece_length(grid)
    corners = grid.corners_in(length)
    for start in range(0, len(maps), length):
        piece = for_kernel(maps[start : start + length])
        rows = corners[: len(piece) * lag]
        project(piece.ravel(), rows, grid.offsets, weights, np.inf, hidden[start * lag :])
    return SlownessStatistics.of_polynomial(
        for_kernel(hidden[:, : linear.shape[1]]),
        start=block.start * lag,
        center=np.zeros(linear.shape[1]),
        degree=2,
        lag=lag,
        paired=np.pad(block.joined, (block.start, 0)).repeat(lag),
    )
