"""tapline why on real kernel errors. Each expectation was read from the kernel's source."""

import errno

import pytest

EXIT = "this test sent it to the exit"


def trail(guest, function, command, error, backend="tracefs"):
    """The lines of the one trail that ends in ERROR, as (source, note)."""
    result = guest.run(f"tapline why -b {backend} -s /usr/src/linux --format csv {function} -- "
                       f"sh -c '{command}; true' 2>err; cat err >&2")
    found, lines = [], None
    for row in result.csv():
        if row["calls"]:
            lines = []
            if -int(row["retval"], 0) % 2**32 == error:
                found.append(lines)
        else:
            lines.append((row["source"].strip(), row["note"]))
    assert len(found) == 1, result
    return found[0]


def test_ftruncate_of_a_device(guest):
    function = "do_sys_ftruncate" if guest.kernel.version < (7, 0) else "ksys_ftruncate"
    result = guest.run(f"tapline why -s /usr/src/linux {function} -- truncate -s 1 /dev/null", status=1)
    assert "length=1" in result.stdout and "= -EINVAL" in result.stdout
    last = result.lines[-1]
    if guest.kernel.version >= (6, 12):
        # Here the test has moved one level down.
        assert "do_ftruncate() returned -EINVAL" in last
        last = " ".join(trail(guest, "do_ftruncate", "truncate -s 1 /dev/null", errno.EINVAL, "kmod")[-1])
    assert "S_ISREG" in last and EXIT in last


@pytest.mark.guests("x86-6.1")
@pytest.mark.parametrize("function, command, error, test", [
    ("vfs_read", "cat 0>/dev/null", errno.EBADF, "if (!(file->f_mode & FMODE_READ))"),
    ("ksys_read", "dd count=1 <&-", errno.EBADF, "if (f.file) {"),
    ("vfs_rmdir", "rmdir /proc", errno.EBUSY,
     "if (is_local_mountpoint(dentry) || (dentry->d_inode->i_flags & S_KERNEL_FILE))"),
    ("vfs_link", "mkdir -p d; ln d e", errno.EPERM, "if (S_ISDIR(inode->i_mode))"),
    ("filename_create", "mkdir /tmp", errno.EEXIST, "if (d_is_positive(dentry))"),
    ("__x64_sys_chdir", "cd /dev/null", errno.ENOTDIR, "if (error)"),
])
def test_the_trail_ends_with_the_deciding_test(guest, function, command, error, test):
    assert trail(guest, function, command, error)[-1] == (test, EXIT)


@pytest.mark.guests("x86-6.12", "arm64-6.1", "arm-6.1")
def test_a_callee_is_named_and_can_be_asked_next(guest):
    command = "mkdir -p full/inside; rmdir full"
    lines = trail(guest, "do_rmdir", command, errno.ENOTEMPTY, "kmod")
    source, note = next(line for line in lines if line[1] and "may have run" not in line[1])
    # The arm64 kernel refuses probes after an acquiring load, and one comes just before this call.
    assert "vfs_rmdir(" in source
    assert note == ("error came from vfs_rmdir() (inferred: the line gave no hit)" if guest.name.startswith("arm64")
                    else "vfs_rmdir() returned -ENOTEMPTY")
    assert trail(guest, "vfs_rmdir", command, errno.ENOTEMPTY, "kmod")[-2:] == [
        ("error = dir->i_op->rmdir(dir, dentry);", "dir->i_op->rmdir() returned -ENOTEMPTY"), ("if (error)", EXIT)]
