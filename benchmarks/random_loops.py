"""Loops with a plant, a tuned PID, a load and a sensor that are drawn at random."""

from dataclasses import replace

import numpy as np
from scipy import signal

from reafference.sim.loops import Loop, holds

KINDS = ("rate", "wheel", "heater", "position", "pendulum", "spring", "flexible", "remote")


def random_loop(seed, needs_filter=False):
    """One that holds with a perfect sensor, or that does so only under its low-pass."""
    rng = np.random.default_rng(seed)
    kinds = KINDS[-2:] if needs_filter else KINDS
    while True:
        loop = _drawn(kinds[seed % len(kinds)], rng, needs_filter)
        if loop is None:
            continue
        loop = replace(loop, limit=loop.record(10).command.std() * rng.uniform(2, 6))
        smooth = loop.low_pass(loop.cutoff) if needs_filter else None
        is_sound = all(holds(replace(loop, gain=gain), smooth) for gain in (0.6, 1, 1.5))
        if is_sound and holds(loop, None) != needs_filter:
            return loop


def _drawn(kind, rng, rings):
    def between(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    rate = float(rng.choice([100, 200, 250, 500, 1000, 2000]))
    hz = rate / between(30, 130)  # The crossover.
    w, k = 2 * np.pi * hz, between(3, 200)
    lag, derivative = w * between(1, 4), 0.0
    if kind == "wheel":
        plant = [[-w * between(0.05, 0.5)]], [k], [k]
    elif kind in ("rate", "heater"):
        drag, derivative = (0.03, 0.6 / lag) if kind == "rate" else (0.15, 0.0)
        plant = [[-w * drag, k], [0, -lag]], [0, lag], [k, 0]
    elif kind in ("flexible", "remote"):  # The sensor is on the motor's side of a spring, or not.
        ringing = w * (between(4, 15) if rings or kind == "remote" else between(1, 4))
        s, c = ringing**2 / 2, ringing * (between(0.005, 0.05) if rings else between(0.03, 0.2))
        dynamics = [[0, 1, 0, 0], [-s, -c - w / 10, s, c], [0, 0, 0, 1], [s, c, -s, -c]]
        near, far = [0, k, 0, 0], [0, 0, 0, k]
        plant = (dynamics, near, far) if kind == "flexible" else (dynamics, far, near)
    else:
        stiffness = {"pendulum": -1, "position": 0, "spring": 3}[kind] * (
            w * between(0.15, 0.4)
        ) ** 2
        dynamics = [[0, 1, 0], [-stiffness, -w * between(0.01, 0.3), k], [0, 0, -3 * lag]]
        plant = dynamics, [0, 0, 3 * lag], [0, k, 0]
    if len(plant[0]) > 2:
        derivative = between(1.5, 3.5) / w
    size, cutoff = between(0.05, 5), min(hz * between(3, 9), 0.3 * rate)
    noise = size * between(0.003, 0.1)
    loop = Loop(
        kind,
        rate,
        plant[0],
        [plant[1]],
        [plant[2]],
        pid=(1, w / between(4, 12), derivative),
        delay=int(rng.integers(1, 4)),
        load=(0, 1),
        setpoint=(size, hz * between(0.06, 0.3)),
        noise=noise,
        limit=np.inf,
        cutoff=cutoff,
        vibration=(noise * between(0.5, 3) * rng.integers(2), min(2 * cutoff, 0.42 * rate)),
    )
    cycles = np.append(hz / rate, np.geomspace(1e-4, 0.499, 500))
    gains = _open_loop(loop, cycles)
    kp = 1 / abs(gains[0])
    low_pass = signal.sosfreqz(loop.low_pass(cutoff), cycles, fs=1)[1]
    loop = replace(
        loop, pid=tuple(kp * np.array(loop.pid)), load=(kp * noise * between(0.7, 10), hz / 10)
    )
    is_tuned = abs(1 + kp * gains * low_pass).min() > 0.38
    return loop if is_tuned and abs(loop.record(10).movement).max() < 10 * size else None


def _open_loop(loop, cycles):
    plant, z, (kp, ki, kd) = loop.discrete(), np.exp(2j * np.pi * cycles), loop.pid
    n, change = len(plant), (1 - 1 / z) * loop.rate
    moved = np.linalg.solve(z[:, None, None] * np.eye(n) - plant[:, :n], plant[None, :, n : n + 1])
    return moved[:, 0, 0] * z**-loop.delay * (kp + ki / change + kd * change)
