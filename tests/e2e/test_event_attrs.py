"""The same spellings through fastrec and perf give the same attributes, apart from those in docs/events.md."""

import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import PerfData, perf
from harness.machine import kernel_version, version_of

SPELLINGS = {
    "rates": """
        -F 4000
        -F 99
        -F max
        -c 100000
        -c 100000 -P
        -F 99 --no-period
        -e cpu-clock/period=1000000,name=foo/
        -e cpu-clock/freq=50/ -c 1000
        -e cpu-clock/period=0/,cs
        -e cpu-clock/period=0x100000/ -F 99
        '-F 1000' '-e cs,faults'
    """,
    "names": """
        -e cycles
        -e cpu-cycles
        -e cpu-clock
        -e task-clock,page-faults
        -e cs -e migrations
        -e context-switches,cpu-migrations,faults,minor-faults,major-faults
        -e alignment-faults,emulation-faults,cgroup-switches,dummy
        -e software/config=0/
        -e software/config=2,period=5/k
        -e "cs/name='a.b:c=1'/"
        -e 'cs, faults'
    """,
    "modifiers": """
        -e cycles:P
        -e cycles:pp
        -e cycles:u
        -e cycles:up
        -e cycles:k
        -e cpu-clock:u
        -e cpu-clock:k
        -e cs:h,cs:uk,cs:I,cs:D
        -e cs:G,cs:H,cs:GH,cs:uG
        -e cpu-clock/period=1000000/u
        --all-user
        --all-kernel -e cycles
    """,
    "groups": """
        -e {cpu-clock,page-faults}
        -e {cpu-clock,cs:k}:u
        -e {cpu-clock,cs}:D
        -e {cpu-clock,page-faults}:S
        -e {cpu-clock,page-faults,cs}:S -g
        -e {cpu-clock,cs/freq=50/}:S
        -e cpu-clock:S
        -e {cs,faults},{task-clock,migrations},cpu-clock
        -e first{cs,faults}
        -e {cs,faults}:W
    """,
    "call graphs": """
        -g
        --call-graph fp,32
        --call-graph dwarf
        --call-graph dwarf,64000
        --call-graph dwarf,100 -g
        -g --user-callchains
        -g --kernel-callchains
        -e cpu-clock/call-graph=fp/ -e cs
        -g -e cs/call-graph=no/,faults
        -e cs/max-stack=5/
        -e cs/call-graph=dwarf,stack-size=1024/
    """,
    "fields": """
        -e page-faults -c 1 -d
        -R
        -T --sample-cpu
        -k mono --switch-events
        -k monotonic_raw
        -W --phys-data
        -I --user-regs=sp
        --all-cgroups --namespaces
        --buildid-mmap
        -i
        -e cs/no-inherit/,faults
        --overwrite
        -e cs/overwrite/,faults
        --no-buffering
        -s
        -e cs:S --running-time
        -n -e cs,faults/period=5/
        --per-thread
        -d --no-data -k mono --no-clockid
        --overwrite -e cs/no-overwrite/,faults
    """,
    "tracepoints and breakpoints": """
        -e sched:sched_switch
        -e sched:sched_switch -c 1 -R
        -e sched:sched_switch -F 99
        -e sched:sched_switch:k -e cpu-clock
        -e sched:sched_wak*
        -e sched:sched_switch/call-graph=fp/
        -e mem:0x1000:w
        -e mem:0x1000/8:rw
        -e mem:0x1000:x
        -e mem:0x1000:w:u,mem:8192
    """,
    "targets": """
        -a -F 9
        -C 0 -F 9
        -a -F 9 -D 1
        -a -e sched:sched_process_exec
        -D 1
        -p {pid}
        -t {pid}
        -D 1 -p {pid}
        --per-thread -p {pid}
        --per-thread -a -F 9
    """,
    "a tracepoint in a group": "-e {cpu-clock,page-faults,sched:sched_switch}:S -g",
    "newer spellings": """
        --latency
        --data-mmap
        -d --no-data-mmap
        --sample-mem-info
        --call-graph fp,defer
        -e cpu-clock/cpu=0/
        -e software/cpu-clock/
        -e {cs,faults}:X
        -e cs:R,faults:b
        -e {cs:R,faults}
        -e cs/nr=3,percore,metric-id=x/
        -e software/r3/
        -e softw*/config=3/
    """,
}
MODEL = (6, 1)  # the perf whose choices fastrec follows where releases differ
TRACKING = (
    "mmap mmap2 comm comm_exec task ksymbol bpf_event mmap_data context_switch namespaces cgroup build_id defer_output"
).split()
TRACKING_NAMES = ("dummy:HG", "dummy:u")
IBS = Path("/sys/bus/event_source/devices/ibs_op")
FIELD = re.compile(r"(\{[^}]*\}|\w+): ([^,]+)")


def listing(path):
    """Returns the events that were asked for, as (name, fields), and the fields of the added dummy or None."""
    lines = [line for line in perf("evlist", "-v", "-i", path).splitlines() if not line.startswith("#")]
    parts = [re.fullmatch(r"(.*?): ((?:type|size): .*)", line).groups() for line in lines]
    events = [(name.strip(), dict(FIELD.findall(fields))) for name, fields in parts]
    for _, fields in events:
        fields["sample_type"] = set(fields["sample_type"].split("|"))
    return (events[:-1], events[-1][1]) if events[-1][0] in TRACKING_NAMES else (events, None)


