"""The low-rank forward model."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import splu

from reafference.errors import InputError, require_counts
from reafference.forward.frames import blocks
from reafference.forward.low_rank.factorisation import factorise, keep_brightness
from reafference.forward.low_rank.field_start import field_start
from reafference.forward.low_rank.gradient import descend, random_start
from reafference.forward.low_rank.history import History, Recorder
from reafference.forward.low_rank.model import FrozenLowRank
from reafference.forward.low_rank.objective import Factors
from reafference.forward.low_rank.refinement import refine, split_rows
from reafference.forward.pairing.transitions import Transitions
from reafference.forward.sparse.estimator import PerActionEstimator, check_triplets
from reafference.forward.sparse.model import blended_offsets
from reafference.forward.sparse.problem import Problem
from reafference.forward.sparse.rest import resting_commands
from reafference.numerics.arrays import Floats

SOLVERS = ("fields", "nmf", "gradient")

# The predictors of all motor fields, or of all actions, then take 1 GB.
MAX_PREDICTOR_VALUES = 2**28
# The share of the change that actions must explain by their means alone, beyond chance.
OWN_PATTERN = 0.1


class LowRankForwardModel(PerActionEstimator):
    """Predict the next frame through a few sensory fields and a few motor fields.

    This is Eq. 1 of Cardoso et al.: after ≈ Sᵀ (Σⱼ M[j, action] P[j]) S before, with S, M and P
    non-negative. Nothing is assumed about where the pixels lie.

    Parameters
    ----------
    n_sensory : int, default=64
        Sensory fields, at most as many as pixels.
    n_motor : int, default=64
        Motor fields. No more are made than there are actions or knots.
    solver : {"fields", "nmf", "gradient"}, default="fields"
        "fields" clusters pixels and actions, then refines until the held-out error stops falling.
        "nmf" is the paper's factorisation, and "gradient" its baseline from a random start.
    random_state : int or numpy.random.Generator, optional
    max_iter : int, optional
        Iterations of "gradient", by default 1000, or the most refinement steps of "fields".
    warm_start : bool, default=False
        Let "gradient" or "fields" go on from the last fit, whichever solver made that.
    snapshots : collection of int, or True, default=()
        The iterations at which to keep the model. True keeps it at every checkpoint.
    command_type, n_knots, n_jobs
        As for `SparseForwardModel`.
    still_at_rest : bool, default=True
        Predict no change after a command that means no movement. The paper's model blurs there.

    Attributes
    ----------
    sensory_fields_ : ndarray of shape (n_sensory, pixels)
        S.
    motor_fields_ : ndarray of shape (n_motor, n_actions)
        M. Its columns belong to `actions_`.
    predictors_ : ndarray of shape (n_motor, n_sensory, n_sensory)
        P. ``predictors_[j, a, b]`` is what field b passes on to field a.
    actions_ : ndarray of shape (n_actions, dims), or (n_actions,) of text
    n_knots_ : tuple of int, or None after a discrete fit
    n_iter_ : int
    history_ : History
        The error against iterations and seconds. It is measured on `validation` if `fit` got that,
        else on the samples that "fields" holds out, else on the training samples.
    snapshots_ : dict of int to FrozenLowRank
    model_ : FrozenLowRank

    Examples
    --------
    >>> from reafference.sim.retina import SMALL_ACTIONS, Retina, load_scene
    >>> before, after, commands = Retina.grid(9).sample(load_scene(), SMALL_ACTIONS, n=30)
    >>> model = LowRankForwardModel(16, 16, random_state=0).fit(before, after, commands)
    >>> model.sensory_fields_.shape, model.predict(before, commands).shape
    ((16, 81), (2430, 9, 9))
    """

    history_: History
    model_: FrozenLowRank

    def __init__(
        self,
        n_sensory: int = 64,
        n_motor: int = 64,
        solver: str = "fields",
        random_state: Any = None,
        *,
        max_iter: int | None = None,
        warm_start: bool = False,
        snapshots: Collection[int] | bool = (),
        command_type: str = "auto",
        n_knots: int | Sequence[int] | None = None,
        n_jobs: int | None = None,
        still_at_rest: bool = True,
    ) -> None:
        self.n_sensory = n_sensory
        self.n_motor = n_motor
        self.solver = solver
        self.random_state = random_state
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.snapshots = snapshots
        self.command_type = command_type
        self.n_knots = n_knots
        self.n_jobs = n_jobs
        self.still_at_rest = still_at_rest

    def fit(
        self,
        before: ArrayLike,
        after: ArrayLike,
        commands: ArrayLike,
        validation: tuple[ArrayLike, ArrayLike, ArrayLike] | None = None,
    ) -> Self:
        """Learn from frames before and after each command.

        Parameters
        ----------
        before, after : array-like of shape (samples, pixels) or (samples, height, width)
            Of any real type and in any unit.
        commands : array-like of shape (samples,) or (samples, dims)
        validation : (before, after, commands), optional
            Further triplets on which `history_` is measured. They do not affect the fit.
        """
        started = perf_counter()
        given = check_triplets(before, after, commands)
        self._check_parameters(given.before[0].size)
        start = None
        if self.warm_start and hasattr(self, "model_"):
            problem, start = self._continued(given)
            started -= self.history_.seconds[-1]
        else:
            problem = self._problem(given, commands, pattern_share=0.25)
        rest = resting_commands(problem) if self.still_at_rest else None
        if (offsets := _own_patterns(problem)) is not None:
            problem = _without_patterns(problem, offsets)
        freeze = partial(_freeze, problem, given.before.shape[1:], offsets=offsets)
        recorder = Recorder(freeze, problem.scale, validation, self.snapshots, started)
        self.model_ = replace(freeze(self._solve(problem, start, recorder)), rest=rest)
        self.history_, self.snapshots_ = recorder.history, recorder.snapshots
        self.n_iter_ = int(self.history_.iterations[-1])
        return self

    @property
    def sensory_fields_(self) -> Floats:
        return self.model_.sensory_fields

    @property
    def motor_fields_(self) -> Floats:
        return self.model_.motor_fields

    @property
    def predictors_(self) -> Floats:
        return self.model_.predictors

    def _check_parameters(self, n_pixels: int) -> None:
        require_counts(n_sensory=self.n_sensory, n_motor=self.n_motor)
        if self.max_iter not in (None, 0):
            require_counts(max_iter=self.max_iter)
        if not isinstance(self.snapshots, bool | Collection):
            raise InputError(f"snapshots must list iterations or be True, not {self.snapshots!r}.")
        if self.solver not in SOLVERS:
            raise InputError(f"Unknown solver {self.solver!r}. Choose from {', '.join(SOLVERS)}.")
        if self.n_sensory > n_pixels:
            raise InputError(
                f"n_sensory={self.n_sensory} asks for more sensory fields than the {n_pixels} "
                "pixels of a frame."
            )

    def _continued(self, given: Transitions) -> tuple[Problem, Factors]:
        """The new samples as the last fit would see them, and its factors."""
        last = self.model_
        if self.solver == "nmf":
            raise InputError("The 'nmf' solver cannot go on from a fit. Set warm_start=False.")
        asked = given.before.shape[1:], self.n_sensory, min(self.n_motor, len(self.actions_))
        if asked != (held := (last.frame_shape, len(last.sensory_fields), len(last.motor_fields))):
            raise InputError(
                "A warm start needs the frame shape, n_sensory and n_motor of the last fit, "
                f"{held}, but got {asked}."
            )
        problem = Problem(*given.flat(), given.commands, last.commands, last.resting)
        return problem, Factors(last.sensory_fields, last.motor_fields, last.predictors)

    def _solve(self, problem: Problem, start: Factors | None, recorder: Recorder) -> Factors:
        copies = problem.corners[0].shape[1] if self.solver == "gradient" else 1
        if copies * problem.n_actions * self.n_sensory**2 > MAX_PREDICTOR_VALUES:
            raise InputError(
                f"{self.n_sensory} sensory fields for each of {problem.n_actions} actions need "
                "too much memory. Ask for fewer fields, or use SparseForwardModel."
            )
        rng = np.random.default_rng(self.random_state)
        ranks = self.n_sensory, min(self.n_motor, problem.n_actions)
        max_iter = 1000 if self.max_iter is None else self.max_iter
        if self.solver == "gradient":
            return descend(problem, start or random_start(problem, *ranks, rng), max_iter, recorder)
        if self.solver == "fields":
            split = split_rows(problem)
            start = start or field_start(problem, split[0], *ranks, rng, self.n_jobs)
            return refine(problem, split, start, max_iter, rng, recorder)
        factors = keep_brightness(factorise(problem, *ranks, rng, self.n_jobs), problem.live)
        model = _freeze(problem, problem.before.shape[1:], factors)
        error = model.error(problem.before, problem.after, problem.commands)
        recorder.note(0, error / problem.scale**2, lambda: factors)
        return factors


def _own_patterns(problem: Problem) -> Floats | None:
    """Each action's mean change, if commands add a pattern, as bending a limb does to its skin."""
    if problem.resting is None:
        return None
    index, weight = problem.corners
    rows = np.arange(len(index)).repeat(index.shape[1])
    shares = sparse.csr_array(
        (weight.ravel(), (index.ravel(), rows)), (problem.n_actions, len(index))
    )
    n_samples, n_pixels = problem.before.shape
    sums, energy = np.empty((problem.n_actions, n_pixels)), 0.0
    # A few pixels at a time, since the sparse product copies what it is given to float64.
    for pixels in blocks(n_pixels, n_samples):
        change = np.subtract(problem.after[:, pixels], problem.before[:, pixels], dtype=np.float32)
        sums[:, pixels] = shares @ change
        energy += float(np.vdot(change, change))
    gram = shares @ shares.T + 1e-3 * sparse.eye_array(problem.n_actions)
    offsets = splu(gram.tocsc()).solve(sums)
    by_chance = problem.n_actions / n_samples
    explains = np.vdot(offsets, sums) > (2 * by_chance + OWN_PATTERN) * energy
    return offsets if explains else None


def _without_patterns(problem: Problem, offsets: Floats) -> Problem:
    """In blocks, since blending gathers a frame for each corner of each sample."""
    (index, weight), after = problem.corners, problem.after.astype(float)
    for block in blocks(*after.shape):
        after[block] -= blended_offsets(offsets, index[block], weight[block])
    return replace(problem, after=after)


def _freeze(
    problem: Problem, frame_shape: tuple[int, ...], factors: Factors, offsets: Floats | None = None
) -> FrozenLowRank:
    parts = (np.ascontiguousarray(part, np.float32) for part in factors)
    return FrozenLowRank(frame_shape, problem.space, problem.resting, *parts, offsets=offsets)
