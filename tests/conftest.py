import os

import pytest
from hypothesis import HealthCheck, settings

# Tests run side by side, and more threads than cores would slow them all.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """Keeps the locks, calibrations and caches of each test to itself."""
    monkeypatch.setenv("LABCTL_HOME", str(tmp_path_factory.mktemp("home")))
