"""Writes recordings that this machine cannot make: of modules, guests and other byte orders, and with chosen losses."""

import struct

KERNEL, USER, GUEST_KERNEL = 1, 2, 4
CONTEXT_KERNEL, CONTEXT_USER = 2**64 - 128, 2**64 - 512
IP, TID, TIME, CALLCHAIN, CPU, RAW = 1, 2, 4, 32, 128, 1024
SAMPLE_ID_ALL_BIT = 18
NO_PID = 2**32 - 1


def padded(text):
    text = text if isinstance(text, bytes) else str(text).encode()
    return text + bytes(8 - len(text) % 8)


class MadeUp:
    """The pipe layout, with one event. Each record is a nanosecond later than the last unless it is given a time."""

    def __init__(self, order="<", kind=1, config=0):
        self.order, self.now = order, 1000
        self.data = self.pack("QQ", int.from_bytes(b"PERFILE2", "little"), 16)
        flags = 1 << (SAMPLE_ID_ALL_BIT if order == "<" else 63 - SAMPLE_ID_ALL_BIT)
        attr = self.pack("IIQQQQQ", kind, 128, config, 1, IP | TID | TIME | CALLCHAIN | CPU | RAW, 0, flags)
        self.add(64, attr.ljust(128, b"\0") + self.pack("Q", 1))

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def add(self, kind, body=b"", misc=0):
        self.data += self.pack("IHH", kind, misc, 8 + len(body)) + body

    def stamp(self, pid, time=None):
        self.now += 1
        return self.pack("IIQII", pid, pid, time or self.now, 0, 0)

    def comm(self, pid, name, time=None):
        self.add(3, self.pack("II", pid, pid) + padded(name) + self.stamp(pid, time))

    def map(self, pid, start, size, path, offset=0):
        body = self.pack("IIQQQ", pid, pid, start, size, offset) + padded(path) + self.stamp(pid)
        self.add(1, body, KERNEL if pid == NO_PID else USER)

    def sample(self, pid, ip, mode=USER, chain=(), raw=bytes(4), time=None):
        chain = self.pack(f"Q{len(chain)}Q", len(chain), *chain)
        self.add(9, self.pack("Q", ip) + self.stamp(pid, time) + chain + self.pack("I", len(raw)) + raw, mode)

    def lose(self, count):
        """Both records, which tell of one loss."""
        self.add(2, self.pack("QQ", 1, count) + self.stamp(0))
        self.add(13, self.pack("Q", count) + self.stamp(0))

    def throttle(self):
        self.add(5, self.pack("QQQ", self.now, 1, 1) + self.stamp(0))

    def tracepoint_format(self, system, text):
        blob = b"\x17\x08Dtracing0.6\0" + self.pack("BBI", self.order == ">", 8, 4096)
        blob += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8) + self.pack("II", 0, 1)
        blob = padded(blob + system.encode() + b"\0" + self.pack("IQ", 1, len(text)) + text.encode() + bytes(16))
        self.add(66, self.pack("II", len(blob), 0))
        self.data += blob

    def write(self, path):
        path.write_bytes(self.data)
        return path
