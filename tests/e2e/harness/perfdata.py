"""Reads perf.data in file order, with no code in common with the product. Damage raises an exception."""

import struct
from collections import Counter, namedtuple
from functools import cached_property
from pathlib import Path

import numpy
import zstandard

from harness.records import SAMPLE_ORDER, TYPE_NAMES, parse_attr, parse_record, present, text_at

FEATURE_EVENT_DESC = 12
FEATURE_COMPRESSED = 27
SAMPLE, FIRST_USER_TYPE, HEADER_ATTR, TRACING_DATA, HEADER_FEATURE, COMPRESSED, COMPRESSED2 = 9, 64, 64, 66, 80, 81, 83
HEADER = struct.Struct("<IHH")
COLUMNS = numpy.dtype([("time", "<u8"), ("pid", "<i4"), ("tid", "<i4"), ("cpu", "<u4"), ("event", "<i4")])

Note = namedtuple(
    "Note",
    "magic version size flags sequence first_ns last_ns raw_bytes "
    "samples lost_samples shed_samples lost_tracking late throttled "
    "expired_samples run_id run_flags further_files missing_files cut_files",
)
NOTE = struct.Struct("<8s4I11Q4I")


def blocks(data):
    """Yields (type, block) for whole records; a block holds one record, or many samples of one size in a row."""
    offset = 0
    while offset + HEADER.size <= len(data):
        kind, _, size = HEADER.unpack_from(data, offset)
        assert size >= HEADER.size, f"a record of {size} bytes at {offset}"
        if kind == TRACING_DATA:
            size += struct.unpack_from("<I", data, offset + HEADER.size)[0]
        room = (len(data) - offset) // size
        if not room:
            return
        count = count_alike(data, offset, size, room) if kind == SAMPLE else 1
        yield kind, data[offset : offset + count * size]
        offset += count * size


def count_alike(data, offset, size, room):
    if room == 1 or HEADER.unpack_from(data, offset + size)[::2] != (SAMPLE, size):
        return 1
    count = 2
    while count < room:
        # Each header's type and size, without its misc bits.
        headers = numpy.ndarray(min(room - count, 16 * count), "<u8", data, offset + count * size, size)
        differs = headers & numpy.uint64(0xFFFF0000FFFFFFFF) != numpy.uint64(size << 48 | SAMPLE)
        if differs.any():
            return count + int(differs.argmax())
        count += len(headers)
    return count


def sample_size(block):
    return HEADER.unpack_from(block)[2]


