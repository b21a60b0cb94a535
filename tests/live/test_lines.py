"""A log that arrives one line at a time."""

import numpy as np
import pytest

from reafference.workflows.live.lines import LineParser

VALUES = np.random.default_rng(0).normal(size=(8, 2)).round(3).tolist()
FORMS = {
    "header": (
        ["ets Jun  8 2016 00:22:57", *["load:0x3f,len:1184"] * 4, "IMU ok", "ms,ax,ay"],
        "{ms},{x},{y}",
    ),
    "units": (["t\tax\tay", "ms\tg\tg"], "{ms}\t{x}\t{y}\r"),
    "comment": (["// Start Time: 0", "# ms ax ay"], "{ms:6} {x:8} {y:8}"),
    "labels": (["x:0.5,ay:2"], "ay:{y},ms:{ms},ax:{x}"),
    "JSON": (['5, "ay": 2}'], '{{"ms": {ms}, "ax": {x}, "ay": {y}}}'),
    "prefix": (["ms,ax,ay"], "IMU: {ms},{x},{y}"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_row_is_read_from_the_first(form):
    above, line = FORMS[form]
    parser = LineParser()
    for text in above:
        parser.feed(text)
    for k, (x, y) in enumerate(VALUES):
        row = parser.feed(line.format(ms=10 * k, x=x, y=y))
        assert [row[parser.clock] * parser.clock_unit, row["ax"], row["ay"]] == [
            10 * k * 1e-3,
            x,
            y,
        ]


def test_a_cut_first_line_fixes_nothing_and_later_damage_is_a_lost_row():
    parser = LineParser()
    lines = ["5,3", "1.5,2,3", "1.5,2,3", "1.5,2,3", "1.5,2", "Battery low: 3 V", "", "4,,nan"]
    _, first, _, _, damaged, message, empty, last = map(parser.feed, lines)
    assert first == {"column_1": 1.5, "column_2": 2, "column_3": 3}
    assert (damaged, message, empty) == ({}, None, None)
    np.testing.assert_array_equal(list(last.values()), [4, np.nan, np.nan])


def test_sources_prefixes_and_times_of_day():
    parser = LineParser()
    assert parser.feed("23:59:59.5 -> acc: x=1")["acc/x"] == 1
    assert parser.feed("00:00:00.5 -> gyro: x=2")[parser.clock] == 86_400.5
    assert LineParser().feed("#YPR=1,2.5") == {"YPR[0]": 1, "YPR[1]": 2.5}


def test_a_sentence_is_no_row_and_a_header_settles_the_layout_at_once():
    parser = LineParser()
    rows = list(map(parser.feed, ["Found 3 sensors", "a,b,c", "1,2,3", "1,2"]))
    assert rows == [None, None, {"a": 1, "b": 2, "c": 3}, {}]
