"""What a test needs of the machine. A lack skips the test, except in CI, where it fails."""

import os
import shutil
from pathlib import Path

import pytest

TREE = Path(__file__).resolve().parents[2]
# Where the source folder itself is configured, scripts/build has made a copy that is not.
CONFIGURE = TREE / ("build/native.source" if (TREE / "config.status").exists() else ".") / "configure"
CI = os.environ.get("CI") == "true"


def missing(reason):
    __tracebackhide__ = True
    if CI:
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def need_tools(*names):
    for name in names:
        if not shutil.which(name):
            missing(f"{name} is not installed; scripts/test installs it")


def need_root():
    if os.geteuid() != 0:
        missing("arming probes needs root")
