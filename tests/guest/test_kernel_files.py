"""What can be planned from a vmlinux that lacks its code, or its DWARF."""

import pytest
from harness import run


@pytest.mark.guests("x86-6.1")
def test_debuginfo_alone_finds_the_code_or_is_refused(tapline, kernel, tmp_path):
    alone = tmp_path / "vmlinux.debug"
    run("objcopy", "--only-keep-debug", kernel.vmlinux, alone)
    for point in ("ep_poll:40", "path_openat:16", "vfs_read+1"):
        assert "holds no code" in tapline("probe", "-k", alone, "-D", point, status=1).stderr
    assert "count=%dx" in tapline("probe", "-k", alone, "-D", "vfs_read count").stdout
    (tmp_path / "vmlinux").symlink_to(kernel.vmlinux)
    with_code, whole = (tapline("probe", "-k", file, "-D", "ep_poll:40").stdout for file in (alone, kernel.vmlinux))
    alone.unlink()
    assert with_code == whole


@pytest.mark.guests("x86-6.1")
def test_the_prototype_of_a_namesake_in_another_unit_is_refused(tapline, kernel, tmp_path):
    stripped = tmp_path / "stripped"
    run("objcopy", "--strip-debug", kernel.vmlinux, stripped)
    for name in ("store_status", "get_attention_status"):
        assert "another source file" in tapline("probe", "-k", stripped, "-D", f"{name} $params", status=1).stderr
    assert "flags=" in tapline("probe", "-k", stripped, "-D", "path_openat $params").stdout
    stripped.unlink()
