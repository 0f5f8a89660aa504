"""Items from what the agent did: failed checks, passed checks and edits that no check has seen.

Events are compared by their own times, because a sub-agent's turn is folded in after its parent's
although it ran in the middle of it. Of two events at one time, the one folded in later is later.
"""

import posixpath
import re
from collections.abc import Iterator
from hashlib import blake2s
from typing import NamedTuple

import msgspec

from agent_mem_daemon.derivation.checks.commands import Run, check_runs
from agent_mem_daemon.derivation.checks.coverage import Check, is_within, resolve
from agent_mem_daemon.model.items import Item, Span, clip
from agent_mem_daemon.model.ledger import Ledger
from agent_mem_daemon.model.turns import Command, Edit, Turn, activity_lines

PASSES_KEPT = 64  # On each branch.
COMMAND_CHARS = 120

# Stands for every run whose exit code was hidden. It covers no real check.
_MASKED = Check("", "mixed", False, False, ())
_MEMO = msgspec.json.Decoder(Check)
_NOT_CODE = re.compile(
    r"\.(mdx?|markdown|rst|adoc|org|txt|log|png|jpe?g|gif|svg|ico|webp|pdf)$"
    r"|/(readme|licen[cs]e|changelog|notice|authors|codeowners|\.\w+ignore|\.gitattributes)$"
    r"|/\.env(\.\w+)?$|/\.(git|github|vscode|idea|claude|codex|gemini|qwen|cursor)/",
    re.IGNORECASE,
)
_BUILD_TEXT = re.compile(r"/(CMakeLists|(requirements|constraints)[\w.-]*)\.txt$")
_WORKTREE = re.compile(r"/\.\w+/worktrees/")
_SHARED_FOLDER = re.compile(r"/|(/[a-z])?(/(home|Users)(/[^/]+)?)?|/root|(/private)?/(tmp|var)")


class _Moment(NamedTuple):
    at: int
    span: Span


def track_evidence(ledger: Ledger, turn: Turn) -> None:
    if not turn.events:
        return
    evidence = _Evidence(ledger, resolve("/", turn.cwd or "/"))
    at = turn.started_at
    for event, line, offset in activity_lines(turn.events):
        if isinstance(event, Command | Edit):
            at = event.at or at
            moment = _Moment(at, Span(ledger.event.id, "activity", offset, offset + len(line)))
            if isinstance(event, Command):
                evidence.command(event, moment)
            else:
                evidence.edit(event, moment)
    evidence.settle_edits()


def _in_project(path: str, cwd: str) -> bool:
    """The agent may work in a subfolder, so a path beside its folder counts too."""
    if is_within(path, cwd):
        return True
    shared = posixpath.commonpath([path, cwd])
    is_scratch = re.match(r"/(\.|tmp/|temp/)", path.removeprefix(shared), re.IGNORECASE)
    return not is_scratch and not _SHARED_FOLDER.fullmatch(shared)


def _shown(path: str, cwd: str) -> str:
    return path.removeprefix(cwd.rstrip("/") + "/")


def _spans(runs: list[Run], line: str, whole: Span) -> Iterator[Span]:
    """An item's id comes from its span, so each run of a line starts at a place of its own."""
    start = -1
    for run in runs:
        found = line.find(run.text, start + 1)
        start = max(found, start + 1)
        end = whole.start + found + len(run.text) if found >= 0 else whole.end
        yield Span(whole.source_id, whole.part, whole.start + start, end)


