"""Lines of text in, rows of CSV out."""

import csv
import io
import math
import re
from collections import Counter, deque
from collections.abc import Sequence
from itertools import chain, compress
from typing import BinaryIO, cast

import numpy as np
from orjson import OPT_SERIALIZE_NUMPY, dumps

from reafference.alarms.monitor import Monitor
from reafference.core.levels import UNUSABLE
from reafference.errors import InputError
from reafference.files import as_cell
from reafference.logs.clock.units import epoch_unit, is_called_counter, named_unit
from reafference.logs.names import is_made_up, unique_names
from reafference.logs.text.layout import COMMENT
from reafference.numerics.arrays import Floats
from reafference.wording import listed
from reafference.workflows.live.lines import LineParser
from reafference.workflows.live.matching import HINT, NAMELESS_HINT, Match, Matcher, Row
from reafference.workflows.live.runner import SHORTEST_BLOCK, Note, Runner
from reafference.workflows.live.sources import MOST_WAITING, Sources
from reafference.workflows.live.template import line_template
from reafference.workflows.live.ticks import N_SETTLING, Ticks, likely_units

LONGEST_LINE = 2**16  # bytes
_PATIENCE = 3.0  # s of rows before a missing channel is an error
_CUT_SPREADS = 8  # A first value so far from the training's mean has lost its first digits.
_SHORTEST_TABLE = 3  # rows
_MOST_GARBLED = 20  # lines before the first sample
_COLOUR = re.compile(r"\x1b\[[\d;]*m|\0")


