"""The tools' arguments. Unknown ones are ignored, since Gemini adds its own."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

# Accepted everywhere, but listed only in the `full` profile: agents pay for every listed byte.
RARE = Meta(extra_json_schema={"rare": True})

Id = Annotated[int, Meta(ge=1, le=2**53)]
Ids = Annotated[list[Id], Meta(min_length=1, max_length=1000)]
Limit = Annotated[int, Meta(ge=1, le=50)]
Label = Annotated[str, Meta(min_length=1, max_length=200)]
Session = Annotated[Id, RARE, Meta(description="Only this session, from mem_session_list")]
Budget = Literal["auto", "micro", "normal", "full", "handoff"]
NoteType = Literal[
    "note",
    "decision",
    "constraint",
    "objective",
    "pending_item",
    "blocker",
    "completed_item",
    "project_dod",
    "mission_dod",
    "session_dod",
]
SettableStatus = Literal["done", "dropped", "dismissed", "open", "superseded", "dormant"]
InheritanceMode = Literal["rules_only", "stable_decisions", "marked_inheritable", "combined"]
RepairKind = Literal["archive_duplicate_observations", "archive_stale_open_items"]
REWORDED = "reworded"  # Tags a note that only rewords the item that it supersedes.
POLICY_KINDS = (
    "exclude_from_pack",
    "auto_archive_after",
    "never_archive",
    "always_keep_priority",
    "tag_as",
)
Replaces = Annotated[Id, Meta(description="Id of the one that this is an edit of")]
PolicyKind = Annotated[str, Meta(description=" | ".join(POLICY_KINDS))]
PolicyRule = Annotated[
    dict[str, Any],
    Meta(
        description="{selector: {types, statuses, ids, text_contains, tags}, "
        "apply_to: [pack, retrieval, repair], days, tags, note}"
    ),
]


class Nothing(Struct, kw_only=True):
    pass


class InProject(Struct, kw_only=True):
    project_key: str | None = None


class InSession(InProject, kw_only=True):
    session_id: Session | None = None


class Pack(InSession, kw_only=True):
    budget: Budget = "auto"
    max_chars: Annotated[int, Meta(ge=400, le=6000)] | None = None
    focus: Annotated[
        str, Meta(max_length=4000, description="Your task, to get what bears on it")
    ] = ""
    known_pack_hash: Annotated[str, Meta(description="Get not_modified if unchanged")] = ""


class OpenWork(InSession, kw_only=True):
    offset: Annotated[int, Meta(ge=0, description="Skip this many of each list")] = 0


class Recent(InSession, kw_only=True):
    limit: Limit = 10


class Search(Recent, kw_only=True):
    query: Annotated[str, Meta(max_length=4000)] | None = None
    file: Annotated[str, Meta(max_length=4096, description="Only turns that changed this path")] = (
        ""
    )
    user_words: Annotated[int, Meta(ge=0, le=2**31, description="For learn: an offset")] | None = (
        None
    )
    all_projects: bool = False
    types: Annotated[list[str], RARE] = []
    statuses: Annotated[list[str], RARE] = []
    since: Annotated[str, Meta(max_length=40, description="A date, or an age like 3d")] = ""
    host: Annotated[str, Meta(max_length=200)] = ""
    runtime: Annotated[str, RARE] = ""
    offset: Annotated[int, RARE, Meta(ge=0, le=450)] = 0


class Get(Struct, kw_only=True):
    observation_id: Id


class Open(Get, kw_only=True):
    offset: Annotated[int, Meta(ge=0, description="A long turn's next_offset")] | None = None


Statements = Annotated[list[Annotated[str, Meta(max_length=4000)]], Meta(max_length=50)]


class Checkpoint(InProject, kw_only=True):
    summary: Annotated[str, Meta(max_length=4000, description="Where things stand")] = ""
    done: Annotated[list[Id], Meta(max_length=1000)] = []
    dropped: Annotated[list[Id], Meta(max_length=1000)] = []
    open: Annotated[Statements, Meta(description="Work that is left")] = []
    decisions: Statements = []
    rules: Annotated[Statements, Meta(description="The user's lasting rules, quoted exactly")] = []


class Note(InSession, kw_only=True):
    text: Annotated[str, Meta(min_length=1, description="One self-contained statement")]
    type: NoteType = "note"
    supersedes: Annotated[Id, Meta(description="Id of the item it replaces")] | None = None
    quote: Annotated[
        str, Meta(max_length=2000, description="For a constraint: the user's words, exactly")
    ] = ""
    title: Annotated[str, RARE, Meta(max_length=200)] = ""
    tags: Annotated[list[Label], RARE, Meta(max_length=20)] = []
    importance: Annotated[int, RARE, Meta(ge=1, le=5)] = 3


class ItemUpdate(Struct, kw_only=True):
    ids: Ids
    status: SettableStatus
    quote: Annotated[str, Meta(max_length=2000, description="To dismiss a sentence of a turn")] = ""
    reason: Annotated[str, Meta(max_length=2000)] = ""


class Forget(Struct, kw_only=True):
    ids: Ids


class RecentChanges(InSession, kw_only=True):
    since: Annotated[str, Meta(description="An ISO time, or a pack_hash")] = ""


class SessionList(InProject, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=100)] = 20
    offset: Annotated[int, Meta(ge=0, le=2**31)] = 0
    query: Annotated[str, Meta(description="Text in its first prompt, id or host")] = ""


class SnapshotList(InProject, kw_only=True):
    limit: Limit = 20
    offset: Annotated[int, Meta(ge=0, le=2**31)] = 0


class SnapshotCreate(InSession, kw_only=True):
    label: Label


class SnapshotRestore(InProject, kw_only=True):
    snapshot_id: Id


class PolicyValidate(Struct, kw_only=True):
    policy_kind: PolicyKind
    rule: PolicyRule


class PolicyAdd(InProject, kw_only=True):
    policy_kind: PolicyKind
    rule: PolicyRule
    enabled: bool = True
    replaces: Replaces | None = None


class PolicyRemove(InProject, kw_only=True):
    policy_id: Id


class InheritanceAdd(InProject, kw_only=True):
    source_project_key: str
    mode: InheritanceMode
    selector: Annotated[
        dict[str, Any], Meta(description="{types, tags, text_contains, limit}")
    ] = {}
    enabled: bool = True
    replaces: Replaces | None = None


class InheritanceRemove(InProject, kw_only=True):
    inheritance_id: Id


class RepairApply(InProject, kw_only=True):
    repair_kind: RepairKind
    observation_ids: Annotated[list[Id], Meta(description="Only these of the proposed")] | None = (
        None
    )
    health_report_id: int | None = None
