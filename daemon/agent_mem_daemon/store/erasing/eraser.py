"""Erasing from the record."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from agent_mem_daemon import clock, words
from agent_mem_daemon.model.acts import Act, Link, Mark, Note, body_texts, map_body_text
from agent_mem_daemon.model.items import ORDERS_PER_EVENT, WORK, Item, Status
from agent_mem_daemon.model.turns import map_text, texts
from agent_mem_daemon.store.connection import Store, as_json, digest
from agent_mem_daemon.store.erasing import erased_words, leftovers, scrubbing, sealed_acts
from agent_mem_daemon.store.tables import acts, erasures, items, timeline, turns
from agent_mem_daemon.store.tables.erasures import BLANK
from agent_mem_daemon.store.tables.turns import StoredTurn

_SHORTEST_ECHO = 8  # A shorter plain word is erased only at its source: elsewhere it may be chance.
_OWN_WORDING = 4  # Fewer words than this may be said again by chance, in another session.


class Eraser:
    """Erases items, turns and acts. Echoes (copies of the text) are erased in `project_ids`."""

    def __init__(self, store: Store, project_ids: list[int]) -> None:
        self._store = store
        self._project_ids = project_ids
        self.turns_deleted = 0
        self.acts_deleted = 0
        self.turns_changed: set[int] = set()
        self.erased_prose: list[str] = []  # The text of erased turns and their agents' notes.

    def items(self, chosen: list[Item]) -> None:
        # Every passage is read before any is blanked, since two items can share words.
        passages = [(item.span.source_id, text) for item in chosen for text in self._texts(item)]
        for item in chosen:
            self._keep_out_later(item)
        ids = {item.id for item in chosen}
        for item_id in ids:
            self._store.execute("DELETE FROM anchors WHERE id = ?", (item_id,))
            if note := acts.get(self._store, item_id):
                self.act(note)
        for act in self._acts("kind = 'mark'"):
            if isinstance(act.body, Mark) and ids.issuperset(act.body.ids):
                self.act(act)
        blanks: dict[int, set[str]] = {}
        for source_id, text in passages:
            blanks.setdefault(source_id, set()).add(text)
            if len(text) >= _SHORTEST_ECHO or not (text.isascii() and text.isalpha()):
                self._find_echoes(text, blanks)
        for turn_id, found in blanks.items():
            self._blank(turn_id, found)

    def wherever_said(self, text: str) -> None:
        """Erases the text from all turns and acts, and from whatever an agent writes later."""
        blanks: dict[int, set[str]] = {}
        self._find_echoes(text, blanks)
        for turn_id, found in blanks.items():
            self._blank(turn_id, found)
        erased_words.record(self._store, erased_words.EVERYWHERE, 0, text, clock.now())

    def _keep_out_later(self, item: Item) -> None:
        """Blocks the item's words in later text, since the agent or a summary may repeat them."""
        owner = self._store.value("SELECT project_id FROM items WHERE id = ?", item.id) or 0
        source = turns.get(self._store, item.span.source_id)
        if not source and (act := acts.get(self._store, item.id)) and act.turn_key:
            source = next(turns.select(self._store, "key = ?", act.turn_key), None)
        if source:
            erasures.refuse_summaries(self._store, source.turn, owner)
        for text in self._texts(item):
            if erased_words.word_count(text) >= _OWN_WORDING:
                erased_words.record(self._store, erased_words.EVERYWHERE, owner, text, clock.now())
            elif source and len(text) >= _SHORTEST_ECHO:
                scope = erased_words.of_session(source.turn.runtime, source.turn.session)
                erased_words.record(self._store, scope, owner, text, clock.now())

    def _texts(self, item: Item) -> set[str]:
        span = item.span
        if source := turns.get(self._store, span.source_id):
            whole = source.turn.text(span.part)[span.start : span.end]
        else:
            note = acts.get(self._store, item.id)
            whole = note.body.text if note and isinstance(note.body, Note) else ""
        pieces = (piece for text in (whole, item.summary) for piece in text.split(BLANK))
        return {text for piece in pieces if re.search(r"\w", text := piece.strip(" \n.。…"))}

    def _find_echoes(self, text: str, blanks: dict[int, set[str]]) -> None:
        """Adds turns' copies of the text to `blanks`, in any case or wrapping. Blanks acts now."""
        body = r"\s+".join(map(re.escape, text.split()))
        bounded = rf"(?<![A-Za-z0-9]){body}(?![A-Za-z0-9])" if len(text) < _SHORTEST_ECHO else body
        pattern = re.compile(bounded, re.IGNORECASE)
        clue = max(re.findall(r"[A-Za-z0-9]+", text) or re.findall(r"\w+", text), key=len)
        clue = clue.lower() if clue.isascii() else clue
        for turn_id in self._store.column(
            "SELECT id FROM turns WHERE project_id IN (SELECT value FROM json_each(?))"
            " AND instr(lower(user || reply || events || more), ?)",
            *(as_json(self._project_ids), clue),
        ):
            stored = turns.get(self._store, turn_id)
            assert stored
            if found := pattern.findall("\0".join(texts(stored.turn))):
                blanks.setdefault(turn_id, set()).update(found)
        for act in self._acts("instr(lower(body), ?)", clue):
            for passage in pattern.findall("\0".join(body_texts(act.body))):
                erasures.record(self._store, act.key, act.project_id, passage)
            acts.rewrite(self._store, act, map_body_text(act.body, partial(_blanked, pattern)))
        is_everywhere = len(self._project_ids) == self._store.value("SELECT count(*) FROM projects")
        for project_id in [0] if is_everywhere else self._project_ids:
            erased_words.record_echo(self._store, project_id, text, clock.now())

    def _acts(self, condition: str, *values: object) -> list[Act]:
        in_scope = f"project_id IN (SELECT value FROM json_each(?)) AND {condition}"
        return acts.select(self._store, in_scope, as_json(self._project_ids), *values)

    def _blank(self, turn_id: int, passages: Iterable[str]) -> None:
        if not (stored := turns.get(self._store, turn_id)):
            return
        key, longest_first = turns.key_of(stored.turn), sorted(passages, key=len, reverse=True)
        pattern = re.compile("|".join(map(re.escape, longest_first)))
        for passage in longest_first:
            erasures.record(self._store, key, stored.project_id, passage)
        blanked = map_text(stored.turn, partial(_blanked, pattern))
        turns.rewrite(self._store, stored, stored._replace(turn=blanked))
        self.turns_changed.add(turn_id)

    def single_turns(self, turn_ids: list[int]) -> None:
        """Erases single turns, and notes that reword their items. Work they closed stays closed."""
        chosen = [stored for turn_id in turn_ids if (stored := turns.get(self._store, turn_id))]
        marks = [mark for stored in chosen for mark in self._settled_by(stored, set(turn_ids))]
        for stored in chosen:
            for item in items.of_source(self._store, stored.id):
                self._rewordings(item.id, words.content_terms(item.summary))
            self.erased_prose += (stored.turn.user, stored.turn.reply)
            self._acts_of(stored)
            # Other sessions may repeat it. Block only sentences with a name: others recur by
            # chance.
            for sentence in leftovers.with_names(stored.turn.user):
                if erased_words.word_count(sentence) >= _OWN_WORDING:
                    scope, owner = erased_words.EVERYWHERE, stored.project_id
                    erased_words.record(self._store, scope, owner, sentence, clock.now())
        self.turns(turn_ids)
        for mark in marks:
            acts.insert(self._store, replace(mark, id=self._store.new_id()))

    def _acts_of(self, stored: StoredTurn) -> None:
        erasures.refuse_acts(self._store, turns.key_of(stored.turn), stored.project_id)
        for act in _made_in(self._store, stored):
            if isinstance(act.body, Note):
                self.erased_prose.append(act.body.text)
                self.act(act)
            elif isinstance(act.body, Mark):
                acts.rewrite(self._store, act, replace(act.body, reason=""))

    def _settled_by(self, stored: StoredTurn, going: set[int]) -> Iterator[Act]:
        seq = timeline.seq_of(self._store, stored.position)
        closed: dict[Status, list[int]] = {}
        for entry in items.journal(self._store, stored.project_id, seq - 1, seq) if seq else ():
            found = items.get(self._store, entry.item_id)
            was_open = entry.before and entry.before.status == "open"
            if found and was_open and entry.status not in ("open", "dormant"):
                stays = found.item.type in WORK and found.item.span.source_id not in going
                closed.setdefault(entry.status, []).extend([entry.item_id] * stays)
        for status, ids in closed.items():
            key = digest("settled", turns.key_of(stored.turn).hex(), status)
            at = stored.turn.started_at
            mark = Mark(ids=ids, status=status, reason="by a turn that was forgotten")
            if ids and not acts.id_of(self._store, key):
                yield Act(
                    id=0, project_id=stored.project_id, key=key, at=at, author="agent", body=mark
                )

    def _rewordings(self, item_id: int, own: frozenset[str]) -> None:
        for act in self._acts("kind = 'note' AND json_extract(body, '$.supersedes') = ?", item_id):
            shared = own & words.content_terms(act.body.text) if isinstance(act.body, Note) else ()
            if 2 * len(shared) >= len(own):  # With fewer, it is a new statement.
                self._rewordings(act.id, own)
                self.act(act)

    def links_to(self, uids: list[str]) -> None:
        for act in self._acts("kind = 'link'"):
            if isinstance(act.body, Link) and act.body.source_uid in uids:
                self.act(act)

    def turns(self, turn_ids: Iterable[int]) -> None:
        sessions = {}
        for turn_id in turn_ids:
            if stored := turns.get(self._store, turn_id):
                erasures.record(self._store, turns.key_of(stored.turn), stored.project_id)
                turns.delete(self._store, stored)
                self.turns_deleted += 1
                sessions[stored.session_id] = stored
        for stored in sessions.values():
            self._summaries(stored)

    def _summaries(self, erased: StoredTurn) -> None:
        """Drops the host's summaries of the session, since they retell the forgotten turn."""
        erasures.refuse_summaries(self._store, erased.turn, erased.project_id)
        condition = "session_id = ? AND json_extract(more, '$.summary') IS NOT NULL"
        for stored in turns.select(self._store, condition, erased.session_id):
            without = stored._replace(turn=replace(stored.turn, summary=""))
            turns.rewrite(self._store, stored, without)
            self.turns_changed.add(stored.id)

    def act(self, act: Act) -> None:
        erasures.record(self._store, act.key, act.project_id)
        acts.delete(self._store, act)
        self.acts_deleted += 1

    def session(self, session_id: int) -> None:
        if stored := next(turns.select(self._store, "session_id = ? LIMIT 1", session_id), None):
            erasures.close_session(self._store, stored.turn, stored.project_id, clock.now())
        for act in acts.select(self._store, "session_id = ?", session_id):
            self.act(act)
        self.single_turns(
            self._store.column("SELECT id FROM turns WHERE session_id = ?", session_id)
        )

    def history(self, project_id: int, before: int, keep_open: bool) -> int:
        """Erases all before a time. Returns how many open items were kept, as notes."""
        store = self._store
        kinds = (*WORK, "policy", "inheritance") if keep_open else ()
        kept = [
            i for i in items.with_status(store, project_id, "open", kinds) if i.created_at < before
        ]
        kept_ids = {item.id for item in kept}
        for act in acts.select(store, "project_id = ? AND at < ?", project_id, before):
            if act.id not in kept_ids:
                self.act(act)
        old = "SELECT id FROM timeline WHERE project_id = ? AND at < ?"
        self.turns(store.column(old, project_id, before))
        for item in sorted(kept, key=lambda item: item.order):
            if item.span.source_id != item.id:
                acts.insert(store, _as_note(project_id, item))
        timeline.invalidate(store, project_id, 1)
        return sum(item.type in WORK for item in kept)


