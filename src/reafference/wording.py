"""Counts and lists in notes and errors."""

from collections.abc import Iterable, Mapping


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int = 6) -> str:
    names = list(names)
    if len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"


def gathered(notes: Mapping[str, Iterable[str]]) -> list[str]:
    """The notes on several files or parts, each once: with their names, unless all have it."""
    where: dict[str, list[str]] = {}
    for name, own in notes.items():
        for note in own:
            where.setdefault(note, []).append(name)
    found = [
        x if len(names) >= len(notes) else f"{listed(names, 3)}: {x}" for x, names in where.items()
    ]
    if len(found) > 12 and len(notes) > 1:
        found[10:-1] = [f"There are {len(found) - 11:,} more notes like these."]
    return found
