"""What commands say."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

if TYPE_CHECKING:
    from rich.console import Console

    from reafference.report.table import Table


Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]


def _console(stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(text: str, stderr: bool = False) -> None:
    _console(stderr).print(text, soft_wrap=True)


def show_table(table: "Table") -> None:
    from rich.table import Table as Grid

    grid = Grid(box=None, pad_edge=False)
    for name in table.header:
        grid.add_column(name, overflow="fold")
    for row in table.cells:
        grid.add_row(*row)
    console = _console()
    if not console.is_terminal:
        console.width = 1000
    console.print(*filter(None, (table.title, grid, table.note)), sep="\n")


@contextmanager
def progress(description: str) -> Iterator[Callable[[float], None]]:
    """A bar on a terminal's standard error. Call what this yields with the share that is done."""
    from rich.markup import escape
    from rich.progress import Progress

    console = _console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(escape(description), total=None)
        yield lambda share: bar.update(task, total=1.0, completed=share)
