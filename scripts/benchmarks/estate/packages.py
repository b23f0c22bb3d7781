"""What the repositories depend on: invented packages, and real ones that have advisories."""

from __future__ import annotations

import base64
import hashlib
import itertools
import json
import random
import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from .sources import WORDS

INVENTED, REAL = 6000, 300
SHAPES = {
    "npm": "{}-{}{}",
    "PyPI": "{}-{}{}",
    "crates.io": "{}_{}{}",
    "RubyGems": "{}_{}{}",
    "Go": "code.example/{}/{}{}",
    "Maven": "example.{}:{}{}",
    "Packagist": "{}/{}{}",
}


@dataclass(frozen=True)
class Package:
    name: str
    version: str

    def digest(self, salt: object = "") -> str:
        return hashlib.sha256(f"{self}{salt}".encode()).hexdigest()

    def encoded(self, algorithm: str) -> str:
        return base64.b64encode(hashlib.new(algorithm, str(self).encode()).digest()).decode()


def fixed_versions(archive: Path, ecosystem: str) -> dict[str, list[str]]:
    """By package, oldest first. Each but the last is open to the advisories that came later."""
    fixes: dict[str, set[str]] = defaultdict(set)
    with zipfile.ZipFile(archive) as records:
        for name in records.namelist():
            for one in json.loads(records.read(name)).get("affected", []):
                if one.get("package", {}).get("ecosystem") == ecosystem:
                    events = [event for span in one.get("ranges", []) for event in span["events"]]
                    found = (event.get("fixed", "") for event in events)
                    plain = (text for text in found if re.fullmatch(r"\d+\.\d+\.\d+", text))
                    fixes[one["package"]["name"]].update(plain)
    return {
        name: sorted(versions, key=lambda text: [int(part) for part in text.split(".")])
        for name, versions in sorted(fixes.items())
        if 2 <= len(versions) <= 40 and name not in ("stdlib", "toolchain")
    }


class Registry:
    """A few of its packages are nearly everywhere, and most are rare."""

    def __init__(self, ecosystem: str, advisories: Path) -> None:
        chance = random.Random(ecosystem)
        real = fixed_versions(advisories / "osv" / ecosystem / "all.zip", ecosystem)
        self.versions = {
            SHAPES[ecosystem].format(*chance.sample(WORDS, 2), number): [
                f"1.{minor}.{chance.randrange(9)}" for minor in range(chance.randint(1, 12))
            ]
            for number in range(INVENTED)
        }
        self.invented = list(self.versions)
        self.real = chance.sample(list(real), min(REAL, len(real)))
        self.versions |= {name: real[name] for name in self.real}
        self.weights = list(itertools.accumulate(1 / (rank + 20) for rank in range(INVENTED)))

    def pick(self, chance: random.Random, count: int) -> list[Package]:
        # Most repositories are nearly up to date, and some are years behind.
        neglect = chance.random() ** 2
        names = set(chance.choices(self.invented, cum_weights=self.weights, k=count))
        weights = self.weights[: len(self.real)]
        names.update(chance.choices(self.real, cum_weights=weights, k=4 + count // 25))

        def version(name: str) -> str:
            versions = self.versions[name]
            behind = int(len(versions) * neglect * chance.random() + chance.random())
            return versions[max(0, len(versions) - 1 - behind)]

        return [Package(name, version(name)) for name in sorted(names)]
