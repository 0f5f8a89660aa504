"""A task of the editor extension through 4.0.10, from what its panel showed.

The panel's file says who wrote each message, which the model's history beside it does not. It has
no exit codes, so no command in it passes.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from agent_mem_daemon.hosts.reading.calls import text_of
from agent_mem_daemon.hosts.reading.conversation import ATTACHMENT, Conversation
from agent_mem_daemon.model.turns import Edit, Plan, Step
from agent_mem_protocol.jsontext import decode

_EDITS = ("editedExistingFile", "newFileCreated", "fileDeleted")
_STEP = re.compile(r"^[ \t]*[-*] \[([ xX])\] (.+)", re.MULTILINE)


class _Shown(Struct):
    ts: int
    say: str | None = None
    ask: str | None = None
    text: str | None = None
    partial: bool | None = None


class _Listed(Struct, rename="camel"):
    id: str = ""
    cwd_on_task_initialization: str | None = None


_PANEL, _HISTORY = Decoder(list[_Shown]), Decoder(list[_Listed])


def _fields(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(fields := decode(text.encode()), dict):
            return fields
    return {}


def _folder_of(task: Path) -> str | None:
    with suppress(OSError, ValueError):
        history = (task.parent.parent / "state" / "taskHistory.json").read_bytes()
        listed: list[_Listed] = decode(history, _HISTORY)
        return next((t.cwd_on_task_initialization for t in listed if t.id == task.name), None)
    return None


def read_task(conversation: Conversation, path: Path, document: bytes) -> None:
    conversation.session, conversation.cwd = path.parent.name, _folder_of(path.parent)
    if path.name == "api_conversation_history.json":
        try:
            document = path.with_name("ui_messages.json").read_bytes()
        except OSError:
            raise ValueError("the panel's file is not beside it") from None
    task = _Task(conversation)
    for shown in decode(document, _PANEL):
        conversation.now = shown.ts
        if not shown.partial:
            task.read(shown.say or shown.ask or "", text_of(shown.text), bool(shown.ask))


class _Task:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._question = self._command = ""
        self._edit = ""  # One that waits for approval.
        self._is_idle = True

    def read(self, kind: str, text: str, is_asked: bool) -> None:
        conversation, key = self._conversation, str(self._conversation.now)
        if kind == "user_feedback" or not conversation.turn_id:
            self._read_prompt(key, text)
        elif kind == "text":
            conversation.remark(text)
        elif kind in ("completion_result", "plan_mode_respond"):
            if reply := text_of(_fields(text).get("response")) or text.removesuffix("HAS_CHANGES"):
                conversation.say(reply)
            self._is_idle = True
        elif kind == "followup":
            fields = _fields(text)
            options = fields["options"] if isinstance(fields.get("options"), list) else []
            self._question = text_of(fields.get("question")) or text
            conversation.ask([(self._question, [*map(text_of, options)])])
        elif kind == "api_req_failed":
            conversation.fail(text_of(_fields(text).get("message")) or text)
            self._is_idle = True
        elif kind == "api_req_started":
            self._read_request(_fields(text))
        elif kind in ("resume_task", "resume_completed_task"):
            self._is_idle = True
        else:
            self._read_action(key, kind, text, is_asked)

    def _read_prompt(self, key: str, text: str) -> None:
        if self._question:
            self._conversation.answer([(self._question, text)])
        elif self._is_idle:
            self._conversation.begin(key, text or ATTACHMENT)
        else:
            self._conversation.add_prompt(text)
        self._question, self._is_idle = "", False

    def _read_request(self, request: dict[str, Any]) -> None:
        """The request tells the model how the edit before it went."""
        said = text_of(request.get("request"))
        self._conversation.result(self._edit, "successfully saved" in said)
        self._edit, self._question, self._is_idle = "", "", False
        if request.get("cancelReason") == "user_cancelled":
            self._conversation.interrupt()
            self._is_idle = True

    def _read_action(self, key: str, kind: str, text: str, is_asked: bool) -> None:
        conversation = self._conversation
        if kind == "command":
            conversation.work()
            conversation.call(key, conversation.command(text.removesuffix("REQ_APP")))
            self._command = key
        elif kind == "command_output":
            conversation.result(self._command, True, None, lambda: f"{text}\n")
        elif kind == "tool" and (used := _fields(text)).get("tool") in _EDITS:
            conversation.work()
            conversation.call(key, [Edit(path)] if (path := text_of(used.get("path"))) else [])
            if is_asked:
                self._edit = key
            else:
                conversation.result(key, True)
        elif kind == "task_progress" and (steps := _STEP.findall(text)):
            plan = [Step(step.strip(), "pending" if x == " " else "completed") for x, step in steps]
            conversation.call(key, [Plan(plan)])
            conversation.result(key, True)
