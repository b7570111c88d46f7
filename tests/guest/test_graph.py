"""tapline graph in the kernel. Each expectation was read from the kernel's source."""

import errno

import pytest


def path_to(rows, function):
    """The first call of FUNCTION, after the calls around it."""
    around = []
    for row in rows:
        around[int(row["depth"]):] = [row]
        if row["function"] == function:
            return around
    pytest.fail(f"no call of {function} among {[row['function'] for row in rows]}")


@pytest.mark.guests("x86-6.1", "arm-6.1")
def test_a_failing_system_call_is_followed_through_a_pointer(guest):
    rows = guest.run("mkdir -p full/inside; tapline graph --max-probes 1 --inside do_rmdir --inside vfs_rmdir "
                     "--inside shmem_rmdir --format csv rmdir -- rmdir full", status=1).csv()
    path = path_to(rows, "simple_empty")
    assert path[0]["pathname"] == "full" and path[0]["function"].endswith("sys_rmdir")
    assert [row["function"] for row in path[1:]] == ["do_rmdir", "vfs_rmdir", "shmem_rmdir", "simple_empty"]
    assert [(int(row["retval"]), row["failed"]) for row in path] == [(-errno.ENOTEMPTY, "1")] * 4 + [(0, "0")]
    assert "fs/namei.c:" in path[3]["location"]
    durations = [int(row["duration_ns"]) for row in path]
    assert durations == sorted(durations, reverse=True)


@pytest.mark.guests("x86-newest", "arm64-6.1")
def test_depth_and_where(guest):
    rows = guest.run("tapline graph --depth 1 --where 'count == 777' --format csv vfs_read -- "
                     "dd if=/dev/zero of=/dev/null bs=777 count=2").csv()
    assert [(row["depth"], row["function"], row["retval"]) for row in rows
            if row["function"] in ("vfs_read", "rw_verify_area", "read_zero")] == [
        ("0", "vfs_read", "777"), ("1", "rw_verify_area", "0"), ("1", "read_zero", "777")] * 2
    assert {row["depth"] for row in rows} == {"0", "1"}
