"""Installed outside the checkout, from a clone, the tarball or the .deb, tapline traces a program."""

import os
import re
import shutil

import pytest
from harness import TREE, missing, need_root, need_tools, run
from harness.tapline import find_binary
from harness.tools import OUTSIDE_MAKE

BUILD_SECONDS = 1200
JOBS = f"-j{os.cpu_count()}"
# Nothing reads these builds' debuginfo, so they may share objects whatever their folder.
SHARED_OBJECTS = {"CCACHE_NOHASHDIR": "1"}


def build(*command, cwd, env=None):
    return run(*command, cwd=cwd, env=OUTSIDE_MAKE | SHARED_OBJECTS | (env or {}), timeout=BUILD_SECONDS)


def assert_traces(prefix, tapline, compile_c, *options):
    """With the default backend, which is bpf on a kernel that can run these tests."""
    need_root()
    tapline.path = prefix / "bin/tapline"
    program = compile_c(TREE / "examples/jobs.c", name="jobs")
    assert "backend bpf:" in tapline("trace", *options, "-x", program, "work", "--dry-run").stdout
    tapline("trace", *options, "-x", program, "work n job->id job->name:string", "-o", "hits.csv", "--", program)
    rows = run("cat", tapline.cwd / "hits.csv").csv()
    assert [(row["n"], row["id"], row["name"]) for row in rows] == [
        ("10", "1", "fetch"), ("20", "2", "compile"), ("30", "3", "link"),
    ]
    assert str(prefix) in tapline("plugins").stdout


def through(agent):
    return "--remote", agent, "--link-timeout", "2m"


def install_from(source, prefix):
    """The source is gone afterwards, so nothing installed can lean on it."""
    build("./configure", f"--prefix={prefix}", "CFLAGS=-O0", cwd=source)
    build("make", "-s", JOBS, cwd=source)
    build("make", "-s", "install", cwd=source)
    shutil.rmtree(source)


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    # Under a name of its own, since make distcheck may be at work in the same build folder.
    name = f"tapline-{folder.parent.name}"
    build("make", "-s", "dist-gzip", f"distdir={name}", cwd=find_binary().parent)
    return shutil.move(find_binary().parent / f"{name}.tar.gz", folder)


def unpack(tarball, folder):
    folder.mkdir()
    run("tar", "-xf", tarball, "--strip-components=1", "-C", folder)
    return folder


def test_from_a_git_clone(tapline, compile_c, tmp_path):
    need_tools("git")
    if not (TREE / ".git").exists():
        missing("this tree is not a git checkout")
    run("git", "clone", "--quiet", TREE, tmp_path / "clone")
    build("autoreconf", "-fi", cwd=tmp_path / "clone")
    install_from(tmp_path / "clone", tmp_path / "prefix")
    assert_traces(tmp_path / "prefix", tapline, compile_c)
    assert_traces(tmp_path / "prefix", tapline, compile_c, *through(tmp_path / "prefix/bin/tapline-agent"))


def test_from_the_tarball(tapline, compile_c, tarball, tmp_path):
    prefix = tmp_path / "prefix"
    install_from(unpack(tarball, tmp_path / "source"), prefix)
    assert_traces(prefix, tapline, compile_c)

    assert "tapline trace" in run("man", "-M", prefix / "share/man", "tapline").stdout
    found = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    assert run("pkg-config", "--cflags", "tapline", env=found).stdout.split() == [f"-I{prefix}/include"]
    assert run("pkg-config", "--variable=plugindir", "tapline", env=found).lines == [f"{prefix}/lib/tapline"]
    assert (prefix / "lib/tapline/output-text.so").exists()

    assert_traces(prefix.rename(tmp_path / "moved"), tapline, compile_c)


def test_the_tarball_lacks_no_file_of_the_repository(tarball):
    if not (TREE / ".git").exists():
        missing("this tree is not a git checkout")
    packed = {name.partition("/")[2] for name in run("tar", "-tf", tarball).lines}
    tracked = run("git", "ls-files", "-z", cwd=TREE).stdout.split("\0")
    assert [name for name in tracked if name not in packed and not os.path.basename(name).startswith(".git")] == []


def test_from_the_debian_packages(tapline, compile_c, tarball, tmp_path):
    need_tools("dpkg-buildpackage", "dh", "dh_dkms", "lintian")
    source = unpack(tarball, tmp_path / "source")
    build("dpkg-buildpackage", "-b", "-us", "-uc", cwd=source, env={"DEB_BUILD_OPTIONS": "nocheck noautodbgsym"})
    shutil.rmtree(source)
    packages = {path.name.partition("_")[0]: path for path in tmp_path.glob("*.deb")}
    assert set(packages) == {"tapline", "tapline-agent", "tapline-dev", "tapline-dkms"}
    for name, package in packages.items():
        run("dpkg-deb", "-x", package, tmp_path / name)

    assert_traces(tmp_path / "tapline/usr", tapline, compile_c)
    board = tmp_path / "tapline-agent/usr"
    assert_traces(tmp_path / "tapline/usr", tapline, compile_c, *through(board / "bin/tapline-agent"))
    assert sum(path.stat().st_size for path in [board / "bin/tapline-agent", *board.rglob("*.so")]) < 1_000_000
    assert not re.search("libdw|tapline", run("dpkg-deb", "-f", packages["tapline-agent"], "Depends").stdout)
    version = tapline("--version").stdout.split()[1]
    assert run("dpkg-deb", "-f", packages["tapline"], "Version").lines == [version]
    for pattern in (
        "tapline/etc/tapline.ini",
        "tapline/usr/share/man/man1/tapline.1.gz",
        "tapline/usr/share/bash-completion/completions/tapline",
        "tapline-agent/usr/share/man/man1/tapline-agent.1.gz",
        "tapline-dev/usr/include/tapline/plugin.h",
        "tapline-dev/usr/lib/*/pkgconfig/tapline.pc",
        f"tapline-dkms/usr/src/tapline-{version}/dkms.conf",
    ):
        assert list(tmp_path.glob(pattern)), pattern
    build("lintian", "--allow-root", "--fail-on=error", *packages.values(), cwd=tmp_path)
