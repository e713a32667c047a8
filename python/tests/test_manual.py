"""The manual's commands run as they are written."""

import os
import re
import shutil
import socket
import subprocess

import pytest
from conftest import PROGRAM, ROOT

# These lines need the reader's own files, or are checked elsewhere.
NOT_RUN = re.compile(r"\b(DATA|RUN|FOLDER|cargo|pip|python|scripts/|bench|devices --check)")
# Whatever a page trains, a few epochs of it show that the command works.
QUICK_RECGRAPH = f"""
recgraph() {{
    case "$*" in
        serve*) exec "{PROGRAM}" "$@" ;;
        *--epochs* | *paths\\ *) "{PROGRAM}" "$@" ;;
        train*--config*) "{PROGRAM}" "$@" ;;
        train* | tune*) "{PROGRAM}" "$@" --epochs 2 ;;
        *) "{PROGRAM}" "$@" ;;
    esac
}}
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "assets" / "example", tmp_path / "assets" / "example")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["README", "docs/runs", "docs/serving", "docs/experiments", "docs/settings"])
def test_a_pages_commands_run(page, folder):
    text = re.sub(r"```.*?```", "", (ROOT / f"{page}.md").read_text(), flags=re.S)
    lines = [line for line in re.findall(r"^    (\w.*)", text, re.M) if not NOT_RUN.search(line)]
    assert len(lines) >= 3
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    script = QUICK_RECGRAPH + "\n".join(lines).replace("8080", port).replace("curl ", "curl --fail ")
    environment = {**os.environ, "no_proxy": "127.0.0.1"}
    done = subprocess.run(["bash", "-exc", script], capture_output=True, text=True, errors="replace", env=environment)
    assert done.returncode == 0, done.stderr[-3000:]


def test_the_python_pages_examples_run(folder, capsys):
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.S):
        if "recgraph.ray" not in example:
            exec(example, names)
    assert len(names["run"].recommend("ada")) == 10
    assert re.search(r"2 \{'loss': [\d.]+, .*'bpr'.*'recall@20'", capsys.readouterr().out)
