import signal

import pytest

# A shell starts a job in the background with this signal ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    """Each test is another user, in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / ".data"))
