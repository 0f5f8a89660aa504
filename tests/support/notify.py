"""Codex's notify command, as Codex runs it."""

import json


def notify(user, folder, *prompts, reply="Noted.", turn="1", flags=()):
    payload = {
        "type": "agent-turn-complete",
        "thread-id": "thread",
        "turn-id": turn,
        "client": "codex-tui",
        "input-messages": prompts,
        "last-assistant-message": reply,
    }
    return deliver(user, folder, payload, *flags)


def deliver(user, folder, payload, *flags):
    argument = json.dumps({**payload, "cwd": str(folder)})
    return user.run("agent-mem-bridge", "notify", *flags, argument)
