"""Hooks for a host that takes them as JavaScript, in a file that is all ours."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from agent_mem_daemon.hosts.hooks import MOMENTS, Hooks, Moment, words_of
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile


@dataclass(frozen=True, kw_only=True)
class Plugin(Hooks):
    script: Path  # It follows plugins.js, and calls that file's `ask`.

    def enter(self, file: SettingsFile, wanted: Collection[Moment], host: str, home: Path) -> None:
        commands = {moment: words_of(moment, host, home) for moment in MOMENTS if moment in wanted}
        scripts = (Path(__file__).with_suffix(".js"), self.script)
        text = "\n".join(script.read_text("utf-8") for script in scripts)
        file.data = {"text": f"const COMMANDS = {json.dumps(commands)};\n{text}"} if wanted else {}

    def answer(self, moment: Moment, text: str) -> tuple[str, str, int]:
        return text, "", 0
