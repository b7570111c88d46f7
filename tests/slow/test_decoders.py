"""Each architecture's decoder agrees with objdump on every instruction of libc and of a part of the kernel."""

import re
from collections import Counter

import pytest
from harness import TREE, need_tools, run

KERNEL_BYTES = 1 << 19

# Reads "ADDRESS THUMB HEX" lines. It is given more bytes than the instruction has, as it would be in a file.
DRIVER = r"""
#include <inttypes.h>
#include <string.h>
#include <tapline/arch.h>

int main(int argc, char **argv)
{
    const struct tapline_plugin *const *plugin = tapline_plugins();
    static const char *const flows[] = { "next", "jump", "call", "return", "trap", "next", "next" };
    struct tapline_code code = { .size = sizeof(code) };
    char hex[64];

    while (argc > 1 && strcmp((*plugin)->name, argv[1]) != 0)
        plugin++;
    while (scanf("%" SCNx64 " %" SCNu64 " %63s", &code.address, &code.symbol_value, hex) == 3) {
        struct tapline_instruction out = { .size = sizeof(out) };
        unsigned char bytes[48] = { 0 };

        for (size_t i = 0; hex[2 * i]; i++)
            sscanf(hex + 2 * i, "%2hhx", &bytes[i]);
        code.bytes = bytes;
        code.length = sizeof(bytes);
        if (((const struct tapline_arch *)*plugin)->decode(&code, &out))
            printf("%u %s %" PRIx64 "\n", out.length, flows[out.flow], out.has_target ? out.target : 0);
        else
            puts("0 unknown 0");
    }
    return 0;
}
"""

CONDITION = "(eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
X86_FLOWS = {"call": r"l?call", "return": r"[il]?ret|sysret|sysexit", "jump": r"l?j|loop|xbegin", "trap": r"ud\d|int3"}
FLOWS = {
    "x86-64": X86_FLOWS,
    "i386": X86_FLOWS,
    "arm64": {"call": r"blr? ", "return": r"e?ret", "jump": r"br? |b\.|[ct]bn?z", "trap": r"brk|udf"},
    "arm": {
        "call": rf"blx?{CONDITION} ",
        "return": rf"bx{CONDITION} lr|pop.*pc\}}|ldm\S* (sp|fp).*pc\}}|ldr\S* pc, \[(sp|fp)|movs?{CONDITION} pc, lr",
        "jump": rf"bx?{CONDITION}(\.[nw])? |cbn?z|tb[bh]|(ldr|add|sub|mov)\S* pc,|ldm.*pc\}}",
        "trap": r"udf|bkpt",
    },
}
X86_PREFIXES = re.compile(r"^((bnd|notrack|rep\w*|cs|ds|data16|addr32|rex\S*) )+")
LINE = re.compile(r"^ *([0-9a-f]+):\t([0-9a-f ]+?) *\t(.*)$", re.MULTILINE)
TARGET = re.compile(r"(?<![(\[]) ([0-9a-f]+) <")


def disassemble(arch, objdump, *arguments):
    """Gives (input for the driver, objdump's text) for each instruction."""
    need_tools(objdump)
    listing = run(objdump, "-d", "-j", ".text", "--insn-width=16", *arguments).stdout
    for address, words, text in LINE.findall(listing):
        text = X86_PREFIXES.sub("", " ".join(text.split()))
        # Data among the code, a spare prefix, and fwait, which objdump joins to the instruction after it.
        if re.search(r"^\.|^rex|\(bad\)|UNDEFINED|<illegal|undefined", text) or words.startswith("9b "):
            continue
        words = words.split()
        thumb = int(arch == "arm" and len(words[0]) == 4)
        yield f"{address} {thumb} " + "".join(bytes.fromhex(word)[::-1].hex() for word in words), text


def expected(arch, line, text):
    flow = next((flow for flow, pattern in FLOWS[arch].items() if re.match(pattern, text)), "next")
    target = TARGET.search(re.split(r" [#@] | //", text)[0]) if flow in ("jump", "call") else None
    return f"{len(line.split()[2]) // 2} {flow} {target[1] if target else 0}"


def check(compile_c, tmp_path, arch, objdump, *arguments):
    (tmp_path / "driver.c").write_text(DRIVER)
    plugin = sorted((TREE / "plugins" / ("arch-arm" if "arm" in arch else "arch-x86")).glob("*.c"))
    flags = ["-O1", f"-I{TREE}", f"-I{TREE}/core/include", f"-I{TREE}/plugins"]
    driver = compile_c([tmp_path / "driver.c", *plugin], flags)
    instructions = list(disassemble(arch, objdump, *arguments))
    answers = run(driver, arch, stdin="\n".join(line for line, _ in instructions)).lines

    assert len(answers) == len(instructions) > 50000
    assert Counter(answer.split()[1] for answer in answers).keys() >= {"next", "jump", "call"}
    wrong = [(*each, answer) for each, answer in zip(instructions, answers) if answer != expected(arch, *each)]
    assert not wrong, f"{len(wrong)} differ, such as:\n" + "\n".join(map(str, wrong[:: len(wrong) // 20 + 1]))


@pytest.mark.parametrize("arch, prefix", [("x86-64", ""), ("i386", "i686-linux-gnu-"), ("arm64", "aarch64-linux-gnu-")])
def test_libc(compile_c, tmp_path, arch, prefix):
    need_tools(f"{prefix}gcc")
    check(compile_c, tmp_path, arch, f"{prefix}objdump", *run(f"{prefix}gcc", "-print-file-name=libc.so.6").lines)


def test_thumb(compile_c, tmp_path):
    """The static library, since only its symbols tell objdump what is Thumb, what is ARM and what is data."""
    flags = "-static -Wl,--whole-archive -lc -Wl,--no-whole-archive -Wl,-z,muldefs -Wl,--unresolved-symbols=ignore-all"
    program = compile_c("int main(void) { return 0; }", flags, cc="arm-linux-gnueabihf-gcc")
    check(compile_c, tmp_path, "arm", "arm-linux-gnueabihf-objdump", program)


def test_kernel(compile_c, tmp_path, kernel, guest_name):
    arch = guest_name.partition("-")[0].replace("x86", "x86-64")
    objdump = f"{kernel.guest.architecture.tool_prefix}objdump"
    start = int(re.search(r"^(\w+) T vfs_read$", run("nm", "-gp", kernel.vmlinux).stdout, re.MULTILINE)[1], 16)
    limits = f"--start-address={start:#x}", f"--stop-address={start + KERNEL_BYTES:#x}"
    check(compile_c, tmp_path, arch, objdump, *limits, kernel.vmlinux)
