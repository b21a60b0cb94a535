"""What commands say, and where their work runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from rich.console import Console

from reafference.errors import InputError, import_extra

if TYPE_CHECKING:
    from reafference.report.table import Table


_PATIENCE_SECONDS = 10

Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]


def _console(stderr: bool = False) -> Console:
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


@contextmanager
def cluster(scheduler: str | None) -> Iterator[None]:
    """Run parallel work on the Dask scheduler at this address, or on this machine without one."""
    if scheduler is None:
        yield
        return
    from joblib import parallel_config

    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=_PATIENCE_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The Dask scheduler at {scheduler} has no workers.") from error
        with parallel_config(backend="dask"):
            yield
