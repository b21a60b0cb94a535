"""DonkeyCar's tubs: a manifest with catalogs of JSON lines, or a JSON file for each record."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from reafference.errors import InputError
from reafference.forward.pairing.footage import Footage
from reafference.logs.table import parsing
from reafference.logs.video.catalog import named_footage
from reafference.logs.video.media import is_image
from reafference.logs.video.options import ReadOptions, choose_camera, choose_names
from reafference.numerics.holes import forward_filled

COMMANDS = ("user/angle", "user/throttle")
# In these modes the autopilot's values drove the car, and not the user's.
PILOTED = {"local_angle": ("angle",), "local": ("angle", "throttle")}


def is_tub(folder: Path) -> bool:
    catalogs = (folder / "manifest.json").is_file() and any(folder.glob("*.catalog"))
    return catalogs or any(folder.glob("record_*.json"))


def read_tub(folder: Path, options: ReadOptions) -> Footage:
    with parsing("DonkeyCar tub"):
        records = [_as_driven(record) for record in _records(folder)]
    if not records:
        raise InputError("It holds no records.")
    fields = {
        key: value for record in records for key, value in record.items() if value is not None
    }
    cameras = [
        key for key, value in fields.items() if isinstance(value, str) and is_image(Path(value))
    ]
    camera, notes = choose_camera(cameras, options.camera)
    records = [record for record in records if record.get(camera)]
    numeric = [key for key, value in fields.items() if isinstance(value, int | float)]
    chosen = choose_names(numeric, options.channels or COMMANDS, "It")
    with parsing("DonkeyCar tub"):
        commands = np.array([[record.get(key) for key in chosen] for record in records], float)
        stamps = [record.get("_timestamp_ms", record.get("milliseconds")) for record in records]
        times = np.array(stamps, float) / 1000
    breaks = np.diff([record["_index"] for record in records], prepend=0) != 1
    sessions = np.array([str(record.get("_session_id")) for record in records])
    breaks[1:] |= sessions[1:] != sessions[:-1]
    return named_footage(
        [record[camera] for record in records],
        [folder / "images", folder],
        forward_filled(commands),
        times,
        options.fps,
        camera_name=camera if len(cameras) > 1 else None,
        command_names=tuple(chosen),
        notes=notes,
        breaks=breaks,
    )


def _records(folder: Path) -> list[dict[str, Any]]:
    """Those that were not deleted, in order."""
    records, deleted = [], set()
    for path in folder.glob("record_*.json"):
        records.append(json.loads(path.read_bytes()) | {"_index": int(path.stem.split("_")[1])})
    if not records:
        # The manifest's last line describes the catalogs.
        manifest = json.loads((folder / "manifest.json").read_bytes().strip().splitlines()[-1])
        deleted = set(manifest.get("deleted_indexes", ()))
        for path in folder.glob("*.catalog"):
            for line in path.read_bytes().splitlines():
                with suppress(ValueError):  # A car that loses power leaves half a line: a gap.
                    records.append(json.loads(line))
    kept = [record for record in records if record["_index"] not in deleted]
    return sorted(kept, key=lambda record: record["_index"])


def _as_driven(record: dict[str, Any]) -> dict[str, Any]:
    parts = PILOTED.get(record.get("user/mode", ""), ())
    return record | {
        f"user/{part}": record[f"pilot/{part}"] for part in parts if f"pilot/{part}" in record
    }
