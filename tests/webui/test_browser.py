"""The pages in real headless Chromium."""

import json
import re
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

SHOP = "/ui/projects/shop"
WORK = "Pending: Migrate the invoices.\nPending: Rotate the keys.\nPending: Update the docs."


def row(page, text):
    return page.get_by_label("Open work").get_by_role("listitem").filter(has_text=text)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def every_page(site):
    item = site.get("/projects/shop/open-work")["pending_items"][0]["id"]
    origin = site.get(f"/observations/{item}")
    snapshot = site.api("POST", "/projects/shop/snapshots", label=origin["summary"][:200])["id"]
    site.api("POST", "/observations/status", ids=[item], status="done", reason=origin["summary"])
    session = f"{SHOP}/sessions/{origin['session_id']}"
    return [
        *("/ui", "/ui/runtime", "/ui/search?q=invoices", f"/ui/turns/{origin['turn_id']}"),
        *(f"/ui/observations/{item}", f"/ui/observations/{item}/forget"),
        *(SHOP, session, f"{session}/forget", f"{SHOP}/snapshots/{snapshot}"),
        *(
            f"{SHOP}/{name}"
            for name in ("items", "timeline", "sessions", "health", "snapshots", "policies")
        ),
    ]


def write_transcript(path, folder, prompt, reply):
    shared = {"sessionId": "s1", "cwd": str(folder), "timestamp": datetime.now(UTC).isoformat()}
    answer = {"content": [{"type": "text", "text": reply}], "stop_reason": "end_turn"}
    records = [
        {"type": "user", "uuid": "u1", "parentUuid": None, "message": {"content": prompt}},
        {"type": "assistant", "uuid": "a1", "parentUuid": "u1", "message": answer},
    ]
    path.parent.mkdir(parents=True)
    path.write_text("".join(json.dumps(shared | record) + "\n" for record in records))


def test_a_captured_turn_is_corrected_and_the_next_pack_changes(user, shop, page):
    expect(page.get_by_text("agent-mem setup")).to_be_visible()
    transcripts = user.home / ".claude" / "projects"
    write_transcript(transcripts / "shop" / "s1.jsonl", shop, "What is left?", WORK)
    user.configure(f"[capture.hosts]\nclaude-code = '{transcripts}'\n")
    page.get_by_role("link", name="shop").click()

    with user.agent(shop) as agent:
        before = agent.call("mem_context_pack")["text"]
        assert "Rotate the keys" in before
        assert page.locator("#pack").text_content() == before

        press(row(page, "Rotate the keys"), "Dismiss")
        expect(page.locator("#pack")).not_to_contain_text("Rotate the keys")
        after = agent.call("mem_context_pack")["text"]
        assert "Rotate the keys" not in after
        assert page.locator("#pack").text_content() == after

        press(page, "Undo")
        expect(row(page, "Rotate the keys")).to_be_visible()
        assert "Rotate the keys" in agent.call("mem_context_pack")["text"]


def test_a_live_update_leaves_typing_and_focus_alone(user, shop, page):
    user.say(shop, "What is left?", WORK)
    page.goto(SHOP)
    note = page.get_by_label("Note", exact=True)
    page.get_by_label("Kind of note").select_option("constraint")
    note.press_sequentially("Never deploy Fridays")
    for _ in "Fridays":
        note.press("ArrowLeft")

    user.say(shop, "Goal: Launch in Spain.", "Blocker: The VAT number is missing.")
    expect(row(page, "VAT number")).to_be_visible()
    page.keyboard.type("on ")
    page.keyboard.press("Enter")

    expect(page.get_by_label("Rules")).to_contain_text("Never deploy on Fridays")
    expect(note).to_have_value("")


def test_a_live_update_keeps_the_focused_row_when_others_move(user, shop, page):
    user.say(shop, "What is left?", WORK)
    page.goto(SHOP)
    link = row(page, "Rotate the keys").get_by_role("link")
    link.focus()
    user.say(shop, "Go on.", "Done: Migrate the invoices.\nPending: Renew the domain.")
    expect(row(page, "Renew the domain")).to_be_visible()
    expect(link).to_be_focused()
    shown = page.get_by_label("Open work").get_by_role("link").all_text_contents()
    assert shown == [item["summary"] for item in user.json("open", cwd=shop)["pending_items"]]


