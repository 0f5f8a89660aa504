"""What one clause of a reply says, going by its wording and its place."""

from agent_mem_daemon.extraction.classifier import EXPLICIT_CUES, WARNING_MARK, Context, log_odds
from agent_mem_daemon.extraction.sentences import Sentence

BRIEF_REPLY_CHARS = 800
ASIDES = ("next", "caveat")

# Without one of these a clause is not worth scoring.
_TROUBLE_CUES = ("negation", "defect", "makeshift", "needed", "lingering", "noticed", "denial")
_UNRESOLVED_CUES = ("needed", "lingering", "makeshift")
_DECISION_CUES = ("design", "decision", "contrast", "reason")

# Log odds above which a clause counts. Work that is only implied needs more, since a false item
# stands in the way of completion.
_EXPLICIT_ABOVE = -0.7
_IMPLIED_ABOVE = 0.4
_CHOICE_ABOVE = -3.0
_APPROACH_ABOVE = -2.2
# A long reply is mostly a review or an explanation, full of problems that are nobody's task.
_DOUBT_PER_CHAR = 0.0015
_MOST_DOUBT = 2.5


def leaves_work(clause: Sentence, context: Context) -> bool:
    if clause.text.endswith((":", "：")) and len(clause.terms) < 5:
        return False
    if clause.has(*EXPLICIT_CUES):
        threshold = _EXPLICIT_ABOVE + _doubt(context) / 2
    elif _may_imply_work(clause, context):
        threshold = _IMPLIED_ABOVE + _doubt(context) + _technicality(clause)
    else:
        return False
    if context.section == "past" or not _can_be_work(clause):
        return False
    return log_odds("open", clause, context) > threshold


def _may_imply_work(clause: Sentence, context: Context) -> bool:
    """Work is only left unsaid after some has been reported, and outside lists of changes."""
    line = clause.line
    if context.section in ASIDES or line.text.startswith(WARNING_MARK):
        return line.shape != "row" and not clause.has("errand")
    if line.shape != "paragraph" or line.introduces or clause.before is None:
        return False
    if context.prose_after >= BRIEF_REPLY_CHARS or not clause.has(*_TROUBLE_CUES):
        return False
    if clause.has("noticed"):
        return True
    if clause.has("remedy") or (clause.has("past", "acted") and not clause.has(*_UNRESOLVED_CUES)):
        return False
    return context.prose <= BRIEF_REPLY_CHARS or clause.has("concession", "deadline", "lingering")


def decision_score(clause: Sentence, context: Context) -> float | None:
    """How surely the clause states a decision, or None if it does not."""
    worth_a_look = context.prose <= BRIEF_REPLY_CHARS or clause.has("first_person", "decision")
    if clause.line.shape == "row" or not worth_a_look or not clause.has(*_DECISION_CUES):
        return None
    if clause.has("decision"):
        threshold = _CHOICE_ABOVE
    elif context.explains or clause.has("hypothetical", "intention"):
        return None
    else:
        threshold = _APPROACH_ABOVE + (_doubt(context) + _technicality(clause)) / 2
    margin = log_odds("decision", clause, context) - threshold
    return margin if margin > 0 else None


def _doubt(context: Context) -> float:
    return min(_MOST_DOUBT, max(0, context.prose - BRIEF_REPLY_CHARS) * _DOUBT_PER_CHAR)


def _technicality(clause: Sentence) -> float:
    """Long sentences full of code describe how something works."""
    return clause.text.count("`") / 4 + max(0, len(clause.text) - 140) / 100


def _can_be_work(clause: Sentence) -> bool:
    if clause.has("nothing_left", "optional", "cleared", "withdrawn") and not clause.has(
        "obstacle"
    ):
        return False
    if not clause.has("hypothetical") or clause.has("obstacle"):
        return True
    return clause.has("unfinished", "lingering") and not clause.has("conditional")


def separate_problems(clause: Sentence) -> list[Sentence]:
    """Two pieces of work, as in "There is no help page, and it throws on an empty name"; or one."""
    parts = [] if clause.has("obstacle", "inability") else clause.split("compound_break")
    troubled = ("defect", "negation", "unfinished", "makeshift")
    if len(parts) != 2 or not all(len(part.terms) > 1 and part.has(*troubled) for part in parts):
        return [clause]
    if parts[0].terms & parts[1].terms or parts[1].has("needed"):
        return [clause]
    parts[1].before = None
    return parts


def open_work_verdict(clause: Sentence) -> tuple[str, str]:
    for cue in ("obstacle", "inability", "denial"):
        if clause.has(cue):
            return "blocker", cue
    return "pending_item", "unfinished" if clause.has("unfinished") else "implied"


def other_verdict(clause: Sentence, under: str) -> tuple[str, str]:
    if clause.has("claim", "nothing_left"):
        return "completion_claim", "claim"
    if clause.has("withdrawn"):
        return "drop", "withdrawn"
    if clause.has("cleared"):
        return "cleared", "cleared"
    if clause.has("finished") or under == "done":
        return "result", ""
    return "intention" if clause.has("intention") else "statement", ""
