"""Writes recordings that this machine cannot make: of modules, guests, other byte orders and other versions of perf and
fastrec, and with chosen losses."""

import os
import struct

import zstandard

KERNEL, USER, GUEST_KERNEL = 1, 2, 4
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_USER_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
IP, TID, TIME, READ, CALLCHAIN, ID, CPU, PERIOD, RAW = 1, 2, 4, 16, 32, 64, 128, 256, 1024
READ_ID = 4
SAMPLE_ID_ALL_BIT = 18
NO_PID = 2**32 - 1
BUILD_ID, HOSTNAME, VERSION, CMDLINE, GROUP_DESC, PMU_MAPPINGS, COMPRESSION, CLOCK_DATA = 2, 3, 5, 11, 17, 16, 27, 29
CLOSED, ENDS_HERE = 1, 1
HAS_BUILD_ID, HAS_ID_SIZE = 1 << 14, 1 << 15


def padded(text):
    text = text if isinstance(text, bytes) else str(text).encode()
    return text + bytes(8 - len(text) % 8)


class MadeUp:
    """`data` is the pipe layout. Each record is a nanosecond later than the last unless it is given a time.

    Event N has the config `config + N` and the id `first_id + N`. `fields` may add PERIOD and READ to its samples.
    """

    def __init__(self, order="<", kind=1, config=0, events=1, first_id=1, attr_size=128, fields=0):
        self.order, self.now, self.first_id, self.samples = order, 1000, first_id, 0
        self.fields = IP | TID | TIME | CALLCHAIN | CPU | RAW | fields | (ID if events > 1 else 0)
        self.data = bytearray(self.pack("QQ", int.from_bytes(b"PERFILE2", "little"), 16))
        self.attrs, self.features = [], {}
        flags = 1 << (SAMPLE_ID_ALL_BIT if order == "<" else 63 - SAMPLE_ID_ALL_BIT)
        for event in range(events):
            attr = self.pack("IIQQQQQ", kind, attr_size, config + event, 1, self.fields, READ_ID, flags)
            self.attrs.append(attr.ljust(attr_size, b"\0"))
            self.add(64, self.attrs[-1] + self.pack("Q", first_id + event))
        self.records_start = len(self.data)

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def string(self, text):
        return self.pack("I", len(padded(text))) + padded(text)

    def add(self, kind, body=b"", misc=0):
        self.data += self.pack("IHH", kind, misc, 8 + len(body)) + body

    def feature(self, number, body):
        """Before any record."""
        self.features[number] = body
        self.add(80, self.pack("Q", number) + body + bytes(-len(body) % 8))
        self.records_start = len(self.data)

    def stamp(self, pid, time=None, event=0):
        self.now += 1
        identity = self.pack("Q", self.first_id + event) if self.fields & ID else b""
        return self.pack("IIQ", pid, pid, time or self.now) + identity + self.pack("II", 0, 0)

    def comm(self, pid, name, time=None):
        self.add(3, self.pack("II", pid, pid) + padded(name) + self.stamp(pid, time))

    def fork(self, pid, misc=0):
        self.add(7, self.pack("IIIIQ", pid, 1, pid, 1, self.now) + self.stamp(pid), misc)

    def map(self, pid, start, size, path, offset=0, build_id=None, status=None):
        """An MMAP2 with the build id, or the inode of an os.stat() or of the file at the path. Else an MMAP."""
        body = self.pack("IIQQQ", pid, pid, start, size, offset)
        if not status and pid != NO_PID and os.path.isfile(path):
            status = os.stat(path)
        if build_id:
            body += self.pack("B3x20sII", len(build_id), build_id, 5, 2)
        elif status:
            body += self.pack("IIQQII", os.major(status.st_dev), os.minor(status.st_dev), status.st_ino, 0, 5, 2)
        misc = (KERNEL if pid == NO_PID else USER) | (HAS_BUILD_ID if build_id else 0)
        self.add(10 if build_id or status else 1, body + padded(path) + self.stamp(pid), misc)

    def list_build_ids(self, *entries):
        """Each is a path and an id. Before any record, and only for the file layout."""
        self.features[BUILD_ID] = b""
        for path, build_id in entries:
            body = self.pack("I20sB3x", NO_PID, build_id, len(build_id)) + padded(path) + bytes(4)
            self.features[BUILD_ID] += self.pack("IHH", 67, USER | HAS_ID_SIZE, 8 + len(body)) + body

    def sample(self, pid, ip, mode=USER, chain=(), raw=bytes(4), time=None, event=0, period=1, value=0):
        body = self.pack("Q", ip) + self.stamp(pid, time, event)
        body += self.pack("Q", period) if self.fields & PERIOD else b""
        body += self.pack("QQ", value, self.first_id + event) if self.fields & READ else b""
        self.add(9, body + self.pack(f"Q{len(chain)}QI", len(chain), *chain, len(raw)) + raw, mode)
        self.samples += 1

    def deferred_frames(self, pid, cookie, frames, count=None):
        self.add(22, self.pack(f"QQ{len(frames)}Q", cookie, count or len(frames), *frames) + self.stamp(pid), USER)

    def lose(self, count):
        """Both records, which tell of one loss."""
        self.add(2, self.pack("QQ", 1, count) + self.stamp(0))
        self.add(13, self.pack("Q", count) + self.stamp(0))

    def throttle(self):
        self.add(5, self.pack("QQQ", self.now, 1, 1) + self.stamp(0))

    def tracepoint_format(self, system, *texts):
        blob = b"\x17\x08Dtracing0.6\0" + self.pack("BBI", self.order == ">", 8, 4096)
        blob += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8) + self.pack("II", 0, 1)
        blob += system.encode() + b"\0" + self.pack("I", len(texts))
        blob = padded(blob + b"".join(self.pack("Q", len(text)) + text.encode() for text in texts) + bytes(16))
        self.add(66, self.pack("II", len(blob), 0))
        self.data += blob

    def compress(self, kind):
        """As perf does: one frame that never ends, flushed into a record of that type now and then."""
        records = bytes(self.data[self.records_start :])
        del self.data[self.records_start :]
        self.feature(COMPRESSION, self.pack("5I", 0, 1, 1, 1, 1 << 16))
        stream = zstandard.ZstdCompressor().compressobj()
        for start in range(0, len(records), 1000):
            part = stream.compress(records[start : start + 1000]) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
            self.add(kind, part if kind == 81 else self.pack("Q", len(part)) + part + bytes(-len(part) % 8))

    def write(self, path):
        path.write_bytes(self.data)
        return path

    def write_file(self, path, note=b"", long_bits=64):
        """The file layout. With a note, the records start some way after the events, as in a recorder's file."""
        features = {HOSTNAME: self.string("host"), **self.features}
        ids = b"".join(self.pack("Q", self.first_id + event) for event in range(len(self.attrs)))
        attrs = b"".join(attr + self.pack("QQ", 104 + 8 * event, 8) for event, attr in enumerate(self.attrs))
        start, records = ids + attrs + bytes(64 if note else 0), self.data[self.records_start :]
        table, offset = b"", 104 + len(start) + len(records) + 16 * len(features) + len(note)
        for number in sorted(features):
            table += self.pack("QQ", offset, len(features[number]))
            offset += len(features[number])
        sections = (104 + len(ids), len(attrs), 104 + len(start), len(records), 0, 0)
        header = self.data[:8] + self.pack("8Q", 104, len(self.attrs[0]) + 16, *sections)
        bitmap = self.pack("I" if long_bits == 32 else "Q", sum(1 << number for number in features)).ljust(32, b"\0")
        bodies = b"".join(features[number] for number in sorted(features))
        path.write_bytes(header + bitmap + start + records + table + note + bodies)
        return path


class MadeUpRotated(MadeUp):
    """One file of a run of fastrec's. Without a run_id, it has the note of version 1."""

    def __init__(self, sequence, run_id=0, boot_seconds=0, **options):
        super().__init__(**options)
        self.sequence, self.run_id = sequence, run_id
        self.now = self.first_ns = (sequence + 1) * 10**9
        self.feature(VERSION, self.string("fastrec 0.1.0"))
        self.feature(CMDLINE, self.pack("I", 1) + self.string("fastrec"))
        self.feature(CLOCK_DATA, self.pack("IIQQ", 1, 1, boot_seconds * 10**9 + self.now, self.now))

    def write(self, path, is_last=False):
        body = self.pack("II9Q", CLOSED, self.sequence, self.first_ns, self.now, 0, self.samples, 0, 0, 0, 0, 0)
        body += self.pack("QQ4I", 0, self.run_id, ENDS_HERE * is_last, 0, 0, 0) if self.run_id else b""
        return self.write_file(path, b"FASTREC\0" + self.pack("II", 2 if self.run_id else 1, 16 + len(body)) + body)
