"""Turns in the record."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from agent_mem_daemon import clock
from agent_mem_daemon.model.turns import Ending, Remark, ToolEvent, Turn, Voice, shifted
from agent_mem_daemon.store.connection import Store, as_json
from agent_mem_daemon.store.search import documents
from agent_mem_daemon.store.tables import anchors, erasures, sync_log, timeline
from agent_mem_daemon.store.tables.projects import Project

# "unattributed" is a notify without a client, which a sub-agent may have sent.
Origin = Literal["transcript", "event", "notify", "unattributed"]
Outcome = Literal["added", "updated", "unchanged", "refused"]

QUIET = 30 * clock.MINUTE  # A turn with no activity for this long has ended.
CLOCK_SLACK = 2000
_EVENTS = msgspec.json.Decoder(list[ToolEvent])
_SELECT = (
    "SELECT t.id, t.project_id, session_id, origin, runtime, s.external_id, t.external_id, at,"
    " active_at, cwd, branch, model, user, reply, events, ended, delegated, is_unique, more"
    " FROM turns AS t JOIN sessions AS s ON s.id = session_id WHERE "
)
_IN_ORDER = "ORDER BY at, length(t.external_id), t.external_id"
_BACKWARDS = "ORDER BY at DESC, length(t.external_id) DESC, t.external_id DESC"


class _More(msgspec.Struct, omit_defaults=True):
    """The fields of a turn that share one column."""

    proposal: str = ""
    remarks: list[Remark] = []
    summary: str = ""
    ending: Ending | None = None
    ending_detail: str = ""
    voice: Voice = "person"
    trees: list[str] = []
    commit: str = ""
    machine: str = ""
    elsewhere: str = ""


_MORE = msgspec.json.Decoder(_More)


class StoredTurn(NamedTuple):
    id: int
    project_id: int
    session_id: int
    origin: Origin
    turn: Turn

    @property
    def position(self) -> timeline.Position:
        return timeline.Position(self.project_id, self.turn.started_at, self.id)

    @property
    def order(self) -> tuple[int, str]:
        return self.turn.started_at, self.turn.tie

    @property
    def terms(self) -> str:
        return documents.of_turn(self.turn, self.session_id)


key_of = erasures.key_of


def select(store: Store, condition: str, *values: object) -> Iterator[StoredTurn]:
    for row in store.rows(_SELECT + condition, *values):
        turn = Turn(
            runtime=row[4],
            session=row[5],
            turn=row[6],
            started_at=row[7],
            active_at=row[8],
            cwd=row[9],
            branch=row[10],
            model=row[11],
            user=row[12],
            reply=row[13],
            events=_EVENTS.decode(row[14]),
            ended=bool(row[15]),
            delegated=bool(row[16]),
            turn_is_unique=bool(row[17]),
            **asdict(_MORE.decode(row[18])),
        )
        yield StoredTurn(row[0], row[1], row[2], row[3], turn)


def get(store: Store, turn_id: int) -> StoredTurn | None:
    return next(select(store, "t.id = ?", turn_id), None)


def in_session(
    store: Store, session_id: int | None, limit: int, offset: int = 0
) -> list[StoredTurn]:
    """Oldest first."""
    condition = f"session_id = ? {_IN_ORDER} LIMIT ? OFFSET ?"
    return list(select(store, condition, session_id, limit, offset))


def backwards(store: Store, session_id: int, until: int = 2**62) -> Iterator[StoredTurn]:
    """A session's turns begun by this time, without sub-agents', latest first and read lazily."""
    condition = f"session_id = ? AND at <= ? AND NOT delegated {_BACKWARDS} LIMIT ? OFFSET ?"
    offset, size = 0, 2
    while page := list(select(store, condition, session_id, until, size, offset)):
        yield from page
        offset, size = offset + size, size * 2


def before(store: Store, stored: StoredTurn) -> Iterator[StoredTurn]:
    """The earlier turns of its session, without sub-agents', latest first."""
    earlier = backwards(store, stored.session_id, stored.turn.started_at)
    return (found for found in earlier if found.order < stored.order)


def onwards(store: Store, stored: StoredTurn, limit: int) -> list[StoredTurn]:
    """The turn and the next ones of its session, without sub-agents'."""
    condition = f"session_id = ? AND at > ? AND NOT delegated {_IN_ORDER} LIMIT ?"
    return [stored, *select(store, condition, stored.session_id, stored.turn.started_at, limit - 1)]


def before_on_branch(store: Store, stored: StoredTurn, limit: int = 20) -> Iterator[StoredTurn]:
    """The project's latest turns before it, but for sub-agents' and other branches'."""
    condition = (
        "t.id IN (SELECT id FROM timeline WHERE project_id = ?1 AND at < ?2"
        " ORDER BY at DESC, tie DESC LIMIT ?3) AND NOT delegated AND coalesce(branch = ?4, 1)"
    )
    turn = stored.turn
    found = select(store, condition, stored.project_id, turn.started_at, limit, turn.branch)
    yield from sorted(found, key=lambda earlier: earlier.order, reverse=True)


