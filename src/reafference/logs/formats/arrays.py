"""Files of arrays: NumPy, MATLAB and HDF5."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import polars as pl
from numpy.typing import NDArray

from reafference.errors import InputError, import_extra
from reafference.logs.clock.units import is_about_time
from reafference.logs.limits import check_size
from reafference.logs.table import RawTable, parsing
from reafference.logs.text.header import UNIT
from reafference.wording import listed

# From the surest to the vaguest: a `freq` may be the movement's.
_RATE_NAMES = (r"sampl\w*(rate|freq\w*)|fs|srate", r"rate|hz|fps", r"dt", r"freq\w*")
_TRIAL = "trial|episode|demo|run|session"


def read_npy(path: Path) -> RawTable:
    with parsing("NumPy file"):
        with path.open("rb") as file:
            if b"'|O'" in file.readline(4096):
                raise InputError("It holds pickled objects, which are not read. Save plain arrays.")
        return table_of({"": np.lib.format.open_memmap(path, "r")})


def read_npz(path: Path) -> RawTable:
    with parsing("NumPy archive"), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        members = ZipFile(file)
        # Before unpacking: as many bytes as rows of ten float64.
        check_size(sum(member.file_size for member in members.infolist()) // 80, 10)
        pickled = [m[:-4] for m in members.namelist() if b"'|O'" in members.open(m).readline(4096)]
        if pickled and len(pickled) == len(archive):
            raise InputError("It holds pickled objects, which are not read. Save plain arrays.")
        table = table_of({name: archive[name] for name in archive if name not in pickled})
    if pickled:
        table.notes.append(f"Left out pickled objects: {listed(pickled)}.")
    return table


def read_mat(path: Path) -> RawTable:
    from scipy.io import loadmat
    from scipy.io.matlab import matfile_version

    with parsing("MATLAB file"), path.open("rb") as file:
        if matfile_version(file)[0] == 2:
            variables = import_extra("pymatreader", "hdf5").read_mat(path)
        else:
            variables = loadmat(file, simplify_cells=True)
        plain = {n: v for n, v in variables.items() if n != "None" and not n.startswith("__")}
        if "None" in variables or "__function_workspace__" in variables:
            with suppress(InputError):
                return table_of(plain)
            raise InputError("It holds MATLAB objects, such as tables. Save arrays, or writetable.")
        return table_of(plain)


def read_hdf5(path: Path) -> RawTable:
    h5py = import_extra("h5py", "hdf5")
    with parsing("HDF5 file"), h5py.File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        items = {name: file[name] for name in names}
        if any("pandas_type" in item.attrs for item in items.values()):
            raise InputError("It is a pandas store, which is not read. Save it with to_parquet.")
        # Arrays of more dimensions are images.
        sets = {n: x for n, x in items.items() if isinstance(x, h5py.Dataset) and x.ndim <= 2}
        check_size(sum(x.size or 0 for x in sets.values()) // 10, 10)
        attributes = {
            f"{name}.{key}".lstrip("."): value
            for name, item in [("", file), *items.items()]
            for key, value in item.attrs.items()
            if np.ndim(value) == 0 or np.asarray(value).dtype.kind in "OSU"
        }
        return table_of(attributes | {name: x[()] for name, x in sets.items()})


def table_of(variables: Mapping[str, object]) -> RawTable:
    """Arrays of one length, side by side, or several like trials one after another."""
    arrays = dict(_leaves("", variables))
    trials: dict[str, dict[str, NDArray]] = {}
    for name, array in arrays.items():
        match = re.fullmatch(r"(.*?\d+\]?)[./](.*)", name)
        if match := match or re.fullmatch(rf"(?i)(.*\[\d+\]|.*(?:{_TRIAL})\D*\d+)()", name):
            trials.setdefault(match[1], {})[match[2]] = array
    sizes = {max(max(a.shape, default=0) for a in trial.values()) for trial in trials.values()}
    stems = {re.sub(r"\d+\]?$", "", name) for name in trials}
    # Numbered sensors have one length; trials have not, or are called so.
    called = any(re.search(f"(?i){_TRIAL}", stem) for stem in stems)
    forms = {
        tuple((key, a.size // max((1, *a.shape))) for key, a in x.items()) for x in trials.values()
    }
    alike = len(trials) > 1 and len(stems) == len(forms) == 1
    if not (alike and min(sizes) > 16 and (called or len(sizes) > 1)):
        return _side_by_side(arrays)
    first, *rest = tables = [_side_by_side(trial) for trial in trials.values()]
    first.restarts = np.cumsum([table.n_rows for table in tables[:-1]]).tolist()
    frames = [pl.DataFrame(table.columns) for table in (first, *rest)]
    first.columns = pl.concat(frames, how="diagonal_relaxed").to_dict()
    first.stated_rate = first.stated_rate or _stated_rate(arrays)
    return first


def _leaves(name: str, value: object) -> Iterator[tuple[str, NDArray]]:
    """The plain arrays within structs, cells and records, by dotted name."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {key: value[key] for key in value.dtype.names}
    elif isinstance(value, np.ndarray) and value.dtype == object:
        value = value.ravel().tolist()
    if isinstance(value, list) and value and isinstance(value[0], dict | np.ndarray):
        records = [x for x in value if isinstance(x, dict)]
        parts = (
            (part for record in records[:1] for part in record.values()) if records else value[:1]
        )
        if all(np.size(part) <= 16 or isinstance(part, str) for part in parts):  # One a sample.
            value = (
                {key: [x[key] for x in records] for key in records[0]}
                if records
                else np.array(value)
            )
        elif len({str(x.get("label") or "") for x in records} - {""}) == len(value):  # Simulink
            value, name = {x["label"]: x.get("values") for x in records}, ""
        else:
            yield from (x for i, item in enumerate(value) for x in _leaves(f"{name}[{i}]", item))
            return
    if isinstance(value, Mapping):
        for key in value:
            yield from _leaves(f"{name}.{key}" if name else key, value[key])
        return
    with suppress(ValueError):  # Lists of uneven lengths are no table.
        array = np.asarray(value).squeeze()
        if array.dtype.kind == "S":
            array = np.char.decode(array, errors="replace")
        yield name, np.char.strip(array) if array.dtype.kind == "U" else array


