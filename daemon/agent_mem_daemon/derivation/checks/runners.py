"""What each runner prints when it passes or fails.

Each pattern is matched at the start of a line that has lost its colour, its indentation and the
prefix that a task runner gave it.
"""

from typing import NamedTuple

from agent_mem_daemon.derivation.checks.check_tools import TOOLS, Kind


class Runner(NamedTuple):
    name: str
    kinds: tuple[Kind, ...]  # The kinds of script that may run it. Empty for a wrapper.
    tools: tuple[str, ...] = ()  # Its names in `check_tools`.
    failed: str = ""  # Its summary of a failure.
    failure: str = ""  # One failing test or error.
    passed: str = ""  # Its summary of a pass.
    part_passed: str = ""  # A pass of one package or hook, which says nothing of the others.
    failure_sample: str = (
        ""  # Sample failure lines, to test whether a `grep` would have hidden them.
    )
    fails_last: bool = False  # A failure always shows in its last lines.
    late_error: str = ""  # A line that can fail a run whose summary says that all passed.


_TESTS: tuple[Kind, ...] = ("test", "e2e")
_STATIC: tuple[Kind, ...] = ("lint", "types", "build")
_SOME = r"[1-9]\d*"
_PLACE = r"\S+\.\w+:\d+"
_PYTEST_TIME = r" in [\d.]+ ?s"

