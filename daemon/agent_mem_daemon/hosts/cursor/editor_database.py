"""The database of Cursor's editor. Its `ItemTable` holds login tokens, and cannot be read here."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from agent_mem_daemon import clock
from agent_mem_daemon.hosts.cursor.messages import Chat, Message, Part, Result
from agent_mem_daemon.hosts.reading.calls import field_of, text_of
from agent_mem_daemon.hosts.reading.host_database import Query, querying
from agent_mem_daemon.hosts.reading.whole import local_path
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.jsontext import decode

_VALUE = "SELECT CAST(value AS BLOB) FROM cursorDiskKV WHERE key = ?"
_WITH_PREFIX = "FROM cursorDiskKV WHERE key > ?1 || ':' AND key < ?1 || ';' ORDER BY key"
_ORDER = "fullConversationHeadersOnly"
_USER, _ASSISTANT = 1, 2


class _Bubble(Struct, rename="camel"):
    """One message or tool call. Most of a row is the editor's own state."""

    type: int
    text: Any = None
    created_at: Any = None
    is_simulated_msg: Any = None
    tool_former_data: Any = None
    workspace_uris: Any = None


_BUBBLE = Decoder(_Bubble)


def opened(path: Path) -> AbstractContextManager[Query]:
    return querying(path, ("cursorDiskKV", "composerHeaders"))


def versions(query: Query) -> Iterator[tuple[str, object]]:
    """Each chat's id, with a value that changes when its row is rewritten."""
    for key, *version in query(f"SELECT key, rowid, length(value) {_WITH_PREFIX}", "composerData"):
        yield key.partition(":")[2], version


def head_of(query: Query, chat_id: str) -> Any:
    return next((_json(value) for (value,) in query(_VALUE, f"composerData:{chat_id}")), None)


def changed_at(head: Any) -> int:
    return _time(field_of(head, "lastUpdatedAt"))


def read_chat(query: Query, chat_id: str, head: Any) -> Chat:
    chat = Chat([], is_in_editor=True)
    chat.cwd = _folder(query, chat_id, head)
    chat.parent = text_of(field_of(head, "subagentInfo", "parentComposerId")) or None
    at = _time(field_of(head, "createdAt"))
    if not (headers := _headers(query, chat_id, head)) and field_of(head, _ORDER) is None:
        chat.skipped = query(f"SELECT count(*) {_WITH_PREFIX}", f"bubbleId:{chat_id}")[0][0]
    for header in headers:
        for (value,) in query(_VALUE, f"bubbleId:{chat_id}:{field_of(header, 'bubbleId')}"):
            try:
                bubble: _Bubble | None = decode(value, _BUBBLE) if value else None
            except ValueError:
                bubble, chat.skipped = None, chat.skipped + 1
            if bubble:
                at = _time(bubble.created_at) or (at and at + 1)
                chat.skipped += bubble.type not in (_USER, _ASSISTANT)
                chat.messages += _messages(bubble, at)
                if isinstance(bubble.workspace_uris, list) and bubble.workspace_uris:
                    chat.cwd = chat.cwd or local_path(bubble.workspace_uris[0])
    return chat


def _headers(query: Query, chat_id: str, head: Any) -> list[Any]:
    """A newer editor keeps the order of a chat's messages in pages."""
    pages = [field_of(head, _ORDER)]
    if not pages[0]:
        rows = query(f"SELECT CAST(value AS BLOB) {_WITH_PREFIX}", f"composerConvHeaders:{chat_id}")
        pages = [_json(value) for (value,) in rows]
    return [header for page in pages if isinstance(page, list) for header in page]


def _folder(query: Query, chat_id: str, head: Any) -> str | None:
    heads = [head]
    if query("SELECT 1 FROM sqlite_master WHERE name = 'composerHeaders'"):
        rows = query("SELECT value FROM composerHeaders WHERE composerId = ?", chat_id)
        heads += (_json(value) for (value,) in rows)
    paths = (text_of(field_of(each, "workspaceIdentifier", "uri", "fsPath")) for each in heads)
    return next(filter(None, paths), None)


def _messages(bubble: _Bubble, at: int) -> list[Message]:
    text, tool = text_of(bubble.text), bubble.tool_former_data
    if bubble.type == _USER and not bubble.is_simulated_msg:
        return [Message("user", text or "<user_query></user_query>", at=at)]
    message = Message("assistant", text, at=at)
    if name := text_of(field_of(tool, "name")):
        given = _json(tool.get("rawArgs")) or _json(tool.get("params")) or tool.get("rawArgs")
        if todos := field_of(_json(tool.get("result")), "finalTodos"):
            given = {"todos": todos}
        message.calls.append(Part(name=name, input=given))
        message.results[0] = _result(tool)
    return [message] if bubble.type == _ASSISTANT else []


def _result(tool: dict[str, Any]) -> Result:
    """A command that failed or was refused is "completed" too. A code of 0 is left out."""
    result = _json(tool.get("result"))
    if tool.get("status") != "completed" or field_of(result, "rejected"):
        return Result(False)
    codes = (field_of(result, key) for key in ("exitCodeV2", "exitCode"))
    code = next((code for code in codes if isinstance(code, int) and abs(code) < 2**32), None)
    is_detached = field_of(result, "isRunningInBackground") or field_of(
        _json(tool.get("params")), "isBackground"
    )
    has_failed = field_of(tool, "additionalData", "status") not in (None, "success")
    if code is None and field_of(result, "notInterrupted") and not (is_detached or has_failed):
        code = 0
    return Result(True, code, text_of(field_of(result, "output")))


def _json(value: object) -> Any:
    """Values are JSON in text or in bytes, are already decoded, or are null."""
    if not isinstance(value, str | bytes):
        return value
    with suppress(ValueError):
        return decode(value.encode() if isinstance(value, str) else value)
    return None


def _time(value: object) -> int:
    with suppress(Refusal):
        if isinstance(value, str):
            return clock.parse(value)
    return int(value) if isinstance(value, int | float) and 0 < value < 2**44 else 0
