"""Records scenes in the real hosts: `python -m rig.record HOST [SCENE...]`, from tests/.

It needs tmux, and AGENT_MEM_TEST_HOSTS as the tests do. With no scene named, it records all.
"""

import re
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from agent_mem_daemon.hosts import registry
from rig import recordings
from rig.hosts import HOSTS
from rig.model import Model
from rig.play import run
from rig.running import Launch, isolated, why_unavailable
from rig.scenes.story import PROJECT, Await, Headless, Press, See, Start, Switch, Type
from rig.scrubbing import scrubbed, without_paths
from rig.terminal import Terminal
from support.user import User

# When the scene's process ends, so does all that the host left running.
_OWN_PROCESSES = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")
_MOVES = Start | Switch | Headless | Type | Press | See | Await
_BUSY = "esc to (cancel|interrupt)"
_SECONDS_TO_WRITE = 3  # Hosts write their transcripts a little after they show something.


def record(host, scene):
    with User.new() as user:
        project = user.project("shop")
        for name, text in PROJECT.items():
            (project / name).write_text(text)
        files = isolated(user, _act, host, scene, project, within=_OWN_PROCESSES)
    recordings.save(host, scene, files)


def _act(name, scene, project):
    host, scenes = HOSTS[name], recordings.scenes_of(name)
    moves = scenes.SCENES[scene]
    steps = [move for move in moves if not isinstance(move, _MOVES)]
    with Model(host, steps, getattr(scenes, "ASIDE", None)) as model, ExitStack() as stack:
        terminal, terminals = None, []
        for move in moves:
            if isinstance(move, Headless):
                launch = Launch(host, model, project, prompt=move.prompt)
                run(launch, move.flags)
            elif isinstance(move, Start):
                launch = Launch(host, model, project)
                launch.merge_settings(getattr(scenes, "SETTINGS", {}))
                words = launch.words(
                    host.flags, move.flags or getattr(scenes, "UNATTENDED", host.unattended)
                )
                terminal = Terminal([move.program or launch.program, *words], project, launch.env)
                terminals.append(stack.enter_context(terminal))
                for opening in scenes.OPENING:
                    _make(opening, terminal, project)
            elif isinstance(move, Switch):
                terminal = terminals[move.terminal]
            elif isinstance(move, _MOVES):
                _make(move, terminal, project)
        time.sleep(_SECONDS_TO_WRITE)
        screen = terminal and terminal.screen()
        assert not model.problems and not model.steps, (model.problems, model.steps, screen)
        return _files(name, scenes)


def _make(move, terminal, project):
    match move:
        case Type(text):
            terminal.wait_until(lambda: not re.search(_BUSY, terminal.screen()))
            terminal.type(text)
        case Press(keys):
            terminal.press(*keys.split())
        case See(pattern):
            terminal.wait_for(pattern)
        case Await(name):
            terminal.wait_until((project / name).exists)


def _files(name, scenes):
    host, home = registry.HOSTS[name], Path.home()
    beside = [path for pattern in getattr(scenes, "BESIDE", ()) for path in home.glob(pattern)]
    places = [place for root in host.transcript_roots() for place in host.places(root)]
    found = (path for place in places for path in (place, *sorted(place.rglob("*"))))
    paths = [*(path for path in found if host.is_transcript(str(path))), *beside]
    files = {str(path.relative_to(home)): scrubbed(path, scenes) for path in paths}
    files = {without_paths(name): text for name, text in files.items()}
    return scenes.mend(files) if hasattr(scenes, "mend") else files


def main(host, *chosen):
    if reason := why_unavailable():
        sys.exit(reason)
    scenes = recordings.scenes_of(host).SCENES
    for scene in chosen or [name for name, moves in scenes.items() if isinstance(moves, list)]:
        print(f"Recording {host}: {scene}", flush=True)
        record(host, scene)


if __name__ == "__main__":
    from rig.record import main  # `isolated` cannot find a function of __main__.

    main(*sys.argv[1:])
