"""Claude Code's transcripts: a tree of records, one for each block of a message."""

import re
from collections import deque
from pathlib import Path

from agent_mem_daemon.hosts.claude_code import voice
from agent_mem_daemon.hosts.claude_code.records import (
    RECORD,
    Block,
    Message,
    Origin,
    Record,
    blocks_of,
    decoded,
)
from agent_mem_daemon.hosts.claude_code.tools import ClaudeTools
from agent_mem_daemon.hosts.reading.base import Batch
from agent_mem_daemon.hosts.reading.conversation import ATTACHMENT, ConversationReader
from agent_mem_daemon.hosts.reading.markup import inside, leading_tag, without
from agent_mem_daemon.model.markup import is_built_in_command
from agent_mem_protocol.jsontext import decode

_BOOKKEEPING = re.compile(
    r"api-.*|agent-.*|.*-(title|snapshot|state|latch|link|mode|session)|file-history-.*"
    r"|call-started|content-replacement|last-prompt|mode|progress|relocated"
    r"|result|started|summary|tag|tools-used"
)
_CONTEXT = re.compile(r"system[-_](reminder|instruction)|ide_\w+|user-prompt-submit-hook")
_QUEUE_KEPT = 50
_SUMMARY_CLOSING = re.compile(
    r"\n(?:If you need specific details from before|(?:Please c|C)ontinue the conversation from)"
)


def _typed(blocks: list[Block]) -> str:
    return "\n\n".join(filter(None, (without(_CONTEXT, block.text) for block in blocks)))


def _summary(text: str) -> str:
    """Without the host's framing, and without the analysis that comes before it."""
    body = text.partition("\n")[2] if text.startswith("This session is being") else text
    return _SUMMARY_CLOSING.split(body.partition("\nSummary:")[2] or body, maxsplit=1)[0]


