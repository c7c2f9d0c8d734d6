"""The manual's examples run, and what it names exists. docs/contributing.md says how blocks are marked."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import click
import pytest

from stream_app.cli import main
from stream_app.demo.audience import write_sample
from stream_app.optional import NO_GENSIM, has_gensim
from stream_app.settings import load_settings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(?:<!-- (run|not run) -->\n)?```(\w*)\n(.*?)^```", re.M | re.S)
SET_UP = re.compile(r"^(?:make|git|pip|cd|source|\.) .*", re.M)  # CI has done these before any test runs
NEEDS_GENSIM = re.compile(r"cowatch (embed|similar)|stream_app\.offline|\.vectors\(")
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


class Block(NamedTuple):
    mark: str
    language: str
    code: str

    @property
    def runs(self):
        return self.mark == "run" or (self.language == "python" and not self.mark)


def blocks(page):
    return [Block(*found) for found in BLOCK.findall(page.read_text(encoding="utf-8"))]


def each_page(where=lambda block: True):
    pages = [page for page in PAGES if any(map(where, blocks(page)))]
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    events, catalog = write_sample(folder)
    replay = ["replay", events, "--catalog", catalog, "--tick", 600, "--state", folder / "state"]
    main(list(map(str, replay)), standalone_mode=False)
    return folder


@each_page(lambda block: block.runs)
def test_a_pages_examples_run(page, sample, tmp_path, monkeypatch, request):
    examples = [block for block in blocks(page) if block.runs]
    text = "".join(block.code for block in examples)
    if "demo --write" not in text:  # else the page makes its own
        shutil.copytree(sample, tmp_path, dirs_exist_ok=True)
    if re.search(r"\bdata/", text):
        (tmp_path / "data").symlink_to(request.getfixturevalue("data"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", PATH)
    namespace = {"__name__": "__main__"}
    for block in examples:
        if NEEDS_GENSIM.search(block.code) and not has_gensim():
            pytest.skip(f"the rest of the page {NO_GENSIM}")
        if block.language == "python":
            exec(compile(block.code, page.name, "exec"), namespace)
        else:
            script = SET_UP.sub("", block.code).replace(".venv/bin/", "")
            done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], capture_output=True, text=True)
            assert done.returncode == 0, block.code + done.stderr


@each_page(lambda block: block.language in ("sh", "console"))
def test_the_commands_and_options_on_a_page_exist(page):
    shell = "".join(block.code for block in blocks(page) if block.language in ("sh", "console"))
    for line in re.findall(r"(?:^|[|$] |bin/)cowatch ([a-z][^|&;#\n]*)", shell.replace("\\\n", " "), re.M):
        name, *arguments = line.split()
        command = main.get_command(None, name)
        assert command, f"there is no `cowatch {name}`"
        parameters = command.get_params(click.Context(command))
        known = {flag for parameter in parameters for flag in (*parameter.opts, *parameter.secondary_opts)}
        assert {word.partition("=")[0] for word in arguments if re.match(r"--?[a-z]", word)} <= known, line


@each_page(lambda block: block.language == "toml")
def test_the_settings_on_a_page_load(page, tmp_path):
    for block in blocks(page):
        if block.language == "toml" and block.mark != "not run":
            (tmp_path / "example.toml").write_text(block.code, encoding="utf-8")
            load_settings(tmp_path / "example.toml")


def test_links_lead_to_files_that_exist():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!\w+:)([^)#]+)", BLOCK.sub("", page.read_text(encoding="utf-8")))
    ]
    assert [(page.name, target) for page, target in links if not (page.parent / target).exists()] == []


def test_the_settings_page_is_current():
    generator = runpy.run_path(str(ROOT / "docs/settings_page.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["render"](), "run `make format`"
