"""Whether the caller's task is plainly another than the last work. Pure."""

from agent_mem_daemon import words
from agent_mem_daemon.derivation.text import cue_tables, prompts
from agent_mem_daemon.derivation.text.wording import normalized
from agent_mem_daemon.model.paths import edited_files
from agent_mem_daemon.views.handoff.story import Story

_TURNS_COMPARED = 3
_CHARS_COMPARED = 2000
# The share of a task's own words that the last work must hold for the task to be its sequel.
_SEQUEL_OF_FINISHED, _SEQUEL_OF_UNFINISHED = 0.6, 0.34


def own_words(text: str) -> frozenset[str]:
    return cue_tables.specific(words.content_terms(text[:_CHARS_COMPARED], strict=True))


def names_a_task(focus: str) -> bool:
    """ "Carry on", "what is left?" and "commit it" name none."""
    goes_on = cue_tables.has(normalized(focus[:300]), "asks_state") or prompts.takes_over(focus)
    return bool(own_words(focus)) and not (goes_on or prompts.is_ours(focus))


def is_another(focus: str, story: Story, is_finished: bool) -> bool:
    if not names_a_task(focus) or prompts.points_back(focus):
        return False
    wanted, asking = own_words(focus), story.asking_turn.turn
    last = [stored.turn for stored in story.turns[-_TURNS_COMPARED:]]
    texts = [
        asking.user,
        asking.proposal,
        last[-1].reply or last[-1].text("remarks")[-_CHARS_COMPARED:],
    ]
    texts += [text for turn in last for text in (turn.user, " ".join(edited_files(turn)))]
    shared = len(wanted & frozenset().union(*map(own_words, texts))) / len(wanted)
    if is_finished:
        return shared < _SEQUEL_OF_FINISHED
    asked = own_words(asking.user or asking.proposal)
    restates_it = 2 * len(asked & wanted) > len(asked)
    return len(wanted) > 1 and shared < _SEQUEL_OF_UNFINISHED and not restates_it
