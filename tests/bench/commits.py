"""How often the check is red at a commit that follows a passing run. Prints JSON.

    python tests/bench/commits.py [-v] FOLDER...

Each FOLDER holds one repository's transcripts. They are replayed in order, one branch at a time.
`-v` lists each failure that stood at such a commit, with its session and the number of commits.
"""

import json
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import count, islice
from pathlib import Path

from msgspec.structs import replace

from agent_mem_daemon.capture.cleaning import clean_turn
from agent_mem_daemon.derivation import evidence
from agent_mem_daemon.derivation.checks.commands import check_runs
from agent_mem_daemon.derivation.turn_context import TurnContext
from agent_mem_daemon.git.checkout import Checkout
from agent_mem_daemon.hosts.registry import detect
from agent_mem_daemon.model.ledger import Event, Ledger
from agent_mem_daemon.model.turns import Command
from agent_mem_daemon.views.checks import CHECK_TYPES, checks_in

DAY = 86_400_000


def read_turns(folder):
    found = {}
    for path in sorted(folder.iterdir(), key=lambda path: path.stat().st_size):
        with path.open("rb") as file:
            host = detect(list(islice(file, 30)))
        for batch in host.source(str(path)).batches() if host else ():
            for turn in batch.turns:
                if batch.started_in and (turn.cwd or "").startswith(batch.started_in):
                    turn.trees = [batch.started_in]
                found[turn.turn, "" if turn.turn_is_unique else turn.session] = turn
    return sorted(map(clean_turn, found.values()), key=lambda turn: turn.started_at)


def parts(turn, has_passed):
    """The turn, cut after each commit, with whether its session's last run before that passed."""
    start = 0
    for end, event in enumerate(turn.events, 1):
        if isinstance(event, Command):
            if runs := [run for run in check_runs(event, "/") if not run.is_commit]:
                has_passed[turn.session] = all(run.outcome == "passed" for run in runs)
            if event.commits:
                yield replace(turn, events=turn.events[start:end]), has_passed.pop(turn.session, 0)
                start = end
    yield replace(turn, events=turn.events[start:]), False


def replay(folder):
    ids, numbers, days, sessions, has_passed = count(1), count(1), {}, {}, {}
    ledger, totals, stood = Ledger(lambda *_: next(ids), 7), Counter(), Counter()
    for whole in read_turns(folder):
        session = sessions.setdefault(whole.session, len(sessions) + 1)
        day = days.setdefault(whole.started_at // DAY, len(days) + 1)
        for turn, is_counted in parts(whole, has_passed):
            seq = next(numbers)
            ledger.begin(Event(seq, seq, day, turn.started_at, session, turn.branch))
            evidence.track(TurnContext(ledger, turn))
            ledger.changes.clear()
            if is_counted:
                checkout = Checkout(turn.branch, head="any")
                checks = checks_in(checkout, ledger.open(*CHECK_TYPES), [])
                red = [item for item in checks.failing if item not in checks.stale_failures]
                totals.update(commits=1, red=bool(red), red_or_stale=bool(checks.failing))
                totals.update(red_by_own_session=any(i.session_id == session for i in red))
                stood.update((i.summary, i.state.run.summary, *i.state.run.told[:2]) for i in red)
    return totals, stood


def main():
    folders, totals = [Path(name) for name in sys.argv[1:] if name != "-v"], Counter()
    with ProcessPoolExecutor() as pool:
        for folder, (own, stood) in zip(folders, pool.map(replay, folders), strict=True):
            totals += own
            if "-v" in sys.argv:
                print(folder.name, dict(own))
                for told, commits in stood.most_common():
                    print(f"  {commits}", *told, sep=" | ")
    print(json.dumps({**totals, "red_share": round(totals["red"] / totals["commits"], 3)}))


if __name__ == "__main__":
    main()
