"""Machines that share a folder, each a memory without a daemon."""

import json
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from itertools import count

from agent_mem_daemon import clock
from agent_mem_daemon.store.tables import items, projects, turns
from agent_mem_daemon.sync import folder, membership, segments
from support.in_process import Memory

_TURN_IDS = count()


class Machine:
    def __init__(self, memory, shared):
        self.memory, self.shared, self.call = memory, shared, memory.call
        self.files = shared / folder.NAME
        shared.mkdir(parents=True, exist_ok=True)

    @property
    def key(self):
        return membership.load(self.memory.home).key

    def set_up(self, *project_keys):
        self.call("sync_setup", folder=str(self.shared), project_keys=project_keys)
        self.sync()

    def join(self, other):
        self.call("sync_join", folder=str(self.shared), key=other.key)
        self.sync()

    def sync(self):
        return self.call("sync_now")

    def configure(self, text):
        (self.memory.home / "config.toml").write_text(text, encoding="utf-8")

    def say(self, prompt, reply="Noted.", *events, project="shop", at=None, **fields):
        """`project` is a key or a folder. Returns the event."""
        event = {
            "runtime": "codex",
            "session_id": self.memory.home.name,
            "turn_id": next(_TURN_IDS),
            "timestamp": datetime.fromtimestamp((at or clock.now()) / 1000, UTC).isoformat(),
            "project_key" if isinstance(project, str) else "cwd": str(project),
            "input_messages": [prompt],
            "assistant_message": reply,
            "tool_events": list(events),
            **fields,
        }
        self.memory.ingest(event)
        return event

    def note(self, text, project="shop", **fields):
        return self.call("mem_note_create", project_key=project, text=text, **fields)["id"]

    def turns(self):
        found = self.memory.with_store(lambda store: list(turns.select(store, "1")))
        return sorted(found, key=lambda stored: stored.order)

    def prompts(self):
        return [stored.turn.user for stored in self.turns()]

    def turn_id(self, words):
        [found] = [stored.id for stored in self.turns() if words in stored.turn.user]
        return found

    def items(self):
        """Hidden ones too, project by project in the order of their creation."""
        self.call("list_projects")

        def read(store):
            return [
                item
                for project in projects.every(store)
                for item in sorted(
                    items.select(store, "project_id = ?", project.id), key=lambda item: item.order
                )
            ]

        return self.memory.with_store(read)

    def item(self, summary):
        [found] = [i for i in self.items() if i.summary == summary and i.type != "said"]
        return found

    def state(self):
        """All that should be the same on every machine."""
        told = [
            (i.type, i.summary if i.type != "hidden_turn" else "", i.state.status, i.author)
            for i in self.items()
        ]
        said = [(s.turn.user, s.turn.reply, s.turn.events) for s in self.turns()]
        return [*map(repr, said + told)]

    def stored_text(self):
        files = (path for path in self.memory.home.rglob("*") if path.is_file())
        return b"\0".join(path.read_bytes() for path in files).decode("latin-1")

    def folder_text(self):
        """What someone who has the key finds in the folder."""
        key, text = segments.Key.parse(self.key), b""
        for path in self.files.iterdir():
            with suppress(segments.Unusable):
                text += segments.unseal(key, path.read_bytes())
        return text.decode()

    def folder_records(self):
        return [json.loads(line) for line in self.folder_text().splitlines()]


@contextmanager
def machines(*folders):
    """One for each folder. None has set up or joined yet."""
    with ExitStack() as stack:
        yield [Machine(stack.enter_context(Memory.new()), shared) for shared in folders]


def sync(*in_turn):
    for machine in in_turn:
        machine.sync()
