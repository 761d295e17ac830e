import pytest
from hypothesis import HealthCheck, settings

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
