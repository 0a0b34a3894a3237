import os
from pathlib import Path

import pytest
from hypothesis import settings

# The tests spend their time compiling small networks, not running them.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tables():
    """The folder of public tables, which are not part of the repository."""
    if "TABLES_DIR" not in os.environ:
        pytest.skip("TABLES_DIR is not set")
    return Path(os.environ["TABLES_DIR"])
