"""Telling the kinds of channel apart. A plain log takes one pass, and others up to four."""

from dataclasses import replace
from functools import partial

import numpy as np

from reafference.core.channels import names as named
from reafference.core.channels.glitches import find_glitches
from reafference.core.channels.kinds import Kind, Kinds, is_plant
from reafference.core.channels.names import Override, Overrides, parse_overrides
from reafference.core.channels.quaternions import find_quaternions, usual_orientation
from reafference.core.channels.seams import find_seams, may_wrap, spans_a_period
from reafference.core.channels.sizes import Sizes
from reafference.core.channels.survey import Survey
from reafference.core.corpus import Block, Corpus, add_each
from reafference.errors import InputError
from reafference.numerics.arrays import Bools, Floats

# Resampling spreads a step over a few rows.
_CHANGES_PER_STEP = 4
_RESTING_SHARE, _UNEVENNESS = 0.75, 0.25
# Von Neumann's ratio of the parts' means is 1 if they are independent, about 0.06 for a random
# walk and 0.006 for a ramp. A plant's slowest variables tell most, so there only a trend is drift.
_DRIFT_RATIO, _TREND_RATIO, _DRIFT_SHARE = 0.25, 0.02, 0.1
# In m/s², in g and its thousandths, and in the counts of the usual ranges.
_GRAVITIES = np.array([9.81, 1, 1000, *2 ** np.arange(8, 15)])


def find_kinds(corpus: Corpus, rate: float | None, overrides: Overrides | None = None) -> Kinds:
    """The kind of each channel, unless `overrides` gives it by name or column.

    >>> from reafference.core.corpus import Rows
    >>> t = np.arange(3000) / 100
    >>> X = np.c_[np.sin(9 * t), 50 * t % 360, np.round(12 - t / 40, 1)]
    >>> find_kinds(Corpus([Rows(X)], 3), 100).describe()
    ['sensor', 'angle, wraps from 0 to 360', 'stepping']
    """
    return examine(corpus, rate, overrides)[0]


def examine(
    corpus: Corpus, rate: float | None, overrides: Overrides | None = None
) -> tuple[Kinds, Sizes]:
    """The kinds, and the sizes of the channels once they are prepared."""
    n = corpus.n_channels
    names = corpus.channels or tuple(f"x{column}" for column in range(n))
    given = parse_overrides(overrides, names)
    measure = partial(_measure, rate, corpus.n_rows)
    survey, sizes = corpus.reduce(measure, past=1, merge=add_each)

    kinds = _with_quaternions(Kinds.sensors(n), survey, corpus.channels, given)
    kinds = _with_glitches(kinds, survey)
    clean = corpus
    if kinds.has_glitches.any():
        clean = kinds.prepare(corpus)
        survey, sizes = clean.reduce(measure, past=1, merge=add_each)
    kinds = _with_seams(kinds, clean, survey, names, given)
    if kinds.periods.any() or (len(kinds.quaternions) and clean is corpus):
        survey, sizes = kinds.prepare(corpus).reduce(measure, past=1, merge=add_each)

    found = _by_behaviour(kinds, survey, sizes.moments.std, names, rate)
    each = tuple(given[c].kind if c in given else found[c] for c in range(n))
    is_sensor = np.array([kind is Kind.SENSOR for kind in each])
    is_measured = is_sensor & ~named.which(named.is_command, names)
    feels_gravity = named.which(named.is_accelerometer, names) | _feel_gravity(survey, sizes)
    anchored = is_measured & (
        feels_gravity | named.which(named.is_anchored, names) | is_plant(rate)
    )
    anchored[list(given)] = is_sensor[list(given)]
    mean, std = sizes.moments.mean, sizes.moments.std
    least_band = np.maximum(1.5 * survey.smallest_step, 0.01 * std)
    has_band = np.isfinite(survey.dead_band) & (survey.dead_band > least_band)
    kinds = replace(
        kinds,
        each=each,
        resolution=np.where(survey.n_changes > 0, survey.smallest_step, 0),
        longest_still=survey.longest_still,
        stopping_pace=survey.stopping_pace,
        dead_band=np.where(has_band, survey.dead_band, 0),
        narrowest=np.nan_to_num(survey.narrowest, posinf=0),
        anchored=anchored,
        has_accelerometer=bool((feels_gravity & is_measured & (abs(mean) > std)).any()),
    )
    return kinds, sizes


def _measure(rate: float | None, n_rows: int, block: Block) -> tuple[Survey, Sizes]:
    sizes = Sizes.of(block)
    return Survey.of(rate, n_rows, block), sizes


def _with_quaternions(
    kinds: Kinds, survey: Survey, names: tuple[str, ...] | None, given: dict[int, Override]
) -> Kinds:
    told = sorted(column for column, override in given.items() if override.kind is Kind.QUATERNION)
    if len(told) % 4:
        raise InputError(f"A quaternion has four channels, but kinds names {len(told)}.")
    found = [q for q in find_quaternions(survey, names) if given.keys().isdisjoint(q)]
    quaternions = np.array([*np.reshape(told, (-1, 4)), *found], np.int64).reshape(-1, 4)
    if not len(quaternions):
        return kinds
    orientations = np.array([usual_orientation(survey.sample[:, q]) for q in quaternions])
    return replace(kinds, quaternions=quaternions, orientations=orientations)


