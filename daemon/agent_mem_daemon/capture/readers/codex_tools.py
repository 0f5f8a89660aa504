"""What Codex's tool calls and their outputs mean, through the versions of its tools."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from agent_mem_daemon.capture.readers.calls import plan_of, text_of
from agent_mem_daemon.capture.readers.conversation import Conversation
from agent_mem_daemon.capture.readers.javascript import tool_calls
from agent_mem_daemon.model.turns import Edit, ToolEvent
from agent_mem_protocol.jsontext import decode

_SHELL_TOOLS = ("shell", "shell_command", "exec_command", "local_shell", "container.exec")
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)
_APPLIES_PATCH = re.compile(r"(?:cd \S+ && )?apply_?patch\b")
_EXITED = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\d+)", re.MULTILINE)
_JSON_EXIT_CODE = re.compile(r'(?<!\\)"exit_code": ?(-?\d{1,10})')
_NEW_BRANCH = re.compile(
    r"(?:^|&& )git (?:checkout -[bB]|switch(?: -[cC])?|checkout(?= (?:main|master)\s*(?:&&|$)))"
    r" (\w[\w./-]*)"
)


def shell_text(command: object) -> str:
    """What the model wrote, without the shell that Codex runs it in."""
    if not isinstance(command, list):
        return text_of(command)
    words = [word for word in command if isinstance(word, str)]
    if len(words) > 2 and words[-2].lower() in ("-c", "-lc", "-command", "/c"):
        return words[-1]
    return shlex.join(words)


def _folder(place: object) -> str:
    folder = text_of(place)
    if not folder.startswith("file://"):
        return folder
    path = unquote(folder.removeprefix("file://"))
    return path[1:].replace("/", "\\") if re.match(r"/[A-Za-z]:", path) else path


def _edits(patch: str) -> list[ToolEvent]:
    return [Edit(path.strip()) for path in dict.fromkeys(_PATCHED.findall(patch))]


def _arguments(text: str) -> dict[str, Any]:
    with suppress(ValueError):  # A model's malformed call is no damage to the file.
        if isinstance(value := decode(text.encode()), dict):
            return value
    return {}


class CodexTools:
    def __init__(self, conversation: Conversation) -> None:
        self.has_items = False  # Whether the file reports each command that a script runs.
        self._conversation = conversation
        self._processes: dict[str, str] = {}  # The call that started each running process.
        self._polls: dict[str, str] = {}  # The call whose process each write_stdin call polls.
        self._scripts: dict[str, list[str]] = {}  # The commands in each script.
        self._branches: dict[str, str] = {}  # Where each call would move HEAD.

    def new_turn(self) -> None:
        for calls in (self._processes, self._polls, self._scripts, self._branches):
            calls.clear()

    def call(self, call_id: str, name: str, text: str) -> None:
        conversation = self._conversation
        conversation.work()
        if name == "exec":
            self._read_script(call_id, text)
        elif name == "apply_patch":
            patch = text_of(_arguments(text).get("input")) if text.startswith("{") else text
            conversation.call(call_id, _edits(patch))
        elif name == "update_plan":
            conversation.call(call_id, plan_of(_arguments(text).get("plan"), "step"))
        elif name == "write_stdin":
            given = _arguments(text)
            started_by = self._processes.get(str(given.get("session_id")))
            if started_by and "\x03" not in text_of(given.get("chars")):
                self._polls[call_id] = started_by
        elif name in _SHELL_TOOLS:
            given = _arguments(text)
            self.run(call_id, given.get("cmd") or given.get("command"), given.get("workdir"))

    def run(self, call_id: str, command: object, folder: object, since: int | None = None) -> None:
        conversation, text = self._conversation, shell_text(command)
        if _APPLIES_PATCH.match(text):
            conversation.call(call_id, _edits(text))
            return
        conversation.call(call_id, conversation.command(text, _folder(folder)), since)
        # The file names the branch only where the thread starts or resumes.
        moved = _NEW_BRANCH.findall(text)
        if moved and _folder(folder) in ("", conversation.cwd) and not text.startswith("cd "):
            self._branches[call_id] = moved[-1]

    def wants_output(self, call_id: str) -> bool:
        known = self._conversation.knows_call(call_id)
        return known or call_id in self._polls or call_id in self._scripts

    def output(self, call_id: str, text: str) -> None:
        if inner := self._scripts.pop(call_id, None):
            codes = _JSON_EXIT_CODE.findall(text)
            if len(codes) == len(inner):
                for inner_id, code in zip(inner, codes, strict=True):
                    self.exited(inner_id, int(code))
            return
        call_id = self._polls.pop(call_id, call_id)
        header = text.partition("\nOutput:")[0]
        if text.startswith("{") and (codes := _JSON_EXIT_CODE.findall(text)):
            self.exited(call_id, int(codes[-1]))
        elif exited := _EXITED.search(header):
            self.exited(call_id, int(exited[1]))
        elif running := _RUNNING.search(header):
            self._processes[running[1]] = call_id
        else:
            self._conversation.result(call_id, text.startswith(("Plan updated", "Success")))

    def exited(self, call_id: str, exit_code: int | None) -> None:
        """Codex writes -1 for a command that it refused or killed."""
        if (branch := self._branches.pop(call_id, None)) and exit_code == 0:
            self._conversation.branch = branch
        self._conversation.result(call_id, exit_code == 0, None if exit_code == -1 else exit_code)

    def changed(self, call_id: str, paths: list[str], ok: bool) -> None:
        if not self._conversation.knows_call(call_id):
            self._conversation.call(call_id, [Edit(path) for path in paths])
        self._conversation.result(call_id, ok)

    def _read_script(self, call_id: str, source: str) -> None:
        if commands := list(self._start_calls(call_id, source)):
            self._scripts[call_id] = commands

    def _start_calls(self, call_id: str, source: str) -> Iterator[str]:
        names = ("update_plan",) if self.has_items else ("update_plan", "exec_command")
        for number, (name, given) in enumerate(tool_calls(source, names)):
            inner_id = f"{call_id}/{number}"
            if name == "update_plan":
                self._conversation.call(inner_id, plan_of(given.get("plan"), "step"))
                self._conversation.result(inner_id, True)
            else:
                self.run(inner_id, given.get("cmd"), given.get("workdir"))
                yield inner_id
