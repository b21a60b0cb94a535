"""Run benchmark topics, each in a process of its own and on one thread unless it says otherwise."""

import argparse
import re
import subprocess
import sys
from importlib import import_module

from benchmarks.harness import ROOT, Skipped, with_threads
from reafference.files import atomic_write

PAGE = ROOT / "docs/benchmarks.md"
TOPICS = sorted(
    path.stem
    for path in (ROOT / "benchmarks").glob("[a-z]*.py")
    if "\ndef run(" in path.read_text()
)


def markdown(table):
    rows = [table.header, ["---"] * len(table.header), *table.cells]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join(filter(None, [table.title and f"**{table.title}**", grid, table.note]))


def run_topic(topic, write):
    """A topic's section: its docstring gives the method, and its tables the figures."""
    module = import_module(f"benchmarks.{topic}")
    parts = [f"## {topic}", module.__doc__.strip()]
    print(*parts, sep="\n\n")
    try:
        for table in module.run():
            parts.append(markdown(table))
            print(f"\n{parts[-1]}", flush=True)
    except Skipped as reason:
        print(f"\nSkipped: {reason}")
        return
    if write:
        head, *old = re.split(r"^(?=## )", PAGE.read_text(encoding="utf-8"), flags=re.M)
        sections = {text.split()[1]: text for text in old} | {topic: "\n\n".join(parts)}
        kept = [head, *(sections[name] for name in TOPICS if name in sections)]
        with atomic_write(PAGE) as handle:
            handle.write(("\n\n".join(text.strip() for text in kept) + "\n").encode())


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"default: all of {', '.join(TOPICS)}")
    parser.add_argument("--write", action="store_true", help="update docs/benchmarks.md")
    options = parser.parse_args()
    if unknown := set(options.topics) - set(TOPICS):
        parser.error(f"no topic {', '.join(unknown)}; there are {', '.join(TOPICS)}")
    failures = 0
    for topic in options.topics or TOPICS:
        call = f"from benchmarks.__main__ import run_topic; run_topic({topic!r}, {options.write})"
        failures += (
            subprocess.call([sys.executable, "-c", call], env=with_threads(1), cwd=ROOT) != 0
        )
        print()
    return failures


if __name__ == "__main__":
    sys.exit(main())
