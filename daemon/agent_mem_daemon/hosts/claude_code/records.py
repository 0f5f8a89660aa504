"""The fields that are read from Claude Code's records."""

from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from agent_mem_protocol.jsontext import decode

_NULL = Raw(b"null")


class Input(Struct):
    """Other tools use these names too, for values of any type."""

    command: Any = None
    run_in_background: Any = None
    file_path: Any = None
    notebook_path: Any = None
    todos: Any = None
    plan: Any = None
    subject: Any = None
    status: Any = None
    task_id: Any = field(name="taskId", default=None)
    questions: Any = None
    background_id: Any = field(name="task_id", default=None)
    bash_id: Any = None


class Block(Struct):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Input | str | None = None
    tool_use_id: str = ""
    is_error: bool | None = None
    content: Raw = _NULL


class Message(Struct):
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    content: str | list[Block] = ""


class Origin(Struct):
    kind: str = "human"


class Attachment(Struct, rename="camel"):
    type: str = ""
    prompt: Raw = _NULL
    command_mode: str | None = None
    origin: Origin | None = None
    is_meta: bool | None = None


class Record(Struct, rename="camel"):
    type: str
    subtype: str | None = None
    uuid: str = ""
    parent_uuid: str | None = None
    session_id: str | None = None
    timestamp: str | None = None
    cwd: str | None = None
    git_branch: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    origin: Origin | None = None
    prompt_source: Any = None
    turn_origin: Any = None
    entrypoint: Any = None
    version: Any = None
    plan_content: str | None = None
    message: Message | str | None = None
    attachment: Attachment | None = None
    tool_use_result: Raw = _NULL
    is_api_error_message: bool | None = None
    error: Any = None
    operation: str | None = None
    content: Raw = _NULL


class Outcome(Struct, rename="camel"):
    interrupted: Any = None
    background_task_id: Any = None
    return_code_interpretation: Any = None
    success: Any = None
    plan: Any = None
    answers: Any = None
    stdout: Raw = _NULL


RECORD = Decoder(Record)
_CONTENT: Decoder[str | list[Block] | None] = Decoder(str | list[Block] | None)
_OUTCOME = Decoder(Outcome)


def blocks_of(content: str | list[Block] | None) -> list[Block]:
    return [Block("text", content)] if isinstance(content, str) else content or []


def decoded(content: Raw) -> list[Block]:
    return blocks_of(decode(bytes(content), _CONTENT))


def text_in(content: Raw) -> str:
    return "\n".join(block.text for block in decoded(content))


def outcome_of(record: Record) -> Outcome:
    data = bytes(record.tool_use_result)
    return decode(data, _OUTCOME) if data.startswith(b"{") else Outcome()
