"""Reading a handoff, conversations and the daemon's state in real Chromium."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from rig.play import play
from rig.running import why_unavailable
from rig.script import Call, Say
from support.site import Site

SHOP = "/ui/projects/shop"
MARKDOWN = """## Findings
| File | Lines |
|---|--:|
| **cart.py** | 12 |

```python
def total(): return "<b>"
```
<b id="planted">raw</b> ![logo](https://example.com/a.png) [cart](/ui/runtime) [x](javascript:go())
"""


def test_the_page_leads_with_where_work_stopped_on_each_branch(user, shop, page):
    user.git(shop, "commit", "-qm", "first", "--allow-empty")
    user.git(shop, "worktree", "add", "-q", "-b", "coupons", tree := user.home / "my tree")
    user.say(shop, "Say hello", "Hello.", ago=timedelta(hours=2))
    events = [
        {"type": "plan", "steps": [{"step": "Parse the codes", "status": "pending"}]},
        {"type": "command", "command": "pytest", "exit_code": 1},
    ]
    user.say(tree, "Add coupons", "Shall I round **down**?", tool_events=events)
    page.goto("/ui")
    expect(page.get_by_role("row").last).to_contain_text("open on other branches")

    page.goto(SHOP)
    lead = page.get_by_label("Where work stopped")
    expect(lead).to_contain_text("On main")
    lead.get_by_label("Branch").select_option("coupons")
    lead.get_by_role("button", name="Show").click()
    for words in ("Waiting", "Add coupons", "round down?", "Parse the codes", "pytest failed"):
        expect(lead).to_contain_text(words)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    lead.get_by_role("button", name="Copy").click()
    expect(lead).to_contain_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "cd ~/'my tree' && agent-mem continue"

    user.git(tree, "commit", "-qm", "second", "--allow-empty")
    user.git(shop, "worktree", "remove", tree)
    page.reload()
    expect(lead).to_contain_text("git switch coupons")
    lead.get_by_role("link", name="pytest failed").click()
    page.wait_for_url("**/ui/turns/*")


def test_markdown_is_rendered_and_loads_nothing(user, shop, page):
    user.say(shop, "Look", MARKDOWN)
    page.goto(f"{SHOP}/timeline")
    expect(page.get_by_role("heading", name="Findings")).to_be_visible()
    expect(page.get_by_role("cell", name="cart.py")).to_be_visible()
    expect(page.locator("pre .t-k").first).to_have_text("def")
    assert page.locator("main img, #planted, .prose a[href]:not([href^=https])").count() == 0
    page.goto("/ui/search?q=findings")
    passage = page.locator(".passage").first.text_content()
    assert "Findings" in passage and not any(mark in passage for mark in ("##", "**", "---"))


def test_turns_interleave_across_hosts_and_lead_to_their_neighbours(user, shop, page):
    sessions = [*["codex"] * 27, "claude-code", "qwen-code", "codex"]
    user.ingest(
        *(
            user.event(
                shop, f"step {n}", ago=timedelta(hours=40 - n), runtime=host, session_id=host
            )
            for n, host in enumerate(sessions)
        )
    )
    page.goto(f"{SHOP}/timeline")
    prompts = page.locator(".asked .text")
    expect(prompts).to_have_text([f"step {n}" for n in range(29, 4, -1)])
    page.get_by_role("link", name="Turn #").first.click()
    page.get_by_role("link", name="Previous").click()
    expect(prompts).to_have_text(["step 28"])
    page.get_by_role("link", name="Whole session").click()
    expect(page.locator(":target")).to_contain_text("step 28")


@pytest.mark.processes
def test_the_runtime_page_tells_the_truth_across_a_restart(user, shop, site, page):
    settings = f"[daemon]\nui_port = {site.port}\n[capture.hosts]\ncodex = '{user.home}/none'\n"
    user.configure(settings)
    user.say(shop, "Hello", runtime="my-agent")
    user.say(shop, "Hello", runtime="qwen-code")
    page.goto("/ui/runtime")
    rows = page.get_by_label("Capture").get_by_role("row")
    expect(rows.filter(has_text="codex")).to_contain_text("no folder")
    for host in ("my-agent", "qwen-code"):
        expect(rows.filter(has_text=host).locator("time")).to_be_visible()
    user.configure("[capture\n")
    expect(rows.filter(has_text="codex")).to_contain_text("unknown")
    user.configure(settings)

    user.run("agent-mem-daemon", "stop")
    expect(page.locator("#lost")).to_contain_text("The daemon has stopped")
    expect(page.locator("main")).to_be_hidden()
    again = Site(user)
    expect(page.locator("#lost")).to_contain_text("no longer signed in")
    page.context.request.get(again.url)
    expect(page.locator("main")).to_contain_text(f"process {user.status()['pid']}")
    expect(page.locator("main")).to_be_visible()


@pytest.mark.processes
def test_a_real_hosts_turn_reaches_an_open_page(user, shop, page):
    if reason := why_unavailable():
        pytest.skip(reason)
    user.run("agent-mem", "setup", "--yes", "--no-service", "--host=claude-code")
    user.json("note", "Prices are in cents", cwd=shop)
    page.goto(SHOP)
    play("claude-code", user, shop, "Price the walnut desk", Say("It costs **90**."))
    expect(page.get_by_label("Where work stopped")).to_contain_text("It costs 90.")


@pytest.mark.processes
def test_forgetting_a_real_hosts_session_takes_its_checkpoint_too(user, shop, page):
    if reason := why_unavailable():
        pytest.skip(reason)
    user.run("agent-mem", "setup", "--yes", "--no-service", "--host=codex")
    user.say(shop, "Paint the fence", "Painted.", ago=timedelta(days=1))
    saved = {"summary": "The Zanzibar deal closes in May", "open": ["Email Okonomi about it"]}
    play("codex", user, shop, "Draft the terms.", Call("mem_checkpoint", saved), Say("Drafted."))
    page.goto(SHOP)
    expect(page.locator("#pack")).to_contain_text("Zanzibar")
    page.get_by_label("Where work stopped").get_by_role("link", name="turn #").first.click()
    page.get_by_role("link", name="Whole session").click()
    page.get_by_role("link", name="Forget…").click()
    page.get_by_role("button", name="Forget for good").click()
    expect(page.locator("#notice")).to_contain_text("Forgot 1 turn")
    expect(page.locator("#pack")).to_contain_text("Paint the fence")
    stored = user.stored_bytes().lower()
    assert not [word for word in (b"zanzibar", b"okonomi", b"draft the terms") if word in stored]
