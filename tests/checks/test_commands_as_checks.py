import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_mem_daemon.derivation.checks.commands import check_runs
from agent_mem_daemon.model.turns import Command

CWD = "/home/dev/shop"


def outcomes(line, exit_code):
    return {run.check.tool: run.outcome for run in check_runs(Command(line, exit_code), CWD)}


def check(line):
    (run,) = check_runs(Command(line, 0), CWD)
    return run.check


@pytest.mark.parametrize(
    "spelling",
    [
        "python3.12 -B -m pytest -q -x --tb short tests/api/",
        "uv run --with pytest-cov pytest -n 4 ./tests/api",
        "poetry run coverage run -m pytest tests/api 2>&1",
        "CI=1 env -u X timeout 60s .venv/bin/pytest tests/api > out.log",
        "bash -lc 'cd tests && pytest api'",
        "source .venv/bin/activate && pytest \\\n  tests/api  # again",
        f"(cd /tmp; ls); pytest {CWD}/tests/api",
        "docker compose exec -T web pytest tests/api",
        "python -m unittest tests.api",
        r".venv\Scripts\python.exe -m pytest tests\api",
    ],
)
def test_wrappers_and_cosmetic_options_make_no_difference(spelling):
    assert check(spelling) == check("pytest tests/api")


@pytest.mark.parametrize(
    ("kind", "lines"),
    [
        ("test", "npm t; yarn test; pnpm run test:unit; bun test; npx vitest run; node --test"),
        ("test", "cargo +nightly test; go test ./...; ./gradlew :app:test; mvn -q clean test"),
        ("test", "make -j4 test; just test; ./run_tests.sh; bash scripts/test.sh; tox -e py311"),
        ("test", "python test_cart.py; python manage.py test; bundle exec rspec; dotnet test"),
        ("test", "php artisan test; node cart.test.js; mise run test; hatch run test; deno test"),
        ("build", "make; npm run build; cargo check; go build .; cmake --build out; mvn package"),
        ("lint", "ruff check .; ruff format --check; pnpm eslint src; cargo clippy; go vet"),
        ("types", "npx tsc --noEmit; uvx mypy .; node --run typecheck; yarn type-check"),
        ("e2e", "npm run test:e2e; pnpm exec playwright test; npx cypress run"),
        ("mixed", ".ci/run; make check; npm run ci"),
    ],
)
def test_the_usual_checks_are_known(kind, lines):
    for line in lines.split("; "):
        assert check(line).kind == kind, line


@pytest.mark.parametrize(
    "line",
    [
        *("grep -r pytest .", "test -f x", "echo 'a; pytest'", "git tag -m 'make test'"),
        *("cat > x.sh <<'EOF'\npytest\nEOF", "pytest --version", "pytest --collect-only"),
        *("npm ci", "npm install jest", "npm run test:watch", "make clean", "make -n test"),
        *("pip install pytest", "ruff format .", "python check_prices.py", "python -c 'pytest'"),
        *("cat test_cart.py", "which pytest", "pytest &", "bash -n test.sh", "uv add pytest"),
    ],
)
def test_other_commands_are_no_checks(line):
    assert outcomes(line, 1) == outcomes(line, 0) == {}


