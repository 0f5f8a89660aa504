"""The opt-in hooks: how they are entered in a host's settings, and how they answer it."""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from agent_mem_daemon.hosts.settings.launcher import BRIDGE, home_arguments, launcher
from agent_mem_daemon.hosts.settings.settings_file import SettingsFile

Moment = Literal["start", "stop"]
MOMENTS: tuple[Moment, ...] = get_args(Moment)


def words_of(moment: Moment, host: str, home: Path) -> list[str]:
    return [launcher(BRIDGE), "hook", moment, host, *home_arguments(home)]


def is_ours(entry: object, moment: Moment) -> bool:
    return bool(re.search(rf"{BRIDGE}(\.exe)?\W{{1,6}}hook\W{{1,6}}{moment}\b", str(entry)))


@dataclass(frozen=True)
class Hooks:
    """As most hosts have them: for each event, a list of groups of commands."""

    file_name: str  # In the host's folder.
    start_event: str = "SessionStart"
    stop_event: str = "Stop"
    timeout: int = 10
    each_prompt: bool = False  # The start event fires for every prompt, not once a session.
    advice: str = ""

    def event(self, moment: Moment) -> str:
        return self.start_event if moment == "start" else self.stop_event

    def entered(self, file: SettingsFile) -> list[Moment]:
        return [moment for moment in MOMENTS if is_ours(file.data, moment)]

    def enter(self, file: SettingsFile, wanted: Collection[Moment], host: str, home: Path) -> None:
        """Our entry keeps its position, because a host may record its trust by position."""
        join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
        for moment in MOMENTS:
            keys = self.list_keys(moment)
            present = file.get(*keys) or []
            if not isinstance(present, list):
                raise file.unusable(f"is malformed ({'.'.join(keys)} is not a list)")
            ours = [self.entry(moment, join(words_of(moment, host, home)))] * (moment in wanted)
            entries = []
            for entry in present:
                if is_ours(entry, moment):
                    entries += [*_others_in(entry, moment), *ours]
                    ours = []
                else:
                    entries.append(entry)
            if entries + ours:
                file.table(*keys[:-1])[keys[-1]] = entries + ours
            elif present:
                file.delete(*keys)

    def list_keys(self, moment: Moment) -> tuple[str, ...]:
        return "hooks", self.event(moment)

    def entry(self, moment: Moment, command: str) -> dict[str, Any]:
        return {"hooks": [{"type": "command", "command": command, "timeout": self.timeout}]}

    def is_from_another_host(self, given: dict[str, Any]) -> bool:
        """By what the hook was given. Such a call gets no answer."""
        return False

    def answer(self, moment: Moment, text: str) -> tuple[str, str, int]:
        """Standard output, standard error and the exit code."""
        context = {"hookEventName": self.start_event, "additionalContext": text}
        blocking = {"decision": "block", "reason": text}
        return json.dumps({"hookSpecificOutput": context} if moment == "start" else blocking), "", 0


def _others_in(group: Any, moment: Moment) -> list[Any]:
    """The user may have put hooks of their own in our group."""
    listed = group.get("hooks", []) if isinstance(group, dict) else []
    others = [hook for hook in listed if not is_ours(hook, moment)]
    return [{**group, "hooks": others}] if others else []
