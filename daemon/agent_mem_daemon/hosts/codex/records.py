"""The fields that are read from Codex's records."""

from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

_NULL = Raw(b"null")


class _Text(Struct):
    type: str = ""
    text: str | None = None


class _Provenance(Struct):
    content_item_kinds: list[str] | None = None


class Payload(Struct):
    """The fields that are read, from every kind of payload and item."""

    type: str = ""
    id: Any = None
    call_id: Any = None
    turn_id: Any = None
    role: Any = None
    phase: Any = None
    name: Any = None
    status: Any = None
    message: Any = None
    text: Any = None
    last_agent_message: Any = None
    content: list[_Text] | str | None = None
    provenance: _Provenance | None = field(
        name="internal_chat_message_metadata_passthrough", default=None
    )
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: Raw = _NULL
    command: Any = None
    cwd: Any = None
    model: Any = None
    exit_code: int | None = None
    success: Any = None
    changes: dict[str, Raw] | None = None
    started_at_ms: int | None = None
    num_turns: int = 0
    aggregated_output: Raw = _NULL
    error: Any = None
    codex_error_info: Any = None
    goal: Any = None
    questions: Any = None
    images: Raw = Raw(b"[]")
    local_images: Raw = Raw(b"[]")
    item: "Payload | None" = None
    # A thread's header.
    session_id: Any = None
    parent_thread_id: Any = None
    forked_from_id: Any = None
    source: Any = None
    originator: Any = None
    thread_source: Any = None
    git: Any = None
    history_mode: Any = None
    history_base: Any = None
    subagent_history_start_ordinal: int | None = None

    @property
    def has_image(self) -> bool:
        parts = self.content if isinstance(self.content, list) else []
        is_listed = any(len(listed) > len(b"null") for listed in (self.images, self.local_images))
        return is_listed or any("image" in part.type for part in parts)

    @property
    def texts(self) -> list[str]:
        if isinstance(self.content, str):
            return [self.content]
        return [part.text or "" for part in self.content or ()]


class _Metadata(Struct):
    compaction_output: bool | None = None


class Record(Struct):
    type: str
    payload: Payload
    timestamp: str | None = None
    ordinal: int | None = None
    metadata: _Metadata | None = None


RECORD = Decoder(Record)
OUTPUT: Decoder[str | list[_Text] | None] = Decoder(str | list[_Text] | None)
