"""Work on all cores, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

import joblib
from joblib.externals import loky

from graphormer.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

CHUNK_SIZE = 2048  # molecules in one piece of work for one core


def chunks_of(items: Iterable[Item]) -> Iterator[list[Item]]:
    items = iter(items)
    while chunk := list(islice(items, CHUNK_SIZE)):
        yield chunk


def map_in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like ``map``. Unlike ``joblib.Parallel``, it waits for a consumer that is the slower."""
    items, cores = iter(items), joblib.cpu_count()
    first = list(islice(items, cores))
    if len(first) < 2:
        yield from map(work, chain(first, items))
        return
    workers = loky.get_reusable_executor(len(first), env={"OMP_NUM_THREADS": "1"})
    try:
        pending = deque(workers.submit(work, item) for item in first)
        for item in items:
            pending.append(workers.submit(work, item))
            if len(pending) > 2 * cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except loky.BrokenProcessPool:
        raise InputError("a worker was killed, perhaps for want of memory. Run again") from None
