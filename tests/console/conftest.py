import os

import pytest
from console_rig import running_console

import labctl


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def console(tmp_path_factory, home):
    """A dry-run console in a new working folder."""
    folder = tmp_path_factory.mktemp("outside") / "lab"
    labctl.init(folder)
    environment = os.environ | {"LABCTL_HOME": str(home)}
    with running_console(folder, "--dry-run", env=environment) as console:
        yield console
