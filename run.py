"""Run reafference from a clone, in an environment of its own in .venv.

python run.py demo         any reafference command works in place of demo
python run.py test         the tests; further arguments go to pytest
python run.py benchmarks   the benchmarks; further arguments name topics
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TASKS = {
    "test": ("[test]", ["pytest", "-n", "auto", "--dist", "worksteal"]),
    "benchmarks": ("[bench]", ["benchmarks"]),
}


def install(extra):
    """Install the project, unless it was installed like this since it last changed."""
    wanted = (ROOT / "pyproject.toml").read_bytes() + f"{ROOT}{extra}".encode()
    stamp = ENVIRONMENT / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if stamp.exists():
        return
    print(f"Installing into {ENVIRONMENT}. This takes a minute, once.", flush=True)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    if subprocess.call([PYTHON, "-m", "pip", "install", "-q", "-e", f".{extra}"], cwd=ROOT):
        sys.exit("The installation failed; pip's message above says why.")
    stamp.touch()


def main(arguments):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"reafference needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if not arguments:
        sys.exit(__doc__)
    if arguments[0] in TASKS:
        extra, command = TASKS[arguments[0]]
        install(extra)
        if arguments[0] == "test":  # Each core has a worker, so BLAS's own threads only contend.
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        return subprocess.call([PYTHON, "-m", *command, *arguments[1:]], cwd=ROOT)
    install("")
    return subprocess.call([PYTHON, "-m", "reafference", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
