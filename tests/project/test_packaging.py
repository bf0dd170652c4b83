"""postsort as users install it: from a wheel or from git, and run outside the checkout."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.commands import Postsort
from tests.support.programs import ROOT, git_path

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
FOLDERS = sorted(init.parent.name for init in ROOT.glob("*/py.typed"))
DEPENDENCIES = [Requirement(line) for line in PROJECT["project"]["dependencies"]]


def run(*command, cwd=None):
    env = os.environ | {"PATH": os.pathsep.join([*os.get_exec_path(), str(git_path().parent)])}
    finished = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr


def source_files(root):
    files = (path for folder in FOLDERS for path in (root / folder).rglob("*"))
    return [path for path in files if path.is_file() and "__pycache__" not in path.parts]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy of what the Docker build is given, so that building leaves the checkout alone."""
    copy = tmp_path_factory.mktemp("source")
    for name in re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, copy / name)
    run("git", "init", cwd=copy)
    run("git", "add", "--", ".", ":!*__pycache__*", cwd=copy)
    author = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    run("git", *author, "-c", "commit.gpgsign=false", "commit", "--message", "Source", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, source)
    return next(folder.glob("postsort-*.whl"))


def test_the_wheel_holds_every_source_and_data_file_and_nothing_else(source, wheel):
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert shipped == {f"postsort/{path.relative_to(source)}" for path in source_files(source)}
    assert {name.split("/")[1] for name in shipped} == set(FOLDERS)


def test_the_demo_runs_from_a_wheel_and_from_git_outside_the_checkout(source, wheel, tmp_path):
    scripts = tmp_path / "venv/bin"
    run(sys.executable, "-m", "venv", "--without-pip", scripts.parent)
    pip = (sys.executable, "-m", "pip", "--python", scripts / "python")
    for program, requirement in (("postsort", wheel), ("producer", f"git+{source.as_uri()}")):
        run(*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", requirement)
        folder = tmp_path / program
        folder.mkdir()
        with Postsort(folder) as installed:
            installed.run("demo", "--count", 20, program=scripts / program)
            statuses = [row["status"] for row in installed.rows()]
        assert len(statuses) == 20
        assert statuses.count("accepted") >= 12
        run(*pip, "uninstall", "--yes", "postsort")


def test_every_folder_is_installed_linked_for_mypy_and_banned_as_a_second_copy():
    tool = PROJECT["tool"]
    assert {"producer", "worker", "web", "shared"} <= set(FOLDERS)
    for folder in FOLDERS:
        assert tool["setuptools"]["package-dir"][f"postsort.{folder}"] == folder
        assert f"postsort.{folder}" in tool["importlinter"]["root_packages"]
        assert folder in tool["ruff"]["lint"]["flake8-tidy-imports"]["banned-api"]
        assert (ROOT / ".typing/postsort" / folder).resolve() == ROOT / folder


def test_every_library_that_the_source_imports_is_a_declared_dependency():
    imported = set()
    for path in source_files(ROOT):
        for node in ast.walk(ast.parse(path.read_text())) if path.suffix == ".py" else ():
            if isinstance(node, ast.Import):
                imported.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    declared = {canonicalize_name(dependency.name) for dependency in DEPENDENCIES}
    provided = {
        module
        for module, distributions in packages_distributions().items()
        if declared & set(map(canonicalize_name, distributions))
    }
    assert imported - sys.stdlib_module_names - provided == {"postsort"}


def test_every_dependency_is_pinned_to_a_version_that_it_allows():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    for dependency in DEPENDENCIES:
        assert versions[canonicalize_name(dependency.name)] in dependency.specifier
