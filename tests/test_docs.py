"""Runs the examples in the README and the manual, and checks their links.

A `bn` block is a whole model, saved if its first line is `# name.bn`. A `csv` block is saved under
the name that ends the line above it. In a `console` block, `...` stands for any text.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import bnet

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"(?:`(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NEEDS = {"cases.md": ["sklearn", "pandas"]}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.filterwarnings("ignore::bnet.Note")
def test_examples(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "networks", "networks")
    text, names = page.read_text(encoding="utf-8"), {}
    for library in NEEDS.get(page.name, ()):
        pytest.importorskip(library)
    for link, anchor in re.findall(r'(?:\]\(|src=")([^)"#]*)#?([^)"]*)', text):
        target = page.parent / link if link else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in titles]
    for name, language, code in BLOCK.findall(text):
        if language == "bn":
            path = Path(named[1] if (named := re.match(r"# (\S+\.bn)\n", code)) else "example.bn")
            path.write_text(code, encoding="utf-8")
            assert [d for d in bnet.check(path).diagnostics if d.code != "pending"] == []
            assert bnet.format_text(code, str(path)) == code
        elif language == "csv":
            Path(name).write_text(code, encoding="utf-8")
        elif language == "python":
            if "import dask" in code:
                pytest.importorskip("dask.dataframe")
            exec(code, names)
        elif language == "console":
            for command, expected in re.findall(r"^\$ bnet (.*)\n((?:(?!\$ ).*\n)*)", code, re.M):
                result = cli(*shlex.split(command))
                pattern = ".*".join(map(re.escape, expected.strip().split("...")))
                assert re.fullmatch(pattern, (result.err + result.out).strip(), re.S), command
