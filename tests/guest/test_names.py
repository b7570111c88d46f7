"""The names that people write find the kernel's functions, whatever the kernel has made of them."""

import pytest


@pytest.mark.parametrize("name", ["kmalloc", "__kmalloc", "vmalloc"])
def test_an_allocator_goes_by_the_name_that_callers_write(tapline, kernel, name):
    listed = tapline("probe", "-k", kernel.vmlinux, "--max-probes=9999", "-D", name).lines
    assert listed and all(line.startswith(f"p:probe/{name}") for line in listed)


def test_a_loaded_module_needs_no_naming(guest):
    guest.run("modprobe loop")
    try:
        result = guest.run("tapline trace --format csv 'lo_ioctl cmd:x32' -- sh -c 'losetup /dev/loop1; true'")
        assert result.csv()[0]["cmd"] == "0x4c05"  # LOOP_GET_STATUS64
    finally:
        guest.run("rmmod loop")


@pytest.mark.guests("x86-6.1")
def test_a_function_of_several_modules_asks_which(guest):
    guest.run("modprobe loop && modprobe dummy")
    try:
        refusal = guest.tapline("probe", "-D", "cleanup_module", status=1).stderr
        assert "-m loop" in refusal and "-m dummy" in refusal and "-x" not in refusal
    finally:
        guest.run("rmmod loop dummy")
