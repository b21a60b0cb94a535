"""Flash and RAM of the exported header on a Cortex-M4, in float, for six channels at 100 Hz.

The default filter has one target and a cutoff of 3 Hz. Built with `arm-none-eabi-gcc -O2
-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16`. Flash is code and constants, without
the C library's `memcpy` and `memset`. Stack is the sum of the frames that `-fstack-usage` reports.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

import reafference as rf
from benchmarks.c_speed import models
from benchmarks.harness import Skipped, Table

COMPILER = "arm-none-eabi-gcc"
FLAGS = "-O2 -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -fstack-usage -c"
FIRMWARE = """
#include "model.h"
static model_state state;
void start(void) { model_reset(&state); }
int tick(const model_real *in, model_real *out) { return model_step(&state, in, out); }
"""


def measure(model):
    """Bytes of flash, of state and of stack."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rf.export_c(model, folder / "model.h")
        (folder / "main.c").write_text(FIRMWARE)
        subprocess.run([COMPILER, *FLAGS.split(), "main.c"], cwd=folder, check=True)
        sizes = subprocess.check_output(["arm-none-eabi-size", folder / "main.o"], text=True)
        text, data, bss = map(int, sizes.splitlines()[1].split()[:3])
        frames = (folder / "main.su").read_text().splitlines()
        return text + data, data + bss, sum(int(frame.split("\t")[1]) for frame in frames)


def run():
    if not shutil.which(COMPILER):
        raise Skipped(f"needs {COMPILER}, from Debian's gcc-arm-none-eabi")
    version = subprocess.check_output([COMPILER, "-dumpversion"], text=True).strip()
    rows = [[name, *(size / 1000 for size in measure(model))] for name, model in models(6).items()]
    yield Table(["Model", "Flash, kB", "State, kB", "Stack, kB"], rows, note=f"GCC {version}.")
