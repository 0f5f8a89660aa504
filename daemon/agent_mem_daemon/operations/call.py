"""One call on a database thread: who asks, which project they mean, and what they may see."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from agent_mem_daemon.config import Config, ProjectConfig
from agent_mem_daemon.model.items import Author
from agent_mem_daemon.model.turns import Turn
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import metrics, projects, sessions
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_protocol.errors import NotFound, Refusal
from agent_mem_protocol.repository import Place, is_excluded, locate

Json = dict[str, Any]
T = TypeVar("T")


class Caller(NamedTuple):
    author: Author  # The person at the command line or the inspector, or an agent over MCP.
    cwd: str | None = None
    all_projects: bool = False
    read_only: bool = False
    host: str | None = None
    branch: str | None = None  # The branch to answer for, if not the checked-out one.
    session: str | None = None  # The host's id of the calling session, if it sends one.
    call_id: str | None = None  # The id of this tool call in the host's transcript.
    tool: str = ""
    is_about_here: bool = False  # It names no project, so other projects' files can wait.


PERSON = Caller("user", all_projects=True)


class Behind(Exception):
    """The project's record has to be folded in first. The call is then made again."""

    def __init__(self, project_id: int, is_nearly_there: bool) -> None:
        self.project_id, self.is_nearly_there = project_id, is_nearly_there


class NotYetWritten(Exception):
    """The caller's own turn is not in its transcript yet. The call is made again in a moment."""


GitQuestion = tuple[Callable[..., Any], tuple[Any, ...]]  # A function and its arguments.


class NeedsGit(Exception):
    """Git has to be asked first, away from the database. The call is then made again."""

    def __init__(self, questions: list[GitQuestion]) -> None:
        self.questions = questions


@dataclass
class CallContext:
    """A call's inputs, which are kept when the call is run again."""

    config: Config
    caller: Caller
    place: Place | None
    warnings: Callable[[Project], list[str]]  # Gives a project's capture problems.
    pack_baselines: dict[tuple[int, str], int]  # By project and pack hash, even for unlogged packs.
    git_answers: dict[GitQuestion, Any] = field(default_factory=dict)
    may_await_turn: bool = False  # The host writes late, and the call has not yet waited for it.
    has_unread: bool = False  # Reading new transcripts ran out of time.
    latest_turns: list[Turn] = field(default_factory=list)  # Of the caller's host, stored or not.
    accepts_lag: bool = False  # It has waited long enough for the fold.


class Call:
    def __init__(self, store: Store, context: CallContext) -> None:
        self.store = store
        self.context = context
        self.config = context.config
        self.caller = context.caller
        self.measurements: list[tuple[int, metrics.Kind, Json]] = []
        self.cache_hit: bool | None = None
        self.written: set[int] = set()
        self._place = context.place

    @property
    def sees_all(self) -> bool:
        return self.caller.all_projects or self.config.access.all_projects

    @cached_property
    def own(self) -> Project | None:
        """The project of the caller's folder; None outside any."""
        if not self._place or projects.holds_projects(self.store, self._place):
            return None
        return projects.find(self.store, self._place) or projects.unsaved(self.store, self._place)

    def may_reach(self, project: Project, to_write: bool = False) -> bool:
        if to_write and project.uid == projects.EVERYWHERE and self.caller.author != "user":
            return False
        if self.sees_all or not self.own or self.own.id == project.id:
            return True
        return not to_write and project.key in self.settings(self.own).may_read

    def settings(self, project: Project) -> ProjectConfig:
        return self.config.projects.get(project.key) or ProjectConfig()

    def project(self, key: str | None, to_write: bool = False, may_create: bool = False) -> Project:
        """The named project, or the caller's. A read in a new folder gets an unsaved one, id 0."""
        if self.own and key in (None, "", self.own.key):
            return self._saved_own() if to_write else self.own
        if not key:
            within = self._place.root if self._place else None
            raise Refusal(
                f"{within or 'This folder'} is not inside a project, so name one with project_key "
                f"(--project at the command line). {projects.candidates(self.store, within)}"
            )
        if self.sees_all or not self.own:
            return (projects.ensure_key if may_create else projects.require)(self.store, key)
        project = projects.by_key(self.store, key)
        if project and self.may_reach(project, to_write):
            return project
        raise NotFound(
            f"This agent may reach only its own project, {self.own.key!r}: leave out project_key. "
            "The user can allow more in config.toml, or with the bridge's --all-projects"
        )

    def _saved_own(self) -> Project:
        assert self._place
        if is_excluded(self._place.top, self.config.capture.exclude):
            raise Refusal(
                f"{self._place.top} is excluded in config.toml, so nothing is kept for it"
            )
        self.own = projects.ensure(self.store, self._place)
        return self.own

    def place(self, project: Project) -> Place | None:
        """The caller's working tree if it is in this project, or else the project's root."""
        if self.own and self.own.id == project.id:
            return self._place
        return locate(project.root) if project.root else None

    def ask_git(self, question: Callable[..., T], *arguments: Any) -> T:
        if (question, arguments) not in self.context.git_answers:
            raise NeedsGit([(question, arguments)])
        answer: T = self.context.git_answers[question, arguments]
        return answer

    def session(self, project: Project, session_id: int | None) -> int | None:
        session = sessions.get(self.store, session_id) if session_id else None
        if session_id and not (session and session.project_id == project.id):
            raise NotFound(f"{project.key} has no session {session_id}; see mem_session_list")
        return session_id

    def measure(self, project: Project, kind: metrics.Kind, figures: Json) -> None:
        if project.id and not self.caller.read_only:
            self.measurements.append((project.id, kind, figures))
