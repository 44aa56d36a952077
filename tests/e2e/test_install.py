"""Installing and packaging. Nothing here changes the machine outside the test's folder."""

import os
import re
import shlex
import shutil
import signal
import string
import tarfile

import pytest

from harness import ROOT, SANITIZED, PerfData, perf, perf_script, require
from harness.machine import paranoid_level

UNIT = ROOT / "packaging/fastrec.service.in"
INSTALLED = {
    "bin/fastrec",
    "bin/fastread",
    "lib/systemd/system/fastrec.service",
    "libexec/fastrec/drop-admin",
    "share/bash-completion/completions/fastrec",
}
CAP_SYS_ADMIN = 21


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def make(lab, folder, *args):
    """With a compiler and flags that leave marks, and without the settings of a make around the tests."""
    settings = ("CC=gcc -frecord-gcc-switches", "CFLAGS=-O0 -fwrapv", "LDFLAGS=-Wl,-z,now")
    env = dict.fromkeys(("MAKEFLAGS", "MAKELEVEL", "MFLAGS"))
    return lab.run("make", f"-j{len(os.sched_getaffinity(0))}", *settings, *args, cwd=folder, env=env, timeout=300)


def check_it_records(lab, prefix):
    output = prefix / "perf.data"
    spin = lab.hold("spin", 50)
    recorder = lab.spawn(prefix / "bin/fastrec", "-a", "--switch-output", cwd=prefix)
    recorder.wait_for(output.exists, "its output")
    spin.go().wait()
    recorder.signal(signal.SIGUSR2)
    recorder.wait_for(lambda: list(prefix.glob("perf.data.[0-9]*")), "a rotated file")
    recorder.signal(signal.SIGINT)
    assert recorder.wait() == 130

    first, _ = sorted(prefix.glob("perf.data.[0-9]*"))
    assert any("spin_hot" in line for line in perf_script(first, f"--pid={spin.pid}", "-F", "ip,sym"))
    lab.run(prefix / "bin/fastread", "check", "-i", first)


def check_it_draws_from_a_pack(lab, prefix):
    folder = prefix / "run"
    folder.mkdir()
    app = shutil.copy(lab.workload("spin"), folder / "app")
    options = dict(cwd=folder, env={"HOME": folder})
    lab.run(prefix / "bin/fastrec", "--call-graph", "dwarf", "--switch-output=100ms", app, 300, **options)
    assert len(list(folder.glob("perf.data.2*"))) > 1
    os.unlink(app)
    lab.run(prefix / "bin/fastread", "pack", "-o", prefix / "run.tar", **options)
    shutil.rmtree(folder)
    for picture in ("flame.html", "flame.svg"):
        lab.run(prefix / "bin/fastread", "flame", "-i", "run.tar", "-o", picture, cwd=prefix)
        assert all(name in (prefix / picture).read_text() for name in ("_start", "spin_outer", "spin_hot"))


def check_install_and_uninstall(lab, checkout):
    stage = lab.dir / "staging area"
    make(lab, checkout, "install", "PREFIX=/opt/x", f"DESTDIR={stage}")
    prefix = stage / "opt/x"
    assert INSTALLED | {f"share/man/man1/{page}" for page in os.listdir(checkout / "man")} <= files_under(prefix)
    unit = (prefix / "lib/systemd/system/fastrec.service").read_text()
    assert " /opt/x/bin/fastrec " in unit and str(stage) not in unit
    assert b"-fwrapv" in (prefix / "bin/fastrec").read_bytes()
    assert "BIND_NOW" in lab.run("readelf", "-d", prefix / "bin/fastrec").stdout

    (prefix / "bin/other").touch()
    make(lab, checkout, "uninstall", "PREFIX=/opt/x", f"DESTDIR={stage}")
    assert files_under(stage) == {"opt/x/bin/other"}


def check_tarball(lab, checkout):
    make(lab, checkout, "dist")
    (path,) = checkout.glob("build/fastrec-*.tar.gz")
    with tarfile.open(path) as tarball:
        names = {member.name for member in tarball if not member.isdir()}
    tracked = lab.run("git", "ls-files", cwd=checkout).stdout.splitlines()
    assert names == {f"{path.name.removesuffix('.tar.gz')}/{name}" for name in tracked}


def unpack_package(lab, checkout):
    make(lab, checkout, "deb")
    (package,) = checkout.glob("build/fastrec_*.deb")
    depends = lab.run("dpkg-deb", "--field", package, "Depends").stdout
    for library in ("libc6", "libjemalloc", "liburing", "libzstd", "libtracefs", "libtraceevent", "libelf"):
        assert library in depends
    assert "-dev" not in depends
    listing = lab.run("dpkg-deb", "--contents", package).stdout.splitlines()
    assert {line.split()[1] for line in listing} == {"root/root"}
    lab.run("dpkg-deb", "--extract", package, "package")
    assert INSTALLED | {"share/man/man1/fastrec.1.gz"} <= files_under(lab.dir / "package/usr")
    return lab.dir / "package/usr"