class ClaudeCodeReader(ConversationReader):
    host = "claude-code"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.conversation.turn_is_unique = True
        self._is_sidechain: bool | None = None
        self._message_id: str | None = None
        self._slash_command: tuple[Record, str, set[str]] | None = None
        # The run of injected records just read: the last one's id, and the first one's parent.
        self._preamble: tuple[str, str | None] = ("", None)
        self._tools = ClaudeTools(self.conversation)
        self._voices = voice.Voices()
        self._started_in: str | None = None
        self._latest: deque[str] = deque(maxlen=4)  # The ids of the open turn's last records.
        self._turn_ending_at: dict[str, str] = {}
        self._seen: set[int] = set()  # Hashes of ids: a compaction may append records again.
        self._queue: list[str] = []  # Typed mid-turn, and not yet given to the model.

    def read(self, line: bytes) -> None:
        record: Record = decode(line, RECORD)
        if record.type in ("user", "assistant", "attachment", "system"):
            if not (record.uuid and hash(record.uuid) in self._seen):
                self._read_node(record)
                self._seen.add(hash(record.uuid))
        elif record.type == "queue-operation":
            self._read_queue(record)
        elif not _BOOKKEEPING.fullmatch(record.type):
            raise ValueError("unknown record")

    def _read_node(self, record: Record) -> None:
        if self._is_sidechain is None:
            self._is_sidechain = self.conversation.delegated = bool(record.is_sidechain)
        if record.is_sidechain and not self._is_sidechain:
            return  # Early versions wrote sub-agents' records between their parent's.
        self._locate(record)
        if record.type == "system":
            if record.subtype in ("stop_hook_summary", "turn_duration"):
                self.conversation.confirm()
        elif record.type == "attachment":
            self._read_attachment(record)
        elif not isinstance(record.message, Message):
            raise ValueError("no message")
        elif record.type == "user":
            self._read_user(record, blocks_of(record.message.content))
        else:
            self._read_assistant(record, record.message)
        if record.uuid != self._preamble[0]:
            self._latest.append(record.uuid)

    def take(self, at_end: bool) -> Batch:
        """Its folder follows the agent's `cd`, but its bridge stays where it was started."""
        return super().take(at_end)._replace(started_in=self._started_in)

    def _locate(self, record: Record) -> None:
        conversation = self.conversation
        conversation.set_time(record.timestamp)
        conversation.session = record.session_id or conversation.session
        conversation.cwd = record.cwd or conversation.cwd
        self._started_in = self._started_in or record.cwd
        if record.git_branch is not None:
            conversation.branch = None if record.git_branch in ("", "HEAD") else record.git_branch

    def _root(self, record: Record) -> str | None:
        """The record's parent, looking past injected records."""
        last, root = self._preamble
        return root if record.parent_uuid == last else record.parent_uuid

    def _read_queue(self, record: Record) -> None:
        """`dequeue` starts a turn, which is recorded. `remove` joins this one, and may not be."""
        text = _typed(decoded(record.content))
        if record.operation == "enqueue":
            self._queue = [*self._queue[-_QUEUE_KEPT:], text]
        elif record.operation == "popAll":
            self._queue.clear()
        elif self._queue:
            text = self._queue.pop(self._queue.index(text) if text in self._queue else 0)
            if record.operation == "remove":
                self._read_queued(text, None)

    def _read_queued(self, text: str, origin: Origin | None) -> None:
        if voice.is_notice(text, origin):
            self._tools.notified(text)
        else:
            self.conversation.add_prompt(text)

    def _read_attachment(self, record: Record) -> None:
        self._preamble = record.uuid, self._root(record)
        queued = record.attachment
        if queued and queued.type == "queued_command":
            text = _typed(decoded(queued.prompt))
            is_prompt = queued.command_mode in (None, "prompt") and not queued.is_meta
            if is_prompt or voice.is_notice(text, queued.origin):
                self._read_queued(text, queued.origin)

    def _read_user(self, record: Record, blocks: list[Block]) -> None:
        results = [block for block in blocks if block.type == "tool_result"]
        for block in results:
            self._tools.result(record, block)
        text = _typed(blocks)
        if text.startswith("[Request interrupted by user"):
            self.conversation.interrupt()
        elif results:
            return
        elif record.is_meta or record.is_compact_summary:
            self._preamble = record.uuid, self._root(record)
            if record.is_compact_summary:
                self.conversation.summarise(_summary(text))
            elif text.startswith("Stop hook feedback"):
                self.conversation.confirm()
        elif leading_tag(text) in ("command-name", "command-message", "command-args"):
            # A command is a turn only once the model answers it.
            name = inside("command-name", text).removeprefix("/")
            typed = f"/{name} {inside('command-args', text)}"
            is_built_in = is_built_in_command(typed)
            self._slash_command = None if is_built_in else (record, typed, self._anchors(record))
            self.conversation.voice = voice.of_session(record)
        elif text or any(block.type != "text" for block in blocks):
            self._read_prompt(record, text or ATTACHMENT)

    def _read_prompt(self, record: Record, text: str) -> None:
        conversation, spoken = self.conversation, self._voices.of_prompt(record, text)
        # A sub-agent's file, and a teammate's, open with their brief.
        if conversation.started_at is None and (
            conversation.delegated or voice.is_from_agent(text)
        ):
            spoken = spoken or "agent"
        if spoken:
            conversation.voice = spoken
            self._begin(record, text, self._anchors(record))
        else:
            self._slash_command = None
            conversation.confirm()
            self._tools.notified(text)

    def _anchors(self, record: Record) -> set[str]:
        return {anchor for anchor in (record.parent_uuid, self._root(record)) if anchor}

    def _begin(self, record: Record, text: str, anchors: set[str]) -> None:
        """A prompt that shares its parent with an earlier one has replaced it.

        A second terminal on the same session looks just the same, until the first goes on.
        """
        self._turn_ending_at |= dict.fromkeys(self._latest, self.conversation.turn_id)
        self._latest.clear()
        self._slash_command = None
        self._tools.new_turn()
        for anchor in sorted(anchors):
            self.conversation.restore(self._turn_ending_at.get(anchor, ""))
            self.conversation.rewind(anchor)
        self._locate(record)
        if record.plan_content:
            # The host wrote this prompt, around a plan that the agent wrote in another session.
            text = text.partition("User feedback on this plan:")[2]
        self.conversation.begin(record.uuid, text, anchors)
        if record.plan_content:
            self.conversation.propose(record.plan_content)

    def _read_assistant(self, record: Record, message: Message) -> None:
        conversation = self.conversation
        if message.model == "<synthetic>" and not record.is_api_error_message:
            return
        if self._slash_command:
            self._begin(*self._slash_command)
            self._locate(record)
        if record.is_api_error_message:
            conversation.confirm()
            conversation.fail(_typed(blocks_of(message.content)), record.error == "rate_limit")
            return
        if conversation.started_at is None:
            conversation.begin(record.uuid, "")
        conversation.model = message.model or conversation.model
        if message.id is None or message.id != self._message_id:
            conversation.work()
        self._message_id = message.id
        for block in blocks_of(message.content):
            if block.type == "tool_use":
                self._tools.use(block)
            elif block.type == "text" and message.stop_reason == "tool_use":
                conversation.remark(block.text)
            elif block.type == "text":
                conversation.say(f"{conversation.draft}\n\n{block.text}")
