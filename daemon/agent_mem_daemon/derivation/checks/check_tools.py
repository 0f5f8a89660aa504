"""The test, build, lint and type-check tools that are known, and the programs that wrap them."""

from typing import Literal, NamedTuple

Kind = Literal["test", "e2e", "build", "lint", "types", "scan", "mixed"]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Tool(NamedTuple):
    name: str  # Spellings of one check share a name.
    kind: Kind
    filters: frozenset[str] = frozenset()  # Its own options whose value narrows a run.
    needs: frozenset[str] = frozenset()  # If any are listed, it is a check only with one of them.
    is_script: bool = False  # The project defines what it does.
    is_javascript: bool = False


def _tools(kind: Kind, spellings: str, filters: str = "", needs: str = "") -> dict[str, Tool]:
    """Tools are separated by commas, and spellings of one tool by `|`."""
    return {
        spelling: Tool(names[0], kind, _words(filters), _words(needs))
        for names in (tool.strip().split("|") for tool in spellings.split(","))
        for spelling in names
    }


# What a failing pre-commit hook is reported as. A commit that succeeds is its pass.
COMMIT_HOOK = Tool("commit hook", "lint")

_JAVASCRIPT = {
    **_tools("test", "jest, vitest|vitest run, mocha, ava, tap, jasmine, bun test", "-t -g"),
    **_tools("test", "ng test, react-scripts test"),
    **_tools("e2e", "playwright test, cypress run", "-g"),
    **_tools("test", "node", needs="--test"),
    **_tools("types", "tsc|tsgo|vue-tsc", "-p"),
    **_tools("types", "svelte-check, astro check, flow check"),
    **_tools("lint", "eslint, oxlint, stylelint, biome check|biome ci, biome lint, next lint"),
    **_tools("lint", "prettier", needs="--check -c"),
    **_tools("build", "vite build, next build, astro build, nuxt build, ng build, webpack, tsup"),
}
TOOLS: dict[str, Tool] = {
    **{spelling: tool._replace(is_javascript=True) for spelling, tool in _JAVASCRIPT.items()},
    **_tools("test", "pytest|py.test|unittest|unittest discover|nose2|hatch test", "-k -m"),
    **_tools("test", "manage.py test|django-admin test, tox|tox run, nox", "-k -e -s"),
    **_tools("test", "cargo test|cargo t|cargo nextest run", "-p -E --test --bin"),
    **_tools("build", "cargo build|cargo b, cargo check|cargo c", "-p --bin"),
    **_tools("lint", "cargo clippy", "-p"),
    **_tools("test", "go test|gotestsum, deno test, dotnet test, swift test, mix test, zig test"),
    **_tools("test", "rspec, rails test, phpunit|pest|artisan test, bats, ctest", "-e -R"),
    **_tools("test", "flutter test|dart test, bazel test, meson test, stack test, cabal test"),
    **_tools("build", "go build, dotnet build, swift build, mix compile, zig build, bazel build"),
    **_tools("build", "ninja, meson compile, stack build, cabal build, xcodebuild, uv build"),
    **_tools("build", "mkdocs build, sphinx-build, py_compile|compileall, flutter build"),
    **_tools("build", "cmake", needs="--build"),
    **_tools("types", "mypy, pyright|basedpyright, ty check, pyrefly check, deno check"),
    **_tools("types", "phpstan|phpstan analyse|phpstan analyze, psalm"),
    **_tools("lint", "ruff check, flake8, pylint", "--select"),
    **_tools("lint", "go vet, golangci-lint run, staticcheck, rubocop, shellcheck, swiftlint"),
    **_tools("lint", "deno lint, mix credo, flutter analyze|dart analyze, phpcs, ktlint, hadolint"),
    **_tools("lint", "pre-commit run|prek run, terraform validate, actionlint, yamllint"),
    **_tools("lint", "ruff format, black, isort, cargo fmt, deno fmt", "", "--check --check-only"),
    **_tools("lint", "codespell, typos, markdownlint|markdownlint-cli2, knip, tflint, vulture"),
    **_tools(
        "scan", "bandit, semgrep|semgrep scan|semgrep ci, gosec, govulncheck, brakeman, zizmor"
    ),
    **_tools("scan", "gitleaks detect|gitleaks git|gitleaks dir|gitleaks protect, checkov, tfsec"),
    **_tools("scan", "npm audit, pnpm audit, yarn audit, bun audit, pip-audit, safety check"),
    **_tools("scan", "cargo audit, cargo deny check, bundle audit|bundle-audit, composer audit"),
    **_tools("scan", "trivy fs, trivy config, osv-scanner|osv-scanner scan, snyk test, grype"),
}
# A pass of the first also proves the others.
IMPLIES = {
    "go test": ("go build",),
    "go vet": ("go build",),
    "cargo test": ("cargo build", "cargo check"),
    "cargo build": ("cargo check",),
    "cargo clippy": ("cargo check",),
    "dotnet test": ("dotnet build",),
    "swift test": ("swift build",),
    "mix test": ("mix compile",),
    "biome check": ("biome lint",),
    "pre-commit run": (COMMIT_HOOK.name,),
    "test": ("test:unit",),
    "mvn test": ("mvn compile",),
    "mvn package": ("mvn compile", "mvn test"),
    "mvn verify": ("mvn compile", "mvn test", "mvn package"),
    "mvn install": ("mvn compile", "mvn test", "mvn package", "mvn verify"),
    "gradle check": ("gradle test",),
    "gradle build": ("gradle test", "gradle check", "gradle assemble"),
}
# Exit codes that mean a mistaken command, and not a fault in the code.
MISUSE = {"pytest": (4, 5)}

