"""Fuzz the layout module, and the readers of text behind it. Needs atheris.

    python -m tests.fuzz.layout -max_total_time=600

Any error but Penchant's own is a finding. So is a file that reads differently when it is large.
"""

import sys
import tempfile
import zlib
from pathlib import Path

import atheris

import penchant.kernels.text  # noqa: F401  # first, since Numba cannot compile instrumented code

with atheris.instrument_imports(include=["penchant.data", "penchant.tables"]):
    from penchant.data import roles
    from penchant.tables import records
    from penchant.tables import text_layout as layout

from tests.tables.test_layouts import LAYOUTS
from tests.tables.test_round_trip import as_if_large, outcome

SEEDS = [
    *LAYOUTS.values(),
    "user,item,rating,time\n1,2,0.5,2024-01-31T09:30:00.5+01:00\n-3,x,1.234,1706693400\n",
    "user;item;qty;date\n1;2;1.234,5;31/01/2024 09:30\n",
    '{"user": 1, "item": "A", "rating": 2.5, "time": "2024-01-31"}\n',
]
WHOLE_READ_EVERY = 64  # a whole read takes a hundred times as long as a layout


def check(content: bytes, path: Path) -> None:
    lines = layout.first_lines(content.decode(errors="replace").splitlines())
    delimiter, shape = layout.find_layout(lines, roles.USUAL_NAMES, None)
    assert shape.start <= len(list(records.split_records(lines, delimiter)))
    if zlib.crc32(content) % WHOLE_READ_EVERY == 0:
        path.write_bytes(content)
        small, large = (read(path, on_bad_rows="skip") for read in (outcome, as_if_large))
        assert small == large or type(small) is type(large) is str, (small, large)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (corpus := Path(scratch, "corpus")).mkdir()
        for number, text in enumerate(SEEDS):
            (corpus / str(number)).write_bytes(text.encode())
        arguments = [sys.argv[0], "-max_len=600", *sys.argv[1:]]
        replaying = any(not each.startswith("-") for each in sys.argv[1:])
        atheris.Setup(
            arguments if replaying else [*arguments, str(corpus)],
            lambda content: check(content, Path(scratch, "events.txt")),
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
