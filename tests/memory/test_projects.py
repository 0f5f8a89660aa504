"""Which project a folder belongs to, and which branch's work counts."""

import shutil

import pytest


def keys(user):
    return sorted(project["project_key"] for project in user.json("projects")["items"])


def test_one_project_for_each_repository(user):
    acme, globex = user.project("acme/api"), user.project("globex/api")
    (acme / "web").mkdir()
    link = user.home / "link"
    link.symlink_to(acme)
    tasks = ["paint the fence", "oil the gate", "sweep the yard", "mend the roof"]
    for folder, task in zip([acme, globex, acme / "web", link], tasks, strict=True):
        user.say(folder, reply=f"Pending: {task}")
    assert keys(user) == ["api", "globex-api"]
    with user.agent(link / "web") as agent:
        assert sorted(agent.open_summaries()) == [
            "mend the roof",
            "paint the fence",
            "sweep the yard",
        ]
    assert user.json("open", cwd=acme / "web")["project_key"] == "api"
    assert user.json("open", cwd=globex)["pending_items"][0]["summary"] == "oil the gate"


def test_generic_events_of_two_projects_may_share_ids(user):
    for name in ("one", "two"):
        user.say(
            user.project(name), reply=f"Pending: paint room {name}", session_id="s", turn_id="1"
        )
    assert [p["turn_count"] for p in user.json("projects")["items"]] == [1, 1]


def test_worktrees_share_decisions_but_not_open_work(user, shop):
    user.commit(shop)
    tree = user.home / "trees" / "coupons"
    user.git(shop, "worktree", "add", "-q", "-b", "coupons", tree)
    user.say(tree, reply="Decision: store coupons in Postgres\nPending: write the coupon parser")
    user.say(shop, reply="Done: the footer is translated")
    with user.agent(shop) as here, user.agent(tree) as there:
        assert "store coupons in Postgres" in here.call("mem_context_pack")["text"]
        assert "parser" not in here.call("mem_context_pack", budget="full")["text"]
        verdict = here.call("mem_completion_check")
        assert verdict["done"] and verdict["other_branch_count"] == 1
        assert there.call("mem_open_work")["pending_items"][0]["branch"] == "coupons"
        assert not there.call("mem_completion_check")["done"]
        shutil.rmtree(tree)
        assert here.call("mem_completion_check")["done"]
        assert here.call("mem_search", query="coupon parser")["count"] == 1
    user.say(tree, reply="Done: a late turn from the deleted folder")
    assert keys(user) == ["shop"]


@pytest.mark.parametrize(
    ("ending", "checks"),
    [(["merge", "-q", "coupons"], ["verification_failed"]), (["branch", "-qD", "coupons"], [])],
)
def test_work_of_a_merged_or_deleted_branch_counts_here(user, shop, ending, checks):
    user.commit(shop)
    user.git(shop, "checkout", "-qb", "coupons")
    user.commit(shop, "coupons.py")
    failure = {"type": "command", "command": "pytest", "exit_code": 1}
    user.say(shop, reply="Pending: write the coupon parser", tool_events=[failure])
    user.git(shop, "checkout", "-q", "main")
    with user.agent(shop) as agent:
        assert agent.call("mem_completion_check")["done"]
        user.git(shop, *ending)
        assert agent.call("mem_completion_check")["reasons"] == ["pending_items_open", *checks]


@pytest.mark.parametrize("where", ["/", "~", "~/code"])
def test_a_bridge_outside_any_project_must_name_one(user, shop, where):
    user.say(shop, reply="Pending: paint the fence")
    user.say(user.project("blog"), reply="Pending: oil the gate")
    with user.agent(where.replace("~", str(user.home))) as agent:
        for tool, arguments in (("mem_open_work", {}), ("mem_note_create", {"text": "a fact"})):
            assert "blog, shop" in agent.refusal(tool, **arguments)
        assert agent.open_summaries(project_key="shop") == ["paint the fence"]
        assert "not allowed" in agent.refusal("mem_search", query="gate", all_projects=True)
    assert keys(user) == ["blog", "shop"]


@pytest.mark.parametrize("way", ["renamed without a commit", "copied and deleted"])
def test_a_moved_repository_keeps_its_memory(user, shop, way):
    moved = user.home / "elsewhere"
    if way == "copied and deleted":
        user.commit(shop)
    user.say(shop, reply="Pending: paint the fence")
    if way == "copied and deleted":
        user.git(user.home, "clone", "-q", shop, moved)
        shutil.rmtree(shop)
    else:
        shop.rename(moved)
    assert user.json("open", cwd=moved)["pending_items"][0]["summary"] == "paint the fence"
    user.say(moved, reply="Pending: oil the gate")
    (project,) = user.json("projects")["items"]
    assert (project["project_key"], project["root_path"]) == ("shop", str(moved))


def test_another_repository_at_the_same_path_is_another_project(user, shop):
    user.commit(shop)
    user.say(shop, reply="Pending: paint the fence")
    shutil.rmtree(shop)
    user.commit(user.project("shop"), "other")
    assert user.json("open", cwd=shop)["pending_items"] == []


