"""Each command of docs/cookbook.md still prints what the page shows."""

import itertools
import re

import pytest
from harness import TREE

pytestmark = pytest.mark.guests("x86-6.1")

RECIPES = re.findall(r"^```console\n(.*?)^```", (TREE / "docs/cookbook.md").read_text(), re.MULTILINE | re.DOTALL)
assert RECIPES
# What differs from run to run, or with each of Debian's updates of the kernel.
VOLATILE = [
    r"^ *\d+\.\d{6} \[\d+\]", r"\b\d+(?=  \w+[(:  ])", r"\b(old_)?pid=\d+", r"0x[0-9a-f]+", r"(?<=\.[chS]):\d+",
    r"[\d.]+ [num]?s\b", r"\d+ \|#*$", r"[\d.]+%",
]


def steady(line):
    return " ".join(re.sub("|".join(VOLATILE), "_", line).split())


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: re.search(r"\b[a-z]+_\w+", recipe)[0])
def test_recipe(guest, tmp_path, recipe):
    # Another test may have loaded the module that a recipe watches being loaded.
    guest.run("! grep -q '^loop ' /proc/modules || rmmod loop")
    for step in re.split(r"^\$ ", recipe, flags=re.MULTILINE)[1:]:
        command, *shown = step.splitlines()
        result = guest.run(f"cd {tmp_path} && {command} 2>&1", status=None)
        assert re.search(r"^tapline: [1-9]\d* (hit|call)s?,.* 0 lost", result.stdout, re.MULTILINE), result
        printed = iter(map(steady, result.lines))
        # A histogram has as many rows as the times call for, so lines that look alike count once.
        for line, _ in itertools.groupby(map(steady, shown)):
            # What the traced command prints on its own can come at any point.
            if line != "..." and not re.match(r"(?!tapline)\w+: ", line):
                assert line in printed, f"missing, or out of order: {line}\n{result}"
