"""The database that Cursor's CLI keeps for one chat: messages in blobs, listed by a root blob."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from agent_mem_daemon.hosts.cursor.messages import Chat, Message, Part, Result
from agent_mem_daemon.hosts.reading.calls import field_of, text_of
from agent_mem_daemon.hosts.reading.host_database import querying
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.jsontext import decode

_MESSAGES, _ARCHIVES = 1, 13  # Protobuf fields. An archive lists the messages of a compaction.
_EXIT_CODE = re.compile(r"Exit code: (-?\d{1,10})\s*(?:Command output:\s*```\n(.*)```)?", re.DOTALL)


def read_chat(path: Path) -> tuple[str, Chat]:
    """With its id."""
    with querying(path, ("meta", "blobs")) as query:

        def blob(key: str) -> bytes:
            rows = query("SELECT CAST(data AS BLOB) FROM blobs WHERE id = ?", key)
            return (rows and rows[0][0]) or b""

        try:
            rows = query("SELECT CAST(value AS TEXT) FROM meta ORDER BY key LIMIT 1")
            meta = decode(bytes.fromhex(rows[0][0] or "")) if rows else {}
            root = blob(text_of(field_of(meta, "latestRootBlobId")))
            lists = [*map(blob, _ids(root, _ARCHIVES)), root]
            chat = _chat_of(blob(key) for listed in lists for key in _ids(listed, _MESSAGES))
        except (ValueError, IndexError):
            raise Refusal(f"cannot read {path}: its format is not known") from None
    with suppress(OSError, ValueError):
        chat.cwd = (
            text_of(field_of(decode(path.with_name("meta.json").read_bytes()), "cwd")) or None
        )
    chat.parent = text_of(field_of(meta, "subagentInfo", "parentAgentId")) or None
    return text_of(field_of(meta, "agentId")) or path.parent.name, chat


def _ids(data: bytes, number: int) -> Iterator[str]:
    """The values of one repeated field of a protobuf message, in hex."""
    at = 0

    def varint() -> int:
        nonlocal at
        value = 0
        for shift in range(0, 70, 7):
            value, at = value | (data[at] & 127) << shift, at + 1
            if data[at - 1] < 128:
                return value
        raise ValueError("an overlong number")

    while at < len(data):
        field, wire_type = divmod(varint(), 8)
        if wire_type not in (0, 1, 2, 5):
            raise ValueError("an unknown wire type")
        value = varint() if wire_type in (0, 2) else 0
        size = {0: 0, 1: 8, 2: value, 5: 4}[wire_type]
        if (field, wire_type) == (number, 2):
            yield data[at : at + size].hex()
        at += size


def _chat_of(blobs: Iterator[bytes]) -> Chat:
    chat = Chat([])
    calls: dict[str, tuple[Message, int]] = {}
    for data in blobs:
        try:
            record = decode(data)
        except ValueError:
            record = None
        role, content = field_of(record, "role"), field_of(record, "content")
        parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
        texts = (text_of(field_of(p, "text")) for p in parts if field_of(p, "type") == "text")
        message = Message(str(role), "\n\n".join(texts))
        for part in parts:
            kind, call_id = field_of(part, "type"), text_of(field_of(part, "toolCallId"))
            if kind == "tool-call":
                calls[call_id] = message, len(message.calls)
                message.calls.append(
                    Part(name=text_of(part.get("toolName")), input=part.get("args"))
                )
            elif kind == "tool-result" and call_id in calls:
                caller, place = calls[call_id]
                caller.results[place] = _result(part.get("result"))
        if field_of(record, "providerOptions", "cursor", "isSummary"):
            summary = message.text.removeprefix("[Previous conversation summary]:")
            chat.messages.append(Message("summary", summary))
        elif role == "assistant" or (role == "user" and "<user_query>" in message.text):
            chat.messages.append(message)
        elif role not in ("system", "tool", "user"):
            chat.skipped += 1
    return chat


def _result(given: Any) -> Result:
    text = text_of(given)
    if found := _EXIT_CODE.match(text):
        return Result(found[1] == "0", int(found[1]), found[2] or text[found.end() :])
    return Result(not text.startswith(("Error", "Rejected")))
