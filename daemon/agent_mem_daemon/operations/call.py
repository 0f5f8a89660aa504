"""One call on the database thread: who asks, which project they mean, and what they may see."""

import os
from functools import cached_property
from typing import Any, NamedTuple

from agent_mem_daemon.config import Config, ProjectConfig
from agent_mem_daemon.derivation import fold
from agent_mem_daemon.model.acts import Act, AnyBody, Link
from agent_mem_daemon.model.items import Author
from agent_mem_daemon.model.policies import Policies
from agent_mem_daemon.store import acts, metrics, projects, timeline
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.projects import Project
from agent_mem_daemon.views import inheritance
from agent_mem_daemon.views.state import WorkState
from agent_mem_daemon.views.view import View
from agent_mem_protocol.arguments import InProject
from agent_mem_protocol.errors import NotFound, Refusal
from agent_mem_protocol.repository import Place, is_excluded, locate

Json = dict[str, Any]

_SHORT_FOLD = 30


class Caller(NamedTuple):
    author: Author  # The person at the command line or the inspector, or an agent over MCP.
    cwd: str | None = None
    all_projects: bool = False
    read_only: bool = False
    host: str | None = None


PERSON = Caller("user", all_projects=True)


class Behind(Exception):
    """The project's record has to be folded in first. The call is then made again."""

    def __init__(self, project_id: int) -> None:
        self.project_id = project_id


class Call:
    def __init__(
        self, store: Store, config: Config, caller: Caller, place: Place | None, notices: list[str]
    ) -> None:
        self.store = store
        self.config = config
        self.caller = caller
        self.notices = notices  # Trouble with capture, which a pack must own up to.
        self.measurements: list[tuple[int, metrics.Kind, Json]] = []
        self.cache_hit: bool | None = None
        self.written: set[int] = set()
        self._place = place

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
        return projects.ensure(self.store, self._place)

    def place(self, project: Project) -> Place | None:
        """The working tree whose branch counts."""
        if self.own and self.own.id == project.id:
            return self._place
        return locate(project.root) if project.root else None

    def session(self, project: Project, session_id: int | None) -> int | None:
        owner = (
            self.store.value("SELECT project_id FROM sessions WHERE id = ?", session_id)
            if session_id
            else project.id
        )
        if owner != project.id:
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
        return View.of(self.store, project, session_id, inherited) if inherited else own

    def _plain_view(self, project: Project, session_id: int | None = None) -> View:
        if not fold.is_settled(self.store, project.id, self.config.memory.dormant_after_days):
            raise Behind(project.id)
        return View.of(self.store, project, session_id)

    def policies(self, project: Project) -> Policies:
        """Waits for a long fold only if there may be any, so that search goes on in an import."""
        governed = "SELECT 1 FROM acts WHERE project_id = ? AND kind IN ('policy', 'link')"
        is_near = timeline.lag(self.store, project.id, most=_SHORT_FOLD) < _SHORT_FOLD
        if is_near or self.config.memory.inherit_everywhere or self.store.row(governed, project.id):
            return self.view(project).policies
        return Policies([])

    def open(self, arguments: InProject) -> tuple[View, WorkState]:
        """The view and the open work that a tool's arguments ask for."""
        project = self.project(arguments.project_key)
        view = self.view(project, getattr(arguments, "session_id", None))
        return view, view.state(self.place(project))

    def sources(self, view: View) -> list[inheritance.Source]:
        links = [link for link in map(inheritance.link_of, view.links) if link.enabled]
        for key in self.config.memory.inherit_everywhere:
            if shared := projects.by_key(self.store, key):
                links.append(Link(source_uid=shared.uid, mode="rules_only"))
        found = ((link, projects.by_uid(self.store, link.source_uid)) for link in links)
        return [
            inheritance.Source(link, self._plain_view(source))
            for link, source in found
            if source and source.id != view.project.id
        ]

    def inherited(self, view: View) -> list[inheritance.Inherited]:
        return [] if view.session_id else inheritance.inherited_items(self.sources(view))

    def act(
        self, project: Project, body: AnyBody, session_id: int | None = None, at: int | None = None
    ) -> Act:
        place = self.place(project)
        act = Act(
            id=self.store.new_id(),
            project_id=project.id,
            key=os.urandom(16),
            at=at or acts.next_time(self.store, project.id),
            author=self.caller.author,
            session_id=session_id,
            branch=place.branch() if place else None,
            body=body,
        )
        acts.insert(self.store, act)
        self.written.add(project.id)
        return act

    def measure(self, project: Project, kind: metrics.Kind, figures: Json) -> None:
        if project.id and not self.caller.read_only:
            self.measurements.append((project.id, kind, figures))
