"""The body: a Bioloid-sized humanoid of 21 servos, simulated by MuJoCo."""

from functools import lru_cache
from importlib.resources import files

import mujoco
import numpy as np

from reafference.errors import require_positive
from reafference.numerics.arrays import Floats
from reafference.sim.sensors import BOARDS, RATE

FRICTION = 0.5
"""Sliding friction of the usual floor."""
GRAVITY = 9.81
CROUCH, LEAN, SPREAD = 0.46, 0.19, 0.07  # the standing posture, rad
WATTS_PER_SQUARED_TORQUE = 8.0  # a 12 V motor of 1 N m/A that stalls at 1.5 N m has 8 ohms

_SUBSTEPS = 4
_STATE = mujoco.mjtState.mjSTATE_INTEGRATION


@lru_cache(maxsize=8)
def load_model(friction: float = FRICTION) -> mujoco.MjModel:
    """Return the MuJoCo model on a floor of the given friction. It is shared: do not change it."""
    require_positive(friction=friction)
    xml = files("reafference.sim").joinpath("humanoid.xml").read_text(encoding="utf-8")
    model = mujoco.MjModel.from_xml_string(xml)
    model.opt.timestep = 1 / (RATE * _SUBSTEPS)
    model.geom("floor").friction[0] = friction
    return model


def pose(**angles: float) -> Floats:
    """Return one angle per servo, in rad: those given by name, and zero for the others."""
    model = load_model()
    result = np.zeros(model.nu)
    for servo, angle in angles.items():
        result[model.actuator(servo).id] = angle
    return result


def both(mirrored: bool = False, **angles: float) -> Floats:
    """Return `pose` with each angle on the left and, negated if ``mirrored``, on the right."""
    left = pose(**{f"l_{joint}": angle for joint, angle in angles.items()})
    right = pose(**{f"r_{joint}": angle for joint, angle in angles.items()})
    return left - right if mirrored else left + right


STANDING: Floats = both(hip_pitch=-CROUCH - LEAN, knee=2 * CROUCH, ankle_pitch=-CROUCH) + both(
    mirrored=True, hip_roll=SPREAD, ankle_roll=-SPREAD, shoulder_roll=0.15
)


class Humanoid:
    """The robot, standing at the origin and facing along x."""

    def __init__(self, friction: float = FRICTION) -> None:
        self._model = load_model(friction)
        self._data = data = mujoco.MjData(self._model)
        data.qpos[2] = 0.063 + 0.152 * np.cos(CROUCH) * np.cos(SPREAD)  # soles on the floor
        data.qpos[3:7] = np.cos(LEAN / 2), 0, np.sin(LEAN / 2), 0
        data.qpos[7:] = STANDING

        # Views into MuJoCo's memory are taken once, since each look-up costs as much as a sum.
        torso = data.body("torso")
        self.configuration: Floats = data.qpos
        self.up: Floats = torso.xmat[6:]
        self._force, self._targets = torso.xfrc_applied[:3], data.ctrl
        self._live = data.sensordata, data.actuator_force, data.qvel[6:]
        self._substeps = [np.zeros((_SUBSTEPS, len(view))) for view in self._live]
        self._back_emf = self._model.dof_damping[6:]

        n_axes = 3 * len(BOARDS)
        identity = np.eye(self._model.nsensordata)
        horizontal = np.flatnonzero(np.arange(n_axes) % 3 < 2)
        readout = np.vstack([identity[horizontal] / GRAVITY, identity[n_axes:]])
        # The mean over a tick stands for the sensors' anti-aliasing filter.
        self._mean_readout = np.tile(readout, _SUBSTEPS) / _SUBSTEPS

    def step(self, targets: Floats, force: Floats) -> tuple[Floats, float]:
        """Advance one tick, with the servos aiming at ``targets`` and ``force`` (N) on the torso.

        Returns the tick's sixteen true accelerations (g) followed by the torso's three angular
        velocities (rad/s), and the electrical power (W).
        """
        self._targets[:], self._force[:] = targets, force
        sensors, torque, speed = self._substeps
        for k in range(_SUBSTEPS):
            mujoco.mj_step(self._model, self._data)
            sensors[k], torque[k], speed[k] = self._live
        drawn = np.maximum(torque * (torque - self._back_emf * speed), 0).sum()
        return self._mean_readout @ sensors.ravel(), WATTS_PER_SQUARED_TORQUE * drawn / _SUBSTEPS

    def save(self) -> Floats:
        """Return all that `restore` needs to continue exactly from this moment."""
        state = np.empty(mujoco.mj_stateSize(self._model, _STATE))
        mujoco.mj_getState(self._model, self._data, state, _STATE)
        return state

    def restore(self, state: Floats) -> None:
        """Go back to a moment kept by `save`."""
        mujoco.mj_setState(self._model, self._data, state, _STATE)
