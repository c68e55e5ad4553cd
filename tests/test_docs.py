import re
import runpy
import shlex
from urllib.parse import unquote

import pytest

from tests.docs_runner import FENCE, ROOT, blocks_of, run_page
from tests.server.harness import Inside

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# The suites for Spark and PyTorch run their own pages, and the placements have a test below.
RUN_ELSEWHERE = {"spark.md", "gpu.md", "placements.md"}


def name_of(page):
    return page.name


def prose_of(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", prose_of(page))
    broken = []
    for link in re.findall(r"""(?:\]\(|\bsrc=["'])([^)\s"']+)""", prose):
        if re.match(r"[a-z]+:", link):
            continue
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (
            anchor and target.suffix == ".md" and anchor not in anchors_of(target)
        ):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", [p for p in PAGES if p.name not in RUN_ELSEWHERE], ids=name_of)
def test_examples_run(page, tmp_path):
    run_page(page, tmp_path)


def test_the_placements_agree_in_python_and_over_http(tmp_path):
    page, names = ROOT / "docs" / "placements.md", {}
    run_page(page, tmp_path, names)
    lists = [names[each] for each in ("for_you", "also_bought", "to_add", "again", "this_week")]
    code = "".join(block.code for block in blocks_of(page.read_text(encoding="utf-8")))
    calls = re.findall(r"(?m)^curl (.*)", code.replace("\\\n", " "))
    server = Inside(tmp_path / "shop.penchant", tmp_path / "state")
    try:
        for (address, *words), expected in zip(map(shlex.split, calls), lists, strict=True):
            flags = dict(zip(words[::2], words[1::2], strict=True))
            answer = server.http.request(
                "POST" if "-d" in flags else "GET",
                address.removeprefix("localhost:8000"),
                content=flags.get("-d"),
                headers=[flags["-H"].split(": ")] if "-H" in flags else None,
            )
            assert answer.is_success, answer.text
            items = [row["item"] for row in answer.json()["items"]]
            # The server asks for today, which may reorder what comes after the best item.
            assert (items[0], len(items)) == (expected.items[0], len(expected))
    finally:
        server.stop()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_resolve(page):
    assert broken_links(page) == []


def test_the_example_files_are_what_their_script_writes(tmp_path):
    runpy.run_path(str(ROOT / "examples" / "make_shop.py"))["write_shop"](tmp_path)
    written = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert written == {file.name: file.read_text() for file in (ROOT / "examples").glob("*.csv")}


@pytest.mark.parametrize(
    "example",
    [
        "```python\nassert False\n```",
        "- In a list:\n\n  ```python\n  assert False\n  ```",
        "```sh\npenchant info \\\n  absent.penchant\n```",
        "```sh\npenchant --version && penchant info absent.penchant\n```",
        "```sh\npenchant info absent.penchant | cat\n```",
    ],
)
def test_a_failing_example_fails_its_page(example, tmp_path):
    (tmp_path / "page.md").write_text(f"# Page\n\n{example}\n")
    with pytest.raises(AssertionError):
        run_page(tmp_path / "page.md", tmp_path)


def test_blocks_share_names_and_some_are_left_out(tmp_path):
    (tmp_path / "page.md").write_text(
        "```python\nx = open('examples/products.csv').close\n```\n```python\nx()\n```\n"
        "<!-- not run -->\n```python\nassert False\n```\n"
        "```sh\nfalse\npenchant serve absent.penchant\npenchant --version  # a comment\n```\n"
    )
    assert run_page(tmp_path / "page.md", tmp_path) == 3


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `title`\n[a](#a-title) [b](page.md#other) ![c](gone.png) [d](https://x/y)")
    assert broken_links(page) == ["page.md#other", "gone.png"]
