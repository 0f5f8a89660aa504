import random
import re
import string
import uuid
from pathlib import Path

import pytest

from agent_mem_protocol.redaction import redact

# Put together here, so that no scanner takes this file for a leak.
BODY = "Zq8" * 12
SECRETS = [
    *(
        f"use {prefix}{BODY} here"
        for prefix in ("sk-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_")
    ),
    *(f"キーは{prefix}{BODY}です" for prefix in ("glpat-", "xoxb-", "AIza", "npm_", "hf_")),
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    f"export API_TOKEN={BODY}",
    f"DB_PASSWORD = 'two words {BODY}'",
    f'{{"client_secret": "{BODY}"}}',
    f"**API key:** `{BODY}`",
    f"aws_secret_access_key: {BODY}",
    f"the password is {BODY}",
    f"パスワード：{BODY}",
    f"postgres://app:{BODY}@db/shop",
    f"redis://:p@ss{BODY}@cache",
    f"https://example.com/?access_token={BODY}&x=1",
    f"Authorization: Bearer {BODY}",
    f"curl -u admin:{BODY} localhost",
    f"mysql -u root -p{BODY} shop",
    f"deploy --password {BODY}",
    f"token: password={BODY}",
    f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{BODY}\n-----END RSA PRIVATE KEY-----",
    f"-----BEGIN OPENSSH {'PRIVATE'} KEY-----\n{BODY}",
    f"a <private>{BODY}</private> b",
    f"a <PRIVATE>x <private>y</private> {BODY}</PRIVATE> b",
    f"a <private>never closed\n{BODY}",
]
HARMLESS = [
    "Rotate the token",
    "Rotate the token: it expired last week.",
    "The password reset flow is broken",
    "max_tokens=4096",
    "token = fetch_token()",
    "api_key = os.environ['KEY']",
    "export API_TOKEN=$VAULT_TOKEN",
    "def login(password: str) -> None:",
    "the task-runner-with-a-long-name and sk-learn-compatible-estimators",
    "https://example.com:8080/a@b",
    "tests pass: 12 of 12",
    "if token == expected:",
]


@pytest.mark.parametrize("text", SECRETS)
def test_a_secret_is_removed(text):
    assert "Zq8" not in redact(text)
    assert redact(redact(text)) == redact(text)


@pytest.mark.parametrize("text", HARMLESS)
def test_talk_about_secrets_is_kept(text):
    assert redact(text) == text


def test_no_secret_reaches_any_file(user, shop):
    cut_here = "x " * 23_965 + f"export API_TOKEN={BODY} " + "y " * 30_000
    tools = [{"type": "command", "command": f"TOKEN={BODY} pytest", "exit_code": 1}]
    user.ingest(*(user.event(shop, text, text) for text in SECRETS))
    user.say(shop, cut_here, f"Pending: Rotate the token\n<private>{BODY}", tool_events=tools)
    with user.agent(shop, "--profile", "full") as agent:
        secret = f"API_TOKEN={BODY}"
        note = agent.call("mem_note_create", text=secret, title=secret, tags=[secret])
        agent.call("mem_item_update", ids=[note["id"]], status="done", reason=secret)
        agent.call("mem_snapshot_create", label=secret)
        agent.call(
            "mem_policy_add",
            policy_kind="never_archive",
            rule={"selector": {"text_contains": secret}, "note": secret},
        )
        assert "Rotate the token" in agent.open_summaries()
    assert b"zq8" not in user.stored_bytes().lower()


_B62 = string.ascii_letters + string.digits
ALPHABETS = {
    "b62": _B62,
    "b64": _B62 + "+/",
    "url": _B62 + "-_",
    "pass": _B62 + "!@#%^*",
    "hex": "0123456789abcdef",
    "digits": string.digits,
    "lower": string.ascii_lowercase + string.digits,
    "upper": string.ascii_uppercase + string.digits,
}


def samples(name, seeds=10):
    """«» marks a secret, <hex:32> stands for random characters, and ⏎ for a newline."""
    lines = (
        (Path(__file__).parents[1] / "data" / "redaction" / name).read_text("utf-8").splitlines()
    )
    for chance in map(random.Random, range(seeds)):

        def filled(part, chance=chance):
            if part[1] == "uuid":
                return str(uuid.UUID(int=chance.getrandbits(128)))
            return "".join(chance.choices(ALPHABETS[part[1]], k=int(part[2])))

        for line in lines:
            text = re.sub(r"<(\w+):(\d+)>", filled, line).replace("⏎", "\n")
            yield re.sub("[«»]", "", text), re.findall("«(.*?)»", text, re.DOTALL)


def leaks(text, secrets):
    """Six characters of a secret in a row are a leak."""
    left = redact(text)
    around = re.sub("|".join(map(re.escape, secrets)), " ", text)
    pieces = (s[n : n + 6] for s in secrets for n in range(max(len(s) - 5, 1)))
    return any(piece in left and piece not in around for piece in pieces)


def test_nearly_all_pasted_secrets_are_caught():
    cases = [*samples("secrets.txt"), *samples("blind_secrets.txt")]
    assert sum(leaks(*case) for case in cases) <= len(cases) * 0.05


def test_hardly_any_look_alike_is_damaged():
    cases = [*samples("lookalikes.txt"), *samples("blind_lookalikes.txt")]
    assert sum(redact(text) != text for text, _ in cases) < len(cases) * 0.02
