"""LeRobot datasets: version 2 has files for each episode, and version 3 joins episodes in files."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from reafference.errors import InputError
from reafference.forward.frames import Frame, LazyFrames, joined
from reafference.forward.pairing.footage import Footage
from reafference.logs.table import parsing
from reafference.logs.video.media import read_image, video_frames
from reafference.logs.video.options import ReadOptions, choose_camera, choose_names
from reafference.numerics.arrays import Ints

KEYS = ["episode_index", "frame_index", "timestamp"]


def is_lerobot(folder: Path) -> bool:
    return (folder / "meta/info.json").is_file()


def read_lerobot(folder: Path, options: ReadOptions) -> Footage:
    """The episodes that are there, which in a part of a dataset are fewer than it lists."""
    with parsing("LeRobot dataset"):
        info = json.loads((folder / "meta/info.json").read_bytes())
        features = info["features"]
        cameras = [key for key, one in features.items() if one["dtype"] in ("video", "image")]
        camera, notes = choose_camera(cameras, options.camera)
        sources = _command_sources(features)
        actions = [name for name, (key, _) in sources.items() if key.split(".")[0] == "action"]
        if not (options.channels or actions):
            raise InputError(f"It has no action. Name --channels among {', '.join(sources)}.")
        names = _chosen(sources, options.channels) if options.channels else actions
        keys = {sources[name][0] for name in names}
        tables, parts = zip(*_episodes(folder, info, camera, keys, options.episodes), strict=True)
        whole = pl.concat(tables, how="diagonal_relaxed")
        values = {
            key: np.array(whole[key].to_list(), float).reshape(len(whole), -1) for key in keys
        }
        columns = [values[key][:, place] for key, place in map(sources.__getitem__, names)]
    return Footage(
        joined(parts),
        np.column_stack(columns),
        whole["frame_index"].to_numpy() / (options.fps or info["fps"]),
        groups=whole["episode_index"].to_numpy(),
        episodes=whole["episode_index"].to_numpy(),
        camera_name=camera,
        command_names=tuple(names),
        in_seconds=True,
        notes=notes,
    )


def _command_sources(features: dict[str, Any]) -> dict[str, tuple[str, int]]:
    """For each number that a row holds, by a name such as action.elbow, its feature and place."""
    sources = {}
    for key, feature in features.items():
        if key not in KEYS and feature["dtype"].startswith(("float", "int", "uint")):
            count, given = int(np.prod(feature["shape"])), feature.get("names") or []
            # Names are a list, a list in a list, or a list under a heading such as "motors".
            lists = list(given.values()) if isinstance(given, dict) else given
            flat = [name for one in lists for name in (one if isinstance(one, list) else [one])]
            for place, name in enumerate(flat if len(set(flat)) == count else range(count)):
                sources[f"{key}.{name}" if count > 1 else key] = key, place
    return sources


def _chosen(sources: dict[str, tuple[str, int]], wanted: Sequence[str]) -> list[str]:
    """A feature's name stands for all its parts, and an action's part may go without it."""
    keys = {key for key, _ in sources.values()} - set(sources)
    full = [f"{one}.*" if one in keys else one for one in wanted]
    full = [f"action.{one}" if f"action.{one}" in sources else one for one in full]
    return choose_names(list(sources), full, "It")


def _episodes(
    folder: Path, info: dict[str, Any], camera: str, keys: set[str], wanted: Sequence[int] | None
) -> list[tuple[pl.DataFrame, LazyFrames]]:
    """The rows and the frames of each. A frame is found by its time, as LeRobot finds it."""
    # Version 3 lists the chunk and the file of each episode's video, and its start there.
    listed = [f"videos/{camera}/{part}" for part in ("chunk_index", "file_index", "from_timestamp")]
    is_video, episodes = info["features"][camera]["dtype"] == "video", {}
    places = {
        number: place
        for path in (folder.glob("meta/episodes/**/*.parquet") if is_video else ())
        for number, *place in pl.scan_parquet(path).select(KEYS[0], *listed).collect().rows()
    }
    for path in sorted(folder.glob("data/**/*.parquet")):
        table = pl.read_parquet(path, columns=[*KEYS, *keys]).with_row_index("row").sort(KEYS)
        for (number,), rows in table.group_by(KEYS[0], maintain_order=True):
            if wanted and number not in wanted:
                continue
            if not is_video:
                episodes[number] = rows, _embedded(path, camera, rows["row"].to_numpy())
                continue
            chunk, file, start = places.get(number, (number // info.get("chunks_size", 1000), 0, 0))
            numbers = {"episode_chunk": chunk, "chunk_index": chunk, "file_index": file}
            name = info["video_path"].format(video_key=camera, episode_index=number, **numbers)
            if (folder / name).is_file():
                seconds = start + rows["timestamp"].to_numpy().astype(float)
                episodes[number] = rows, video_frames(folder / name, seconds, 1 / info["fps"])
    if missing := set(wanted or ()) - set(episodes):
        raise InputError(f"It has no episode {min(missing)} with the video of {camera}.")
    if not episodes:
        raise InputError(f"It holds no episode with both its data and the video of {camera}.")
    return list(episodes.values())


def _embedded(path: Path, camera: str, rows: Ints) -> LazyFrames:
    """Images that these `rows` of the table hold as encoded bytes."""

    def read(own: Ints, shape: tuple[int, ...] | None = None) -> Iterator[Frame]:
        first, last = int(rows[own].min()), int(rows[own].max())
        cells = pl.scan_parquet(path).select(camera)[first : last + 1].collect()[camera]
        for row in rows[own].tolist():
            yield read_image(cells[row - first]["bytes"], f"row {row} of {path}", shape)

    shape = next(read(np.array([0]))).shape
    return LazyFrames((len(rows), *shape), lambda own: read(own, shape))
