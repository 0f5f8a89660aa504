"""What the sessions of OpenCode 1 and 2 have in common: prompts, tools and undoing."""

import re
from pathlib import Path
from typing import Any
from zlib import crc32

from msgspec import Struct, field

from agent_mem_daemon.hosts.reading.calls import patched_files, plan_of, questions_of, text_of
from agent_mem_daemon.hosts.reading.conversation import (
    ATTACHMENT,
    Conversation,
    ConversationReader,
)
from agent_mem_daemon.hosts.reading.markup import without
from agent_mem_daemon.model.turns import Edit, ToolEvent

_SKILL_END = re.compile(
    r"^Base directory for this skill: (.+)\nRelative paths in this skill .*", re.MULTILINE
)
_CONTEXT = re.compile(r"system[-_]reminder|skill_content|command-instruction")
# Plugins send prompts through the same door as the person, with no flag.
_NOTICE = re.compile(r"\[(?:SYSTEM|(?:ALL )?BACKGROUND TASKS?)\b[^\]\n]*\]")
_RUN_ARGUMENT = re.compile(r'"((?:[^"\\]|\\.)*)"', re.DOTALL)
_HANDED_PLAN = re.compile(r"Plan file: .+\nRead this file first and treat it as the source")
_PLAN_FILE = re.compile(r"(?:kilo|kilocode|opencode)[/\\]plans[/\\][^/\\]+\.md$")
_FEEDBACK = (
    "The user rejected permission to use this specific tool call with the following feedback"
)


def _typed(text: str) -> str:
    """A skill is recorded as its body, with what the person typed after it."""
    if ends := list(_SKILL_END.finditer(text)):
        name = re.split(r"[/\\]", ends[-1][1].rstrip("/\\ "))[-1]
        return f"/{name} {text[ends[-1].end() :].strip()}"
    return "" if _NOTICE.match(text := without(_CONTEXT, text)) else text


class _Revert(Struct):
    message: str | None = field(name="messageID", default=None)


class Row(Struct):
    """A session's first line has `session`."""

    id: str = ""
    at: int = 0
    folder: str | None = None
    parent: str | None = None
    session: _Revert | None = None


class ToolState(Struct):
    status: str = ""
    input: Any = None  # Text, until the model has finished the call.
    output: Any = None
    error: Any = None
    metadata: dict[str, Any] | None = None
    time: dict[str, Any] = {}


class SessionReader(ConversationReader):
    host = "opencode"

    def __init__(self, path: Path, host: str = host) -> None:
        super().__init__(path)
        self.conversation = Conversation(host, path.stem)
        self.conversation.turn_is_unique = True
        self._plan = ""  # The plan file, as last written whole.
        self._is_undone = False
        self._undone_from: str | None = None

    def is_to_be_read(self, row: Row) -> bool:
        """Takes in the first line. The rows that `/undo` undid stay until the next prompt."""
        conversation = self.conversation
        conversation.now = row.at or conversation.now
        self._is_undone |= row.id == self._undone_from
        if row.session:
            conversation.session, conversation.cwd = row.parent or row.id, row.folder
            conversation.delegated, self._undone_from = bool(row.parent), row.session.message
        return not (row.session or self._is_undone)

    def prompt(self, message_id: str, created: object, text: str, has_file: bool) -> None:
        conversation = self.conversation
        # `opencode run` puts quotation marks around an argument.
        argument = _RUN_ARGUMENT.fullmatch(text) if " " in text else None
        typed = _typed(argument[1].replace('\\"', '"') if argument else text)
        if not (typed or has_file):  # A compaction, the host's own nudge after one, or a notice.
            conversation.confirm()
            return
        # A fork copies messages under new ids, but with their times.
        is_plain = conversation.delegated or not created
        turn = message_id if is_plain else f"{created}-{crc32(text.encode()):x}"
        conversation.voice = "script" if argument else "person"
        if _HANDED_PLAN.match(typed):  # Kilo starts a new session with its agent's plan.
            conversation.begin(turn, "")
            conversation.propose(typed)
        else:
            conversation.begin(turn, typed or ATTACHMENT)

    def tool(self, call_id: str, tool: str, state: ToolState, ended_at: object) -> None:
        """A command that failed is `completed` too."""
        conversation, metadata = self.conversation, state.metadata or {}
        given = state.input if isinstance(state.input, dict) else {}
        conversation.call(call_id, events := self._events_of(tool, given))
        questions = questions_of(given.get("questions")) if tool == "question" else []
        conversation.ask(questions)
        if tool == "plan_exit" and state.status != "error":
            conversation.propose(self._plan, awaits_answer=True)
        if state.status not in ("completed", "error"):
            return
        if isinstance(ended_at, int):
            conversation.now = ended_at
        code, answers = metadata.get("exit"), metadata.get("answers")
        exit_code = code if isinstance(code, int) else None
        ok = state.status == "completed"
        conversation.result(call_id, ok, exit_code, lambda: text_of(state.output))
        if questions and isinstance(answers, list):
            chosen = (", ".join(map(text_of, a)) if isinstance(a, list) else "" for a in answers)
            conversation.answer(zip((text for text, _ in questions), chosen, strict=False))
        refusal, _, feedback = text_of(state.error).partition(": ")
        if events and refusal == _FEEDBACK:
            conversation.add_prompt(feedback)

    def _events_of(self, tool: str, given: dict[str, Any]) -> list[ToolEvent]:
        if tool in ("bash", "shell", "background_process"):
            return self.conversation.command(given.get("command"), given.get("workdir"))
        if tool == "todowrite":
            return plan_of(given.get("todos"), "content")
        if tool in ("edit", "multiedit", "write"):
            path = text_of(given.get("filePath") or given.get("path"))
            if _PLAN_FILE.search(path):
                self._plan = text_of(given.get("content")) or self._plan
                return []
            return [Edit(path)] if path else []
        return patched_files(text_of(given.get("patchText")))
