"""Builds the example plugins as their authors would: against the installed SDK alone."""

import shutil

from harness import TREE, need_tools, run
from harness.tapline import find_binary
from harness.tools import OUTSIDE_MAKE


def install_with_examples(tmp_path_factory, names):
    """Returns a tapline whose plugin folder these examples' own makefiles have installed into."""
    need_tools("make", "pkg-config")
    root = tmp_path_factory.mktemp("root")
    run("make", "-s", "install", f"DESTDIR={root}", cwd=find_binary().parent, env=OUTSIDE_MAKE)
    environment = {"PKG_CONFIG_LIBDIR": next(root.rglob("tapline.pc")).parent, "PKG_CONFIG_SYSROOT_DIR": root}
    environment |= {"PKG_CONFIG_FDO_SYSROOT_RULES": 1, "PKG_CONFIG_ALLOW_SYSTEM_CFLAGS": 1, **OUTSIDE_MAKE}
    for name in names:
        folder = tmp_path_factory.mktemp(name)
        for source in (TREE / "examples" / name).iterdir():
            shutil.copyfile(source, folder / source.name)
        run("make", "install", f"DESTDIR={root}", "CFLAGS=-Wall -Wextra -Werror", cwd=folder, env=environment)
    return next(root.rglob("bin/tapline"))
