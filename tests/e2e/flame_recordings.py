"""Recordings whose flame graphs are known. Each function returns the arguments that read its recording."""

import os

from made_up import CLOCK_DATA, CONTEXT_KERNEL, CONTEXT_USER, KERNEL, NO_PID, PERIOD, USER, MadeUp, padded

MS = 10**6
START = 1024 * MS
START_DATE = 1772359872 * 10**9  # 2026-03-01 10:11:12 UTC, on a boundary of the slices
TEXT = 0xFFFFFFFF81000000
KERNEL_FUNCTIONS = {"tcp_write": TEXT + 0x100, "do_idle": TEXT + 0x200}
OFF_CPU = 10
MAX_STACK_OFFSET = 16 + 8 + 108  # of the first attr's sample_max_stack

# A name's bytes, and what is shown of them.
HOSTILE = {
    b"<!--<script>": "<!--<script>",
    b"<img src=x onerror=alert(1)>": "<img src=x onerror=alert(1)>",
    b"a&lt;\"'${x}`": "a&lt;\"'${x}`",
    b"x]]>y": "x]]>y",
    b"\xff\xc3(\n\x1b": r"\xff\xc3(\n\x1b",
    "名前\uffff\u202e".encode(): r"名前\xef\xbf\xbf\xe2\x80\xae",
    b"__proto__": "__proto__",
}


class Recording(MadeUp):
    """Each user function is an image of its own, which names it. A sample stands for a millisecond on the CPU."""

    def __init__(self, functions=("main", "parse", "send", "old", "new"), has_waits=False):
        super().__init__(events=OFF_CPU + 1 if has_waits else 1, fields=PERIOD)
        self.feature(CLOCK_DATA, self.pack("IIQQ", 1, 1, START_DATE, START))
        if has_waits:
            self.add(78, self.pack("QQ", 2, self.first_id + OFF_CPU) + padded("offcpu-time"))
        self.addresses = {name: 0x10800 + 0x1000 * i for i, name in enumerate(["JIT", *functions])}
        self.now, self.time, self.tid = START - 1000, START, None
        self.map(NO_PID, TEXT, 0x1000, "[kernel.kallsyms]_text", offset=TEXT)

    def stamp(self, pid, time=None, event=0):
        return self.pack("II", pid, self.tid or pid) + super().stamp(pid, time, event)[8:]

    def cut_stacks_at(self, frames):
        self.data[MAX_STACK_OFFSET : MAX_STACK_OFFSET + 2] = self.pack("H", frames)

    def start(self, pid, name):
        self.comm(pid, name)
        for function, address in self.addresses.items():
            path = b"//anon" if function == "JIT" else b"/no/" + os.fsencode(function)
            self.add(1, self.pack("IIQQQ", pid, pid, address - 0x800, 0x1000, 0) + padded(path) + self.stamp(pid), USER)
        return self

    def start_thread(self, pid, tid, name):
        self.add(3, self.pack("II", pid, tid) + padded(name) + self.stamp(pid))

    def add_samples(self, pid, stack, count, tid=None, event=0, period=MS):
        """The stack starts at its outermost frame."""
        names = (stack.split() if isinstance(stack, str) else stack)[::-1]
        kernel = [KERNEL_FUNCTIONS[name] for name in names if name in KERNEL_FUNCTIONS]
        user = [self.addresses[name] for name in names[len(kernel) :]]
        chain = [CONTEXT_KERNEL] * bool(kernel) + kernel + [CONTEXT_USER] * bool(user) + user
        self.tid = tid
        for _ in range(count):
            self.sample(pid, chain[1], KERNEL if kernel else USER, chain, time=self.time, event=event, period=period)
            self.time += MS
        self.tid = None


def service(lab):
    """400 ms: two threads of a server and then cron run for 100. For the other 300 the CPU is idle, and in the last
    100 of those the server waits."""
    made = Recording(has_waits=True).start(7, "server").start(9, "cron")
    made.start_thread(7, 8, "sender")
    made.add_samples(7, "main parse", 30)
    made.add_samples(7, "main parse parse", 20)
    made.add_samples(7, "main send tcp_write", 30, tid=8)
    made.add_samples(9, "main parse", 20)
    made.add_samples(0, "do_idle", 100)
    made.now = made.time - 3
    made.lose(5)
    made.add_samples(0, "do_idle", 200)
    made.time -= 1
    made.add_samples(7, "main send", 1, event=OFF_CPU, period=100 * MS)
    made.write(lab.data)
    symbols = {"_text": TEXT, **KERNEL_FUNCTIONS, "_etext": TEXT + 0x1000}
    (lab.dir / "kallsyms").write_text("".join(f"{address:x} T {name}\n" for name, address in symbols.items()))
    return ["--kallsyms", "kallsyms"]


def two_sides(lab):
    """B is three times as long, and its program has another name. Both keep a CPU busy."""
    sides = {"a": {"parse": 100, "send": 500, "old": 400}, "b": {"parse": 2100, "send": 300, "new": 600}}
    for name, counts in sides.items():
        made = Recording().start(7, f"app-{name}")
        for function, count in counts.items():
            made.add_samples(7, ["main", function], count)
        made.write(lab.dir / name)
    return list(sides)


def hostile(lab):
    made = Recording(HOSTILE).start(7, "</script><b>")
    for name in HOSTILE:
        made.add_samples(7, [name], 1)
    made.add_samples(7, [b"__proto__"] * 2, 1)
    made.write(lab.data)
    return ["--title", os.fsdecode(b"</title><script>a&amp;\xff")]


def many_stacks(lab, count):
    """Each sample has a stack of its own: main, and then a function for each of its number's five digits."""
    made = Recording(["main", *(f"f{digit}" for digit in range(10))]).start(7, "app")
    for number in range(count):
        made.add_samples(7, ["main", *(f"f{digit}" for digit in f"{number:05}")], 1)
    made.write(lab.data)
