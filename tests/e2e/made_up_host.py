"""A larger machine than the tests run on, as folders that are mounted over parts of /sys for one command."""

import shlex
from pathlib import Path

CPUS = 256  # in two sockets of two dies; CPU N and N + 128 are the threads of one core
OFFLINE = {5, 133, 200}
PMUS = "bus/event_source/devices"
MOUNTED = ("devices/system/cpu", "devices/system/node", "devices/system/memory", PMUS)


def listed(cpus):
    """As the kernel lists those that are online: 0-4,6."""
    cpus = sorted(set(cpus) - OFFLINE)
    firsts = [cpu for cpu in cpus if cpu - 1 not in cpus]
    lasts = [cpu for cpu in cpus if cpu + 1 not in cpus]
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts))


def sharing(cpu, cores):
    """The CPUs of the group of that many cores which the CPU is in."""
    return listed(other for other in range(CPUS) if other % 128 // cores == cpu % 128 // cores)


def cpu_files(cpu):
    core, die, socket = sharing(cpu, 1), sharing(cpu, 32), sharing(cpu, 64)
    yield from {
        "topology/thread_siblings_list": core,
        "topology/core_id": cpu % 64,
        "topology/die_cpus_list": die,
        "topology/die_id": cpu % 64 // 32,
        "topology/core_siblings_list": socket,
        "topology/physical_package_id": cpu % 128 // 64,
    }.items()
    for index, (level, kind, size, cpus) in enumerate([(1, "Data", "48K", core), (3, "Unified", "32768K", die)]):
        cache = {"level": level, "type": kind, "size": size, "shared_cpu_list": cpus}
        cache.update(coherency_line_size=64, number_of_sets=64, ways_of_associativity=12)
        yield from ((f"cache/index{index}/{name}", value) for name, value in cache.items())


def files():
    system = "devices/system"
    yield f"{system}/cpu/online", listed(range(CPUS))
    yield from ((f"{system}/cpu/{name}", f"0-{CPUS - 1}") for name in ("present", "possible"))
    for cpu in set(range(CPUS)) - OFFLINE:
        yield from ((f"{system}/cpu/cpu{cpu}/{name}", value) for name, value in cpu_files(cpu))

    yield f"{system}/memory/block_size_bytes", "8000000"
    yield f"{system}/node/online", "0-1,3"
    for node, cpus in {0: sharing(0, 64), 1: sharing(64, 64), 3: ""}.items():
        folder = f"{system}/node/node{node}"
        yield f"{folder}/cpulist", cpus
        yield f"{folder}/meminfo", f"Node {node} MemTotal: {9000 + node} kB\nNode {node} MemFree: {800 + node} kB"
        yield from ((f"{folder}/memory{100 * node + block}", "") for block in range(70))

    yield f"{PMUS}/software/type", 1
    for name, number, capability in (("cpu", 4, "branches"), ("ibs_op", 11, "zen4_ibs_extensions")):
        yield f"{PMUS}/{name}/type", number
        yield f"{PMUS}/{name}/caps/{capability}", 16
        yield f"{PMUS}/{name}/format/event", "config:0-7"


def large_host(lab):
    """Writes the files into lab.logs/sys, and returns a wrapper for a command to run there."""
    root = lab.logs / "sys"
    for name, value in files():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{value}\n")
    mounts = [shlex.join(["mount", "--bind", str(root / name), f"/sys/{name}"]) for name in MOUNTED]
    return ("unshare", "--mount", "sh", "-c", " && ".join([*mounts, 'exec "$@"']), "sh")


def fastrec_for_any_cpus(lab):
    """The start of a command line for fastrec, which opens events on each CPU that sysfs lists."""
    library = lab.logs / "made_up_host.so"
    lab.run("gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", Path(__file__).with_suffix(".c"), "-o", library, "-ldl")
    return ("env", f"LD_PRELOAD={library}", "ASAN_OPTIONS=abort_on_error=1:verify_asan_link_order=0", lab.fastrec)