def _with_glitches(kinds: Kinds, survey: Survey) -> Kinds:
    limits, marks = find_glitches(survey)
    if np.isinf(limits).all() and np.isnan(marks).all():
        return kinds
    # A rare visit to the other side of a seam, or to the other sign, is no glitch.
    is_spared = may_wrap(survey) & spans_a_period(survey)
    for columns in kinds.quaternions:
        length = np.median(np.linalg.norm(survey.sample[:, columns], axis=1))
        is_spared[columns] = survey.span[columns] < 2.1 * length
    return replace(
        kinds,
        limits=np.where(is_spared, kinds.limits, limits),
        marks=np.where(is_spared, np.nan, marks),
    )


def _with_seams(
    kinds: Kinds, corpus: Corpus, survey: Survey, names: tuple[str, ...], given: dict[int, Override]
) -> Kinds:
    periods, lows, candidates = kinds.periods.copy(), kinds.lows.copy(), may_wrap(survey)
    candidates[kinds.quaternions] = False
    periods[candidates], lows[candidates] = find_seams(corpus, survey, np.flatnonzero(candidates))
    largest = np.maximum(-survey.lowest[0], survey.highest[0])
    for column, name in enumerate(names):
        override = given.get(column)
        if override and (override.period or override.kind is not Kind.ANGLE):
            periods[column], lows[column] = override.period, override.low
        elif not periods[column] and (override or named.is_heading(name)):
            in_degrees = largest[column] > 6.4 or "deg" in name.lower() or "°" in name
            period = 360 if in_degrees else 2 * np.pi
            if override and largest[column] > 367:
                raise InputError(
                    f"{name} never wraps in these logs and reaches {largest[column]:g}, so its "
                    "period is not known. Give it, as in angle:65536."
                )
            if override or survey.largest_step[column] < period / 8:
                periods[column] = period
    return replace(kinds, periods=periods, lows=lows)


def _by_behaviour(
    kinds: Kinds, survey: Survey, std: Floats, names: tuple[str, ...], rate: float | None
) -> list[Kind]:
    """The kinds that the `survey` of the prepared channels shows."""
    is_constant = std <= 1e-13 * abs(survey.highest[0])
    rests = survey.resting_rows > _RESTING_SHARE * survey.n_rows
    steps = rests & (survey.n_changes <= _CHANGES_PER_STEP * (survey.rests[0] + 1))
    is_held = steps & _is_held(survey) & ~named.which(named.is_command, names)
    drifts = rests | _drifts(survey, std, _TREND_RATIO if is_plant(rate) else _DRIFT_RATIO)
    if not is_plant(rate):
        flickers = survey.span < 2.5 * survey.smallest_step
        drifts |= flickers | named.which(named.wanders, names)
    drifts &= ~named.which(named.is_inertial, names)
    # Such as a position fix of 10 Hz, whose steps grow with the robot's speed.
    is_held |= drifts & (survey.n_changes < survey.n_rows / 5) & (survey.resting_rows == 0)
    turns = np.zeros(len(std), bool)
    for four in kinds.quaternions:  # They move together, or not at all.
        turns[four] = not (steps | is_constant)[four].all()
    rules = {
        Kind.QUATERNION: turns,
        Kind.CONSTANT: is_constant,
        Kind.HELD: is_held,
        Kind.STEPPING: steps,
        Kind.ANGLE: kinds.periods > 0,
        Kind.DRIFTING: drifts,
        Kind.SENSOR: np.ones(len(std), bool),
    }
    order = list(rules)
    return [order[first] for first in np.argmax(list(rules.values()), axis=0)]


def _feel_gravity(survey: Survey, sizes: Sizes) -> Bools:
    """Which channels are one of three in a row that shake alike, around a mean of 1 g."""
    found, step = np.zeros(len(survey.span), bool), sizes.motion[0]
    threes = np.arange(len(found) - 2)[:, None] + np.arange(3)
    length = np.linalg.norm(sizes.moments.mean[threes], axis=1)
    fits = (abs(length[:, None] / _GRAVITIES - 1) < 0.08).any(axis=1)
    fits &= length > np.linalg.norm(sizes.moments.std[threes], axis=1)
    # Part of a quaternion has a length of 1 too, but keeps it.
    fits &= (length > 2) | (np.linalg.norm(survey.sample[:, threes], axis=2).std(axis=0) > 0.02)
    fits &= step[threes].max(axis=1) < 5 * step[threes].min(axis=1)
    is_aligned = fits & (threes[:, 0] % 3 == 0)
    found[threes[is_aligned if is_aligned.any() else fits]] = True
    return found


def _is_held(survey: Survey) -> Bools:
    """Which channels rest for even times. One that steps by one size is only finely counted."""
    count, total, squares = survey.rests
    is_even = (count >= 3) & (count * squares < (1 + _UNEVENNESS**2) * total**2)
    return is_even & (survey.largest_step > 2.5 * survey.smallest_step)


def _drifts(survey: Survey, std: Floats, ratio: float) -> Bools:
    """Which channels wander so slowly that the log shows no usual level."""
    filled = survey.part_rows > 0
    means = survey.parts[filled] / survey.part_rows[filled, None]
    variance = means.var(axis=0)
    change = (np.diff(means, axis=0) ** 2).sum(axis=0) / max(len(means) - 1, 1)
    return (change < 2 * ratio * variance) & (variance > _DRIFT_SHARE * std**2)
