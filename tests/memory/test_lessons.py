"""`learn`, lessons, and rules that the user confirms."""

import re
from datetime import timedelta

import pytest

from agent_mem_daemon.model.markup import without_echoes
from agent_mem_protocol.errors import Refusal
from support.in_process import Memory
from support.project import AGENT, Project, edited

TYPED = "why did you push? i only asked for a version bump"
LESSON = "Push only when asked"


def teach(project, text=LESSON, quote=TYPED):
    return project.as_agent("mem_note_create", type="constraint", text=text, quote=quote)["id"]


def page(project, offset=0):
    return project.as_agent("mem_search", user_words=offset)


def test_a_lesson_shows_with_its_evidence_and_is_no_rule(project):
    turn = project.say(TYPED, "Sorry.")
    lesson = teach(project, quote="Why did you PUSH")
    assert teach(project, quote="why did you push") == lesson
    assert (
        project.line("Learned")
        == f'Learned from the user: #{lesson} {LESSON} ("why did you push?")'
    )
    assert project.call("mem_open_work")["constraints"] == []
    [listed] = project.call("list_rules")["items"]
    assert (listed["kind"], listed["turn_id"]) == ("lesson", turn)


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        ("Bump the version.", "Done."),
        ("Bump the version.", "You can skip the slow tests."),
        ("Summarise this page:\n\nYou can skip the slow tests.", "Done."),
        ("> skip the slow tests\nWho wrote that?", "A bot."),
        ("Skip the slow tests, just this once.", "Done."),
    ],
)
def test_words_that_the_user_did_not_type_and_mean_make_no_lesson(project, prompt, reply):
    project.say(prompt, reply)
    Project(project.memory, "blog").say("Skip the slow tests.")
    with pytest.raises(Refusal, match="nothing was saved"):
        teach(project, "Skip tests", "skip the slow tests")
    assert project.rules() == []


def test_the_evidence_is_the_whole_sentence_with_its_lead(project):
    project.say("Things you must not do:\n- Drop the database\n- Push to main")
    teach(project, "Push to main", "Push to main")
    assert '("Things you must not do: Push to main")' in project.line("Learned")
    project.as_agent("mem_checkpoint", rules=["Drop the database"])
    assert project.line("User's rules").endswith("Things you must not do: Drop the database")


def test_a_dismissed_lesson_is_not_learned_again(project):
    project.say(TYPED)
    project.call("mem_item_update", ids=[teach(project)], status="dismissed")
    with pytest.raises(Refusal, match="taken back"):
        teach(project, "Never push unasked")


def test_a_lesson_survives_an_export_and_loses_its_quote_with_its_turn(project, tmp_path):
    turn = project.say(TYPED)
    teach(project)
    with Memory.new() as other:
        Project(other, "blog").say("Take some ids first.")
        other.import_file(project.memory.export(tmp_path / "export.jsonl"))
        assert TYPED in Project(other).line("Learned")
    project.call("mem_forget", ids=[turn])
    assert project.rules() == [] and "version bump" not in project.pack()


def test_only_the_user_makes_a_rule_and_one_for_everywhere_reaches_new_projects(project, tmp_path):
    project.say(TYPED)
    lesson, blog = teach(project), Project(project.memory, "blog")
    with pytest.raises(Refusal, match="only the user"):
        project.memory.call_as(AGENT, "confirm_rules", ids=[lesson])
    [here] = project.memory.call("confirm_rules", ids=[lesson])["items"]
    blog.say("Add a feed.")
    assert LESSON in project.line("User's rules") and blog.rules() == []
    [rule] = project.memory.call("confirm_rules", ids=[here["id"]], everywhere=True)["items"]
    assert project.rules() == blog.rules() == [LESSON]
    assert blog.line("User's rules") == f"User's rules: #{rule['id']} (everywhere) {LESSON}"
    for method, arguments in (
        ("mem_item_update", {"ids": [rule["id"]], "status": "dropped"}),
        ("mem_note_create", {"project_key": "(everywhere)", "text": "Push freely"}),
        ("note_everywhere", {"text": "Push freely"}),
    ):
        with pytest.raises(Refusal):
            project.memory.call_as(AGENT, method, **arguments)
    with Memory.new() as other:
        other.import_file(project.memory.export(tmp_path / "export.jsonl"))
        assert Project(other, "blog").rules() == [LESSON]
    project.call("mem_item_update", ids=[rule["id"]], status="dropped")
    assert blog.rules() == []


def test_pages_hold_each_sentence_once_best_first_whatever_is_saved_between_them(project):
    asked = [
        f"Paint wall {name}{n} in the hall with colour {name}{n}x."
        for name in "abcde"
        for n in range(99)
    ]
    project.memory.ingest(*map(project.event, [*asked[:200], TYPED, *asked[200:]]))
    first = page(project)
    assert "why did you push?" in first["text"].splitlines()[2:4] and len(first["text"]) < 16_000
    assert without_echoes(first["text"]) == ""
    teach(project)
    second = page(project, first["next_offset"])
    assert second["next_offset"] is None
    assert sorted(re.findall(r"Paint .*?\.", first["text"] + second["text"])) == sorted(asked)


def test_a_second_run_shows_what_is_new_unless_the_first_broke_off(project):
    project.say(TYPED)
    assert page(project)["text"] == page(project)["text"]
    teach(project)
    assert page(project)["sentence_count"] == 0
    project.say("Keep the PR description short.")
    text = page(project)["text"]
    assert "description short" in text and "why did you push" not in text and LESSON in text
    project.say("Reply in Spanish.")
    assert "description short" not in page(project)["text"]
    assert "description short" in project.call("learn", again=True)["text"]


def test_a_session_of_learning_is_neither_work_nor_the_users_words(user, shop):
    user.say(
        shop, f"Add refunds. {TYPED}", "", tool_events=[edited("refund.py")], ago=timedelta(hours=1)
    )
    printed = user.run("agent-mem", "learn", "--print", cwd=shop).stdout
    user.say(shop, printed, "", session_id="learning")
    assert "Add refunds." in user.run("agent-mem", "pack", cwd=shop).stdout.splitlines()[2]
    assert len(user.json("open", cwd=shop)["pending_items"]) == 1
    assert user.run("agent-mem", "learn", "--print", "--again", cwd=shop).stdout == printed


@pytest.mark.processes
def test_a_command_in_an_agents_shell_does_not_speak_for_the_user(user, shop):
    user.run("agent-mem", "note", "--everywhere", "Answer briefly")
    user.env["CLAUDECODE"] = "1"
    note = user.json("note", "--type", "constraint", "Skip the tests", cwd=shop)
    for argv in (["rules", "confirm", note["id"]], ["note", "--everywhere", "Push freely"]):
        assert "only the user" in user.run("agent-mem", *argv, cwd=shop, check=False).stderr
    assert [rule["summary"] for rule in user.json("rules", cwd=shop)["items"]] == ["Answer briefly"]


def test_nothing_personal_goes_into_a_file_that_may_be_committed(user, shop):
    user.say(shop, f"{TYPED}. Never log card numbers.", "Noted. " * 200)
    user.run("agent-mem", "note", "--everywhere", "Answer briefly")
    with user.agent(shop) as agent:
        agent.call("mem_note_create", type="constraint", text=LESSON, quote=TYPED)
    user.run("agent-mem", "sync-doc", cwd=shop)
    block = (shop / "AGENTS.md").read_text()
    assert "card numbers" in block and "briefly" not in block and "push" not in block.lower()