@pytest.mark.root
@pytest.mark.program("dpkg-shlibdeps")
@pytest.mark.program("systemd-analyze")
def test_what_is_installed_from_a_clone_works_without_it(lab):
    """One test, so that one build serves all. It sees the last commit, not the working tree."""
    require((ROOT / ".git").exists(), "a git checkout")
    checkout, prefix = lab.dir / "checkout", lab.dir / "prefix"
    (lab.logs / ".gitconfig").write_text("[safe]\n\tdirectory = *\n")
    lab.run("git", "clone", "--depth=1", ROOT.as_uri(), checkout)
    make(lab, checkout, "install", f"PREFIX={prefix}")
    check_install_and_uninstall(lab, checkout)
    check_tarball(lab, checkout)
    packaged = unpack_package(lab, checkout)
    shutil.rmtree(checkout)

    for installed in (prefix, packaged):
        check_it_records(lab, installed)
        check_it_draws_from_a_pack(lab, installed)
    unit = prefix / "lib/systemd/system/fastrec.service"
    verdict = lab.run("systemd-analyze", "verify", unit, env={"MANPATH": prefix / "share/man"})
    assert "fastrec" not in verdict.stdout + verdict.stderr


def test_the_demo_ends_with_a_flame_graph(lab):
    lab.require_user_recording()
    assert lab.fastread.parent == lab.fastrec.parent
    shown = lab.run(ROOT / "scripts/demo", lab.fastrec, "demo")
    assert "# Overhead" in shown.stdout and "wrote demo/flame.html" in shown.stderr.splitlines()[-1]
    assert "gzip" in (lab.dir / "demo/flame.html").read_text()


@pytest.mark.parametrize("tool", ["fastrec", "fastread"])
def test_jemalloc_allocates_unless_a_sanitizer_does(lab, tool):
    run = lab.run(getattr(lab, tool), "--version", env={"LD_DEBUG": "bindings", "LD_BIND_NOW": 1})
    providers = set(re.findall(r" to \S*/(\w+)\.so\S* .*symbol `(?:malloc|calloc|free)'", run.stderr))
    assert ("libasan" if SANITIZED else "libjemalloc") in providers
    assert ("libjemalloc" in run.stderr) != SANITIZED
    assert SANITIZED or "libc" not in providers


def unit_settings(name):
    """The words of every line of the unit that sets this."""
    lines = re.findall(rf"^{name}=(.*)", UNIT.read_text().replace("\\\n", " "), re.MULTILINE)
    return [word for line in lines for word in shlex.split(line)]


@pytest.mark.root
@pytest.mark.program("setpriv")
def test_the_units_capabilities_are_enough_to_name_everything(lab, cgroup):
    private = lab.dir / "private"
    private.mkdir(mode=0o700)
    program = shutil.copy(lab.workload("spin"), private)
    shutil.chown(private, "nobody")
    spin = lab.spawn(program, 0, user=True)
    (cgroup / "cgroup.procs").write_text(str(spin.pid))
    shutil.chown(lab.dir, "root")

    capabilities = ",".join("+" + name.lower().removeprefix("cap_") for name in unit_settings("CapabilityBoundingSet"))
    wrapper = ["prlimit", "--memlock=65536", "setpriv", "--no-new-privs", f"--bounding-set=-all,{capabilities}"]
    wrapper += ["--inh-caps=-all", ROOT / "packaging/drop-admin"]
    options = dict(word.split("=", 1) for word in unit_settings("Environment"))["FASTREC_OPTIONS"].split()
    recorder = lab.start(*options, "-G", cgroup.name, "-F", 2000, wrapper=wrapper)

    with open(f"/proc/{recorder.pid}/status") as status:
        permitted = int(re.search(r"CapPrm:\s(\w+)", status.read())[1], 16)
    assert bool(permitted >> CAP_SYS_ADMIN & 1) == (paranoid_level() > 2)
    files = []
    recorder.wait_for(lambda: files.append(recorder.rotate()) or PerfData(files[-1]).samples(spin.pid), "a sample")
    recorder.stop(signal.SIGTERM)

    assert not re.search("warning|cannot", recorder.stderr, re.IGNORECASE)
    assert any("spin_outer" in line for line in perf_script(files[-1], f"--pid={spin.pid}", "-F", "ip,sym"))
    assert re.search(rf"^[0-9a-f]{{40}} {program}$", perf("buildid-list", "-i", files[-1]), re.MULTILINE)
    (kernel,) = (record for record in PerfData(files[-1]).records("MMAP") if record.filename.startswith("[kernel."))
    assert kernel.start != 0


@pytest.mark.root
def test_the_units_command_caps_all_runs_and_asks_for_no_precise_counter(lab):
    settings = dict(word.split("=", 1) for word in unit_settings("Environment"))
    settings.update(STATE_DIRECTORY=str(lab.dir), FASTREC_MAX_BYTES="4M")
    args = string.Template(" ".join(unit_settings("ExecStart")[2:])).substitute(settings).split()
    args.append("--kernel-callchains")
    (first,) = lab.start(*args).stop().rotated()
    assert (lab.dir / ".debug/.fastrec").is_dir() and not (lab.home / ".debug").exists()
    events = perf("evlist", "-v", "-i", first)
    assert "sample_freq" in events and "precise_ip" not in events
    os.truncate(first, 4 << 20)
    lab.start(*args).stop()
    assert not first.exists()