# Programs that run the rest of their arguments, and their own options that take a value.
WRAPPERS: dict[str, frozenset[str]] = {
    **dict.fromkeys(
        (
            *("time", "exec", "nohup", "stdbuf", "corepack", "cross-env", "xvfb-run", "php"),
            *("bundle exec", "poetry run", "pipenv run", "pdm run", "hatch run", "rye run"),
            *("pixi run", "mise exec", "mise x", "fnm exec", "doppler run", "dotenv", "rtk"),
            *("rtk proxy", "rtk test", "rtk err", "rtk summary", "devbox run", "dotenvx run"),
            *("nix develop", "asdf exec", "pyenv exec", "rbenv exec", "volta run", "op run"),
            *("dotenv run", "direnv exec"),
            *("caffeinate", "chronic", "unbuffer", "xcrun", "ionice", "taskset", "setsid", "arch"),
        ),
        frozenset(),
    ),
    **dict.fromkeys(("env", "sudo", "nice", "timeout", "gtimeout"), _words("-u -n -k -s")),
    **dict.fromkeys(("npx", "bunx", "pnpx"), _words("-p --package")),
    **dict.fromkeys(
        ("uv run", "uvx", "uv tool run", "pipx run"),
        _words("--with --from --extra --group --python -p --package --project --env-file --spec"),
    ),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), _words("-n --name -p --prefix")),
    **dict.fromkeys(("python", "py", "pypy", "coverage run"), _words("-W -X --source")),
}
# These take a container's or service's name before the command.
CONTAINER_WRAPPERS = (
    *("docker exec", "docker compose exec", "docker compose run"),
    *("docker-compose exec", "docker-compose run", "docker run", "podman run", "podman exec"),
    *("kubectl exec", "rustup run", "flock"),
)
CONTAINER_OPTIONS = _words("-e --env -u --user -w --workdir -v")
SHELLS = _words("sh bash zsh dash pwsh powershell")
INTERPRETERS = _words("node tsx ts-node bun ruby")
PACKAGE_MANAGERS = _words("npm pnpm yarn bun turbo nx lerna")
TASK_RUNNERS = _words("make gmake just task mise rake poe composer invoke deno sbt")
BUILD_SYSTEMS = {"mvn": "mvn", "mvnw": "mvn", "gradle": "gradle", "gradlew": "gradle"}

FOLDER_OPTIONS = _words("-C --directory --dir --cwd --prefix")
NOT_A_RUN = _words(
    "--help -h --version -version --collect-only --co --list -list --listTests --dry-run --init "
    "--watch --watchAll --showConfig --print-config --fixtures"
)
# With one of these it exits with 0, whatever it finds.
NEVER_FAILS = _words("--exit-zero --issues-exit-code=0 --ignore-errors -Dmaven.test.failure.ignore")
FILTERS = _words(
    "-run -skip --filter -F --grep --testNamePattern --test-name-pattern --testPathPattern "
    "--testPathPatterns --deselect --ignore --exclude --package --project --tests --spec --shard "
    "--only -pl -Dtest --new-from-rev --enable-only --manifest-path"
)
NARROWING = _words(
    "--lf --last-failed --onlyChanged --onlyFailures --changed --only-failures --failed --lib "
    "--no-run --doc -short -DskipTests -Dmaven.test.skip --no-config --disable-all"
)
# A run with one of these checks more than a run without.
WIDENING = _words("--all-features --all-targets --ignored --include-ignored -race --strict")
WIDENING_VALUES = _words("-tags --features")
# Other options that take a value, which must not be mistaken for a path to check.
VALUED = _words(
    "-n -j -o -p -c -f -W -D -count -timeout -coverprofile -ldflags --timeout --tb --maxfail --cov "
    "--cov-report --junitxml --durations --reporter --format --output-format --config --rootdir "
    "--config-file --cache-dir --color --ext --target --module --moduleResolution --outDir --jobs "
    "--configuration --verbosity --log-level --max-warnings --enable --disable --pool --mode"
)

SCRIPT_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("test", "tests", "runtests", "spec", "pytest", "coverage"), "test"),
    **dict.fromkeys(("e2e", "playwright", "cypress"), "e2e"),
    **dict.fromkeys(("lint", "eslint", "clippy", "vet"), "lint"),
    **dict.fromkeys(("typecheck", "types", "tsc", "mypy"), "types"),
    **dict.fromkeys(("build", "compile", "assemble"), "build"),
    **dict.fromkeys(("audit", "scan", "security"), "scan"),
    **dict.fromkeys(("check", "checks", "ci", "verify", "validate", "precommit"), "mixed"),
}
# A script with one of these in its name does something else than check.
CHORES = _words(
    "watch dev serve start clean install setup update gen generate ui open deploy publish release "
    "seed up down updates env"
)
# Besides a kind, a script file's name may hold only these: `check_prices.py` is no check.
SCRIPT_FILLERS = _words("run all unit integration smoke local")
