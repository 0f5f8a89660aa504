"""The checkpoint: the calling model says what it understood, in one transaction."""

from collections.abc import Iterator

import msgspec

from agent_mem_daemon.capture.cleaning import clean_text
from agent_mem_daemon.derivation.text.wording import wording_key
from agent_mem_daemon.model.acts import Act, AnyBody, Mark, Note
from agent_mem_daemon.model.items import Item, Span, clip
from agent_mem_daemon.operations import checkouts
from agent_mem_daemon.operations.acting import calling_turn, record_act, why_not_kept
from agent_mem_daemon.operations.call import Call, Caller, Json
from agent_mem_daemon.operations.handoff.work import CompletionCheck
from agent_mem_daemon.operations.ids import owner_of, shown_item
from agent_mem_daemon.operations.scope import view_of
from agent_mem_daemon.operations.service import Service
from agent_mem_daemon.operations.table import operation
from agent_mem_daemon.store.tables import acts, anchors, items
from agent_mem_daemon.views.handoff.summary import latest_summary
from agent_mem_daemon.views.typed_words import find_typed
from agent_mem_protocol import arguments as tool
from agent_mem_protocol.errors import Refusal


class Checkpointed(CompletionCheck, kw_only=True):
    act_id: int | None  # What `undo` takes. Null if there was nothing new.
    ids: list[int]  # All the ids in the keys below.
    summary_id: int | None
    open_ids: list[int]
    decision_ids: list[int]
    rule_ids: list[int]
    note_ids: list[int]  # Rules kept as notes, as the user was not found to have typed them.
    not_kept: str | None  # Why its text was not stored, as in a pause.


@operation()
async def mem_checkpoint(
    service: Service, caller: Caller, arguments: tool.Checkpoint, request_key: str | None
) -> Checkpointed:
    def record(call: Call) -> Json:
        return _Checkpoint(call, arguments.project_key).record(arguments)

    made = await service.transact_once(caller, record, request_key)
    check = await service.call(
        "mem_completion_check", {"project_key": arguments.project_key}, caller
    )
    return msgspec.convert(made | check, Checkpointed)


class _Checkpoint:
    def __init__(self, call: Call, project_key: str | None) -> None:
        self._call = call
        self._project = call.project(project_key, to_write=True, may_create=True)
        self._view, self._checkout = view_of(call, self._project), checkouts.of(call, self._project)
        self._at = acts.next_time(call.store, self._project.id)
        self._acts: list[Act] = []
        self._stated: dict[tuple[str, str], int] = {}

    def record(self, given: tool.Checkpoint) -> Json:
        self._check_ids(given)
        if reason := why_not_kept(self._call, calling_turn(self._call, self._project)):
            given = tool.Checkpoint(done=given.done, dropped=given.dropped)
        settled = {*given.done, *given.dropped}
        for kind in ("pending_item", "decision", "constraint"):
            for item in self._view.items("open", kind):
                if item.id not in settled and self._is_stated_here(item):
                    self._stated[kind, wording_key(clip(item.summary))] = item.id
        if given.done:
            self._act(Mark(ids=list(dict.fromkeys(given.done)), status="done"))
        if given.dropped:
            self._act(Mark(ids=list(dict.fromkeys(given.dropped)), status="dropped"))
        quoted = {text: self._typed(text) for text in _cleaned(given.rules)}
        unquoted = [text for text, span in quoted.items() if not span]
        lists = {
            "open_ids": self._state("pending_item", given.open),
            "decision_ids": self._state("decision", given.decisions),
            "rule_ids": [*map(self._rule, dict.fromkeys(filter(None, quoted.values())))],
            "note_ids": self._state("constraint", unquoted),
        }
        summary_id = self._summarise(clean_text(given.summary))
        return {
            "act_id": self._acts[0].id if self._acts else None,
            "ids": [*filter(None, [summary_id]), *(n for ids in lists.values() for n in ids)],
            "summary_id": summary_id,
            "not_kept": reason,
            **lists,
        }

    def _check_ids(self, given: tool.Checkpoint) -> None:
        for item_id in (*given.done, *given.dropped):
            if owner_of(self._call, item_id, to_write=True).id != self._project.id:
                raise Refusal(f"#{item_id} is not in {self._project.key}; nothing was recorded")
            shown_item(self._call, item_id)
        if both := set(given.done) & set(given.dropped):
            raise Refusal(f"#{min(both)} is both done and dropped; nothing was recorded")

    def _is_stated_here(self, item: Item) -> bool:
        """Whether the item makes stating it again needless. Guesses and plan steps do not."""
        is_here = self._checkout.includes_work_of(item.branch, item.created_at)
        return is_here and item.basis in ("stated", "labelled")

    def _act(self, body: AnyBody) -> int:
        act = record_act(self._call, self._project, body, at=self._at, rank=len(self._acts))
        self._acts.append(act)
        return act.id

    def _state(self, kind: str, texts: list[str]) -> list[int]:
        ids = []
        for text in _cleaned(texts):
            if (key := (kind, wording_key(clip(text)))) not in self._stated:
                self._stated[key] = self._act(Note(text=text, type=kind))
            ids.append(self._stated[key])
        return list(dict.fromkeys(ids))

    def _summarise(self, text: str) -> int | None:
        earlier = latest_summary(self._view, self._checkout)
        if not text:
            return None
        if earlier and earlier.text == text and not self._has_turns_after(earlier.at):
            return earlier.id
        replaced = earlier.id if earlier else None
        return self._act(Note(text=text, type="session_summary", supersedes=replaced))

    def _has_turns_after(self, at: int) -> bool:
        return (self._view.newest_turn_at or 0) > at

    def _typed(self, quote: str) -> Span | None:
        """The span of the sentences in which the user typed the quote and meant it to last."""
        typed = find_typed(self._call.store, self._project.id, quote)
        return next((each.span for each in typed if each.statement.may_last), None)

    def _rule(self, span: Span) -> int:
        """The id of the rule at this span. A known rule keeps its status, even if lifted."""
        store = self._call.store
        for item in items.of_source(store, span.source_id):
            if item.type == "constraint" and item.span.overlaps(span):
                return item.id
        rule_id = anchors.add(store, span, "constraint")
        self._act(Mark(ids=[rule_id], status="open", is_quote=True))
        return rule_id


def _cleaned(texts: list[str]) -> Iterator[str]:
    return filter(None, map(clean_text, texts))
