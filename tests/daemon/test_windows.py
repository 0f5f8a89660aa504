"""The named pipe and the detached start."""

import ctypes
import sys
from contextlib import closing

import anyio
import pytest

from agent_mem_bridge.connection import try_connect
from agent_mem_protocol.endpoint import endpoint
from daemon.harness import daemon_pid, health, is_running

if sys.platform != "win32":
    pytest.skip("needs Windows, or Wine through tests/wine.py", allow_module_level=True)

import _winapi

from agent_mem_daemon.server import windows_pipe

pytestmark = pytest.mark.processes

KERNEL_OBJECT, ACCESS_LIST = 6, 4


def access_list(handle):
    """In the Security Descriptor Definition Language."""
    security, descriptor, text = ctypes.windll.advapi32, ctypes.c_void_p(), ctypes.c_wchar_p()
    wanted = (KERNEL_OBJECT, ACCESS_LIST, None, None, None, None, ctypes.byref(descriptor))
    assert security.GetSecurityInfo(ctypes.c_void_p(handle), *wanted) == 0
    convert = security.ConvertSecurityDescriptorToStringSecurityDescriptorW
    assert convert(descriptor, 1, ACCESS_LIST, ctypes.byref(text), None)
    return text.value


@pytest.mark.anyio
async def test_every_instance_of_the_pipe_is_for_this_user_on_this_machine(user, monkeypatch):
    create, made = _winapi.CreateNamedPipe, []

    def recording(name, open_mode, pipe_mode, *rest):
        handle = create(name, open_mode, pipe_mode, *rest)
        made.append((pipe_mode, access_list(handle)))
        return handle

    monkeypatch.setattr(_winapi, "CreateNamedPipe", recording)
    with closing(windows_pipe.Listener(endpoint(str(user.data)), lambda *_: None)) as listener:
        await listener.start()
        await anyio.sleep(0.1)
    assert len(made) == 2
    for pipe_mode, entries in made:
        assert pipe_mode & 0x8  # PIPE_REJECT_REMOTE_CLIENTS
        assert entries.count("(") == 1
        assert entries.endswith((f";{windows_pipe.user_sid()})", ";LA)"))  # LA: the administrator.


def test_a_pipe_of_the_same_name_is_not_taken_for_the_daemon(user):
    handle = _winapi.CreateNamedPipe(
        endpoint(str(user.data)), _winapi.PIPE_ACCESS_DUPLEX, 0, 255, 4096, 4096, 0, 0
    )
    try:
        assert try_connect(str(user.data)) is None
    finally:
        _winapi.CloseHandle(handle)


def test_the_daemon_outlives_its_bridge_and_shares_no_console(user, shop):
    with user.agent(shop) as agent:
        pid = daemon_pid(user)
        attached = (ctypes.c_ulong * 256)()
        ctypes.windll.kernel32.GetConsoleProcessList(attached, len(attached))
        assert pid not in attached
        agent.process.kill()
    assert is_running(user) and health(user)["pid"] == pid
