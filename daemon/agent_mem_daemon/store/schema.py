"""The schema, as migrations. A released step is never edited; a change is a new step."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from agent_mem_protocol.errors import Unavailable

_RECORD = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO settings VALUES ('last_id', 0), ('erased_before', 0), ('scrub_due', 0);

CREATE TABLE projects (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid TEXT NOT NULL UNIQUE,
    key TEXT NOT NULL UNIQUE,
    root TEXT,
    root_commit TEXT,
    remote TEXT,
    birthmark TEXT,
    erased_before INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE project_folders (path TEXT PRIMARY KEY, project_id INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE project_aliases (uid TEXT PRIMARY KEY, project_id INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id INTEGER NOT NULL,
    runtime TEXT NOT NULL,
    external_id TEXT NOT NULL,
    last_turn_at INTEGER NOT NULL,
    UNIQUE (project_id, runtime, external_id)
);
CREATE INDEX sessions_by_time ON sessions (project_id, last_turn_at);

CREATE TABLE turns (
    id INTEGER PRIMARY KEY,
    project_id INTEGER NOT NULL,
    session_id INTEGER NOT NULL,
    key BLOB NOT NULL,
    origin TEXT NOT NULL,
    external_id TEXT NOT NULL,
    at INTEGER NOT NULL,
    active_at INTEGER NOT NULL,
    ended INTEGER NOT NULL,
    delegated INTEGER NOT NULL,
    is_unique INTEGER NOT NULL,
    cwd TEXT,
    branch TEXT,
    model TEXT,
    user TEXT NOT NULL,
    reply TEXT NOT NULL,
    events TEXT NOT NULL
);
CREATE UNIQUE INDEX turns_by_key ON turns (key, project_id);
CREATE INDEX turns_by_session ON turns (session_id, at);

CREATE TABLE acts (
    id INTEGER PRIMARY KEY,
    project_id INTEGER NOT NULL,
    key BLOB NOT NULL UNIQUE,
    at INTEGER NOT NULL,
    author TEXT NOT NULL,
    session_id INTEGER,
    branch TEXT,
    kind TEXT NOT NULL,
    digest BLOB NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX acts_by_kind ON acts (project_id, kind, digest);

CREATE TABLE anchors (
    id INTEGER PRIMARY KEY,
    source_id INTEGER NOT NULL,
    part TEXT NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    type TEXT NOT NULL,
    pinned INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX anchors_by_source ON anchors (source_id);

-- What was forgotten from the turn or act with this key: all of it (length 0), or one passage.
CREATE TABLE erasures (
    key BLOB NOT NULL,
    project_id INTEGER NOT NULL,
    length INTEGER NOT NULL,
    digest BLOB NOT NULL,
    PRIMARY KEY (key, project_id, length, digest)
) WITHOUT ROWID;
"""

_DERIVED = """
-- seq is the event's place in the fold; 0 while it waits, and -1 while an import holds it back.
CREATE TABLE timeline (
    project_id INTEGER NOT NULL,
    at INTEGER NOT NULL,
    id INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    day INTEGER NOT NULL DEFAULT 0,
    date INTEGER NOT NULL DEFAULT 0,
    document INTEGER,
    PRIMARY KEY (project_id, at, id)
) WITHOUT ROWID;
CREATE INDEX timeline_by_seq ON timeline (project_id, seq);

CREATE TABLE progress (
    project_id INTEGER PRIMARY KEY,
    head_seq INTEGER NOT NULL DEFAULT 0,
    valid_seq INTEGER NOT NULL DEFAULT 0,
    derived_with TEXT,
    reindexing INTEGER NOT NULL DEFAULT 0,
    documents INTEGER NOT NULL DEFAULT 0,
    turn_count INTEGER NOT NULL DEFAULT 0,
    source_chars INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE items (
    id INTEGER PRIMARY KEY,
    project_id INTEGER NOT NULL,
    source_id INTEGER NOT NULL,
    session_id INTEGER,
    type TEXT NOT NULL,
    status TEXT NOT NULL,
    seq INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX items_by_status ON items (project_id, status, type, seq);
CREATE INDEX items_by_seq ON items (project_id, seq);
CREATE INDEX items_by_source ON items (source_id);

CREATE TABLE changes (
    project_id INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    ordinal INTEGER NOT NULL,
    item_id INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (project_id, seq, ordinal)
) WITHOUT ROWID;
CREATE INDEX changes_by_item ON changes (item_id);

CREATE VIRTUAL TABLE search USING fts5 (
    terms, event_id UNINDEXED, tokenize = 'ascii', detail = none, columnsize = 0
);
"""

_HOUSEKEEPING = """
CREATE TABLE cursors (path BLOB PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE requests (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, result TEXT NOT NULL);
CREATE TABLE metrics (
    id INTEGER PRIMARY KEY,
    project_id INTEGER NOT NULL,
    kind TEXT NOT NULL,
    at INTEGER NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX metrics_by_kind ON metrics (project_id, kind);
"""