def test_the_keyboard_alone_settles_undoes_and_searches(user, shop, page):
    user.say(shop, "What is left?", WORK)
    page.goto(SHOP)
    links = page.get_by_label("Open work").get_by_role("link")
    first, second, third = links.all_text_contents()
    page.keyboard.type("jjjkd")
    expect(links).to_have_text([first, third])
    expect(links.last).to_be_focused()
    page.keyboard.press("u")
    expect(row(page, second)).to_be_visible()

    page.keyboard.type("gt")
    page.wait_for_url(f"**{SHOP}/timeline")
    page.keyboard.press("?")
    expect(page.get_by_role("heading", name="Keyboard")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.type("/rotating\n")
    page.wait_for_url("**/ui/search?*")
    expect(page.locator("mark").first).to_have_text("Rotate")
    page.keyboard.type("j\n")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Rotate the keys")


def test_a_double_click_settles_one_item(user, shop, page):
    user.say(shop, "What is left?", WORK)
    page.goto(SHOP)
    page.get_by_role("button", name="Done").first.hover()
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(page.get_by_role("button", name="Undo")).to_be_visible()
    assert len(user.json("open", cwd=shop)["pending_items"]) == 2


def test_an_item_leads_to_its_span_and_is_forgotten_only_once_confirmed(user, shop, page):
    user.say(shop, "Check 🎉 it.", "🎉 Looked.\nPending: Call the zebrafish vendor.")
    page.goto(SHOP)
    row(page, "zebrafish").get_by_role("link").click()
    page.get_by_role("link", name="Turn #").first.click()
    page.get_by_text("The text as stored").click()
    page.locator("mark", has_text=re.compile(r"^Call the zebrafish vendor\.?$")).click()
    page.wait_for_url("**/ui/observations/*")
    page.get_by_role("link", name="Forget").click()
    expect(page.get_by_text("No undo or snapshot")).to_be_visible()
    assert b"zebrafish" in user.stored_bytes()
    press(page, "Forget for good")
    expect(page.locator("#notice")).to_contain_text("Forgotten")
    assert b"zebrafish" not in user.stored_bytes()


def test_a_policy_is_refused_then_added_explained_and_edited(user, shop, site, page):
    user.say(shop, "What is left?", WORK)
    page.goto(f"{SHOP}/policies")
    form = page.locator("#new-policy")
    form.get_by_text("New policy").click()
    form.get_by_label("Why").fill("Ops owns it")
    press(form, "Add policy")
    expect(page.get_by_role("alert")).to_contain_text("Say which items")
    expect(form.get_by_label("Why")).to_have_value("Ops owns it")
    form.get_by_label("Containing").fill("Rotate")
    press(form, "Add policy")
    expect(page.locator("#notice")).to_contain_text("Saved")

    page.goto(SHOP)
    expect(page.locator("#pack")).not_to_contain_text("Rotate")
    expect(page.locator("#left-out")).to_contain_text(re.compile("Rotate.*by a policy", re.S))

    page.goto(f"{SHOP}/policies")
    page.get_by_text("Edit", exact=True).click()
    page.get_by_label("enabled").first.uncheck()
    press(page, "Save")
    expect(page.get_by_text("disabled")).to_be_visible()
    (policy,) = site.get("/projects/shop/policies")["items"]
    assert policy["rule"]["selector"] == {"text_contains": ["Rotate"]}
    assert "Rotate" in user.json("pack", cwd=shop)["text"]


def test_a_snapshot_shows_its_diff_and_a_restore_can_be_undone(user, shop, page):
    user.say(shop, "What is left?", WORK, ago=timedelta(minutes=1))
    page.goto(f"{SHOP}/snapshots")
    page.get_by_label("Label").fill("calm")
    press(page, "Take snapshot")
    page.get_by_role("link", name="calm").click()
    user.json("note", "--type", "blocker", "The disk is full", cwd=shop)
    expect(page.get_by_role("listitem").filter(has_text="disk")).to_contain_text("open → dropped")
    press(page, "Restore")
    expect(page.locator("#pack")).not_to_contain_text("disk")
    press(page, "Undo")
    expect(page.locator("#pack")).to_contain_text("The disk is full")


def test_stored_markup_is_shown_as_text(user, shop, site, page):
    markup = "\"'></textarea></title><script>window.ran=1</script><img id=planted src=x> invoices"
    events = [{"type": "command", "command": f"pytest {markup}", "exit_code": 1}]
    fields = {"runtime": markup, "session_id": markup, "model": markup, "tool_events": events}
    user.say(shop, markup, f"Pending: Fix `{markup}` {markup}", **fields)
    rule = {"selector": {"text_contains": markup}, "note": markup}
    site.api("POST", "/projects/shop/policies", policy_kind="never_archive", rule=rule)
    for path in every_page(site):
        assert page.goto(path).ok, path
        assert page.locator("#planted, script:not([src])").count() == 0, path
        assert page.evaluate("window.ran") is None, path
    page.goto(f"{SHOP}/sessions")
    expect(page.get_by_role("link", name=markup)).to_be_visible()


def test_a_page_on_another_local_port_changes_nothing(user, shop, site, page):
    user.say(shop, "What is left?", WORK)
    cookies = []

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            cookies.append(self.headers["Cookie"])
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            form = f"<form method=post action={site.origin}{SHOP}/notes>"
            self.wfile.write(f"{form}<button name=text value=planted>Go</button>".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            page.goto(f"http://127.0.0.1:{server.server_port}/")
            press(page, "Go")
            expect(page.get_by_text("another origin")).to_be_visible()
        finally:
            server.shutdown()
    assert set(cookies) == {None}
    assert "planted" not in user.json("pack", cwd=shop)["text"]


def test_pages_fit_a_narrow_window_and_follow_the_colour_scheme(user, shop, site, page):
    user.say(shop, "What is left?", f"Pending: Move invoices to {'very_long_name/' * 12}\n{WORK}")
    page.set_viewport_size({"width": 360, "height": 700})
    for path in every_page(site):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)
