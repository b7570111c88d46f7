"""What the first release wrote and read still works. The files in released/ are its own, and never change."""

from pathlib import Path

import pytest

RELEASED = Path(__file__).with_name("released")
SERVER = """
#include <unistd.h>
struct job { int id; char *name; };
int run_job(struct job *job) { return usleep(11000); }
int main(void) { char name[] = "slow"; return run_job(&(struct job){ 4, name }); }
"""


@pytest.mark.parametrize("name", ["trace", "why"])
def test_its_recordings_replay_as_they_did(tapline, name):
    tapline("report", "-i", RELEASED / f"{name}.data", "-o", "now.txt", "-o", "now.csv")
    for ending in ("txt", "csv"):
        assert (tapline.cwd / f"now.{ending}").read_bytes() == (RELEASED / f"{name}.{ending}").read_bytes()


def test_each_key_of_its_ini_file_is_known(tapline):
    (tapline.cwd / "all.ini").write_text((RELEASED / "tapline.ini").read_text().replace("\n;", "\n"))
    result = tapline("plugins", "-c", "all.ini")
    assert "all.ini:" in result.stdout and not result.stderr


def test_its_documented_ini_file_traces(tapline, compile_c):
    (tapline.cwd / "build").mkdir()
    (tapline.cwd / "build/server").symlink_to(compile_c(SERVER, "-O0 -g", name="server"))
    (tapline.cwd / "slow-jobs.ini").write_text((RELEASED / "slow-jobs.ini").read_text())
    result = tapline("trace", "-c", "slow-jobs.ini", "--use", "job", "--", "build/server")
    assert 'job(id=4, name="slow") = 0' in result.stdout and "duration_ns of job: 1 value" in result.stderr
    assert ",4,slow,0," in (tapline.cwd / "slow.csv").read_text()


@pytest.mark.parametrize("name", ["values", "graph"])
def test_what_the_format_has_gained_replays_as_it_was_traced(tapline, name):
    """Reasons for missing values, names of flags and enumerators, and nested calls."""
    frozen = RELEASED.with_name("recordings")
    tapline("report", "-i", frozen / f"{name}.data", "-o", "now.txt", "-o", "now.csv")
    for ending in ("txt", "csv"):
        assert (tapline.cwd / f"now.{ending}").read_bytes() == (frozen / f"{name}.{ending}").read_bytes()


def test_a_recording_keeps_the_names_of_flags_for_filters(tapline):
    recording = RELEASED.with_name("recordings") / "values.data"
    rows = tapline("report", "-i", recording, "--where", "trays & TRAY_LOW", "--format", "csv").csv()
    assert [row["loaves"] for row in rows] == ["700"]
