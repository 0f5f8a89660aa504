"""What OpenCode and Kimi Code put in the user's role."""

import json

import pytest

from readers.feeding import read

BODY = "Never edit files under src."


def opencode(*prompts):
    rows = [{"session": {}, "id": "s", "folder": "/shop"}]
    for number, part in enumerate(prompts, 1):
        message = {"role": "user", "time": {"created": number}}
        rows += [{"message": message, "at": number}, {"part": {"type": "text", **part}}]
        rows.append({"end": message, "id": f"m{number}"})
    return [
        turn.user for turn in read("opencode", [json.dumps(row).encode() for row in rows]).turns
    ]


@pytest.mark.parametrize(
    "part",
    [
        {"text": BODY, "ignored": True},
        {"text": f"<system-reminder>{BODY}</system-reminder>"},
        {"text": f"[SYSTEM DIRECTIVE: KEEP GOING]\n{BODY}"},
    ],
)
def test_a_plugins_notice_is_no_prompt_in_opencode(part):
    assert opencode({"text": "Go"}, part) == ["Go"]


def test_a_skill_is_its_name_and_the_typed_words_in_opencode():
    trailer = (
        "Base directory for this skill: /shop/skills/release\nRelative paths in this skill are so."
    )
    assert opencode({"text": f"{BODY}\n\n{trailer}\n\nship the fix"}) == ["/release ship the fix"]


@pytest.mark.parametrize(
    ("origin", "texts", "prompts"),
    [
        (
            {"kind": "plugin_command", "commandName": "ship", "commandArgs": "it"},
            [BODY],
            ["/ship it"],
        ),
        ({"kind": "user", "skillActivations": [{"skillName": "ship"}]}, [BODY, "Go"], ["Go"]),
        ({"kind": "skill_activation", "skillName": "ship", "trigger": "model-tool"}, [BODY], []),
    ],
)
def test_the_body_of_a_skill_or_command_is_no_prompt_in_kimi(origin, texts, prompts):
    parts = [{"type": "text", "text": text} for text in texts]
    record = {"type": "turn.prompt", "time": 1, "origin": origin, "input": parts}
    assert [turn.user for turn in read("kimi-code", [json.dumps(record).encode()]).turns] == prompts
