"""The outputs that add up stacks: folded, tree and flamegraph."""

import collections
import html.parser
import random
import re
from xml.etree import ElementTree

import pytest
from scripted import (
    FAILURE, FAULT, HOSTILE, KERNEL, TRAIL, UNSIGNED, Frame, Location, Type, Value, absent, frames, script_fixture,
)

__all__ = ["script_fixture"]
ALLOC = Type("alloc", ("size", "name"))
SVG = "{http://www.w3.org/2000/svg}"


def allocations(script):
    script.event(ALLOC, 10, "", stack=frames("alloc load parse main"), times=5)
    script.event(ALLOC, 100, "", stack=frames("alloc parse main"), times=3)
    script.event(ALLOC, 25, "", stack=frames("alloc save main"), times=2)


def boxes(document):
    """Each drawn frame as (depth, name, left, width), the last two in percent."""
    return [
        (int(box.get("data-depth")), box.findtext(SVG + "text"), float(box.get("x")[:-1]), float(box.get("width")[:-1]))
        for box in ElementTree.fromstring(document).iter(SVG + "svg") if "data-depth" in box.attrib
    ]


def test_folded_counts_hits_or_an_argument(script):
    allocations(script)
    paths = ["app;main;parse;alloc", "app;main;parse;load;alloc", "app;main;save;alloc"]
    assert script.report("folded").lines == [f"{path} {count}" for path, count in zip(paths, (3, 5, 2))]
    weighed = script.report("folded", "--weight", "size")
    assert weighed.lines == [f"{path} {count}" for path, count in zip(paths, (300, 50, 50))]


def test_folded_equals_a_plain_count_of_random_stacks(script):
    generator = random.Random(5)
    expected = collections.Counter()
    for _ in range(1500):
        names, size = generator.choices("abcd", k=generator.randint(1, 6)), generator.randint(1, 2**40)
        script.event(ALLOC, size, "", stack=frames(" ".join(names)))
        expected[";".join(["app", *reversed(names)])] += size
    assert sorted(script.report("folded", "--weight", "size").lines) == sorted(f"{k} {n}" for k, n in expected.items())


def test_folded_tells_events_and_cut_stacks_apart(script):
    script.event(ALLOC, 1, "", cut=True,
                 stack=[Frame("in", inlined=True), Frame("k", context=KERNEL), Frame(None, address=0xabc)])
    script.event(Type("free"), at=Location("", "kfree"))
    assert script.report("folded", "--set", "output.folded.annotate=yes").lines == [
        "probe:alloc;app;[cut];0xabc;k_[k];in_[i] 1", "probe:free;app;kfree 1",
    ]


def test_a_trail_weighs_as_many_calls_as_took_it(script):
    script.event(Type("f", ("retval", "calls"), FAILURE, None), -1, 7, stack=frames("f main"))
    script.event(Type("line", ("note",), TRAIL, None), absent(), at=Location("", "f", "a.c", 9))
    assert script.report("folded").lines == ["f;app;main;f 7", "line;app;f;a.c:9 7"]


def test_what_cannot_be_weighed_is_left_out_and_said(script):
    for size in (7, -1, Value(9, status=FAULT), Value(2**64 - 1, UNSIGNED), 2.6):
        script.event(ALLOC, size, "", stack=frames("alloc"))
    result = script.report("folded", "--weight", "size")
    assert result.lines == ["app;alloc 10"]
    assert "left out 3 events whose size" in result.stderr


@pytest.mark.parametrize("weight", ["name", "sise"])
def test_a_weight_must_be_a_number_of_some_event(script, weight):
    allocations(script)
    result = script.report("flamegraph", "--weight", weight, status=None)
    assert result.status in (1, 2) and weight in result.stderr and not result.stdout


