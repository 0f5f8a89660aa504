"""The readers' contract, for the hosts that were not run: on files written from descriptions."""

from datetime import timedelta
from pathlib import Path

import pytest

from agent_mem_daemon.store.tables import turns
from hosts.test_recordings import CONTRACT
from rig.scenes import story
from rig.scenes.story import FIX, PROMPT, REMARK, REPLY, TEST
from support import antigravity as agy
from support import cursor
from support.in_process import Memory

RED, GREEN = "Ran 1 test in 0.1s\n\nFAILED (failures=1)", "Ran 1 test in 0.1s\n\nOK"
CHILD = "5c1d2e3f-0a1b-4c2d-8e3f-4a5b6c7d8e9f"


def cursor_files(scene, home):
    """Each chat as the CLI writes it: a transcript, and a database with the results."""

    def chat(records, *results, **options):
        return [
            cursor.write_transcript(home, home, records),
            cursor.write_cli_database(home, home, records, results, **options),
        ]

    def running(command, text=""):
        return cursor.reply(text, cursor.shell(command))

    asked, replied = cursor.prompt(PROMPT, cursor.EARLIER), cursor.reply(REPLY)
    failed, passed = f"Exit code: 1\n\n{RED}", f"Exit code: 0\n\n{GREEN}"
    match scene:
        case "typed":
            runs = [running(TEST, REMARK), running(FIX), running(TEST)]
            return chat([asked, *runs, replied], failed, "Exit code: 0", passed)
        case "headless":
            return chat([asked, replied])
        case "plan":
            plan = cursor.tool("CreatePlan", {"plan": story.PLAN})
            return chat([asked, cursor.reply("", plan), cursor.ended()], "")
        case "background":
            return chat([asked, running(story.SLOW_TEST), replied], "Running in the background.")
        case "timeout":
            return chat([asked, running(story.HANGING_TEST), replied], GREEN)
        case "limit":
            return chat([asked, cursor.reply(REMARK), cursor.ended("You've hit your usage limit")])
        case "interruption":
            aborted = cursor.ended("User aborted request")
            return chat([asked, running(story.HANGING_TEST), aborted], GREEN)
        case "sub-agent":
            own = [cursor.prompt(story.BRIEF), running(TEST), cursor.reply(story.REPORT)]
            cursor.write_cli_database(home, home, own, [failed], chat=CHILD)
            child = cursor.write_transcript(home, home, own, name=f"subagents/{CHILD}.jsonl")
            return [*chat([asked, replied]), child]
        case "compaction":
            again = cursor.prompt(story.SECOND_PROMPT, cursor.EARLIER + timedelta(minutes=1))
            records = [asked, replied, again, cursor.reply(story.SECOND_REPLY)]
            return chat(records, compacted=3, summary=story.SUMMARY)


def antigravity_files(scene, home):
    def chat(*steps, session=agy.SESSION):
        listed = agy.reply("", agy.run("ls", Cwd=str(home)))  # It tells the folder.
        steps = [steps[0], listed, agy.result(), *steps[1:]] if scene != "typed" else steps
        return [agy.write_transcript(home, agy.numbered(steps), session)]

    def running(command, text=""):
        return agy.reply(text, agy.run(command, Cwd=str(home)))

    asked, replied = agy.prompt(PROMPT), agy.reply(REPLY)
    started = agy.result("Running with task id: 1/task-4", status="RUNNING")
    match scene:
        case "typed":
            mended = [running(FIX), agy.exited(0), running(TEST), agy.exited(0, GREEN)]
            return chat(asked, running(TEST, REMARK), agy.exited(1, RED), *mended, replied)
        case "headless":
            return chat(asked, replied)
        case "plan":
            file = home / ".gemini/antigravity-cli/brain" / agy.SESSION / "implementation_plan.md"
            plan = agy.tool("write_to_file", TargetFile=str(file), CodeContent=story.PLAN)
            return chat(asked, agy.reply("", plan), agy.result())
        case "background":
            done = agy.system("SYSTEM_MESSAGE", f"1/task-4 exited with code 1.\nOutput:\n{RED}")
            return chat(asked, running(story.SLOW_TEST), started, replied, done)
        case "timeout":
            return chat(asked, running(story.HANGING_TEST), started, replied)
        case "limit":
            spent = agy.system("ERROR_MESSAGE", error="RESOURCE_EXHAUSTED (code 429)")
            return chat(asked, agy.reply(REMARK), spent)
        case "interruption":
            return chat(asked, running(story.HANGING_TEST))
        case "sub-agent":
            brief = f"[Message] timestamp=now sender={agy.SESSION} content={story.BRIEF}"
            own = [agy.system("SYSTEM_MESSAGE", brief), running(TEST), agy.exited(1, RED)]
            return chat(asked, replied) + chat(*own, session=CHILD)
        case "compaction":
            summary = agy.system("CHECKPOINT", f"{{{{ CHECKPOINT 1 }}}}\n{story.SUMMARY}")
            second = agy.prompt(story.SECOND_PROMPT), agy.reply(story.SECOND_REPLY)
            return chat(asked, replied, summary, *second)


WRITERS = {"cursor": cursor_files, "antigravity": antigravity_files}
NOT_READ = ("question", "user's command", "fork", "rewind")
UNWRITTEN = {"cursor": ("headless", "background"), "antigravity": ("headless", "interruption")}


@pytest.mark.parametrize("host", WRITERS)
@pytest.mark.parametrize("scene", [scene for scene in CONTRACT if scene not in NOT_READ])
def test_the_reader_knows_what_is_described(host, scene, tmp_path, monkeypatch):
    monkeypatch.setenv("CURSOR_DATA_DIR", str(tmp_path / ".cursor"))
    monkeypatch.setenv("CURSOR_CONFIG_DIR", str(tmp_path / ".cursor"))
    with Memory.new() as memory:
        for path in WRITERS[host](scene, tmp_path):
            memory.import_file(path)
        found = memory.with_store(lambda store: [each.turn for each in turns.select(store, "1")])
    options = {"is_written": False} if scene in UNWRITTEN[host] else {}
    CONTRACT[scene](sorted(found, key=lambda turn: turn.started_at), **options)


@pytest.mark.parametrize("host", WRITERS)
def test_the_docs_have_its_row(host):
    cells = (
        "not read"
        if scene in NOT_READ
        else "unwritten"
        if scene in UNWRITTEN[host]
        else "described"
        for scene in CONTRACT
    )
    page = (Path(__file__).parents[2] / "docs" / "hosts.md").read_text("utf-8")
    assert f"| `{host}` | {' | '.join(cells)} |\n" in page
