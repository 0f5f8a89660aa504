#!/bin/sh
# Install the pinned hosts into the folder $1, with the Node 22 and npm that are on PATH.
set -eu
# Kilo and Cline come as their bare programs, without the packages that only start them.
platform=$(node -p 'process.platform + "-" + process.arch')
npm install --prefix "$1" --no-audit --no-fund --no-package-lock --loglevel error \
    @openai/codex@0.177.3 \
    @anthropic-ai/claude-code@2.1.358 \
    @google/gemini-cli@0.72.0 \
    @qwen-code/qwen-code@0.24.4 \
    opencode-ai@1.19.5 \
    @moonshot-ai/kimi-code@2.1.0 \
    @github/copilot@1.0.102 \
    @earendil-works/pi-coding-agent@1.11.0 \
    "@kilocode/cli-$platform@7.7.9" \
    "@cline/cli-$platform@3.0.76"
ln -sf "../@kilocode/cli-$platform/bin/kilo" "$1/node_modules/.bin/kilo"
