"""Recordings that are joined or have deferred frames, and weighed histograms."""

import re

import pytest
from harness import TREE
from stock_file import StockFile

DEFERRED = 2**64 - 640


def stock_file(depth):
    file = StockFile()
    file.sample(1, 1000, depth)
    return bytes(file)


@pytest.mark.parametrize("first", [
    stock_file(1),
    *((TREE / "tests/cli/recordings" / name).read_bytes() for name in ("arm-v1.data", "perf-6.1-pipe-zstd.data")),
], ids=["perf", "own", "pipe"])
def test_a_second_recording_is_not_passed_over(tapline, tmp_path, first):
    (tmp_path / "one.data").write_bytes(first)
    (tmp_path / "two.data").write_bytes(first + stock_file(2))
    result = tapline("report", "two.data", status=1)
    assert result.stdout == tapline("report", "one.data").stdout
    assert f"another recording from byte {len(first)} on" in result.stderr


@pytest.mark.parametrize("order", "<>")
def test_deferred_user_frames_join_their_samples(tapline, tmp_path, order):
    file = StockFile(order)
    for depth, cookie in enumerate((7, 7, 8)):
        file.sample(1, 1000 + depth, depth, chain=(0x8010, DEFERRED, cookie), context=-128)
    file.sample(1, 2000, 3)
    for _ in range(3):
        file.end_round()
    file.side_record(22, file.pack("4Q", 7, 2, 0x4010, 0x4020), 3000)
    (tmp_path / "perf.data").write_bytes(bytes(file))
    stacks = [row["stack"] for row in tapline("report", "--format", "csv").csv()]
    assert stacks == ["0x8010;0x4010;0x4020", "0x8010;0x4010;0x4020", "0x8010;[cut]", "0x8010;0x8020"]


def test_a_histogram_sums_the_weight(tapline, tmp_path):
    file = StockFile()
    for time, (crop, depth) in enumerate([(b"rye", 1), (b"rye", 2), (b"oats", 40), (b"oats", -1)], 1):
        file.sample(1, time, depth, crop)
    (tmp_path / "perf.data").write_bytes(bytes(file))
    said = tapline("report", "--hist", "crop", "--weight", "depth").stderr
    assert re.findall(r'"(\w+)" +(\d+) \|', said) == [("oats", "40"), ("rye", "3")]
    assert "3 values; weighed by depth, 43 in all; left out 1 event" in said
    assert "not a number" in tapline("report", "--hist", "depth", "--weight", "crop", status=1).stderr
