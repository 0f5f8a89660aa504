"""Cursor's editor and CLI. Written from public descriptions and samples: neither was run."""

import os
import sys
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent_mem_daemon.hosts.host import Host, Program
from agent_mem_daemon.hosts.wiring import SERVER, Wiring, folder_from

if TYPE_CHECKING:
    from agent_mem_daemon.hosts.reading.base import Source


class _Wiring(Wiring):
    servers_name, keeps_empty_list = "mcp.json", True
    # Its allow-list in permissions.json would replace and lock the user's own, so none is written.
    approval_advice = (
        f"Cursor asks before each tool until you allow it. For its CLI, `agent mcp enable {SERVER}`"
    )


class Cursor(Host):
    name = "cursor"
    default_folder = ".cursor"
    transcript_names = r"/agent-transcripts/.*\.jsonl$"
    database_names = r"/(store\.db|state\.vscdb)$"
    unreadable_names = r"/agent-transcripts/.*\.txt$"
    other_names = r"/(agent-tools|canvases|mcps|terminals|uploads)/|/conversation-search\.db$"
    reader_class = "cursor.reader:CursorReader"
    lacks_results = True
    program = Program("cursor-agent", headless_options=("-p", "--print"), alias="agent")
    wiring_class, client_names = _Wiring, "(?i)cursor"
    shell_variable = "CURSOR_AGENT"

    def transcript_roots(self) -> list[Path]:
        """The transcripts, the CLI's database for each chat, and the editor's one database."""
        settings = folder_from("XDG_CONFIG_HOME")
        cli = settings / "cursor" if settings and (settings / "cursor/chats").is_dir() else None
        if sys.platform == "darwin":
            settings = Path.home() / "Library" / "Application Support"
        elif os.name == "nt":
            settings = folder_from("APPDATA")
        return [
            (folder_from("CURSOR_DATA_DIR") or self.folder()) / "projects",
            (folder_from("CURSOR_CONFIG_DIR") or cli or self.folder()) / "chats",
            (settings or Path.home() / ".config") / "Cursor/User/globalStorage/state.vscdb",
        ]

    def recognises(self, record: dict[str, Any]) -> bool:
        is_bare = record.keys() == {"role", "message"} and isinstance(record["message"], dict)
        return is_bare or record.get("type") == "turn_ended"

    def recognises_tables(self, tables: Collection[str]) -> bool:
        return "cursorDiskKV" in tables or {"blobs", "meta"} <= {*tables}

    def source(self, path: str, read_until: int = 0) -> "Source":
        from agent_mem_daemon.hosts.cursor.chats import Chats

        return Chats(path, read_until // 1_000_000, *self.transcript_roots())


HOST = Cursor()
