"""Kernels and modules with the wrong debuginfo, with BTF alone, and with neither."""

import re

import pytest
from harness import need_tools, run

READ = ["dd", "if=/dev/zero", "of=/dev/null", "bs=777", "count=3"]
WITH_BTF = ("x86-*", "arm64-*")
THUMB_LABEL = r"""
__asm__(".text\n.balign 4\n.thumb\n.globl label\nlabel: bx lr\n.balign 4\n.arm\n.globl wide\nwide: bx lr");
int main(void) { return 0; }
"""


@pytest.fixture
def bare(guest):
    """The guest without its debuginfo."""
    guest.run("mount -t tmpfs none /usr/lib/debug")
    yield guest
    guest.run("umount /usr/lib/debug")


def trace(guest, *arguments, **options):
    return guest.tapline("trace", "--format", "csv", *arguments, **options)


@pytest.mark.guests(*WITH_BTF)
def test_btf_names_parameters_members_and_results(bare):
    name = "file->f_path.dentry->d_name.name:string"
    call = f"vfs_read%call count {name} kind=((struct inode *)file->f_inode)->i_mode"
    result = trace(bare, call, "--where", "count == 777", "--", *READ)
    rows = [(row["count"], row["name"], row["kind"], row["retval"]) for row in result.csv()]
    assert rows == [("777", "zero", str(0o20666), "777")] * 3
    assert "debuginfo would add" in result.stderr and f"linux-image-{bare.kernel.release}-dbg" in result.stderr


@pytest.mark.guests(*WITH_BTF)
def test_btf_of_a_module(bare):
    if bare.kernel.version < (5, 11):
        pytest.skip("modules have BTF only from Linux 5.11 on")
    bare.run("rmmod loop", status=None)
    before = trace(bare, "-m", "loop", "loop_add i", "--", "modprobe", "loop", "max_loop=2")
    assert [row["i"] for row in before.csv()] == ["0", "1"]
    probe = "lo_ioctl cmd:x32 minor=bdev->bd_disk->first_minor"
    after = trace(bare, "-m", "loop", probe, "--", "sh", "-c", "losetup /dev/loop1; true")
    assert (after.csv()[0]["cmd"], after.csv()[0]["minor"]) == ("0x4c05", "1")  # LOOP_GET_STATUS64
    bare.run("rmmod loop")


@pytest.mark.guests("arm-6.1")
def test_symbols_alone(bare):
    result = trace(bare, "vfs_read n=$arg3:u32", "--where", "n == 777", "--", *READ)
    assert len(result.csv()) == 3
    refusal = bare.tapline("probe", "-D", "vfs_read count", status=1).stderr
    assert "has no BTF" in refusal and f"linux-image-{bare.kernel.release}-dbg" in refusal


@pytest.mark.guests("x86-6.1")
def test_another_build_of_a_loaded_module_is_refused(guest, tmp_path):
    content = guest.kernel.debug_module("loop").read_bytes()
    at = content.index(b"\x03\0\0\0GNU\0") + 8
    (tmp_path / "loop.ko").write_bytes(content[:at] + b"other" + content[at + 5:])
    guest.run("modprobe loop")
    assert "does not match the loaded" in trace(guest, "-m", tmp_path / "loop.ko", "loop_add", status=1).stderr
    guest.run("rmmod loop")


@pytest.fixture
def stripped(kernel, tmp_path):
    """The vmlinux with its symbols and BTF, but no DWARF."""
    objcopy = f"{kernel.guest.architecture.tool_prefix}objcopy"
    need_tools(objcopy)
    run(objcopy, "--strip-debug", kernel.vmlinux, tmp_path / "stripped")
    yield tmp_path / "stripped"
    (tmp_path / "stripped").unlink()


@pytest.mark.guests(*WITH_BTF)
def test_btf_agrees_with_dwarf_or_refuses(tapline, kernel, stripped):
    def fetches(vmlinux):
        result = tapline("probe", "-k", vmlinux, "--no-inlines", "--max-probes=999", "-D", "vfs_* $params")
        return {line.split()[1]: set(line.split()[2:]) for line in result.lines}

    by_btf, by_dwarf = fetches(stripped), fetches(kernel.vmlinux)
    common = by_btf.keys() & by_dwarf.keys()
    assert sum(len(by_btf[site]) for site in common) > 200
    # DWARF says nothing of an unused parameter.
    for site in common:
        places = dict(fetch.split("=") for fetch in by_dwarf[site])
        assert all(places.get(name, place) == place for name, place in (f.split("=") for f in by_btf[site])), site

    names = re.findall(r" t (\S+)$", run("nm", stripped).stdout, re.M)
    clone = next(name for name in names if ".isra." in name and names.count(name) == 1)
    for name, reason in ((clone, "optimised copy"), ("type_show", "several functions have that name")):
        assert reason in tapline("probe", "-k", stripped, "-D", f"{name} $params", status=1).stderr


@pytest.mark.guests("arm-6.1")
def test_a_label_in_thumb_code_is_refused(tapline, kernel, compile_c):
    program = compile_c(THUMB_LABEL, "-marm", cc=f"{kernel.guest.architecture.tool_prefix}gcc")
    assert "Thumb" in tapline("probe", "-x", program, "-D", "label", status=1).stderr
    assert tapline("probe", "-x", program, "-D", "wide").stdout.startswith("p:probe_prog/wide ")


@pytest.mark.guests("x86-newest")
def test_code_and_debuginfo_in_two_files(guest, stripped, tmp_path):
    """As on Arch and SUSE. The stripped file is the first that tapline comes to."""
    run("objcopy", "--only-keep-debug", guest.kernel.vmlinux, tmp_path / "dwarf")
    probes = "tapline probe -s /usr/src/linux -D 'path_openat;*error*' -D 'vfs_read count'"
    whole = guest.run(probes).stdout
    split = guest.run(f"""unshare -m sh -ec "mount -t tmpfs none /usr/lib/debug; cd /usr/lib/debug; mkdir boot
        ln -s {stripped} vmlinux; ln -s {tmp_path}/dwarf boot/vmlinux-$(uname -r).debug; {probes}" """)
    (tmp_path / "dwarf").unlink()
    assert split.stdout == whole
