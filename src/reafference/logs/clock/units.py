"""What a column's name and the size of its stamps say about time."""

import re

from reafference.logs.names import words

DAY = 86_400.0
THOUSANDTHS = (1.0, 1e-3, 1e-6, 1e-9)
FASTEST_USUAL = 8500  # Hz, of a robot's log.
_TIMER_STEPS = (5, 10, 20, 1000, 2000, 2500, 4000, 5000, 10_000, 20_000)  # In ms or µs.
TURNS = (2**16, 2**24, 2**32)  # Where a counter of ticks overflows.
UNITS = {
    word: seconds
    for seconds, spellings in {
        3600.0: "h hr hour hours",
        60.0: "min mins minute minutes",
        1.0: "s sec secs second seconds",
        1e-3: "ms msec msecs milli millis millisec millisecond milliseconds",
        1e-6: "us μs usec usecs μsec micro micros microsec microsecond microseconds",
        1e-9: "ns nsec nsecs nano nanos nanosec nanosecond nanoseconds",
    }.items()
    for word in spellings.split()
}
_TIME_WORD = re.compile(
    r"time(stamps?|r|s)?([mun]?s)?|\w{1,8}time(fine|[mun]s)?|\w*stamps?|ts|epoch|elapsed|clock|date"
    r"|utc|unix|tow|tout"
    r"|zeit\w*|temps|tiempo|tempo|tijd|tid|czas|aika|время|.*(时间|時間|時刻|시간).*"
)

_COUNTER = re.compile(
    r"count(er)?|cnt|seq(uence)?|index|idx|i|n|nr|no|num(ber)?|frames?|samples?|packet|row|line"
    r"|step|iter(ation)?|loop|ticks?|id|unnamed|level"
)
_MOTION = re.compile(r"enc(oder)?|odom\w*|wheel|motor|joint|pos(ition)?|angle|left|right")


def named_unit(name: str) -> float:
    """Seconds in the unit that a name or a units row gives, or 0."""
    if multiple := re.search(r"[(\[](\d*\.?\d+) ?([^\W\d]+)[)\]]", name):  # Such as (0.1 ms).
        return float(multiple[1]) * named_unit(multiple[2])
    if re.search(r"[(\[][^)\]]*[\d/]", name):  # Such as (m/s).
        return 0.0
    parts = [re.sub(r".*time(stamp)?(?=[mun]s$)", "", word) for word in words(name)]
    return next((UNITS[word] for word in reversed(parts) if word in UNITS), 0.0)


def epoch_unit(stamp: float) -> float:
    """The unit in which `stamp` counts from 1970 to this century, or 0."""
    if 1.26e17 < stamp < 1.58e17 or 6.3e17 < stamp < 6.63e17:  # Windows from 1601, .NET from 1.
        return 1e-7
    return next((unit for unit in THOUSANDTHS if 0.9e9 < stamp * unit < 4.2e9), 0.0)


def possible_units(name: str) -> tuple[float, ...]:
    """Of bare ticks. Xsens counts its fine time in tenths of a millisecond, or in microseconds."""
    return (1e-4, 1e-6) if name.lower().endswith("fine") else THOUSANDTHS


def is_timer_step(step: float) -> bool:
    """Whether ticks with this mean step are locked to a usual period, as no encoder's are."""
    return any(abs(step / usual - 1) < 0.005 for usual in _TIMER_STEPS)


def is_called_motion(name: str) -> bool:
    return any(map(_MOTION.fullmatch, words(name)))


def is_called_counter(name: str) -> bool:
    return any(map(_COUNTER.fullmatch, words(name))) and not is_called_motion(name)


def is_called_time(name: str, is_first: bool, unit: str = "") -> bool:
    """`unit` is from a row of units, where h may be a height and us a sensor."""
    parts = words(re.sub(r".*[./](?=t$)", "", name))
    others = [word for word in parts if word not in (*UNITS, "gps", "rtc", "local", "sys")]
    return (
        any(map(_TIME_WORD.fullmatch, parts))
        or (others == ["t"] and (is_first or name != "T"))
        or (not others and any(word in UNITS and (is_first or len(word) > 1) for word in parts))
        or bool(re.search(r"[(\[][muµμn]?s(ec)?[)\]](_\d+)?$", name))
        or unit.casefold() in UNITS.keys() - {"h", "us"}
    )


def is_about_time(name: str) -> bool:
    """Whether the name says that this is a time, a date or a step, even if it is no clock."""
    if not (others := [word for word in words(name) if word not in UNITS]):
        return any(len(word) > 2 for word in words(name))
    calendar = others[-1] in ("year", "month", "day", "week", "dt")
    return calendar or bool(_TIME_WORD.fullmatch(others[-1])) or "timestamp" in others