RUNNERS = (
    Runner(
        "pytest",
        _TESTS,
        ("pytest", "manage.py test"),
        failed=rf"=* ?(?:\d+ \w+, )*{_SOME} (?:failed|errors?)(?:, \d+ \w+)*{_PYTEST_TIME}"
        rf"|{_SOME} failed, \d+ passed|FAIL Required test coverage|!+ Interrupted: "
        r"|ImportError while loading conftest",
        failure=r"(?:FAILED|ERROR) \S+\.py\b|\S+\.py::\S+ (?:FAILED|ERROR)\b",
        passed=rf"=* ?\d+ passed(?:, \d+ (?!failed|error)\w+)*{_PYTEST_TIME}",
        part_passed=r"[.sxX]+ +\[100%\]$|\d+ passed$",
        failure_sample="FAILED a.py::b\n1 failed, 1 passed",
        fails_last=True,
    ),
    Runner(
        "unittest",
        _TESTS,
        ("pytest", "manage.py test"),
        failed=r"FAILED \((?:failures|errors|unexpected)",
        failure=r"(?:FAIL|ERROR): \w+ \([\w.]+\)",
        passed=r"Ran [1-9]\d* tests? in [\d.]+s: OK",  # Two lines, which `lines_of` joins.
        part_passed=r"OK(?: \((?:skipped|expected)[\w =,]+\))?$",
        failure_sample="FAILED (failures=1)",
        fails_last=True,
    ),
    Runner(
        "tox",
        (),
        ("tox", "nox"),
        failed=r"evaluation failed :\(|[\w.-]+: FAIL code \d|nox > Session \S+ failed",
        passed=r"congratulations :\)",
        part_passed=r"nox > Session \S+ was successful",
        failure_sample="evaluation failed\nFAIL code 1",
    ),
    Runner(
        "ruff",
        ("lint",),
        ("ruff check", "ruff format", "black", "flake8", "pylint"),
        failed=rf"Found {_SOME} errors?(?:\.$| \(\d+ fixed, {_SOME} remaining)"
        rf"|{_SOME} files? would be reformatted",
        failure=rf"{_PLACE}:\d+: [A-Z]+\d+\b|[A-Z]{{1,5}}\d{{3,4}} \S.* --> |[Ww]ould reformat:? "
        r"|(?:invalid-syntax|unformatted): ",
        passed=r"All checks passed!|Found \d+ errors? \(\d+ fixed, 0 remaining"
        r"|\d+ files? (?:already formatted|would be left unchanged)|Your code has been rated at 10",
    ),
    Runner(
        "mypy",
        ("types", "lint"),
        ("mypy", "pyright"),
        failed=rf"Found {_SOME} errors? in \d+ files? \(|{_SOME} errors?, \d+ warnings?, \d+ ",
        failure=r"\S+\.pyi?:\d+(?::\d+)?(?::| -) error: ",
        passed=r"Success: no issues found|0 errors, \d+ warnings?, \d+ ",
    ),
    Runner(
        "pre-commit",
        ("lint",),
        ("pre-commit run",),
        failure=r"(?!don't commit to branch)[^.].{0,100}?\.{3}Failed$",
        part_passed=r"[^.].{0,100}?\.{3}Passed$",
        failure_sample="...Failed",
    ),
    Runner(
        "Jest",
        _TESTS,
        ("jest", "react-scripts test"),
        failed=rf"(?:Tests|Test Suites): +{_SOME} failed|Jest: .*coverage threshold",
        failure=r"● (?!Console|Test suite failed|Validation|Deprecation)\S"
        r"|FAIL \S+\.[cm]?[jt]sx?\b",
        passed=r"Test Suites: +(?:\d+ skipped, )?\d+ passed",
        part_passed=r"Tests: +(?:\d+ (?:skipped|todo), )*\d+ passed",
        failure_sample="FAIL a.test.js\nTest Suites: 1 failed",
    ),
    Runner(
        "Vitest",
        _TESTS,
        ("vitest",),
        failed=rf"(?:Tests|Test Files) +{_SOME} failed|Errors +{_SOME} errors?$|ERROR: Coverage ",
        failure=r"FAIL  +\S",
        passed=r"Test Files +\d+ passed",
        part_passed=r"Tests +\d+ passed",
        failure_sample="FAIL  a.test.ts\nTest Files  1 failed",
        late_error="Errors  1 error",
    ),
    Runner(
        "node",
        _TESTS,
        ("node", "tap", "bats", "test file"),
        failed=rf"[#ℹ] (?:fail|cancelled) {_SOME}$",
        failure=r"not ok \d+ (?!.*# (?:TODO|SKIP))|✖ .* \([\d.]+ms\)$",
        passed=r"[#ℹ] fail 0$",
    ),
    Runner(
        "Bun",
        _TESTS,
        ("bun test",),
        failed=rf"(?:\d+ pass, )?{_SOME} (?:fail|errors?)$",
        failure=r"\(fail\) |# Unhandled error between tests|✗ .* \[[\d.]+m?s\]$",
        part_passed=r"(?:\d+ pass, )?0 fail$",
        failure_sample="1 fail",
        late_error="1 error",
        fails_last=True,
    ),
    Runner(
        "Playwright",
        _TESTS,
        ("playwright test",),
        failed=rf"{_SOME} (?:failed|interrupted)$",
        failure=r"\d+\) (?:\[.{1,60}\] › )?\S+:\d+:\d+ › ",
        part_passed=r"\d+ passed \([\d.]+m?[smh]\)$",
        failure_sample="1 failed",
    ),
    Runner(
        "Mocha",
        _TESTS,
        ("mocha",),
        failed=rf"{_SOME} failing$",
        failure=r"\d+\) [^\s\[][^›:]*$",
        part_passed=r"\d+ passing \(\d+m?[sm]\)$",
        failure_sample="1 failing",
        fails_last=True,
    ),
    Runner(
        "tsc",
        _STATIC,
        ("tsc", "svelte-check", "astro check", "next build"),
        failed=rf"Found {_SOME} errors?(?: in (?!\d+ files? \()|\.$)|svelte-check found {_SOME} e",
        failure=r"(?:\S.{0,300}?(?:\(\d+,\d+\):|:\d+:\d+ -) )?error TS\d+: |Type error: ",
        passed=r"Found 0 errors|svelte-check found 0 errors|- 0 errors$",
    ),
    Runner(
        "ESLint",
        ("lint",),
        ("eslint", "next lint", "stylelint", "oxlint"),
        failed=rf"✖ \d+ problems? \({_SOME} errors?|ESLint found too many warnings"
        rf"|Found \d+ warnings? and {_SOME} error",
        failure=r"(?:\S+:)?\d+:\d+ +(?:error |Error: )",
        passed=r"✖ \d+ problems? \(0 errors|✔ No ESLint warnings|Found \d+ warnings? and 0 errors",
    ),
    Runner(
        "Biome",
        ("lint",),
        ("biome check", "biome lint"),
        failed=rf"Found {_SOME} errors?\.$|× Some (?:errors|warnings) were emitted",
        failure=r"\S+ (?:lint/|assist/|parse |format |organizeImports ).*━ ×",
        part_passed=r"Checked \d+ files? in ",
        failure_sample="Found 1 error.\nSome errors were emitted",
        fails_last=True,
    ),
    Runner(
        "Prettier",
        ("lint",),
        ("prettier",),
        failed=r"\[warn\] Code style issues found",
        failure=r"\[warn\] \S+\.\w+$|\[error\] ",
        passed=r"All matched files use Prettier code style",
    ),
    Runner(
        "markdownlint",
        ("lint",),
        failed=rf"Summary: {_SOME} error",
        failure=rf"{_PLACE}(?::\d+)? (?:error )?MD\d+",
        passed=r"Summary: 0 error",
    ),
    Runner(
        "bundlers",
        ("build",),
        (
            "vite build",
            "next build",
            "astro build",
            "nuxt build",
            "webpack",
            "tsup",
            "ng build",
            "ng test",
        ),
        failed=r"error during build|[x✗] Build failed|Failed to compile|> Build error occurred"
        rf"|webpack .*compiled with {_SOME} error|Application bundle generation failed",
        passed=r"(?:[\d:]+ )?\[build\] Complete!|webpack .*compiled (?:successfully|with \d+ warn)",
        part_passed=r"✓ built in |✓ Compiled successfully|\w+ ⚡\ufe0f? Build success",
        failure_sample="error during build\nBuild failed",
        fails_last=True,
    ),
    Runner(
        "go test",
        _TESTS,
        ("go test",),
        failed=r"FAIL(?:$|\t| +\S+ \[build failed)|DONE \d+ tests.* \d+ (?:failure|error)",
        failure=r"--- FAIL: |=== FAIL: |panic: \S",
        passed=r"DONE \d+ tests(?:, \d+ skipped)? in ",
        part_passed=r"ok  ?\s+\S+\s+(?:[\d.]+s|\(cached\))(?!.*no tests to run)|PASS$",
        failure_sample="FAIL\ta\nFAIL",
        fails_last=True,
    ),
    Runner(
        "go vet",
        _STATIC,
        ("go vet", "go build", "golangci-lint run", "staticcheck"),
        failed=rf"{_SOME} issues:$",
        failure=r"(?:vet: )?\S+\.go:\d+:\d+: ",
        passed=r"0 issues\.$",
    ),
    Runner(
        "cargo test",
        _TESTS,
        ("cargo test",),
        failed=r"test result: FAILED|error: (?:test run|test|doctest|\d+ targets?) failed"
        rf"|Summary \[.* {_SOME} failed",
        failure=r"test \S.* \.\.\. FAILED$|---- \S+ stdout ----|FAIL \[ *[\d.]+s\]",
        passed=r"Summary \[.* tests? run: \d+ passed(?!.*(?:failed|timed out))",
        part_passed=r"test result: ok\.",
        failure_sample="test result: FAILED. 1 passed; 1 failed",
        late_error="error: test failed",
        fails_last=True,
    ),
    Runner(
        "cargo",
        _STATIC,
        ("cargo build", "cargo check", "cargo clippy", "cargo fmt"),
        failed=r"error: could not compile ",
        failure=r"error(?:\[E\d+\]: |: .* --> )|Diff in \S+\.rs",
        passed=r"Finished (?:`(?!test)[\w-]+` profile|dev|release) \[",
    ),
    Runner(
        "Maven",
        (),
        ("mvn",),
        failed=r"\[INFO\] BUILD FAILURE|BUILD FAILURE|\[ERROR\] Failed to execute goal"
        rf"|(?:\[ERROR\] )?Tests run: \d+, Failures: (?:{_SOME}|0, Errors: {_SOME})",
        failure=r"\[ERROR\] +(?:[\w.]+[.#]\w+(?::\d+| »)|\S+\.(?:java|kt):)|.{1,300}<<< [A-Z]+!$",
        passed=r"(?:\[INFO\] )?BUILD SUCCESS$",
    ),
    Runner(
        "Gradle",
        (),
        ("gradle",),
        failed=rf"BUILD FAILED|FAILURE: Build |\d+ tests? completed, {_SOME} failed",
        failure=r"\w.{0,200} > .{1,200} FAILED$|\S+\.java:\d+: error: |e: \S+\.kts?:",
        passed=r"BUILD SUCCESSFUL",
    ),
    Runner(
        "dotnet test",
        _TESTS,
        ("dotnet test",),
        failed=rf"Failed! +- +Failed: |Test Run Failed|Test summary: total: \d+, failed: {_SOME}",
        failure=r"Failed \S.* \[[<\d .]+m?s\]$",
        passed=r"Test summary: total: \d+, failed: 0",
        part_passed=r"Passed! +- +Failed: +0|Test Run Successful",
        failure_sample="Failed!  - Failed: 1, Passed: 1",
    ),
    Runner(
        "dotnet",
        _STATIC,
        ("dotnet build",),
        failed=rf"Build FAILED|Build failed with |{_SOME} Error\(s\)$",
        failure=r"\S.{0,300}?: error (?:CS|MSB|NU|FS|BC|NETSDK)\d+: ",
        passed=r"Build succeeded|0 Error\(s\)$",
    ),
    Runner(
        "RSpec",
        _TESTS,
        ("rspec", "rails test", "test file"),
        failed=rf"\d+ examples?, (?:{_SOME} failures?|0 failures.* errors? occurred)"
        rf"|\d+ runs, \d+ assertions, (?:{_SOME} failures|0 failures, {_SOME} errors)",
        failure=r"rspec '?\./\S+ # ",
        passed=rf"{_SOME} examples?, 0 failures|{_SOME} runs, \d+ assertions, 0 failures, 0 errors",
    ),
    Runner(
        "PHPUnit",
        _TESTS,
        ("phpunit",),
        failed=r"FAILURES!|ERRORS!|Tests: \d+, Assertions: \d+.*(?:Failures|Errors): ",
        failure=r"\d+\) [\w\\]+::\w+",
        passed=r"OK \(\d+ tests?, |OK, but "
        r"|Tests: +(?:\d+ (?!failed)\w+, )*\d+ passed \(\d+ assert",
    ),
    Runner(
        "Swift",
        (*_TESTS, "build"),
        ("swift test", "xcodebuild"),
        failed=rf"Executed \d+ tests?, with (?:\d+ tests? skipped and )?{_SOME} failures?"
        r"|\S+ +Test run with .* failed|\*\* (?:BUILD|TEST) FAILED",
        failure=r"Test [Cc]ase '.*' failed|\S+ +Test .* failed after ",
        passed=r"\*\* (?:BUILD|TEST) SUCCEEDED",
        # XCTest and Swift Testing each report their own half.
        part_passed=rf"Executed {_SOME} tests?, with (?:\d+ tests? skipped and )?0 failures"
        rf"|\S+ +Test run with {_SOME} .* passed",
        failure_sample="Test Suite failed\nExecuted 2 tests, with 1 failure",
    ),
    Runner(
        "swift build",
        _STATIC,
        ("swift build",),
        failure=r"\S+\.swift:\d+(?::\d+)?: error: ",
        passed=r"(?:Build|Compiling) complete!",
    ),
    Runner(
        "a project's own test script",
        _TESTS,
        ("test file", "node"),
        failed=rf"(?:\W{{1,3}} )?{_SOME} tests? failed\.?$|Failed: +{_SOME}$",
        part_passed=r"(?:\W{1,3} )?(?:[Aa]ll )?[\w -]{0,40}tests passed[.!]?$|Failed: +0$",
        failure_sample="Failed: 1",
        fails_last=True,
    ),
    Runner(
        "scanners",
        ("scan",),
        tuple(tool.name for tool in TOOLS.values() if tool.kind == "scan"),
        failed=rf"(?:[Ff]ound )?{_SOME} (?:known |\w+ severity )?vulnerabilit"
        rf"|.{{0,30}}leaks found: {_SOME}"
        rf"|error: {_SOME} vulnerabilit|Your code is affected by {_SOME}|Issues ?: {_SOME}$"
        rf"|Passed checks: \d+, Failed checks: {_SOME}|.{{0,40}}\({_SOME} blocking\)"
        r"|.{0,60}advisories FAILED",
        failure=r">> Issue: \[|Vulnerability #\d+: |ID: +RUSTSEC",
        passed=r"found 0 vulnerabilities|No (?:known )?vulnerabilities found|No issues identified"
        r"|.{0,30}no leaks found|Issues ?: 0$|.{0,40}\(0 blocking\)",
    ),
    Runner(
        "turbo",
        (),
        failed=r"ERROR +run failed|Failed: +\S+#",
        passed=rf"Tasks: +(?P<tasks>{_SOME}) successful, (?P=tasks) total",
    ),
    Runner(
        "npm, pnpm, Yarn and Bun",
        (),
        failed=r"npm (?:error|ERR!) (?:Lifecycle script|Test failed|code ELIFECYCLE)"
        r"|\[?(?:ELIFECYCLE|ERR_PNPM_RECURSIVE_(?:RUN|EXEC)_FIRST_FAIL)"
        rf"|error Command failed with exit code|error: script \".*\" exited"
        rf"|Exited with code {_SOME}",
    ),
    Runner("make", (), failed=r"g?make(?:\[\d+\])?: \*\*\* \[|error: [Rr]ecipe `.*` failed"),
    Runner("mise", (), failed=r"(?:mise )?ERROR task failed|task: Failed to run task"),
    Runner(
        "hook managers",
        (),
        failed=r"husky - \S+ (?:script failed|hook exited)|pre-commit hook failed|🥊 \S",
    ),
)

