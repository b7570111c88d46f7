"""The strings, containers, enumerations and results of C++, Rust and Go, and C's longest numbers."""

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


def test_rust_enumerations_and_vectors(tapline, tmp_path):
    need_tools("rustc")
    (tmp_path / "prog.rs").write_text(RUST)
    run("rustc", "-g", "-A", "warnings", "prog.rs", cwd=tmp_path)
    probe = "prog::show *shape *count *text second=all[1] wide=shape.Cell.wide held=(*rc)->__0"
    assert rows(tapline, tmp_path / "prog", probe) == [
        ["Dot", "None", '{Ok="fine"}', "-2", "<another variant>", "9"],
        ["{Line=7}", "{Some=0}", "{Err=-3}", "<out of range>", "<another variant>", "9"],
        ["{Cell={wide=1, high=2}}", "{Some=8}", '{Ok=""}', "4", "1", "9"]]
    assert rows(tapline, tmp_path / "prog", "prog::packed%return $retval.high") == [["<unavailable>"]]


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

func main() {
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


def test_long_numbers_keep_their_digits(tapline, compile_c):
    source = """__int128 least = (unsigned __int128)1 << 127;
        unsigned __int128 most = -1, small = 7;
        long double third = 1.0L / 3, half = -0.5L, huge = 1e4000L;
        int main(void) { return 0; }
    """
    assert texts(tapline, build(compile_c, source, "gcc -O2"), "main least most small third half huge") == [
        f"least={-2**127} most={2**128 - 1} small=7 third=0.3333333333333333333 half=-0.5 huge=1e+4000"]