def opening(store: Store, session_id: int, limit: int) -> list[StoredTurn]:
    """A session's first turns, or its sub-agents' if it has none."""
    condition = f"session_id = ? AND delegated = ? {_IN_ORDER} LIMIT ?"
    own = list(select(store, condition, session_id, False, limit))
    return own or list(select(store, condition, session_id, True, limit))


def delegated_since(store: Store, session_id: int, at: int, limit: int) -> list[StoredTurn]:
    """The turns of a session's sub-agents since this time, latest first."""
    condition = f"session_id = ? AND at >= ? AND delegated {_BACKWARDS} LIMIT ?"
    return list(select(store, condition, session_id, at, limit))


def latest(
    store: Store, project_id: int, limit: int, offset: int, before: int = 2**62
) -> list[StoredTurn]:
    """The project's turns across all sessions, latest first."""
    condition = (
        "t.id IN (SELECT l.id FROM timeline AS l JOIN turns USING (id) WHERE l.project_id = ?"
        " AND l.at < ? ORDER BY l.at DESC, l.tie DESC LIMIT ? OFFSET ?)"
    )
    found = select(store, condition, project_id, before, limit, offset)
    return sorted(found, key=lambda stored: stored.order, reverse=True)


def ids_in_session(store: Store, session_id: int) -> list[int]:
    return store.column(f"SELECT t.id FROM turns AS t WHERE session_id = ? {_IN_ORDER}", session_id)


def beside(store: Store, stored: StoredTurn) -> tuple[int | None, int | None]:
    """The ids of the turns before and after it on its branch, in any host's session.

    Its own session counts on any branch, and with its sub-agents.
    """

    def nearest(sign: str, direction: str) -> int | None:
        found: int | None = store.value(
            "SELECT l.id FROM timeline AS l CROSS JOIN turns AS t ON t.id = l.id"
            f" WHERE l.project_id = ?1 AND l.at {sign}= ?2 AND (l.at, l.tie) {sign} (?2, ?3)"
            " AND (session_id = ?4 OR (NOT delegated AND coalesce(branch = ?5, 1)))"
            f" ORDER BY l.at {direction}, l.tie {direction} LIMIT 1",
            *(stored.project_id, *stored.order, stored.session_id, stored.turn.branch),
        )
        return found

    return nearest("<", "DESC"), nearest(">", "ASC")


def of_host_session(store: Store, runtime: str, session: str) -> list[StoredTurn]:
    """A session's turns, without sub-agents', by the host's id of the session."""
    condition = (
        "s.project_id IN (SELECT id FROM projects) AND runtime = ? AND s.external_id = ?"
        " AND NOT delegated"
    )
    return list(select(store, condition, runtime, session))


def with_same_prompt(
    store: Store, project_id: int, turn: Turn, since: int, unattributed: bool
) -> list[StoredTurn]:
    """Turns with the same prompt in the same host's other sessions."""
    condition = (
        "s.project_id = ? AND last_turn_at > ?2 AND at > ?2 AND runtime = ?"
        " AND s.external_id != ? AND user = ? AND (origin = 'unattributed') = ?"
    )
    values = (project_id, since, turn.runtime, turn.session, turn.user, unattributed)
    return list(select(store, condition, *values))


def begun_between(store: Store, runtime: str, start: int, end: int) -> list[StoredTurn]:
    """A host's turns that began in this period, in any project, without sub-agents'."""
    condition = (
        "t.id IN (SELECT id FROM timeline WHERE project_id IN (SELECT id FROM projects)"
        " AND at BETWEEN ? AND ?) AND runtime = ? AND NOT delegated"
    )
    return list(select(store, condition, start, end, runtime))


def note_launch(store: Store, stored: StoredTurn, host: str, at: int) -> None:
    """This turn's agent started that host from its shell."""
    store.insert("launches", (host, at, stored.id), "INSERT OR IGNORE")


def launching(store: Store, host: str, start: int, end: int) -> list[StoredTurn]:
    condition = "t.id IN (SELECT turn_id FROM launches WHERE host = ? AND at BETWEEN ? AND ?)"
    return list(select(store, condition, host, start, end))


def any_before(store: Store, project_id: int, at: int) -> bool:
    return bool(store.row("SELECT 1 FROM turns WHERE project_id = ? AND at < ?", project_id, at))


def find(store: Store, turn: Turn, project_id: int | None) -> StoredTurn | None:
    """The stored version of a turn. Generic events need `project_id`: their ids are per project."""
    condition = "key = ?1 AND (?2 IS NULL OR t.project_id = ?2)"
    return next(select(store, condition, key_of(turn), project_id), None)


