"""Decodes pprof's format, and fails on anything that a strict reader would."""

import gzip
from collections import defaultdict, namedtuple

Frame = namedtuple("Frame", "name file line")
Location = namedtuple("Location", "mapping address frames")
Mapping = namedtuple("Mapping", "start limit file build_id has_functions")
Sample = namedtuple("Sample", "locations values labels")


def varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def packed(data):
    numbers, at = [], 0
    while at < len(data):
        number, at = varint(data, at)
        numbers.append(number)
    return numbers


class Message(defaultdict):
    """From a field's number to the list of its values."""

    def __init__(self, data):
        super().__init__(list)
        at = 0
        while at < len(data):
            tag, at = varint(data, at)
            value, at = varint(data, at)
            assert tag & 7 in (0, 2)
            if tag & 7:
                assert at + value <= len(data)
                value, at = data[at : at + value], at + value
            self[tag >> 3].append(value)

    def one(self, field, default=0):
        (value,) = self[field] or [default]
        return value

    def parts(self, field):
        return [Message(data) for data in self[field]]

    def table(self, field, convert):
        """Ids must be 1, 2, 3 and on."""
        parts = self.parts(field)
        assert [part.one(1) for part in parts] == list(range(1, len(parts) + 1))
        return {part.one(1): convert(part) for part in parts}


class Pprof:
    def __init__(self, compressed):
        plain = gzip.decompress(compressed)
        top = Message(plain)
        self.size = len(plain)
        self.strings = text = [each.decode() for each in top[6]]
        assert text[0] == "" and len(set(text)) == len(text)

        def value_type(part):
            return text[part.one(1)], text[part.one(2)]

        def mapping(part):
            return Mapping(part.one(2), part.one(3), text[part.one(5)], text[part.one(6)], part.one(7))

        def location(part):
            frames = [Frame(*functions[line.one(1)], line.one(2)) for line in part.parts(4)]
            found = Location(self.mappings[part.one(2)], part.one(3), frames)
            assert frames and found.mapping.start <= found.address <= found.mapping.limit
            return found

        def sample(part):
            labels = {text[label.one(1)]: text[label.one(2)] or label.one(3) for label in part.parts(3)}
            found = Sample([locations[each] for each in packed(part.one(1))], packed(part.one(2)), labels)
            assert len(found.values) == len(self.types) and max(found.values) < 2**63
            return found

        self.types = [value_type(part) for part in top.parts(1)]
        self.period_type, self.period = value_type(Message(top.one(11))), top.one(12)
        self.default_type, self.time_ns, self.duration_ns = text[top.one(14)], top.one(9), top.one(10)
        self.mappings = top.table(3, mapping)
        functions = top.table(5, lambda part: (text[part.one(2)], text[part.one(4)]))
        locations = top.table(4, location)
        self.samples = [sample(part) for part in top.parts(2)]

    def stacks(self, column=-1):
        """From the names of a stack, outermost first, to its sum."""
        sums = defaultdict(int)
        for sample in self.samples:
            names = [frame.name for location in sample.locations for frame in location.frames]
            sums[";".join(reversed(names))] += sample.values[column]
        return dict(sums)
