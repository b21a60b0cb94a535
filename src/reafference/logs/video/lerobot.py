"""LeRobot datasets: version 2 has files for each episode, and version 3 joins episodes in files."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from reafference.errors import InputError
from reafference.forward.frames import Frame, LazyFrames, frames_at, joined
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
        camera, notes = choose_camera(cameras, options.camera, "It")
        sources = _command_sources(features)
        actions = [name for name, (key, _) in sources.items() if key.split(".")[0] == "action"]
        if not (options.channels or actions):
            raise InputError(f"It has no action. Name --channels among {', '.join(sources)}.")
        names = _chosen(sources, options.channels) if options.channels else actions
        tables, images, videos = [], [], []
        episodes = _episodes(folder, camera) if features[camera]["dtype"] == "video" else {}
        for path in sorted(folder.glob("data/**/*.parquet")):
            table = pl.read_parquet(path, columns=list({*KEYS, *(sources[n][0] for n in names)}))
            wanted = np.arange(len(table))
            if options.episodes:
                wanted = np.flatnonzero(np.isin(table[KEYS[0]], options.episodes))
            if len(wanted) and features[camera]["dtype"] == "image":
                tables.append(table[wanted])
                images.append(_rows_of(_embedded(path, camera, len(table)), wanted))
                continue
            for (number,), rows in table[wanted].sort(KEYS).group_by(KEYS[0], maintain_order=True):
                video, start = _place(info, camera, number, episodes.get(number))
                if (folder / video).is_file():
                    tables.append(rows)
                    seconds = start + rows["timestamp"].to_numpy().astype(float)
                    videos.append((folder / video, np.round(seconds * info["fps"]).astype(int)))
        found = {number for table in tables for number in table[KEYS[0]].unique()}
        if missing := set(options.episodes or ()) - found:
            raise InputError(f"It has no episode {min(missing)} with the video of {camera}.")
        if not tables:
            raise InputError(f"It holds no episode with both its data and the video of {camera}.")
        whole = pl.concat(tables, how="diagonal_relaxed")
        values = {
            key: np.array(whole[key].to_list(), float) for key in {sources[n][0] for n in names}
        }
        columns = [
            values[key].reshape(len(whole), -1)[:, at]
            for key, at in (sources[name] for name in names)
        ]
    return Footage(
        joined(images or _from_videos(videos)),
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


def _episodes(folder: Path, camera: str) -> dict[int, tuple[int, int, float]]:
    """In version 3, the chunk and the file of each episode's video, and its start there."""
    wanted = [f"videos/{camera}/{part}" for part in ("chunk_index", "file_index", "from_timestamp")]
    return {
        number: (chunk, file, start)
        for path in folder.glob("meta/episodes/**/*.parquet")
        for number, chunk, file, start in pl.read_parquet(path, columns=[KEYS[0], *wanted])
        .select(KEYS[0], *wanted)
        .rows()
    }


def _place(
    info: dict[str, Any], camera: str, episode: int, listed: tuple[int, int, float] | None
) -> tuple[str, float]:
    """An episode's video, and the time at which it starts there."""
    chunk, file, start = listed or (episode // info.get("chunks_size", 1000), 0, 0.0)
    numbers = {"episode_chunk": chunk, "chunk_index": chunk, "file_index": file}
    return info["video_path"].format(video_key=camera, episode_index=episode, **numbers), start


def _from_videos(episodes: list[tuple[Path, Ints]]) -> list[LazyFrames]:
    """Episodes that follow each other in one video become one part, which is decoded once."""
    merged: list[tuple[Path, Ints]] = []
    for path, rows in episodes:
        if merged and merged[-1][0] == path and merged[-1][1][-1] < rows[0]:
            rows = np.concatenate([merged.pop()[1], rows])
        merged.append((path, rows))
    return [_rows_of(video_frames(path, int(rows[-1]) + 1), rows) for path, rows in merged]


def _rows_of(video: LazyFrames, rows: Ints) -> LazyFrames:
    return LazyFrames((len(rows), *video.shape[1:]), lambda own: frames_at(video, rows[own]))


def _embedded(path: Path, camera: str, length: int) -> LazyFrames:
    """Images that the table holds as encoded bytes."""

    def read(rows: Ints, shape: tuple[int, ...] | None) -> Iterator[Frame]:
        cells = pl.read_parquet(path, columns=[camera], n_rows=int(rows[-1]) + 1)[camera]
        encoded = cells.struct.field("bytes")
        return (read_image(encoded[int(row)], f"row {row} of {path}", shape) for row in rows)

    shape = next(read(np.array([0]), None)).shape
    return LazyFrames((length, *shape), lambda rows: read(rows, shape))