def put(
    store: Store,
    project: Project,
    turn: Turn,
    origin: Origin,
    held: bool = False,
    wanted_id: int = 0,
    text_terms: str = "",
) -> tuple[Outcome, StoredTurn | None]:
    """Store a turn that is already redacted, or merge it into its earlier version."""
    scope = project.id if origin == "event" else None
    known = find(store, turn, scope)
    erased_before = max(project.erased_before, erasures.cutoff(store))
    scrubbed = erasures.without_erased(store, key_of(turn), scope, turn)
    if not scrubbed or (not known and turn.started_at < erased_before):
        return "refused", None
    text_terms = text_terms if scrubbed is turn else ""
    scrubbed = _not_ahead(scrubbed, known if origin == "transcript" else None)
    if not known:
        turn_id = store.new_id(wanted_id)
        return "added", add(store, turn_id, project.id, origin, scrubbed, held, text_terms)
    merged = _merge(known, scrubbed, origin)
    if merged.turn == known.turn or _takes_in_hidden(store, known, merged):
        return "unchanged", known
    rewrite(store, known, merged)
    if known.turn.ended and known.origin == origin == "transcript":
        _delete_absorbed(store, known, merged.turn.active_at)
    return "updated", merged


def _takes_in_hidden(store: Store, known: StoredTurn, merged: StoredTurn) -> bool:
    """Whether the merge could bring back a forgotten turn that an older reader had split off."""
    old, new = known.turn, merged.turn
    has_grown_long_ago = old.ended and old.active_at < new.active_at < clock.now() - clock.DAY
    return has_grown_long_ago and not old.machine and erasures.has_hidden_part(store, old)


def _delete_absorbed(store: Store, known: StoredTurn, until: int) -> None:
    """Deletes turns that are now part of `known`, which an older reader had cut in two."""
    condition = "session_id = ? AND at > ? AND active_at <= ? AND delegated = ? AND origin = ?"
    values = (known.session_id, known.turn.active_at, until, False, known.origin)
    for absorbed in [] if known.turn.delegated else list(select(store, condition, *values)):
        erasures.rewind(store, absorbed.turn, absorbed.project_id)
        delete(store, absorbed)


def _not_ahead(turn: Turn, known: StoredTurn | None) -> Turn:
    """Moves a turn dated in the future back to now, or it would sort after later turns."""
    lead = turn.active_at - clock.now()
    if known and known.origin == "transcript":  # The same shift as when it was first read.
        lead = turn.started_at - known.turn.started_at
    return shifted(turn, -lead) if lead > CLOCK_SLACK else turn


def _merge(known: StoredTurn, new: Turn, origin: Origin) -> StoredTurn:
    old = known.turn
    if origin in ("notify", "unattributed"):  # A notify can only add the reply and end the turn.
        return (
            known if old.ended else known._replace(turn=replace(old, reply=new.reply, ended=True))
        )
    trees = list(dict.fromkeys([*old.trees, *new.trees]))
    new = replace(new, trees=trees, commit=old.commit or new.commit)
    new = replace(new, machine=old.machine, elsewhere=old.elsewhere)
    if old.voice == "agent":  # Keep the voice even if the launching turn has been forgotten.
        new = new.as_agents_run()
    is_cut_short = new.active_at == old.active_at and not new.reply and new.events == old.events
    is_stale = known.origin == origin and (
        new.active_at < old.active_at
        or (is_cut_short and new.user == old.user and not new.ended and not _adds(new, old))
    )
    is_repeat = old.ended and _content(new) == _content(old)
    # A fork repeats the turn, but a session that was moved goes on with it.
    is_copy = new.session != old.session and new.active_at <= old.active_at
    if is_stale or is_repeat or is_copy:
        return known
    merged = replace(
        new,
        session=old.session,
        started_at=min(old.started_at, new.started_at),
        user=new.user if known.origin == origin == "transcript" else new.user or old.user,
        reply=new.reply or (old.reply if new.ended or known.origin != origin else ""),
        events=new.events or old.events,
        proposal=new.proposal or (old.proposal if not new.ending else ""),
        remarks=new.remarks or (old.remarks if not new.ending else []),
        summary=new.summary or old.summary,
        branch=new.branch or old.branch,
        model=new.model or old.model,
    )
    return known._replace(turn=merged, origin=origin)


def _more(turn: Turn) -> _More:
    return _More(*(getattr(turn, name) for name in _More.__struct_fields__))


def _content(turn: Turn) -> tuple[object, ...]:
    return turn.user, turn.reply, turn.events, _more(turn)


def _adds(new: Turn, old: Turn) -> bool:
    """Whether `new` holds more than an unanswered `old`, as when a newer reader reads it again."""
    return not old.reply and len(as_json(_more(new))) > len(as_json(_more(old)))


