"""What a Cursor chat's messages mean."""

import re
from collections import Counter
from hashlib import blake2s
from pathlib import Path
from typing import Any

from agent_mem_daemon import clock
from agent_mem_daemon.hosts.cursor.messages import (
    Message,
    Part,
    Result,
    message_in,
    typed_in,
)
from agent_mem_daemon.hosts.reading.calls import field_of, patched_files, plan_of, text_of
from agent_mem_daemon.hosts.reading.conversation import ATTACHMENT, ConversationReader
from agent_mem_daemon.model.turns import Edit, ToolEvent

# The transcript's names for tools, then those in the editor's database.
SHELLS = ("Shell", "run_terminal_cmd", "run_terminal_command_v2")
_EDITS = (
    *("StrReplace", "Write", "Delete", "EditNotebook", "ApplyPatch"),
    *("search_replace", "write", "delete_file", "edit_file", "edit_file_v2", "apply_patch"),
)
_PATH_KEYS = ("path", "file_path", "target_file", "target_notebook", "relativeWorkspacePath")
_BUILDS_THE_PLAN = re.compile(r"^Implement the plan as specified, it is attached for your", re.M)
_ABORTED = re.compile(r"User aborted|aborted$|cancell?ed$")


class CursorReader(ConversationReader):
    """A message has no id, so a turn's id is made from its prompt, alike from every file."""

    host = "cursor"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.salt = ""  # Tells apart the sub-agents of one session.
        self.is_in_editor = False
        # By call. A transcript's reader is given those that were found in a database.
        self.results: dict[str, Result] = {}
        self.sent_at: dict[str, int] = {}  # Of each turn whose prompt is dated.
        self._minute = 0
        self._counts = Counter[str]()
        self._has_tags = self._awaits_user = False
        self._todos: dict[str, dict[str, Any]] = {}
        self._plan = ""

    def read(self, line: bytes) -> None:
        message, now = message_in(line), self.conversation.now
        self.add(message, message.minute or (now + 1 if now else clock.now()))

    def add(self, message: Message, at: int) -> None:
        conversation = self.conversation
        conversation.now = at
        if message.role == "user":
            self._read_prompt(message)
        elif message.role == "assistant":
            self._read_reply(message)
        elif message.role == "summary":
            conversation.summarise(message.text)
        elif not message.text:
            conversation.end(None if self._awaits_user else "reply")
        elif _ABORTED.match(message.text):
            conversation.interrupt()
        else:
            conversation.fail(message.text)

    def _numbered(self, name: str) -> str:
        self._counts[name] += 1
        return f"{name}-{self._counts[name]}"

    def _read_prompt(self, message: Message) -> None:
        conversation = self.conversation
        typed = typed_in(message.text, may_lack_tag=self.is_in_editor or not self._has_tags)
        self._has_tags |= "<user_query>" in message.text
        if typed is None:
            conversation.confirm()
            return
        words = f"{self.salt} {' '.join(typed.split())}".encode(errors="replace")
        turn_id = self._numbered(blake2s(words, digest_size=8).hexdigest())
        self._minute = 0 if self.is_in_editor else message.minute  # Its database has none.
        if 0 < (sent_at := message.at or message.minute) <= conversation.now:
            self.sent_at[turn_id] = sent_at
        self._awaits_user = False
        if button := _BUILDS_THE_PLAN.search(typed):
            conversation.begin(turn_id, "")
            conversation.propose(self._plan or typed[: button.start()] or "The attached plan.")
        else:
            conversation.begin(turn_id, typed or ATTACHMENT)

    def _read_reply(self, message: Message) -> None:
        conversation = self.conversation
        text = re.sub(r"(?m)^\[REDACTED\]$|\[REDACTED\]\s*\Z", "", message.text).strip()
        if text:
            conversation.work()
            conversation.say(text)
            self._awaits_user = False
        for place, call in enumerate(message.calls):
            conversation.work()
            self._awaits_user = False
            events = self._events_of(call)
            command = " ".join(text_of(field_of(call.input, "command")).split())
            call_id = self._numbered(f"{conversation.turn_id} {self._minute} {command}")
            if command and place in message.results:
                self.results[call_id] = message.results[place]
            # A transcript does not say whether an edit worked. It is taken to have.
            result = message.results.get(place) or self.results.get(call_id, Result(True))
            conversation.call(call_id, events)
            conversation.result(call_id, result.ok, result.exit_code, result.output.strip)

    def _events_of(self, call: Part) -> list[ToolEvent]:
        given, conversation = call.input, self.conversation
        if call.name in SHELLS:
            folder = field_of(given, "working_directory") or field_of(given, "cwd")
            return conversation.command(field_of(given, "command"), folder)
        if call.name in _EDITS:
            patch = text_of(given) or text_of(field_of(given, "patch"))
            named = [text_of(field_of(given, key)) for key in _PATH_KEYS]
            path = next(filter(None, named), "")
            return [Edit(path)] if path else patched_files(patch)
        if call.name in ("TodoWrite", "todo_write"):
            return self._update_todos(field_of(given, "todos"), field_of(given, "merge") is True)
        if call.name in ("CreatePlan", "create_plan"):
            self._update_todos(field_of(given, "todos"), merge=False)  # Open once work begins.
            self._plan = text_of(field_of(given, "plan")) or text_of(field_of(given, "overview"))
            conversation.propose(self._plan, awaits_answer=True)
            self._awaits_user = True
        elif call.name in ("AskQuestion", "ask_question"):
            conversation.ask(
                (text, [text_of(field_of(option, "label")) for option in _list(entry, "options")])
                for entry in _list(given, "questions")
                if (text := text_of(field_of(entry, "prompt")))
            )
            self._awaits_user = True
        return []

    def _update_todos(self, todos: object, merge: bool) -> list[ToolEvent]:
        """A merge names only the steps that change, and may leave out their text."""
        if not isinstance(todos, list):
            return []
        self._todos = self._todos if merge else {}
        for todo in (todo for todo in todos if isinstance(todo, dict)):
            known = self._todos.setdefault(str(todo.get("id") or todo.get("content")), {})
            known.update((key, value) for key, value in todo.items() if value)
        return plan_of([*self._todos.values()], "content") if self._todos or not merge else []


def _list(value: object, key: str) -> list[Any]:
    found = field_of(value, key)
    return found if isinstance(found, list) else []
