"""A user's message and the reply to it, taken together."""

from functools import cached_property

from agent_mem_daemon.extraction.classifier import facts, level
from agent_mem_daemon.extraction.features import tokens
from agent_mem_daemon.extraction.prompt import Prompt
from agent_mem_daemon.extraction.recorder import Terms
from agent_mem_daemon.extraction.reply import Reply
from agent_mem_daemon.extraction.sentences import Sentence
from agent_mem_daemon.extraction.terms import content_terms
from agent_mem_daemon.model.items import Item
from agent_mem_daemon.model.turns import Edit, Plan, Step, Turn, activity_lines

_MOST_STATEMENTS = 40
_OPENING_STATEMENTS = 5
_STEM_CHARS = 5


class Exchange:
    def __init__(self, turn: Turn, prompt: Prompt, reply: Reply) -> None:
        self.prompt, self.reply, self.reply_length = prompt, reply, len(turn.reply)
        self._events = turn.events
        self.said: Terms = frozenset().union(*(each.terms for each in prompt.sentences))
        self.told = reply.told
        self.planned = any(isinstance(event, Plan) for event in turn.events)
        edited = any(isinstance(event, Edit) for event in turn.events)
        talks = prompt.only_asks or reply.asks_back or not reply.statements
        # Where the reply may be only talk, it has to begin by saying that something was done.
        opening = reply.statements[: _OPENING_STATEMENTS if talks else 0]
        reported = bool(reply.of("completed_item")) or any(each.has("acted") for each in opening)
        reported = reported or (reply.is_brief and not prompt.only_asks and bool(reply.results))
        self.held_back = (reply.idle or prompt.holds) and not edited
        self.is_sweeping = any(each.has("everything") for each in reply.statements[:3])
        self.worked = not self.held_back and (edited or reported or not talks)

    @cached_property
    def only_claims(self) -> bool:
        """A bare "all done" closes nothing: the reply has to say something of what it did."""
        claims = bool(self.reply.of("completion_claim"))
        return claims and not any(
            len(s.terms) > 1 and not s.has("claim", "everything") for s in self.reply.statements
        )

    @cached_property
    def signs(self) -> list[str]:
        """What the classifiers see of the whole turn."""
        prompt, reply = self.prompt, self.reply
        kinds = {f"u_{each.kind}" for each in prompt.findings} | {
            f"a_{each.kind}" for each in reply.findings
        }
        cues = ("chasing", "back_reference", "definite", "everything", "reversal", "objection")
        return [
            *sorted(kinds),
            *(f"u_{cue}" for cue in cues if any(each.has(cue) for each in prompt.sentences[:4])),
            *facts(worked=self.worked, held_back=self.held_back, only_asks=prompt.only_asks),
            *facts(asks_back=reply.asks_back, long=not reply.is_brief),
            *facts(sweeping=self.is_sweeping),
            *level("said_terms", len(self.said), 1, 3, 6, 12),
            *level("requests", len(prompt.of("request")), 2, 3),
            *facts(results=reply.results, statements=reply.statements),
            *level("answered", len(self.in_reply(self.said)) / (len(self.said) or 1), 0.2, 0.5),
        ]

    @cached_property
    def words(self) -> list[str]:
        """How the message and the reply open."""
        openings = (("u", self.prompt.sentences[:2], 12), ("a", self.reply.statements[:2], 12))
        return [
            f"{who}_{word}"
            for who, found, most in openings
            for s in found
            for word in tokens(s)[:most]
        ]

    @cached_property
    def _reply_stems(self) -> set[str]:
        finished = [
            line
            for entry, line, _ in activity_lines(self._events)
            if isinstance(entry, Step) and entry.status == "completed"
        ]
        return _stems(self.reply.mentioned | content_terms(" ".join(dict.fromkeys(finished))))

    @cached_property
    def _prompt_stems(self) -> set[str]:
        return _stems(self.said)

    def in_reply(self, terms: Terms) -> Terms:
        return _echoed(terms, self._reply_stems)

    def in_prompt(self, terms: Terms) -> Terms:
        return _echoed(terms, self._prompt_stems)

    def best_statement(self, terms: Terms) -> Sentence | None:
        statements = self.reply.statements[:_MOST_STATEMENTS]
        return max(statements, key=lambda each: len(terms & each.terms), default=None)

    def best_prompt_clause(self, terms: Terms) -> Sentence | None:
        clauses = [each.sentence for each in self.prompt.findings if each.sentence.terms & terms]
        return max(clauses, key=lambda each: len(terms & each.terms), default=None)

    def kinds_of(self, clause: Sentence) -> list[str]:
        return list(
            dict.fromkeys(each.kind for each in self.prompt.findings if each.sentence is clause)
        )

    def calling_off(self, item: Item) -> Sentence | None:
        """The user's words, if the item ends because it is no longer wanted."""
        clause = self.best_prompt_clause(item.terms)
        drops = [each.sentence for each in self.prompt.of("drop")]
        if clause:
            return clause if clause in drops else None
        return drops[0] if drops and not self.prompt.of("request") else None


def _stems(terms: Terms) -> set[str]:
    return {term[:_STEM_CHARS] for term in terms}


def _echoed(terms: Terms, stems: set[str]) -> Terms:
    """The terms that are repeated, if only in part ("adv" for "advantage")."""
    return frozenset(t for t in terms if t[:_STEM_CHARS] in stems or (t[6:] and t[:3] in stems))
