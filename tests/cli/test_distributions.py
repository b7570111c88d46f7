"""What differs among distributions: how their debuginfo is had, and what their compilers add."""

import shutil

import pytest
from harness import need_root, need_tools, run

PADDED = r"""
__asm__(".text\n.irp name, __pfx_work, __cfi_work, work.cfi_jt\n.type \\name, %function\n\\name: nop\n.endr");
__attribute__((noinline)) int work(int n) { return n + 1; }
int main(int count, char **words) { return work(count); }
"""


@pytest.mark.parametrize("release, advice", [
    ("ID=debian", "coreutils-dbgsym from the debian-debug archive"),
    ("VERSION_ID=1\nID=linuxmint\nID_LIKE='ubuntu debian'", "coreutils-dbgsym from the ddebs archive"),
    ("ID_LIKE=debian\nID=ubuntu", "coreutils-dbgsym from the ddebs archive"),
    ('ID="rocky"\nID_LIKE="rhel centos fedora"', "dnf debuginfo-install $(rpm -qf /usr/bin/truncate)"),
    ('ID="opensuse-leap"', "zypper --plus-content debug install"),
    ("ID=arch", "install debuginfod and set DEBUGINFOD_URLS"),
    ("", "install its package's debuginfo"),
])
def test_the_hint_for_missing_debuginfo_fits_the_distribution(tapline, tmp_path, release, advice):
    need_root()
    need_tools("unshare", "dpkg")
    (tmp_path / "os-release").write_text(release)
    result = run(
        "unshare", "--mount", "sh", "-ec", 'mount --bind os-release /etc/os-release; exec "$@"', "sh",
        tapline.path, "probe", "-x", shutil.which("truncate"), "-V", "main",
        cwd=tmp_path, env=tapline.env, status=1,
    )
    assert advice in " ".join(result.stderr.split())


def test_padding_and_type_hashes_are_no_functions(tapline, compile_c):
    program = compile_c(PADDED, "-O2")
    assert tapline("probe", "-x", program, "-F", "--filter", "*work*").stdout.split() == ["work"]
    assert len(tapline("probe", "-x", program, "-D", "*work*").lines) == 1


def test_a_copy_with_only_symbols_does_not_hide_the_debuginfo(tapline, compile_c, tmp_path):
    built = compile_c(PADDED, "-O2 -g")
    (tmp_path / ".debug").mkdir()
    run("objcopy", "--strip-all", built, tmp_path / "prog")
    run("objcopy", "--strip-debug", built, tmp_path / "prog.debug")
    assert tapline("probe", "-x", "prog", "-F", "--filter", "work").stdout.split() == ["work"]
    run("objcopy", "--only-keep-debug", built, tmp_path / ".debug/prog.debug")
    assert "int\tn" in tapline("probe", "-x", "prog", "-V", "work").stdout