# Turns hold more. Events of one time are ordered by `tie`, as `Turn.tie` and `acts.tie` give it.
# Items are derived again.
_SCHEMA_2 = """
ALTER TABLE turns ADD COLUMN more TEXT NOT NULL DEFAULT '{}';
ALTER TABLE acts ADD COLUMN rank INTEGER NOT NULL DEFAULT 0;
ALTER TABLE timeline ADD COLUMN tie TEXT NOT NULL DEFAULT '';
ALTER TABLE progress ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;

UPDATE acts SET rank = ranked.rank FROM (
    SELECT id, row_number() OVER (PARTITION BY project_id, at ORDER BY id) - 1 AS rank FROM acts
) AS ranked WHERE ranked.id = acts.id AND ranked.rank > 0;

DROP INDEX timeline_by_seq;
UPDATE timeline SET seq = min(seq, 0), tie = coalesce(
    (SELECT printf('a%s %s %04d%s', runtime, s.external_id, length(t.external_id), t.external_id)
     FROM turns AS t JOIN sessions AS s ON s.id = session_id WHERE t.id = timeline.id),
    (SELECT printf('b%06d%s', rank, hex(key)) FROM acts WHERE acts.id = timeline.id)
);
CREATE INDEX timeline_by_seq ON timeline (project_id, seq, at, tie);

DELETE FROM items;
DELETE FROM changes;
UPDATE progress SET head_seq = 0, valid_seq = 0, derived_with = NULL
"""

# Adds launches, sync and turns' working trees. Everything is indexed again.
_SCHEMA_3 = """
-- When a turn's agent started another host from its shell.
CREATE TABLE launches (
    host TEXT NOT NULL,
    at INTEGER NOT NULL,
    turn_id INTEGER NOT NULL,
    PRIMARY KEY (host, at, turn_id)
) WITHOUT ROWID;
CREATE INDEX launches_by_turn ON launches (turn_id);
ALTER TABLE projects RENAME COLUMN birthmark TO git_folder_id;
ALTER TABLE acts ADD COLUMN turn_key BLOB;
CREATE INDEX acts_by_turn ON acts (turn_key) WHERE turn_key IS NOT NULL;
-- `clue` and `at` are for words that are kept out of later text too.
ALTER TABLE erasures ADD COLUMN clue INTEGER NOT NULL DEFAULT 0;
ALTER TABLE erasures ADD COLUMN at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE erasures ADD COLUMN is_copied INTEGER NOT NULL DEFAULT 0;
INSERT INTO erasures (key, project_id, length, digest) -- The key is that of all projects.
    SELECT x'2ced9e574bbd6510de6ea0cca6b8cf24', 0, value, x'' FROM settings
    WHERE name = 'erased_before' AND value;
DELETE FROM settings WHERE name = 'erased_before';
CREATE INDEX erasures_to_copy ON erasures (is_copied) WHERE NOT is_copied;
CREATE INDEX timeline_by_document ON timeline (document);
CREATE TABLE sealed_acts (key BLOB PRIMARY KEY, at INTEGER NOT NULL, sealed BLOB NOT NULL);

CREATE TABLE sync_segments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    machine TEXT NOT NULL,
    number INTEGER NOT NULL,
    size INTEGER NOT NULL,
    files TEXT NOT NULL DEFAULT '',
    kept_out INTEGER NOT NULL DEFAULT 0,
    retire_at INTEGER NOT NULL DEFAULT 0x4000000000000000
);
CREATE TABLE sync_records (
    id INTEGER PRIMARY KEY,
    stamp INTEGER NOT NULL DEFAULT 0,
    segment INTEGER
);
CREATE INDEX sync_records_by_segment ON sync_records (segment);
ALTER TABLE erasures ADD COLUMN segment INTEGER;
CREATE INDEX erasures_by_segment ON erasures (segment, project_id);
CREATE TABLE sync_machines (id TEXT PRIMARY KEY, number INTEGER NOT NULL, header TEXT NOT NULL);
CREATE TABLE sync_awaited (
    id INTEGER PRIMARY KEY,
    key BLOB NOT NULL,
    project_id INTEGER NOT NULL,
    UNIQUE (key, project_id)
);
-- Turns and acts that an erasure from another machine may touch.
CREATE TABLE sync_reviews (id INTEGER PRIMARY KEY);

UPDATE turns SET more = json_set(more, '$.trees', json_array(tree.path)) FROM (
    SELECT t.id, f.path, max(length(f.path)) FROM turns AS t JOIN project_folders AS f
    USING (project_id) WHERE instr(t.cwd || '/', f.path || '/') = 1
    OR instr(lower(t.cwd) || '\\', f.path || '\\') = 1 GROUP BY t.id
) AS tree WHERE tree.id = turns.id;

UPDATE progress SET reindexing = 1, derived_with = NULL
"""

MIGRATIONS = (_RECORD + _DERIVED + _HOUSEKEEPING, _SCHEMA_2, _SCHEMA_3)
BACKUPS = "backups"


def version_of(connection: sqlite3.Connection, migrations: Sequence[str] = MIGRATIONS) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > len(migrations):
        raise Unavailable(
            f"the database has schema {version} and this build knows only {len(migrations)}; "
            "nothing was changed. Upgrade agent-mem"
        )
    return version


def migrate(
    connection: sqlite3.Connection, home: Path, migrations: Sequence[str] = MIGRATIONS
) -> None:
    """Each step commits together with its version, so an interrupted upgrade just runs again."""
    version = version_of(connection, migrations)
    if 0 < version < len(migrations):
        _back_up(connection, home / BACKUPS, version)
    for number, script in enumerate(migrations[version:], version + 1):
        connection.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")


def _back_up(connection: sqlite3.Connection, folder: Path, version: int) -> None:
    folder.mkdir(exist_ok=True)
    draft = folder / "draft"
    draft.unlink(missing_ok=True)
    connection.execute("VACUUM INTO ?", [str(draft)])
    draft.replace(folder / f"schema-{version:03}.db")
    for old in sorted(folder.glob("schema-*.db"))[:-2]:
        old.unlink()
