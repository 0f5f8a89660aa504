"""Codex's rollout files, which record most things twice: as a model item and as an event."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from agent_mem_daemon.hosts.codex.records import OUTPUT, RECORD, Payload, Record
from agent_mem_daemon.hosts.codex.tools import CodexTools, shell_text
from agent_mem_daemon.hosts.reading.base import Batch
from agent_mem_daemon.hosts.reading.calls import text_of
from agent_mem_daemon.hosts.reading.conversation import ATTACHMENT, REWIND_REACH, ConversationReader
from agent_mem_daemon.hosts.reading.markup import inside, without
from agent_mem_daemon.hosts.reading.tail import opened, read_line
from agent_mem_daemon.model.turns import Ending, Turn, Voice
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.jsontext import decode

_BOOKKEEPING = re.compile(r"world_state|token_usage_record|inter_agent_communication\w*")
_IDLE_ITEM = re.compile(
    r"additional_tools|agent_message|compaction\w*|context_compaction|ghost_snapshot|reasoning"
    r"|\w+_(call|output)"
)
_CONTEXT = re.compile(
    r"environment_context|user_(instructions|shell_command|action)|turn_aborted|hook_prompt|skill"
    r"|subagent_notification|codex_\w+|recommended_plugins|goal_context|heartbeat|INSTRUCTIONS"
)
_ANY_CONTEXT = re.compile(rf"{_CONTEXT.pattern}|[a-z]+(_[a-z]+)+")
_MACHINE_TEXT = (
    "# AGENTS.md instructions",
    "Another language model started to solve this problem",
    "Warning: apply_patch was requested via",
    "Warning: The maximum number of unified exec",
    "<image",
    "</image>",
)
_GOAL_CONTEXT = ('<codex_internal_context source="goal"', "<goal_context>")
_IDE_WRAPPER = re.compile(
    r"##? (Context from my IDE|Files mentioned by|Selected text|In app browser|Code review guid)"
)
_IDE_REQUEST = re.compile(r"^##? My request(?: for Codex)?:", re.MULTILINE)
_CITATIONS = re.compile("oai-mem-citation")
_APP_DIRECTIVE = re.compile(r"^::(git-[a-z-]+|archive[a-z-]*|inbox-item)\{.*\}$", re.MULTILINE)
_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
_ID = re.compile(r"[\w-]+")
_MIGRATED_TURN = "rollout-"
_IMPORTED_TURN = "external-import-turn-"


def typed_text(text: str, context: re.Pattern[str] = _CONTEXT) -> str:
    """What the person typed, out of a message in the user's role."""
    text = without(context, text)
    if text.startswith(_MACHINE_TEXT):
        return ""
    return _IDE_REQUEST.split(text, maxsplit=1)[-1].strip() if _IDE_WRAPPER.match(text) else text


