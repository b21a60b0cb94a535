"""Every dependency at the lowest version that `pyproject.toml` allows, installed into a new
environment, with the tests of the readers, of the kernels, and of `fit`, `apply`, `export` and
`live` run there."""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from benchmarks.harness import ROOT, Table

TESTS = ("tests/logs", "tests/cli/test_fit_apply.py", "tests/live/test_live.py", "tests/numerics")
TEST_TOOLS = ("pytest", "hypothesis", "xlsxwriter")


def lowest_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [x for extra in project["optional-dependencies"].values() for x in extra]
    bounds = (line.split(">=") for line in project["dependencies"] + extras if ">=" in line)
    # Some packages number their builds in a fourth place.
    return [f"{name}=={low}{'.0' * (2 - low.count('.'))}.*" for name, low in bounds]


def run():
    pins = lowest_versions()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        python = Path(folder, "Scripts" if os.name == "nt" else "bin", "python")
        subprocess.run([python, "-m", "pip", "install", "-q", *pins, *TEST_TOOLS], check=True)
        paths = {"PYTHONPATH": f"{ROOT / 'src'}{os.pathsep}{ROOT}", "NUMBA_CACHE_DIR": folder}
        command = [python, "-m", "pytest", "-q", "--tb=line", *TESTS]
        tests = subprocess.run(
            command, cwd=ROOT, env=os.environ | paths, capture_output=True, text=True
        )
    if tests.returncode:
        raise SystemExit(tests.stdout)
    outcome = re.sub(r" in [\d.]+s.*", "", tests.stdout.splitlines()[-1])
    yield Table(["Packages", "Tests"], [[", ".join(pins), outcome]])
