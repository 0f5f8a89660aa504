"""Qwen Code takes the variables that move its folders from `.env` files too."""

import pytest

from agent_mem_daemon.hosts.registry import HOSTS


@pytest.fixture
def home(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / ".qwen").mkdir()
    return tmp_path


@pytest.mark.parametrize(
    "text",
    [
        "QWEN_RUNTIME_DIR=~/my runs",
        "\ufeffexport QWEN_RUNTIME_DIR = '~/my runs'\r\nKEY=1\r\n",
        'QWEN_RUNTIME_DIR=/old\n\nQWEN_RUNTIME_DIR="~/my runs" # Moved\n# QWEN_RUNTIME_DIR=/other',
        "EMPTY=\nQWEN_RUNTIME_DIR=~/my runs  # Moved\r\n",
    ],
)
@pytest.mark.parametrize("name", [".env", ".qwen/.env"])
def test_sessions_are_looked_for_where_the_file_says(home, name, text):
    (home / name).write_bytes(text.encode())
    assert HOSTS["qwen-code"].transcript_roots() == [home / "my runs" / "projects"]


def test_a_moved_home_has_the_settings_and_its_own_file(home):
    qwen = HOSTS["qwen-code"]
    (home / "moved").mkdir()
    (home / ".env").write_text("QWEN_HOME=~/moved")
    (home / "moved" / ".env").write_text("QWEN_RUNTIME_DIR=~/runs")
    assert qwen.wiring.servers_file() == home / "moved" / "settings.json"
    assert qwen.transcript_roots() == [home / "runs" / "projects"]


def test_the_environment_wins_and_then_the_hosts_own_file(home, monkeypatch):
    (home / ".env").write_text("QWEN_RUNTIME_DIR=~/third")
    (home / ".qwen" / ".env").write_text("QWEN_RUNTIME_DIR=~/second")
    assert HOSTS["qwen-code"].transcript_roots() == [home / "second" / "projects"]
    monkeypatch.setenv("QWEN_RUNTIME_DIR", str(home / "first"))
    assert HOSTS["qwen-code"].transcript_roots() == [home / "first" / "projects"]


def test_a_relative_folder_is_reported(home):
    (home / ".qwen" / ".env").write_text("QWEN_RUNTIME_DIR=runs")
    [obstacle] = HOSTS["qwen-code"].wiring.obstacles()
    assert obstacle.detail.startswith("QWEN_RUNTIME_DIR is relative")
