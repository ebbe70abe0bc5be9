"""JSON lines on stderr, written by a thread so that a slow reader cannot stall requests."""

import logging
import select
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import orjson

_BACKLOG = 10_000
# Waking the thread for each line, as logging's QueueListener does, slows the proxy measurably.
_SECONDS_BETWEEN_WRITES = 0.05
_LAST_WRITE_SECONDS = 2.0

_backlog: deque[bytes] = deque(maxlen=_BACKLOG)


def write_line(level: int, message: str, fields: Mapping[str, object]) -> None:
    """Queue one line. Each request's line comes here directly, which spares a `LogRecord`."""
    name = logging.getLevelName(level).lower()
    line = {"time": datetime.now(UTC), "level": name, "message": message, **fields}
    _backlog.append(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))


class _JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        message = self.format(record).encode(errors="replace").decode()
        write_line(record.levelno, message, getattr(record, "fields", {}))


def _write(stop: threading.Event) -> None:
    with open(sys.stderr.fileno(), "wb", buffering=0, closefd=False) as stderr:
        while not stop.wait(_SECONDS_BETWEEN_WRITES) or _backlog:
            while _backlog:
                # A pipe keeps a write of this size whole, so workers' lines do not mix.
                lines = _backlog.popleft()
                while _backlog and len(lines) + len(_backlog[0]) <= select.PIPE_BUF:
                    lines += _backlog.popleft()
                with suppress(OSError):
                    stderr.write(lines)


@contextmanager
def json_logs(level: str) -> Iterator[None]:
    stop = threading.Event()
    logging.basicConfig(handlers=[_JsonHandler()], format="%(message)s", force=True)
    logging.getLogger("gateway_plugin").setLevel(level.upper())
    # It quotes malformed requests, and a quoted header may hold a key.
    logging.getLogger("aiohttp.server").disabled = True
    writer = threading.Thread(target=_write, args=(stop,), daemon=True)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join(_LAST_WRITE_SECONDS)
