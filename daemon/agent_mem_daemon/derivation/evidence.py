"""Items from what the agent did: failed checks, passed checks and edits that no check has seen.

Events are compared by their own times, because a sub-agent's turn is folded in after its parent's
although it ran in the middle of it. Of two events at one time, the one folded in later is later.
"""

import re
import shlex
from collections.abc import Iterator
from hashlib import blake2s
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from agent_mem_daemon.derivation.checks.check_tools import COMMIT_HOOK
from agent_mem_daemon.derivation.checks.clearing import MACHINE, TREE, clears, machine_of, tree_of
from agent_mem_daemon.derivation.checks.commands import Run, check_runs
from agent_mem_daemon.derivation.checks.coverage import Check, check_of
from agent_mem_daemon.derivation.checks.output import failure_names
from agent_mem_daemon.derivation.checks.paths import in_project, is_code, is_project_code, shown
from agent_mem_daemon.derivation.turn_context import TurnContext
from agent_mem_daemon.model.items import STALE_AFTER_EDITS, Item, LatestRun, Span, clip
from agent_mem_daemon.model.paths import resolve, working_tree
from agent_mem_daemon.model.turns import Command, Edit, Turn, activity_lines

PASSES_KEPT = 64  # On each branch.
UNREAD_KEPT = 4
COMMAND_CHARS = 120
_FAILURE = "check:"  # The marker of every failed check.
_TURNS_SEARCHED_FOR_EDITS = 50
_SKIPS_HOOKS = re.compile(r"git commit(?s:.{0,2000}?) --no-verify|git commit -n\b")
_COMMIT_TAKES = 60_000
_LONG_SETTING = re.compile(r"^(?:env )?\w*PATH=\S{30,} ")  # Left out of a check's name, as noise.


class _Moment(NamedTuple):
    at: int
    span: Span


def track(context: TurnContext) -> None:
    turn = context.turn
    if not turn.events:
        return
    evidence = _Evidence(context)
    at = turn.started_at
    for event, line, offset in activity_lines(turn.events):
        if isinstance(event, Command | Edit):
            at = event.at or at
            span = Span(context.ledger.event.id, "activity", offset, offset + len(line))
            if isinstance(event, Command):
                evidence.command(event, _Moment(at, span))
            else:
                evidence.edit(event, _Moment(at, span))
    evidence.settle_edits()


def _has_edits(turn: Turn) -> bool:
    return any(isinstance(event, Edit) and is_code(event.path) for event in turn.events)


def _spans(runs: list[Run], line: str, whole: Span) -> Iterator[Span]:
    """A distinct span for each run in a command line, since an item's id comes from its span."""
    start = -1
    for run in runs:
        found = line.find(run.text, start + 1)
        start = max(found, start + 1)
        end = whole.start + found + len(run.text) if found >= 0 else whole.end
        yield Span(whole.source_id, whole.part, whole.start + start, end)