def apply_differences(events, dummy, chose_clock):
    """Makes of perf's events what fastrec's should be, and returns the tracking bits that were taken off them."""
    tracking = {key: (dummy or events[0][1]).pop(key, None) for key in TRACKING}
    any_cpu = {"CPU"} & set().union(*(fields["sample_type"] for _, fields in events))
    for _, fields in events:
        fields["sample_type"] = fields["sample_type"] - {"ID"} | {"IDENTIFIER", "TIME"} | any_cpu
        fields["size"] = "112"
        fields.pop("inherit_stat", None)
        if "TOTAL_TIME" not in fields["read_format"]:
            fields["read_format"] = "TOTAL_TIME_ENABLED|TOTAL_TIME_RUNNING|" + fields["read_format"]
        if not chose_clock:
            fields.update(use_clockid="1", clockid="1")
    return tracking


def apply_default_difference(name, fields):
    """perf's default event leaves out guests unless the processor is AMD's; fastrec's goes by the PMU."""
    fields.pop("exclude_guest", None)
    if name.startswith("cpu-clock"):
        return name.removesuffix("H"), fields
    return name, fields if IBS.exists() else fields | {"exclude_guest": "1"}


def flatten(events, tracking):
    facts = {(number, "name"): name for number, (name, _) in enumerate(events)}
    facts.update({(number, key): value for number, (_, fields) in enumerate(events) for key, value in fields.items()})
    return facts | {("tracking", key): tracking.get(key) for key in TRACKING}


def without_changes_of_perf(facts, words):
    """Leaves out what perf itself decides differently from one release to another."""
    facts = {key: value for key, value in facts.items() if key[1] != "exclude_guest"}
    for (event, key), value in list(facts.items()):
        if key == "name" and re.match("(cpu|task)-clock", value) and (not has_events(words) or "cycles" in str(words)):
            facts[event, "name"] = facts[event, "config"] = "the timer that stands in for cycles"
        if key == "sample_type" and "dwarf" in str(words):
            facts[event, key] = value - {"ADDR", "DATA_SRC"}
        if key == "inherit" and ("-a" in words or "-C" in words or ":S" in str(words)):
            del facts[event, key]
    if "--buildid-mmap" not in words:
        del facts["tracking", "build_id"]
    return facts


def has_events(words):
    return any(word.startswith("-e") for word in words)


def differences(spelling, ours, theirs, is_model):
    """Returns a line for each field that differs."""
    words = shlex.split(spelling)
    their_events, their_dummy = listing(theirs)
    if not has_events(words):
        their_events = [apply_default_difference(*event) for event in their_events]
    tracking = apply_differences(their_events, their_dummy, "-k" in words and "--no-clockid" not in words)
    found, wanted = flatten(*listing(ours)), flatten(their_events, tracking)
    if not is_model:
        found, wanted = without_changes_of_perf(found, words), without_changes_of_perf(wanted, words)
    if "{" in spelling:
        found["groups"], wanted["groups"] = groups(ours), groups(theirs)
    unequal = [key for key in found | wanted if found.get(key) != wanted.get(key)]
    return [f"{spelling}: {key} is {found.get(key)}, but in perf {wanted.get(key)}" for key in unequal]


def groups(path):
    return [line for line in perf("evlist", "-g", "-i", path).splitlines() if "{" in line]


def spellings(topic):
    return [line.strip() for line in SPELLINGS[topic].strip().splitlines()]


@pytest.mark.tracefs
@pytest.mark.parametrize("topic", SPELLINGS)
def test_attributes_equal_perfs(lab, topic):
    version = version_of(perf("--version"))
    # Older ones lack the first topic's spellings, and newer ones take the second's group apart.
    comparable = {"newer spellings": version >= (7, 0), "a tracepoint in a group": version <= MODEL}.get(topic, True)
    target = lab.hold("spin", 1)
    runs = []
    for number, spelling in enumerate(spellings(topic)):
        args = [*shlex.split(spelling.replace("{pid}", str(target.pid))), "-B", "-N", "--no-bpf-event", "--synth=no"]
        if re.search(r"\w:S", spelling) and kernel_version() < (6, 12):
            args.append("--no-inherit")  # which fastrec falls back to, and perf does not
        if not comparable:
            lab.record(*args, "--", "true")
            continue
        paths = lab.dir / f"ours.{number}", lab.dir / f"theirs.{number}"
        ours = lab.spawn(lab.fastrec, "-m", 8, "-o", paths[0], *args, "--", "true")
        theirs = lab.spawn("perf", "record", "-m", 8, "-o", paths[1], *args, "--", "true")
        runs.append((spelling, paths, (ours, theirs)))

    def check(run):
        spelling, paths, recorders = run
        assert [recorder.wait() for recorder in recorders] == [0, 0], recorders
        return differences(spelling, *paths, version == MODEL)

    with ThreadPoolExecutor(4) as pool:
        lines = sum(pool.map(check, runs), [])
    assert not lines, "\n".join(lines)


def test_only_tracking_asks_for_bpf_events(lab):
    lab.record("--", "true")
    assert ["bpf_event" in attr.flags for attr in PerfData(lab.data).attrs] == [False, True]
