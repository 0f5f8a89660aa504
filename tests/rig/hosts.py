"""How each real host is run. A new host is one entry here and one line in install-hosts.sh.

In every text, `$url` stands for the scripted model, and `$home` and `$project` for those folders.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from rig.script import Call

KEY = "dummy-key-for-the-mock"
MODEL = "mock-model"


@dataclass(frozen=True)
class Host:
    program: str
    headless: str  # The arguments for one turn. Without `$prompt` in them, it goes on stdin.
    shell: Callable[[str], Call]
    env: dict[str, str]
    flags: str = ""  # Given on every start.
    unattended: str = ""  # Lets the shell run. Other turns keep the host's default approvals.
    resume: str = ""  # Goes on with `$session`.
    settings: dict[str, dict] = field(default_factory=dict)  # Merged into JSON files in the home.


_QUIET = {"privacy": {"usageStatisticsEnabled": False}, "telemetry": {"enabled": False}}
_OPENCODE_PROVIDER = {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": "$url/v1", "apiKey": KEY},
    "models": {MODEL: {}},
}
_OPENCODE_CONFIG = json.dumps(
    {
        "model": f"mock/{MODEL}",
        "enabled_providers": ["mock"],
        "provider": {"mock": _OPENCODE_PROVIDER},
        "snapshot": False,  # On a busy machine Kilo stops to ask about it.
    }
)
_CLINE_PROVIDER = {
    "provider": "openai-compatible",
    "apiKey": KEY,
    "model": MODEL,
    "baseUrl": "$url/v1",
}
_PI_PROVIDER = {
    "baseUrl": "$url/v1",
    "apiKey": KEY,
    "api": "openai-completions",
    "models": [{"id": MODEL}],
}


def _like_opencode(program, *switches, **more):
    off = ("DISABLE_AUTOUPDATE", "DISABLE_LSP_DOWNLOAD", "DISABLE_MODELS_FETCH", *switches)
    env = {"CONFIG_CONTENT": _OPENCODE_CONFIG, **dict.fromkeys(off, "1")}
    return Host(
        program,
        "run --format json",  # As an argument, the prompt would be stored inside quotes.
        lambda command: Call("bash", {"command": command}),
        {f"{program.upper()}_{name}": text for name, text in env.items()}
        | {"npm_config_offline": "true"},
        resume="--session $session",
        **more,
    )


HOSTS = {
    "codex": Host(
        "codex",
        "exec --json --skip-git-repo-check --dangerously-bypass-hook-trust",
        lambda command: Call("exec_command", {"cmd": command}),
        {"MOCK_API_KEY": KEY},
        flags="""-c model_provider=mock -c 'model_providers.mock={name="mock",base_url="$url/v1",\
env_key="MOCK_API_KEY",wire_api="responses",request_max_retries=0,stream_max_retries=0}'
            -c analytics.enabled=false -c feedback.enabled=false -c features.plugins=false
            -c check_for_update_on_startup=false""",
        unattended="--sandbox danger-full-access",
        resume="resume $session -",
    ),
    "claude-code": Host(
        "claude",
        "-p --output-format stream-json --verbose",
        lambda command: Call("Bash", {"command": command}),
        {
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": "$url",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_TMPDIR": "$home/tmp",
        },
        unattended="--allowedTools=Bash",
        resume="--resume $session",
    ),
    "gemini-cli": Host(
        "gemini",
        "--output-format stream-json -p $prompt",
        lambda command: Call("run_shell_command", {"command": command}),
        {
            "GEMINI_API_KEY": KEY,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GOOGLE_GEMINI_BASE_URL": "$url",
        },
        flags="--model gemini-2.5-pro",
        unattended="--approval-mode yolo",
        resume="--resume $session",
        settings={
            ".gemini/settings.json": _QUIET
            | {
                "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
                "security": {"auth": {"selectedType": "gemini-api-key"}},
            }
        },
    ),
    "qwen-code": Host(
        "qwen",
        "--output-format stream-json -p $prompt",
        lambda command: Call("run_shell_command", {"command": command}),
        {
            "OPENAI_API_KEY": KEY,
            "OPENAI_BASE_URL": "$url/v1",
            "OPENAI_MODEL": "qwen3-coder-plus",
            "QWEN_CODE_SYSTEM_SETTINGS_PATH": "$home/qwen-system.json",
        },
        unattended="--approval-mode yolo",
        resume="--resume $session",
        settings={
            "qwen-system.json": _QUIET
            | {
                "general": {"enableAutoUpdate": False},
                "security": {"auth": {"selectedType": "openai"}},
                # Each of these would call the model, and take steps of the script.
                "tools": {"approvalMode": "default"},
                "ui": {"enableFollowupSuggestions": False},
                "memory": dict.fromkeys(
                    ["enableManagedAutoMemory", "enableManagedAutoDream", "enableAutoSkill"], False
                ),
            }
        },
    ),
    "opencode": _like_opencode("opencode"),
    "kimi-code": Host(
        "kimi",
        "--output-format stream-json -p $prompt",
        lambda command: Call("Bash", {"command": command}),
        {
            "KIMI_CODE_NO_AUTO_UPDATE": "1",
            "KIMI_DISABLE_TELEMETRY": "1",
            "KIMI_MODEL_API_KEY": KEY,
            "KIMI_MODEL_BASE_URL": "$url/v1",
            "KIMI_MODEL_NAME": MODEL,
            "KIMI_MODEL_PROVIDER_TYPE": "openai",
        },
        resume="--session $session",
    ),
    "copilot-cli": Host(
        "copilot",
        "--output-format json -p $prompt",
        lambda command: Call("bash", {"command": command, "description": "Run it"}),
        {
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": MODEL,
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_PROVIDER_BASE_URL": "$url/v1",
        },
        unattended="--allow-all-tools",
        resume="--resume=$session",
    ),
    "kilo": _like_opencode("kilo", "NO_DAEMON", "DISABLE_DEFAULT_PLUGINS", unattended="--auto"),
    "pi": Host(
        "pi",
        "--mode json -p $prompt",
        lambda command: Call("bash", {"command": command}),
        {"PI_OFFLINE": "1"},
        settings={".pi/agent/models.json": {"providers": {"mock": _PI_PROVIDER}}},
    ),
    "cline": Host(
        "cline",
        "--act --json $prompt",
        lambda command: Call("run_commands", {"commands": [command]}),
        {
            "CLINE_DISABLE_CLINE_PASS_NOTICE": "1",
            "CLINE_NO_AUTO_UPDATE": "1",
            "CLINE_PLUGIN_IMPORT_TIMEOUT_MS": "120000",
            "CLINE_SESSION_BACKEND_MODE": "local",  # Its hub would outlive the test.
        },
        settings={
            ".cline/data/settings/providers.json": {
                "version": 1,
                "lastUsedProvider": "openai-compatible",
                "providers": {
                    "openai-compatible": {
                        "settings": _CLINE_PROVIDER,
                        "updatedAt": "2026-03-01T09:00:00.000Z",
                    }
                },
            }
        },
    ),
}
