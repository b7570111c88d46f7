"""The strings, containers, enumerations and results of C++, Rust and Go, and C's longest numbers."""

import re

import pytest
from harness import need_tools, run
from hits import build, events, texts, trace, values


def rows(tapline, program, *probes):
    """Each hit's arguments, as CSV has them."""
    return [list(row.values())[7:] for row in trace(tapline, program, "--format", "csv", *probes).csv()]


CXX = r"""
#include <array>
#include <memory>
#include <string>
#include <vector>
#define KEEP __attribute__((noinline))
struct Pet { int legs; std::string name; };
struct Guarded { int a, b; ~Guarded() { asm volatile(""); } };
volatile int sink;
KEEP void look(const Pet &pet, const std::vector<Pet> &all, std::shared_ptr<Pet> &shared, std::array<short, 2> &two,
               std::vector<bool> &bits)
{
    asm volatile("" : : "r"(&pet), "r"(&all), "r"(&shared), "r"(&two), "r"(&bits) : "memory");
}
KEEP Guarded guarded(int n) { return { n, sink }; }
int main()
{
    std::vector<Pet> all{ { 4, "" }, { 2, std::string("a\0b", 3) } };
    auto shared = std::make_shared<Pet>(Pet{ 8, std::string(300, 'x') });
    std::array<short, 2> two{ 5, -6 };
    std::vector<bool> bits(3);
    look(Pet{ 6, "bee" }, all, shared, two, bits);
    return guarded(0).a;
}
"""


@pytest.mark.parametrize("compiler", ["g++ -O2", "clang++ -O0 -fstandalone-debug"])
def test_cxx_containers(tapline, compile_c, compiler):
    program = build(compile_c, CXX, compiler, "-std=c++17")
    probe = "look pet empty=all[0].name cut=all[1].name past=all[2].legs n=shared->legs long=shared->name t=two[1]"
    assert rows(tapline, program, probe) == [
        ['{legs=6, name="bee"}', "", "a<truncated>", "<out of range>", "8", "x" * 256 + "<truncated>", "-6"]]
    assert "1 hit" in trace(tapline, program, "look name=pet.name", "--where", 'name == "bee"').stderr
    assert rows(tapline, program, "look all two") == [['{{legs=4, name=""},{legs=2, name="a"...}}', "{5,-6}"]]
    assert "points to nothing" in trace(tapline, program, "look bits[0]", status=1).stderr
    assert rows(tapline, program, "guarded%return $retval.a") == [["0"]]


RUST = r"""
use std::rc::Rc;
enum Shape { Dot, Line(u16), Cell { wide: u8, high: u8 } }
#[repr(C)] struct Packed { low: u32, high: u32 }
#[inline(never)] fn show(shape: &Shape, count: &Option<u32>, text: &Result<String, i8>, all: &Vec<i64>, rc: &Rc<(u8,)>)
    -> usize { all.len() + rc.0 as usize + count.is_some() as usize + text.is_ok() as usize
               + matches!(shape, Shape::Dot) as usize }
#[inline(never)] extern "C" fn packed(n: u32) -> Packed { Packed { low: n, high: n + 1 } }
fn main() {
    let rc = Rc::new((9,));
    show(&Shape::Dot, &None, &Ok("fine".to_string()), &vec![1, -2], &rc);
    show(&Shape::Line(7), &Some(0), &Err(-3), &vec![], &rc);
    show(&Shape::Cell { wide: 1, high: 2 }, &Some(8), &Ok(String::new()), &vec![3, 4, 5], &rc);
    std::process::exit(packed(0).low as i32);
}
"""


PAST_THE_END = """
#include <span>
#include <sys/mman.h>
__attribute__((noipa)) int pick(std::span<int> &all, std::span<std::span<int>> &rows, int i) { return i + all.size(); }
int main()
{
	unsigned char resident[2];
	int *pages = (int *)mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	std::span<int> all(pages, 4), four[] = { all, all, all, all };
	std::span<std::span<int>> rows(four);

	all[3] = 7;
	for (int i : { 3, 4, 1500, -1 })
		pick(all, rows, i);
	return mincore(pages, 8192, resident) || resident[1] & 1;
}
"""


