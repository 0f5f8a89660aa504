"""One call on a database thread: who asks, which project they mean, and what they may see."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from agent_mem_daemon import clock
from agent_mem_daemon.capture.gate import Gate
from agent_mem_daemon.config import Config, ProjectConfig
from agent_mem_daemon.derivation import fold
from agent_mem_daemon.git.checkout import Checkout, look_from
from agent_mem_daemon.model.acts import Act, AnyBody, Link, Mark, Note
from agent_mem_daemon.model.items import Author
from agent_mem_daemon.model.paths import resolve
from agent_mem_daemon.model.turns import Turn
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.tables import acts, metrics, projects, sessions, turns
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_daemon.views import inheritance
from agent_mem_daemon.views.presence import Presence, presence
from agent_mem_daemon.views.state import WorkState
from agent_mem_daemon.views.view import View
from agent_mem_protocol.arguments import InProject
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
    branch: str | None = None  # To look from, if not the one that is checked out.
    session: str | None = None  # The host's own id of it, if the host says.
    call_id: str | None = None  # By which its transcript names this call.
    tool: str = ""
    is_about_here: bool = False  # It names no project, so it need not wait for any other.


PERSON = Caller("user", all_projects=True)


class Behind(Exception):
    """The project's record has to be folded in first. The call is then made again."""

    def __init__(self, project_id: int) -> None:
        self.project_id = project_id


class NotYetWritten(Exception):
    """The caller's own turn is not in its transcript yet. The call is made again in a moment."""


GitQuestion = tuple[Callable[..., Any], tuple[Any, ...]]  # A function and its arguments.


class NeedsGit(Exception):
    """Git has to be asked first, away from the database. The call is then made again."""

    def __init__(self, questions: list[GitQuestion]) -> None:
        self.questions = questions


@dataclass
class Setting:
    """What a call is given, and keeps when it is made again."""

    config: Config
    caller: Caller
    place: Place | None
    warnings: Callable[[Project], list[str]]  # Trouble with capture, which a pack must own up to.
    pack_baselines: dict[tuple[int, str], int]  # Also of packs that were not logged.
    git_answers: dict[GitQuestion, Any] = field(default_factory=dict)
    may_await_turn: bool = False  # Its host writes late, and it has not waited for that yet.
    has_unread: bool = False  # It could not wait for all that its transcripts hold.
    latest_turns: list[Turn] = field(default_factory=list)  # Of its host, stored or not.
    accepts_lag: bool = False  # It has waited long enough for the fold.


