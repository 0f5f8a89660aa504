"""Corrections in real Chromium: each does what it says, and can be taken back."""

from playwright.sync_api import expect

SHOP = "/ui/projects/shop"
WORK = "Pending: Migrate the invoices.\nPending: Rotate the keys.\nPending: Update the docs."


def open_work(page):
    return page.get_by_label("Open work").get_by_role("link")


def press(within, name):
    within.get_by_role("button", name=name, exact=True).first.click()


def add_policy(site, kind, words):
    rule = {"selector": {"text_contains": words}}
    return site.api("POST", "/projects/shop/policies", policy_kind=kind, rule=rule)["id"]


def test_pages_of_items_hold_each_once_and_an_emptied_one_gives_way(user, shop, site, page):
    user.say(shop, reply="\n".join(f"Pending: migrate table t{n}" for n in range(40)))
    seen = []
    for offset in (0, 25):
        page.goto(f"{SHOP}/items?offset={offset}")
        seen += page.locator(".summary").all_text_contents()
    assert len(seen) == len(set(seen)) == 40
    ids = [item["id"] for item in site.get("/projects/shop/open-work")["pending_items"][:15]]
    site.api("POST", "/observations/status", ids=ids, status="done")
    expect(page.locator(".summary")).to_have_count(25)


def test_keys_pressed_during_a_slow_save_all_count_and_all_can_be_undone(user, shop, page):
    user.say(shop, "What is left?", WORK)
    page.goto(SHOP)
    held = []
    page.route("**/mark", lambda route: held.append(route), times=1)
    with page.expect_request("**/mark"):
        page.keyboard.type("jmmm")
    while not held:
        page.wait_for_timeout(20)  # Playwright calls the handler only while it waits.
    held[0].continue_()
    expect(open_work(page)).to_have_count(0)
    expect(page.locator("#pack")).not_to_contain_text("Rotate")
    page.keyboard.type("uuu")
    expect(open_work(page)).to_have_count(3)


def test_a_dismissed_sentence_leaves_the_quoted_reply_too(user, shop, page):
    user.say(shop, "What is left?", WORK)
    user.say(shop, "And now?", "All is as before. Rotate the keys. Then we ship.")
    page.goto(SHOP)
    press(
        page.get_by_label("Open work").get_by_role("listitem").filter(has_text="Rotate"), "Dismiss"
    )
    expect(page.locator("#pack")).not_to_contain_text("Rotate")
    expect(page.locator("#pack")).to_contain_text("Then we ship")


def test_rows_stay_still_under_the_pointer(user, shop, page):
    user.say(shop, "What is left?", WORK)
    page.goto(SHOP)
    aimed = page.get_by_label("Open work").get_by_role("listitem").filter(has_text="Rotate")
    aimed.get_by_role("button", name="Dismiss").hover()
    user.say(shop, "Go on", "Blocker: The VAT number is missing.")
    expect(page.locator("#live")).to_contain_text("paused")
    page.mouse.down()
    page.mouse.up()
    expect(aimed).to_have_count(0)
    expect(open_work(page)).to_have_count(3)


def test_a_reworded_check_stays_a_check_until_it_passes(user, shop, page):
    run = {"type": "command", "command": "pytest", "exit_code": 1}
    user.say(shop, "Test it", tool_events=[run])
    page.goto(SHOP)
    open_work(page).click()
    page.get_by_label("New wording").fill("The cart's total is off by one")
    press(page, "Replace")
    expect(page.locator("#notice")).to_contain_text("Reworded")
    expect(page.get_by_role("button", name="Undo")).to_be_visible()
    page.goto(SHOP)
    expect(page.get_by_label("Recent changes").get_by_role("listitem")).to_contain_text(
        ["Reworded"]
    )
    [check] = user.json("check", cwd=shop)["failed_checks"]
    assert check["summary"] == "The cart's total is off by one"
    user.say(shop, "Again", tool_events=[{**run, "exit_code": 0}])
    assert user.json("check", cwd=shop)["done"]


def test_a_rewording_outlives_the_items_closing_and_can_be_undone(user, shop, page):
    item = user.json("note", "Oil the gate", "--type", "pending_item", cwd=shop)["id"]
    page.goto(f"/ui/observations/{item}")
    page.get_by_label("New wording").fill("Oil both gates")
    user.json("mark", "done", str(item))
    expect(page.locator("#status")).to_have_text("done")
    press(page, "Replace")
    expect(page.get_by_role("heading", level=1)).to_have_text("Oil both gates")
    press(page, "Undo")
    expect(page.locator("#status")).to_have_text("dropped")
    assert user.json("open", cwd=shop)["pending_items"] == []


def test_dismissing_a_false_decision_brings_back_the_real_one(user, shop, site, page):
    notes, kind = "/projects/shop/notes", {"type": "decision"}
    real = site.api("POST", notes, text="Use Postgres", **kind)["id"]
    site.api("POST", notes, text="Use Redis", supersedes=real, **kind)
    page.goto(SHOP)
    press(page.get_by_label("Decisions"), "Dismiss")
    expect(page.locator("#pack")).to_contain_text("Use Postgres")


def test_a_long_rule_is_kept_whole(user, shop, page):
    user.say(shop, "Hello")
    page.goto(SHOP)
    rule = "Deploy " + "when all is well, " * 16 + "but never on Fridays"
    page.get_by_label("Note", exact=True).fill(rule)
    page.get_by_label("Kind of note").select_option("constraint")
    press(page, "Add")
    expect(page.locator("#pack")).to_contain_text(rule)


def test_a_double_click_removes_one_policy_with_undo(user, shop, site, page):
    user.say(shop, "What is left?", WORK)
    for words in ("the", "Rotate"):
        add_policy(site, "never_archive", words)
    page.goto(f"{SHOP}/policies")
    expect(page.get_by_text("matches 3 open items")).to_be_visible()
    buttons = page.get_by_role("button", name="Remove")
    buttons.first.hover()
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(buttons).to_have_count(1)
    press(page, "Undo")
    expect(buttons).to_have_count(2)


def test_an_inherited_policy_is_listed_but_not_editable(user, shop, site, page):
    user.say(shop, "What is left?", WORK)
    user.say(user.project("blog"), "What is left?", "Pending: Rotate the logs.")
    add_policy(site, "never_archive", "Rotate")
    site.api("POST", "/projects/blog/inheritances", source_project_key="shop", mode="rules_only")
    page.goto("/ui/projects/blog/policies")
    listed = page.get_by_label("Policies", exact=True).get_by_role("listitem")
    expect(listed).to_contain_text("matches 1 open item")
    expect(listed).to_contain_text("from shop")
    expect(listed.get_by_role("button")).to_have_count(0)


def test_an_edited_policy_takes_its_new_effects_scope(user, shop, site, page):
    user.say(shop, "What is left?", WORK)
    first = add_policy(site, "always_keep_priority", "Rotate")
    page.goto(f"{SHOP}/policies")
    page.get_by_text("Edit", exact=True).click()
    page.get_by_label("Effect").first.select_option("exclude_from_pack")
    page.get_by_label("With these ids").first.fill("twelve")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Ids are numbers")
    page.get_by_label("With these ids").first.fill("")
    press(page, "Save")
    expect(page.locator("#notice")).to_contain_text("Saved")

    stale = {"policy_kind": "never_archive", "text_contains": "keys", "replaces": first}
    assert "meanwhile" in site.submit(f"{SHOP}/policies", **stale).text
    [policy] = site.get("/projects/shop/policies")["items"]
    assert policy["rule"]["apply_to"] == ["pack"]
