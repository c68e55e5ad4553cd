"""The stated limits on input. docs/limits.md lists them."""

MAX_ID_LENGTH = 1024
MAX_IDS = 2**31 - 1  # rows are 32-bit; offsets into the events are 64-bit

# Small enough that a confidence built from both stays far below float32's range.
MAX_VALUE = 1e12
MAX_WEIGHT = 1e6
MAX_MISSING_COLUMNS = 512  # each costs a Gram matrix a side

MAX_LINE_LENGTH = 2**20  # characters in a line, or in a record that spans several
MAX_COLUMNS = 4096

MAX_ATTRIBUTES = 256  # of a catalogue
MAX_ATTRIBUTE_NAME_LENGTH = 256
MAX_ATTRIBUTE_NUMBER = 2.0**53  # whole numbers are exact up to here
MAX_CELL_LENGTH = 2**16  # characters in an item's text or category
MAX_CELL_ENTRIES = 4096  # categories of one item, or numbers in a vector
MAX_TERMS = 2**16  # words and categories that shape items' vectors; the commonest are kept

# One list's rules. The first three count `where` and the conditions of `boost` together.
MAX_RULE_COMPARISONS = 100
MAX_RULE_VALUES = 10_000
MAX_RULE_DEPTH = 8  # of $and and $or
MAX_BOOSTS = 20
MAX_BOOST = 100  # a factor, or its inverse
MAX_CAPS = 8  # attributes in max_per
MAX_PINS = 1_000

MAX_PIPE_BYTES = 2**34  # a pipe or a device has no size, and is copied out to TMPDIR
MAX_ID_LIST_BYTES = 2**26  # a file of items to exclude, or of candidates

# A packed file is copied out to TMPDIR. It may grow to the larger of these.
MAX_UNPACKED_BYTES = 2**28
MAX_PACKING_RATIO = 200

# A workbook is unpacked in memory, with room for every cell of the rectangle in use.
MAX_WORKBOOK_BYTES = 2**31
MAX_SHEET_CELLS = 10**8
