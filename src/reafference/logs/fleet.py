"""Many logs as one corpus, of which only a few are in memory at a time."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, compress, groupby
from pathlib import Path

import numpy as np

from reafference.core.corpus import Corpus, Pieces, Rows
from reafference.errors import InputError
from reafference.files import PathLike, is_own
from reafference.logs.clock.grid import needs_resampling
from reafference.logs.formats import registry
from reafference.logs.formats.pieces import pieces_of
from reafference.logs.log_file import ONE_AT_A_TIME, LogFile, Scratch
from reafference.logs.names import find_column, find_columns, no_such_column
from reafference.logs.read import RateNeeded
from reafference.logs.scale import Scale, report_units, unit_factors
from reafference.numerics.parallel import ordered_map
from reafference.wording import counted, gathered, listed

_KEPT_BYTES = 2**24  # Files that are smaller together stay in memory.


@dataclass(frozen=True, eq=False)
class Fleet:
    """Checked logs with the same channels at one `rate`. `notes` say what that took."""

    corpus: Corpus
    rate: float
    paths: tuple[Path, ...]
    notes: tuple[str, ...]

    @property
    def channels(self) -> tuple[str, ...]:
        return self.corpus.channels or ()

    @property
    def description(self) -> str:
        n_rows = self.corpus.n_rows
        source = self.paths[0].name if len(self.paths) == 1 else counted(len(self.paths), "log")
        return (
            f"Read {counted(n_rows, 'row')} ({n_rows / self.rate:,.0f} s) of "
            f"{counted(len(self.channels), 'channel')} at {self.rate:.4g} Hz from {source}."
        )

    def select(self, names: Iterable[str]) -> tuple[str, ...]:
        """The channels that names, patterns and topics mean, in the logs' own spelling."""
        fields = {channel: channel.rpartition("/")[2] for channel in self.channels}
        found = []
        for name in names:
            if not (meant := find_columns(name, self.channels, fields)):
                raise InputError(f"Among the channels in use: {no_such_column([name], fields)}")
            found += meant
        return tuple(dict.fromkeys(found))


@dataclass(frozen=True, eq=False)
class _Checked:
    file: LogFile
    rate: float
    notes: tuple[str, ...]
    scale: Scale
    rows: Rows | None


def open_fleet(
    paths: Iterable[PathLike],
    channels: Sequence[str] | None = None,
    rate: float | None = None,
    *,
    time: str | None = None,
    y: str | Sequence[str] | None = None,
    also: Sequence[str] = (),
    any_scale: bool = False,
    n_jobs: int | None = None,
) -> Fleet:
    """Check every log, and settle their channels and rate.

    Parameters
    ----------
    paths : iterable of path
        Logs, and folders to search for logs.
    channels, rate, time
        As for `read_log`. By default the channels are the sensors that all logs have. Logs at
        other rates are resampled to the rate of most rows.
    y : str or sequence of str, optional
        A column to give the corpus as its `y`, such as a marker of falls, or several, for a `y` of
        shape (rows, columns). Text becomes a number for each word.
    also : sequence of str
        More channels, whatever their role, such as commands on another topic.
    any_scale : bool
        Go on even if the logs seem to be in different units.
    """
    found = find_logs(paths)
    y = y if isinstance(y, str) else tuple(y or ()) or None
    wanted = None if channels is None else tuple(channels)
    files = [LogFile(path.absolute(), wanted, y, time, rate, tuple(also)) for path in found]
    files = [piece for file in files for piece in _in_pieces(file)]
    size = sum(x.stat().st_size for path in found for x in (path, *path.glob("*")) if x.is_file())
    if len(files) > len(found) or (len(found) > 1 and size > _KEPT_BYTES):
        scratch = Scratch()
        files = [replace(file, scratch=scratch) for file in files]
    logs: list[_Checked] = []
    checked = zip(files, ordered_map(_check, files, n_jobs), strict=True)
    for whole, pieces in groupby(checked, lambda pair: replace(pair[0], piece=None)):
        logs += _agreeing([piece for _, piece in pieces]) or [_examine(whole)]

    common, notes = _common_channels(logs)
    rates, weights = zip(*((log.rate, log.file.n_rows) for log in logs), strict=True)
    rate = float(np.quantile(rates, 0.5, weights=weights, method="inverted_cdf"))
    for index, log in enumerate(logs):
        if _spelled(common, log) != list(log.file.names) or needs_resampling(log.rate, rate):
            logs[index] = _examine(replace(log.file, channels=common, also=(), rate=rate))
    by_file = [list(pieces) for _, pieces in groupby(logs, lambda log: log.file.path)]
    notes += _own_notes(by_file) + _channel_notes(logs, common)
    notes += _unit_notes([pieces[0] for pieces in by_file], common, any_scale)
    kept = ([log.rows or log.file for log in pieces] for pieces in by_file)
    sources = [pieces[0] if len(pieces) == 1 else Pieces(pieces) for pieces in kept]
    corpus = Corpus(sources, len(common), common, n_jobs, has_y=y is not None)
    return Fleet(corpus, rate, tuple(found), tuple(notes))


