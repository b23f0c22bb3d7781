"""Makes the wheels that nearly every test's sandbox installs cheaper, with their code unchanged."""

from __future__ import annotations

import base64
import hashlib
import importlib.util
import io
import py_compile
import sys
import tempfile
import zipfile
from pathlib import Path

# Each sandbox would otherwise compile these anew.
COMPILED = ("pytest-", "pluggy-", "iniconfig-", "packaging-")
# Each would otherwise unpack, copy and remove hundreds of files. Python imports from a zip.
ZIPPED = ("pip-", "setuptools-67.", "pygments-")


def bytecode(name: str, source: bytes) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        text, code = Path(folder, "source.py"), Path(folder, "code")
        text.write_bytes(source)
        mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
        py_compile.compile(str(text), str(code), name, True, invalidation_mode=mode)
        return code.read_bytes()


def archive(files: dict[str, bytes], method: int = zipfile.ZIP_STORED) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
    return buffer.getvalue()


def zip_code(project: str, files: dict[str, bytes]) -> dict[str, bytes]:
    kept = {name: files[name] for name in files if ".dist-info/" in name or name.endswith(".pth")}
    code = {name: files[name] for name in files if name not in kept}
    # pytest imports Pygments, though few of its lexers.
    for name in [name for name in code if project == "pygments" and name.endswith(".py")]:
        if "/lexers/" not in name or Path(name).stem in ("__init__", "_mapping", "diff", "python"):
            code[f"{name}c"] = bytecode(name, code[name])
    # Python reads these files in order, and setuptools has one that imports from the zip.
    path = {f"0-{project}.pth": f"{project}.zip\n".encode()}
    return {**kept, **path, f"{project}.zip": archive(code, zipfile.ZIP_DEFLATED)}


def lighten(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as zipped:
        files = {name: zipped.read(name) for name in zipped.namelist()}
    record = next(name for name in files if name.endswith(".dist-info/RECORD"))
    del files[record]
    if wheel.name.startswith(ZIPPED):
        files = zip_code(wheel.name.split("-")[0], files)
    for name in [name for name in files if name.endswith(".py")]:
        files[importlib.util.cache_from_source(name)] = bytecode(name, files[name])
    lines = [f"{record},,\n"]
    for name, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        lines.append(f"{name},sha256={digest},{len(content)}\n")
    wheel.write_bytes(archive({**files, record: "".join(lines).encode()}))


if __name__ == "__main__":
    for path in Path(sys.argv[1]).glob("*.whl"):
        if path.name.startswith(COMPILED + ZIPPED):
            lighten(path)
