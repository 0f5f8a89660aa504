"""Invented projects that fill every page. Run as a script, it redraws docs/inspector.png."""

import sys
from datetime import timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.browser import chromium
from support.site import Site
from support.user import User

BACKGROUND = (
    "I read through `checkout/{0}.py` and its tests. The {0} code builds its request from the "
    "cart, hands it to the gateway client and stores the gateway's reference on the order. "
    "Amounts travel as integers in minor units, and the currency comes from the shop's region. "
    "Errors from the gateway are mapped to three local exceptions, which the views turn into "
    "messages. The tests use recorded responses, so they run without a network."
)
TOPICS = ("cart", "coupons", "tax", "shipping", "receipts", "refunds", "ledger", "sessions")
PLAN = (("Verify signatures", "completed"), ("Make retries idempotent", "in_progress"))


def _ran(command, exit_code, *paths):
    edits = [{"type": "edit", "path": path} for path in paths]
    return [*edits, {"type": "command", "command": command, "exit_code": exit_code}]


STORY = (
    (
        "codex",
        timedelta(hours=27),
        "Goal: Move checkout from the Charges API to Payment Intents.\n"
        "Never log card numbers or client secrets. Don't change the public /v1/orders response.",
        "Decision: Keep amounts as integers in minor units.\n"
        "Pending: Create the intent when the cart is confirmed.\n"
        "Pending: Backfill intent ids for orders placed since March.",
        [],
    ),
    (
        "claude-code",
        timedelta(hours=5),
        "Definition of done: A 3-D Secure payment succeeds on staging.",
        "Done: Create the intent when the cart is confirmed.\n"
        "Decision: Use the order id as the idempotency key for retries.",
        _ran("pytest tests/test_intents.py", 0, "checkout/intents.py"),
    ),
    (
        "gemini-cli",
        timedelta(minutes=12),
        "Carry on, and handle the `payment_failed` webhook too.",
        "The handler now **verifies each signature** before it reads the body, but retries still "
        "create a second order.\n"
        "Blocker: Staging has no webhook signing secret; ops must issue one.",
        [
            {"type": "plan", "steps": [{"step": step, "status": status} for step, status in PLAN]},
            *_ran("pytest tests/test_webhooks.py", 1, "checkout/webhooks.py"),
        ],
    ),
)


def fill(user):
    folder, other = user.project("storefront"), user.project("platform")
    history = [
        user.event(
            folder,
            f"How does the {topic} code reach the gateway?",
            BACKGROUND.format(topic),
            ago=timedelta(hours=140 - number),
            runtime=("codex", "claude-code", "qwen-code")[number // 8 % 3],
            session_id=f"reading-{number // 8}",
        )
        for number, topic in enumerate(TOPICS * 12)
    ]
    story = [
        user.event(folder, prompt, reply, ago=ago, runtime=host, tool_events=events)
        for host, ago, prompt, reply, events in STORY
    ]
    rule = user.event(other, "Always pin dependencies by hash.", ago=timedelta(days=3))
    user.ingest(*history, *story, rule)
    return folder


def main():
    with User.new() as user, chromium() as browser:
        user.configure("[daemon]\nui_port = 0\n")
        fill(user)
        site = Site(user)
        page = browser.new_page(
            viewport={"width": 1280, "height": 800}, device_scale_factor=1.25, color_scheme="dark"
        )
        page.goto(f"{site.origin}/ui/projects/storefront?token={site.token}")
        page.get_by_text("live", exact=True).wait_for()
        page.screenshot(path=Path(__file__).parents[2] / "docs" / "inspector.png")


if __name__ == "__main__":
    main()
