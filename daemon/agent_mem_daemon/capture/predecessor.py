"""Reading a codex-agent-mem database, without changing it."""

import json
import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from agent_mem_daemon import clock
from agent_mem_daemon.capture.events import read_event
from agent_mem_daemon.capture.intake import Intake, Step
from agent_mem_daemon.model.acts import Act, AnyBody, Link, Note, Policy
from agent_mem_daemon.model.items import Author
from agent_mem_daemon.store.connection import digest
from agent_mem_daemon.store.tables import erasures, projects
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_protocol import jsontext
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.repository import locate

Row = dict[str, Any]

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TAGS_LINE = re.compile(r"\n+Tags: (.*)\s*$")
_TURNS = """
    SELECT t.*, s.project_id, s.runtime, s.external_session_id, s.cwd, s.metadata_json
    FROM turns AS t JOIN sessions AS s ON s.id = t.session_id ORDER BY t.session_id, t.id
"""


def steps(path: str, folder: str | None) -> Iterator[Step]:
    # Opening a WAL database even read-only makes files beside it, unless it is called immutable.
    mode = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{Path(path).as_uri()}?{mode}", uri=True)) as old:
            old.row_factory = sqlite3.Row
            old.text_factory = partial(bytes.decode, errors="replace")
            yield from _Migration(old, folder).steps()
    except sqlite3.Error as error:
        raise Refusal(f"this is not a readable codex-agent-mem database: {error}") from None


def _json(text: str | None) -> Any:
    return jsontext.decode((text or "null").encode())


class _Migration:
    def __init__(self, old: sqlite3.Connection, folder: str | None) -> None:
        self._old = old
        self._folder = folder
        self._projects: dict[int, Project] = {}
        self._previous: tuple[int, list[Any]] = (0, [])

    def steps(self) -> Iterator[Step]:
        tables = {row["name"] for row in self._old.execute("SELECT name FROM sqlite_master")}
        if "observations" not in tables:
            raise sqlite3.DatabaseError("it has no observations table")
        for table, query, take in (
            ("projects", "SELECT * FROM projects", self._project),
            ("turns", _TURNS, self._turn),
            (
                "observations",
                "SELECT * FROM observations WHERE source_kind = 'manual_note'",
                self._note,
            ),
            ("memory_policies", "SELECT * FROM memory_policies", self._policy),
            ("project_inheritances", "SELECT * FROM project_inheritances", self._link),
        ):
            for row in self._old.execute(query) if table in tables else []:
                yield partial(_or_skip, take=take, row=dict(row))

    def _project(self, intake: Intake, row: Row) -> None:
        store, root = intake.store, self._folder or row["root_path"]
        place = locate(root) if root and (self._folder or os.path.isdir(root)) else None
        project = place and projects.find(store, place)
        if not project:
            named = projects.by_key(store, row["project_key"])
            is_taken = named and named.root and place
            project = (
                named
                if named and not is_taken
                else projects.create(store, projects.free_key(store, row["project_key"]))
            )
        self._projects[row["id"]] = (
            projects.attach_folder(store, project, place) if place else project
        )

    def _turn(self, intake: Intake, row: Row) -> None:
        messages = _json(row["input_messages_json"]) or []
        # What came through Codex's notify repeats the thread's earlier prompts.
        session_id, earlier = self._previous
        self._previous = (row["session_id"], messages)
        is_codex = row["runtime"] == "codex" and _UUID.fullmatch(row["external_session_id"])
        if is_codex:
            messages = messages[-1:]
        elif session_id == row["session_id"] and messages[: len(earlier)] == earlier:
            messages = messages[len(earlier) :] or messages[-1:]
        project = self._projects[row["project_id"]]
        _, turn = read_event(
            {
                "runtime": row["runtime"],
                "session_id": row["external_session_id"],
                "turn_id": row["external_turn_id"],
                "timestamp": row["captured_at"],
                "project_key": project.key,
                "model": (_json(row["metadata_json"]) or {}).get("model_name") or None,
                "input_messages": messages,
                "assistant_message": row["assistant_message"],
                "tool_events": [
                    e
                    for e in _json(row["tool_events_json"]) or []
                    if isinstance(e, dict) and e.get("type") in ("command", "edit", "plan")
                ],
            }
        )
        turn.cwd, turn.ended = row["cwd"], True
        # Stored as a notify, it merges with the same turn from Codex's own transcript.
        intake.admit_to(project, turn, "notify" if is_codex else "event")

    def _act(
        self, intake: Intake, row: Row, project_id: int, author: Author, body: AnyBody
    ) -> None:
        project = self._projects[project_id]
        key = digest(
            "codex-agent-mem",
            str(row["id"]),
            row["created_at"],
            type(body).__name__,
            row.get("part", ""),
        )
        act = Act(
            id=0, project_id=0, key=key, at=clock.parse(row["created_at"]), author=author, body=body
        )
        if act.at >= max(project.erased_before, erasures.cutoff(intake.store)):
            intake.admit_act(project, act)

    def _note(self, intake: Intake, row: Row) -> None:
        text = row["detail"] or row["summary"]
        tags = _TAGS_LINE.search(text)
        note = Note(
            text=text[: tags.start()] if tags else text,
            title=row["title"] or "",
            tags=[tag.strip() for tag in tags[1].split(",") if tag.strip()] if tags else [],
            importance=int(row["importance"]),
        )
        self._act(intake, row, row["project_id"], "agent", note)

    def _policy(self, intake: Intake, row: Row) -> None:
        rule = _json(row["rule_json"])
        selector = rule.get("selector") or {}
        variants = [selector]
        if ids := selector.pop("ids", None):  # Items get new ids here, so they are named by text.
            wanted = "SELECT summary FROM observations WHERE id IN (SELECT value FROM json_each(?))"
            texts = [
                found["summary"][:200] for found in self._old.execute(wanted, [json.dumps(ids)])
            ]
            variants = [{**selector, "text_contains": [text]} for text in texts]
        for number, variant in enumerate(variants):
            policy = Policy(
                policy_kind=row["policy_kind"],
                rule={**rule, "selector": variant},
                enabled=bool(row["enabled"]),
            )
            self._act(intake, {**row, "part": str(number)}, row["project_id"], "user", policy)

    def _link(self, intake: Intake, row: Row) -> None:
        fields = {
            "source_uid": self._projects[row["source_project_id"]].uid,
            "mode": row["mode"],
            "selector": _json(row["selector_json"]) or {},
            "enabled": bool(row["enabled"]),
        }
        self._act(intake, row, row["target_project_id"], "user", msgspec.convert(fields, Link))


def _or_skip(intake: Intake, take: Callable[[Intake, Row], None], row: Row) -> None:
    try:
        take(intake, row)
    except (Refusal, ValueError, LookupError, TypeError, AttributeError, msgspec.ValidationError):
        intake.skipped += 1
