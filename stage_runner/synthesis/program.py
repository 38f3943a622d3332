"""A generated harness's input: a payload and call records. runtime/fuzz_support.h gives the format."""

import struct
from dataclasses import dataclass, replace

MAGIC = b"\xf5\xc7"
MAX_RECORDS = 48
NULL_OBJECT = b"\xff"
NULL_WORD = b"\0"
# The first byte of a data field.
LITERAL, CHUNK, LAST_OUTPUT, STRETCHED, NOTHING = (bytes([source]) for source in range(5))


@dataclass(frozen=True)
class Record:
    call: int
    fields: tuple[bytes, ...] = ()  # an empty or missing one stands for the argument's default
    repeats: int = 0  # 0 for the harness's default

    def field(self, index: int) -> bytes:
        return self.fields[index] if index < len(self.fields) else b""

    def with_field(self, index: int, value: bytes) -> "Record":
        fields = [self.field(at) for at in range(max(index + 1, len(self.fields)))]
        fields[index] = value
        return replace(self, fields=tuple(fields))


@dataclass(frozen=True)
class Program:
    payload: bytes
    records: tuple[Record, ...] = ()

    def with_record(self, index: int, *records: Record) -> "Program":
        """With no record, that one is removed."""
        return Program(self.payload, (*self.records[:index], *records, *self.records[index + 1 :]))

    def encode(self) -> bytes:
        listed = b""
        for record in self.records[:MAX_RECORDS]:
            fields = b"".join(struct.pack("<H", len(field)) + field for field in record.fields)
            if len(listed) + 4 + len(fields) > 0xFFFF:
                break
            listed += struct.pack("<HBB", record.call, record.repeats, len(record.fields)) + fields
        return self.payload + listed + struct.pack("<H", len(listed)) + MAGIC


def decode(data: bytes) -> Program:
    length = int.from_bytes(data[-4:-2], "little") + 4
    if len(data) < length or not data.endswith(MAGIC):
        return Program(data)
    payload, listed = data[:-length], data[-length:-4]
    records: list[Record] = []
    at = 0
    while at + 4 <= len(listed) and len(records) < MAX_RECORDS:
        call, repeats, count = struct.unpack_from("<HBB", listed, at)
        at += 4
        fields = []
        for _ in range(count):
            end = at + 2 + int.from_bytes(listed[at : at + 2], "little")
            if end > len(listed):
                return Program(payload, tuple(records))
            fields.append(listed[at + 2 : end])
            at = end
        records.append(Record(call, tuple(fields), repeats))
    return Program(payload, tuple(records))


def number(value: int) -> bytes:
    return (value % 2**64).to_bytes(4 if 0 <= value < 2**32 else 8, "little")