def test_a_plain_folder_is_a_project_with_its_subfolders(user):
    folder = user.home / "notes"
    (folder / "drafts").mkdir(parents=True)
    user.say(folder, reply="Pending: paint the fence")
    user.say(folder / "drafts", reply="Pending: oil the gate")
    assert keys(user) == ["notes"]
    assert len(user.json("open", cwd=folder)["pending_items"]) == 2


def test_reading_creates_no_project(user, shop):
    assert user.json("check", cwd=shop)["reasons"] == ["missing_evidence"]
    assert "Nothing has been captured" in user.json("pack", cwd=shop)["text"]
    assert "no project" in user.run("agent-mem", "pack", "--project", "shop", check=False).stderr


def test_rename_and_merge(user, shop):
    blog = user.project("blog")
    user.configure('# mine\n[projects.shop]\nmay_read = ["blog"]\n')
    user.say(shop, reply="Pending: paint the fence", session_id="s", turn_id="1")
    user.say(
        blog, reply="Pending: oil the gate\nPending: mend the roof", session_id="s", turn_id="1"
    )
    roof = user.json("search", "roof", cwd=blog)["items"][0]["id"]
    user.json("mark", "dropped", str(roof))
    assert (
        "taken" in user.run("agent-mem", "projects", "rename", "shop", "blog", check=False).stderr
    )
    user.json("projects", "rename", "shop", "store")
    assert "[projects.store]" in (user.data / "config.toml").read_text()
    user.json("projects", "merge", "blog", "store")
    assert keys(user) == ["store"]
    user.say(blog, reply="Pending: sweep the yard")
    with user.agent(blog) as agent:
        assert sorted(agent.open_summaries()) == [
            "oil the gate",
            "paint the fence",
            "sweep the yard",
        ]
        assert agent.call("mem_get", observation_id=roof)["status"] == "dropped"
        assert agent.call("mem_search", query="gate")["items"][0]["project_key"] == "store"


def pending(user, folder):
    with user.agent(folder) as agent:
        return agent.open_summaries()


@pytest.mark.parametrize("shelf", ["Documents", "Desktop", "code", "OneDrive - Acme"])
def test_a_session_in_a_shelf_folder_does_not_take_what_is_below(user, shelf):
    for name in ("", "taxes", "novel"):
        (user.home / shelf / name).mkdir()
        user.say(user.home / shelf / name, reply=f"Pending: sort the {name} papers")
    assert pending(user, user.home / shelf / "novel") == ["sort the novel papers"]
    assert len(keys(user)) == 3


def test_a_plain_project_stays_one_when_a_repository_is_cloned_into_it(user, shop):
    user.commit(shop)
    user.say(shop, reply="Pending: oil the gate")
    (thesis := user.home / "thesis").mkdir()
    user.say(thesis, reply="Pending: write the abstract")
    user.git(thesis, "clone", "-q", shop, "vendor")
    with user.agent(thesis) as agent:
        assert agent.open_summaries() == ["write the abstract"]
        assert "oil the gate" not in agent.refusal("mem_open_work", project_key="shop")


@pytest.mark.parametrize("template", [(), ("--template=",)], ids=["usual", "bare template"])
def test_a_new_repository_does_not_take_the_memory_of_one_that_moved_away(user, template):
    (app := user.home / "app").mkdir()
    user.git(app, "init", "-q", *template)
    user.commit(app)
    user.say(app, reply="Pending: oil the gate")
    old = app.rename(user.home / "app-old")
    user.git(user.home, "init", "-q", *template, "app")
    user.say(app, reply="Pending: paint the fence")
    assert (pending(user, app), pending(user, old)) == (["paint the fence"], ["oil the gate"])


def test_a_shallow_clone_keeps_its_memory_when_it_is_cloned_again(user, shop):
    clone = user.home / "shallow"
    for name in ("first", "second"):
        user.commit(shop, name)
        shutil.rmtree(clone, ignore_errors=True)
        user.git(user.home, "clone", "-q", "--depth=1", shop.as_uri(), clone)
        user.say(clone, reply=f"Pending: paint the {name} room")
    assert len(pending(user, clone)) == 2


def test_an_empty_git_folder_splits_nothing(user, shop):
    (shop / "sub" / ".git").mkdir(parents=True)
    user.say(shop / "sub", reply="Pending: oil the gate")
    assert pending(user, shop) == ["oil the gate"]


@pytest.mark.parametrize(
    ("path", "is_pruned"),
    [("trees/fix", False), (".codex/worktrees/a1b2/shop", True), ("shop.worktrees/fix", True)],
)
def test_an_excluded_repositorys_worktree_stays_out_once_it_is_gone(user, shop, path, is_pruned):
    user.commit(shop)
    user.git(shop, "worktree", "add", "-q", "-b", "fix", user.home / path)
    user.run("agent-mem", "capture", "exclude", shop)
    shutil.rmtree(user.home / path)
    if is_pruned:
        user.git(shop, "worktree", "prune")
    user.say(user.home / path, "the zanzibar merger")
    user.say(user.home / "gone", "another folder")
    assert keys(user) == ["gone"] and b"zanzibar" not in user.stored_bytes()
