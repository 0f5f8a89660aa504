import pytest


@pytest.mark.parametrize(
    "reply",
    [
        "The table is in.\n\n- [ ] run the migration",
        "The table is in.\n\n## Remaining\n- run the migration",
        "The table is in. I did not run the migration.",
        "La tabla está lista. No he ejecutado la migración.",
        "テーブルを追加しました。マイグレーションはまだ実行していません。",
        "表已经加好了。我还没有运行迁移。",
    ],
)
def test_work_that_a_reply_leaves_is_only_a_guess(chat, reply):
    [item] = chat.say("Add the table.", reply).items("pending_item")
    assert item.basis == "inferred"
    assert chat.source(item.span) in reply


@pytest.mark.parametrize(
    "reply",
    [
        "Run it with:\n```\n- [ ] x\n```",
        "> I did not run the migration.",
        "- [x] run the migration",
    ],
)
def test_code_quotations_and_ticked_boxes_leave_no_work(chat, reply):
    assert chat.say("Add the table.", reply).work() == []


@pytest.mark.parametrize(
    ("reply", "claims"),
    [
        ("Rate limiting is implemented and all tests pass. Done.", 1),
        ("It is not done yet.", 0),
        ("It is done once the tests pass.", 0),
    ],
)
def test_only_a_plain_claim_of_completion_is_one(chat, reply, claims):
    assert len(chat.say("Go", reply).items("completion_claim")) == claims


@pytest.mark.parametrize(
    ("prompt", "rules", "quotes"),
    [
        ("Never log card numbers.", 1, 0),
        ("From now on, write commit messages in English.", 1, 0),
        ("Don't touch the invoice template.", 0, 1),
        ("Never mind the invoice template.", 0, 0),
        ("Should we never log card numbers?", 0, 0),
        ("# Spec\n\n## Rules\n\nNever log card numbers.\n" + "More words. " * 120, 0, 0),
    ],
)
def test_only_typed_words_that_are_meant_to_last_become_a_rule(chat, prompt, rules, quotes):
    chat.say(prompt, "Noted.")
    assert (len(chat.open("constraint")), len(chat.open("quote"))) == (rules, quotes)


def test_an_agents_never_is_no_rule(chat):
    assert chat.say("Go", "Never log card numbers.").open("constraint") == []


def test_a_correction_supersedes_the_decision_that_it_names(chat):
    chat.say("Decision: use Redis for the queue\nDecision: use Stripe for payments", "Noted.")
    chat.say("Use Postgres instead of Redis.", "Noted.")
    assert chat.open("decision") == ["use Stripe for payments"]
