"""Steady traffic while a test changes something."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

_MOST_CALLS = 50_000


@contextmanager
def under_load(call, threads=2):
    """Yield the growing list of results. A call that raises fails the test."""
    stop, results = threading.Event(), []

    def repeat():
        while not stop.wait(0.002) and len(results) < _MOST_CALLS:
            results.append(call())

    with ThreadPoolExecutor(threads) as pool:
        loops = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield results
        finally:
            stop.set()
        for loop in loops:
            loop.result()
