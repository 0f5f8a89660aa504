"""Which earlier items a message means by "yes", "1 and 3", "the rest" or a few of their words."""

from agent_mem_daemon.extraction.findings import Finding
from agent_mem_daemon.extraction.prompt import numbers_in
from agent_mem_daemon.extraction.recorder import TRACKED_WORK, Recorder
from agent_mem_daemon.model.items import PENDING, Item


def is_open_work(item: Item) -> bool:
    return item.type in TRACKED_WORK and item.state.status == "open"


def is_open_task(item: Item) -> bool:
    return item.type in PENDING and item.state.status == "open"


class References:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        earlier = [item for item in recorder.recent if item.state.seq < recorder.event.seq]
        # Another session may be running beside this one.
        own = [item for item in earlier if item.session_id == recorder.event.session_id]
        latest = max((item.state.seq for item in own or earlier), default=0)
        self.last_turn = [item for item in earlier if item.state.seq == latest]

    def earlier_work(self, found: Finding) -> list[Item]:
        related = self._recorder.related(found.terms, TRACKED_WORK)
        return [item for item in related if not self._recorder.is_new(item)]

    def meant(self, found: Finding) -> Item | None:
        """The open item that the sentence is about."""
        recorder = self._recorder
        items = [
            item
            for item in self.earlier_work(found)
            if recorder.alike(item.terms, found.terms) or self._is_mentioned(item, found)
        ]
        return recorder.closest(found.terms, items)

    def _is_mentioned(self, item: Item, found: Finding) -> bool:
        recorder = self._recorder
        if item.basis == "stated" or not recorder.is_recent(item):
            return False
        common = recorder.shared(item.terms, found.terms)
        return common >= (0.7 if len(found.terms) <= 4 else 1 if len(found.terms) <= 10 else 2)

    def numbered(self, found: Finding) -> list[Item]:
        """Entries of the latest numbered list, or else of the work that the last turn left."""
        wanted = {str(number) for number in numbers_in(found.sentence)}
        for items in (self.last_turn, self._recorder.recent):
            listed = [
                item
                for item in items
                if item.memo.isdigit() and item.type in (*TRACKED_WORK, "offer")
            ]
            if listed:
                source = listed[-1].span
                entries = {
                    item.memo: item
                    for item in listed
                    if (item.span.source_id, item.span.part) == (source.source_id, source.part)
                }
                return [item for number, item in entries.items() if number in wanted]
            if unnumbered := list(filter(is_open_work, items)):
                return [item for place, item in enumerate(unnumbered, 1) if str(place) in wanted]
        return []
