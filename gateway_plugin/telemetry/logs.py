"""JSON lines on stderr, written by a thread so that a slow reader cannot stall requests."""

import logging
import queue
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from logging.handlers import QueueHandler, QueueListener

import orjson

_BACKLOG = 10_000


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage().encode(errors="replace").decode(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return orjson.dumps(line).decode()


class _DroppingHandler(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            self.queue.put_nowait(record)


@contextmanager
def json_logs(level: str) -> Iterator[None]:
    backlog: queue.Queue[logging.LogRecord] = queue.Queue(_BACKLOG)
    handler = _DroppingHandler(backlog)
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("gateway_plugin").setLevel(level.upper())
    # It quotes malformed requests, and a quoted header may hold a key.
    logging.getLogger("aiohttp.server").disabled = True
    listener = QueueListener(backlog, logging.StreamHandler())
    listener.start()
    try:
        yield
    finally:
        with suppress(queue.Full):
            listener.stop()