# Each runner compiles first, so a failure line of the runner given here is its failure too.
COMPILERS = {
    "go test": "go vet",
    "cargo test": "cargo",
    "dotnet test": "dotnet",
    "Swift": "swift build",
    "bundlers": "tsc",
}

# The tool refused its arguments or its own settings. Some then print a summary all the same.
REFUSED = (
    r"(?:\S+ )?E902 |error TS(?:5023|5025|5057|5058|6053|18003):|mypy: (?:can't|cannot) read file"
    r"|pattern \S+ (?:directory prefix|lstat)|stat \S+ (?:directory not found|no such file)"
    r"|no Go files in |named files must |go: cannot write multiple|go: warning: .* matched no pack"
    r"|(?:package \S+ )?build constraints exclude all|flag provided but not defined"
    r"|Oops! Something went wrong|No files matching the pattern|\[error\] No files matching"
    r"|(?:⎯+ )?Startup Error|failed to load config from|● (?:Validation Error|Unrecognized CLI)"
    r"|Error: Can't find a root directory|Error: No tests found|ruff failed$"
    r"|× Biome exited because the configuration|× No files were processed"
    r"|\S+ internalError/(?:io|fs)"
    r"|The command is terminated due to an error|Error: can't load config|level=error msg=\"Running"
    r"|Error: Invalid [\w ]{0,30}configuration|\[fail\] Required [\w ]{0,30}variables"
    r"|MSBUILD : error MSB100|> No tests found for given includes|.{0,200}there is no POM in this"
    r"|.{0,200}No tests matching pattern|.{0,30}provided environments not found"
    r"|(?:\S+:)?(?: line \d+:)? ?cd:(?:\d+:)? .*(?:[Nn]o such file|can't cd)"
    r"|An unexpected error has occurred: |An error has occurred: Invalid(?:Config|Manifest)"
    r"|.{0,40}Command \"\S+\" not found|don't commit to branch\.+Failed"
)
NOT_STARTED = REFUSED + (
    r"|(?:\S+: )?(?:[Ee]rror: |CACError: )(?:unexpected argument|unrecognized (?:argument|option)"
    r"|[Uu]nknown (?:option|flag|argument|command|shorthand)|invalid value '|no (?:test|bin) target"
    r"|package ID specification|[Nn]o such option|failed to parse manifest)"
    r"|(?:Invalid|Unknown|Unrecognized) (?:option|argument|flag)s?:? ['\"`-]"
    r"|\S*python[\d.]*: can't open file|ERROR: \S+\.(?:toml|ini|cfg):|Task '\S+' not found in "
    r"|\[ERROR\] Unknown lifecycle phase|error: [Jj]ustfile does not contain|"
    r"(?:\S*sh|g?make|env):(?:\d+:)? (?:line \d+: |\d+: )?(?:\S+: )?(?:command )?not found"
    r"|\S*(?:sh|env|make): (?:line \d+: |\d+: )?\S+: (?:No such file or|Permission denied)"
    r"|\S*sh:(?:\d+:)? no such file or directory: |\(eval\):\d+: (?:command not found|no such file)"
    r"|\S*python[\d.]*: No module named |.{1,300}: bad interpreter: "
    r"|.{1,60} is not recognized as (?:an internal|the name|a name)"
    r"|error: (?:Failed to spawn|Script not found|no such command|unrecognized subcommand)"
    r"|error: could not find `Cargo\.toml`|go: (?:go\.mod|cannot find)"
    r"|npm (?:error|ERR!) (?:Missing script|could not determine executable|code ENOENT)"
    r"|\[?ERR_PNPM_(?!\w+_FIRST_FAIL)|No projects matched the filters"
    r"|This is not the tsc command|To get access to the TypeScript"
    r"|g?make: \*\*\* No (?:rule to make target|targets)|mise ERROR no task"
    r"|ERROR: (?:file or directory not found|not found:|usage: )|=* ?no tests ran in "
    r"|(?:error: )?No test(?: file)?s found|The following filters did not match any test files"
)
# With one of these lines, a run that did not fail has still not passed.
CUT_SHORT = r"!+ KeyboardInterrupt|KeyboardInterrupt$|\^C"
ALL_SKIPPED = (
    r"=* ?\d+ (?:skipped|deselected)(?:, \d+ (?!passed)\w+)* in "
    r"|Tests:? +\d+ skipped(?:, \d+ total| \()"
)
# These report a pass for each package or hook, so a timeout can hide a later failure.
IN_PARTS = ("go test", "cargo test", "dotnet test", "pre-commit", "tox")
# These print nothing when all is well.
SILENT = frozenset(
    {"tsc", "eslint", "stylelint", "go build", "go vet", "golangci-lint run", "staticcheck"}
    | {"cargo fmt", "flake8", "isort", "shellcheck", "actionlint", "yamllint", "py_compile"}
)
# These programs print a last line of their own when a script fails. npm does not.
ANNOUNCERS = frozenset({"bun", "pnpm", "yarn", "make", "gmake", "just", "task", "mise", "turbo"})