class Call:
    def __init__(self, store: Store, setting: Setting) -> None:
        self.store = store
        self.setting = setting
        self.config = setting.config
        self.caller = setting.caller
        self.measurements: list[tuple[int, metrics.Kind, Json]] = []
        self.cache_hit: bool | None = None
        self.written: set[int] = set()
        self._place = setting.place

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
        """Reading a folder of which nothing is stored gives an empty project, and creates none."""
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
        """The working tree whose branch counts."""
        if self.own and self.own.id == project.id:
            return self._place
        return locate(project.root) if project.root else None

    def checkout(self, project: Project) -> Checkout:
        place = self.place(project)
        if not (place and place.git_dir):
            return Checkout()
        return self.with_clones(project, self.ask_git(look_from, place, self.caller.branch))

    def with_clones(self, project: Project, checkout: Checkout) -> Checkout:
        others = set(projects.folders(self.store, project))
        if len(others) < 2 or not checkout.folder:
            return checkout
        own = locate(checkout.folder).common_dir
        places = ((top, locate(top)) for top in others if os.path.exists(f"{top}/.git"))
        clones = (resolve("/", top) for top, place in places if not _is_same(place.common_dir, own))
        return checkout._replace(clones=frozenset(clones))

    def ask_git(self, question: Callable[..., T], *arguments: Any) -> T:
        if (question, arguments) not in self.setting.git_answers:
            raise NeedsGit([(question, arguments)])
        answer: T = self.setting.git_answers[question, arguments]
        return answer

    def branch(self, project: Project) -> str | None:
        """Git is needed only where HEAD's file names none, as in a rebase or with reftable."""
        place = None if self.caller.branch else self.place(project)
        return (place and place.branch()) or self.checkout(project).branch

    def look_at(self, wanted: Iterable[Project]) -> None:
        self._look(map(self.place, wanted), self.caller.branch)

    def look_at_folders(self, folders: Iterable[str]) -> None:
        self._look(map(locate, folders), None)

    def _look(self, places: Iterable[Place | None], branch: str | None) -> None:
        asked: list[GitQuestion] = [(look_from, (p, branch)) for p in places if p and p.git_dir]
        if unknown := [each for each in asked if each not in self.setting.git_answers]:
            raise NeedsGit(unknown)

    def look_without_git(self, project: Project) -> None:
        """Only its branch is known then, and no file's change."""
        if (place := self.place(project)) and place.git_dir:
            known = Checkout(place.branch(), problem="git was not asked", folder=place.top)
            self.setting.git_answers.setdefault((look_from, (place, self.caller.branch)), known)

    def presence(self, project: Project) -> Presence:
        in_progress = turns.in_progress(self.store, project.id)
        return presence(in_progress, self.caller.host, clock.now(), self.caller.session)

    def own_turn(self, project: Project) -> Turn | None:
        """The one that an agent calls from, even if it is not kept."""
        if self.caller.author != "agent":
            return None
        stored = self.presence(self.own or project).own
        since, session = clock.now() - turns.QUIET, self.caller.session
        running = [
            turn
            for turn in self.setting.latest_turns
            if not turn.ended and turn.active_at > since
            if self._place and turn.cwd and locate(turn.cwd).top == self._place.top
        ]
        return max(
            [*([stored.turn] if stored else []), *running],
            key=lambda turn: (turn.session == session, turn.active_at),
            default=None,
        )

    def why_not_kept(self, project: Project) -> str | None:
        """Why an agent's words cannot be stored now. The user's own always are."""
        turn, config = self.own_turn(project), self.config.capture
        if self.caller.author == "agent" and config.paused:
            return "capture is paused"
        is_hidden = turn and Gate(self.store).hides(turn, config)
        return "this turn is not kept: it began in a pause, or was forgotten" if is_hidden else None

    def warnings(self, view: View, state: WorkState) -> list[str]:
        found = self.setting.warnings(view.project)
        if view.is_importing or self.setting.has_unread:
            found.append("History is still being imported, so items and checks may be missing")
        elif view.is_behind:
            found.append("Items and checks are being brought up to date, so some may be missing")
        if problem := state.checkout.problem:
            found.append(
                f"Changed files are not seen, and other branches' work may count: {problem}"
            )
        return found + [fault.summary for fault in state.faults[:1]]

    def session(self, project: Project, session_id: int | None) -> int | None:
        session = sessions.get(self.store, session_id) if session_id else None
        if session_id and not (session and session.project_id == project.id):
            raise NotFound(f"{project.key} has no session {session_id}; see mem_session_list")
        return session_id

    def view(self, project: Project, session_id: int | None = None) -> View:
        """With the project's own policies in force, and those that it inherits."""
        own = self._plain_view(project, self.session(project, session_id))
        inherited = [
            policy
            for link, source in self.sources(own)
            if inheritance.shares_policies(link)
            for policy in source.own_policies
        ]
        return (
            View.of(self.store, project, session_id, inherited, own.is_behind) if inherited else own
        )

    def _plain_view(self, project: Project, session_id: int | None = None) -> View:
        is_behind = not fold.is_settled(
            self.store, project.id, self.config.memory.dormant_after_days
        )
        if is_behind and not self.setting.accepts_lag:
            raise Behind(project.id)
        return View.of(self.store, project, session_id, is_behind=is_behind)

    def open(self, arguments: InProject) -> tuple[View, WorkState]:
        """The view and the open work that a tool's arguments ask for."""
        project = self.project(arguments.project_key)
        checkout = self.checkout(project)
        view = self.view(project, getattr(arguments, "session_id", None))
        return view, view.state(checkout)

    def sources(self, view: View) -> list[inheritance.Source]:
        links = [link for link in map(inheritance.link_of, view.links) if link.enabled]
        for key in self.config.memory.inherit_everywhere:
            if shared := projects.by_key(self.store, key):
                links.append(Link(source_uid=shared.uid, mode="rules_only"))
        links.append(Link(source_uid=projects.EVERYWHERE, mode="rules_only"))
        found = ((link, projects.by_uid(self.store, link.source_uid)) for link in links)
        return [
            inheritance.Source(link, self._plain_view(source))
            for link, source in found
            if source and source.id != view.project.id
        ]

    def inherited(self, view: View) -> list[inheritance.Inherited]:
        return [] if view.session_id else inheritance.inherited_items(self.sources(view))

    def act(
        self,
        project: Project,
        body: AnyBody,
        session_id: int | None = None,
        at: int | None = None,
        rank: int = 0,
    ) -> Act:
        if not self.may_reach(project, to_write=True):
            raise Refusal("only the user can change the rules that hold everywhere")
        if reason := self.why_not_kept(project):
            if isinstance(body, Note):
                raise Refusal(f"nothing was saved: {reason}")
            body = replace(body, reason="") if isinstance(body, Mark) else body
        branch, turn = self.branch(project), self.own_turn(project)
        typed_at = clock.now() + 1 if self.caller.author == "user" else None
        act = Act(
            id=self.store.new_id(),
            project_id=project.id,
            key=os.urandom(16),
            at=at or acts.next_time(self.store, project.id),
            rank=rank,
            author=self.caller.author,
            session_id=session_id,
            turn_key=turns.key_of(turn) if turn else None,
            branch=branch,
            body=Gate(self.store).act(body, turn, typed_at),
        )
        acts.insert(self.store, act)
        self.written.add(project.id)
        return act

    def measure(self, project: Project, kind: metrics.Kind, figures: Json) -> None:
        if project.id and not self.caller.read_only:
            self.measurements.append((project.id, kind, figures))


def _is_same(one: str | None, other: str | None) -> bool:
    """Also if one is a mount of the other."""
    with suppress(OSError):
        return os.path.samefile(one or "", other or "")
    return False
