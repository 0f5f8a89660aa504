"""pi."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any

from agent_mem_daemon.hosts.host import Host, Program
from agent_mem_daemon.hosts.plugins import Plugin
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile
from agent_mem_daemon.hosts.wiring import SERVER, Obstacle, Wiring, folder_from
from agent_mem_protocol.errors import Refusal


def _configured_folder(folder: Path) -> Path | None:
    with suppress(Refusal):  # pi, too, goes on without a malformed file.
        given = SettingsFile(folder / "settings.json").get("sessionDir")
        return Path(given).expanduser() if given and isinstance(given, str) else None
    return None


class _Wiring(Wiring):
    hooks = Plugin(f"extensions/{SERVER}.js", script=Path(__file__).with_name("extension.js"))
    servers_name, keeps_empty_list = "mcp.json", True
    # Otherwise the tools are not offered, and the model has to write a script to call one.
    entry_extras = MappingProxyType({"exposure": "direct"})

    def obstacles(self) -> Iterator[Obstacle]:
        yield from super().obstacles()
        file = SettingsFile(self.servers_file())
        if file.get(self.servers_key, SERVER, "exposure") == "hidden":
            yield Obstacle(f"exposure in {file.path} hides the tools", 'set it to "direct"')
        if (folder := _configured_folder(self.folder())) and not folder.is_absolute():
            settings = self.folder() / "settings.json"
            detail = f"sessionDir in {settings} is relative, so no session is read"
            yield Obstacle(detail, "make it absolute, and run `agent-mem setup` again")


class Pi(Host):
    name = "pi"
    default_folder, folder_variable = ".pi/agent", "PI_CODING_AGENT_DIR"
    transcripts, transcript_names = "sessions", r"\.jsonl$"
    reader_class = "pi.reader:PiReader"
    shell_variable = "PI_CODING_AGENT"
    program = Program("pi", headless_options=("-p", "--print", "--mode"), package="pi-coding-agent")
    wiring_class, client_names = _Wiring, "pi(?![a-z])"

    def transcript_roots(self) -> list[Path]:
        """Sessions from before the folder was moved stay in the usual one."""
        moved = folder_from("PI_CODING_AGENT_SESSION_DIR") or _configured_folder(self.folder())
        return [*([moved] if moved and moved.is_absolute() else []), *super().transcript_roots()]

    def recognises(self, record: dict[str, Any]) -> bool:
        return record.get("type") == "session" and record.keys() >= {"id", "cwd", "timestamp"}


HOST = Pi()
