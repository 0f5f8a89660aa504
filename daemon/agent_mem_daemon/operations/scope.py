"""What one call sees of one project. It is gathered once, and passed on as a value."""

from typing import NamedTuple

from agent_mem_daemon import clock
from agent_mem_daemon.derivation import fold
from agent_mem_daemon.git.checkout import Checkout
from agent_mem_daemon.model.acts import Link
from agent_mem_daemon.operations import checkouts
from agent_mem_daemon.operations.call import Behind, Call
from agent_mem_daemon.store.tables import projects, turns
from agent_mem_daemon.store.tables.projects import Project
from agent_mem_daemon.views.inheritance import (
    Inherited,
    Source,
    inherited_items,
    link_of,
    shares_policies,
)
from agent_mem_daemon.views.missing_results import missing_results
from agent_mem_daemon.views.presence import Presence, presence
from agent_mem_daemon.views.state import WorkState
from agent_mem_daemon.views.verdict import Verdict, judge
from agent_mem_daemon.views.view import View
from agent_mem_protocol.arguments import InProject


class Scope(NamedTuple):
    view: View
    state: WorkState
    presence: Presence
    sources: list[Source]  # The projects that it inherits from.
    warnings: list[str]
    is_incomplete: bool  # Some of its history is not yet read or folded in.

    @property
    def inherited(self) -> list[Inherited]:
        return [] if self.view.session_id else inherited_items(self.sources)

    @property
    def for_onlooker(self) -> "Scope":
        return self._replace(presence=self.presence._replace(is_onlooker=True))

    @property
    def verdict(self) -> Verdict:
        return judge(self.state, self.presence, self.view.progress.head_seq > 0, self.is_incomplete)


def scope_of(call: Call, arguments: InProject) -> Scope:
    project = call.project(arguments.project_key)
    session_id = getattr(arguments, "session_id", None)
    return scope_at(call, project, checkouts.of(call, project), session_id)


def scope_at(
    call: Call, project: Project, checkout: Checkout, session_id: int | None = None
) -> Scope:
    view, sources = _view_and_sources(call, project, session_id)
    state, is_unread = view.state(checkout), view.is_importing or call.context.has_unread
    warnings = call.context.warnings(project)
    if is_unread:
        warnings.append("History is still being imported, so items and checks may be missing")
    elif view.is_behind:
        warnings.append("Items and checks are being brought up to date, so some may be missing")
    if checkout.problem:
        warnings.append(
            f"Changed files are not seen, and other branches' work may count: {checkout.problem}"
        )
    warnings += missing_results(call.store, project.id)
    warnings += [fault.summary for fault in state.faults[:1]]
    is_incomplete = is_unread or view.is_behind
    return Scope(view, state, presence_in(call, project), sources, warnings, is_incomplete)


def presence_in(call: Call, project: Project) -> Presence:
    in_progress = turns.in_progress(call.store, project.id)
    return presence(in_progress, call.caller.host, clock.now(), call.caller.session)


def view_of(call: Call, project: Project, session_id: int | None = None) -> View:
    """The project's view, with its own policies in force and those that it inherits."""
    return _view_and_sources(call, project, session_id)[0]


def sources_of(call: Call, project: Project) -> list[Source]:
    return _view_and_sources(call, project, None)[1]


def wait_for_fold(call: Call, project: Project) -> bool:
    """True if the items are current. Otherwise raises `Behind`, or is False once time is up."""
    if fold.is_settled(call.store, project.id, call.config.memory.dormant_after_days):
        return True
    if not call.context.accepts_lag:
        raise Behind(project.id, fold.is_nearly_settled(call.store, project.id))
    return False


def _view_and_sources(
    call: Call, project: Project, session_id: int | None
) -> tuple[View, list[Source]]:
    def plain_view(project: Project, session_id: int | None = None) -> View:
        return View.of(call.store, project, session_id, is_behind=not wait_for_fold(call, project))

    own = plain_view(project, call.session(project, session_id))
    links = [link for link in map(link_of, own.links) if link.enabled]
    for key in call.config.memory.inherit_everywhere:
        if shared := projects.by_key(call.store, key):
            links.append(Link(source_uid=shared.uid, mode="rules_only"))
    links.append(Link(source_uid=projects.EVERYWHERE, mode="rules_only"))
    sources = [
        Source(link, plain_view(source))
        for link in links
        if (source := projects.by_uid(call.store, link.source_uid)) and source.id != project.id
    ]
    policies = [each for s in sources if shares_policies(s.link) for each in s.view.own_policies]
    view = View.of(call.store, project, session_id, policies, own.is_behind) if policies else own
    return view, sources
