import os

import pytest
from hypothesis import settings

from support.data import DATA

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public scans."""
    if not DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no scans in {DATA}: set TUMORLABEL_DATA")
    return DATA
