"""Counts the characters that a scripted 30-step repair sends, with and without context projection.

The project is ten modules of Python's own library, with one defect put in. The model is a script
behind an OpenAI-compatible server on loopback, which keeps the body of each request.
"""

from __future__ import annotations

import importlib
import inspect
import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

Call = tuple[str, dict[str, Any]]

FASTFIX_REDUCTION = 0.409
MODULES = "argparse configparser csv fnmatch getopt glob netrc shlex tempfile textwrap".split()
RIGHT, WRONG, MISTAKEN = "return \"''\"", "return str()", "return '\"\"'"
TESTS = """import unittest

from toolkit import shlex, textwrap


class Cases(unittest.TestCase):
    def test_empty_argument(self):
        self.assertEqual(shlex.join(["echo", ""]), "echo ''")

    def test_split(self):
        self.assertEqual(shlex.split("a 'b c'"), ["a", "b c"])

    def test_wrap(self):
        self.assertEqual(textwrap.wrap("a b", 1), ["a", "b"])
"""


def script() -> list[Call]:
    """A search with two wrong turns, one mistaken edit, and then the fix."""
    file = "toolkit/shlex.py"

    def read(module: str, line: int = 1) -> Call:
        return "read_file", {"path": f"toolkit/{module}.py", "start_line": line}

    def search(query: str) -> Call:
        return "search_code", {"query": query}

    def replace(old: str, new: str) -> Call:
        return "replace_text", {"path": file, "old_text": old, "new_text": new}

    targeted: Call = ("run_pytest", {"scope": "targeted", "targets": ["test_empty_argument"]})
    diff: Call = ("show_git_diff", {})
    account = {
        "summary": "Quote an empty argument",
        "root_cause": "It was dropped",
        "confidence": 1,
    }
    return [
        ("show_tree", {}),
        ("read_file", {"path": "tests/test_toolkit.py"}),
        targeted,
        search("argument"),
        read("getopt"),
        search("def parse_args"),
        read("argparse"),
        read("argparse", 201),
        search("quote"),
        read("csv"),
        read("csv", 201),
        search(".join("),
        read("textwrap"),
        search("def join"),
        read("shlex"),
        read("shlex", 201),
        replace(WRONG, MISTAKEN),
        targeted,
        diff,
        read("shlex", 201),
        search("shlex"),
        read("netrc"),
        ("rollback_changes", {"reason": "the test wants single quotes"}),
        read("shlex", 201),
        replace(WRONG, RIGHT),
        targeted,
        ("run_pytest", {"scope": "regression"}),
        ("run_ruff", {}),
        diff,
        ("submit_repair", {**account, "changed_files": [file], "tests_run": ["all"]}),
    ]


def write_project(folder: Path) -> None:
    (folder / "toolkit").mkdir(parents=True)
    (folder / "toolkit/__init__.py").touch()
    for name in MODULES:
        source = inspect.getsource(importlib.import_module(name))
        if name == "shlex":
            source = source.replace(RIGHT, WRONG)
        (folder / f"toolkit/{name}.py").write_text(source)
    (folder / "tests").mkdir()
    (folder / "tests/test_toolkit.py").write_text(TESTS)


def run(nightmend: str, scratch: Path, projection: bool) -> list[str]:
    """The body of each request."""
    bodies: list[str] = []
    calls = script()

    class Model(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            name, arguments = calls[len(bodies)]
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {
                "index": 0,
                "id": f"call_{len(bodies)}",
                "type": "function",
                "function": function,
            }
            choice = {"index": 0, "delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(
                f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode()
            )

        def log_message(self, format: str, *args: Any) -> None:
            pass

    server = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    environment = {name: value for name, value in os.environ.items() if "NIGHTMEND" not in name}
    environment |= {
        "NIGHTMEND_HOME": str(scratch / "home"),
        "NIGHTMEND_AGENT_PROJECTION": str(projection).lower(),
        "OPENAI_COMPAT_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1",
    }
    command = [nightmend, "fix", str(scratch / "project"), "--issue", "An empty argument is lost"]
    command += ["--test", "test_empty_argument", "--tools", "structured"]
    command += ["--model", "openai_compat/script"]
    ran = subprocess.run(command, env=environment, capture_output=True, text=True)
    server.shutdown()
    if ran.returncode != 0 or len(bodies) != len(calls):
        sys.exit(f"The scripted repair did not end verified:\n{ran.stderr}{ran.stdout}")
    return bodies


def uncached(bodies: list[str]) -> tuple[int, int]:
    """What a prefix cache would miss: in characters, and how often an old message changed."""
    total, breaks, before = len(bodies[0]), 0, json.loads(bodies[0])["messages"]
    for messages in (json.loads(body)["messages"] for body in bodies[1:]):
        same = [old == new for old, new in zip(before, messages)]
        shared = same.index(False) if False in same else len(same)
        total += len(json.dumps(messages[shared:]))
        breaks += shared < len(before)
        before = messages
    return total, breaks


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_project(Path(folder) / "project")
        whole, projected = (run(sys.argv[1], Path(folder), on) for on in (False, True))
    sent = [sum(map(len, bodies)) for bodies in (whole, projected)]
    reduction = 1 - sent[1] / sent[0]
    result = {
        "steps": len(projected),
        "characters_without": sent[0],
        "characters_with": sent[1],
        "largest_request_without": max(map(len, whole)),
        "largest_request_with": max(map(len, projected)),
        "uncached_characters_without": uncached(whole)[0],
        "uncached_characters_with": uncached(projected)[0],
        "cache_breaks": uncached(projected)[1],
        "reduction": round(reduction, 3),
        "fastfix_reduction": FASTFIX_REDUCTION,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
