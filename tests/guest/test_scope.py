"""What is traced, where that takes kprobes, the whole system or an old kernel."""

import pytest
from harness import TREE
from tracefs_cases import FORKS, SHELL, compile_program, hits_and_lost

FAMILY = TREE / "tests/cli/tracefs/family.c"
TRACE = "tapline trace --format csv"


def numbers(result):
    return [int(row["n"]) for row in result.csv() if row["n"]]


def in_time(guest, script):
    """A busy host can delay an emulated CPU's interrupt, and so the watcher. tapline then says that it was late."""
    for _ in range(5):
        result = guest.run(script)
        if "first moments were not traced" not in result.stderr and "it has ended" not in result.stderr:
            break
    return result


def test_a_privileged_program_is_followed_with_every_kind_of_probe(guest):
    result = in_time(
        guest,
        f"""
        cp {compile_program(guest, FAMILY)} app; chgrp nogroup app; chmod g+s app
        {TRACE} -e sched:sched_process_fork -x ./app 'hit n' -- ./app 1 ./app 3
        {TRACE} wake_up_new_task -- ./app 1 ./app 3 >out
        """,
    )
    assert numbers(result) == [1, 2, 3, 4] and "warning" not in result.stderr
    assert hits_and_lost(result) == (6, 0) and "2 hits, 0 lost" in result.stderr


@pytest.mark.guests("x86-5.10", "x86-6.1", "arm64-6.1")
def test_a_descendant_keeps_its_probes_from_its_first_moment(guest):
    program = compile_program(guest, FORKS)
    result = guest.run(f"tapline trace -x {program} 'hit n' -- sh -c '{program}; {program}; true' >out")
    assert hits_and_lost(result) == (402, 0)


@pytest.mark.guests("x86-*")
def test_an_overwritten_program_runs_its_own_code(guest):
    old, new = (guest.compile(FAMILY, f"-O2 -g -fno-toplevel-reorder -DBUILD={build}") for build in (0, 1))
    result = guest.run(f"rm -f app; cp {old} app; {TRACE} -x ./app 'hit n' -- sh -c './app 1; cat {new} >app; ./app 3'")
    assert numbers(result) == [1, 2] and "another build" in result.stderr


def test_copies_are_armed_when_tracing_everything(guest):
    result = guest.run(
        f"""{SHELL}
        mkdir -p a b c; for folder in a b c; do cp {compile_program(guest, FAMILY)} $folder/app; done
        b/app 1 wait 2>state & program=$!; await ready state
        begin -a -x a/app 'hit n'
        kill -USR1 $program; wait $program; c/app 3; a/app 5
        end
        """
    )
    # Where two CPUs really run at once, the new copy can get ahead of its watcher. That must be told.
    is_late = "c/app, a copy whose first moments were not traced" in result.stderr
    may_lack = (3, 4) if is_late else ()
    assert [n for n in numbers(result) if n not in may_lack] == [n for n in range(1, 7) if n not in may_lack]
    assert result.stderr.count("warning") == is_late


@pytest.mark.guests("x86-6.1", "x86-newest")
def test_hits_in_the_middle_of_a_context_switch_are_seen(guest):
    rows = guest.run(f"{TRACE} 'finish_task_switch*' -- usleep 100000").csv()
    assert {row["comm"] for row in rows} == {"usleep"}


@pytest.mark.guests("x86-6.1")
def test_many_tracepoints_need_neither_descriptors_nor_luck(guest):
    result = guest.run("ulimit -n 20; tapline trace -e 'irq_vectors:*' -o /dev/null --duration 0.1")
    assert "going on without 1 tracepoint" in result.stderr and "sudo" not in result.stderr


@pytest.mark.guests("x86-*")
def test_a_refusal_when_a_module_loads_is_told(guest):
    result = guest.run(f"rmmod loop 2>/dev/null; {TRACE} -q -m loop loop_exit -- sh -c 'modprobe loop; rmmod loop'")
    assert len(result.csv()) == 1 or "refused it when the module was loaded" in result.stderr


@pytest.mark.guests("x86-6.1")
def test_rcu_is_set_back_after_a_kill(guest):
    result = guest.run(
        """
        tapline trace -a --set backend.tracefs.rcu_expedited=yes 'vfs_*' >/dev/null 2>&1 &
        until grep -q 1 /sys/kernel/rcu_expedited; do kill -0 $! || exit 99; done
        kill -KILL $!
        while pidof probe-janitor >/dev/null; do usleep 20000; done
        cat /sys/kernel/rcu_expedited /sys/kernel/tracing/kprobe_events
        """
    )
    assert result.lines == ["0"]
