"""Clues only save time: they never rule out a pattern that matches."""

import re

import pytest
from agent_mem_daemon.extraction.clues import Clues
from hypothesis import given
from hypothesis import strategies as st

PATTERNS = [
    r"^(?:(?:ok|so)\W+){0,3}(?:what|when (?:do|did))",
    r"no (?:\w+ )?(?:changes?|data loss)",
    r"un(?:\w{3,5}ed|able)|lacks?",
    r"standardi[sz]ed on[^.]{1,5}, so",
    r"(?<!not )been(?= done)\W*\w+",
    r"to-? ?dos?\W*$",
    r"(a|b)+c*\.d\b ?e",
]


@pytest.mark.parametrize("pattern", PATTERNS)
@given(data=st.data())
def test_a_matching_text_shows_every_clue(pattern, data):
    clues = Clues()
    _, needed = clues.needed_by(pattern)
    whole_words = re.compile(rf"\b(?:{pattern})(?!\w)")
    text = data.draw(st.from_regex(pattern, alphabet=st.characters(codec="ascii")))
    if whole_words.search(text):
        assert clues.shown_by(text) & needed == needed


def test_a_text_without_the_words_is_ruled_out():
    clues = Clues()
    telling, _ = clues.needed_by(r"no (?:\w+ )?(?:changes?|data loss)")
    assert clues.shown_by("there were no other changes.") & telling
    assert not clues.shown_by("no tests were run") & telling