def _side_by_side(arrays: Mapping[str, NDArray]) -> RawTable:
    """The arrays of the length that most numbers have. Time runs along each one's longer axis."""
    series = {
        name: array
        for name, array in arrays.items()
        if array.ndim in (1, 2) and array.size and array.dtype.kind in "biufMmU"
    }
    lengths = Counter[int]()
    for array in series.values():
        lengths[max(array.shape)] += array.size * (array.dtype.kind != "U")
    if not any(lengths.values()):
        shapes = listed(f"{name} {a.dtype} {a.shape}".strip() for name, a in arrays.items())
        raise InputError(
            f"It holds no array of shape (rows, channels), only: {shapes or 'nothing'}."
        )
    [(n_rows, _)] = lengths.most_common(1)
    kept = {name: a if len(a) == n_rows else a.T for name, a in series.items() if n_rows in a.shape}
    check_size(n_rows, sum(array.size // n_rows for array in kept.values()))

    texts = [name for name, a in series.items() if a.ndim == 1 and a.dtype.kind == "U"]
    texts = [name for name in texts if "unit" not in name.lower()]
    texts.sort(key=lambda name: not all(map(UNIT.fullmatch, series[name])))
    texts.sort(key=lambda name: bool(re.search(r"(?i)name|col|label|chan|head|field", name)))
    labels = {len(series[name]): series[name].tolist() for name in texts}
    one_matrix = sum(array.ndim == 2 for array in kept.values()) == 1
    names: list[str] = []
    for name, array in kept.items():
        parts = [name]
        if array.ndim == 2:
            parts = [f"{name}[{index}]" if len(kept) > 1 else "" for index in range(array.shape[1])]
            parts = labels.get(len(parts), parts) if one_matrix else parts
        names += parts
    columns = (_series(row) for array in kept.values() for row in array.reshape(n_rows, -1).T)
    table = RawTable.of(names, columns)
    if not any(map(is_about_time, kept)) or _stated_rate(arrays, _RATE_NAMES[:-1]):
        table.stated_rate = _stated_rate(arrays)
    if others := [n for n, a in arrays.items() if n not in kept and a.ndim and a.dtype.kind != "U"]:
        table.notes.append(f"Left out arrays that lack {n_rows:,} rows: {listed(others)}.")
    if any(len(series[name]) != n_rows for name in kept):
        table.notes.append("Read each array's longer axis as time.")
    return table


def _stated_rate(
    arrays: Mapping[str, NDArray], names: tuple[str, ...] = _RATE_NAMES
) -> float | None:
    """The rate under the surest name, unless two such names disagree."""
    numbers = {n: float(a) for n, a in arrays.items() if not a.ndim and a.dtype.kind in "iuf"}
    for pattern in names:
        called = re.compile(rf"(?i)(.*[./])?({pattern})(_?hz)?").fullmatch
        most = 1 if pattern == "dt" else np.inf  # A dt of 10 may be in seconds, or in ms.
        if found := {x for name, x in numbers.items() if called(name) and 0 < x < most}:
            return None if len(found) > 1 else 1 / found.pop() if pattern == "dt" else found.pop()
    return None


def _series(column: NDArray) -> pl.Series:
    kinds = {"M": "datetime64[ns]", "m": "timedelta64[ns]", "b": "bool", "U": "str"}
    return pl.Series(np.array(column, kinds.get(column.dtype.kind, "float64")))