class TextRunner:
    """A model on the lines of a text log. The parameters are those of `reafference live`."""

    def __init__(
        self,
        monitor: Monitor,
        note: Note,
        rate: float | None = None,
        channels: Sequence[str] | None = None,
        time: str | None = None,
    ) -> None:
        self._inputs, self._note, self._rate, self._clock = monitor.inputs, note, rate, time
        names = channels or monitor.inputs.names
        if len(names) != len(monitor.inputs.names):
            raise InputError(f"The model takes {listed(monitor.inputs.names, 40)}. {HINT}")
        self._parser, self._matcher = LineParser(), Matcher(names, bool(channels), time)
        self._sources, self._ticks = Sources(self._inputs), Ticks((), 100)
        self._runner = Runner(monitor, note, rate, beside=range(len(names)))
        self._blank = [math.nan] * len(names)
        self._seen: Counter[str] = Counter()  # The names that come while a channel is missing.
        self._early: deque[tuple[bytes, Row, Match]] = deque(maxlen=MOST_WAITING)
        self._filled: set[str] = set()  # What has had a value in each sample's row.
        self._first: list[tuple[float, list[float]]] = []
        self._n_lines = self._n_garbled = self._n_headers = 0
        self._match, self._n_alike = Match((), [], None, False), 0  # Of the last rows.
        self._template: re.Pattern[bytes] | None = None
        self._groups: list[int] = []  # Of the clock and each channel. Without a clock, a dummy.
        self._has_clock, self._time = False, 0.0
        header, columns = io.StringIO(), ["time", *monitor.outputs, "surprise", "alarm"]
        csv.writer(header, lineterminator="\n").writerow(map(as_cell, unique_names(columns)[0]))
        self.header = header.getvalue().encode()

    def answer(self, line: bytes) -> bytes:
        """The CSV row for this line, or nothing: for a blank, a comment, or all before the rows."""
        if self._template and (found := self._template.fullmatch(line)):
            ticks, *sample = map(float, found.group(*self._groups))
            self._sources.take_whole(1, sample)
            return self._step(ticks if self._has_clock else math.nan, sample)
        return self._answer_text(line)

    def answer_many(self, lines: list[bytes]) -> bytes:
        """The same as each line's `answer`, with runs of like lines taken as one block."""
        answers: list[bytes] = []
        alike: list[re.Match[bytes]] = []
        for line in lines:
            if self._template and (found := self._template.fullmatch(line)):
                alike.append(found)
            else:
                answers += self._answer_block(alike), self._answer_text(line)
                alike = []
        return b"".join([*answers, self._answer_block(alike)])

    def finish(self) -> None:
        """Say why lines have come, and no whole sample."""
        self._runner.finish()
        if self._sources.unheard and (self._seen or self._n_lines > 1):
            raise self._matcher.not_found(self._sources.unheard, self._seen)

    def _answer_block(self, alike: list[re.Match[bytes]]) -> bytes:
        if len(alike) < SHORTEST_BLOCK:
            return b"".join([self.answer(found.string) for found in alike])
        numbers = map(float, chain.from_iterable(map(re.Match.groups, alike)))
        table = np.fromiter(numbers, float).reshape(len(alike), -1)[:, np.subtract(self._groups, 1)]
        self._sources.take_whole(len(table), table[-1, 1:].tolist())
        times = self._ticks.many_seconds(table[:, 0] * (1 if self._has_clock else math.nan))
        self._time = times.item(-1)
        rows = np.column_stack([times, self._runner.run(times, table[:, 1:])])
        text = dumps(rows, option=OPT_SERIALIZE_NUMPY)[2:-4]
        return text.replace(b".0],[", b"\n").replace(b"null", b"NaN") + b"\n"

    def _answer_text(self, line: bytes) -> bytes:
        text = _COLOUR.sub("", line.decode(errors="replace")).strip("\r\n")
        if not text.strip():
            return b""
        if text.startswith("FMT, 128,"):
            raise InputError("These are the lines of an ArduPilot log, which `apply` reads.")
        self._n_lines += 1
        if self._sources.unheard:
            self._wait(text)
        row = self._parser.feed(text)
        # A board's messages can pass for a short table, whose layout must then be dropped.
        is_foreign = not (self._first or self._match.columns)
        if not row and is_foreign and 0 < self._n_alike < _SHORTEST_TABLE:
            self._parser, self._n_alike, self._n_headers = LineParser(), 0, 0
            row = self._parser.feed(text)
        if row:
            return self._answer_row(line, row)
        self._template = None
        if self._parser.n_headers > self._n_headers:
            self._n_headers = self._parser.n_headers
            if not self._has_clock:
                self._ticks.rewind()
            return b""
        if not self._first or COMMENT.match(text):
            return b""
        if row is None:  # A message, which takes no sample's place.
            return _as_csv(self._time, np.append(self._runner.output[:-2], [math.nan, UNUSABLE]))
        return self._step(math.nan, self._blank)

    def _wait(self, text: str) -> None:
        """Say, once, why no sample comes."""
        patience = max(round(_PATIENCE * (self._rate or self._inputs.rate or 100)), 100)
        if self._n_alike > patience and not self._parser.has_sources:  # Nothing else will come.
            self.finish()
        if self._n_lines == 2 * patience:
            self._note(f"Waiting. {self._matcher.not_found(self._sources.unheard, self._seen)}")
        if "\ufffd" in text:
            self._n_garbled += 1
            if self._n_garbled == _MOST_GARBLED:
                self._note("The lines are not text. Check the baud rate, and what the board sends.")

    def _answer_row(self, line: bytes, row: Row) -> bytes:
        match, sources = self._matcher.match(row, self._parser.clock), self._sources
        self._match, self._n_alike = match, self._n_alike + 1 if match is self._match else 1
        if match.columns and not match.by_position:
            self._parser.confirm()
        if not sources.unheard:
            return self._answer_match(line, row, match)
        self._seen.update(row.keys() if len(self._seen) < MOST_WAITING else ())
        sources.hear(*_known(row, match))
        self._early.append((line, row, match))
        if not sources.unheard <= set(match.columns):  # Other kinds of line have yet to come.
            return b""
        early, self._early = self._early, deque(maxlen=MOST_WAITING)
        return b"".join([self._answer_match(*each) for each in early])

    def _answer_match(self, line: bytes, row: Row, match: Match) -> bytes:
        if not match.columns:
            return b""
        columns, time, values = _known(row, match)
        filled = {key for key in row if math.isfinite(row[key])}
        if columns:
            sample = self._sources.join(columns, time, values)
        else:  # A sample that has lost all values, unless the row is another sensor's.
            is_own = filled <= self._filled | {match.clock}
            leads = self._sources.pace in (*match.columns, None)
            sample = self._blank if is_own and leads else None
        if sample is None:
            return b""
        if columns:
            self._filled = filled & (self._filled or filled)
        if len(self._first) < N_SETTLING:
            sample = self._settle(line, row, match, sample)
        elif not self._template and len(columns) == len(sample) and not self._parser.fraction:
            self._has_clock = match.clock is not None
            keys = [match.clock or match.keys[0], *match.keys]
            self._template, self._groups = line_template(line, row, keys) or (None, [])
        return self._step(row.get(match.clock or "", math.nan), sample)

    def _settle(self, line: bytes, row: Row, match: Match, sample: list[float]) -> list[float]:
        """Learn the clock from the first samples, and run those again if it reads otherwise."""
        ticks = row.get(match.clock or "", math.nan)
        if is_new := not self._first or bool(match.clock and not self._has_clock):
            self._begin(line, row, match)
        if self._n_lines == 1 and match.keys[0] == next(iter(row)) == "column_1":
            column = match.columns[0]
            mean, std = self._inputs.mean[column], self._inputs.std[column]
            if abs(sample[column] - mean) > _CUT_SPREADS * std:
                sample = [*sample[:column], math.nan, *sample[column + 1 :]]
        if self._ticks.settle(ticks) or is_new:
            self._runner.restart(self._rate)
            self._ticks.rewind()
            for earlier in self._first:
                self._step(*earlier)
        self._first.append((ticks, sample))
        if len(self._first) == N_SETTLING // 2 and len(_known(row, match)[0]) < len(sample):
            # A model that runs much faster than this source had a row for each line of any.
            steps = np.diff([ticks for ticks, _ in self._first]) / self._ticks.per_second
            if np.all(steps * self._ticks.rate > 1.5):
                self._sources.elect(None)
        if len(self._first) == N_SETTLING:
            self._report(match)
        return sample

    def _begin(self, line: bytes, row: Row, match: Match) -> None:
        clock, is_called_time = match.clock or "", match.clock == self._parser.clock
        self._has_clock = bool(clock)
        self._rate = self._rate or self._parser.rate
        rate = self._rate or self._inputs.rate or 100
        if not clock or (is_called_counter(clock) and not is_called_time and not self._clock):
            self._ticks = Ticks((), rate)
        elif unit := self._parser.clock_unit if is_called_time else named_unit(clock):
            self._ticks = Ticks((unit,), rate)
        else:
            first = row[clock]
            has_point = bool(first % 1 or re.search(rb"(?<![\d.])%.0f\.0" % first, line))
            is_sure = is_called_time and bool(has_point or epoch_unit(first))
            self._ticks = Ticks(likely_units(clock, first, has_point), rate, is_sure)

    def _report(self, match: Match) -> None:
        if not self._ticks.advances and match.by_position and is_made_up(match.clock or ""):
            raise InputError(
                "The lines have no names, and one column more than the model, yet the first is no "
                f"clock. {NAMELESS_HINT}"
            )
        if self._clock and self._clock.casefold() != "none" and not match.clock:
            raise InputError(f"The lines have no column {self._clock} for --time.")
        if match.by_position and match.keys != list(self._matcher.names):
            self._note(f"Matched channels by position: {listed(match.keys)}.")
        if (self._ticks.is_count or not self._ticks.advances) and not self._rate:
            self._note(f"No clock: give --rate unless the lines come at {self._ticks.rate:.4g} Hz.")

    def _step(self, ticks: float, sample: list[float]) -> bytes:
        self._time = self._ticks.seconds(ticks)
        self._runner.step(self._time, sample)
        return _as_csv(self._time, self._runner.output)


