"""What must hold for any text: valid spans, determinism and linear work."""

import os
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_mem_daemon.derivation.text import cue_tables
from agent_mem_daemon.model.items import SUMMARY_CHARS

FRAGMENTS = [
    *("Pending: ", "Done: ", "Goal: ", "Decision: ", "Remaining:", "未対応：", "The page says:"),
    *("I haven't added the map yet", "never touch the fares", "Want me to add it?", "yes", "1"),
    *("add a filter", "still broken", "skip it", "continue", "I chose Redis", "All done", "that"),
    *("地図はまだです。", "还没做", "todavía falta el mapa", "I can't log in", "████", "😀"),
    *("\n", "\n\n", "\n- ", "\n1. ", " 2. ", "\n## ", "\n> ", "\n```\n", "\n- [ ] ", "\n| a | "),
    *(" ", ". ", ", but ", ", and ", "; ", ":", "**", "`", '"', "İ", "\t", "\x00"),
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=30).map("".join)
conversations = st.lists(st.tuples(texts, texts), min_size=1, max_size=6)


def outcome(chat):
    return [(item.type, item.summary, item.state.status) for item in chat.items()]


@given(turns=conversations)
def test_spans_and_summaries_are_valid(new_chat, turns):
    chat = new_chat()
    for user, reply in turns:
        chat.say(user, reply)
    for change in chat.ledger.changes:
        for span in filter(None, (change.item.span, change.evidence)):
            assert 0 <= span.start <= span.end <= len(chat.turns[span.source_id].text(span.part))
    for item in chat.items():
        assert item.rule != "fault" and item.summary
        assert len(item.summary) <= SUMMARY_CHARS or item.type in ("constraint", "quote")
        assert "█" not in item.summary or item.rule == "cut_off"
        assert not any(character.isspace() for term in item.terms for character in term)
    assert len(chat.open("objective")) <= 1


@given(turns=conversations)
def test_crlf_gives_the_same_items_as_lf(new_chat, turns):
    unix, windows = new_chat(), new_chat()
    for turn in turns:
        unix.say(*turn)
        windows.say(*(text.replace("\n", "\r\n") for text in turn))
    assert outcome(windows) == outcome(unix)


def test_the_hash_seed_changes_nothing():
    program = (
        "import random; from conftest import Chat; from test_properties import FRAGMENTS\n"
        "chat, pick = Chat(), random.Random(1).choices\n"
        "for _ in range(200): chat.say(*(''.join(pick(FRAGMENTS, k=20)) for _ in 'ab'))\n"
        "print(ascii([(x.item.summary, x.rule, x.after) for x in chat.ledger.changes]))"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program],
            cwd=Path(__file__).parent,
            env={**os.environ, "PYTHONHASHSEED": seed},
        )
        for seed in ("1", "2")
    )
    assert first == second and b"label" in first


def calls_made(action):
    calls = 0

    def count(_frame, event, _argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    sys.setprofile(count)
    try:
        action()
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize(
    "unit",
    [
        "Pending: task {}\n",
        "Done: task {}; ",
        "- [ ] migrate table {}\n",
        "{}. add a filter\n",
        "I haven't fixed case {} yet, but it is next. ",
        "Never touch file {}.\n\n",
        "残り{}件は未対応です。",
    ],
)
def test_work_grows_no_faster_than_the_text(new_chat, unit):
    def work(repeats):
        text = "".join(unit.format(number) for number in range(repeats))
        return calls_made(lambda: new_chat().say(text, text).say("finish the rest", text))

    work(400)  # Cues are compiled, and words stemmed, at first use.
    assert work(400) < 4.6 * work(100)


def test_work_does_not_grow_with_history(chat):
    def work(turns):
        for _ in range(turns):
            number = chat.ledger.event.seq
            chat.say(f"add filter f{number}", f"Added. The f{number} export is not done yet.")

    work(250)
    early = calls_made(lambda: work(10))
    work(750)
    assert calls_made(lambda: work(10)) < 1.2 * early


@pytest.mark.parametrize("cue", get_args(cue_tables.Cue))
def test_no_cue_is_found_in_an_empty_text(cue):
    assert not cue_tables.has("", cue)
