"""One history in each contender's own store, with queries whose answers are known."""

import hashlib
import json
import random
import re
import shutil
import subprocess
import time
from collections import Counter
from functools import cached_property
from pathlib import Path

import corpus
import processes
from installs import CHECKOUT

_QUERIES = 200
_QUESTIONS = (
    "What did we do about {}?",
    "Why was {} changed?",
    "Do you remember how {} works?",
    "Which file has {}, and what happened with it?",
)
_IDENTIFIER = re.compile(r"`(\w+)`")
# A kept store is of no use once one of these changes.
_SOURCES = (
    *(Path(__file__).with_name(name) for name in ("corpus.py", "vocabulary.py", "histories.py")),
    CHECKOUT / "daemon/agent_mem_daemon/store/schema.py",
)


class History:
    def __init__(self, stores, turns, turn_length):
        fingerprint = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES))
        self.turns, self._turn_length = turns, turn_length
        self.folder = stores / f"{turns}-{turn_length}-{fingerprint.hexdigest()[:8]}"
        self.project = self.folder / "shop"
        self.graph = self.folder / "graph.jsonl"
        self._record = self.folder / "built.json"

    @property
    def is_built(self):
        return self._record.exists()

    @cached_property
    def record(self):
        """The `queries`, and what the `ingest` cost when the store was built."""
        return json.loads(self._record.read_bytes())

    def database_files(self):
        return list((self.folder / "database").iterdir())

    def build(self, user):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.project.mkdir(parents=True)
        user.git(self.project, "init", "-q", "-b", "main")
        events = self.folder / "events.jsonl"
        queries, mean_chars = self._write_text(events)
        user.run("agent-mem-daemon", "start")
        started = time.perf_counter()
        command = ["agent-mem", "ingest", events]
        subprocess.run(command, env=user.env, cwd=user.home, stdout=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - started
        status = user.status()
        cost = {
            "seconds": seconds,
            "cpu_seconds": processes.cpu_seconds(status["pid"]),
            "peak_mb": processes.peak_mb(status["pid"]),
            "mean_chars": mean_chars,
        }
        user.run("agent-mem-daemon", "stop")
        events.unlink()
        (self.folder / "database").mkdir()
        for file in user.data.glob(f"{Path(status['db_path']).name}*"):
            shutil.move(file, self.folder / "database")
        self._record.write_text(json.dumps({"ingest": cost, "queries": queries}))

    def _write_text(self, events_path):
        """Write the same turns as events and as server-memory's graph.

        Returns the queries, and the mean characters of prose in a turn.
        """
        chance = random.Random(0)
        chosen = set(chance.sample(range(self.turns), min(_QUERIES, self.turns)))
        asked_about, uses, characters = [], Counter(), 0
        turns = corpus.events_with_topics(self.turns, self.project, length=self._turn_length)
        with events_path.open("w") as events, self.graph.open("w") as graph:
            for index, turn in enumerate(turns):
                event, _ = turn
                print(json.dumps(event), file=events)
                print(json.dumps({"type": "entity", **_entity(event)}), file=graph)
                uses.update(_IDENTIFIER.findall(corpus.prose(event)))
                characters += len(corpus.prose(event))
                if index in chosen:
                    asked_about.append(turn)
        chance.shuffle(asked_about)
        queries = [
            {
                "turn": turn_name(event["session_id"], event["turn_id"]),
                "question": chance.choice(_QUESTIONS).format(topic),
                # The rarest, since server-memory returns every match and would drown in them.
                "keyword": min(identifiers, key=uses.get),
            }
            for event, topic in asked_about
            if (identifiers := _IDENTIFIER.findall(corpus.prose(event)))
        ]
        return queries, characters / self.turns


def turn_name(session, turn):
    return f"{session}/{turn}"


def _entity(event):
    return {
        "name": turn_name(event["session_id"], event["turn_id"]),
        "entityType": "turn",
        "observations": [*event["input_messages"], event["assistant_message"]],
    }