def test_tree_draws_percentages_for_each_event(script):
    allocations(script)
    script.lost(4)
    script.event(Type("free"), stack=[Frame("kfree", object="[kernel]", context=KERNEL), Frame("a")], times=3)
    script.event(Type("free"), stack=frames("free b"), comm="a-long-name")
    assert script.report("tree").stdout == """\
# Total Lost Samples: 4
#
# Samples: 10  of event 'probe:alloc'
# Event count: 10
#
# Overhead  Command  Shared Object  Symbol
# ........  .......  .............  ......
#
   100.00%  app      app            [.] alloc
            |
            ---main
               |
               |--80.00%--parse
               |          |
               |          |--50.00%--load
               |          |          alloc
               |          |
               |           --30.00%--alloc
               |
                --20.00%--save
                          alloc


# Samples: 4  of event 'probe:free'
# Event count: 4
#
# Overhead  Command      Shared Object  Symbol
# ........  ...........  .............  ......
#
    75.00%  app          [kernel]       [k] kfree
            |
            ---a
               kfree

    25.00%  a-long-name  app            [.] free
            |
            ---b
               free


"""


def test_tree_from_the_probe_with_a_threshold(script):
    allocations(script)
    result = script.report("tree", "--weight", "size", "--set", "output.tree.order=callee",
                           "--set", "output.tree.threshold=20%")
    assert "# Total size: 400" in result.lines
    assert [line.strip() for line in result.lines[9:] if line] == ["|", "---alloc", "|", "--75.00%--parse", "main"]
    assert "0 to 100" in script.report("tree", "--set", "output.tree.threshold=many", status=1).stderr


def test_flame_graph_boxes_are_as_wide_as_their_weight(script):
    allocations(script)
    script.lost(4)
    result = script.report("flamegraph", "--weight", "size")
    assert boxes(result.stdout_bytes) == [
        (0, "all", 0, 100), (1, "app", 0, 100), (2, "main", 0, 100), (3, "parse", 0, 87.5), (4, "alloc", 0, 75),
        (4, "load", 75, 12.5), (5, "alloc", 75, 12.5), (3, "save", 87.5, 12.5), (4, "alloc", 87.5, 12.5),
    ]
    assert "alloc by size" in result.stdout and "10 events, 4 lost" in result.stdout


def test_a_crowded_flame_graph_says_what_it_left_out(script):
    script.event(ALLOC, 1, "", stack=frames("a"))
    script.event(ALLOC, 3, "", stack=frames("b"))
    result = script.report("flamegraph", "--weight", "size", "--set", "output.flamegraph.max_frames=3")
    assert boxes(result.stdout_bytes)[2:] == [(2, "b", 25, 75)]
    assert "1 frame lighter than 2 left out" in result.stdout


def test_nothing_to_draw_is_still_a_document(script):
    script.event(ALLOC, 0, "", stack=frames("a"))
    assert boxes(script.report("flamegraph", "--weight", "size").stdout_bytes) == []
    assert script.report("folded", "--weight", "size").stdout == ""
    assert "nan" not in script.report("tree", "--weight", "size").stdout


def test_a_very_deep_stack(script):
    script.event(ALLOC, 1, "", stack=frames("f " * 100_000))
    assert script.report("folded").stdout == "app" + ";f" * 100_000 + " 1\n"
    assert len(script.report("tree").lines) > 100_000


def test_foreign_names_stay_text(script, tmp_path):
    script.host = b"</text><script>"
    for text in HOSTILE:
        script.event(Type(text), comm=text, stack=[Frame(text, object=text)])
    folded = script.report("folded").stdout_bytes.decode().split("\n")[:-1]
    assert len(folded) == len(HOSTILE) and all(line.isprintable() and line.count(";") == 2 for line in folded)
    assert all(line.isprintable() for line in script.report("tree").stdout_bytes.decode().split("\n"))
    script.tapline(*script.arguments("-o", "graph.svg", "-o", "graph.html"))
    names = {box[1] for box in boxes((tmp_path / "graph.svg").read_bytes())}
    assert {"<script>alert(1)</script>", "]]></svg>&amp;", r"two\nlines\r\n"} <= names

    page = (tmp_path / "graph.html").read_text()
    tags = collections.Counter()
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.update([tag])
    parser.feed(page)
    assert page.startswith("<!DOCTYPE html>") and tags["script"] == 1
    assert not re.search(r"\b(src|href)=|url\(|@import", page)