def test_an_element_past_the_end_is_not_read(tapline, compile_c):
    program = build(compile_c, PAST_THE_END, "g++ -O2", "-std=c++20")
    past = "<out of range>"
    found = rows(tapline, program, "pick some=all[i] far=all[1500] inner=rows[i][3]")
    assert found == [["7", past, "7"]] + 3 * [[past, past, past]]


def test_rust_enumerations_and_vectors(tapline, tmp_path):
    need_tools("rustc")
    (tmp_path / "prog.rs").write_text(RUST)
    run("rustc", "-g", "-A", "warnings", "prog.rs", cwd=tmp_path)
    probe = "prog::show *shape *count *text second=all[1] wide=shape.Cell.wide held=(*rc)->__0"
    assert rows(tapline, tmp_path / "prog", probe) == [
        ["Dot", "None", '{Ok="fine"}', "-2", "<another variant>", "9"],
        ["{Line=7}", "{Some=0}", "{Err=-3}", "<out of range>", "<another variant>", "9"],
        ["{Cell={wide=1, high=2}}", "{Some=8}", '{Ok=""}', "4", "1", "9"]]
    assert rows(tapline, tmp_path / "prog", "prog::show raw=+0(&shape.Cell.wide):u8") == [
        ["<another variant>"], ["<another variant>"], ["1"]]
    assert rows(tapline, tmp_path / "prog", "prog::packed%return $retval.high") == [["<unavailable>"]]


RUST_CALLS = r"""
struct Big { id: u64, name: String, tags: Vec<u16> }
fn keep<T>(value: T) -> T { let copy = unsafe { std::ptr::read_volatile(&value) }; std::mem::forget(value); copy }
#[inline(never)] fn add(some: Option<u32>, n: u32) -> Option<u32> { some.map(|v| v + n) }
#[inline(never)] fn check(n: u32) -> Result<u32, u8> { if n > 1 { Err(7) } else { Ok(n) } }
#[inline(never)] fn flag(n: u8) -> Option<u8> { n.checked_sub(2) }
#[inline(never)] fn bump(big: Big, by: f64) -> Big { Big { id: big.id + by as u64, ..big } }
fn main() {
    for n in 1..3 {
        let _ = keep((add(keep(Some(4).filter(|_| n == 1)), keep(n)), check(keep(n)), flag(keep(n as u8))));
    }
    keep(bump(keep(Big { id: 1, name: "elk".into(), tags: vec![8, 9] }), keep(2.5)));
}
"""


@pytest.mark.parametrize("level", [0, 3])
def test_rust_calls(tapline, compile_c, tmp_path, level):
    (tmp_path / "prog.rs").write_text(RUST_CALLS)
    program = compile_c(tmp_path / "prog.rs", f"-g -A warnings -C opt-level={level}", cc="rustc")
    probes = [f"{name}=prog::{name}%call $params" for name in ("add", "check", "flag", "bump")]
    found = events(tapline, program, *probes)
    results = {name: [call["retval"] for call in values(found, name)] for name in found}
    assert [call["n"] for call in values(found, "add")] == [1, 2]
    assert results["add"] == [{"Some": 5}, "None"]
    assert results["check"] == [{"Ok": 1}, {"Err": 7}]
    assert results["flag"] == ["None", {"Some": 0}]
    (call,) = values(found, "bump")
    assert (call["big"], call["by"]) == ({"id": 1, "name": "elk", "tags": [8, 9]}, 2.5)
    assert call["retval"]["id"] == 3


