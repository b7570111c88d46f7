"""./configure --with-kernel builds the module, and what is installed is enough for DKMS."""

import os

from guests.catalog import GUESTS
from guests.kernel import Kernel
from harness import CONFIGURE, TREE, need_tools, run


def test_builds_and_installs_the_module(tmp_path):
    need_tools("apt-get", "modinfo")
    kernel = Kernel(GUESTS["x86-6.1"])
    flags = "CONFIG_DEBUG_INFO_BTF_MODULES="
    run(
        CONFIGURE, f"--prefix={tmp_path}/usr", f"--with-kernel={kernel.headers}",
        f"KERNEL_MAKE_FLAGS=-j{os.cpu_count()} {flags}", cwd=tmp_path,
    )
    run("make", "install-pluginDATA", "install-module_sourceDATA", "install-dist_module_sourceDATA", cwd=tmp_path)

    described = run("modinfo", tmp_path / "usr/lib/tapline/tapline.ko").stdout
    assert f" {kernel.release} " in described and "Dual MIT/GPL" in described
    [installed] = (tmp_path / "usr/src").iterdir()
    assert f'PACKAGE_VERSION="{installed.name.removeprefix("tapline-")}"' in (installed / "dkms.conf").read_text()
    in_tree = {path.name for path in (TREE / "plugins/backend-kmod/module").iterdir()}
    assert {path.name for path in installed.iterdir()} == in_tree | {"dkms.conf"}


def test_a_folder_without_a_kernel_is_refused(tmp_path):
    assert "install linux-headers" in run(CONFIGURE, f"--with-kernel={tmp_path}", cwd=tmp_path, status=1).stderr
