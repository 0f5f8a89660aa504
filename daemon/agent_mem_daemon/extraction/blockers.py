"""When a blocker is gone: the user brings news or the agent says so, and work goes on."""

from agent_mem_daemon.extraction.findings import Finding
from agent_mem_daemon.extraction.prompt import Prompt
from agent_mem_daemon.extraction.recorder import Recorder
from agent_mem_daemon.extraction.reply import Reply
from agent_mem_daemon.model.items import Item


def cleared_blockers(recorder: Recorder, prompt: Prompt, reply: Reply, worked: bool) -> list[Item]:
    news, cleared = _news(prompt, reply), reply.of("cleared")
    if not reply.statements or not (cleared or (news and worked)):
        return []
    signs = frozenset().union(*(each.terms for each in news + cleared))
    nearby = dict.fromkeys(recorder.recent + recorder.related(signs, ("blocker",)))
    blockers = [
        item
        for item in nearby
        if item.type == "blocker" and item.state.status == "open" and not recorder.is_new(item)
    ]

    def is_cleared(item: Item) -> bool:
        if item.basis == "stated" or not recorder.is_recent(item):
            return worked and recorder.share(item.terms, signs) >= 0.5
        if len(blockers) == 1 and news and _can_only_mean(recorder, item, news[0], prompt, reply):
            return True
        named, echoed = recorder.shared(item.terms, signs), recorder.shared(item.terms, reply.told)
        return (named >= 0.7 and named + echoed >= 1.3) or (bool(news) and echoed >= 2)

    return list(filter(is_cleared, blockers))


def _news(prompt: Prompt, reply: Reply) -> list[Finding]:
    """What the user reports: "added the key", or any plain remark that results answer."""
    given = prompt.of("provision", "confirmation")
    if given := [each for each in given if not each.sentence.has("chasing")]:
        return given
    if prompt.of("request", "question") or not reply.results or reply.of("completion_claim"):
        return []
    if any(each.has("chasing", "reversal", "objection") for each in prompt.sentences):
        return []
    return prompt.of("remark")


def _can_only_mean(
    recorder: Recorder, blocker: Item, news: Finding, prompt: Prompt, reply: Reply
) -> bool:
    """Whether "try again" or "she added us" is about the one open blocker."""
    if reply.of("cleared"):
        return True
    if reply.of("blocker"):
        return False
    if recorder.event.seq - blocker.state.seq == 1 and not prompt.of("request"):
        return True
    most_terms = 2 if news.terms.isdisjoint(blocker.terms) else 4
    return news.kind == "provision" and len(news.terms) <= most_terms
