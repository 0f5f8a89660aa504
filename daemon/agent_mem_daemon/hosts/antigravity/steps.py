"""One Antigravity transcript. Its lines can be out of order, and it names no folder."""

import os
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path

from agent_mem_daemon.hosts.antigravity.reader import OWN_DOCUMENT, STEP, AntigravityReader, Step
from agent_mem_daemon.hosts.reading.base import Batch
from agent_mem_daemon.hosts.reading.calls import text_of
from agent_mem_daemon.hosts.reading.host_database import Locked, querying
from agent_mem_daemon.hosts.reading.whole import WholeSource, lines_of, local_path
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.jsontext import decode
from agent_mem_protocol.repository import locate

_LOOKED_AT = ("AbsolutePath", "DirectoryPath", "SearchPath", "SearchDirectory", "Path")
_SUMMARY = "SELECT workspace_uris FROM conversation_summaries WHERE conversation_id = ?"


class Steps(WholeSource):
    def __init__(self, path: str, fuller: str) -> None:
        super().__init__(path, AntigravityReader.host)
        self._file = Path(fuller)
        self._listed_folder: str | None = None

    def batches(self) -> Generator[Batch, None, None]:
        steps, reader = self._sorted_steps(), AntigravityReader(self._file)
        conversation, above = reader.conversation, self._file.parents
        if len(above) > 4 and above[1].name == ".system_generated":
            conversation.session = above[2].name
            self._listed_folder = self._listed_folder or _listed_folder(above[4], above[2].name)
        elif steps:  # A copy, whose name is that of every other transcript.
            conversation.session = f"{self._file.stem}-{steps[0].created_at}"
        self.cwd = conversation.cwd = self._listed_folder or _folder_worked_in(steps)
        for step in steps:
            try:
                reader.add(step)
            except ValueError:
                self.skipped += 1
        yield from self.changes_in(reader.take(at_end=True))

    def _sorted_steps(self) -> list[Step]:
        """A step written again replaces the first, unless a new prompt reuses its number."""
        steps: dict[tuple[int, int], Step] = {}
        self.lines = self.skipped = restarts = 0
        for line in lines_of(str(self._file)):
            self.lines += 1
            try:
                step: Step = decode(line or b"", STEP)
            except ValueError:
                self.skipped += 1
                continue
            earlier = steps.get((restarts, step.step_index), step)
            restarts += step.type == "USER_INPUT" and earlier.created_at != step.created_at
            steps[restarts, step.step_index] = step
        return [steps[key] for key in sorted(steps)]


def _listed_folder(root: Path, session: str) -> str | None:
    """From the indexes beside `brain`. Each product has only some of them."""
    try:
        with querying(root / "conversation_summaries.db", ["conversation_summaries"]) as query:
            for (listed,) in query(_SUMMARY, session):
                uris = decode(listed.encode()) if str(listed).startswith("[") else [listed]
                if folder := next(filter(None, map(local_path, uris)), None):
                    return folder
    except Locked:
        raise
    except (Refusal, ValueError):
        pass
    with suppress(OSError, ValueError):
        newest = decode((root / "cache" / "last_conversations.json").read_bytes())
        for folder, its_session in newest.items() if isinstance(newest, dict) else ():
            if its_session == session:
                return str(folder)
    with suppress(OSError, ValueError):
        for line in lines_of(str(root / "history.jsonl")):
            entry = decode(line) if line and session.encode() in line else None
            if isinstance(entry, dict) and entry.get("conversationId") == session:
                return text_of(entry.get("workspace")) or None
    return None


def _folder_worked_in(steps: list[Step]) -> str | None:
    """The first repository that it ran or edited in, else where it first ran, else what it read."""
    calls = [call for step in steps for call in step.tool_calls or ()]

    def usable(paths: Iterator[str]) -> list[str]:
        found = (p for p in paths if os.path.isabs(p) and "\0" not in p)
        return [path for path in dict.fromkeys(found) if not OWN_DOCUMENT.search(path)]

    def repository(paths: list[str]) -> str | None:
        return next((place.top for place in map(locate, paths) if place.git_dir), None)

    ran_in = usable(text_of(call.given("Cwd")) for call in calls)
    edited = usable(call.path for call in calls)
    looked_at = usable(text_of(call.given(*_LOOKED_AT)) for call in calls)
    return repository([*ran_in, *edited]) or next(iter(ran_in), None) or repository(looked_at)
