"""Programs to trace."""

import hashlib
import os
import shlex
from pathlib import Path

from .process import run
from .requirements import need_tools


class Compiler:
    """Builds each program once a session, in a folder that guests see too. Copy a program before changing it."""

    def __init__(self, folder):
        self._folder = folder

    def __call__(self, source, flags="-O2 -g", *, cc="gcc", name="prog"):
        """SOURCE is a program's text, which is saved beside it as NAME.c (or .cc for a C++ compiler), or paths."""
        __tracebackhide__ = True
        need_tools(cc)
        flags = shlex.split(flags) if isinstance(flags, str) else list(map(str, flags))
        key = hashlib.sha256(repr((source, flags, cc, name)).encode()).hexdigest()[:12]
        program = self._folder / key / name
        if not program.exists():
            program.parent.mkdir(exist_ok=True)
            if isinstance(source, str):
                files = [name.partition(".")[0] + (".cc" if "++" in cc else ".c")]
                (program.parent / files[0]).write_text(source)
            else:
                files = [Path(source).absolute()] if isinstance(source, os.PathLike) else source
            run(cc, "-o", name, *files, *flags, cwd=program.parent)
        return program
