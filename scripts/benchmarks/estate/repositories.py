"""Bare repositories. Each one's number decides all that is in it."""

from __future__ import annotations

import math
import random
import string
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .lockfiles import KINDS, Graph
from .packages import Package, Registry
from .sources import WORDS, source

# Medians of log-normal spreads, whose means are about twice that.
FILES, FILE_BYTES = 60, 2500
# One repository in this many changes before the second night, and one in that many leaks a token.
CHANGED_IN, LEAKS_IN = 20, 50
COMMON = {".gitignore": "node_modules/\n.env\nbuild/\n", "LICENSE": "All rights reserved.\n"}

registry = cache(Registry)


@dataclass
class Repository:
    name: str
    # The first night's and the second's, which may be the same.
    commits: list[str]
    files: int
    size: int
    packages: int
    # Whether it locks the package that the new advisory is about.
    is_exposed: bool

    def move_to(self, folder: Path, night: int) -> None:
        (folder / self.name / "refs/heads/main").write_text(self.commits[night] + "\n")


def popular_package(advisories: Path) -> str:
    return registry("npm", advisories).invented[0]


def spread(chance: random.Random, median: int, most: int, width: float = 1.1) -> int:
    return min(most, 1 + int(chance.lognormvariate(math.log(median), width)))


def sources(chance: random.Random, language: str, count: int) -> dict[str, bytes]:
    folders = ["/".join(chance.sample(WORDS, chance.randint(1, 3))) for _ in range(1 + count // 8)]
    files = {}
    for suffix in chance.choices([language, "md", "yml", "html", "png"], [75, 6, 8, 7, 4], k=count):
        top = "tests" if chance.random() < 0.25 else "src"
        path = f"{top}/{chance.choice(folders)}/{'_'.join(chance.sample(WORDS, 2))}.{suffix}"
        size = spread(chance, FILE_BYTES, 200_000)
        if suffix == "png":
            files[path] = b"\x89PNG\r\n\x1a\n\0" + chance.randbytes(4 * size)
        else:
            files[path] = source(chance, suffix, size).encode()
    return files


def commit(files: dict[str, bytes], mark: int) -> bytes:
    """For git fast-import."""
    head = (
        f"commit refs/heads/main\nmark :{mark}\ncommitter Bench <bench@code.example> {mark} +0000\n"
    )
    entries = (
        b"M 644 inline %s\ndata %d\n%s\n" % (path.encode(), len(content), content)
        for path, content in files.items()
    )
    return head.encode() + b"data 0\n" + b"".join(entries) + b"get-mark :%d\n" % mark


def generate(folder: Path, advisories: Path, number: int) -> Repository:
    chance = random.Random(number)
    (write,) = chance.choices(list(KINDS), [kind[0] for kind in KINDS.values()])
    _, ecosystem, language, median = KINDS[write]
    known = registry(ecosystem, advisories)
    packages = known.pick(chance, spread(chance, median, 4000, 0.6))

    def locked() -> dict[str, bytes]:
        texts = write(Graph(random.Random(number), packages))
        return {path: text.encode() for path, text in texts.items()}

    own = sources(chance, language, 3 + spread(chance, FILES, 4000))
    files = own | locked() | {path: text.encode() for path, text in COMMON.items()}
    if chance.randrange(LEAKS_IN) == 0:
        token = "gh" + "p_" + "".join(chance.choices(string.ascii_letters + string.digits, k=36))
        files["deploy/release.yml"] = f"github_token: {token}\n".encode()
    stream = commit(files, 1)
    if number % CHANGED_IN == 0:
        change = {path: own[path] + b"\n" for path in chance.sample(list(own), 3)}
        change |= sources(chance, language, 2)
        if number % (3 * CHANGED_IN) == 0:
            for place in chance.sample(range(len(packages)), 3):
                name = packages[place].name
                packages[place] = Package(name, known.versions[name][-1])
            change |= locked()
        stream += commit(change, 2)
    path = folder / f"service-{number:05}.git"
    for inner in ("objects", "refs/heads"):
        (path / inner).mkdir(parents=True, exist_ok=True)
    (path / "HEAD").write_text("ref: refs/heads/main\n")
    command = "git -c fastimport.unpackLimit=0 -c core.fsync=none fast-import --quiet --force"
    said = subprocess.check_output([*command.split(), "--depth=0"], input=stream, cwd=path).split()
    return Repository(
        path.name,
        [said[0].decode(), said[-1].decode()],
        len(files),
        sum(map(len, files.values())),
        len(packages),
        ecosystem == "npm" and any(one.name == popular_package(advisories) for one in packages),
    )
