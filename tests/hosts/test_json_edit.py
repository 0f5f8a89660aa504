import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_mem_daemon.hosts.settings.json_edit import parse, update

KEYS = st.sampled_from(["a", "b", "c", "//", '"', "/*", "é"])
VALUES = st.recursive(
    st.none() | st.integers(2, 4) | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(KEYS, VALUES, max_size=4)
GAPS = st.sampled_from(["", " ", "\n  ", "\r\n\t", ' // "}, x\n', "/* ], */", "\n/* a\nb */\n"])
TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|\w+|\S')


@st.composite
def commented(draw):
    tokens = TOKEN.findall(json.dumps(draw(OBJECTS)))
    return "".join(draw(GAPS) + token for token in tokens) + draw(GAPS)


@given(commented(), OBJECTS)
def test_any_document_can_be_turned_into_any_other(text, wanted):
    assert parse(update(text, wanted)) == wanted


@given(commented())
def test_adding_and_removing_a_member_keeps_every_comment(text):
    original = parse(text)
    added = update(text, original | {"new": {"list": [2]}})
    removed = update(added, original)

    assert parse(removed) == original
    assert "".join(removed.split()) == "".join(text.split())


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("{}\n", '{\n  "new": [\n    1\n  ]\n}\n'),
        ('{"a":1.0}', '{"a":1.0, "new": [1]}'),
        ('{\n\t"a": 1 // why\n}', '{\n\t"a": 1, // why\n\t"new": [\n\t\t1\n\t]\n}'),
        ("{\n  // none yet\n}", '{\n  // none yet\n  "new": [\n    1\n  ]\n}'),
    ],
)
def test_additions_follow_the_layout_and_are_undone_exactly(before, after):
    assert update(before, parse(before) | {"new": [1]}) == after
    assert update(after, parse(before)) == before


def test_of_repeated_keys_the_last_is_changed_and_all_are_deleted():
    text = '{"a": 1, "a": 2, "b": 3}'
    assert update(text, {"a": 4, "b": 3}) == '{"a": 1, "a": 4, "b": 3}'
    assert update(text, {"b": 3}).count('"a"') == 0


@pytest.mark.parametrize("text", ['{"a": 1,,}', '{"a": 1} /* open', "{'a': 1}", '{"a": 1}{}'])
def test_what_the_hosts_reject_is_rejected(text):
    with pytest.raises(ValueError, match="line 1"):
        parse(text)
