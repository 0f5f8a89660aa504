"""What each kind of explicit act does to a project's items."""

from typing import Any

from msgspec.structs import asdict

from agent_mem_daemon import words
from agent_mem_daemon.derivation.text import statements
from agent_mem_daemon.derivation.text.voice import typed_lines
from agent_mem_daemon.derivation.unfinished import CUT_OFF_RULE
from agent_mem_daemon.model.acts import Act, Link, Mark, Note, Policy, Repair, Restore, Undo
from agent_mem_daemon.model.items import (
    KINDS,
    LEFT_BY_SESSION,
    ORDERS_PER_EVENT,
    PENDING,
    WORK,
    Item,
    Span,
    State,
    clip,
)
from agent_mem_daemon.model.ledger import Event, Ledger
from agent_mem_daemon.model.policies import Policies
from agent_mem_daemon.model.turns import Turn
from agent_mem_daemon.store.connection import Store, as_json
from agent_mem_daemon.store.tables import acts, anchors, items, timeline, turns
from agent_mem_daemon.store.tables.erasures import BLANK
from agent_mem_protocol import arguments as tool


def _terms(note: Note) -> frozenset[str]:
    """A note's terms. One kept from a pruned request or step gets a marker, so that it lapses."""
    is_left = note.type == "pending_item" and note.basis in ("observed", "planned")
    return words.content_terms(clip(note.text)) | ({LEFT_BY_SESSION} if is_left else set())


def _is_rewording(note: Note, old: Item) -> bool:
    """Whether the note only rewords a failing check or a plan's step."""
    if old.type == "failed_check":
        return tool.REWORDED in note.tags
    return old.basis == "planned" and note.type == old.type


def _words_at(turn: Turn, span: Span) -> str:
    """The span's text. In a prompt it is widened to whole statements, with any "do not" above."""
    typed = typed_lines(turn.user) if span.part == "user" else []
    whole = statements.around(typed, span.start, span.end)
    return whole.text if whole else turn.text(span.part)[span.start : span.end]


