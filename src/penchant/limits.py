"""The stated limits on input. docs/limits.md lists them."""

MAX_ID_LENGTH = 1024
MAX_IDS = 2**31 - 1  # rows are 32-bit; offsets into the events are 64-bit

# Small enough that a confidence built from both stays far below float32's range.
MAX_VALUE = 1e12
MAX_WEIGHT = 1e6

MAX_LINE_LENGTH = 2**20  # characters in a line, or in a record that spans several
MAX_COLUMNS = 4096

MAX_PIPE_BYTES = 2**34  # a pipe or a device has no size, and is copied out to TMPDIR
MAX_ID_LIST_BYTES = 2**26  # a file of items to exclude, or of candidates

# A packed file is copied out to TMPDIR. It may grow to the larger of these.
MAX_UNPACKED_BYTES = 2**28
MAX_PACKING_RATIO = 200

# A workbook is unpacked in memory, with room for every cell of the rectangle in use.
MAX_WORKBOOK_BYTES = 2**31
MAX_SHEET_CELLS = 10**8