def answer_lines(runner: TextRunner, source: BinaryIO, sink: BinaryIO) -> None:
    """Answer all that has arrived, and only then wait for more."""
    read, rest = cast(io.BufferedIOBase, source).read1, b""
    sink.write(runner.header)
    sink.flush()
    while piece := read(LONGEST_LINE):
        lines = (rest + piece).splitlines(keepends=True)
        rest = b"" if piece[-1] in b"\r\n" else lines.pop()[:LONGEST_LINE]
        sink.write(runner.answer(lines[0]) if len(lines) == 1 else runner.answer_many(lines))
        sink.flush()
    sink.write(runner.answer(rest))
    sink.flush()
    runner.finish()


def _known(row: Row, match: Match) -> tuple[tuple[int, ...], float, list[float]]:
    """What `Sources` takes. Lines come in the order of time, so they need no stamp."""
    values = [row[key] for key in match.keys]
    known = list(map(math.isfinite, values))
    return tuple(compress(match.columns, known)), math.nan, list(compress(values, known))


def _as_csv(time: float, output: Floats) -> bytes:
    """JSON's numbers are CSV's, and orjson writes them ten times as fast as `repr`."""
    cells = dumps(output, option=OPT_SERIALIZE_NUMPY)[1:-3]
    return b"%b,%b\n" % (dumps(time), cells.replace(b"null", b"NaN"))
