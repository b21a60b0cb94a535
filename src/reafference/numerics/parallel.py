"""The one parallel map: threads on this machine, or joblib's active backend, such as Dask."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None = None
) -> Iterator[Result]:
    """`function` of each item, in the items' order, so that sums come out the same every time.

    ``n_jobs=None`` follows `joblib.parallel_config`. Outside one it uses every core, or
    ``OMP_NUM_THREADS`` of them where that is set.
    """
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or (n_jobs := n_jobs or _default_jobs()) == 1:
        yield from map(function, chain(first, items))
        return
    # Imported late, since a short log's one block needs none of it.
    from joblib.parallel import Parallel, ThreadingBackend, delayed, get_active_backend
    from threadpoolctl import threadpool_limits

    backend, _ = get_active_backend(prefer="threads")
    with threadpool_limits(1):
        if isinstance(backend, ThreadingBackend):
            yield from _in_threads(function, chain(first, items), backend.effective_n_jobs(n_jobs))
            return
        # Arguments ride inside the task. Given apart, joblib would park them on one Dask worker,
        # and they would be lost with it.
        tasks = (delayed(partial(function, item))() for item in chain(first, items))
        yield from Parallel(n_jobs, return_as="generator", batch_size=1)(tasks)


def _in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> Iterator[Result]:
    """joblib's threads run ahead of the reader without limit, so results pile up in memory."""
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(n_threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _default_jobs() -> int:
    from joblib.parallel import ThreadingBackend, cpu_count, get_active_backend

    backend, configured = get_active_backend(prefer="threads")
    if not isinstance(backend, ThreadingBackend):
        return configured or -1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdigit() and int(limit) else cpu_count()
