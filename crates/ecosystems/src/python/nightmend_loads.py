"""Lists each installed file as it is loaded, since a process may be killed or drop its modules."""

from __future__ import annotations

import os
import sys


def watch(path: str) -> None:
    """Called as the interpreter starts."""
    # Bound now, because tests may replace `os` or the file system.
    open_file, write, close = os.open, os.write, os.close
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT

    def note(file: object) -> None:
        _, folder, name = str(file).rpartition("/site-packages/")
        if folder:
            try:
                descriptor = open_file(path, flags, 0o644)
                write(descriptor, (name + "\n").encode(errors="replace"))
                close(descriptor)
            except OSError:
                pass

    # Every import passes here, and leaves again before the module runs. A frame that stayed on
    # the stack would change which module a warning is blamed on.
    machinery = vars(sys.modules["_frozen_importlib"])
    prepare = machinery["_init_module_attrs"]

    def watched(spec: object, module: object, **options: bool) -> object:
        note(getattr(spec, "origin", None))
        return prepare(spec, module, **options)

    machinery["_init_module_attrs"] = watched
    note(__file__)
