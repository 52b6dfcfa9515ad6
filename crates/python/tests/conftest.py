import pytest


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    """Each test is another user, in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / ".data"))
