import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import reafference as rf
from reafference.cli.main import main
from reafference.sim.arm import move_arm
from reafference.sim.loops import BALANCER, holds


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command):
    return main(command.split())


def write_loop(path, names, loop=BALANCER, seed=0, same_row=False):
    flown = loop.record(seed=seed)
    log = np.c_[flown.log, flown.filtered]
    if same_row:
        log[:-1, 1] = log[1:, 1]
    pl.DataFrame(log, names).with_columns(time=np.arange(len(log)) / loop.rate).write_csv(path)
    return np.c_[flown.log, flown.filtered]


@pytest.mark.parametrize(
    ("names", "options", "same_row"),
    [
        (["pitch", "motor", "setpoint", "filtered"], "--target pitch", False),
        (["pitch", "motor", "setpoint", "pitch_filtered"], "--target pitch*", False),
        (["a", "b", "c", "d"], "--target a", True),
        (["a", "b", "c", "d"], "--commands b", False),
    ],
)
def test_a_loops_log_gives_a_filter_that_holds_in_the_loop(names, options, same_row):
    write_loop("loop.csv", names, same_row=same_row)
    assert run(f"fit loop.csv --out m.npz {options}") == 0
    model = rf.load("m.npz")
    taken = names[:2] if "--target" in options else names
    assert (model.channels, model.outputs) == (tuple(taken), (names[0],))
    stream = model.stream()
    assert holds(BALANCER, lambda row: stream.step(dict(zip(names, [*row, 0], strict=True))))

    as_sent = write_loop("new.csv", names, seed=1, same_row=same_row)[:, : len(taken)]
    assert run("apply m.npz new.csv --out out.csv") == 0
    out = pl.read_csv("out.csv")
    np.testing.assert_allclose(out[names[0]][999:], model.transform(as_sent)[999:, 0], atol=1e-6)
    assert (out["alarm"] != 0).mean() < 0.01


def test_a_loop_at_rest_is_refused_with_the_cure(tmp_path, capsys):
    write_loop("loop.csv", list("abcd"), replace(BALANCER, setpoint=(0, 1)))
    assert run("fit loop.csv --out m.npz --target a") == 1
    assert "reafference excitation" in capsys.readouterr().err
    assert not (tmp_path / "m.npz").exists()
    assert run("fit loop.csv --out m.npz") == 1
    assert run("fit loop.csv --out m.npz --method guided") == 0
    assert "Not for feedback" in capsys.readouterr().out


def test_the_test_signal_is_written_as_numbers_and_as_c(tmp_path):
    for out in ("sweep.csv", "sweep.h") * 2:
        assert run(f"excitation --rate 200 --size 0.5 --axes 2 --out {out}") == 0
    written = pl.read_csv("sweep.csv").drop("time").to_numpy()
    np.testing.assert_array_equal(written, rf.excitation(200, 0.5, axes=2))
    (tmp_path / "log.csv").write_text("time,a\n0,1\n")
    assert run("excitation --rate 200 --size 0.5 --out log.csv") == 1


def test_an_arms_contacts_are_scored_and_their_residual_is_written(capsys):
    for name, seed in (("arm.csv", 0), ("new.csv", 1)):
        arm = move_arm(seconds=90, n_pushes=6, n_joints=3, seed=seed)
        columns = arm.columns("torque", "target") | {"touched": arm.contact.astype(int)}
        pl.DataFrame(columns).write_csv(name)
    assert run("fit arm.csv --rate 100 --out m.npz --commands target_* --contacts touched") == 0
    assert rf.load("m.npz").outputs == ("torque_1", "torque_2", "torque_3")
    capsys.readouterr()
    assert run("score new.csv m.npz --rate 100 --contacts touched") == 0
    assert re.search(r"[56] of 6", capsys.readouterr().out)
    assert run("apply m.npz new.csv --rate 100 --out out.csv --residuals") == 0
    size = np.linalg.norm(pl.read_csv("out.csv").select("^.*_residual$").to_numpy(), axis=1)
    assert size[arm.contact].mean() > 3 * size[~arm.contact].mean()


def write_encoder(path, seed):
    time = np.arange(4000) / 100
    noise = np.random.default_rng(seed).normal(0, 0.02, len(time))
    angle, speed = np.sin(3 * time + seed), 3 * np.cos(3 * time + seed)
    pl.DataFrame({"time": time, "angle": angle + noise, "tracked": speed}).write_csv(path)
    return angle, speed


def test_derivative_ahead_and_reference_give_what_they_name_and_score_compares(capsys):
    write_encoder("old.csv", 0)
    angle, speed = write_encoder("new.csv", 1)
    cases = {
        "speed": ("--channels angle --derivative", "angle_dot", speed),
        "ahead": ("--channels angle --ahead 0.1", "angle", np.roll(angle, -10)),
        "truth": ("--reference tracked", "tracked", speed),
    }
    for name, (options, column, expected) in cases.items():
        assert run(f"fit old.csv --out {name}.npz {options}") == 0
        assert rf.load(f"{name}.npz").channels == ("angle",)
        assert run(f"apply {name}.npz new.csv --out out.csv") == 0
        error = (pl.read_csv("out.csv")[column].to_numpy() - expected)[500:-10]
        assert error.std() < 0.1 * expected.std()
    capsys.readouterr()
    assert run("score new.csv speed.npz truth.npz --reference tracked") == 0
    gains = re.findall(r"^(?:speed|truth)\.npz +([\d.]+)×", capsys.readouterr().out, re.M)
    assert len(gains) == 2 and min(map(float, gains)) > 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--kinds angle", "NAME=KIND"),
        ("--kinds angle=wobbly", "no kind of channel"),
        ("--smoothness 2", "--smoothness does not apply"),
        ("--method loop --target angle", "--commands"),
        ("--target angle --commands angle", "both a target and a command"),
        ("--subjects tracked", "needs --falls"),
    ],
)
def test_options_that_cannot_work_are_named(options, message, capsys):
    write_encoder("log.csv", 0)
    assert run(f"fit log.csv --out m.npz {options}") == 1
    assert message in capsys.readouterr().err


def test_a_kind_can_be_overridden():
    write_encoder("log.csv", 0)
    assert run("fit log.csv --out m.npz --target angle --kinds angle=angle:-4:4") == 0
    assert rf.load("m.npz").inputs.kinds.periods.tolist() == [8, 0]


def test_more_readings_than_commands_need_a_target(capsys):
    flown = BALANCER.record()
    second = flown.movement + np.random.default_rng(9).normal(0, 0.004, flown.movement.shape)
    pl.DataFrame(np.c_[flown.log[:, :2], second], ["a", "motor", "b"]).write_csv("loop.csv")
    assert run("fit loop.csv --rate 200 --out m.npz") == 1
    assert "move a, b. Name the readings" in " ".join(capsys.readouterr().err.split())


def test_a_real_arms_positions_are_not_taken_for_a_loops_commands(shared):
    arm = np.load(shared / "data/arms/six_joint_contacts.npz")
    columns = {f"{k}{j}": arm[k][:60_000, j] for k in ("current", "position") for j in range(6)}
    pl.DataFrame(columns).write_csv("arm.csv")
    assert run("fit arm.csv --rate 100 --out m.npz --commands position*") == 0
    assert rf.load("m.npz").outputs == tuple(f"current{j}" for j in range(6))
