"""A corpus as a fit needs it: glitches filled in, signs continuous and angles unwrapped."""

from dataclasses import replace
from functools import partial

import numpy as np

from reafference.core.channels.glitches import fill_glitches
from reafference.core.channels.kinds import Kinds
from reafference.core.channels.quaternions import align_signs
from reafference.core.channels.seams import unwrap
from reafference.core.corpus import Corpus, Rows


def prepare(kinds: Kinds, corpus: Corpus) -> Corpus:
    if not (kinds.has_glitches.any() or len(kinds.quaternions) or kinds.periods.any()):
        return corpus
    if all(isinstance(source, Rows) for source in corpus.sources):  # Once, not in every pass.
        return replace(corpus, sources=[prepared(kinds, rows.read()) for rows in corpus.sources])
    return corpus.derive(partial(prepared, kinds), corpus.has_y)


def prepared(kinds: Kinds, rows: Rows) -> Rows:
    """A copy of `rows`, changed as in `prepare`. Holes stay, to be bridged afterwards."""
    values = np.array(rows.values, np.float64, order="C")
    for column in np.flatnonzero(kinds.has_glitches):
        fill_glitches(values[:, column], kinds.limits[:, column], kinds.marks[column])
    for columns, orientation in zip(kinds.quaternions, kinds.orientations, strict=True):
        values[:, columns] = align_signs(values[:, columns], orientation, rows.groups)
    for column in np.flatnonzero(kinds.periods):
        unwrap(values[:, column], kinds.periods[column])
    return replace(rows, values=values)
