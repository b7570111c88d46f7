"""What the command-line and guest tests share. The fixtures are in conftest.py."""

from .process import Background, Result, run, wait_until
from .requirements import CI, CONFIGURE, TREE, missing, need_root, need_tools

__all__ = ["Background", "CI", "CONFIGURE", "Result", "TREE", "missing", "need_root", "need_tools", "run", "wait_until"]
