"""Installing the contenders: our wheel as a user gets it, and the peers."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
SERVER_MEMORY = "@modelcontextprotocol/server-memory"

# The model that mempalace would download at first use, by which time it has no network.
_MODEL = "Xenova/all-MiniLM-L6-v2"
_MODEL_FILES = (
    *("onnx/model.onnx", "config.json", "vocab.txt"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"),
)
_FETCH_MODEL = """
import shutil, sys, tempfile
from huggingface_hub import hf_hub_download
model, folder, *names = sys.argv[1:]
with tempfile.TemporaryDirectory() as cache:
    for name in names:
        shutil.copy(hf_hub_download(model, name, cache_dir=cache, token=False), folder)
"""


class Peers:
    """Where the peers are installed."""

    def __init__(self, folder):
        self.npm_prefix = folder / "server-memory"
        self.server_memory = self.npm_prefix / "node_modules" / SERVER_MEMORY
        self.mempalace_venv = folder / "mempalace"
        self.mempalace = self.mempalace_venv / "bin/mempalace"
        self.model = folder / "embedding-model"

    def versions(self):
        found = {}
        if self.server_memory.exists() and shutil.which("node"):
            package = json.loads((self.server_memory / "package.json").read_bytes())
            found["server-memory"] = package["version"]
            found["node"] = subprocess.check_output(["node", "--version"], text=True).strip()
        for name in ("mempalace", "chromadb", "onnxruntime"):
            for info in self.mempalace_venv.glob(f"lib/*/site-packages/{name}-*.dist-info"):
                found[name] = info.stem.partition("-")[2]
        return found


def install_product(folder):
    """An editable install starts more slowly than the one that users have."""
    _run("uv", "build", "--quiet", "--wheel", "--out-dir", folder, CHECKOUT)
    _install_in_venv(folder / "venv", *folder.glob("*.whl"))


def install_peers(folder, measures):
    peers = Peers(folder)
    if {"startup", "footprint", "search", "notes", "packs"} & set(measures):
        _install_server_memory(peers)
    if "imports" in measures:
        try:
            _install_mempalace(peers)
        except subprocess.CalledProcessError:
            print("mempalace or its model could not be installed, so its row stays unmeasured")


def _install_server_memory(peers):
    _require("node")
    if not peers.server_memory.exists():
        print("Installing server-memory", flush=True)
        quietly = ("--silent", "--no-audit", "--no-fund", "--ignore-scripts")
        _run("npm", "install", *quietly, "--prefix", peers.npm_prefix, SERVER_MEMORY)


def _install_mempalace(peers):
    if not peers.mempalace.exists():
        print("Installing mempalace", flush=True)
        _install_in_venv(peers.mempalace_venv, "mempalace", "tokenizers<1")
    if not peers.model.exists():
        print(f"Fetching {_MODEL}", flush=True)
        partial = peers.model.with_suffix(".partial")
        partial.mkdir(exist_ok=True)
        python = peers.mempalace_venv / "bin/python"
        settings = ("HF_HUB_DISABLE_TELEMETRY=1", f"HF_HOME={peers.mempalace_venv / 'hub'}")
        _run("env", *settings, python, "-c", _FETCH_MODEL, _MODEL, partial, *_MODEL_FILES)
        partial.rename(peers.model)


def _install_in_venv(venv, *requirements):
    _run("uv", "venv", "--quiet", "--clear", "--no-project", "--python", sys.executable, venv)
    install = ("uv", "pip", "install", "--quiet", "--compile-bytecode")
    # Copies, since files linked from uv's cache could share their pages with other programs.
    _run(*install, "--link-mode", "copy", "--python", venv / "bin/python", *requirements)


def _require(program):
    if not shutil.which(program):
        sys.exit(f"The benchmark needs {program} on PATH.")


def _run(*command):
    _require(command[0])
    subprocess.run(command, check=True)
