"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import yaml
from typer.testing import CliRunner

from rl_pointcloud_parser import read_cloud, write_cloud
from rl_pointcloud_parser.cli import app
from rl_pointcloud_parser.io.bags.writer import writing_bag
from rl_pointcloud_parser.pipeline.messages import POINT_CLOUD, cloud_message, header
from rl_pointcloud_parser.simulation.drive import build_world, drive
from rl_pointcloud_parser.simulation.sensors import Lidar
from rl_pointcloud_parser.training.recipe import Recipe

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_python_page_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cloud = next(drive(build_world("street", 9001), Lidar(16, 1024), scans=1)).cloud
    write_cloud("scan.laz", cloud)
    with writing_bag(Path("drive.mcap")) as bag:
        bag.write("/points", POINT_CLOUD, 7, cloud_message(header(7, "lidar"), {"xyz": cloud.xyz}))
    for example in blocks("docs/python.md", "python"):
        exec(example, {})
    assert read_cloud("labelled.laz").fields["instance"].any()
    assert re.search(r" car .*\n7 \(\d+, 64\)", capsys.readouterr().out, re.DOTALL)


def test_the_command_line_pages_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = "".join(blocks("docs/command-line.md", "sh")).splitlines()
    assert len(lines) > 8
    for line in lines:
        program, *words = shlex.split(line, comments=True)
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        assert (program, done.exit_code) == ("rlpp", 0), line


def test_the_papers_page_names_code_that_is_there():
    places = re.findall(r"`([\w/]+\.py)`(?:: `([\w.]+)`)?", (ROOT / "docs/papers.md").read_text())
    assert len(places) > 30
    for file, name in places:
        (path,) = (p for top in (".", "rl_pointcloud_parser") if (p := ROOT / top / file).is_file())
        assert re.search(rf"(?m)^ *(def |class )?{name.split('.')[-1]}\b", path.read_text()), name


def test_the_training_pages_recipe_is_valid():
    (text,) = blocks("docs/training.md", "yaml")
    assert ("car", "container") in Recipe(**yaml.safe_load(text)).label_sets()


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    links = [
        (page.parent / (target or page.name), anchor)
        for page in pages
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert len(links) > 20
    assert [file for file, _ in links if not file.exists()] == []
    assert [
        (file, anchor) for file, anchor in links if anchor and anchor not in anchors(file)
    ] == []
