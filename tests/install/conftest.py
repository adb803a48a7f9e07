"""The build, installed under a scratch prefix."""

import os
import shutil
import subprocess
from pathlib import Path

import environment
import pytest
from installation import Installation


@pytest.fixture(scope="session")
def configured(missing):
    """The build folder, where it is one that Meson can work with."""
    if not (environment.BUILD / "build.ninja").exists():
        missing("install", "installing needs the build folder that Meson made")
    return environment.BUILD


@pytest.fixture(scope="session")
def installed(request, tmp_path_factory):
    """GPUSEG_TEST_PREFIX names an installation to test in place of the build's."""
    folder = tmp_path_factory.mktemp("installed")
    if prefix := os.environ.get("GPUSEG_TEST_PREFIX"):
        return Installation(Path(prefix), folder)
    build = request.getfixturevalue("configured")
    command = ["meson", "install", "-C", build, "--no-rebuild", "--quiet", "--destdir"]
    subprocess.run([*command, folder / "root"], check=True)
    return Installation.staged(folder / "root", folder)


@pytest.fixture(scope="session")
def examples(installed, tmp_path_factory):
    """A copy of pipelines/, with its C programs built against the installed library."""
    folder = tmp_path_factory.mktemp("examples") / "pipelines"
    shutil.copytree(environment.SOURCE / "pipelines", folder)
    installed.output("make", "-BC", folder)
    return folder
