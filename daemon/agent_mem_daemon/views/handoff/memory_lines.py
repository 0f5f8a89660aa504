"""Lines from older history: the user's wishes, the usual checks, and related work."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

from agent_mem_daemon import clock, words
from agent_mem_daemon.derivation.checks.coverage import check_of
from agent_mem_daemon.derivation.text import cue_tables, prompts
from agent_mem_daemon.git.checkout import Checkout
from agent_mem_daemon.model.items import Item
from agent_mem_daemon.model.paths import edited_files
from agent_mem_daemon.store.tables import items, turns
from agent_mem_daemon.store.tables.turns import StoredTurn
from agent_mem_daemon.views.handoff.fact_lines import listed
from agent_mem_daemon.views.handoff.fitting import Line
from agent_mem_daemon.views.handoff.quoting import Piece
from agent_mem_daemon.views.handoff.story_lines import request_of
from agent_mem_daemon.views.handoff.task import own_words
from agent_mem_daemon.views.masking import Mask
from agent_mem_daemon.views.mended import Mended
from agent_mem_daemon.views.search import ranking
from agent_mem_daemon.views.search.excerpts import Excerpt, Matcher, Passage, Source, sources_of
from agent_mem_daemon.views.search.query import read_query
from agent_mem_daemon.views.view import View
from agent_mem_daemon.views.wishes import likely_wishes

_WISH_CHARS = 1500
_MOST_CHECKS = 4
_PASSES_WEIGHED = 300
_RELATED_CHARS = (700, 700, 600, 500, 400, 400)  # For each turn's passages, best first.
_SHORTEST_RELATED = 160
# Scores as fractions of the task's total weight: the least for the best match, and for any match.
_LEAST_BEST_SCORE, _LEAST_SCORE = 0.8, 0.5
_LEAST_OF_THE_BEST = 0.55
_SHORT_TASK = 4  # Up to this many words, a match must be within one passage.
_LONGEST_TASK = 10  # Caps the task's total weight at that of this many very rare words.
_FILES_NAMED = 2
# Commands not shown as usual checks: a hook, a clipped one, another checkout's, or one file's.
_NO_HABIT = re.compile(r"^`git |…| in [/~]| [^ `]*\w\.(?!(?:sh|json|toml|ya?ml)\b)\w{1,4}[ `:]")


class MemoryLines:
    """`told` are the ids of turns that the pack or the caller already has, which are skipped."""

    def __init__(self, view: View, checkout: Checkout, mask: Mask, told: set[int]) -> None:
        self._view, self._checkout, self._mask, self._told = view, checkout, mask, told

    def wishes(self, focus: str, known: list[Item], weight: float) -> list[Line]:
        """The line of the user's wishes, without those that the `known` items already cover."""
        entries, room = {}, _WISH_CHARS
        for wish in likely_wishes(self._view, self._mask, known, focus):
            if wish.sessions > 1 or wish.item.span.source_id not in self._told:
                count = f" ({wish.sessions} sessions)" if wish.sessions > 1 else ""
                entries[wish.item.id] = entry = f"#{wish.item.id} {wish.text}{count}"
                if (room := room - len(entry) - 3) <= 0:
                    break
        lines = listed("The user has said:", entries.values(), weight, " | ", [*entries])
        return _without_count(lines)

    def checks(self, weight: float) -> list[Line]:
        """The line of usual checks: each tool's most often passed command, unless narrowed."""
        passes: dict[str, Counter[str]] = {}
        ids: dict[str, int] = {}
        view = self._view
        for item in items.with_status(
            view.store, view.project.id, "open", ["passed_check"], _PASSES_WEIGHED
        ):
            if (check := check_of(item)) and not self._mask.hides(item.summary):
                is_narrow = check.filters or _NO_HABIT.search(item.summary)
                forms = passes.setdefault(check.tool, Counter())
                forms[item.summary] += (item.state.repeats + 1) * (not is_narrow)
                ids.setdefault(item.summary, item.id)
        usual = sorted((forms.most_common(1)[0] for forms in passes.values()), key=lambda e: -e[1])
        entries = {
            ids[name]: f"{name} ({count} passes)"
            for name, count in usual[:_MOST_CHECKS]
            if count > 1 and 10 * count >= usual[0][1]
        }
        return _without_count(
            listed("Checked here with:", entries.values(), weight, ids=[*entries])
        )

    def related(self, focus: str, share: float, weight: float) -> Iterator[Line]:
        """A line for each earlier turn that matches the task. `share` scales their length."""
        rooms = [max(_SHORTEST_RELATED, int(room * share)) for room in _RELATED_CHARS]
        shown: list[str] = []
        for room, (stored, matcher) in zip(rooms, self._matches(focus), strict=False):
            request = request_of(stored, 90, self._mask)
            excerpt = Excerpt(
                sources_of(stored.turn, with_commands=False),
                matcher,
                partial(self._mask.hides, turn_id=stored.id),
            )
            if passages := excerpt.passages(room, [request, *shown]):
                shown += (passage.text for passage in passages)
                told = self._about(stored, request, passages, edited_files(stored.turn))
                yield Line("Related:", [told], weight, separator=" ", section="related")
                weight *= 0.75

    def _matches(self, focus: str) -> Iterator[tuple[StoredTurn, Matcher]]:
        """The turns that match the task well. Weak matches would mislead, and are left out."""
        view, query = self._view, read_query(focus)
        own = cue_tables.specific(frozenset(query.terms))
        ranked = ranking.rank(view.store, view.project.id, query, [], 10 + len(self._told))
        ranked = [found for found in ranked if found.event_id not in self._told]
        if not (own and ranked):
            return
        weights, rarest = ranked[0].weights, ranking.rarest_weight(view.store, view.project.id)
        # A word that the project has never used counts against every match. Most pairs of CJK
        # characters are no words, so those count for less.
        unknown = sum(rarest * (1 if term.isascii() else 0.3) for term in own - weights.keys())
        whole = min(unknown + sum(weights.get(t, 0) for t in query.terms), _LONGEST_TASK * rarest)
        least = max(_LEAST_SCORE * whole, _LEAST_OF_THE_BEST * ranked[0].score)
        needed = min(2, len(own))
        is_known = any(len(found.together & own) >= needed for found in ranked[:3])
        for found in ranked if is_known and ranked[0].score >= _LEAST_BEST_SCORE * whole else ():
            shared = found.together if len(own) <= _SHORT_TASK else found.held
            if found.score >= least and len(shared & own) >= needed:
                stored = turns.get(view.store, found.event_id)
                if stored and self._may_tell(stored):
                    yield stored, Matcher(weights)

    def _may_tell(self, stored: StoredTurn) -> bool:
        """False for a hidden turn, a `learn` turn, or one that only commits earlier work."""
        turn = stored.turn
        has_commits = any(command.commits for command in turn.commands)
        only_commits = (
            has_commits and not edited_files(turn) and not own_words(turn.user + turn.proposal)
        )
        return not (
            only_commits or self._mask.hides_turn(stored.id) or prompts.is_learning(turn.user)
        )

    def mended(self, found: list[Mended]) -> Iterator[Line]:
        for mended in found:
            stored, files = mended.by, edited_files(mended.between)
            if not self._mask.hides_turn(stored.id):
                how = how_it_was_mended(mended, self._mask)
                told = self._about(
                    stored, request_of(stored, 70, self._mask), [Passage("agent", how)], files
                )
                yield Line("Failed like this before:", [told], 3, separator=" ")

    def _about(
        self, stored: StoredTurn, request: str, passages: list[Passage], files: list[str]
    ) -> Piece:
        turn, newest = stored.turn, self._view.newest_turn_at or 0
        date = clock.date(turn.started_at)[5 if newest - turn.started_at < 300 * clock.DAY else 0 :]
        said = [
            text if (speaker, number) == ("agent", 0) else f"[{speaker}] {text}"
            for number, (speaker, text) in enumerate(passages)
        ]
        named = [path for path in files if not self._mask.hides(path, stored.id)][:_FILES_NAMED]
        if not self._checkout.includes_work_of(turn.branch, turn.started_at):
            named.append(f"on unmerged {turn.branch}")
        asked = f' "{request}"' if request and not prompts.is_nudge(request) else ""
        where = f" ({', '.join(named)})" if named else ""
        text = f"{date} #{stored.id}{asked}: {' '.join(said)}{where}"
        return Piece(text, 0, whole=passages[0].text, id=stored.id)


def how_it_was_mended(mended: Mended, mask: Mask) -> str:
    """What the agent said while it fixed the failure, or in its reply."""
    turn, error = mended.between, frozenset(mended.failure.signatures[0].split())
    weights = dict.fromkeys(
        cue_tables.specific(frozenset(filter(words.is_content_term, error))), 1.0
    )
    said = [
        Source("agent", turn.text("remarks"), has_lead=True),
        Source("agent", turn.reply, 0.6 if turn.remarks else 1, has_lead=True),
    ]
    excerpt = Excerpt(said, Matcher(weights), partial(mask.hides, turn_id=mended.by.id))
    return " ".join(passage.text for passage in excerpt.passages(350))


def _without_count(lines: list[Line]) -> list[Line]:
    for line in lines:
        line.counts_the_rest = False
    return lines
