"""What work on another machine says about the code that is here. Pure."""

from msgspec.structs import replace

from agent_mem_daemon.derivation.checks.clearing import machine_of, tree_of
from agent_mem_daemon.derivation.checks.paths import is_code
from agent_mem_daemon.git.checkout import Checkout
from agent_mem_daemon.model.items import Item, LatestRun
from agent_mem_daemon.model.paths import working_tree
from agent_mem_daemon.model.sightings import Sighting, place_of
from agent_mem_daemon.model.turns import Turn


def sort_passes(checkout: Checkout, passes: list[Item]) -> tuple[list[Item], list[Item]]:
    """Splits passes into those that count here, and other machines' that may be of other code."""
    counted, unproven = [], []
    for item in passes:
        if not machine_of(item):
            counted.append(item)
        elif _judged_this_code(checkout, item):
            # The code is the same, but was checked out later. Redate the pass so it is not
            # outdated.
            run = item.state.run or LatestRun()
            finished_at = max([run.finished_at, *(at for _, at in checkout.changed_at)])
            state = replace(item.state, run=replace(run, finished_at=finished_at))
            counted.append(replace(item, state=state))
        else:
            unproven.append(item)
    return counted, unproven


def _judged_this_code(checkout: Checkout, item: Item) -> bool:
    seen = _sighting(checkout, machine_of(item), tree_of(item), item.branch)
    run = item.state.run or LatestRun()
    if not (seen and seen.is_clean and seen.commit == checkout.commit) or run.edits_since:
        return False
    is_unchanged_since = seen.changed_at <= run.finished_at and item.state.at <= seen.seen_at
    return is_unchanged_since and not any(map(is_code, checkout.uncommitted))


def _sighting(checkout: Checkout, machine: str, tree: str, branch: str | None) -> Sighting | None:
    place = place_of(machine, tree, branch)
    return next((seen for seen in checkout.sightings if seen.place == place), None)


def how_it_differs(turn: Turn, checkout: Checkout) -> str:
    facts = [f"That work was on another machine ({turn.elsewhere})."]
    if not (seen := _sighting(checkout, turn.machine, working_tree(turn), turn.branch)):
        return f"{facts[0]} Its commits and uncommitted edits may not be here."
    if seen.commit in checkout.lacks:
        on = f" on {turn.branch}" if turn.branch else ""
        facts.append(f"Its commit {seen.commit[:7]}{on} is not here.")
    if count := seen.uncommitted:
        # A container may mount the very same folder.
        are = "may not be" if checkout.uncommitted else "are not"
        facts.append(f"Its uncommitted edits to {count} file{'s' * (count > 1)} {are} here.")
    return " ".join(
        facts if facts[1:] else [*facts, "Its commit is here, and nothing is uncommitted there."]
    )
