"""Runs the examples of a page: its python blocks, and the `penchant` lines of its sh blocks.

A block is left out when `<!-- not run -->` comes before it. `penchant serve` is never started.
"""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

from penchant.cli.main import run

ROOT = Path(__file__).parents[1]
NOT_RUN = "<!-- not run -->"
FENCE = re.compile(r"^(?P<indent> *)```(?P<language>\w*)\n(?P<code>.*?)^ *```$", re.M | re.S)

_NEEDS_SHELL = re.compile(r"[|<>$*;`]")
_PROGRAM = (
    f"import sys; sys.path.insert(0, {str(ROOT / 'src')!r}); "
    "from penchant.cli.main import main; main()"
)
_FUNCTION = f'penchant() {{ {shlex.join([sys.executable, "-c", _PROGRAM])} "$@"; }}'


class Block(NamedTuple):
    language: str
    code: str
    line: int  # lines of the page before the code


def blocks_of(text):
    for found in FENCE.finditer(text):
        if not text[: found.start()].rstrip().endswith(NOT_RUN):
            code = re.sub(f"(?m)^{found['indent']}", "", found["code"])
            yield Block(found["language"], code, text.count("\n", 0, found.start("code")))


def commands_of(code):
    lines = (line.strip().removeprefix("$ ") for line in code.replace("\\\n", " ").splitlines())
    return [line for line in lines if line.startswith("penchant ") and "penchant serve" not in line]


def run_page(page, folder, names=None):
    """Run the page's examples in order in `folder`, beside a copy of examples/. Counts them.

    The variables that they set are left in the dict `names`.
    """
    shutil.copytree(ROOT / "examples", Path(folder) / "examples")
    page, names, count = Path(page).resolve(), {} if names is None else names, 0
    names["__name__"] = "__main__"
    with chdir(folder):
        for block in blocks_of(page.read_text(encoding="utf-8")):
            if block.language == "python":
                exec(compile("\n" * block.line + block.code, page, "exec"), names)
                count += 1
            elif block.language == "sh":
                for command in commands_of(block.code):
                    assert _succeeds(command), f"{page.name}, after line {block.line}: {command}"
                    count += 1
    return count


def _succeeds(command):
    parts = [shlex.split(part, comments=True) for part in command.split("&&")]
    if _NEEDS_SHELL.search(command) or any(words[0] != "penchant" for words in parts):
        script = f"set -o pipefail; {_FUNCTION}; {command}"
        return subprocess.run(["bash", "-c", script], stdin=subprocess.DEVNULL).returncode == 0
    return all(run(words[1:]) == 0 for words in parts)
