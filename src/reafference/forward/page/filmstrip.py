"""Frames as pictures: where each sensor lies, and rows of frames side by side."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import NDArray

from reafference.forward.frames import typical_rows, unit_series
from reafference.numerics.arrays import Floats, Ints
from reafference.report.page import plot_style

RASTER = 64
N_LINKS, MOST_LANDMARKS = 8, 600

TOP_SURPRISE = 1.5
Colours = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class SensorMap:
    """Where each sensor lies, (pixels, 2), and which one each point of a picture shows, or -1.

    Frames that are pictures already need no `raster`.
    """

    positions: Floats
    raster: Ints | None
    note: str = ""

    @classmethod
    def of(cls, frames: NDArray[Any], positions: Floats | None = None) -> "SensorMap":
        """The `positions` given, or an image's grid, or a row, or a layout learned from frames."""
        if positions is not None:
            return cls(positions, _raster(positions))
        if frames.ndim > 2:
            return cls(np.indices(frames.shape[1:3], float).reshape(2, -1)[::-1].T, None)
        n_pixels = frames[0].size
        if n_pixels <= 2 * N_LINKS or _is_row(frames):
            raster = np.arange(n_pixels).reshape(-1, frames.shape[-1])
            return cls(np.indices(raster.shape, float).reshape(2, -1)[::-1].T, raster)
        positions = _learned_positions(frames)
        note = (
            "The frames are flat, so the pictures put sensors that correlate side by side. "
            "An array named positions in the .npz gives their true places."
        )
        return cls(positions, _raster(positions), note)

    def pictures(self, frames: NDArray[Any]) -> Floats:
        """Shape (frames, height, width), with NaN where there is no sensor."""
        if self.raster is None:
            return frames
        return np.where(self.raster < 0, np.nan, frames.reshape(len(frames), -1)[:, self.raster])


def _raster(positions: Floats) -> Ints:
    from scipy.spatial import KDTree

    tree, span = KDTree(positions), np.ptp(positions, axis=0).max() or 1
    gaps = tree.query(positions, 2)[0][:, 1]
    reach = np.clip(1.2 * np.quantile(gaps.clip(max=span), 0.9), span / 20, span / 2)
    low, high = positions.min(axis=0) - reach / 2, positions.max(axis=0) + reach / 2
    step = (high - low).max() / RASTER
    points = np.stack(np.meshgrid(*map(np.arange, low + step / 2, high, [step] * 2)), axis=-1)
    distance, nearest = tree.query(points)
    return np.where(distance <= reach, nearest, -1)


def _is_row(frames: NDArray[Any]) -> bool:
    """Whether sensors correlate most with those next in order, as a range finder's beams do."""
    series = unit_series(typical_rows(frames.reshape(len(frames), -1), 400))
    probes = np.linspace(0, len(series) - 1, 50).astype(int)
    closest = np.argsort(-series[probes] @ series.T, axis=1)[:, :5]
    return bool(np.median(np.abs(closest - probes[:, None]).max(axis=1)) <= 4)


def _learned_positions(frames: NDArray[Any]) -> Floats:
    from sklearn.manifold import Isomap

    series = unit_series(typical_rows(frames.reshape(len(frames), -1), 400))
    landmarks = np.random.default_rng(0).permutation(series)[:MOST_LANDMARKS]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Isomap joins unconnected parts itself, and says so.
        isomap = Isomap(n_neighbors=N_LINKS, eigen_solver="dense").fit(landmarks)
        return np.nan_to_num(isomap.transform(series))


def shades(pictures: NDArray[Any]) -> tuple[float, float]:
    """The values to show as black and white."""
    low, high = np.nanpercentile(
        pictures.ravel()[:: pictures.size // 5000 | 1].astype(float), [0.2, 99.8]
    )
    return float(low), float(high)


def as_colours(picture: NDArray[Any], low: float, high: float) -> Colours:
    """RGB bytes of a grey or colour picture. NaN, where there is no sensor, is white."""
    levels = np.atleast_3d(picture)[..., :3].astype(np.float32)
    levels = np.nan_to_num((levels - low) * (255 / (high - low or 1)), nan=255).clip(0, 255)
    return levels.astype(np.uint8).repeat(3 // levels.shape[2], axis=2)


def surprise_colours(picture: Floats, top: float = TOP_SURPRISE) -> Colours:
    colours = colormaps["inferno"].with_extremes(bad="white")
    return colours(picture / top, bytes=True)[..., :3]


@plot_style()
def filmstrip(
    sensor_map: SensorMap,
    frames: dict[str, NDArray[Any]],
    titles: list[str],
    surprise: Floats | None = None,
    errors: dict[str, Floats] | None = None,
) -> Figure:
    """A row for each entry of `frames`, on one scale; then `surprise`, or `errors` on one scale."""
    low, high = shades(next(iter(frames.values())))
    rows = {
        name: [as_colours(picture, low, high) for picture in sensor_map.pictures(values)]
        for name, values in frames.items()
    }
    if surprise is not None:
        rows["Surprise"] = list(map(surprise_colours, sensor_map.pictures(surprise)))
    for name, sizes in (errors or {}).items():
        top = (high - low) / 3 or 1
        rows[name] = [surprise_colours(picture, top) for picture in sensor_map.pictures(sizes)]
    height, width = next(iter(rows.values()))[0].shape[:2]
    n_rows, n_columns = len(rows), len(titles)
    cell_width = min(8.8 / n_columns, 2.2)
    cell_height = float(np.clip(cell_width * height / width, 0.3, 1.8))
    inches = 0.3 + n_rows * cell_height
    figure = Figure(figsize=(10, inches))
    for row, (name, pictures) in enumerate(rows.items()):
        bottom = (n_rows - 1 - row) * cell_height / inches
        box = 0.12, bottom, cell_width * n_columns / 10, 0.95 * cell_height / inches
        axes = figure.add_axes(box)
        for column, picture in enumerate(pictures):
            axes.imshow(picture, extent=(column, column + 0.95, 1, 0), aspect="auto")
            if row == 0:
                axes.text(column, -0.06, titles[column], fontsize=8)
        axes.text(-0.05, 0.5, name, ha="right", va="center")
        axes.set(xlim=(0, n_columns), ylim=(1, 0))
        axes.set_axis_off()
    return figure
