"""Which reader a file needs."""

import re
from contextlib import suppress
from pathlib import Path

from agent_mem_daemon.capture.readers.base import Reader
from agent_mem_daemon.capture.readers.claude_code import ClaudeCodeReader
from agent_mem_daemon.capture.readers.codex import CodexReader
from agent_mem_daemon.capture.readers.gemini_cli import GeminiCliReader
from agent_mem_daemon.capture.readers.qwen_code import QwenCodeReader
from agent_mem_protocol.jsontext import decode

READERS: dict[str, type[Reader]] = {
    reader.host: reader
    for reader in (CodexReader, ClaudeCodeReader, GeminiCliReader, QwenCodeReader)
}

_NAMES = {
    "codex": re.compile(r"/rollout-[^/]*\.jsonl$"),
    # A workflow's journal and the summarising sub-agent lie among the transcripts.
    "claude-code": re.compile(r"/(?!journal\.|agent-acompact-|agent-aprompt_)[^/]+\.jsonl$"),
    "gemini-cli": re.compile(r"/chats/(session-[^/]*|[^/]+/[^/]+)\.jsonl?$"),
    "qwen-code": re.compile(r"/(chats/(archive/)?[^/.]+|subagents/[^/]+/agent-[^/]+)\.jsonl$"),
}
_GEMINI_DOCUMENT = re.compile(rb'\s*\{[^\[]*"projectHash"\s*:')


def is_transcript(host: str, path: Path) -> bool:
    """Whether a file under the host's transcript folder is a transcript, by its name alone."""
    return bool(_NAMES[host].search(f"/{path.as_posix()}"))


def detect(first_lines: list[bytes]) -> type[Reader] | None:
    for line in first_lines:
        with suppress(ValueError):
            if isinstance(record := decode(line), dict):
                for reader in READERS.values():
                    if reader.recognises(record):
                        return reader
    opening = b"".join(first_lines)[:4096]
    is_document = b'"sessionId"' in opening and _GEMINI_DOCUMENT.match(opening)
    return GeminiCliReader if is_document else None
