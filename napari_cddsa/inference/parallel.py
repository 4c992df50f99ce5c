"""Several jobs on several cores. One job a core is quicker than every core on each job in turn."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

MOST_WORKERS = 4
Item = TypeVar("Item")
Answer = TypeVar("Answer")


def in_parallel(
    work: Callable[[Item], Answer], items: Sequence[Item], least_workers: int = 2
) -> Generator[Answer, None, None]:
    """Answers come in order. Two workers help even on one core or a GPU, where one reads while the other computes."""
    threads = torch.get_num_threads()
    workers = min(len(items), max(threads, least_workers), MOST_WORKERS)
    if workers < 2:
        yield from map(work, items)
        return

    def take_share() -> None:
        torch.get_num_threads()  # torch sets a thread up at its first use, which would undo the next line
        torch.set_num_threads(max(threads // workers, 1))

    pool = ThreadPoolExecutor(workers, initializer=take_share)
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
