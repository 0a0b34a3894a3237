import gc
import os
import shutil
from importlib.metadata import version
from pathlib import Path

import pytest
from hypothesis import settings

# The tests spend their time compiling small networks, not running them.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
if version("jaxlib").startswith("0.10."):
    # Its older code generator compiles three times as fast. Later releases have only the new one.
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The slowest file goes first, so that no process is left to finish it alone."""
    items.sort(key=lambda item: item.path.name != "test_docs.py")


@pytest.fixture(scope="module", autouse=True)
def _short_garbage_collections():
    """What earlier files imported and compiled would make each collection take half a second."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(scope="session")
def tables():
    """The folder of public tables, which are not part of the repository."""
    if "TABLES_DIR" not in os.environ:
        pytest.skip("TABLES_DIR is not set")
    return Path(os.environ["TABLES_DIR"])


@pytest.fixture(scope="session")
def open_page():
    """Opens a report in headless Chromium, and gives the browser once every plot is drawn."""
    from selenium import webdriver
    from selenium.webdriver.support.wait import WebDriverWait

    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = ["headless", "disable-gpu", "disable-quic", "disable-background-networking"]
    flags += ["disable-component-update", "disable-dev-shm-usage", "window-size=1300,900"]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in flags:
        options.add_argument(f"--{flag}")

    def open_page(path):
        browser.get(path.as_uri())
        WebDriverWait(browser, 60).until(lambda b: b.find_elements("css selector", "body.drawn"))
        assert browser.get_log("browser") == []
        return browser

    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield open_page
