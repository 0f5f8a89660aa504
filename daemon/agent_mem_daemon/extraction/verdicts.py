"""What a clause of a reply says, where its cues are enough to tell."""

from agent_mem_daemon.extraction.sentences import Sentence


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
