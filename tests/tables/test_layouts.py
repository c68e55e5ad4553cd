"""One table, saved in the ways that people and programs save it."""

import bz2
import gzip
import lzma
import os
import threading

import pytest

import penchant as pc
from tests.tables.helpers import rows_of

pytestmark = pytest.mark.usefixtures("either_size")

CLEAN = "user,item,rating\n1,A,4.5\n2,B,3\n3,A,1\n"
BODY = CLEAN.partition("\n")[2]
EXPECTED = [(1, "A", 4.5), (2, "B", 3), (3, "A", 1)]

LAYOUTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "double colons": BODY.replace(",", "::"),
    "semicolons with decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "runs of spaces": " user   item rating\n 1   A  4.5\n2 B 3  \n3\t A 1\n",
    "no header": BODY,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "mixed lines": "user,item,rating\r\n1,A,4.5\n2,B,3\r3,A,1\r\n",
    "no last newline": CLEAN.rstrip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark and no header": "\ufeff" + BODY,
    "loud header": " USER ID , Item_Id ,Rating \n" + BODY,
    "title rows": "Orders\nExported on Monday, by the shop\n\n" + CLEAN,
    "padded title": "Orders,,\n,,\n" + CLEAN,
    "title and no header": "Orders\n" + BODY,
    "comments": "# made by a script\n# user item rating\n" + BODY,
    "blank rows": "\n\nuser,item,rating\n\n1,A,4.5\n \n2,B,3\n3,A,1\n\n\n",
    "rows of separators": "user,item,rating\n1,A,4.5\n,,\n2,B,3\n3,A,1\n,,\n,\n",
    "all quoted": '"user","item","rating"\n"1","A","4.5"\n"2","B","3"\n"3","A","1"\n"","",""\n',
    "spaces after commas": 'user, item, rating\n1, "A", 4.5\n2,  "B", 3\n3, A , 1\n',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": "user,item,rating\n" + BODY.replace("\n", ",\n"),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "row numbers from pandas": ",user,item,rating\n0,1,A,4.5\n1,2,B,3\n2,3,A,1\n",
    "columns in another order": "rating,item,user\n4.5,A,1\n3,B,2\n1,A,3\n",
    "ids as floats": "user,item,rating\n1.0,A,4.5\n2.0,B,3\n3,A,1\n",
    "a note over two lines": 'user,note,item,rating\n1,"a,\n""b""",A,4.5\n2,,B,3\n3,c,A,1\n',
    "stray quotes": 'user\tnote\titem\trating\n1\t"12 inch\tA\t4.5\n2\t7"\tB\t3\n3\tc\tA\t1\n',
    "short last row": "user,item,rating,note\n1,A,4.5,x\n2,B,3,y\n3,A,1\n",
    "a rule under the header": "user,item,rating\n----,----,------\n" + BODY,
    "markdown table": "|user|item|rating|\n|---|:--|--:|\n|1|A|4.5|\n|2|B|3|\n|3|A|1|\n",
    "text guarded from excel": CLEAN.replace("A", '="A"'),
    "a header from numpy": "# user item rating\n" + BODY.replace(",", " "),
    "an end-of-file mark": CLEAN + "\x1a",
    "an end-of-file mark on the last row": CLEAN.rstrip() + "\x1a",
    "pasted from markdown": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_a_layout_gives_the_clean_files_events(saved, text):
    assert rows_of(saved(text)) == EXPECTED


@pytest.mark.parametrize("packing", [gzip, bz2, lzma])
def test_a_packed_file_is_unpacked_and_a_cut_one_refused(saved, packing):
    packed = packing.compress(CLEAN.encode())
    assert rows_of(saved(packed, "events.csv.gz")) == EXPECTED
    with pytest.raises(pc.DataError, match="damaged or cut short"):
        pc.read(saved(packed[:-6], "cut.csv.gz"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(saved, encoding):
    path = saved("user,item\n1,Zoë\n".encode(encoding))
    with pytest.raises(pc.DataError, match="encoding="):
        pc.read(path)
    assert rows_of(path, encoding=encoding) == [(1, "Zoë")]


def test_a_bad_byte_far_down_is_found_with_its_line(saved):
    path = saved(b"user,item\n" + b"1,abcdefghijklmnopqrstuvwxyz\n" * 400 + b"2,Zo\xeb\n")
    with pytest.raises(pc.DataError, match=r"line 402, byte 0xeb.*encoding="):
        pc.read(path)


def test_late_rows_are_not_retyped_or_lost(saved):
    path = saved("user,item,value\n" + "1,7,3\n" * 300 + "#5,007,3.5\n")
    assert rows_of(path)[-2:] == [("1", "7", 3), ("#5", "007", 3.5)]


@pytest.mark.parametrize("note", ["Exported on Monday, by Ann", "# see, above", "Source: a, b"])
def test_a_note_below_the_table_is_no_event(saved, note):
    path = saved("user,item\n" + "1,2\n" * 9 + note)
    with pytest.raises(pc.DataError, match=r"line 11.*looks like a note"):
        pc.read(path)
    assert rows_of(path, on_bad_rows="skip") == [(1, 2)] * 9


def test_a_delimiter_can_be_named(saved):
    path = saved("1~A\n2~B\n")
    with pytest.raises(pc.DataError, match="delimiter="):
        pc.read(path)
    assert rows_of(path, delimiter="~") == [(1, "A"), (2, "B")]


def test_a_files_name_is_not_a_pattern(saved):
    saved("user,item\n9,Z\n", "a1.csv")
    assert rows_of(saved(CLEAN, "a[1].csv")) == rows_of(saved(CLEAN, "it's.csv")) == EXPECTED


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[CLEAN], daemon=True).start()
    assert rows_of(pipe) == EXPECTED


def test_the_header_of_a_file_joined_on_is_no_event(saved):
    path = saved(CLEAN + "User,Item,Rating\n")
    with pytest.raises(pc.DataError, match=r"line 5.*repeats the header"):
        pc.read(path, value=False)
    with pytest.raises(pc.DataError, match=r"line 5.*columns in another order"):
        pc.read(saved(CLEAN + "item,user,rating\nA,4,1\n"), on_bad_rows="skip")
