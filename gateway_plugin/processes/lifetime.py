"""Ends a child process when its parent ends."""

import multiprocessing
import os
import signal
import threading


def exit_with_parent(stop: signal.Signals) -> None:
    """Have this process sent `stop` when its parent ends, even by SIGKILL."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), stop)

    threading.Thread(target=watch, daemon=True).start()
