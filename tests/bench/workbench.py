"""What every measure is handed: sizes, scratch users, and stores filled from the corpus."""

import json
import os
import shutil
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import transcripts
from histories import History
from installs import Peers

from support.agent import Agent
from support.user import User


@dataclass(frozen=True)
class Scale:
    turns: int  # The smaller store; the larger has ten times as many.
    imported_turns: int  # The smaller import, likewise.
    mined_turns: int
    idle_files: int
    idle_seconds: int
    rounds: int
    million: int


SCALES = {
    "full": Scale(10_000, 3_000, 400, 5_000, 45, rounds=20, million=1_000_000),
    "quick": Scale(500, 300, 60, 500, 5, rounds=6, million=5_000),
    "tiny": Scale(10, 10, 10, 20, 1, rounds=2, million=50),
}


@dataclass(frozen=True)
class Bench:
    scale: Scale
    python: Path  # Its environment holds the agent-mem under test.
    peers: Peers | None
    stores: Path
    turn_length: str = "full"  # In the stores; transcripts always have full turns.

    @contextmanager
    def user(self):
        """A scratch home with live capture on, as `setup` leaves it."""
        with User.new() as user:
            user.env["PATH"] = f"{self.python.parent}{os.pathsep}{user.env['PATH']}"
            folders = {host: user.home / folder for host, folder in transcripts.FOLDERS.items()}
            for folder in folders.values():
                folder.mkdir(parents=True)
            lines = [f"{host} = {json.dumps(str(folder))}" for host, folder in folders.items()]
            user.configure("\n".join(["[capture.hosts]", *lines, ""]))
            yield user

    def history(self, turns):
        history = History(self.stores, turns, self.turn_length)
        if not history.is_built:
            with self.user() as user:
                history.build(user)
        return history

    @contextmanager
    def user_with(self, history):
        """The user has a copy, so that no measure changes the store for the next."""
        with self.user() as user:
            for file in history.database_files():
                shutil.copy(file, user.data)
            os.sync()  # Or the first commit would wait for the copy to reach the disk.
            yield user

    @contextmanager
    def both_sizes(self):
        """For the smaller and the larger history: it, its user, and a bridge."""
        histories = [self.history(self.scale.turns * factor) for factor in (1, 10)]
        with ExitStack() as stack:
            stands = []
            for history in histories:
                user = stack.enter_context(self.user_with(history))
                stands.append((history, user, stack.enter_context(user.agent(history.project))))
            yield stands

    @contextmanager
    def server_memory(self, history=None):
        """A client of server-memory, holding a copy of the history. None without peers."""
        if not self.peers:
            yield None
            return
        with User.new() as user:
            if history:
                shutil.copy(history.graph, user.home / "graph.jsonl")
            with self.start_server_memory(user) as client:
                yield client

    def start_server_memory(self, user):
        """Directly under Node, since npx would add its own start-up time and memory."""
        command = [shutil.which("node"), self.peers.server_memory / "dist/index.js"]
        environment = {**user.env, "MEMORY_FILE_PATH": str(user.home / "graph.jsonl")}
        return Agent(command, user.home, environment)
