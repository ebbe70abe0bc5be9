"""Replies on disk, by a digest of the request, so that nothing is paid for twice."""

import sqlite3
from pathlib import Path
from typing import Any

import orjson

from gateway_plugin.errors import InvalidInput, Unavailable
from gateway_plugin.fileio.home import assay_home
from trainers.llm.messages import Reply

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"ASLC")


class Cache:
    """An SQLite file, committed after each write. A row with no reply is a call in flight."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or assay_home() / "replies.sqlite"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(0o600)
        try:
            self._database = sqlite3.connect(self.path, timeout=30, isolation_level=None)
            self._prepare()
        except sqlite3.Error as error:
            raise InvalidInput(f"{self.path} cannot serve as the reply cache: {error}") from error

    def get(self, key: str) -> Reply | None:
        found = self._run("SELECT reply FROM calls WHERE key = ? AND reply IS NOT NULL", key)
        return Reply(**orjson.loads(found[0])) if found else None

    def put(self, key: str, reply: Reply) -> None:
        self._run("INSERT OR REPLACE INTO calls VALUES (?, ?)", key, orjson.dumps(reply))

    def mark_sent(self, key: str) -> None:
        self._run("INSERT OR IGNORE INTO calls VALUES (?, NULL)", key)

    def mark_failed(self, key: str) -> None:
        self._run("DELETE FROM calls WHERE key = ? AND reply IS NULL", key)

    def lost(self, key: str) -> bool:
        """Whether a run was killed after sending this call and before its reply came."""
        return bool(self._run("SELECT 1 FROM calls WHERE key = ? AND reply IS NULL", key))

    def _run(self, statement: str, *values: object) -> Any:
        try:
            return self._database.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            raise Unavailable(f"the reply cache {self.path} failed: {error}") from error

    def _prepare(self) -> None:
        run = self._database.execute
        with self._database:
            run("BEGIN IMMEDIATE")
            if not run("SELECT 1 FROM sqlite_master").fetchone():
                run("CREATE TABLE calls (key TEXT PRIMARY KEY, reply BLOB)")
                run(f"PRAGMA application_id = {_APPLICATION_ID}")
                run(f"PRAGMA user_version = {FORMAT_VERSION}")
        stamp = run("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
        if stamp != (_APPLICATION_ID, FORMAT_VERSION):
            raise InvalidInput(f"{self.path} is not a reply cache of format {FORMAT_VERSION}")
        run("PRAGMA journal_mode = WAL")
        run("PRAGMA synchronous = NORMAL")
