"""Decodes single records, as perf_event_open(2) describes them. 64-bit little-endian only."""

import struct
from collections import namedtuple
from types import SimpleNamespace

KERNEL_TYPES = (
    "MMAP LOST COMM EXIT THROTTLE UNTHROTTLE FORK READ SAMPLE MMAP2 AUX ITRACE_START LOST_SAMPLES SWITCH "
    "SWITCH_CPU_WIDE NAMESPACES KSYMBOL BPF_EVENT CGROUP TEXT_POKE AUX_OUTPUT_HW_ID CALLCHAIN_DEFERRED"
).split()
USER_TYPES = (
    "HEADER_ATTR EVENT_TYPE TRACING_DATA BUILD_ID FINISHED_ROUND ID_INDEX AUXTRACE_INFO AUXTRACE AUXTRACE_ERROR "
    "THREAD_MAP CPU_MAP STAT_CONFIG STAT STAT_ROUND EVENT_UPDATE TIME_CONV HEADER_FEATURE COMPRESSED FINISHED_INIT "
    "COMPRESSED2"
).split()
TYPE_NAMES = {**dict(enumerate(KERNEL_TYPES, 1)), **dict(enumerate(USER_TYPES, 64))}

SAMPLE_BITS = "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER STACK_USER".split()
SAMPLE = {name: 1 << bit for bit, name in enumerate(SAMPLE_BITS)} | {"IDENTIFIER": 1 << 16}
SAMPLE_ORDER = "IDENTIFIER IP TID TIME ADDR ID STREAM_ID CPU PERIOD".split()
TRAILER_ORDER = "TID TIME ID STREAM_ID CPU IDENTIFIER".split()
READ_ENABLED, READ_RUNNING, READ_ID, READ_GROUP, READ_LOST = 1, 2, 4, 8, 16

ATTR_FLAGS = (
    "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap comm freq "
    "inherit_stat enable_on_exec task watermark precise_low precise_high mmap_data sample_id_all exclude_host "
    "exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec use_clockid context_switch "
    "write_backward namespaces ksymbol bpf_event aux_output cgroup text_poke build_id"
).split()

# The fixed fields of a record's body, and the name of the string that follows them.
TASK = ("<iiiiQ", "pid ppid tid ptid time", None)
BODIES = {
    "MMAP": ("<iiQQQ", "pid tid start length pgoff", "filename"),
    "MMAP2": ("<iiQQQ24sII", "pid tid start length pgoff file_id prot flags", "filename"),
    "COMM": ("<ii", "pid tid", "comm"),
    "FORK": TASK,
    "EXIT": TASK,
    "LOST": ("<QQ", "id lost", None),
    "LOST_SAMPLES": ("<Q", "lost", None),
    "KSYMBOL": ("<QIHH", "start length symbol_type flags", "name"),
    "CGROUP": ("<Q", "cgroup_id", "path"),
}

Attr = namedtuple("Attr", "type size config period sample_type read_format flags ids raw")


def text_at(data, offset):
    return bytes(data[offset:]).split(b"\0", 1)[0].decode(errors="surrogateescape")


def parse_attr(raw, ids):
    *fields, bits = struct.unpack_from("<IIQQQQQ", raw)
    flags = frozenset(name for bit, name in enumerate(ATTR_FLAGS) if bits >> bit & 1)
    return Attr(*fields, flags, tuple(number for (number,) in struct.iter_unpack("<Q", ids)), bytes(raw))


def present(attr, order):
    """Those of the 8-byte fields that the event has."""
    return [name for name in order if attr.sample_type & SAMPLE[name]]


def parse_words(names, data, offset):
    fields = {}
    for name in names:
        if name == "TID":
            fields["pid"], fields["tid"] = struct.unpack_from("<ii", data, offset)
        elif name == "CPU":
            (fields["cpu"],) = struct.unpack_from("<I", data, offset)
        else:
            (fields["id" if name == "IDENTIFIER" else name.lower()],) = struct.unpack_from("<Q", data, offset)
        offset += 8
    return fields


def count_read_words(read_format, first_word):
    times = bin(read_format & (READ_ENABLED | READ_RUNNING)).count("1")
    each = 1 + bin(read_format & (READ_ID | READ_LOST)).count("1")
    return 1 + times + first_word * each if read_format & READ_GROUP else times + each


def parse_sample(attr, data):
    """Decodes up to the raw data; `rest` holds what follows, such as registers and the stack."""
    names = present(attr, SAMPLE_ORDER)
    fields = parse_words(names, data, 8)
    offset = 8 + 8 * len(names)
    if attr.sample_type & SAMPLE["READ"]:
        count = count_read_words(attr.read_format, *struct.unpack_from("<Q", data, offset))
        fields["read"] = struct.unpack_from(f"<{count}Q", data, offset)
        offset += 8 * count
    if attr.sample_type & SAMPLE["CALLCHAIN"]:
        (count,) = struct.unpack_from("<Q", data, offset)
        fields["callchain"] = struct.unpack_from(f"<{count}Q", data, offset + 8)
        offset += 8 + 8 * count
    if attr.sample_type & SAMPLE["RAW"]:
        (size,) = struct.unpack_from("<I", data, offset)
        fields["raw_offset"] = offset + 4
        fields["raw"] = data[offset + 4 : offset + 4 + size]
        offset += 4 + size
    assert offset <= len(data), "a sample is shorter than its fields"
    return {**fields, "rest": data[offset:]}


def parse_other(kind, attr, data):
    names = present(attr, TRAILER_ORDER) if "sample_id_all" in attr.flags else []
    end = len(data) - 8 * len(names)
    assert end >= 8, f"a {kind} record has no room for its trailer"
    fields = parse_words(names, data, end)
    if kind in BODIES:
        layout, field_names, string = BODIES[kind]
        body = dict(zip(field_names.split(), struct.unpack_from(layout, data[:end], 8)))
        if string:
            body[string] = text_at(data[:end], 8 + struct.calcsize(layout))
        # Records are ordered by the time in their trailer.
        if "time" in fields:
            body.pop("time", None)
        fields.update(body)
    return fields


def parse_record(data, attr):
    """attr is None for the records that a recorder itself defines."""
    number, misc = struct.unpack_from("<IH", data)
    kind = TYPE_NAMES.get(number, str(number))
    fields = {"time": None, "pid": None, "tid": None, "cpu": None}
    if attr:
        fields.update(parse_sample(attr, data) if kind == "SAMPLE" else parse_other(kind, attr, data))
    return SimpleNamespace(type=kind, misc=misc, attr=attr, data=data, **fields)
