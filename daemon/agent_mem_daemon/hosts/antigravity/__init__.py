"""Antigravity's app, editor and CLI. Written from public descriptions and samples: none was run."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent_mem_daemon.hosts.host import Host, Program
from agent_mem_daemon.hosts.wiring import Wiring

if TYPE_CHECKING:
    from agent_mem_daemon.hosts.reading.base import Source

_PRODUCTS = ("antigravity", "antigravity-ide", "antigravity-cli")


def _fuller(path: str) -> str:
    """`transcript.jsonl` cuts long values short. The file beside it, if there is one, does not."""
    folder, name = os.path.split(path)
    full = os.path.join(folder, "transcript_full.jsonl")
    return full if name == "transcript.jsonl" and os.path.isfile(full) else path


class _Wiring(Wiring):
    servers_name, keeps_empty_list = "mcp_config.json", True
    approval_advice = "Antigravity may ask before each tool until you allow it"


class Antigravity(Host):
    name = "antigravity"
    default_folder = ".gemini/config"
    transcript_names = r"/\.system_generated/logs/transcript(_full)?\.jsonl$"
    unreadable_names = r"/conversations/[^/]+\.pb$"
    other_names = (
        r"/brain/.*/(scratch|browser|messages|steps|tasks|worktrees)/"
        r"|/(transcript\.jsonl|conversation_summaries\.db)$"
    )
    reader_class = "antigravity.reader:AntigravityReader"
    writes_late = True
    program = Program("agy", ("-i",), ("-p", "--print", "--prompt"))
    wiring_class, client_names = _Wiring, "antigravity"
    shell_variable = "ANTIGRAVITY_AGENT"

    def transcript_roots(self) -> list[Path]:
        return [self.folder().with_name(product) / "brain" for product in _PRODUCTS]

    def places(self, root: Path) -> list[Path]:
        """Older releases keep only encrypted conversations, which are reported as unread."""
        return [root, root.with_name("conversations")] if root.name == "brain" else [root]

    def is_installed(self) -> bool:
        return super().is_installed() or any(r.parent.is_dir() for r in self.transcript_roots())

    def is_transcript(self, path: str) -> bool:
        return super().is_transcript(path) and _fuller(path) == path

    def recognises(self, record: dict[str, Any]) -> bool:
        return record.keys() >= {"step_index", "source", "type"}

    def source(self, path: str, read_until: int = 0) -> "Source":
        from agent_mem_daemon.hosts.antigravity.steps import Steps

        return Steps(path, _fuller(path))


HOST = Antigravity()