def test_rust_v0_names(tapline, compile_c, tmp_path):
    (tmp_path / "prog.rs").write_text(RUST_CALLS)
    program = compile_c(tmp_path / "prog.rs", "-A warnings -C symbol-mangling-version=v0", cc="rustc")
    assert re.search(r" _R\w+5check$", run("nm", program).stdout, re.MULTILINE)
    hits = trace(tapline, program, "--format", "csv", "prog::check").csv()
    assert [hit["event"] for hit in hits] == ["prog::check"] * 2


GO = r"""
package main

type Name string
type Pet struct { legs int8; name Name }

//go:noinline
func find(pets []Pet, at int) (found Pet, ok bool) {
	if at >= len(pets) {
		return Pet{}, false
	}
	return pets[at], true
}

var home = "barn"

//go:noinline
func weigh(all [3]float64, share float32, tag []byte) float64 {
	sum := all[0] + all[2]
	home += "s"
	return sum * float64(share)
}

//go:noinline
func dig(depth int) int {
	var room [200]int
	if room[depth%200] = depth; depth == 0 {
		return 0
	}
	return dig(depth-1) + room[depth%200]
}

//go:noinline
func survey(depth int) int { return dig(depth) + 1 }

func main() {
	done := make(chan int)
	for _, depth := range []int{100, 300} {
		go func(depth int) { done <- survey(depth) }(depth)
	}
	_, _ = <-done, <-done
	weigh([3]float64{1, 2, 3.5}, 0.5, []byte("ox"))
	pets := []Pet{{4, "cat"}, {2, "hen"}}
	find(pets, 1)
	find(pets[:1], 1)
}
"""


def test_go_slices_and_results(tapline, tmp_path):
    need_tools("go")
    (tmp_path / "prog.go").write_text(GO)
    run("go", "build", "-o", "prog", "prog.go", cwd=tmp_path)
    program = tmp_path / "prog"
    assert rows(tapline, program, "main.find pets[1].name") == [["hen"], ["<out of range>"]]
    assert [call["retval"] for call in values(events(tapline, program, "back=main.find%return $retval"), "back")] == [
        {"found": {"legs": 2, "name": "hen"}, "ok": 1}, {"found": {"legs": 0, "name": ""}, "ok": 0}]

    found = events(tapline, program, "w=main.weigh%call all share tag text=tag:string home", "s=main.survey%call depth")
    (call,) = values(found, "w")
    assert [call[name] for name in ("all", "share", "tag", "text", "home", "retval")] == [
        [1, 2, 3.5], 0.5, [111, 120], "ox", "barn", 2.25]
    # Both goroutines' stacks move while the calls run.
    assert sorted((call["depth"], call["retval"]) for call in values(found, "s")) == [(100, 5051), (300, 45151)]


def test_long_numbers_keep_their_digits(tapline, compile_c):
    source = """__int128 least = (unsigned __int128)1 << 127;
        unsigned __int128 most = -1, small = 7;
        long double third = 1.0L / 3, half = -0.5L, huge = 1e4000L;
        int main(void) { return 0; }
    """
    assert texts(tapline, build(compile_c, source, "gcc -O2"), "main least most small third half huge") == [
        f"least={-2**127} most={2**128 - 1} small=7 third=0.3333333333333333333 half=-0.5 huge=1e+4000"]


def test_long_numbers_are_compared_and_added(tapline, compile_c):
    source = """void weigh(__int128 count, long double share) {}
        int main(void) { weigh((__int128)1 << 70, 0.1L); weigh(-((__int128)1 << 70), 0.3L); weigh(5, 2); }
    """
    program = build(compile_c, source, "gcc -O0")
    for where, hits in [("count > 1000", 1), ("count < 1e21", 2), (f'count == "{2**70}"', 1), ("share == 0.1", 1)]:
        assert len(trace(tapline, program, "weigh count share", "--where", where).lines) == hits, where
    (row,) = trace(tapline, program, "weigh share", "--by", "comm", "--sum", "share", "--format", "csv").csv()
    assert (row["count"], float(row["sum_share"])) == ("3", pytest.approx(2.4))
