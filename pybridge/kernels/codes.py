"""The numbers that the TFRecord kernels and their callers agree on. Importing this does not load numba."""

HEADER_SIZE = 12  # A length and its checksum.
FRAME_SIZE = 16  # The header, and the data's checksum.
MAX_RECORD_SIZE = 2**31 - 1
MAX_GROUP_DEPTH = 100

# Why a scan of records stopped.
FULL, INCOMPLETE, BAD_LENGTH, BAD_DATA, TOO_LONG = range(5)

# Field numbers: of the two maps in a SequenceExample, and of the lists in a Feature.
CONTEXT, LISTS = 1, 2
NO_KIND, BYTES_LIST, FLOAT_LIST, INT64_LIST = range(4)

# How decoding ended. Failures are negative, so that they can stand in for a kind or an offset.
DONE, MALFORMED, NO_ROOM, WRONG_KIND, FOREIGN, NEW_NAMES = 0, -1, -2, -3, -4, -5

# The number of steps of a feature that a record lacks.
ABSENT = -1
