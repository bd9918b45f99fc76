"""What the protobuf library finds in a record, and what the TFRecord format says of a file, in plain Python."""

import struct

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

_FIELD = descriptor_pb2.FieldDescriptorProto
_KINDS = {None: 0, "bytes_list": 1, "float_list": 2, "int64_list": 3}


def _message_classes():
    """Maps are spelt as the repeated entries that they are on the wire. Given real maps, the library drops an entry
    that has an unknown field in it, against the specification."""
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    messages = {
        "BytesList": [("*value", _FIELD.TYPE_BYTES)],
        "FloatList": [("*value", _FIELD.TYPE_FIXED32)],  # The bits, so that NaNs compare.
        "Int64List": [("*value", _FIELD.TYPE_INT64)],
        "Feature": [("bytes_list", "BytesList"), ("float_list", "FloatList"), ("int64_list", "Int64List")],
        "FeatureList": [("*feature", "Feature")],
        "Entry": [("key", _FIELD.TYPE_BYTES), ("value", "Feature")],
        "ListEntry": [("key", _FIELD.TYPE_BYTES), ("value", "FeatureList")],
        "Features": [("*entry", "Entry")],
        "FeatureLists": [("*entry", "ListEntry")],
        "SequenceExample": [("context", "Features"), ("feature_lists", "FeatureLists")],
        "Opaque": [("key", _FIELD.TYPE_BYTES), ("*value", _FIELD.TYPE_BYTES)],
        "Opaques": [("*entry", "Opaque")],
        "Outline": [("context", "Opaques"), ("feature_lists", "Opaques")],
    }
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for number, (label, kind) in enumerate(fields, 1):
            repeats = _FIELD.LABEL_REPEATED if label.startswith("*") else _FIELD.LABEL_OPTIONAL
            typed = {"type": _FIELD.TYPE_MESSAGE, "type_name": f".{kind}"} if isinstance(kind, str) else {"type": kind}
            message.field.add(name=label.lstrip("*"), number=number, label=repeats, **typed)
    file.message_type[3].oneof_decl.add(name="kind")
    for field in file.message_type[3].field:
        field.oneof_index = 0
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in messages}


_CLASSES = _message_classes()


def _cell(feature):
    kind = feature.WhichOneof("kind")
    return _KINDS[kind], list(getattr(feature, kind).value) if kind else []


def contents(record):
    """`{(name, is_list): [(kind, values) for each Feature]}`, or None if the record is to be refused.

    The docs give two differences from a plain parse. A value that a later duplicate replaces is not looked at. A
    message with other fields and neither of ours is refused.
    """
    try:
        outline = _CLASSES["Outline"].FromString(record)
        if record and not (outline.HasField("context") or outline.HasField("feature_lists")):
            return None
        sections = (outline.context, outline.feature_lists)
        last = {
            (entry.key.decode(), bool(is_list)): entry for is_list, part in enumerate(sections) for entry in part.entry
        }
        found = {}
        for (name, is_list), entry in last.items():
            value = _CLASSES["FeatureList" if is_list else "Feature"]()
            for piece in entry.value:
                value.MergeFromString(piece)
            found[name, is_list] = list(map(_cell, value.feature)) if is_list else [_cell(value)]
    except (DecodeError, UnicodeDecodeError):
        return None
    mixed = any(len({kind for kind, _ in cells} - {0}) > 1 for cells in found.values())
    return None if mixed else found


def parses(record):
    """Whether a plain parse of the whole message succeeds."""
    try:
        _CLASSES["SequenceExample"].FromString(record)
    except DecodeError:
        return False
    return True


def _crc_table():
    table = []
    for value in range(256):
        for _ in range(8):
            value = value >> 1 ^ 0x82F63B78 * (value & 1)
        table.append(value)
    return table


_CRC = _crc_table()


def checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def header(length):
    return struct.pack("<Q", length) + checksum(struct.pack("<Q", length))


def framed(*records):
    return b"".join(header(len(record)) + record + checksum(record) for record in records)


def unframed(data):
    """The records before any damage, and the offset of the damage or None."""
    records, at = [], 0
    while at < len(data):
        length = int.from_bytes(data[at : at + 8], "little")
        record = data[at + 12 : at + 12 + length]
        if data[at : at + 16 + length] != framed(record):
            return records, at
        records.append(record)
        at += 16 + length
    return records, None