def _as_note(project_id: int, item: Item) -> Act:
    return Act(
        id=item.id,
        project_id=project_id,
        key=digest("kept", str(item.id), str(item.created_at)),
        at=item.created_at,
        rank=item.order % ORDERS_PER_EVENT,
        author=item.author,
        branch=item.branch,
        body=Note(text=item.summary, type=item.type, basis=item.basis, check=item.check),
    )


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: BLANK * len(match[0]), text)


def _made_in(store: Store, stored: StoredTurn) -> list[Act]:
    """The notes and marks made in the turn. An unended turn gets slack, since hosts write late."""
    turn = stored.turn
    end = turn.active_at + (0 if turn.ended else turns.CLOCK_SLACK)
    made = acts.of_turn(store, stored.project_id, turns.key_of(turn), turn.started_at, end)
    return [act for act in made if isinstance(act.body, Note | Mark)]


def rewind(store: Store, stored: StoredTurn) -> None:
    """Deletes a turn that the user undid in its host, with the notes and marks made in it."""
    made = _made_in(store, stored)
    sealed_acts.put(store, stored.turn, made)
    for act in made:
        erasures.record(store, act.key, act.project_id)
        acts.delete(store, act)
    turns.delete(store, stored)
    scrubbing.schedule(store, [stored.project_id])
