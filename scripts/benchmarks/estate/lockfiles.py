"""Manifests and lockfiles, laid out as their package managers write them."""

from __future__ import annotations

import json
import random
from typing import Any, Callable

from .packages import Package

Files = dict[str, str]


class Graph:
    """Every package is reached from the direct ones."""

    def __init__(self, chance: random.Random, packages: list[Package]) -> None:
        self.all = packages
        order = chance.sample(packages, len(packages))
        self.direct = sorted(order[: 4 + len(order) // 25], key=str)
        self.needs: dict[Package, list[Package]] = {one: [] for one in order}
        for place, one in enumerate(order[len(self.direct) :], len(self.direct)):
            for parent in {chance.randrange(place) for _ in range(chance.randint(1, 3))}:
                self.needs[order[parent]].append(one)


def ranges(packages: list[Package]) -> dict[str, str]:
    return {one.name: f"^{one.version}" for one in packages}


def tarball(one: Package) -> str:
    return f"https://npm.example/{one.name}/-/{one.name.split('/')[-1]}-{one.version}.tgz"


def node_manifest(graph: Graph) -> dict[str, Any]:
    return {"name": "app", "version": "1.0.0", "dependencies": ranges(graph.direct)}


def beside_node_manifest(graph: Graph, name: str, lock: str) -> Files:
    manifest = node_manifest(graph) | {"scripts": {"test": "jest"}}
    return {"package.json": json.dumps(manifest, indent=2), name: lock}


def npm(graph: Graph) -> Files:
    def entry(one: Package) -> str:
        pairs = ",\n".join(f'        "{k}": "{v}"' for k, v in ranges(graph.needs[one]).items())
        return (
            f'    "node_modules/{one.name}": {{\n      "version": "{one.version}",\n'
            f'      "resolved": "{tarball(one)}",\n'
            f'      "integrity": "sha512-{one.encoded("sha512")}",\n      "license": "MIT",\n'
            + (f'      "dependencies": {{\n{pairs}\n      }},\n' if pairs else "")
            + '      "engines": {\n        "node": ">=12"\n      }\n    }'
        )

    entries = ",\n".join([f'    "": {json.dumps(node_manifest(graph))}', *map(entry, graph.all)])
    head = '{\n  "name": "app",\n  "lockfileVersion": 3,\n  "requires": true,\n  "packages": {\n'
    return beside_node_manifest(graph, "package-lock.json", head + entries + "\n  }\n}\n")


def yarn(graph: Graph) -> Files:
    def entry(one: Package) -> str:
        pairs = "".join(f'    "{k}" "{v}"\n' for k, v in ranges(graph.needs[one]).items())
        return (
            f'\n"{one.name}@^{one.version}":\n  version "{one.version}"\n'
            f'  resolved "{tarball(one)}#{one.digest()[:40]}"\n'
            f"  integrity sha512-{one.encoded('sha512')}\n"
            + (pairs and f"  dependencies:\n{pairs}")
        )

    lock = "# yarn lockfile v1\n\n" + "".join(map(entry, graph.all))
    return beside_node_manifest(graph, "yarn.lock", lock)


def pnpm(graph: Graph) -> Files:
    lines = ["lockfileVersion: '9.0'\n\nimporters:\n\n  .:\n    dependencies:"]
    for one in graph.direct:
        lines += [f"      '{one.name}':\n        specifier: ^{one.version}"]
        lines += [f"        version: {one.version}"]
    lines.append("\npackages:")
    for one in graph.all:
        lines += [f"\n  '{one.name}@{one.version}':"]
        lines += [f"    resolution: {{integrity: sha512-{one.encoded('sha512')}}}"]
    lines.append("\nsnapshots:")
    for one in graph.all:
        needs = "".join(f"\n      '{other.name}': {other.version}" for other in graph.needs[one])
        body = f"\n    dependencies:{needs}" if needs else " {}"
        lines.append(f"\n  '{one.name}@{one.version}':{body}")
    return beside_node_manifest(graph, "pnpm-lock.yaml", "\n".join(lines) + "\n")


def requirements(graph: Graph) -> Files:
    return {"requirements.txt": "".join(f"{one.name}=={one.version}\n" for one in graph.all)}


def toml_pairs(packages: list[Package]) -> str:
    return "".join(f'"{name}" = "{span}"\n' for name, span in ranges(packages).items())


def poetry(graph: Graph) -> Files:
    def entry(one: Package) -> str:
        # One in eight is compiled, and has a wheel for every platform.
        wheels = "".join(
            f'    {{file = "{one.name}-{one.version}-cp3{n}-none-any.whl", '
            f'hash = "sha256:{one.digest(n)}"}},\n'
            for n in range(60 if one.digest() < "2" else 2)
        )
        needs = toml_pairs(graph.needs[one])
        return (
            f'[[package]]\nname = "{one.name}"\nversion = "{one.version}"\noptional = false\n'
            f'python-versions = ">=3.8"\nfiles = [\n{wheels}]\n\n'
            + (needs and f"[package.dependencies]\n{needs}\n")
        )

    project = '[tool.poetry]\nname = "app"\n\n[tool.poetry.dependencies]\npython = "^3.9"\n'
    return {
        "pyproject.toml": project + toml_pairs(graph.direct),
        "poetry.lock": "".join(map(entry, graph.all)) + '[metadata]\nlock-version = "2.0"\n',
    }


def cargo(graph: Graph) -> Files:
    def needs(packages: list[Package]) -> str:
        return "dependencies = [\n" + "".join(f' "{one.name}",\n' for one in packages) + "]\n\n"

    own = 'name = "app"\nversion = "1.0.0"\n'
    entries = (
        f'[[package]]\nname = "{one.name}"\nversion = "{one.version}"\n'
        'source = "registry+https://github.com/rust-lang/crates.io-index"\n'
        f'checksum = "{one.digest()}"\n{needs(graph.needs[one])}'
        for one in graph.all
    )
    return {
        "Cargo.toml": f"[package]\n{own}\n[dependencies]\n{toml_pairs(graph.direct)}",
        "Cargo.lock": f"version = 3\n\n[[package]]\n{own}{needs(graph.direct)}{''.join(entries)}",
    }


def go(graph: Graph) -> Files:
    def version(one: Package) -> str:
        is_plain = one.version.startswith(("0.", "1.")) or "/v" in one.name[-4:]
        return f"v{one.version}" if is_plain else f"v{one.version}+incompatible"

    def fits(one: Package) -> bool:
        last = one.name.rsplit("/", 1)[-1]
        major = last[1:] if last[0] == "v" and last[1:].isdigit() else None
        return "gopkg" not in one.name and major in (None, one.version.split(".")[0])

    modules = list(filter(fits, graph.all))
    lines = "".join(
        f"\t{one.name} {version(one)}{'' if one in graph.direct else ' // indirect'}\n"
        for one in modules
    )
    sums = "".join(
        f"{one.name} {version(one)}{part} h1:{one.encoded('sha256')}\n"
        for one in modules
        for part in ("", "/go.mod")
    )
    return {
        "go.mod": f"module code.example/app\n\ngo 1.22\n\nrequire (\n{lines})\n",
        "go.sum": sums,
    }


def gradle(graph: Graph) -> Files:
    lines = (f"{one.name}:{one.version}=compileClasspath,runtimeClasspath\n" for one in graph.all)
    return {
        "build.gradle": "plugins { id 'java' }\n",
        "gradle.lockfile": "".join(lines) + "empty=\n",
    }


def bundler(graph: Graph) -> Files:
    specs = "".join(
        f"    {one.name} ({one.version})\n"
        + "".join(f"      {other.name} (>= {other.version})\n" for other in graph.needs[one])
        for one in graph.all
    )
    direct = "".join(f"  {one.name}\n" for one in graph.direct)
    return {
        "Gemfile": "".join(f"gem '{one.name}'\n" for one in graph.direct),
        "Gemfile.lock": f"GEM\n  remote: https://gems.example/\n  specs:\n{specs}\n"
        f"PLATFORMS\n  ruby\n\nDEPENDENCIES\n{direct}\nBUNDLED WITH\n   2.4.10\n",
    }


def composer(graph: Graph) -> Files:
    def entry(one: Package) -> dict[str, Any]:
        place = {"url": f"https://code.example/{one.name}.git", "reference": one.digest()[:40]}
        return {
            "name": one.name,
            "version": one.version,
            "source": {"type": "git", **place},
            "dist": {"type": "zip", **place},
            "require": ranges(graph.needs[one]),
            "license": ["MIT"],
        }

    lock = {"packages": list(map(entry, graph.all)), "packages-dev": []}
    return {
        "composer.json": json.dumps({"require": ranges(graph.direct)}, indent=4),
        "composer.lock": json.dumps(lock, indent=4),
    }


# Its share in a hundred, its ecosystem, its sources' suffix, and the median number of packages.
KINDS: dict[Callable[[Graph], Files], tuple[int, str, str, int]] = {
    npm: (25, "npm", "js", 600),
    yarn: (10, "npm", "ts", 700),
    pnpm: (5, "npm", "ts", 600),
    requirements: (15, "PyPI", "py", 35),
    poetry: (10, "PyPI", "py", 70),
    go: (10, "Go", "go", 60),
    gradle: (10, "Maven", "java", 100),
    cargo: (5, "crates.io", "rs", 200),
    bundler: (5, "RubyGems", "rb", 120),
    composer: (5, "Packagist", "php", 90),
}
