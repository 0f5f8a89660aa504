"""What the structure of a reply says about a line: its heading, checkbox or status mark."""

from agent_mem_daemon.extraction.layout import Line
from agent_mem_daemon.extraction.sentences import Message, Sentence

_DONE_MARKS = frozenset("✅✔✓☑")
_OPEN_MARKS = frozenset("❌⏳🚧⬜☐🔲")
# In the order in which they are tried.
_SECTIONS = ("idea", "past", "blocked", "open", "caveat", "next", "done")
_LONGEST_HEADING = 100
_HEADING_TERMS = 4


def section(message: Message, line: Line) -> str:
    """One of `_SECTIONS`, "detail" under an entry that speaks for it, or "" for none."""
    lead = message.lead(line)
    if lead is None:
        return ""
    if lead.line.shape == "entry" and not lead.line.introduces:
        outer = message.lead(lead.line)
        return "detail" if outer and announced(outer) in ("open", "blocked", "idea") else ""
    if not lead.line.introduces and (len(lead.terms) > 2 or line.shape == "paragraph"):
        return ""
    return announced(lead)


def announced(lead: Sentence) -> str:
    """The section that a heading or lead-in opens."""
    if lead.has("offer"):
        return "idea"
    if len(lead.text) > _LONGEST_HEADING or lead.has("nothing_left"):
        return ""
    name = next((name for name in _SECTIONS if lead.has(f"{name}_section")), "")
    if name in ("open", "blocked"):
        if lead.has("optional", "benign") or len(lead.terms) > _HEADING_TERMS:
            return ""
        if lead.has("finished") and lead.has("done_section") and not lead.has("negation"):
            return "" if lead.has("unfinished") and not lead.has("repaired") else "done"
    return name


def by_structure(sentence: Sentence, under: str, header: Sentence | None) -> tuple[str, str] | None:
    """The kind and rule of a line's first sentence, where its wording does not matter."""
    line = sentence.line
    listed = line.shape in ("entry", "row")
    marks = set(line.text[:200]) if listed and not line.text.isascii() else set()
    if line.ticked or (marks & _DONE_MARKS and not marks & _OPEN_MARKS):
        return None if sentence.has("unfinished") and line.shape == "entry" else ("result", "")
    tracks_status = line.shape == "entry" or (header is not None and header.has("status_column"))
    if line.ticked is False or (tracks_status and marks & _OPEN_MARKS and not marks & _DONE_MARKS):
        rule = "unticked"
    elif line.shape == "row":
        if not (tracks_status and sentence is not header and sentence.has("open_cell")):
            return None
        rule = "status_table"
    elif under in ("open", "blocked"):
        rule = "open_section"
    else:
        return None
    if (
        sentence.has("optional", "offer", "nothing_left")
        or (
            rule == "unticked"
            and line.ticked is None
            and sentence.has("finished")
            and not sentence.has("negation")
        )
        or not sentence.terms
    ):
        return None
    blocked = under == "blocked" or sentence.has("obstacle", "inability", "denial")
    return "blocker" if blocked else "pending_item", rule
