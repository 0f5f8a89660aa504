"""The manual keeps up with the code."""

import re

import msgspec
import pytest

from agent_mem_daemon import config
from references import DOCS, PAGES

ROOT = DOCS.parent


@pytest.mark.parametrize("name", PAGES)
def test_a_generated_page_is_current(name):
    assert (DOCS / name).read_text("utf-8") == PAGES[name](), "run: python tests/references.py"


def test_every_setting_is_documented_and_the_example_loads(tmp_path):
    page = (DOCS / "configuration.md").read_text("utf-8")
    for section in config.Section.__subclasses__():
        for field in msgspec.structs.fields(section):
            assert re.search(rf"[`.\[]{field.name}\b", page), field.name
    (tmp_path / "config.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert config.load_config(tmp_path) != config.Config()


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in [ROOT / "README.md", *DOCS.glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in DOCS.glob("*.md") if f"docs/{page.name}" not in readme] == []
