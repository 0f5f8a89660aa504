"""Writing a note that the very next search must find."""

from itertools import count

from report import median_time, time_ratio
from timing import interleave, seconds, summarise, timed

FLAT = 1.5  # What ten times the history may cost and still count as flat.


def note_text(marker):
    return f"The staging gateway rejects batch {marker} unless the tenant header is lower case."


def measure(bench):
    markers = (f"lot{number}x" for number in count())
    with_search = []

    def write_ours(agent):
        marker = next(markers)
        writing, note = timed(agent.call, "mem_note_create", text=note_text(marker))
        searching, hits = timed(agent.call, "mem_search", query=marker)
        assert note["id"] in [hit["id"] for hit in hits["items"]], "a note was not searchable"
        if agent is small_agent:
            with_search.append(writing + searching)
        return writing

    def write_theirs():
        marker = next(markers)
        entity = {"name": marker, "entityType": "note", "observations": [note_text(marker)]}
        return seconds(peer.call, "create_entities", entities=[entity])

    with (
        bench.both_sizes() as ((history, _, small_agent), (_, _, large_agent)),
        bench.server_memory(history) as peer,
    ):
        contenders = {
            "small": lambda: write_ours(small_agent),
            "large": lambda: write_ours(large_agent),
            "peer": peer and write_theirs,
        }
        small, large, theirs = interleave(contenders, bench.scale.rounds).values()
    title = f"Note, {history.turns:,} turns"
    yield time_ratio(f"{title}: speed over server-memory", theirs, small, at_least=10)
    # This would show work put off from the write to the next read.
    yield median_time(f"{title}: with the search that finds it", summarise(with_search[1:]))
    yield time_ratio("Note: cost of ten times the history", large, small, at_most=FLAT)
