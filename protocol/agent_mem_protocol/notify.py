"""Codex's `notify` payload as a generic event. The bridge and the HTTP API share it."""

import re
import time
from datetime import UTC, datetime
from typing import Any

from agent_mem_protocol.redaction import REDACTED, private_phrases, redact

SPOOL = "spool"  # The folder where turns wait while the daemon cannot take them.
MOST_SPOOLED = 10_000

_TITLE_PROMPT = "Generate a concise, single-line task title"


def notify_event(payload: dict[str, Any]) -> dict[str, Any] | None:
    """The redacted event, or None for another kind of notice or Codex's own title request."""
    fields = {name.replace("-", "_"): value for name, value in payload.items()}
    # The list is cumulative over the thread: only the last message is this turn's.
    messages = fields.get("input_messages") or [""]
    prompt = message_text(messages[-1] if isinstance(messages, list) else messages)
    if fields.get("type") != "agent-turn-complete" or prompt.startswith(_TITLE_PROMPT):
        return None
    reply = message_text(fields.get("last_assistant_message"))
    for phrase in private_phrases(prompt):  # Done here, since the daemon gets the prompt redacted.
        reply = re.sub(r"\s+".join(map(re.escape, phrase.split())), REDACTED, reply, flags=re.I)
    now = datetime.now(UTC).isoformat()
    return {
        "runtime": "codex",
        "session_id": fields.get("thread_id") or "unknown-session",
        "turn_id": fields.get("turn_id") or f"unknown-{time.time_ns()}",
        "timestamp": fields.get("timestamp") or fields.get("emitted_at") or now,
        "cwd": fields.get("cwd"),
        "project_key": fields.get("project_key"),
        "model": fields.get("model") or fields.get("model_name"),
        "input_messages": [redact(prompt)],
        "assistant_message": redact(reply),
        # Sub-agents name no client, but neither do older versions of Codex.
        "metadata": {"client": fields.get("client")},
    }


def message_text(message: object) -> str:
    if isinstance(message, dict):
        return message_text(message.get("text") or message.get("content"))
    if isinstance(message, list):
        return "\n".join(map(message_text, message))
    return message if isinstance(message, str) else ""
