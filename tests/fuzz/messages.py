"""Builds Example and SequenceExample records in every encoding that protobuf allows, and then spoils them."""

import struct

NAMES = ["", "a", "b", "ab", "tokens", "é", "exactly8", "a/long/feature/name/0", "a/long/feature/name/1", "n" * 130]
BYTES, FLOATS, INTS = 1, 2, 3
_INTERESTING_BYTES = [0, 1, 2, 8, 10, 11, 12, 13, 18, 26, 0x7F, 0x80, 0xFF]


def varint(value, extra=0):
    """`extra` adds bytes that change nothing."""
    value &= 2**64 - 1
    digits = [value >> shift & 0x7F for shift in range(0, max(1, value.bit_length()), 7)]
    digits += [0] * min(extra, 10 - len(digits))
    return bytes([digit | 0x80 for digit in digits[:-1]] + digits[-1:])


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


class Messages:
    """With probability `oddness`, each choice takes a legal form that ordinary writers never use."""

    def __init__(self, random, oddness):
        self.random, self.oddness = random, oddness
        self.kinds = {name: random.choice([BYTES, FLOATS, INTS]) for name in NAMES}
        self.usual_count = random.choice([None, 1, 1, 3])

    def odd(self):
        return self.random.random() < self.oddness

    def field(self, number, content):
        return varint(number << 3 | 2, self.odd()) + varint(len(content), 2 * self.odd()) + content

    def unknown(self, depth=0):
        number, wire_type = self.random.choice([1, 2, 3, 4, 15, 16, 2**29 - 1]), self.random.choice([0, 1, 2, 3, 5])
        if wire_type == 2:
            return self.field(max(number, 4), self.random.randbytes(self.random.randrange(4)))
        if wire_type == 3:
            inside = self.unknown(depth + 1) if depth < 3 and self.random.random() < 0.5 else b""
            return varint(number << 3 | 3) + inside + varint(number << 3 | 4)
        content = varint(self.integer()) if wire_type == 0 else self.random.randbytes(8 if wire_type == 1 else 4)
        return varint(max(number, 2) << 3 | wire_type) + content

    def joined(self, fields):
        return b"".join(part + (self.unknown() if self.odd() else b"") for part in fields)

    def integer(self):
        bits = self.random.choice(
            [1, 6, 7, 8, 13, 14, 15, 21, 22, 28, 29, 56, 57, 64] if self.odd() else [6, 13, 20, 27]
        )
        return self.random.getrandbits(bits)

    def values(self, kind):
        count = (
            self.random.choice([0, 1, 1, 2, 3, 9, 40]) if self.usual_count is None or self.odd() else self.usual_count
        )
        if kind == BYTES:
            sizes = self.random.choices([0, 1, 5, 5, 121, 122, 200], k=count)
            return self.joined(self.field(1, self.random.randbytes(size)) for size in sizes)
        if kind == FLOATS:
            items = [struct.pack("<f", self.random.uniform(-9, 9)) for _ in range(count)]
        else:
            items = [varint(self.integer(), self.odd()) for _ in range(count)]
        runs = []
        while items:
            size = self.random.randrange(len(items) + 1) if self.odd() else len(items)
            run, items = items[:size], items[size:]
            unpacked = [(b"\x0d" if kind == FLOATS else b"\x08") + item for item in run]
            runs += unpacked if self.odd() else [self.field(1, b"".join(run))]
        return self.joined(runs)

    def feature(self, kind):
        kinds = (
            [self.random.choice([BYTES, FLOATS, INTS]), kind][: self.random.choice([0, 2])] if self.odd() else [kind]
        )
        return self.joined(self.field(each, self.values(each)) for each in kinds)

    def steps(self, kind):
        return self.joined(self.field(1, self.feature(kind)) for _ in range(self.random.choice([0, 1, 2, 5])))

    def entry(self, name, value):
        fields = [self.field(1, name.encode()), self.field(2, value(self.kinds[name]))]
        if self.odd():
            fields += [self.field(2, value(self.kinds[name])), self.field(1, name.encode())][: self.random.randrange(3)]
            self.random.shuffle(fields)
            fields = fields[self.odd() :]
        return self.field(1, self.joined(fields))

    def record(self, with_lists):
        sections = [(1, self.feature), *[(2, self.steps)] * with_lists] * (1 + self.odd())
        return self.joined(
            self.field(
                number,
                self.joined(self.entry(name, value) for name in self.random.choices(NAMES, k=self.random.randrange(5))),
            )
            for number, value in sections
        )


def mutated(random, data):
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        at, size = random.randrange(len(data) + 1), random.choice([1, 1, 2, 9])
        match random.randrange(8):
            case 0 | 1 | 2 if at < len(data):
                data[at] ^= 1 << random.randrange(8)
            case 3 | 4:
                data[at : at + size] = bytes([random.choice(_INTERESTING_BYTES)]) * len(data[at : at + size])
            case 5:
                del data[at : at + size]
            case 6:
                data[at:at] = data[at : at + size] if random.random() < 0.5 else random.randbytes(size)
            case _:
                del data[at:]
    return bytes(data)
