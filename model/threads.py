"""Sharing a kernel's rows among threads, where there are enough rows to repay starting them."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

SHARE_ROWS = 1 << 15
MOST_THREADS = 16


def in_shares(count: int, work: Callable[[slice], object]) -> None:
    """Call `work` with slices that cover `count` rows once."""
    if count < 2 * SHARE_ROWS:
        work(slice(count))
        return
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, MOST_THREADS)) as pool:
        list(pool.map(work, [slice(start, start + SHARE_ROWS) for start in range(0, count, SHARE_ROWS)]))