def _session(store: Store, project_id: int, turn: Turn) -> int:
    names = (project_id, turn.runtime, turn.session)
    known: int | None = store.value(
        "SELECT id FROM sessions WHERE project_id = ? AND runtime = ? AND external_id = ?", *names
    )
    if not known:
        return store.insert("sessions", (None, *names, turn.started_at))
    store.execute(
        "UPDATE sessions SET last_turn_at = ?1 WHERE id = ?2 AND last_turn_at < ?1",
        (turn.started_at, known),
    )
    return known


def _write(store: Store, stored: StoredTurn, verb: str) -> None:
    turn = stored.turn
    row = (
        *(stored.id, stored.project_id, stored.session_id, key_of(turn), stored.origin, turn.turn),
        *(turn.started_at, turn.active_at, turn.ended, turn.delegated, turn.turn_is_unique),
        *(turn.cwd, turn.branch, turn.model, turn.user, turn.reply, as_json(turn.events)),
        as_json(_more(turn)),
    )
    store.insert("turns", row, verb)
    _count(store, stored, 1)


def _count(store: Store, stored: StoredTurn, sign: int) -> None:
    store.execute(
        "UPDATE progress SET turn_count = turn_count + ?, source_chars = source_chars + ?"
        " WHERE project_id = ?",
        (sign, sign * (len(stored.turn.user) + len(stored.turn.reply)), stored.project_id),
    )


def add(
    store: Store,
    turn_id: int,
    project_id: int,
    origin: Origin,
    turn: Turn,
    held: bool = False,
    text_terms: str = "",
) -> StoredTurn:
    stored = StoredTurn(turn_id, project_id, _session(store, project_id, turn), origin, turn)
    insert(store, stored, held, text_terms)
    return stored


def insert(store: Store, stored: StoredTurn, held: bool = False, text_terms: str = "") -> None:
    _write(store, stored, "INSERT")  # REPLACE opens a savepoint, which makes FTS5 write.
    terms = documents.of_turn(stored.turn, stored.session_id, text_terms)
    timeline.add(store, stored.position, stored.turn.tie, terms, held)


def rewrite(store: Store, old: StoredTurn, new: StoredTurn) -> None:
    _count(store, old, -1)
    _write(store, new, "REPLACE")
    anchors.follow(store, old.id, old.turn, new.turn)
    sync_log.changed(store, new.project_id, new.id)
    store.changed(new.project_id)
    # Nothing is derived from `active_at` or `ended`, so a change to only those needs no new fold.
    if replace(new.turn, active_at=old.turn.active_at, ended=old.turn.ended) != old.turn:
        timeline.revise(store, old.position, new.terms, new.turn.started_at)


def move(store: Store, stored: StoredTurn, project_id: int) -> int:
    """Returns its new session's id."""
    turn = stored.turn
    _take_out(store, stored)
    while find(store, turn, project_id):  # Generic events' ids hold only within one project.
        turn = replace(turn, session=f"{turn.session}+", turn_is_unique=False)
    session_id = _session(store, project_id, turn)
    insert(store, stored._replace(project_id=project_id, session_id=session_id, turn=turn))
    return session_id


def delete(store: Store, stored: StoredTurn) -> None:
    _take_out(store, stored)
    store.execute("DELETE FROM anchors WHERE source_id = ?", (stored.id,))
    store.execute("DELETE FROM launches WHERE turn_id = ?", (stored.id,))


def _take_out(store: Store, stored: StoredTurn) -> None:
    timeline.remove(store, stored.position)
    _count(store, stored, -1)
    store.execute("DELETE FROM turns WHERE id = ?", (stored.id,))
    latest = store.value("SELECT max(at) FROM turns WHERE session_id = ?", stored.session_id)
    if latest is None:
        store.execute("DELETE FROM sessions WHERE id = ?", (stored.session_id,))
    else:
        store.execute(
            "UPDATE sessions SET last_turn_at = ? WHERE id = ?", (latest, stored.session_id)
        )


def in_progress(store: Store, project_id: int) -> list[StoredTurn]:
    """The last turns of the latest sessions that have not ended or gone quiet."""
    condition = (
        "t.id IN (SELECT (SELECT id FROM turns AS t WHERE session_id = latest.id AND NOT delegated"
        f" {_BACKWARDS} LIMIT 1) FROM sessions AS latest WHERE project_id = ?1"
        " ORDER BY last_turn_at DESC LIMIT 20) AND NOT ended AND (active_at > ?2 OR EXISTS"
        " (SELECT 1 FROM turns WHERE session_id = t.session_id AND at > t.at AND active_at > ?2))"
    )
    return list(select(store, condition, project_id, clock.now() - QUIET))
