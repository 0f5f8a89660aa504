"""Finding an earlier turn that fixed the same failure."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from agent_mem_daemon.derivation.checks.commands import check_runs
from agent_mem_daemon.model.failures import failure_signatures, signatures
from agent_mem_daemon.model.items import Item
from agent_mem_daemon.model.paths import resolve
from agent_mem_daemon.model.turns import Command, Turn
from agent_mem_daemon.store.search import documents, search_index
from agent_mem_daemon.store.tables import turns
from agent_mem_daemon.store.tables.turns import StoredTurn
from agent_mem_daemon.views.view import View

_TURNS_TRIED = 8
_MENDED_WITHIN = 3  # The fix must come within this many turns of the same session.
_MOST_FAILURES = 3
_LAST_COMMANDS = 12


class Failure(NamedTuple):
    signatures: list[str]  # Only the first counts: later errors often follow from it.
    at: int
    item_id: int | None = None  # Only a check has an item.


class Mended(NamedTuple):
    failure: Failure
    by: StoredTurn
    between: Turn  # Only what it said and did between the failure and the run that worked.


def of_check(item: Item) -> Failure:
    run = item.state.run
    found = signatures(run.errors) or signatures(run.failures) if run else []
    return Failure(found, item.state.at, item.id)


def left_failing(turn: Turn) -> Iterator[Failure]:
    """The turn's recent commands, other than checks, that are still failing. Latest first."""
    last = turn.commands[-_LAST_COMMANDS:]
    for number, command in reversed(list(enumerate(last))):
        has_worked = (_repeats_and_works(command, later, turn) for later in last[number + 1 :])
        if command.errors and not command.results and not any(has_worked):
            yield Failure(failure_signatures(command), command.at or turn.started_at)


def mended_before(view: View, failures: Iterable[Failure]) -> list[Mended]:
    found: dict[int, Mended] = {}
    for failure in islice((each for each in failures if each.signatures), _MOST_FAILURES):
        condition = search_index.any_of([documents.failure_label(failure.signatures[0])])
        alike = search_index.events_with(view.store, view.project.id, condition)
        tried = (turns.get(view.store, turn_id) for turn_id in alike[:_TURNS_TRIED])
        mends = (_mended(view, stored, failure) for stored in tried if stored)
        if mended := next(filter(None, mends), None):
            found.setdefault(mended.by.id, mended)
    return list(found.values())


def _mended(view: View, stored: StoredTurn, failure: Failure) -> Mended | None:
    """The fix that followed the same failure in `stored`, if its turn ended before this failure."""
    failed: Command | None = None
    for later in turns.onwards(view.store, stored, _MENDED_WITHIN):
        turn, since = later.turn, 0
        if turn.active_at >= failure.at or not turn.ended:
            return None
        for number, event in enumerate(turn.events):
            if not isinstance(event, Command):
                continue
            if failure.signatures[0] in failure_signatures(event):
                since, failed = number, event
            elif failed and _repeats_and_works(failed, event, turn):
                start, end = failed.at or 0, event.at or turn.active_at
                said = [remark for remark in turn.remarks if start < remark.at <= end]
                return Mended(
                    failure, later, replace(turn, events=turn.events[since:number], remarks=said)
                )
    return None


def _repeats_and_works(failed: Command, later: Command, turn: Turn) -> bool:
    folder = resolve("/", turn.cwd or "/")
    red = [run.check for run in check_runs(failed, folder) if run.outcome != "passed"]
    if red:
        green = [run.check for run in check_runs(later, folder) if run.outcome == "passed"]
        return any(passed.covers(check) for passed in green for check in red)
    return later.exit_code == 0 and " ".join(failed.command.split()) in " ".join(
        later.command.split()
    )
