"""Made-up recordings whose stacks are written as names, and ways to read what fastread makes of them."""

import fcntl
import json
import os
import struct
import termios
import unicodedata

from made_up import CLOCK_DATA, CONTEXT_KERNEL, KERNEL, NO_PID, PERIOD, MadeUp

TEXT = 0xFFFFFFFF81000000
MS, SECOND = 10**6, 10**9
NOON = 1772366400  # 2026-03-01 12:00:00 UTC, which is a recording's time 0
FREQUENCY, ENABLE_ON_EXEC, CONTEXT_SWITCH, WRITE_BACKWARD = 1 << 10, 1 << 12, 1 << 26, 1 << 27
NRCPUS = 7
EVENTS = {"cpu-clock": (1, 0), "task-clock": (1, 1), "page-faults": (1, 2), "offcpu-time": (1, 10), "cycles": (0, 0)}


class Profile(MadeUp):
    """Its functions are the kernel's, by a kallsyms that all of a lab's profiles share."""

    def __init__(self, lab, event="cpu-clock", flags=0, max_stack=0, cpus=None):
        kind, config = EVENTS.get(event.split(":")[0], (2, 300))
        super().__init__(kind=kind, config=config, fields=PERIOD)
        self.kallsyms, self.cpu = lab.dir / "kallsyms", 0
        attr = bytearray(self.attrs[0])
        struct.pack_into("<Q", attr, 40, struct.unpack_from("<Q", attr, 40)[0] | flags)
        struct.pack_into("<H", attr, 108, max_stack)
        self.data = self.data.replace(self.attrs[0], attr)
        self.add(78, self.pack("QQ", 2, self.first_id) + event.encode().ljust(64, b"\0"))
        self.feature(CLOCK_DATA, self.pack("IIQQ", 1, 1, (NOON + 1) * SECOND, SECOND))
        if cpus:
            self.feature(NRCPUS, self.pack("II", cpus, cpus))
        self.now = SECOND
        self.map(NO_PID, TEXT, 0x1000000, "[kernel.kallsyms]_text", offset=TEXT)
        self.comm(7, "app")
        self.address("_text")

    def stamp(self, pid, time=None, event=0):
        self.now = time or self.now
        return self.pack("IIQII", pid, pid, self.now, self.cpu, 0)

    def address(self, name):
        names = [line.split(" ", 2)[2] for line in self.kallsyms.read_text().splitlines()] if self.kallsyms.exists() else []
        if name not in names:
            with self.kallsyms.open("a") as file:
                file.write(f"{TEXT + 0x100 * len(names):x} T {name}\n")
            names.append(name)
        return TEXT + 0x100 * names.index(name) + 8

    def run(self, stack, count=1, period=MS, pid=7):
        """`stack` is from the outermost function. Time passes by the period."""
        chain = [self.address(name) for name in reversed(stack.split())]
        for _ in range(count):
            self.sample(pid, chain[0], KERNEL, [CONTEXT_KERNEL, *chain], time=self.now + period, period=period)
        return self

    def switch(self, pid, ms, out=False, cpu=0, wide=False):
        self.cpu = cpu
        self.add(15 if wide else 14, bytes(8 * wide) + self.stamp(pid, SECOND + ms * MS), 1 << 13 if out else 0)

    def block(self, pid, ms, stack, cpu=0, wide=False):
        """A sample of sched:sched_switch, and the record that follows it."""
        self.cpu, self.now = cpu, SECOND + ms * MS - 1
        self.run(stack, period=1, pid=pid)
        self.switch(pid, ms, True, cpu, wide)


def read(lab, *args, **options):
    """With the profiles' symbols if there are any."""
    names = ["--kallsyms", "kallsyms"] if (lab.dir / "kallsyms").exists() else []
    return lab.read(*args, *names, env={"TZ": "UTC"}, **options)


def as_json(lab, *args):
    return json.loads(read(lab, *args, "--json").stdout)


def column(event, value, key="sym"):
    found = {row[key]: row[value] for row in event["rows"]}
    assert len(found) == len(event["rows"])
    return found


def table(text):
    return [line.split() for line in text.splitlines() if line and not line.startswith("#")]


def width(line):
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in line)


def on_terminal(lab, columns, lines, *args):
    """The lines that fastread prints there. They must fit the terminal's buffer, as they are read afterwards."""
    ours, theirs = os.openpty()
    with open(ours, "rb", buffering=0) as screen:
        with open(theirs, "wb") as output:
            fcntl.ioctl(output, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))
            read(lab, *args, stdout=output)
        text = b""
        try:
            while part := screen.read(65536):
                text += part
        except OSError:  # the other end is closed, and all is read
            pass
    return text.decode().splitlines()
