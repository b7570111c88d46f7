"""tapline why on real kernel errors. Each expectation was read from the kernel's source."""

import errno
import json

import pytest
from harness import TREE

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


@pytest.fixture
def errors(guest):
    return guest.compile(TREE / "bench/errors.c", "-O1 -D_GNU_SOURCE -static", name="errors")


def origin_in(result):
    (origin,) = (row for row in map(json.loads, result.lines) if row["type"] == "origin")
    return origin


@pytest.mark.guests("x86-6.1")
def test_a_command_leads_into_a_notrace_body_beside_another_user_of_ftrace(guest):
    program = guest.compile(r"""
        #include <stdio.h>
        #include <sys/prctl.h>
        int main(void)
        {
            int result = prctl(PR_SET_DUMPABLE, 5L, 0L, 0L, 0L);

            perror("prctl");
            fopen("/usr/share/locale/none", "r");
            return result != 0;
        }""", "-O1 -static")
    result = guest.run(f"""
        other=/sys/kernel/tracing/instances/other
        mkdir $other; echo do_exit >$other/set_ftrace_filter; echo function >$other/current_tracer
        tapline why --rerun --format json -- {program}
        echo "the other saw $(grep -c ' prog-.* do_exit' $other/trace) with $(cat $other/current_tracer)" >&2
        rmdir $other""")
    origin = origin_in(result)
    assert (origin["syscall"], origin["error"], origin["function"]) == ("prctl", "EINVAL", "__do_sys_prctl")
    assert "SUID_DUMP_USER" in origin["source"] and origin["sure"]
    assert result.stderr.count("prctl: Invalid argument") == origin["runs"]
    assert f"the other saw {origin['runs']} with function" in result.stderr


@pytest.mark.guests("arm64-6.1")
def test_one_run_finds_an_error_in_a_netlink_reply(guest, errors):
    result = guest.run(f"tapline why --format json -- {errors} netlink_delete", status=1)
    origin = origin_in(result)
    assert (origin["error"], origin["function"], origin["runs"]) == ("EOPNOTSUPP", "rtnl_delete_link", 1)
    assert result.stderr.count("netlink_delete: ") == 1 and "tapline why --rerun " in result.stderr


@pytest.mark.guests("x86-newest")
def test_each_failure_in_any_process_leads_deeper(guest, errors):
    origin = origin_in(guest.run(f"""
        while [ ! -e stop ]; do {errors} udp_too_long; sleep 0.2; done 2>/dev/null &
        tapline why -a sendto --count 1 --format json; touch stop; wait; rm stop"""))
    assert (origin["function"], origin["sure"]) == ("udp_sendmsg", True)
    assert "len > 0xFFFF" in origin["source"]


@pytest.mark.guests("x86-6.1")
def test_a_clone_has_a_result(guest):
    lines = trail(guest, "do_execveat_common", "env /etc/passwd", errno.EACCES)
    assert any(note.endswith("() returned -EACCES") for _, note in lines)
