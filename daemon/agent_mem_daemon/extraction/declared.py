"""Labelled work and definitions of done. Only the same wording makes two of these one."""

from agent_mem_daemon.extraction.findings import Finding
from agent_mem_daemon.extraction.halves import settle
from agent_mem_daemon.extraction.recorder import TRACKED_WORK, Recorder
from agent_mem_daemon.extraction.terms import is_marker
from agent_mem_daemon.model.items import DOD, Author, Item


def track_declared_work(recorder: Recorder, findings: list[Finding], author: Author) -> None:
    for found in findings:
        if found.kind == "completed_item":
            _finish(recorder, found, author)
        elif found.kind in DOD or (found.kind in TRACKED_WORK and found.basis == "labelled"):
            _declare(recorder, found, author)


def _declare(recorder: Recorder, found: Finding, author: Author) -> None:
    if recorder.was_dismissed(found, TRACKED_WORK):
        return
    asked = author == "user" and found.kind == "pending_item"
    if same := recorder.twin(found, (found.kind,)):
        asked_in = recorder.event.id if asked else same.state.asked_in
        recorder.update(same, "restated", author, found.sentence, hint=None, asked_in=asked_in)
        return
    guessed = [
        item
        for item in recorder.related(found.terms, ("pending_item", "blocker"))
        if item.basis == "inferred"
        and found.kind not in DOD
        and recorder.alike(item.terms, found.terms)
    ]
    new = recorder.add(found.kind, found, author, asked=asked)
    if old := recorder.closest(found.terms, guessed):
        recorder.supersede(old, new, "restated")


def _finish(recorder: Recorder, found: Finding, author: Author) -> None:
    closed = False
    while same := recorder.twin(found, TRACKED_WORK):
        recorder.update(same, "label_done", author, found.sentence, status="done")
        closed = True
    if closed or recorder.twin(found, (*TRACKED_WORK, "completed_item"), "done", "dismissed"):
        return
    items = [
        item
        for item in recorder.related(found.terms, TRACKED_WORK)
        if _is_finished_by(recorder, item, found)
    ]
    if item := recorder.closest(found.terms, items):
        settle(recorder, item, "done", "label_done", author, found.sentence, found.terms)
    else:
        recorder.add("completed_item", found, author, status="done")


def _is_finished_by(recorder: Recorder, item: Item, found: Finding) -> bool:
    if item.basis == "inferred":
        return recorder.alike(item.terms, found.terms)
    # "Done: task 2" says nothing about "task 1": one must hold all the words of the other.
    terms = frozenset(term for term in item.terms if not is_marker(term))
    return terms != found.terms and (
        terms < found.terms or (found.terms < terms and recorder.share(terms, found.terms) >= 0.3)
    )
