import pytest

from agent_mem_daemon.hosts.settings.toml_edit import parse, update

ENTRY = {"command": 'C:\\a "b"\\c', "args": ["x"]}


def test_an_inline_table_over_several_lines_is_kept():
    text = "[servers.docs]\nenv = {\n  LEVEL = 1,\n}\n"
    assert update(text, with_entry(text)).startswith(text)


def with_entry(text):
    wanted = parse(text)
    wanted.setdefault("servers", {})["ours"] = ENTRY
    return wanted


@pytest.mark.parametrize(
    "text",
    [
        "",
        'model = "a"',
        "# only a comment\n",
        '[servers.docs]\ncommand = "d"\n\n# about the profile\n[profile]\nx = 1\n',
        '[servers.a]\nx = 1\n[other]\ny = 2\n[servers."b c"]\nz = 3\n\n\n',
        'servers.docs.command = "d"\nmodel = "a"\n',
        'text = """\n[no.table]\n"""\n[[jobs]]\nx = [\n[1]\n]\n',
    ],
)
def test_a_table_is_appended_and_cut_out_exactly(text):
    added = update(text, with_entry(text))

    assert parse(added) == with_entry(text)
    assert added.startswith(text)
    assert update(added, parse(text)) == text


@pytest.mark.parametrize(
    "text",
    [
        'servers = { docs = { command = "d" } } # inline\n',
        'text = """\n[servers.ours]\nx = 1\n""" # inline\n',
    ],
)
def test_awkward_layouts_keep_their_meaning(text):
    added = update(text, with_entry(text))
    removed = update(added, parse(text))

    assert parse(added) == with_entry(text)
    assert parse(removed) == parse(text)
    assert "# inline" in removed


def test_cutting_a_table_takes_its_subtables_and_leaves_the_comment_on_the_next():
    rest = "\n# about the profile\n[profile]\nx = 1\n"
    text = "a = 1\n\n[servers.ours]\nx = 1\n\n[servers.ours.env]\ny = 2\n" + rest

    assert update(text, {"a": 1, "profile": {"x": 1}}) == "a = 1\n" + rest


def test_a_changed_value_keeps_its_comment():
    text = '[ours]\ncommand = "old" # mine\n'
    assert update(text, {"ours": {"command": "new"}}) == text.replace("old", "new")
