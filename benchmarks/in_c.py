"""Running a model's header, on this machine and on an emulated Cortex-M4F. The tests use it too."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import reafference as rf

STRICT = "-Wall -Wextra -Werror -pedantic -Wconversion -Wshadow -Wdouble-promotion".split()  # noqa: SIM905
C99, CPP = ["cc", "-std=c99"], ["c++", "-x", "c++", "-std=c++11"]
AS_ON_A_CHIP = [*C99, "-Dmodel_VECTORS=0"]
CORTEX = "arm-none-eabi-gcc -O2 -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16".split()  # noqa: SIM905
EMULATOR = "qemu-system-arm -M mps2-an386 -nographic -semihosting -icount shift=0 -nic none".split()  # noqa: SIM905
HAS_CORTEX = bool(shutil.which(CORTEX[0]) and shutil.which(EMULATOR[0]))
NEEDS_CORTEX = "needs Debian's gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm"

_DRIVER = """
#include <stdio.h>
#include "model.h"
int main(void) {
    static model_state state;
    model_real in[model_INPUTS], out[model_OUTPUTS + 2];
    memset(&state, 0xff, sizeof state);
    model_reset(&state);
    while (fread(in, sizeof in, 1, stdin)) {
        out[model_OUTPUTS + 1] = (model_real)model_step(&state, in, out);
        out[model_OUTPUTS] = state.surprise;
        fwrite(out, sizeof out, 1, stdout);
    }
    return 0;
}
"""
# The vector table, and a reset that switches the floating-point unit on.
_START = """
extern void _start(void);
static void reset(void) { *(volatile unsigned *)0xE000ED88 |= 0xFu << 20; _start(); }
__attribute__((section(".vectors"), used))
static void (*const vectors[])(void) = {(void (*)(void))0x20400000, reset};
"""
# Under -icount, SysTick counts down once in 40 instructions.
_COUNTER = """
#include <stdio.h>
#include "model.h"
static model_state state;
__attribute__((noipa)) int tick(const float *in, float *out) { return model_step(&state, in, out); }
int main(void) {
    volatile uint32_t *const systick = (volatile uint32_t *)0xE000E010;
    float in[model_INPUTS], out[model_OUTPUTS];
    FILE *samples = fopen("samples", "rb"), *counts = fopen("counts", "wb");
    systick[1] = 0xFFFFFF, systick[0] = 5;
    while (fread(in, sizeof in, 1, samples)) {
        uint32_t count = systick[2];
        tick(in, out);
        count = 40 * ((count - systick[2]) & 0xFFFFFF);
        fwrite(&count, sizeof count, 1, counts);
    }
    return fclose(counts);
}
"""


def build_and_run(folder, source, flags=C99, stdin=b""):
    subprocess.run([*flags, *STRICT, "-O2", source, "-o", "program"], cwd=folder, check=True)
    return subprocess.run(folder / "program", input=stdin, capture_output=True)


def run_header(model, X, double=False, flags=C99):
    """The header's outputs (rows, n_outputs), surprise and level for each row of `X`."""
    real = np.float64 if double else np.float32
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rf.export_c(model, folder / "model.h", double=double)
        (folder / "main.c").write_text(_DRIVER)
        printed = build_and_run(folder, "main.c", flags, np.asarray(X, real).tobytes()).stdout
    results = np.frombuffer(printed, real).reshape(len(X), -1)
    return results[:, :-2], results[:, -2], results[:, -1].astype(int)


def on_cortex(folder, source):
    """Build the program for a Cortex-M4F, and run it on the emulator with `folder` as its own."""
    (folder / "start.c").write_text(_START)
    linking = ["--specs=rdimon.specs", "-Wl,--section-start=.vectors=0"]
    subprocess.run([*CORTEX, *linking, "start.c", source, "-o", "firmware"], cwd=folder, check=True)
    command = [*EMULATOR, "-kernel", "firmware"]
    return subprocess.run(command, cwd=folder, input=b"", capture_output=True, timeout=300)


def self_test_on_cortex(model, double=False):
    """What the header's self-test prints there."""
    with tempfile.TemporaryDirectory() as name:
        rf.export_c(model, Path(name) / "model.h", double=double, self_test=True)
        result = on_cortex(Path(name), "model_self_test.c")
    return result.stdout.decode().strip()


def instructions(model, X):
    """The instructions of each step on the rows of `X`, to the nearest 40."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rf.export_c(model, folder / "model.h")
        (folder / "main.c").write_text(_COUNTER)
        np.asarray(X, np.float32).tofile(folder / "samples")
        on_cortex(folder, "main.c").check_returncode()
        return np.fromfile(folder / "counts", np.uint32)


def note_on_header(monitor, X):
    """For a table: how often the header's level differs from Python's, and what a step costs."""
    n_different = (run_header(monitor, X)[2] != monitor.levels(X)).sum()
    note = f"In float, the C gives another level than Python on {n_different} of {len(X):,} rows."
    if HAS_CORTEX:
        note += (
            f" A step takes {instructions(monitor, X[:200]).max():,} instructions on a Cortex-M4F."
        )
    return note
