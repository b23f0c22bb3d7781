"""Adds bytecode to pytest's wheels, which each test's sandbox would otherwise compile anew."""

from __future__ import annotations

import base64
import hashlib
import importlib.util
import py_compile
import sys
import tempfile
import zipfile
from pathlib import Path

PACKAGES = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")
# Hundreds of files, of which pytest imports these.
UNUSED = ("pygments/lexers/", "pygments/styles/")
USED = ("__init__.py", "_mapping.py", "diff.py", "python.py")


def add_bytecode(wheel: Path, scratch: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    record = next(name for name in files if name.endswith(".dist-info/RECORD"))
    for name in [name for name in files if name.endswith(".py")]:
        if name.startswith(UNUSED) and Path(name).name not in USED:
            continue
        (scratch / "source.py").write_bytes(files[name])
        mode = py_compile.PycInvalidationMode.CHECKED_HASH
        py_compile.compile(
            str(scratch / "source.py"), str(scratch / "code"), name, True, invalidation_mode=mode
        )
        cached, code = importlib.util.cache_from_source(name), (scratch / "code").read_bytes()
        digest = base64.urlsafe_b64encode(hashlib.sha256(code).digest()).rstrip(b"=").decode()
        files[cached] = code
        files[record] += f"{cached},sha256={digest},{len(code)}\n".encode()
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for path in Path(sys.argv[1]).glob("*.whl"):
            if path.name.split("-")[0].lower() in PACKAGES:
                add_bytecode(path, Path(folder))
