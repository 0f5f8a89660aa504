"""Finding where names from forgotten text still occur, so that `forget` can report them."""

import re
from collections.abc import Collection, Iterable

from agent_mem_daemon import words
from agent_mem_daemon.store.connection import Store
from agent_mem_daemon.store.search import search_index
from agent_mem_daemon.store.tables import projects

# A capital inside a sentence, letters with digits, or katakana.
_NAME = re.compile(
    r"(?<=[\w,] )[A-ZÀ-Þ][^\W_]{3,}"
    r"|\b(?=[^\W_]{0,40}\d)(?=\d{0,40}[A-Za-z])[A-Za-z0-9]{6,40}\b|[ァ-ヶー]{4,}"
)
_MOST_TRIED, _MOST_LISTED = 200, 12
_MOST_PLACES = 20  # A name in more turns than this is common in the project, and not reported.


def with_names(text: str) -> list[str]:
    """The text's first few sentences that contain a name."""
    return list(filter(_NAME.search, re.split(r"[\n。]|[.!?] ", text)))[:_MOST_LISTED]


def names_left(
    store: Store, erased: Iterable[str], project_ids: Collection[int]
) -> dict[str, list[int]]:
    """Each remaining name with the ids of the turns and notes that hold it, rarest first."""
    names = {name.casefold(): name for text in erased for name in _NAME.findall(text)}
    found = {}
    for name in list(names.values())[:_MOST_TRIED]:
        terms = [search_index.any_of([term]) for term in words.content_terms(name, strict=True)]
        condition = search_index.both(terms)
        ids = search_index.anywhere(store, condition, _MOST_PLACES + 1) if terms else []
        owners = ((any_id, projects.holding(store, any_id)) for any_id in ids)
        within = [any_id for any_id, owner in owners if owner and owner.id in project_ids]
        if within and len(ids) <= _MOST_PLACES:
            found[name] = within
    return dict(sorted(found.items(), key=lambda entry: len(entry[1]))[:_MOST_LISTED])
