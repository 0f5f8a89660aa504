"""The board, the rules page, briefs and quoted lines, in real Chromium."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from support.browser import EXECUTABLE

pytestmark = pytest.mark.skipif(not EXECUTABLE, reason="chromium is not on PATH")

SHOP = "/ui/projects/shop"
RED = {"type": "command", "command": "pytest", "exit_code": 1}
WISH = "reply to each review comment on the pull request"


def rows(page, label):
    return page.get_by_label(label, exact=True).locator("[data-row]")


def press_on(row, key):
    row.get_by_role("link").first.focus()
    row.page.keyboard.press(key)


def hold_next_post(page, pattern):
    held = []
    page.route(pattern, lambda route: held.append(route), times=1)
    return held


def test_the_board_agrees_with_each_projects_page(user, page):
    ago = timedelta(hours=2)
    user.say(user.project("asks"), "Add refunds", "Full or partial?", ago=ago)
    user.say(user.project("cut"), "Oil the gate", "", ago=ago)
    user.say(user.project("red"), "Test it", "Ran it.", ago=ago, tool_events=[RED])
    user.say(user.project("open"), "What is left?", "Pending: Rotate the keys.", ago=ago)
    user.say(user.project("done"), "Say hello", "Hello.", ago=ago)
    for group, key, on_board, heading in (
        ("Waiting for you", "asks", "asked a question", "Waiting"),
        ("Cut off", "cut", "mid-turn", "Unfinished"),
        ("Left with a failing check", "red", "pytest", "Replied, but not done"),
        ("Replied", "open", "not done: work is open", "Replied, but not done"),
        ("Replied", "done", "replied", "Finished"),
    ):
        page.goto("/ui")
        row = rows(page, group).filter(has=page.get_by_text(key, exact=True))
        expect(row).to_contain_text(on_board)
        row.get_by_role("link").first.click()
        expect(page.get_by_role("heading", level=1)).to_have_text(heading)


def test_a_wish_becomes_a_rule_and_then_holds_everywhere_in_one_key_each(user, shop, page):
    for number, lead in enumerate(("", "please ", "again, ")):
        user.say(shop, f"{lead}{WISH}", session_id=f"s{number}", ago=timedelta(days=3 - number))
    page.goto(f"{SHOP}/rules")
    wishes, rules = rows(page, "What you keep saying"), rows(page, "Your rules")
    expect(wishes).to_contain_text(["said in 3 sessions"])
    expect(wishes).to_contain_text([f"“please {WISH}”"])
    press_on(wishes, "c")
    expect(rules).to_contain_text([WISH])
    expect(wishes).to_have_count(0)
    press_on(rules, "a")
    expect(rules).to_contain_text(["everywhere"])
    press_on(rules, "e")
    page.keyboard.press("Control+a")
    page.keyboard.type("Answer every review comment\n")
    expect(rules.get_by_role("link").first).to_have_text("Answer every review comment")
    blog = user.project("blog")
    assert "(everywhere) Answer every review comment" in user.json("pack", cwd=blog)["text"]
    page.keyboard.type("uuu")
    expect(rules).to_have_count(0)
    expect(wishes).to_contain_text(["said in 3 sessions"])
    press_on(wishes, "m")
    expect(wishes).to_have_count(0)


def test_a_reworded_lesson_is_the_users_rule_and_keeps_its_quote(user, shop, page):
    user.say(shop, "why did you push? i only asked for a version bump")
    with user.agent(shop) as agent:
        lesson = {"type": "constraint", "text": "Push only when asked", "quote": "why did you push"}
        agent.call("mem_note_create", **lesson)
    page.goto(f"{SHOP}/rules")
    expect(rows(page, "Lessons")).to_contain_text(["why did you push?"])
    press_on(rows(page, "Lessons"), "e")
    page.keyboard.press("End")
    page.keyboard.type(" to\n")
    expect(rows(page, "Your rules")).to_contain_text(["Push only when asked to"])
    expect(rows(page, "Your rules")).to_contain_text(["why did you push?"])


def test_a_typed_task_shows_the_brief_that_an_agent_gets(user, shop, page):
    found = "The CSV export held every row in memory. Exports now stream in pages of 500."
    user.say(shop, "The CSV export crashes", found, ago=timedelta(days=9), session_id="old")
    user.say(shop, "Paint the fence", "Painted.", session_id="new")
    page.goto(SHOP)
    page.keyboard.type("bThe CSV export runs out of memory\n")
    expect(page.locator("#pack")).to_contain_text("Related:")
    with user.agent(shop) as agent:
        brief = agent.call("mem_context_pack", focus="The CSV export runs out of memory")["text"]
    assert page.locator("#pack").text_content() == brief
    page.locator("#pack").get_by_role("link", name="held every row").click()
    expect(page.get_by_label("The quoted sentence").locator("mark")).to_contain_text("every row")


def test_a_quoted_line_leads_to_its_sentence_which_can_be_dismissed_in_mid_turn(user, shop, page):
    began = user.say(shop, "Read the logs first. " * 60 + "\nThe cache is to blame. Fix it.", "")
    page.goto(SHOP)
    page.locator("#pack").get_by_role("link", name="The cache is to blame.").click()
    card = page.get_by_label("The quoted sentence")
    expect(card.locator("mark")).to_have_text("The cache is to blame.")
    expect(card.locator("mark")).to_be_in_viewport()
    card.get_by_role("button", name="Dismiss").click()
    expect(card).to_contain_text("packs leave it out")
    user.ingest(began | {"assistant_message": "Fixed."})
    page.goto(SHOP)
    for part in (page.locator("#pack"), page.get_by_label("Where work stopped")):
        expect(part).to_contain_text("Fix it.")
        expect(part).not_to_contain_text("to blame")


def test_a_prompt_is_shown_as_it_was_typed(user, shop, page):
    prompt = "Why is pkg/__init__.py not 2*3*4?\n# comment\n1) `x` <b>"
    user.say(shop, prompt)
    for url in (SHOP, f"{SHOP}/timeline", "/ui/turns/1"):
        page.goto(url)
        assert page.locator(".asked .text").text_content() == prompt


def test_a_long_decision_is_whole_in_the_box(user, shop, page):
    decision = (
        "Keep sessions in Postgres, " + "since that is backed up, " * 12 + "and not in Redis."
    )
    user.say(shop, "Which store?", f"Decision: {decision}")
    page.goto(SHOP)
    rows(page, "Decisions").get_by_role("link").click()
    expect(page.get_by_label("New wording")).to_have_value(decision)


def test_the_top_card_follows_marks_and_the_page_says_what_else_is_open(user, shop, page):
    steps = [{"step": "Rotate the keys", "status": "in_progress"}]
    user.say(shop, "Go", "Decision: Use Postgres.", tool_events=[{"type": "plan", "steps": steps}])
    page.goto(SHOP)
    card = page.get_by_label("Where work stopped")
    expect(card).to_contain_text("in progress Rotate the keys")
    press_on(rows(page, "Open work"), "d")
    expect(card).to_contain_text("completed Rotate the keys")
    expect(card.get_by_role("heading")).to_have_text("Finished")
    expect(page.locator("[data-key=open-items]")).to_contain_text("1 × decision")


def test_a_draft_outlives_a_change_of_budget_and_a_slow_save(user, shop, page):
    user.say(shop, "Hello")
    page.goto(SHOP)
    note = page.get_by_label("Note", exact=True)
    note.fill("Prices are in cents")
    page.get_by_role("link", name="micro").click()
    expect(page.get_by_role("link", name="micro")).to_have_attribute("aria-current", "true")
    held = hold_next_post(page, "**/notes")
    with page.expect_request("**/notes"):
        note.press("Enter")
    page.keyboard.type("Tax is")
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()
    expect(page.locator("#pack")).to_contain_text("Prices are in cents")
    expect(note).to_have_value("Tax is")


def test_japanese_is_composed_through_a_refresh_and_presses_no_shortcut(user, shop, page):
    user.say(shop, "What is left?", "Pending: Rotate the keys.")
    page.goto(SHOP)
    page.keyboard.press("n")
    browser = page.context.new_cdp_session(page)
    browser.send(
        "Input.imeSetComposition", {"text": "ぜいきん", "selectionStart": 4, "selectionEnd": 4}
    )
    user.say(shop, "And?", "Pending: Oil the gate.")
    expect(rows(page, "Open work")).to_have_count(2)
    page.dispatch_event("#note", "keydown", {"key": "Escape", "isComposing": True})
    browser.send("Input.insertText", {"text": "税金は切り捨てる"})
    page.keyboard.press("Enter")
    expect(rows(page, "Notes").get_by_role("link")).to_have_text(["税金は切り捨てる"])


def test_u_undoes_once_the_notice_has_gone(user, shop, page):
    user.say(shop, "What is left?", "Pending: Rotate the keys.")
    page.goto(SHOP)
    press_on(rows(page, "Open work"), "d")
    expect(page.locator("#notice")).to_contain_text("done")
    page.keyboard.press("Escape")
    expect(page.locator("#notice")).to_be_empty()
    page.keyboard.press("u")
    expect(rows(page, "Open work")).to_have_count(1)


def test_a_repair_takes_what_is_ticked_and_no_newcomer(user, shop, page):
    def twice(text):
        for wording in (text, f"{text.lower()}!"):
            user.json("note", wording, "--type", "pending_item", cwd=shop)

    twice("Oil the gate")
    twice("Paint the fence")
    page.goto(f"{SHOP}/health")
    page.get_by_role("checkbox", name="fence").uncheck()
    twice("Sweep the yard")
    expect(page.get_by_role("checkbox", name="yard")).not_to_be_checked()
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#notice")).to_contain_text("Archived 1 item.")
    expect(page.get_by_role("checkbox", name="gate")).to_have_count(0)


def test_a_hidden_field_does_not_block_the_policy_form(user, shop, page):
    user.say(shop, "Hello")
    page.goto(f"{SHOP}/policies")
    page.get_by_text("New policy").click()
    page.get_by_label("Effect").select_option("auto_archive_after")
    page.get_by_label("Days", exact=True).fill("0")
    page.get_by_label("Effect").select_option("never_archive")
    page.get_by_label("Containing each of these lines").fill("keys")
    page.get_by_role("button", name="Add policy").click()
    expect(page.locator("#notice")).to_contain_text("Saved")


def test_cancelling_forget_returns_to_the_turn_and_a_stranger_gets_a_styled_page(user, shop, page):
    user.say(shop, "Hello")
    page.goto("/ui/turns/1")
    page.get_by_role("link", name="Forget…").click()
    page.get_by_role("link", name="Cancel").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Turn #1")
    page.context.clear_cookies()
    assert page.goto("/ui").status == 401
    expect(page.locator("main")).to_have_css("border-radius", "10px")