def _dig(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _voice(header: Payload) -> Voice:
    if header.source == "mcp":  # Another agent called Codex as a tool.
        return "agent"
    is_headless = header.source == "exec" or header.originator == "codex_exec"
    return "script" if is_headless or header.thread_source == "automation" else "person"


class CodexReader(ConversationReader):
    host = "codex"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._tools = CodexTools(self.conversation)
        self._thread = ""
        self._first_ordinal = 0
        self._is_fork = False
        self._is_approver = False  # The thread in which a model reviews requests for approval.
        self._inherited = False  # These records are a copy of the parent thread's.
        self._task = ""
        self._task_has_turn = False
        self._prompts = 0
        self._task_ending: Ending | None = None
        self._goal = ""
        self._remote: str | None = None
        self._base: Any = None  # The file whose start this one goes on from.
        self._is_goal_new = False
        self._unpaired: str | None = None  # The kind of record whose twin has yet to come.

    def read(self, line: bytes) -> None:
        if self._is_approver:
            return
        record: Record = decode(line, RECORD)
        payload = record.payload
        if record.ordinal is not None and record.ordinal < self._first_ordinal:
            return
        if payload.type in ("token_count", "reasoning") or _BOOKKEEPING.fullmatch(record.type):
            return
        self.conversation.set_time(record.timestamp)
        if record.type == "session_meta":
            self._read_header(payload)
        elif payload.type.startswith("task_") and text_of(payload.turn_id).startswith(
            _MIGRATED_TURN
        ):
            return  # It keeps the id that it had before, under which it may have been forgotten.
        elif payload.type in ("task_started", "turn_started"):
            self._start_task(text_of(payload.turn_id))
        elif not self._inherited and not (record.metadata and record.metadata.compaction_output):
            self._read_activity(record.type, payload)

    def take(self, at_end: bool) -> Batch:
        base, self._base = self._base, None
        reverted = self._reverted(base) if base and not self._is_fork else []
        return super().take(at_end)._replace(reverted=reverted, remote=self._remote)

    def _reverted(self, base: object) -> list[Turn]:
        """A revert leaves the thread's file as it is, and starts another from a place in it."""
        name, offset = text_of(_dig(base, "thread_id")), _dig(base, "end_byte_offset")
        root = next((p for p in self.path.parents if p.name.endswith("sessions")), None)
        if not (root and _ID.fullmatch(name) and isinstance(offset, int)):
            return []
        for path in root.rglob(f"rollout-*{name}.jsonl*"):
            with suppress(OSError, Refusal):
                undone = _turns_after(path, offset) if path != self.path else []
                return [turn for turn in undone if turn.session == self.conversation.session]
        return []

    def _read_activity(self, kind: str, payload: Payload) -> None:
        conversation = self.conversation
        if kind == "response_item":
            self._read_model_item(payload)
        elif kind == "event_msg":
            self._read_event(payload)
        elif kind == "turn_context":
            conversation.confirm()
            conversation.cwd = text_of(payload.cwd) or conversation.cwd
            conversation.model = text_of(payload.model) or conversation.model
            if (task := text_of(payload.turn_id)) and not self._task:
                self._start_task(task)
        elif kind == "retained_context":
            self._tools.answered_in_script(payload.questions)
        elif kind != "compacted":
            raise ValueError("unknown record")
        else:
            summary = text_of(payload.message)
            if conversation.draft and conversation.draft in summary:
                conversation.say("")  # It was the summary.
            has_introduction = summary.startswith(_MACHINE_TEXT)
            conversation.summarise(summary.partition("\n")[2] if has_introduction else summary)

    def _read_header(self, header: Payload) -> None:
        conversation, thread = self.conversation, text_of(header.id)
        if not self._thread:
            self._thread = thread
            self._first_ordinal = header.subagent_history_start_ordinal or 0
            self._remote = text_of(_dig(header.git, "repository_url")) or None
            self._base = header.history_base
            self._is_fork = bool(header.forked_from_id)
            self._is_approver = _dig(header.source, "subagent", "other") == "guardian"
            self._tools.has_items = header.history_mode == "paginated"
            spawner = _dig(header.source, "subagent", "thread_spawn", "parent_thread_id")
            parent = text_of(header.parent_thread_id) or text_of(spawner)
            conversation.delegated = bool(parent or _dig(header.source, "subagent"))
            conversation.voice = _voice(header)
            root = text_of(header.session_id) or parent if parent else thread
            conversation.session = (parent if root == thread else "") or root or self.path.stem
        if thread == self._thread:
            conversation.cwd = text_of(header.cwd) or conversation.cwd
            conversation.branch = text_of(_dig(header.git, "branch")) or conversation.branch

    def _start_task(self, task: str) -> None:
        """A task without a prompt (a compaction, a wake-up) continues the turn before it."""
        self._task, self._task_has_turn, self._unpaired = task, False, None
        ordered = _TIME_ORDERED_ID.match(task) and _TIME_ORDERED_ID.match(self._thread)
        self._inherited = bool(self._is_fork and ordered and task[:13] < self._thread[:13])
        self._inherited |= task.startswith(_IMPORTED_TURN)  # Another host's, with a false time.
        if self.conversation.delegated and task and not self._inherited:
            self._begin("")
        self._begin_goal()

    def _read_goal(self, objective: str) -> None:
        """`/goal` is in no message. A goal that the agent set itself is not the person's."""
        if objective and objective not in (self._goal, self._tools.own_goal):
            self._goal, self._is_goal_new = objective, True
            self._begin_goal()

    def _begin_goal(self) -> None:
        if self._is_goal_new and self._task and not self._inherited:
            self._is_goal_new = False
            start = self.conversation.add_prompt if self._task_has_turn else self._begin
            start(f"/goal {self._goal}")

    def _begin(self, text: str) -> None:
        turn_id = self._task or f"{self.conversation.now}-{self._prompts}"
        self.conversation.begin(turn_id, text, (str(self._prompts),))
        self._task_has_turn = bool(self._task)
        self._tools.new_turn()

    def _read_prompt(self, text: str, kind: str, message: Payload) -> None:
        # A tool that views an image has it put in the user's role, but only once it has acted.
        is_picture = message.has_image and (kind == "event" or not self._task_has_turn)
        if not (text := text or ATTACHMENT * is_picture):
            return
        if self._unpaired not in (None, kind):
            self._unpaired = None
            return
        self._unpaired = kind
        if self._task_has_turn:
            self.conversation.add_prompt(text)
        else:
            self._begin(text)
        self._prompts += 1

    def _need_turn(self) -> None:
        """The agent acts, so any prompt has been recorded in all its forms."""
        self._unpaired = None
        if self.conversation.started_at is None:
            self._begin("")

    def _read_reply(self, text: str, phase: object) -> None:
        self._need_turn()
        conversation = self.conversation
        if plan := inside("proposed_plan", text):
            self._read_plan(plan)
            text = text.partition("<proposed_plan>")[0] + text.partition("</proposed_plan>")[2]
        text = _APP_DIRECTIVE.sub("", without(_CITATIONS, text))
        if phase == "commentary":
            conversation.remark(text)
        elif text.strip() or plan:
            if conversation.draft and conversation.draft not in text:
                conversation.work()
            conversation.say(text)
            if phase == "final_answer":
                conversation.confirm()
                self._task_ending = self._task_ending or "reply"

    def _read_plan(self, plan: str) -> None:
        self.conversation.propose(plan, awaits_answer=True)
        self._task_ending = "plan"

    def _read_model_item(self, item: Payload) -> None:
        call_id = text_of(item.call_id)
        if item.type == "message":
            if item.role == "assistant":
                self._read_reply("".join(item.texts), item.phase)
            elif item.role == "user":
                self._read_user_item(item)
        elif item.type in ("function_call", "custom_tool_call"):
            self._need_turn()
            self._tools.call(call_id, text_of(item.name), text_of(item.arguments or item.input))
        elif item.type == "local_shell_call":
            self._need_turn()
            self.conversation.work()
            folder = _dig(item.action, "working_directory")
            self._tools.run(call_id, _dig(item.action, "command"), folder)
        elif item.type in ("function_call_output", "custom_tool_call_output"):
            if self._tools.wants_output(call_id):
                output = Payload(content=decode(bytes(item.output), OUTPUT))
                self._tools.output(call_id, "\n".join(output.texts))
        elif not _IDLE_ITEM.fullmatch(item.type):
            raise ValueError("unknown item")

    def _read_user_item(self, item: Payload) -> None:
        texts = item.texts
        kinds = item.provenance.content_item_kinds if item.provenance else None
        if kinds and len(kinds) == len(texts):
            typed = [typed_text(t) for t, k in zip(texts, kinds, strict=True) if k == "user.text"]
        else:
            # Codex keeps adding kinds of context. A prompt that looks like one has an event too.
            typed = [typed_text(text, _ANY_CONTEXT) and typed_text(text) for text in texts]
        if any(text.startswith("<turn_aborted>") for text in texts):
            self.conversation.interrupt()
        self.conversation.confirm()
        for text in texts:
            if text.startswith(_GOAL_CONTEXT):
                self._read_goal(inside("objective", text) or inside("untrusted_objective", text))
        self._read_prompt("\n\n".join(filter(None, typed)), "item", item)

    def _read_event(self, event: Payload) -> None:
        """Events are a stream for user interfaces, of ever more kinds: the rest are ignored."""
        if event.type == "item_completed" and event.item:
            self._read_completed(event.item, event.started_at_ms)
        elif event.type == "user_message":
            self._read_prompt(typed_text(text_of(event.message)), "event", event)
        elif event.type == "agent_message":
            self._read_reply(text_of(event.message), event.phase)
        elif event.type in ("task_complete", "turn_complete", "turn_aborted"):
            self._end_task(event)
        elif event.type == "exec_command_end":
            self._tools.ended(text_of(event.call_id), event.exit_code, event.aggregated_output)
        elif event.type == "thread_goal_updated":
            self._read_goal(text_of(_dig(event.goal, "objective")))
        elif event.type == "error":
            self._read_error(event.message, event.codex_error_info)
        elif event.type == "patch_apply_end":
            self._tools.changed(text_of(event.call_id), [*(event.changes or ())], event.success)
        elif event.type == "thread_rolled_back":
            first = max(self._prompts - min(event.num_turns, REWIND_REACH), 0)
            for prompt in range(first, self._prompts):
                if self.conversation.rewind(str(prompt)):
                    self._prompts = prompt
                    break

    def _read_error(self, message: object, kind: object) -> None:
        self.conversation.fail(text_of(message), is_limit=kind == "usage_limit_exceeded")
        self._task_ending = None

    def _end_task(self, event: Payload) -> None:
        if event.type == "turn_aborted":
            self.conversation.interrupt()
        elif event.error:
            self._read_error(_dig(event.error, "message"), _dig(event.error, "codex_error_info"))
        else:
            if not self.conversation.draft and (last := text_of(event.last_agent_message)):
                self._read_reply(last, None)
            self.conversation.end(self._task_ending)
        self._task_ending = None
        self._task, self._task_has_turn, self._unpaired = "", False, None

    def _read_completed(self, item: Payload, since: int | None) -> None:
        item_id = text_of(item.id)
        if item.type == "UserMessage":
            self._read_prompt("\n\n".join(filter(None, map(typed_text, item.texts))), "event", item)
        elif item.type == "AgentMessage":
            self._read_reply("".join(item.texts), item.phase)
        elif item.type == "Plan":
            self._read_plan(text_of(item.text))
        elif item.type == "FileChange":
            self._tools.changed(item_id, [*(item.changes or ())], item.status == "completed")
        elif item.type == "CommandExecution" and item.source == "user_shell":
            output = text_of(decode(bytes(item.aggregated_output)))
            exit_code = None if item.exit_code == -1 else item.exit_code
            self.conversation.users_command(shell_text(item.command), exit_code, output)
        elif item.type == "CommandExecution":
            if not self.conversation.knows_call(item_id):
                item_id = self._tools.reported(item_id, item.command, item.cwd, since)
            exit_code = None if item.status == "declined" else item.exit_code
            self._tools.ended(item_id, exit_code, item.aggregated_output)


def _turns_after(path: Path, offset: int) -> list[Turn]:
    reader = CodexReader(path)

    def turns_until(end: float) -> list[Turn]:
        while file.tell() < end and (line := read_line(file)[0]) != b"":
            reader.feed(line or b"")
        return reader.conversation.take(at_end=True).turns

    with opened(str(path)) as file:
        kept = {turn.turn for turn in turns_until(offset)}
        return [turn for turn in turns_until(math.inf) if turn.turn not in kept]
