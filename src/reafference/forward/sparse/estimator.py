"""The full-resolution forward model, and what the low-rank one shares with it."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from reafference.errors import InputError
from reafference.forward.commands import as_commands
from reafference.forward.estimator import ForwardEstimator
from reafference.forward.frames import as_frames, later_frames
from reafference.forward.pairing.transitions import Transitions
from reafference.forward.sparse.actions import Knots
from reafference.forward.sparse.model import FrozenForward, FrozenSparse
from reafference.forward.sparse.problem import Problem, solve_actions, solve_with_offsets
from reafference.forward.sparse.resolution import Probe, command_space
from reafference.forward.sparse.rest import resting_commands, resting_options

# A Gram matrix of this many pixels takes 2 GB.
MAX_PIXELS = 16_384


class PerActionEstimator(ForwardEstimator):
    """What the paper's two estimators share: a predictor for each action or knot."""

    command_type: str
    n_knots: int | Sequence[int] | None
    n_jobs: int | None
    model_: FrozenForward

    @property
    def actions_(self) -> NDArray[Any]:
        """The discrete actions, or the command at each knot."""
        return self.model_.commands.values

    @property
    def n_knots_(self) -> tuple[int, ...] | None:
        """The knots along each command dimension, or None after a discrete fit."""
        space = self.model_.commands
        return space.shape if isinstance(space, Knots) else None

    def same_commands(self) -> dict[str, Any]:
        """The parameters that give another fit the same actions or knots, without a search."""
        kind = "continuous" if self.n_knots_ else "discrete"
        return {"command_type": kind, "n_knots": self.n_knots_}

    def _problem(self, given: Transitions, commands: ArrayLike, pattern_share: float) -> Problem:
        """What `check_triplets` made of the frames and `commands`, in a space that suits them."""
        flat, checked = given.flat(), given.commands
        resting, *others = resting_options(*flat, pattern_share)
        whole = np.ndim(commands) == 1 and np.asarray(commands).dtype.kind in "iu"
        probe = partial(Probe, *flat, checked, self.n_jobs)
        space = command_space(
            checked, whole, self.command_type, self.n_knots, partial(probe, resting)
        )
        if not others:
            return Problem(*flat, checked, space, resting)
        error, other_error = (probe(level).error(space) for level in (resting, others[0]))
        if other_error < 0.95 * error:
            resting, error = others[0], other_error
        return Problem(*flat, checked, space, resting, probe_error=error)


class SparseForwardModel(PerActionEstimator):
    """Predict each pixel of the next frame as a non-negative mix of a few pixels of this one.

    For each action m this is Eq. 2 of Cardoso et al., min ‖𝔓ᵐ I₀ᵐ − I₁ᵐ‖² over 𝔓ᵐ ≥ 0. Continuous
    commands get a predictor at each knot of a grid, and blend those around them. The order of the
    pixels does not matter.

    Parameters
    ----------
    command_type : {"auto", "discrete", "continuous"}, default="auto"
        "auto" takes commands as discrete when nearly all samples share theirs with several others.
    n_knots : int or sequence of int, optional
        Knots along each dimension of continuous commands. By default chosen on held-out samples.
    n_jobs : int, optional
        Actions solved at once. By default all cores, or what `joblib.parallel_config` says.

    Attributes
    ----------
    predictors_ : list of scipy.sparse.csr_array of shape (pixels, pixels)
        ``after = predictors_[m] @ before`` for flat frames, less ``model_.resting`` and plus
        ``model_.offsets[m]`` where those are set.
    actions_ : ndarray of shape (n_actions, dims), or (n_actions,) of text
        The command of each predictor.
    n_knots_ : tuple of int, or None after a discrete fit
    model_ : FrozenSparse

    Examples
    --------
    >>> before = np.random.default_rng(0).random((40, 5))
    >>> commands = np.repeat([-1, 1], 20)
    >>> after = np.array([np.roll(frame, step) for frame, step in zip(before, commands)])
    >>> model = SparseForwardModel().fit(before, after, commands)
    >>> model.predict([1, 2, 3, 4, 5], 1).round(3)
    array([5., 1., 2., 3., 4.])
    """

    model_: FrozenSparse

    def __init__(
        self,
        *,
        command_type: str = "auto",
        n_knots: int | Sequence[int] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.command_type = command_type
        self.n_knots = n_knots
        self.n_jobs = n_jobs

    def fit(self, before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> Self:
        """Learn from frames before and after each command.

        Parameters
        ----------
        before, after : array-like of shape (samples, pixels) or (samples, height, width)
            Of any real type and in any unit.
        commands : array-like of shape (samples,) or (samples, dims)
        """
        given = check_triplets(before, after, commands)
        problem = self._problem(given, commands, pattern_share=1.0)
        resting, offsets = problem.resting, None
        if resting is not None and _needs_offsets(problem, self.n_jobs):
            predictors, offsets = solve_with_offsets(problem.shares(), self.n_jobs)
            offsets += np.array([predictor @ resting for predictor in predictors]) - resting
        else:
            predictors = solve_actions(problem.shares(), resting, self.n_jobs)
        stacked = sparse.vstack(predictors, format="csr", dtype=np.float32)
        self.model_ = FrozenSparse(
            given.before.shape[1:],
            problem.space,
            resting,
            weights=stacked.data,
            sources=stacked.indices.astype(np.uint32),
            starts=stacked.indptr.astype(np.uint32),
            offsets=offsets,
            rest=resting_commands(problem),
        )
        return self

    @property
    def predictors_(self) -> list[sparse.csr_array]:
        model, size = self.model_, self.model_.n_pixels
        parts = model.weights, model.sources, model.starts
        stacked = sparse.csr_array(parts, shape=(len(model.starts) - 1, size))
        return [stacked[start : start + size] for start in range(0, stacked.shape[0], size)]


def _needs_offsets(problem: Problem, n_jobs: int | None) -> bool:
    """Whether commands add a pattern of their own, as bending a limb does to its skin."""
    probe = Probe(problem.before, problem.after, problem.commands, n_jobs, problem.resting)
    plain = problem.probe_error or probe.error(problem.space)
    return probe.error(problem.space, with_offsets=True) < 0.95 * plain


class NoChange(SparseForwardModel):
    """Predicts each frame to stay as it is. A detector still learns its errors for each command."""

    def fit(self, before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> Self:
        given = check_triplets(before, after, commands)
        space, frame = self._problem(given, commands, pattern_share=1.0).space, given.before[0]
        starts = np.arange(len(space.values) * frame.size + 1, dtype=np.uint32)
        weights, sources = np.ones(len(starts) - 1, np.float32), starts[:-1] % frame.size
        self.model_ = FrozenSparse(frame.shape, space, None, weights, sources, starts)
        return self


def check_triplets(before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> Transitions:
    """The three as finite arrays of matching shapes. Frames keep their shape and type."""
    before = as_frames(before, "before")
    after = later_frames(after, before.shape)
    if before.ndim < 2 or not before.size:
        raise InputError(
            "Frames need the shape (samples, pixels) or (samples, height, width), with at least "
            f"one of each; got {before.shape}."
        )
    if before[0].size > MAX_PIXELS:
        raise InputError(
            f"Frames of shape {before.shape[1:]} have {before[0].size} pixels, and the limit is "
            f"{MAX_PIXELS}. Reduce them first; 64×48 is plenty for most cameras."
        )
    commands = as_commands(commands)
    if len(commands) != len(before):
        raise InputError(f"There are {len(before)} frames but {len(commands)} commands.")
    return Transitions(before, after, commands)
