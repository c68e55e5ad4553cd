import re
import subprocess
import sys
from dataclasses import fields, is_dataclass
from pathlib import Path

import penchant as pc

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")


def test_the_reference_is_up_to_date():
    command = [sys.executable, "-X", "utf8", ROOT / "scripts" / "api_reference.py"]
    assert subprocess.check_output(command, encoding="utf-8") == PAGE, "Run `make docs`."


def test_it_has_every_public_name_and_field():
    sections = dict(re.findall(r"(?ms)^## `(.*?)`(.*?)(?=^## |\Z)", PAGE))
    assert "penchant.spark.fit" in sections
    for name in pc.__all__:
        section, value = sections[f"pc.{name}"], getattr(pc, name)
        for field in fields(value) if is_dataclass(value) else ():
            assert field.name.startswith("_") or field.name in section


def test_it_names_no_private_module():
    assert re.findall(r"penchant\.(?!spark\b)\w+\.\w+|Mock|_empty| at 0x", PAGE) == []
