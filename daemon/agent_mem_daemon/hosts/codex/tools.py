"""What Codex's tool calls and their outputs mean, through the versions of its tools."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import unquote

from msgspec import Raw

from agent_mem_daemon.hosts.codex.javascript import tool_calls
from agent_mem_daemon.hosts.reading.calls import (
    Output,
    field_of,
    patched_files,
    plan_of,
    questions_of,
    text_of,
)
from agent_mem_daemon.hosts.reading.conversation import Conversation
from agent_mem_daemon.model.turns import Edit
from agent_mem_protocol.jsontext import decode

_SHELL_TOOLS = ("shell", "shell_command", "exec_command", "local_shell", "container.exec")
_APPLIES_PATCH = re.compile(r"(?:cd \S+ && )?apply_?patch\b")
_EXITED = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\d+)", re.MULTILINE)
_JSON_EXIT_CODE = re.compile(r'(?<!\\)"exit_code": ?(-?\d{1,10})')
_JSON_OUTPUT = re.compile(r'(?<!\\)"output": ?("(?:[^"\\]++|\\.)*+")')
_LEFT_RUNNING = re.compile(r'\Aaborted|\AScript running|(?<!\\)"session_id": ?\d')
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


def _arguments(text: str) -> dict[str, Any]:
    with suppress(ValueError):  # A model's malformed call is no damage to the file.
        if isinstance(value := decode(text.encode()), dict):
            return value
    return {}


def _json_output(text: str, number: int, count: int) -> str:
    """One of the outputs in a text that should hold `count` results as JSON."""
    found = _JSON_OUTPUT.findall(text)
    return text_of(_arguments(f'{{"it":{found[number]}}}').get("it")) if len(found) == count else ""


def _answers(questions: dict[str, str], text: str) -> Iterator[tuple[str, str]]:
    given = _arguments(text).get("answers")
    for name, answer in given.items() if isinstance(given, dict) else ():
        chosen = answer.get("answers") if isinstance(answer, dict) else None
        texts = map(text_of, chosen if isinstance(chosen, list) else ())
        yield (
            questions.get(name) or str(name),
            "\n".join(t.removeprefix("user_note: ") for t in texts),
        )


class CodexTools:
    def __init__(self, conversation: Conversation) -> None:
        self.has_items = False  # Whether the file reports each command that a script runs.
        self.own_goal = ""  # The latest that the agent set for itself.
        self._conversation = conversation
        self._questions: dict[str, dict[str, str]] = {}  # Each call's, by their ids.
        self._ended: set[str] = set()  # The calls whose whole output has been read.
        self._processes: dict[str, str] = {}  # The call that started each running process.
        self._polls: dict[str, str] = {}  # The call whose process each write_stdin call polls.
        self._scripts: dict[str, list[str]] = {}  # The commands in each script.
        # With `has_items`, a script's command is reported only once it has ended.
        self._unreported: dict[str, list[tuple[str, object]]] = {}  # Each with its folder.
        self._left_running: dict[str, str] = {}  # The id that each of those was listed under.
        self._has_script_asked = False
        self._branches: dict[str, str] = {}  # Where each call would move HEAD.

    def new_turn(self) -> None:
        for calls in (self._polls, self._scripts, self._branches, self._questions, self._ended):
            calls.clear()
        self._unreported.clear()

    def call(self, call_id: str, name: str, text: str) -> None:
        conversation = self._conversation
        conversation.work()
        if name == "exec":
            self._read_script(call_id, text)
        elif name == "apply_patch":
            patch = text_of(_arguments(text).get("input")) if text.startswith("{") else text
            conversation.call(call_id, patched_files(patch))
        elif name == "update_plan":
            conversation.call(call_id, plan_of(_arguments(text).get("plan"), "step"))
        elif name == "create_goal":
            self.own_goal = text_of(_arguments(text).get("objective"))
        elif name == "request_user_input":
            asked = _arguments(text).get("questions")
            if questions := questions_of(asked):
                conversation.ask(questions)
                entries = (entry for entry in asked or () if isinstance(entry, dict))
                self._questions[call_id] = {
                    text_of(entry.get("id")): text_of(entry.get("question")) for entry in entries
                }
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
            conversation.call(call_id, patched_files(text))
            return
        conversation.call(call_id, conversation.command(text, _folder(folder)), since)
        # The file names the branch only where the thread starts or resumes.
        moved = _NEW_BRANCH.findall(text)
        if moved and _folder(folder) in ("", conversation.cwd) and not text.startswith("cd "):
            self._branches[call_id] = moved[-1]

    def reported(self, item_id: str, command: object, folder: object, since: int | None) -> str:
        """A script's command has ended. Returns the id that it is listed under."""
        text = shell_text(command)
        listed = self._left_running.pop(text, "")
        if self._conversation.knows_call(listed):
            return listed
        for commands in self._unreported.values():
            commands[:] = [each for each in commands if each[0] != text]
        self.run(item_id, command, folder, since)
        return item_id

    def answered_in_script(self, answers: object) -> None:
        """Each question is followed by lines that describe the chosen options."""
        if self._has_script_asked and isinstance(answers, list):
            self._has_script_asked = False
            self._conversation.answer(
                (
                    text_of(field_of(a, "question")).partition("\n")[0],
                    text_of(field_of(a, "answer")),
                )
                for a in answers
            )

    def wants_output(self, call_id: str) -> bool:
        awaited = (self._polls, self._scripts, self._questions)
        known = self._conversation.knows_call(call_id) or bool(self._unreported.get(call_id))
        return known or any(call_id in calls for calls in awaited)

    def output(self, call_id: str, text: str) -> None:
        if unreported := self._unreported.pop(call_id, None):
            if _LEFT_RUNNING.search(text):  # Otherwise the script never came to the command.
                command, folder = unreported[0]
                self._left_running[command] = call_id
                self.run(call_id, command, folder)
            return
        if questions := self._questions.pop(call_id, None):
            self._conversation.answer(_answers(questions, text))
            return
        if inner := self._scripts.pop(call_id, None):
            codes = _JSON_EXIT_CODE.findall(text)
            if len(codes) == len(inner):
                for number, inner_id in enumerate(inner):
                    output = partial(_json_output, text, number, len(inner))
                    self.exited(inner_id, int(codes[number]), output)
            return
        call_id = self._polls.pop(call_id, call_id)
        header, _, body = text.partition("\nOutput:")
        if text.startswith("{") and (codes := _JSON_EXIT_CODE.findall(text)):
            self.exited(call_id, int(codes[-1]), partial(_json_output, text, 0, 1))
        elif exited := _EXITED.search(header):
            self.exited(call_id, int(exited[1]), lambda: body.removeprefix("\n"))
        elif running := _RUNNING.search(header):
            self._processes[running[1]] = call_id
            self.exited(call_id, None, lambda: body.removeprefix("\n"))
        else:
            self._conversation.result(call_id, text.startswith(("Plan updated", "Success")))

    def ended(self, call_id: str, exit_code: int | None, output: Raw) -> None:
        """An event with a command's whole output, which the model may have got in pieces."""
        has_output = len(output) > len(b"null")
        self.exited(
            call_id, exit_code, (lambda: text_of(decode(bytes(output)))) if has_output else None
        )
        if has_output:
            self._ended.add(call_id)

    def exited(self, call_id: str, exit_code: int | None, output: Output | None = None) -> None:
        """Codex writes -1 for a command that it refused or killed."""
        if exit_code == 0 and (branch := self._branches.pop(call_id, None)):
            self._conversation.branch = branch
        output = None if call_id in self._ended else output
        code = None if exit_code == -1 else exit_code
        self._conversation.result(call_id, exit_code == 0, code, output)

    def changed(self, call_id: str, paths: list[str], ok: bool) -> None:
        if not self._conversation.knows_call(call_id):
            self._conversation.call(call_id, [Edit(path) for path in paths])
        self._conversation.result(call_id, ok)

    def _read_script(self, call_id: str, source: str) -> None:
        if commands := list(self._start_calls(call_id, source)):
            self._scripts[call_id] = commands

    def _start_calls(self, call_id: str, source: str) -> Iterator[str]:
        names = ("update_plan", "message_user__request_user_input", "exec_command")
        for number, (name, given) in enumerate(tool_calls(source, names)):
            inner_id = f"{call_id}/{number}"
            if name == "update_plan":
                self._conversation.call(inner_id, plan_of(given.get("plan"), "step"))
                self._conversation.result(inner_id, True)
            elif name.endswith("request_user_input"):
                self._conversation.ask(questions_of(given.get("questions")))
                self._has_script_asked = True
            elif self.has_items:
                command = text_of(given.get("cmd")), given.get("workdir")
                self._unreported.setdefault(call_id, []).append(command)
            else:
                self.run(inner_id, given.get("cmd"), given.get("workdir"))
                yield inner_id
