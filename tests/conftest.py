import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and reference values, which may not be redistributed."""
    default = Path(__file__).parents[2] / "shared"
    folder = Path(os.environ.get("UPWELL_SHARED", default))
    if not (folder / "data").is_dir():
        pytest.skip("needs the outside data: set UPWELL_SHARED to its folder")
    return folder
