from agent_mem_daemon.views.pack import BUDGETS, SECTIONS, Line, Material, build_pack
from hypothesis import given
from hypothesis import strategies as st

from agent_mem_daemon.model.items import Item, Span, State, clip
from agent_mem_daemon.model.markup import without_echoes


def line(number, text):
    item = Item(
        id=number,
        type="pending_item",
        summary=clip(text),
        author="user",
        basis="inferred",
        rule="",
        span=Span(1, "user", 0, 1),
        session_id=1,
        branch=None,
        created_at=1_700_000_000_000,
        order=number,
        terms=frozenset(text.split()),
        memo="",
        state=State("open", 1, 1, 1),
    )
    return Line(item)


texts = st.lists(
    st.sampled_from(["word ", "認証処理", "🙂", "</agent-mem>", "x" * 70, "\n"]),
    min_size=1,
    max_size=40,
).map(lambda parts: "a" + "".join(parts))
materials = st.builds(
    Material,
    project_key=st.sampled_from(["shop", "k" * 60]),
    newest_turn_at=st.just(1_700_000_000_000),
    lines=st.dictionaries(
        st.sampled_from([name for name in SECTIONS if name != "objective"]),
        st.lists(st.builds(line, st.integers(1, 10**9), texts), max_size=30),
    ),
    last_session=st.just("") | texts.map(clip),
    counted_apart=st.just({"dormant": 400}),
    notices=st.lists(
        st.just("Capture is failing for codex, so this may be incomplete " * 2), max_size=3
    ),
)


@given(materials, st.sampled_from(["auto", *BUDGETS]), st.none() | st.integers(400, 6000))
def test_a_pack_never_exceeds_its_budget_and_counts_what_it_omits(material, budget, max_chars):
    pack = build_pack(material, budget, max_chars)
    assert len(pack.text) <= (max_chars or BUDGETS[pack.budget])
    assert pack.text.count("</agent-mem>") == 1 and pack.text.endswith("</agent-mem>")
    assert without_echoes(pack.text) == ""
    for name, lines in material.lines.items():
        if SECTIONS[name].essential:
            assert pack.section_counts.get(name, 0) + pack.omitted.get(name, 0) == len(lines)


def crowded(**more):
    work = [
        line(n, f"migrate table number{n} to the new schema and check it") for n in range(1, 501)
    ]
    lines = {"pending": work, "rules": [line(900, "never log card numbers")]}
    return Material(project_key="shop", newest_turn_at=None, lines=lines, **more)


def test_much_open_work_does_not_crowd_out_a_rule():
    pack = build_pack(crowded(), "micro", None)
    assert "never log card numbers" in pack.text
    assert f"Not shown: {500 - pack.section_counts['pending']} open" in pack.text


def test_focus_decides_what_is_kept():
    assert "number417" not in build_pack(crowded(), "micro", None).text
    assert "number417" in build_pack(crowded(focus=frozenset(["number417"])), "micro", None).text


def test_auto_takes_the_smallest_budget_that_holds_everything():
    def budget(count):
        lines = {"pending": [line(n, "x" * 80) for n in range(count)]}
        return build_pack(
            Material(project_key="shop", newest_turn_at=None, lines=lines), "auto", None
        ).budget

    assert [budget(count) for count in (3, 15, 30, 300)] == ["micro", "normal", "full", "full"]