class _Evidence:
    """The open evidence on the turn's branch, while the turn is folded in."""

    def __init__(self, context: TurnContext) -> None:
        self._context, self._ledger = context, context.ledger
        self._cwd = resolve("/", context.turn.cwd or "/")
        self._tree = working_tree(context.turn)
        self._machine = context.turn.machine if context.turn.elsewhere else ""
        self._edit_times: list[int] = []
        self._counted: dict[Item, int] = {}  # For each check, this turn's edits before it ran.
        self._failures = self._open_checks("failed_check")
        self._passes = self._open_checks("passed_check")
        self._unread = self._open_checks("unread_check")
        self._checked: _Moment | None = None
        self._edited: tuple[_Moment, str] | None = None

    def _open(self, kind: str) -> list[Item]:
        """Open items of this branch and machine. `views/checks.py` compares across machines."""
        found = (item for item in self._ledger.open(kind) if self._context.is_here(item))
        return [item for item in found if machine_of(item) == self._machine]

    def _open_checks(self, kind: str) -> dict[Item, Check]:
        return {item: check for item in self._open(kind) if (check := check_of(item))}

    def command(self, event: Command, moment: _Moment) -> None:
        if _SKIPS_HOOKS.search(event.command):
            self._hold_hooks_until(moment.at + _COMMIT_TAKES)
        runs = check_runs(event, self._cwd)
        if not runs and event.exit_code == 0 and self._failures:
            self._pass_hidden(event, moment)
        for run, span in zip(runs, _spans(runs, event.command, moment.span), strict=True):
            if not any(in_project(target, self._cwd) for target in run.check.targets):
                continue
            own = _Moment(moment.at, span)
            if run.outcome in ("masked", "not_started"):
                self._note_unread(run, own)
                continue
            for item, unread in list(self._unread.items()):
                if item.state.at <= own.at and run.check.covers(unread):
                    self._ledger.update(item, "checked", span, status="superseded", at=own.at)
                    del self._unread[item]
            if run.outcome == "passed":
                self._pass(run, own, event.finished_at or own.at)
            else:
                self._fail(run, event, own)

    def _pass_hidden(self, event: Command, moment: _Moment) -> None:
        """Closes a failure when the same command succeeds, though it is not a known check."""
        for item in [item for item in self._failures if item.state.at <= moment.at]:
            if (run := item.state.run) and run.command == self._from_top(self._cwd, event.command):
                self._ledger.update(item, "check_passed", moment.span, status="done", at=moment.at)
                del self._failures[item]

    def _hold_hooks_until(self, at: int) -> None:
        """Moves a hook failure's time past a --no-verify commit, so that it is not cleared."""
        for item, check in self._failures.items():
            if check.tool == COMMIT_HOOK.name and item.state.run:
                self._ledger.annotate(item, "skipped", run=replace(item.state.run, finished_at=at))

    def edit(self, event: Edit, moment: _Moment) -> None:
        path = resolve(self._cwd, event.path)
        if is_project_code(path, self._cwd):
            self._edit_times.append(moment.at)
            if self._edited is None or moment.at >= self._edited[0].at:
                self._edited = moment, shown(path, self._cwd)

    def settle_edits(self) -> None:
        """Updates the unverified edit at the turn's end, from its last check and last edit."""
        self._count_edits()
        unverified = self._open("unverified_edit")
        if checked := self._checked:
            for item in unverified:
                if item.state.at <= checked.at:
                    self._ledger.update(item, "checked", checked.span, status="done", at=checked.at)
        if self._edited is None:
            return
        moment, path = self._edited
        if any(item.state.at > moment.at for item in self._passes):
            return
        if still_open := [item for item in unverified if item.state.status == "open"]:
            self._touch(still_open[0], "edited", moment)
        else:
            self._add(
                "unverified_edit",
                f"`{path}` was edited, and no check has passed since",
                moment,
                None,
            )

    def _count_edits(self) -> None:
        """A pass is outdated by one edit, and a failure is stale after many."""
        for items, enough in ((self._passes, 1), (self._failures, STALE_AFTER_EDITS)):
            for item in items if self._edit_times else ():
                later = self._edit_times[self._counted.get(item, 0) :]
                count, run = sum(at >= item.state.at for at in later), item.state.run
                if count and run and run.edits_since < enough:
                    run = replace(run, edits_since=run.edits_since + count)
                    self._ledger.annotate(item, "edited_since", run=run)

    def _pass(self, run: Run, moment: _Moment, finished_at: int) -> None:
        check = run.check
        summary, runners = (run.result.summary, run.result.runners) if run.result else ("", [])
        latest = LatestRun(summary, finished_at=finished_at, runners=tuple(runners))
        # Passes in other trees are left to `views/checks.py`, which knows if both still exist.
        failures = [
            item
            for item, failed in self._failures.items()
            if item.state.at <= moment.at and (tree_of(item) == self._tree or check.covers(failed))
            if clears(check, latest, self._tree, item)
        ]
        for item in failures:
            self._ledger.update(item, "check_passed", moment.span, status="done", at=moment.at)
            del self._failures[item]
        if run.is_commit or check.kind == "scan":  # Neither shows that the code works.
            return
        if self._checked is None or moment.at >= self._checked.at:
            self._checked = moment
        if self._edited and moment.at >= self._edited[0].at:
            self._edited = None
        if same := _holding(self._passes, check):
            self._touch(same, "check_passed", moment, latest)
        else:
            item = self._add("passed_check", self._name(run), moment, check, latest)
            self._keep(self._passes, item, check, PASSES_KEPT)

    def _note_unread(self, run: Run, moment: _Moment) -> None:
        if run.outcome == "not_started":
            said = run.result.summary if run.result else ""
            latest = LatestRun(f"could not start: {said}" if said else "could not start")
        else:
            latest = LatestRun("its result could not be told")
        if same := _holding(self._unread, run.check):
            self._touch(same, "check_ran", moment, latest)
        else:
            item = self._add("unread_check", self._name(run), moment, run.check, latest)
            self._keep(self._unread, item, run.check, UNREAD_KEPT)

    def _keep(self, held: dict[Item, Check], item: Item, check: Check, most: int) -> None:
        held[item] = check
        if len(held) > most:
            oldest = min(held, key=lambda other: other.state.at)
            self._ledger.update(oldest, "runs_kept", status="superseded", at=oldest.state.at)
            del held[oldest]

    def _fail(self, run: Run, event: Command, moment: _Moment) -> None:
        check, result = run.check, run.result
        if any(i.state.at > moment.at and its.covers(check) for i, its in self._passes.items()):
            return
        names = failure_names(result) if result else frozenset()
        same = _holding(self._failures, check)
        latest = LatestRun(
            result.summary if result else "",
            tuple(result.failures) if result else (),
            names,
            self._predates_edits(names, same),
            finished_at=moment.at,
            errors=tuple(event.errors),
            runners=tuple(result.runners) if result else (),
            command=self._from_top(run.folder, run.text),
        )
        if same:
            self._touch(same, "check_failed", moment, latest)
            return
        if any(item.state.at > moment.at for item in self._ledger.marked(self._term(check))):
            return  # The same failure was settled after this run.
        if self._is_dismissed(names):
            return
        verdict = "failed" if run.outcome == "failed" else "is part of a command that failed"
        # Behind a pipe, the exit code is another command's.
        is_own_code = event.exit_code and (not result or "|" not in event.command)
        summary = f"{self._name(run)} {verdict}" + (
            f" (exit {event.exit_code})" if is_own_code else ""
        )
        self._failures[self._add("failed_check", summary, moment, check, latest)] = check

    def _predates_edits(self, names: frozenset[str], same: Item | None) -> bool:
        before = same.state.run if same else None
        if before and before.predates_edits and names and names <= before.names:
            return True
        if self._edit_times or self._context.turn.delegated:
            return False
        if same and not (before and before.predates_edits):
            return False  # An earlier session's edits may have caused it.
        earlier = islice(self._context.earlier_in_session(), _TURNS_SEARCHED_FOR_EDITS)
        return not any(map(_has_edits, earlier))

    def _is_dismissed(self, names: frozenset[str]) -> bool:
        """Whether all that failed here was dismissed before. If so, no new item is made."""
        dismissed = {
            item: run.names
            for item in (self._ledger.marked(_FAILURE) if names else ())
            if item.state.status == "dismissed" and (run := item.state.run) and run.names & names
        }
        if not names or not names <= frozenset().union(*dismissed.values()):
            return False
        for item in dismissed:
            self._ledger.annotate(item, "failed_alike")  # This keeps it within the ledger's reach.
        return True

    def _name(self, run: Run) -> str:
        place = "" if run.folder == self._cwd else f" in {clip(shown(run.folder, self._cwd), 40)}"
        task = f" ({clip(run.check.tool, 20)})" if run.is_one_of_several else ""
        return f"`{clip(_LONG_SETTING.sub('', run.text), COMMAND_CHARS)}`{task}{place}"

    def _from_top(self, folder: str, command: str) -> str:
        place = shlex.quote(shown(folder, self._tree))
        return command if folder == self._tree else f"cd {place} && {command}"

    def _term(self, check: Check) -> str:
        """The marker term of a failing check. No text has it, so prose cannot close a failure."""
        key = msgspec.json.encode([self._ledger.event.branch, check, self._machine])
        return f"{_FAILURE}{blake2s(key, digest_size=8).hexdigest()}"

    def _touch(self, item: Item, rule: str, moment: _Moment, run: LatestRun | None = None) -> None:
        latest = run if moment.at >= item.state.at else item.state.run
        self._counted[item] = len(self._edit_times)
        fields = {"at": max(item.state.at, moment.at), "repeats": item.state.repeats + 1}
        self._ledger.update(item, rule, moment.span, run=latest, **fields)

    def _add(
        self,
        kind: str,
        summary: str,
        moment: _Moment,
        check: Check | None,
        run: LatestRun | None = None,
    ) -> Item:
        markers = [_FAILURE, self._term(check)] if check and kind == "failed_check" else []
        markers += [f"{MACHINE}{self._machine}"] if self._machine else []
        item = self._ledger.add(
            kind,
            summary,
            moment.span,
            author="agent",
            basis="observed",
            rule=kind,
            terms=[*markers, f"{TREE}{self._tree}"],
            check=msgspec.json.encode(check).decode() if check else "",
            at=moment.at,
            run=run,
        )
        self._counted[item] = len(self._edit_times)
        return item


def _holding(items: dict[Item, Check], check: Check) -> Item | None:
    return next((item for item, held in items.items() if held == check), None)