def column(block, offset, dtype):
    """One field of each sample in a block."""
    size = sample_size(block)
    return numpy.ndarray(len(block) // size, dtype, block, offset, size)


class PerfData:
    """attrs: one Attr for each event. features: bodies by number. note: fastrec's own counts, or None."""

    def __init__(self, source):
        """source is a path, or the bytes themselves."""
        content = memoryview(source if isinstance(source, bytes) else Path(source).read_bytes())
        assert content[:8] == b"PERFILE2", "no magic number"
        self.attrs, self.features, self.note = [], {}, None
        self.is_pipe = struct.unpack_from("<Q", content, 8) == (16,)
        if self.is_pipe:
            self._open_pipe(content)
        else:
            self._open_file(content)
        self._event_by_id = {number: event for event, attr in enumerate(self.attrs) for number in attr.ids}

    def _open_pipe(self, content):
        self._data = content[16:]
        for kind, record in blocks(self._data):
            if kind == HEADER_ATTR:
                end = 8 + struct.unpack_from("<I", record, 12)[0]
                self.attrs.append(parse_attr(record[8:end], record[end:]))
            elif kind == HEADER_FEATURE:
                self.features[struct.unpack_from("<Q", record, 8)[0]] = bytes(record[16:])
            elif kind < FIRST_USER_TYPE:
                break

    def _open_file(self, content):
        def section(at):
            offset, size = struct.unpack_from("<QQ", content, at)
            assert offset + size <= len(content), f"the section described at {at} ends past the file"
            return content[offset : offset + size]

        entry_size, attrs_offset, attrs_size, data_offset, data_size = struct.unpack_from("<5Q", content, 16)
        for start in range(attrs_offset, attrs_offset + attrs_size, entry_size):
            ids_at = start + entry_size - 16
            self.attrs.append(parse_attr(content[start:ids_at], section(ids_at)))
        self._data = section(40)
        bitmap = int.from_bytes(content[72:104], "little")
        at = data_offset + data_size
        for number in range(256):
            if bitmap >> number & 1:
                self.features[number] = bytes(section(at))
                at += 16
        if content[at : at + 8] == b"FASTREC\0":
            size = min(struct.unpack_from("<I", content, at + 12)[0], NOTE.size)
            self.note = Note(*NOTE.unpack(bytes(content[at : at + size]).ljust(NOTE.size, b"\0")))

    @cached_property
    def event_names(self):
        body = self.features[FEATURE_EVENT_DESC]
        count, attr_size = struct.unpack_from("<II", body)
        names, offset = [], 8
        for _ in range(count):
            id_count, length = struct.unpack_from("<II", body, offset + attr_size)
            offset += attr_size + 8
            names.append(text_at(body, offset))
            offset += length + 8 * id_count
        return names

    @property
    def is_compressed(self):
        return any(kind in (COMPRESSED, COMPRESSED2) for kind, _ in blocks(self._data))

    def _stored_blocks(self):
        used = 0
        for kind, block in blocks(self._data):
            used += len(block)
            yield kind, block
        # A checkpoint ends the data just after the header of a filler record.
        rest = self._data[used:]
        assert not rest or (len(rest) == 8 and HEADER.unpack(rest)[0] == 65), f"a cut record at {used}"

    def blocks(self):
        """Like blocks(), for the whole file with its compressed records expanded."""
        inflater, pending = Inflater(), b""
        for kind, block in self._stored_blocks():
            if kind not in (COMPRESSED, COMPRESSED2):
                yield kind, block
                continue
            payload = block[8:] if kind == COMPRESSED else block[16 : 16 + struct.unpack_from("<Q", block, 8)[0]]
            expanded = memoryview(pending + inflater.feed(payload))
            used = 0
            for inner_kind, inner in blocks(expanded):
                used += len(inner)
                yield inner_kind, inner
            pending = bytes(expanded[used:])
        assert not pending, "the compressed data ends inside a record"

    def _id_offset(self):
        """Where a sample says which event it is of; None if there is but one."""
        if len(self.attrs) == 1:
            return None
        names = present(self.attrs[0], SAMPLE_ORDER)
        return 8 + 8 * names.index("IDENTIFIER" if "IDENTIFIER" in names else "ID")

    def _attr_of(self, kind, data):
        if kind >= FIRST_USER_TYPE:
            return None
        offset = self._id_offset()
        if offset is None:
            return self.attrs[0]
        if kind != SAMPLE:
            after_id = [] if offset == 8 else present(self.attrs[0], ["STREAM_ID", "CPU"])
            offset = len(data) - 8 - 8 * len(after_id)
        (number,) = struct.unpack_from("<Q", data, offset)
        return self.attrs[self._event_by_id[number] if number else 0]

    def records(self, *types):
        """Yields the records of those types, such as "COMM", or of all. Quick if "SAMPLE" is not among them."""
        for kind, block in self.blocks():
            if types and TYPE_NAMES.get(kind) not in types:
                continue
            size = sample_size(block) if kind == SAMPLE else len(block)
            for start in range(0, len(block), size):
                data = bytes(block[start : start + size])
                yield parse_record(data, self._attr_of(kind, data))

    def samples(self, pid=None):
        return [sample for sample in self.records("SAMPLE") if pid in (None, sample.pid)]

    def counts(self):
        """Records by type name."""
        counts = Counter()
        for kind, block in self.blocks():
            counts[TYPE_NAMES.get(kind, str(kind))] += len(block) // sample_size(block) if kind == SAMPLE else 1
        return counts

    def lost_samples(self):
        return sum(record.lost for record in self.records("LOST_SAMPLES"))

    def split_by_event(self, block):
        """Yields (index into attrs, which samples of the block are that event's)."""
        offset = self._id_offset()
        if offset is None:
            yield 0, slice(None)
            return
        ids = column(block, offset, "<u8")
        masks = {}
        for number in numpy.unique(ids):
            event = self._event_by_id[int(number)]
            masks[event] = masks.get(event, False) | (ids == number)
        yield from masks.items()

    def table_of(self, block):
        """A block's samples as rows of COLUMNS; a field that an event lacks is 0."""
        table = numpy.zeros(len(block) // sample_size(block), COLUMNS)
        for event, rows in self.split_by_event(block):
            table["event"][rows] = event
            offsets = {name: 8 + 8 * i for i, name in enumerate(present(self.attrs[event], SAMPLE_ORDER))}
            for name, field, within in (("time", "TIME", 0), ("pid", "TID", 0), ("tid", "TID", 4), ("cpu", "CPU", 0)):
                if field in offsets:
                    table[name][rows] = column(block, offsets[field] + within, COLUMNS[name])[rows]
        return table

    def sample_table(self):
        """All samples as a numpy array with the fields time, pid, tid, cpu and event. Quick enough for millions."""
        tables = [self.table_of(block) for kind, block in self.blocks() if kind == SAMPLE]
        return numpy.concatenate(tables or [numpy.zeros(0, COLUMNS)])

    def times(self):
        """The time of each record that has one, in file order. Opening records, stamped 0, are left out."""
        parts = [numpy.zeros(0, "<u8")]
        for kind, block in self.blocks():
            if kind == SAMPLE:
                parts.append(self.table_of(block)["time"])
            elif kind < FIRST_USER_TYPE and (time := parse_record(block, self._attr_of(kind, block)).time):
                parts.append(numpy.array([time], "<u8"))
        return numpy.concatenate(parts)

    def steps_back(self):
        """How many records are older than one before them in the file."""
        times = self.times()
        return int((times < numpy.maximum.accumulate(times)).sum())


class Inflater:
    """One zstd stream of any number of frames, fed in pieces."""

    def __init__(self):
        self._decompressor = zstandard.ZstdDecompressor()
        self._frame = self._decompressor.decompressobj()

    def feed(self, data):
        parts = []
        while data:
            parts.append(self._frame.decompress(data))
            if not self._frame.eof:
                break
            data = self._frame.unused_data
            self._frame = self._decompressor.decompressobj()
        return b"".join(parts)
