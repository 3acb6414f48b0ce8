"""Keeps names as text when a spreadsheet opens a CSV file."""

import re

_FORMULA = re.compile(
    r"[\t\r]|\s*(?:[=@]|[-+](?![-+]*$|[0-9.]+(?:[eE][-+]?[0-9]+)?%?$)).", re.DOTALL
)


def inert(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text