class _Evidence:
    """The open evidence on the turn's branch, while the turn is folded in."""

    def __init__(self, ledger: Ledger, cwd: str) -> None:
        self._ledger = ledger
        self._cwd = cwd
        self._failures = self._open_checks("failed_check")
        self._passes = self._open_checks("passed_check")
        self._checked: _Moment | None = None
        self._edited: tuple[_Moment, str] | None = None

    def _open(self, kind: str) -> list[Item]:
        """An unknown branch may be any."""
        branch = self._ledger.event.branch
        return [
            item for item in self._ledger.open(kind) if not branch or item.branch in (branch, None)
        ]

    def _open_checks(self, kind: str) -> dict[Item, Check]:
        return {
            item: _MEMO.decode(item.memo) for item in self._open(kind) if item.basis == "observed"
        }

    def command(self, event: Command, moment: _Moment) -> None:
        runs = check_runs(event, self._cwd)
        for run, span in zip(runs, _spans(runs, event.command, moment.span), strict=True):
            if not any(_in_project(target, self._cwd) for target in run.check.targets):
                continue
            if run.outcome in ("passed", "masked"):
                self._pass(run, _Moment(moment.at, span))
            else:
                self._fail(run, event, _Moment(moment.at, span))

    def edit(self, event: Edit, moment: _Moment) -> None:
        path = resolve(self._cwd, event.path)
        name = _WORKTREE.sub("/", "/" + _shown(path, self._cwd))
        is_code = _BUILD_TEXT.search(name) or not _NOT_CODE.search(name)
        is_latest = self._edited is None or moment.at >= self._edited[0].at
        if is_code and is_latest and _in_project(path, self._cwd):
            self._edited = moment, _shown(path, self._cwd)

    def settle_edits(self) -> None:
        """Only the turn's last check and last edit matter."""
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

    def _pass(self, run: Run, moment: _Moment) -> None:
        if self._checked is None or moment.at >= self._checked.at:
            self._checked = moment
        if self._edited and moment.at >= self._edited[0].at:
            self._edited = None
        check = run.check if run.outcome == "passed" else _MASKED
        for item, failed in list(self._failures.items()):
            if item.state.at <= moment.at and check.covers(failed):
                self._ledger.update(item, "check_passed", moment.span, status="done", at=moment.at)
                del self._failures[item]
        if same := _holding(self._passes, check):
            self._touch(same, "check_passed", moment)
            return
        verdict = "ran with its exit code hidden" if check is _MASKED else "passed"
        self._passes[self._add("passed_check", self._name(run, verdict), moment, check)] = check
        if len(self._passes) > PASSES_KEPT:
            oldest = min(self._passes, key=lambda item: item.state.at)
            self._ledger.update(oldest, "passes_kept", status="superseded", at=oldest.state.at)
            del self._passes[oldest]

    def _fail(self, run: Run, event: Command, moment: _Moment) -> None:
        check = run.check
        if any(i.state.at > moment.at and its.covers(check) for i, its in self._passes.items()):
            return
        if same := _holding(self._failures, check):
            self._touch(same, "check_failed", moment)
            return
        if any(item.state.at > moment.at for item in self._ledger.matching([self._term(check)])):
            return  # It has been settled since.
        verdict = "failed" if run.outcome == "failed" else "is part of a command that failed"
        summary = f"{self._name(run, verdict)} (exit {event.exit_code})"
        item = self._add("failed_check", summary, moment, check)
        self._failures[item] = check

    def _name(self, run: Run, verdict: str) -> str:
        place = "" if run.folder == self._cwd else f" in {clip(_shown(run.folder, self._cwd), 40)}"
        task = f" ({clip(run.check.tool, 20)})" if run.is_one_of_several else ""
        return f"`{clip(run.text, COMMAND_CHARS)}`{task}{place} {verdict}"

    def _term(self, check: Check) -> str:
        """No sentence holds this term, so nothing that is said can close a failure."""
        key = msgspec.json.encode([self._ledger.event.branch, check])
        return f"check:{blake2s(key, digest_size=8).hexdigest()}"

    def _touch(self, item: Item, rule: str, moment: _Moment) -> None:
        self._ledger.update(item, rule, moment.span, at=max(item.state.at, moment.at))

    def _add(self, kind: str, summary: str, moment: _Moment, check: Check | None) -> Item:
        return self._ledger.add(
            kind,
            summary,
            moment.span,
            author="agent",
            basis="observed",
            rule=kind,
            terms=[self._term(check)] if check and kind == "failed_check" else [],
            memo=msgspec.json.encode(check).decode() if check else "",
            at=moment.at,
        )


def _holding(items: dict[Item, Check], check: Check) -> Item | None:
    return next((item for item, held in items.items() if held == check), None)
