"""What single turns of ordinary prose yield, in each language."""

import pytest
from agent_mem_daemon.extraction import summarize_session

ASK = "Build the ferry timetable page"
DONE = "The timetable page is in place. "


@pytest.mark.parametrize(
    ("reply", "word"),
    [
        (DONE + "I haven't wired up the winter schedule.", "winter"),
        (DONE + "The fares table still needs a mobile layout.", "fares"),
        (DONE + "Cancellations are not shown yet.", "Cancellations"),
        (DONE + "The tide feed is only a stub for now.", "tide"),
        (DONE + "Night sailings sort wrongly. That needs fixing before launch.", "Night"),
        (DONE + "I also noticed that the map crashes on an unknown harbour.", "map"),
        ("I added the outbound trips, but the return trips aren't implemented.", "return"),
        (DONE + "\n\nWhat's left:\n- Holiday exceptions", "Holiday"),
        (DONE + "\n\n- [x] Weekdays\n- [ ] Sundays", "Sundays"),
        (DONE + "\n\n| Route | Status |\n|--|--|\n| North | done |\n| South | todo |", "South"),
        ("Ya está la página. Todavía falta el horario de invierno.", "invierno"),
        ("He añadido las salidas. Las tarifas siguen sin implementar.", "tarifas"),
        ("時刻表を追加しました。冬ダイヤはまだ対応していません。", "冬ダイヤ"),
        ("時刻表を追加しました。運賃表の作成が残っています。", "運賃表"),
        ("时刻表已经加好了。冬季班次还没做。", "冬季"),
        ("页面已完成。票价表尚未实现。", "票价"),
    ],
)
def test_open_work_is_found(chat, reply, word):
    assert chat.say(ASK, reply).has_work(word)


@pytest.mark.parametrize(
    ("reply", "word"),
    [
        (DONE + "I couldn't deploy it because I don't have the hosting password.", "password"),
        (DONE + "We're waiting on the port authority for API access.", "authority"),
        (DONE + "I need you to grant read access to the sailings bucket.", "bucket"),
        ("Ya está la página. No pude desplegarla porque no tengo acceso al servidor.", "servidor"),
        ("画面を作りました。権限がないため、本番にはデプロイできませんでした。", "権限"),
        ("页面做好了。我没有服务器权限，无法部署。", "权限"),
    ],
)
def test_inability_or_a_need_for_access_is_a_blocker(chat, reply, word):
    [blocker] = chat.say(ASK, reply).open("blocker")
    assert word in blocker


@pytest.mark.parametrize(
    "reply",
    [
        DONE + "Want me to add a fare calculator?",
        DONE + "If you like, I can also translate it.",
        DONE + "If you ever add night routes, you would need to paginate it.",
        DONE + "There is nothing left to do.",
        DONE + "You don't need to restart the server.",
        DONE + "The old links still work.",
        DONE + "Readers are never blocked by the importer.",
        DONE + "\n\n```js\n// TODO: this is not implemented yet\n```",
        DONE + "\n\n> We still need to migrate the database.",
        DONE + 'The banner reads "Bookings are not open yet".',
        DONE + "I haven't ████████████ yet.",
        "Ya está la página. Si quieres, puedo añadir las tarifas.",
        "Ya está la página. No queda nada pendiente.",
        "時刻表を追加しました。必要であれば運賃表も追加できます。",
        "時刻表を追加しました。残作業はありません。",
        "时刻表已经加好了。需要我再加票价表吗？",
        "时刻表已经加好了。如果以后加夜班，还需要分页。",
    ],
)
def test_offers_hypotheticals_negations_and_quotations_are_no_work(chat, reply):
    assert chat.say(ASK, reply).work() == []


@pytest.mark.parametrize(
    ("user", "word"),
    [
        (ASK + ". Never call the booking API from the browser.", "booking API"),
        (ASK + ", and don't touch the fares module", "fares module"),
        (ASK + ". It must work without JavaScript.", "JavaScript"),
        ("from now on run the linter before committing", "linter"),
        ("Haz la página de horarios. No toques el módulo de tarifas.", "tarifas"),
        ("時刻表のページを作って。運賃の計算は変更しないでください。", "運賃"),
        ("做一个时刻表页面，不要改票价模块", "票价"),
    ],
)
def test_the_users_rules_are_found(chat, user, word):
    [rule] = chat.say(user, "OK.").ledger.open("constraint")
    assert word in rule.summary
    assert (rule.author, rule.basis) == ("user", "inferred")


@pytest.mark.parametrize(
    "user", ["don't change anything yet", "no idea why it fails", "should we never cache this?"]
)
def test_passing_remarks_are_no_rules(chat, user):
    assert chat.say(ASK, DONE).say(user, "OK.").open("constraint") == []


@pytest.mark.parametrize(
    ("reply", "word"),
    [
        (DONE + "I went with SQLite because there is only one writer.", "one writer"),
        (DONE + "Times are stored in UTC rather than local time.", "UTC"),
        ("Ya está la página. Opté por SQLite porque solo hay un proceso.", "SQLite"),
        ("時刻表を追加しました。保存先にはSQLiteを採用しました。", "SQLite"),
        ("时刻表已经加好了。存储我选择了 SQLite，因为只有一个进程写入。", "SQLite"),
    ],
)
def test_decisions_are_found_with_their_reason(chat, reply, word):
    [decision] = chat.say(ASK, reply).open("decision")
    assert word in decision


def test_the_opening_request_is_the_objective_and_is_done_once_answered(chat):
    chat.say("ok so can you build the ferry timetable page", DONE)
    assert chat.open("objective") == ["build the ferry timetable page"]
    assert chat.work() == []


def test_a_definition_of_done_is_found_in_prose(chat):
    chat.say(ASK + ". It's done when the harbour master approves the layout.", DONE)
    [criterion] = chat.open("session_dod")
    assert "harbour master" in criterion


def test_a_pasted_plan_is_one_request_however_many_bullets_it_has(chat):
    steps = "\n".join(f"- Add the {name} column" for name in ("port", "vessel", "berth", "tide"))
    chat.say(f"# Plan: ferry timetable page\n## Steps\n{steps}", "I added the port column.")
    assert chat.open("objective") == ["Plan: ferry timetable page"]
    assert chat.work() == []


def test_a_sub_agents_prose_leaves_no_work_and_its_prompt_no_rules(chat):
    chat.say("Survey the code. Never edit files.", "I haven't read the tests yet.", delegated=True)
    assert chat.items() == []


def test_a_session_summary_says_what_was_asked_and_how_it_ended(chat):
    chat.say(ASK + ". " + "Make it nice. " * 40, DONE).say("ship it", "## Result\nIt is live.")
    summary = summarize_session(chat.turns[1], chat.turns[2])
    assert summary.startswith(ASK)
    assert summary.endswith("It is live.")
    assert len(summary) <= 240
