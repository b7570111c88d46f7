"""Makes up C functions that fail in many ways, each for one argument, so that the true cause is known."""

import random

ERRORS = ["EINVAL", "EINVAL", "EPERM", "ENOENT"]
HEAD = """#include <errno.h>
#include <stddef.h>
#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif
#define REQUIRE(test, error) do { if (!(test)) return error; } while (0)
volatile int sink, zero;
int flags[64];
APART void note(int what) { sink = what; }
APART int apart(int fails, int error) { sink = fails; return fails ? error : zero; }
APART int *lookup(int fails) { sink = fails; return fails ? NULL : flags; }
static inline int inlined(int fails, int error)
{
    if (fails)
        return error;
    sink = 1;
    return 0;
}
APART int work(int k, const int *in)
{
    int err = 0;
    int *p;
"""
# TEST marks the deciding test, and FROM where the error arises. C holds for one argument only.
STAGES = [
    "if (C) TEST\n    return -E; FROM",
    "if (C) TEST\n    return -E; FROM",
    "err = -E; FROM\nif (C) TEST\n    goto out;",
    "if (C) { TEST\n    err = -E; FROM\n    goto out;\n}",
    "if (C) { TEST\n    if (zero)\n        note(1);\n    err = -E; FROM\n    goto put;\n}",
    "err = apart(C, -E); FROM\nif (err) TEST\n    goto out;",
    "err = inlined(C, -E); FROM\nif (err < 0) TEST\n    goto put;",
    "if ((err = apart(C, -E)) != 0) TEST FROM\n    return err;",
    "if (!zero) {\n    err = inlined(C, -E); FROM\n    if (err) TEST\n        return err;\n}",
    "err = apart(1, -E);\nif (err != -E)\n    goto out;\nif (C) TEST\n    return -E; FROM",
    "p = lookup(C);\nif (!p) { TEST\n    err = -E; FROM\n    goto out;\n}",
    "switch (zero + (C)) { TEST\ncase 0:\n    note(2);\n    break;\ncase 5:\n    note(3);\n    break;\n"
    "default:\n    return -E; FROM\n}",
    "for (int i = 0; i < 3 + zero; i++) {\n    note(i);\n    if (i == 1 && C) TEST\n        return -E; FROM\n}",
    "REQUIRE(!(C), -E); TEST FROM",
    "if (zero) {\n    note(4);\n} else if (C) { TEST\n    err = -E; FROM\n    goto out;\n}",
    "#ifdef NEVER\nreturn -E;\n#endif\nerr = -E; FROM\nif (zero ||  TEST\n    C)\n    goto put;",
]
TAIL = """    note(5);
    err = zero;
put:
    if (!zero)
        sink = apart(1, -EINVAL);
out:
    if (zero)
        note(6);
    if (err == -EINTR)
        err = -EAGAIN;
    return err;
}
int main(void)
{
    for (int k = 0; k < 64; k++) {
        flags[k] = 1;
        sink = work(k, flags);
        flags[k] = 0;
    }
    return 0;
}
"""


def make_up(seed, stages=12):
    """The source, and for each failing argument the lines of its TEST and its FROM."""
    chance = random.Random(seed)
    lines, causes = HEAD.splitlines(), {}
    for k in range(stages):
        condition = chance.choice([f"k == {k}", f"in[{k}]"])
        stage = chance.choice(STAGES).replace("C", condition).replace("-E", "-" + chance.choice(ERRORS))
        causes[k] = {}
        for line in stage.splitlines():
            causes[k].update({mark: len(lines) + 1 for mark in ("TEST", "FROM") if mark in line})
            lines.append("    " + line.replace(" TEST", "").replace(" FROM", ""))
    return "\n".join(lines) + "\n" + TAIL, causes


def judge(events, causes):
    """From why's JSON events: the arguments whose deciding test was named, and the false statements."""
    named, false = set(), []
    for event in events:
        note = event["args"].get("note") or ""
        if event["kind"] == "failure":
            k, is_alone = event["args"]["k"], event["args"]["calls"] == 1
            continue
        for part in note.split("; "):
            if "may " in part or part.startswith(("p came", "a loop", "which line")) or not part:
                continue
            mark = "TEST" if "sent it" in part else "FROM"
            if event["line"] != causes[k][mark] or not is_alone:
                false.append((k, event["line"], part))
            elif mark == "TEST":
                named.add(k)
    return named, false
