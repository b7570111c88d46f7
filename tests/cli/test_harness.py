"""The harness's checks can fail."""

import signal

import pytest
from harness import Background, run

LEAK = "#include <stdlib.h>\nint main(void) { for (int i = 0; i < 9; i++) *(volatile int *)malloc(9) = 1; return 0; }"


def test_an_unexpected_status_fails():
    with pytest.raises(pytest.fail.Exception, match=r"(?s)status 3.*oh no"):
        run("sh", "-c", "echo oh no >&2; exit 3")


def test_a_leak_fails_whatever_the_status(compile_c):
    with pytest.raises(pytest.fail.Exception, match="a sanitizer objected"):
        run(compile_c(LEAK, "-O0 -fsanitize=address"), status=None)


def test_a_hang_fails():
    with pytest.raises(pytest.fail.Exception, match="no end"):
        run("sleep", "1000", timeout=0.01)


def test_a_background_command_is_awaited_and_stopped():
    with Background("sh", "-c", "echo up; exec sleep 1000") as process:
        process.wait_for("up")
        assert process.stop(signal.SIGTERM).status == -signal.SIGTERM
