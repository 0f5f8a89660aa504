"""The contract of what a reader knows, held on recordings of the real hosts.

rig/scenes/ says what was done in each host, and rig/record.py makes the recordings.
"""

import re
from pathlib import Path

import pytest

from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_daemon.store.tables import turns
from readers import feeding
from rig import recordings
from rig.scenes import story
from rig.scenes.story import PROMPT, REMARK, REPLY, TEST
from support.in_process import Memory

FIRST = (PROMPT, REPLY)
SECOND, THIRD = (story.SECOND_PROMPT, story.SECOND_REPLY), (story.THIRD_PROMPT, story.THIRD_REPLY)


def talk(found):
    return [(turn.user, turn.reply) for turn in found]


def runs(*found):
    """Each run of a test: its command, and whether it passed, failed or has no result."""

    def outcome(command):
        by_code = {None: "no result", 0: "passed"}.get(command.exit_code, "failed")
        return command.results[0].outcome if command.results else by_code

    return [(c.command, outcome(c)) for t in found for c in t.commands if "unittest" in c.command]


def typed(found):
    [turn] = found
    assert (turn.user, turn.voice, turn.reply, turn.ending) == (PROMPT, "person", REPLY, "reply")
    assert turn.remarks[0].text == REMARK
    assert runs(turn) == [(TEST, "failed"), (TEST, "passed")]
    assert [command.exit_code for command in turn.commands] == [1, 0, 0]


def headless(found, is_written=True):
    [turn] = found
    assert (turn.user, turn.reply, turn.ending) == (*FIRST, "reply")
    assert turn.voice == ("script" if is_written else "person")


def question(found):
    [turn] = found
    assert turn.user == f"{PROMPT}\n\n> {story.QUESTIONS[0]}\n[Reduced]"
    assert (turn.reply, turn.ending) == (f"{story.QUESTIONS[1]} [Reduced] [Standard]", "question")


def plan(found, is_written=True):
    [turn] = found
    assert (turn.user, turn.proposal if is_written else turn.reply) == (PROMPT, story.PLAN)
    assert turn.ending == ("plan" if is_written else "reply")
    assert not turn.has_work


def background(found, is_written=True):
    [turn] = found
    assert (turn.user, turn.ending) == (PROMPT, "reply")
    assert runs(turn) == [(story.SLOW_TEST, "failed" if is_written else "no result")]


def timeout(found):
    assert talk(found) == [FIRST]
    assert runs(*found) == [(story.HANGING_TEST, "no result")]


def users_command(found, is_written=True):
    assert [(t.user, t.ending) for t in found] == [(PROMPT, "reply"), (SECOND[0], "reply")]
    assert runs(*found) == [(TEST, "failed"), (TEST, "passed")] * is_written


def limit(found, is_written=True):
    [turn] = found
    assert (turn.user, turn.reply, [each.text for each in turn.remarks]) == (PROMPT, "", [REMARK])
    assert turn.ending == ("limit" if is_written else "silence")


def interruption(found, is_written=True):
    [turn] = found
    assert (turn.user, turn.reply) == (PROMPT, "")
    assert turn.ending == ("interrupted" if is_written else "silence")
    assert runs(turn) == [(story.HANGING_TEST, "no result")]


def sub_agent(found):
    assert talk(turn for turn in found if not turn.delegated) == [FIRST]
    assert not any(story.BRIEF in turn.user for turn in found)
    assert len({turn.session for turn in found}) == 1
    assert runs(*found) == [(TEST, "failed")]


def compaction(found):
    assert talk(found) == [FIRST, SECOND]
    assert story.SUMMARY in found[0].summary


def fork(found):
    """With a second terminal, each goes on from the first turn, and then the first once more."""
    assert talk(found) in ([FIRST, SECOND], [FIRST, SECOND, THIRD, ("Thanks.", "Bye.")])


def rewind(found, is_written=True):
    assert talk(found) == ([FIRST, THIRD] if is_written else [FIRST, SECOND, THIRD])


# In the order of the table's columns. `is_written` is false for a scene that is `Unwritten`.
CONTRACT = {
    "typed": typed,
    "headless": headless,
    "question": question,
    "plan": plan,
    "background": background,
    "timeout": timeout,
    "user's command": users_command,
    "limit": limit,
    "interruption": interruption,
    "sub-agent": sub_agent,
    "compaction": compaction,
    "fork": fork,
    "rewind": rewind,
}
SCENES = {host: recordings.scenes_of(host).SCENES for host in recordings.hosts_with_scenes()}
RECORDED = [
    (host, scene)
    for host, scenes in SCENES.items()
    for scene, moves in scenes.items()
    if isinstance(moves, list)
]


def stored_turns(host, files, home):
    """What an import of these files stores, once it is shown that following them gives the same."""
    paths = [path for path in recordings.place(files, home) if HOSTS[host].is_transcript(str(path))]
    for path in paths:
        if path.suffix == ".jsonl":
            assert not feeding.read(host, path.read_bytes().splitlines(), path).skipped
    with Memory.new() as memory:
        for path in paths:
            memory.import_file(path)
        found = memory.with_store(lambda store: [each.turn for each in turns.select(store, "1")])
    assert {(turn.runtime, turn.cwd) for turn in found} == {(host, f"{recordings.HOME}/code/shop")}
    return sorted(found, key=lambda turn: turn.started_at)


@pytest.mark.parametrize(("host", "scene"), RECORDED)
def test_the_reader_knows_what_happened(host, scene, tmp_path):
    found = stored_turns(host, recordings.load(host, scene), tmp_path)
    options = {"is_written": False} if isinstance(SCENES[host][scene], story.Unwritten) else {}
    CONTRACT[scene.partition(",")[0]](found, **options)


def test_the_table_in_the_docs_is_the_contract():
    def cell(scene):
        is_unwritten = isinstance(scene, story.Unwritten)
        return "unwritten" if is_unwritten else "yes" if isinstance(scene, list) else scene

    rows = [["Host", *map(str.capitalize, CONTRACT)], ["---"] * (len(CONTRACT) + 1)]
    rows += [[f"`{host}`", *(cell(SCENES[host][name]) for name in CONTRACT)] for host in SCENES]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    page = (Path(__file__).parents[2] / "docs" / "hosts.md").read_text("utf-8")
    assert f"\n\n{table}\n" in page, f"docs/hosts.md should have:\n{table}"


def test_each_recording_has_a_scene_and_is_small_and_names_no_real_folder():
    files = set(recordings.RECORDINGS.glob("*/*"))
    assert files == {recordings.path_of(*each) for each in RECORDED}
    for path in files:
        text = path.read_text("utf-8")
        assert len(text) < 60_000, path
        assert not re.search(r"""["' :]/(tmp|root/\.|Users|home/(?!dev\b))|tmp-am-""", text), path
