"""Reports each test's outcome from inside pytest or unittest, one JSON object a line.

The first runner to start takes the report's path out of the environment, so
that its workers, and any runner that the tests themselves start, stay silent.

PYTEST_DONT_REWRITE: otherwise pytest warns that this module was imported before
it started, and some projects make warnings errors.
"""

from __future__ import annotations

import json
import os
import sys
import unittest
from typing import Any, Callable

_FOLDER = os.path.join(os.getcwd(), "")
_ONLY_FILES = os.environ.get("NIGHTMEND_ONLY_FILES", "").splitlines()


def _is_wanted(name: str) -> bool:
    return not _ONLY_FILES or name.partition("::")[0] in _ONLY_FILES


def _claim() -> Callable[[str, str, str], None] | None:
    path = os.environ.pop("NIGHTMEND_REPORT", None)
    if path is None:
        return None
    # Bound now, because tests may replace `open`, `os.write` or the file system.
    descriptor, write, dumps = os.open(path, os.O_WRONLY | os.O_APPEND), os.write, json.dumps

    def report(name: str, status: str, message: str) -> None:
        line = dumps({"name": name, "status": status, "message": message[:400]})
        write(descriptor, (line + "\n").encode())

    return report


class _PytestReporter:
    def __init__(self, report: Callable[[str, str, str], None]) -> None:
        self.report = report
        self.outcomes: dict[str, tuple[str, str]] = {}

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.report(report.nodeid or "conftest.py", "broken", _pytest_message(report))

    def pytest_runtest_logreport(self, report: Any) -> None:
        status, _ = self.outcomes.get(report.nodeid, ("skipped", ""))
        if report.failed and status != "failed":
            self.outcomes[report.nodeid] = ("failed", _pytest_message(report))
        elif report.when == "call" and report.passed and status != "failed":
            self.outcomes[report.nodeid] = ("passed", "")
        if report.when == "teardown" or report.when == "???":
            self.report(report.nodeid, *self.outcomes.pop(report.nodeid, ("skipped", "")))


def _pytest_message(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None:
        return str(crash.message).split("\n")[0]
    return str(report.longrepr).strip().split("\n")[-1].lstrip("E").strip()


def pytest_configure(config: Any) -> None:
    report = _claim()
    if report is not None:
        config.pluginmanager.register(_PytestReporter(report))
        config.option.maxfail = 0


def pytest_collection_modifyitems(items: list[Any]) -> None:
    items[:] = [item for item in items if _is_wanted(item.nodeid)]


def watch_unittest() -> None:
    """Called as the interpreter starts. Django's runner is built on this one too."""
    run = unittest.TextTestRunner.run

    def watched_run(runner: Any, suite: Any) -> Any:
        report = _claim()
        if report is not None:
            _drop_unwanted(suite)
            make_result, planned = runner._makeResult, _names_by_id(suite)
            runner._makeResult = lambda: _watch(make_result(), report, planned)
            # Stopping at the first failure would hide how much never ran.
            runner.failfast = False
        return run(runner, suite)

    unittest.TextTestRunner.run = watched_run  # type: ignore[assignment,method-assign]


def _drop_unwanted(suite: Any) -> None:
    parts = getattr(suite, "_tests", []) if _ONLY_FILES else []
    for part in list(parts):
        _drop_unwanted(part)
        if isinstance(part, unittest.TestCase) and not _is_wanted(_unittest_name(part)):
            parts.remove(part)


def _names_by_id(suite: Any) -> dict[str, str]:
    if isinstance(suite, unittest.TestCase):
        return {suite.id(): _unittest_name(suite)}
    parts = suite if isinstance(suite, unittest.TestSuite) else ()
    return {key: name for part in parts for key, name in _names_by_id(part).items()}


def _concerned(test: Any, planned: dict[str, str]) -> list[str]:
    """A class's or module's set-up stands for each test that it keeps from running."""
    hook, _, scope = str(test.id()).partition(" (")
    if hook not in ("setUpClass", "setUpModule"):
        return [_unittest_name(test)]
    kept = [name for key, name in planned.items() if key.startswith(scope.rstrip(")") + ".")]
    return kept or [_unittest_name(test)]


def _watch(result: Any, report: Callable[[str, str, str], None], planned: dict[str, str]) -> Any:
    def wrap(method: str, status: str) -> None:
        original = getattr(result, method)

        def wrapper(test: Any, *details: Any) -> Any:
            error = details[-1] if details and isinstance(details[-1], tuple) else None
            if method != "addSubTest" or error:
                message = f"{error[0].__name__}: {error[1]}".strip() if error else ""
                if type(test).__name__ == "_FailedTest":
                    report(test._testMethodName, "broken", message.split("\n")[-1])
                else:
                    for name in _concerned(test, planned):
                        report(name, status, message.split("\n")[0])
            return original(test, *details)

        setattr(result, method, wrapper)

    wrap("addSuccess", "passed")
    for method in ("addFailure", "addError", "addSubTest", "addUnexpectedSuccess"):
        wrap(method, "failed")
    for method in ("addSkip", "addExpectedFailure"):
        wrap(method, "skipped")
    return result


def _unittest_name(test: Any) -> str:
    """As pytest would name it: `package/module.py::Class::test`."""
    module, name = type(test).__module__, str(test.id())
    if not name.startswith(module + "."):
        return name
    # A module's name depends on where discovery starts, and its file does not.
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    path = file[len(_FOLDER) :] if file.startswith(_FOLDER) else module.replace(".", "/") + ".py"
    return os.path.normpath(path) + "::" + name[len(module) + 1 :].replace(".", "::", 1)