@pytest.mark.parametrize(
    ("line", "exit_code", "expected"),
    [
        ("mypy && pytest", 0, {"mypy": "passed", "pytest": "passed"}),
        ("mypy && pytest", 1, {"mypy": "suspect", "pytest": "suspect"}),
        ("mypy; pytest", 1, {"mypy": "masked", "pytest": "failed"}),
        ("cd api && pytest && echo ok", 1, {"pytest": "failed"}),
        ("pip install . && pytest", 1, {"pytest": "suspect"}),
        ("pytest && git push", 1, {}),
        ("pytest && grep x log", 1, {}),
        ("grep x log && pytest", 1, {}),
        ("make lint test", 2, {"lint": "suspect", "test": "suspect"}),
        ("pytest 2>&1 | tail -5", 0, {"pytest": "masked"}),
        ("pytest | grep FAILED", 1, {"pytest": "masked"}),
        ("mypy && pytest | tail", 1, {"mypy": "failed"}),
        ("set -o pipefail; pytest | tail", 0, {"pytest": "passed"}),
        ("bash -o pipefail -c 'pytest | tee log'", 1, {"pytest": "failed"}),
        ("set -o pipefail; pytest | grep FAILED", 1, {}),
        ("pytest || true", 0, {"pytest": "masked"}),
        ("pytest && echo yes || echo no", 0, {"pytest": "masked"}),
        ("pytest || exit 1; echo ok", 0, {"pytest": "passed"}),
        ("pytest; echo $?", 0, {"pytest": "masked"}),
        ("set -euo pipefail\nmypy\npytest", 0, {"mypy": "passed", "pytest": "passed"}),
        ("set -e\nmypy && echo ok\npytest", 0, {"mypy": "masked", "pytest": "passed"}),
        ("if pytest; then echo ok; fi", 0, {"pytest": "masked"}),
        ("! pytest", 0, {"pytest": "masked"}),
        ("{ mypy && pytest; } | tail", 0, {"mypy": "masked", "pytest": "masked"}),
        ("cat > a.py <<EOF\nmypy\nEOF\npytest", 0, {"pytest": "passed"}),
        ("pytest", 127, {"pytest": "not_started"}),
        ("pytest", 130, {"pytest": "masked"}),
        ("pytest", None, {"pytest": "masked"}),
        ("pytest tests/typo.py", 4, {"pytest": "not_started"}),
    ],
)
def test_what_an_exit_code_proves(line, exit_code, expected):
    assert outcomes(line, exit_code) == expected


@pytest.mark.parametrize(
    ("wider", "narrower"),
    [
        ("pytest", "pytest tests/api"),
        ("pytest", "pytest -k total"),
        ("pytest", "pytest --lf"),
        ("pytest", "python test_cart.py"),
        ("pytest tests/a.py", "pytest tests/a.py::test_total[1]"),
        ("pytest -k 'a or b'", "pytest -k a"),
        ("go test ./...", "go test"),
        ("go test ./a/...", "go test ./a -run TestX -count 1"),
        ("go test -tags e2e ./...", "go test ./..."),
        ("cargo test", "cargo test -p core total"),
        ("cargo test", "cargo check"),
        ("npm test", "npm test -- -t total"),
        ("pnpm test", "pnpm --filter api test"),
        ("npm test", "npm test -w api"),
        ("yarn test", "npx jest cart.test.ts"),
        ("make test", "pytest"),
        ("make lint", "ruff check src"),
        ("make test", "make test TEST=cart"),
        ("mvn verify", "mvn test -Dtest=Cart"),
        ("gradle build", "gradle build -x test"),
        ("bun run test:unit", "bun test tests/unit/urls.test.ts"),
        ("npm run test:integration", "npx vitest run test/integration"),
    ],
)
def test_only_the_wider_run_answers_for_the_other(wider, narrower):
    assert check(wider).covers(check(narrower))
    assert not check(narrower).covers(check(wider))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("pytest", "mypy"),
        ("npm test", "pytest"),
        ("bun run test:unit", "bun test tests/integration/urls.test.ts"),
        ("bun run test:unit", "bun test tests/unit tests/e2e"),
        ("npm test", "npm run test:e2e"),
        ("npm test", "npx playwright test"),
        ("npm run build:docs", "npm run build"),
        ("pytest tests/api", "pytest tests/api2"),
        ("cd web && npm test", "npm --prefix api test"),
        ("mvn install -DskipTests", "mvn test"),
    ],
)
def test_different_checks(one, other):
    assert not check(one).covers(check(other))
    assert not check(other).covers(check(one))


@pytest.mark.parametrize(
    ("one", "other"),
    [("pytest", "pytest tests/"), ("npm test", "npx vitest run"), ("npm test", "bun run test")],
)
def test_spellings_of_a_whole_suite(one, other):
    assert check(one).covers(check(other))
    assert check(other).covers(check(one))


PIECES = [
    *("pytest", "npm", "run", "test", "make", "bash", "-c", "cd", "set", "-e", "uv", "if", "done"),
    *("&&", "||", "|", ";", "&", "\n", "(", ")", "{", "}", "'", '"', "''", '""', "\\", "$(", "<<E"),
    *("--", "-k", "--filter", "-C", "exit", "~", "//", "..", "mvn", "node", ">", "#", "x.py", "\0"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map(" ".join), st.sampled_from([0, 1]))
def test_no_line_proves_the_opposite_of_its_exit_code(line, exit_code):
    impossible = {"passed"} if exit_code else {"failed", "suspect"}
    for run in check_runs(Command(line, exit_code), CWD):
        assert run.outcome not in impossible
        assert run.check.covers(run.check)
