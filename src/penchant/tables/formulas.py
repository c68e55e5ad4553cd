"""The apostrophe that stops a spreadsheet from running text as a formula."""

import re

# Text that already looks guarded gets one more, so that taking one off always restores it.
_RISKY = re.compile(r"'*+(?!-[0-9]+(\.[0-9]+)?\Z)([\t\r]|\s*[-+=@\uff0d\uff0b\uff1d\uff20])")


def guarded(text: str) -> str:
    return "'" + text if _RISKY.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _RISKY.match(text) else text
