"""Cursor keeps a chat twice: in a transcript, and in the editor's or the CLI's database.

The transcript is the record, and the database adds the results of its commands. A chat without a
transcript is read from the database alone. A change to either file reads the chat anew.
"""

import glob
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from agent_mem_daemon import clock
from agent_mem_daemon.hosts.cursor import cli_database, editor_database
from agent_mem_daemon.hosts.cursor.folder import folder_of
from agent_mem_daemon.hosts.cursor.messages import Chat, Message, message_in
from agent_mem_daemon.hosts.cursor.reader import CursorReader
from agent_mem_daemon.hosts.reading.base import Batch, Estimate
from agent_mem_daemon.hosts.reading.host_database import Locked, tables_of
from agent_mem_daemon.hosts.reading.tail import opened
from agent_mem_daemon.hosts.reading.whole import WholeSource, lines_of
from agent_mem_daemon.store.tables.cursors import stamp
from agent_mem_protocol.errors import Refusal

# A file written longer than this after its last prompt was probably copied or touched.
_LONGEST_TURN = 180 * clock.MINUTE
_CHAT_ID = re.compile("[0-9a-f-]{36}")
_TRANSCRIPTS = "agent-transcripts"


class Chats(WholeSource):
    """Any one of the three kinds of file."""

    def __init__(self, path: str, read_until: int, projects: Path, cli: Path, editor: Path) -> None:
        super().__init__(path, CursorReader.host)
        self._read_until = read_until
        self._projects, self._cli, self._editor = projects, cli, editor
        self._versions: dict[str, tuple[object, int]] = {}  # With when the chat last changed.
        self._is_editors = False

    @property
    def names_folder(self) -> bool:
        return bool(self.cwd) or self._is_editors

    def batches(self) -> Generator[Batch, None, None]:
        path, self.lines, self.skipped = Path(self.path), 0, 0
        with opened(self.path) as file:
            is_database = file.read(6) == b"SQLite" or path.suffix in (".db", ".vscdb")
        if not is_database:
            yield from self._read(path.stem, path, self._stored(path.stem))
        elif "cursorDiskKV" in (tables := tables_of(path)):
            self._is_editors = True
            yield from self._read_editor(path)
        elif tables and path.suffix != ".vscdb":
            chat_id, chat = cli_database.read_chat(path)
            found = self._transcripts(glob.escape(chat_id))
            yield from self._read(chat_id, found.get(chat_id), chat)

    def _transcripts(self, name: str) -> dict[str, Path]:
        patterns = (f"*/{_TRANSCRIPTS}/{within}{name}.jsonl" for within in ("", "*/", "*/*/"))
        return {path.stem: path for pattern in patterns for path in self._projects.glob(pattern)}

    def _stored(self, chat_id: str) -> Chat | None:
        """A database that is not understood is reported when it is read for itself."""
        try:
            for path in self._cli.glob(f"*/{glob.escape(chat_id)}/store.db"):
                return cli_database.read_chat(path)[1]
            if self._editor.is_file():
                with editor_database.opened(self._editor) as query:
                    if head := editor_database.head_of(query, chat_id):
                        return editor_database.read_chat(query, chat_id, head)
        except Locked:
            raise
        except Refusal:
            pass
        return None

    def _read_editor(self, path: Path) -> Iterator[Batch]:
        """A message's row may change without its chat's, so the latest chat is always read."""
        transcripts = None
        latest = max(self._versions, key=lambda key: self._versions[key][1], default=None)
        with editor_database.opened(path) as query:
            for chat_id, version in editor_database.versions(query):
                if chat_id != latest and self._versions.get(chat_id, (None,))[0] == version:
                    continue
                head = editor_database.head_of(query, chat_id)
                changed_at = editor_database.changed_at(head)
                if head and not 0 < changed_at < self._read_until - clock.DAY:
                    transcripts = self._transcripts("*") if transcripts is None else transcripts
                    chat = editor_database.read_chat(query, chat_id, head)
                    yield from self._read(chat_id, transcripts.get(chat_id), chat)
                self._versions[chat_id] = version, changed_at

    def _read(self, chat_id: str, transcript: Path | None, stored: Chat | None) -> Iterator[Batch]:
        written = _read_transcript(transcript) if transcript else Chat([])
        chat = written if written.messages or not stored else stored
        file = str(transcript) if chat is written else self.path
        written_at = stamp(file, is_database=chat is stored)[0] // 1_000_000
        above = [*transcript.parents[:3]] if transcript else []
        project = next((folder.parent for folder in above if folder.name == _TRANSCRIPTS), None)
        cwd = (stored and stored.cwd) or (folder_of(project, chat.messages) if project else None)
        parent = above[1].name if above[1:] and above[0].name == "subagents" else None
        parent = parent or (stored.parent if stored else None)

        if not (project or stored or _CHAT_ID.fullmatch(chat_id)):  # Copies may share a name.
            chat_id += f"-{crc32(repr(chat.messages[:1]).encode()):x}"

        def reader_of(messages: list[Message], earlier: CursorReader | None) -> CursorReader:
            reader = CursorReader(Path(file))
            reader.salt, reader.results = (
                chat_id if parent else "",
                earlier.results if earlier else {},
            )
            reader.is_in_editor = bool(stored and stored.is_in_editor)
            conversation = reader.conversation
            conversation.session, conversation.cwd = parent or chat_id, cwd
            conversation.delegated = bool(parent)
            for message, at in zip(messages, _times(messages, written_at), strict=True):
                reader.add(message, at)
            return reader

        results = reader_of(stored.messages, None) if stored and chat is written else None
        reader = reader_of(chat.messages, results)
        batch = reader.take(at_end=True)
        summaries = {t.turn: t.summary for t in results.take(at_end=True).turns} if results else {}
        for turn in batch.turns:
            turn.summary = turn.summary or summaries.get(turn.turn, "")
        own = written if str(transcript) == self.path or not stored else stored
        self.lines += len(own.messages) + own.skipped
        self.skipped += own.skipped
        self.cwd = None if self._is_editors else cwd
        ends = [*(turn.started_at for turn in batch.turns[1:]), written_at]
        estimates = {
            turn.turn: Estimate(
                reader.sent_at.get(turn.turn, turn.started_at),
                turn.active_at if chat.is_in_editor else end,
                is_dated=turn.turn in reader.sent_at,
                is_last=turn is batch.turns[-1],
            )
            for turn, end in zip(batch.turns, ends, strict=False)
        }
        yield from self.changes_in(batch, estimates)


def _read_transcript(path: Path) -> Chat:
    chat = Chat([])
    for line in lines_of(str(path)):
        chat.skipped += 1
        with suppress(ValueError):
            chat.messages.append(message_in(line or b""))
            chat.skipped -= 1
    return chat


def _times(messages: list[Message], written_at: int) -> list[int]:
    """Estimates, from the minute of each prompt and from when the file was last written.

    A prompt gets the latest time that these allow. What follows it gets the same time, but for the
    end of the file, which was written when the file was.
    """
    bound, times = written_at, []
    for message in reversed(messages):
        minute = message.minute
        bound = message.at or min(bound - 1, minute + 59_000 if minute else bound)
        times.append(bound)
    times.reverse()
    prompts = [place for place, message in enumerate(messages) if message.role == "user"] or [0]
    is_copied = bool(times) and written_at - times[prompts[-1]] > _LONGEST_TURN
    for place, message in enumerate(messages[1:] if is_copied else messages[1 : prompts[-1]], 1):
        if message.role != "user" and not message.at:
            times[place] = times[place - 1] + 1
    return times
