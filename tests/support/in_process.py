"""The method table over a real database, without a daemon: quick enough for property tests."""

import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

from anyio.from_thread import start_blocking_portal

from agent_mem_daemon.operations.activity import Activity
from agent_mem_daemon.operations.call import PERSON
from agent_mem_daemon.operations.handoff import doc_refresh
from agent_mem_daemon.operations.service import Service
from agent_mem_daemon.store.erasing import scrubbing
from agent_mem_daemon.store.tables import items


class Memory:
    def __init__(self, portal, service):
        self._portal, self._service, self.home = portal, service, service.home

    @classmethod
    @contextmanager
    def new(cls):
        failure = None
        with tempfile.TemporaryDirectory() as home, start_blocking_portal() as portal:
            memory = cls(portal, portal.call(Service, Path(home), Activity()))
            try:
                yield memory
            except Exception as error:  # Raised outside, so that no task group wraps it.
                failure = error
            finally:
                portal.call(memory._service.database.close)
        if failure:
            raise failure

    def restart(self):
        self._portal.call(self._service.database.close)
        self._service = self._portal.call(Service, self.home, Activity())

    def scrub(self):
        """What the daemon does by itself at its next lull."""
        self._portal.call(doc_refresh.refresh_blocks, self._service)
        self._portal.call(self._service.database.run_bare, scrubbing.scrub)

    def call(self, method, /, **arguments):
        return self.call_as(PERSON, method, **arguments)

    def call_as(self, caller, method, /, **arguments):
        return self._portal.call(self._service.call, method, arguments, caller)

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
