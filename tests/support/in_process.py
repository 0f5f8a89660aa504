"""A daemon on a thread of the test's own process.

A test calls its method table directly, and nothing happens between calls. After `listen` it is the
whole daemon, with its lock, socket, log and upkeep: that is what a user's commands talk to.
"""

import json
import os
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from anyio.from_thread import start_blocking_portal

from agent_mem_daemon.operations.call import PERSON
from agent_mem_daemon.operations.handoff import doc_refresh
from agent_mem_daemon.server.daemon import Daemon
from agent_mem_daemon.server.logs import start_logging
from agent_mem_daemon.store.erasing import scrubbing
from agent_mem_daemon.store.tables import items
from agent_mem_protocol import locks


class Memory:
    def __init__(self, home):
        self.home, self._serving, self._thread = home, None, ExitStack()
        self._portal = self._thread.enter_context(start_blocking_portal())
        self._load()

    @classmethod
    @contextmanager
    def new(cls):
        with tempfile.TemporaryDirectory(prefix="am-") as home, closing(cls(Path(home))) as memory:
            yield memory

    def _load(self):
        self._daemon = self._portal.call(Daemon, self.home)
        self._service = self._portal.call(self._daemon.service)

    def listen(self):
        """No pid is recorded in the lock, so that nobody who stops it signals the test."""

        async def serve():
            end_logging = start_logging(self.home, to_stderr=False)
            try:
                await self._daemon.serve(lock)
            finally:
                end_logging()
                os.close(lock)

        lock = locks.acquire(str(self.home), locks.DAEMON_LOCK, wait=60)
        os.ftruncate(lock, 0)
        self._serving = self._portal.start_task_soon(serve)

    def close(self):
        with self._thread:
            if self._serving:
                self._portal.call(self._daemon.stop)
                self._serving.result()
            else:
                self._portal.call(self._service.database.close)

    def restart(self):
        self._portal.call(self._service.database.close)
        self._load()

    def scrub(self):
        """What the daemon does by itself at its next lull."""
        self._portal.call(doc_refresh.refresh_blocks, self._service)
        self._portal.call(self._service.database.run_bare, scrubbing.scrub)

    def call(self, method, /, **arguments):
        return self.call_as(PERSON, method, **arguments)

    def call_as(self, caller, method, request_key=None, /, **arguments):
        return self._portal.call(self._service.call, method, arguments, caller, request_key)

    def with_store(self, job):
        return self._portal.call(self._service.database.run, job)

    def _settle(self, result):
        assert not result["errors"]
        while not self.call("settle", project_ids=result["project_ids"])["settled"]:
            pass
        return result

    def ingest(self, *events):
        return self._settle(self.call("ingest", lines=list(enumerate(map(json.dumps, events)))))

    def import_file(self, path):
        return self._settle(self.call("import_files", files=[(str(path), None)]))

    def export(self, path):
        lines, page = [], {"after": None}
        while (page := self.call("export", after=page["after"]))["after"] is not None:
            lines += page["lines"]
        path.write_text("\n".join(lines + page["lines"]) + "\n", encoding="utf-8")
        return path

    def items(self):
        """Every derived item with its history, hidden ones too, in the order of creation."""
        self.call("list_projects")

        def read(store):
            found = sorted(items.select(store, "1"), key=lambda item: item.order)
            return [(item, items.history(store, item.id)) for item in found]

        return self.with_store(read)