class ActFolder:
    def __init__(self, store: Store, ledger: Ledger, act: Act) -> None:
        self._store, self._ledger, self._act = store, ledger, act

    def fold(self) -> None:
        match body := self._act.body:
            case Note():
                self._note(body)
            case Mark() | Repair():
                rule = body.repair_kind if isinstance(body, Repair) else "mark"
                for item_id in body.ids:
                    self._settle(item_id, rule, status=body.status)
            case Undo():
                self._undo(body.act_id)
            case Policy():
                for item_id in acts.named_items(body):
                    self._named(item_id)
                self._wake(Policies([self._add_setting("policy", body.policy_kind, body)]))
            case Link():
                self._add_setting("inheritance", body.mode, body)
            case Restore():
                self._restore(body)

    def _add(self, kind: str, text: str, note: Note | None = None, **fields: Any) -> Item:
        return self._ledger.add(
            kind,
            text,
            Span(self._act.id, "user", 0, len(text)),
            author=self._act.author,
            basis=note.basis if note else "stated",
            rule="stated",
            terms=_terms(note) if note else (),
            status="done" if kind == "completed_item" else "open",
            item_id=self._act.id,
            **fields,
        )

    def _add_setting(self, kind: str, text: str, body: Policy | Link) -> Item:
        """Adds a policy or link. An edit keeps its first version's time, and so its order."""
        origin = self._ledger.event._replace(at=body.since or self._act.at)
        return self._add(kind, text, body=as_json(body), origin=origin)

    def _note(self, note: Note) -> None:
        ledger = self._ledger
        goals = ledger.open("objective") if note.type == "objective" else []
        old = self._latest_version(self._current(note.supersedes)) if note.supersedes else None
        if old and _is_rewording(note, old):
            item = self._reworded(old, note.text)
            self._supersede(old, item, "supersedes")
        else:
            item = self._add(note.type, note.text, note, check=note.check, quote=self._quoted(note))
            if note.supersedes:
                old_id = old.id if old else note.supersedes
                self._settle(old_id, "supersedes", status="superseded", replaced_by=item.id)
        item.tags, item.importance = tuple(note.tags), note.importance
        for goal in goals:
            if goal.state.status == "open" and goal.branch in (None, item.branch):
                ledger.update(goal, "new_objective", status="superseded", replaced_by=item.id)
        for twin in ledger.matching(item.terms) if note.type == "completed_item" else []:
            if twin.type in PENDING and twin.state.status == "open" and twin.words == item.words:
                ledger.update(twin, "stated_done", status="done")

    def _quoted(self, note: Note) -> str:
        """The user's words that the note quotes, or "" if they have been forgotten."""
        anchor = anchors.get(self._store, note.quote_id) if note.quote_id else None
        source = turns.get(self._store, anchor.span.source_id) if anchor else None
        if not (anchor and source and source.project_id == self._act.project_id):
            return ""
        text = _words_at(source.turn, anchor.span)
        return "" if BLANK in text else text

    def _latest_version(self, item: Item | None) -> Item | None:
        """The item, or what has since replaced it."""
        seen = set()
        while item and item.state.status == "superseded" and item.state.replaced_by not in seen:
            seen.add(item.id)
            if not (newer := self._current(item.state.replaced_by or 0)):
                break
            item = newer
        return item

    def _supersede(self, old: Item, new: Item, rule: str) -> None:
        author = self._act.author
        self._ledger.update(old, rule, status="superseded", replaced_by=new.id, settled_by=author)

    def _reworded(self, old: Item, text: str) -> Item:
        """Adds a copy of the check or step with new text, so the agent's work still closes it.

        An act is folded in after its whole turn, which may have closed the item meanwhile.
        """
        state = old.state
        is_over = state.status in ("done", "dropped") and not state.settled_by
        return self._ledger.add(
            old.type,
            text,
            Span(self._act.id, "user", 0, len(text)),
            author=self._act.author,
            basis=old.basis,
            rule=old.rule,
            terms=old.terms,
            status=state.status if is_over else "open",
            at=state.at,
            run=state.run,
            origin=Event(self._act.id, 0, 0, old.created_at, old.session_id, old.branch),
            item_id=self._act.id,
            check=old.check,
            reworded_from=(old.reworded_from or old.summary) if old.basis == "planned" else "",
        )

    def _settle(self, item_id: int, rule: str, **fields: Any) -> None:
        if fields["status"] == "open":  # Reopened work starts its count of later sessions again.
            fields |= {"later_sessions": (), "later_sessions_anywhere": ()}
        for item in self._named(item_id):
            if self._has_changed_since(item):
                continue
            newer = self._latest_version(item) if fields["status"] == "open" else None
            before = item.state
            self._ledger.update(item, rule, **fields, settled_by=self._act.author)
            # Reopening ends the newer version, unless that is a rule and this item is not.
            is_live = newer and newer is not item and newer.state.status == "open"
            if newer and is_live and newer.is_rule <= item.is_rule:
                self._supersede(newer, item, "earlier_version_reopened")
            if fields["status"] == "dismissed" and before.status != "superseded":
                self._bring_back_replaced(item)
            if (before.status, fields["status"]) == ("dismissed", "open"):
                self._replace_again(item, before.seq)

    def _has_changed_since(self, item: Item) -> bool:
        """Whether a new failure or edit came later in the act's turn, and so must stay open."""
        state, at = item.state, self._act.at
        if item.type not in ("failed_check", "unverified_edit") or state.at <= at:
            return False
        earlier = (entry.before for entry in items.history(self._store, item.id))
        known = [before.run for before in earlier if before and before.run and before.at <= at]
        names = state.run.names if state.run else frozenset()
        is_the_same = bool(known and names) and names <= known[-1].names
        return state.status == "open" and item.created_at <= at and not is_the_same

    def _bring_back_replaced(self, false: Item) -> None:
        """Restores the items that a dismissed item had superseded."""
        seq = false.order // ORDERS_PER_EVENT
        for entry in items.journal(self._store, self._act.project_id, seq - 1, seq):
            old = self._current(entry.item_id) if entry.status == "superseded" else None
            if old and entry.before and old.state.replaced_by == false.id:
                self._return_to(old, entry.before, "replacement_dismissed")

    def _replace_again(self, reopened: Item, dismissed_seq: int) -> None:
        """Ends the items that came back when this one was dismissed."""
        first, then = (
            items.journal(self._store, self._act.project_id, seq - 1, seq)
            for seq in (reopened.created_seq, dismissed_seq)
        )
        replaced = {entry.item_id for entry in first if entry.status == "superseded"}
        for item_id in sorted(replaced & {e.item_id for e in then if e.status == "open"}):
            if (old := self._current(item_id)) and old.state.status == "open":
                self._supersede(old, reopened, "supersedes")

    def _current(self, item_id: int) -> Item | None:
        if held := self._ledger.get(item_id):
            return held
        found = items.get(self._store, item_id)
        return found.item if found and found.project_id == self._act.project_id else None

    def _named(self, item_id: int) -> list[Item]:
        """The item with this id, and any that newer rules have derived from the same words."""
        item, anchor = self._current(item_id), anchors.get(self._store, item_id)
        source = turns.get(self._store, anchor.span.source_id) if anchor else None
        seq = timeline.seq_of(self._store, source.position) if source else None
        if not (anchor and source and seq) or source.project_id != self._act.project_id:
            return [item] if item else []
        recut = {
            entry.item_id: self._current(entry.item_id)
            for entry in items.journal(self._store, source.project_id, seq - 1, seq)
            if entry.item_id > self._act.id  # It did not exist when the act was made.
            and entry.status == "open"
            and entry.evidence
            and entry.evidence.overlaps(anchor.span)
        }
        # A cut-off request spans its whole prompt, so an overlap does not make it the same item.
        alike = [i for i in recut.values() if i and i.rule != CUT_OFF_RULE and i.type != "said"]
        if item and item.rule == CUT_OFF_RULE:
            return [item]
        if anchor.type in ("said", "hidden_turn"):
            alike = []
        return [found for found in (item or self._revive(anchor, source), *alike) if found]

    def _revive(self, anchor: anchors.Anchor, source: turns.StoredTurn) -> Item | None:
        """Recreates an item that an act names, but that the current rules no longer derive."""
        span, turn = anchor.span, source.turn
        text = f"Turn #{source.id}" if anchor.type == "hidden_turn" else _words_at(turn, span)
        if BLANK in text or not text.strip() or anchor.type not in KINDS:
            return None
        return self._ledger.add(
            anchor.type,
            text,
            span,
            author="user" if span.part == "user" and turn.voice == "person" else "agent",
            basis="stated" if getattr(self._act.body, "is_quote", False) else "inferred",
            rule="named_by_act",
            terms=words.content_terms(text),
            origin=Event(source.id, 0, 0, turn.started_at, source.session_id, turn.branch),
            item_id=anchor.id,
        )

    def _seq_of(self, act_id: int) -> int | None:
        act = acts.get(self._store, act_id)
        return timeline.seq_of(self._store, acts.position(act)) if act else None

    def _undo(self, act_id: int) -> None:
        if seq := self._seq_of(act_id):
            entries = items.journal(self._store, self._act.project_id, seq - 1, seq)
            for entry in [e for e in reversed(entries) if not self._is_replaced_twice(e.item_id)]:
                item = self._current(entry.item_id)
                if item and item.state.status == entry.status:  # Skip an item that changed later.
                    self._return_to(item, entry.before, "undo")

    def _is_replaced_twice(self, item_id: int) -> bool:
        """If so, bringing it back would leave two live versions."""
        item = self._current(item_id)
        if not item or item.state.status != "superseded":
            return False
        newer = self._current(item.state.replaced_by or 0)
        return newer is not None and newer.state.status == "superseded"

    def _restore(self, restore: Restore) -> None:
        if seq := self._seq_of(restore.snapshot_id):
            changed = items.to_restore(self._store, self._act.project_id, seq, restore.is_undo)
            for stored, state in changed:
                self._return_to(self._ledger.get(stored.id) or stored, state, items.RESTORE)

    def _return_to(self, item: Item, state: State | None, rule: str) -> None:
        if state:
            self._ledger.update(item, rule, **asdict(state))
        elif item.state.status != "dropped":
            # Leave `settled_by` empty for one's own note, so that packs may still quote its words.
            is_own = rule == "undo" and item.author == self._act.author
            by = None if is_own else self._act.author
            self._ledger.update(item, rule, status="dropped", settled_by=by)

    def _wake(self, policies: Policies) -> None:
        for stored in items.with_status(self._store, self._act.project_id, "dormant", WORK):
            if policies.protects(stored):
                item = self._ledger.get(stored.id) or stored
                self._ledger.update(item, "never_archive", status="open")
