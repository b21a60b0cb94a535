"""The formats that are read, and those that are only known by name."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from reafference.errors import InputError
from reafference.logs.formats import ardupilot, arrays, packed, parquet, ros, ulog, wpilog
from reafference.logs.table import RawTable, Wanted
from reafference.logs.text.read import read_text

Reader = Callable[[Path, Wanted], list[RawTable]]


class Format(NamedTuple):
    """A file is of the first format that it begins like, or else of the one that it ends like."""

    read: Reader
    endings: tuple[str, ...] = ()
    beginnings: tuple[bytes, ...] = ()


def _single(read: Callable[[Path], RawTable]) -> Reader:
    return lambda path, _: [read(path)]


def _text(path: Path, wanted: Wanted) -> list[RawTable]:
    return ardupilot.read_text(path, wanted) if ardupilot.is_text(path) else [read_text(path)]


def _compressed(path: Path, wanted: Wanted) -> list[RawTable]:
    with packed.unpacked_copy(path) as inner:
        if (known := format_of(inner)) is COMPRESSED:
            raise InputError("It is compressed twice. Unpack it first.")
        return known.read(inner, wanted)


def _unread(name: str, cure: str) -> Reader:
    def refuse(path: Path, wanted: Wanted) -> list[RawTable]:
        raise InputError(f"It is {name}, which is not read. {cure}")

    return refuse


TEXT = Format(_text, (".csv", ".tsv", ".txt", ".dat", ".log", ".jsonl", ".ndjson", ".lvm"))
PARQUET = Format(_single(parquet.read_parquet), (".parquet", ".pq"), (b"PAR1",))
BAG = Format(ros.read_bag, (".bag", ".mcap", ".db3"), (ros.ROS1_MAGIC, ros.MCAP_MAGIC))
ARDUPILOT = Format(ardupilot.read_binary, (".bin",), (b"\xa3\x95\x80",))
WORKBOOK = Format(_single(packed.read_workbook), (".xlsx", ".xlsm", ".xls", ".ods"))
JSON = Format(_single(packed.read_json), (".json",), (b"[{", b"[\n", b"[\r", b"{\n", b"{\r"))
COMPRESSED = Format(_compressed, (".gz", ".bz2", ".xz"), tuple(packed.UNPACKERS))
FORMATS = (
    TEXT,
    PARQUET,
    BAG,
    ARDUPILOT,
    WORKBOOK,
    JSON,
    COMPRESSED,
    Format(_single(arrays.read_npy), (".npy",), (b"\x93NUMPY",)),
    Format(_single(arrays.read_npz), (".npz",)),
    Format(_single(arrays.read_mat), (".mat",), (b"MATLAB 5", b"MATLAB 7")),
    Format(_single(arrays.read_hdf5), (".h5", ".hdf5", ".hdf"), (b"\x89HDF",)),
    Format(ulog.read_ulog, (".ulg",), (b"ULog\x01",)),
    Format(wpilog.read_wpilog, (".wpilog",), (b"WPILOG",)),
)
_UNREAD = tuple(
    Format(_unread(name, cure), tuple(endings.split()), beginnings)
    for name, cure, endings, beginnings in (
        ("an archive", "Unpack it first.", ".zip .7z .tar .tgz .zst .zstd .lz4 .rar", ()),
        (
            "a Betaflight, INAV or Cleanflight blackbox log",
            "Export it as CSV with blackbox_decode or the Blackbox Explorer.",
            ".bbl .bfl",
            (b"H Product:Blackbox",),
        ),
        (
            "the YAML that a ROS topic's echo prints",
            "Give the bag, or echo with -p (ROS 1) or --csv (ROS 2).",
            "",
            (b"header:\n", b"header: \n"),
        ),
        ("a MAVLink telemetry log", "Export it with mavlogdump.py --format csv.", ".tlog", ()),
        ("a CTRE signal log", "Export it as WPILog or MCAP with Tuner X.", ".hoot", ()),
        ("a LabVIEW TDMS file", "Export it as CSV or HDF5 with npTDMS.", ".tdms", (b"TDSm",)),
        ("an ASAM MDF file", "Export it as CSV with asammdf.", ".mdf .mf4", (b"MDF     ",)),
        ("a C3D motion capture", "Export it as CSV from the capture software.", ".c3d", ()),
        ("an Xsens binary log", "Export it as text with MT Manager.", ".mtb", ()),
        ("an Arrow file", "Save it as Parquet.", ".feather .arrow", (b"ARROW1",)),
        ("a pickle", "Loading one can run code. Save it with numpy.savez.", ".pkl .pickle", ()),
        ("an SQLite database", "Export its table as CSV.", ".db .sqlite .sqlite3", ()),
    )
)
ENDINGS = tuple(ending for known in FORMATS for ending in known.endings)
TABLE_ENDINGS = (*TEXT.endings, *PARQUET.endings)


def is_bag_folder(path: Path) -> bool:
    return (path / "metadata.yaml").is_file()


def format_of(path: Path) -> Format:
    if is_bag_folder(path):
        return BAG
    if path.is_dir():
        raise InputError("It is a folder, and no ROS 2 bag: that has a metadata.yaml. Name a file.")
    if not path.is_file():
        raise InputError("It is no regular file." if path.exists() else "There is no such file.")
    with path.open("rb") as file:
        if not (start := file.read(32)):
            raise InputError("The file is empty.")
    known, ending = (*FORMATS, *_UNREAD), path.suffix.lower()
    by_beginning = (one for one in known if start.startswith(one.beginnings))
    by_ending = (one for one in known if ending in one.endings and one is not ARDUPILOT)
    return next(by_beginning, None) or next(by_ending, TEXT)


def read_tables(path: Path, wanted: Wanted) -> list[RawTable]:
    """The file's one table, or the topics that hold the `wanted` channels."""
    return format_of(path).read(path, wanted)