def find_logs(paths: Iterable[PathLike]) -> list[Path]:
    """The files and bags among `paths` and in their folders, each once."""
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not (logs := _logs_in(path) if path.is_dir() else [path]):
            endings = ", ".join(registry.ENDINGS)
            raise InputError(f"{path} holds no log: no file that ends in {endings}.")
        found |= {log.resolve(): log for log in logs}
    if not found:
        raise InputError("No log was given.")
    return list(found.values())


def _logs_in(folder: Path) -> list[Path]:
    """Workbooks and JSON beside other logs are far more often notes about them."""
    paths = [path for path in _within(folder) if not is_own(path)]
    doubtful = registry.WORKBOOK.endings + registry.JSON.endings
    sure = [path for path in paths if path.suffix.lower() not in doubtful]
    return sure or paths


def _within(folder: Path) -> Iterator[Path]:
    if registry.is_bag_folder(folder):
        yield folder
        return
    for path in sorted(folder.iterdir()):
        name, ending = path.name.lower(), path.suffix.lower()
        if name.startswith((".", "~$", "readme", "license")) or ".tar." in name:
            continue
        if path.is_dir() and (not path.is_symlink() or registry.is_bag_folder(path)):
            yield from _within(path)
        elif ending in registry.ARDUPILOT.endings:  # Many other files end so.
            if path.stat().st_size and registry.format_of(path) is registry.ARDUPILOT:
                yield path
        elif ending in registry.ENDINGS:
            yield path


def _in_pieces(file: LogFile) -> list[LogFile]:
    with suppress(InputError):  # Reading it whole will say what is wrong.
        return [replace(file, piece=piece) for piece in pieces_of(file.path)] or [file]
    return [file]


def _check(file: LogFile) -> _Checked | None:
    """None for a piece that cannot be read by itself."""
    try:
        return _examine(file)
    except InputError as error:
        if file.piece is None or (file.piece.is_first and isinstance(error, RateNeeded)):
            raise
        return None


def _examine(file: LogFile) -> _Checked:
    with ONE_AT_A_TIME:
        file, log = file.examine()
        rows = file.as_rows(log.values, log.groups)
        scale = Scale.of(rows.values, rows.groups, file.names, log.rate)
    return _Checked(file, log.rate, log.notes, scale, None if file.scratch else rows)


def _agreeing(pieces: list[_Checked | None]) -> list[_Checked]:
    """The pieces of one file with the channels that any has, or none if that costs many rows."""
    if len(read := [piece for piece in pieces if piece]) < len(pieces):
        return []
    fullest_first = sorted((piece.file.names for piece in read), key=len, reverse=True)
    names = tuple(dict.fromkeys(chain(*fullest_first)))
    with suppress(InputError):
        again = [
            x if x.file.names == names else _examine(replace(x.file, channels=names, also=()))
            for x in read
        ]
        if sum(x.file.n_rows for x in again) > 0.9 * sum(x.file.n_rows for x in read):
            return again
    return []


def _spelled(names: Sequence[str], log: _Checked) -> list[str | None]:
    fields = {name: name for name in log.file.names}
    return [find_column(name, fields) for name in names]


def _common_channels(logs: list[_Checked]) -> tuple[tuple[str, ...], list[str]]:
    first = logs[0].file
    common = first.names
    for log in logs[1:]:
        common = tuple(compress(common, _spelled(common, log)))
        # One stray file must not cost all the others most of their channels.
        if 2 * len(common) < len(first.names) or 4 * len(common) < len(log.file.names):
            raise InputError(
                f"{log.file.path} has the channels {listed(log.file.names)}, but {first.path} "
                f"has {listed(first.names)}. Give logs of one kind, or name shared --channels."
            )
    odd = sorted({name for log in logs for name in {*log.file.names} - {*_spelled(common, log)}})
    return common, [f"Left out what not every log has: {listed(odd)}."] if odd else []


def _own_notes(by_file: list[list[_Checked]]) -> list[str]:
    notes: dict[str, tuple[str, ...]] = {}
    for pieces in by_file:
        path = pieces[0].file.path
        name = str(path) if path.name in notes else path.name
        for number, log in enumerate(pieces, 1):
            notes[f"{name} (part {number})" if log.file.piece else name] = log.notes
    return gathered(notes)


def _channel_notes(logs: list[_Checked], names: tuple[str, ...]) -> list[str]:
    inputs = [log.scale.inputs for log in logs]
    constant = np.all([(i.std == 0) & (i.mean == inputs[0].mean) for i in inputs], axis=0)
    glitches = np.any([i.kinds.has_glitches for i in inputs if i.kinds], axis=0)
    found = {"Constant, so of no use": constant, "Glitches are read as missing in": glitches}
    return [f"{what}: {listed(compress(names, x))}." for what, x in found.items() if x.any()]


def _unit_notes(logs: list[_Checked], names: tuple[str, ...], any_scale: bool) -> list[str]:
    first = logs[0]
    for log in logs[1:]:
        if np.any((factors := unit_factors(first.scale.inputs, log.scale)) != 1):
            subject = f"{log.file.path} seems to be in other units than {first.file.path}"
            return [report_units(subject, names, factors, any_scale)]
    return []
