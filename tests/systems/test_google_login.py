"""Where the Google token comes from. Nothing here looks up default credentials."""

import pytest

from tf_runbook.model.errors import BadInput, Unreadable
from tf_runbook.systems.google import login

OVERRIDE = "CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER"


@pytest.fixture
def gcloud(tmp_path, monkeypatch):
    """A stand-in, which runs this script."""
    monkeypatch.setattr(login, "_from_default_credentials", lambda: login.Token("default"))
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(script):
        (tmp_path / "gcloud").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "gcloud").chmod(0o700)

    return install


def test_the_order_of_the_sources(gcloud, monkeypatch):
    gcloud('echo "from-$2"')
    monkeypatch.setenv("CLOUDSDK_AUTH_ACCESS_TOKEN", " fixed\r\n")
    assert login.obtain_token().value == "fixed"
    monkeypatch.delenv("CLOUDSDK_AUTH_ACCESS_TOKEN")
    assert login.obtain_token().value == "from-print-access-token"
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "key.json")
    assert login.obtain_token().value == "default"


def test_a_failed_gcloud_never_turns_into_another_identity(gcloud, monkeypatch):
    gcloud("echo 'no active account' >&2; exit 1")
    monkeypatch.delenv("CLOUDSDK_AUTH_ACCESS_TOKEN")
    with pytest.raises(Unreadable, match=r"no active account.*gcloud auth login"):
        login.obtain_token()


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("", "https://container.googleapis.com"),
        ("https://private.test/", "https://private.test"),
        ("http://[::1]:80/", "http://[::1]:80"),
        ("http://private.test/", None),
        ("http://127.0.0.1.test/", None),
    ],
)
def test_a_token_is_sent_in_the_clear_only_on_loopback(monkeypatch, override, expected):
    monkeypatch.setenv(OVERRIDE, override)
    monkeypatch.setenv("no_proxy", "")
    if expected:
        assert login.endpoint_of("container") == expected
    else:
        with pytest.raises(BadInput, match=OVERRIDE):
            login.endpoint_of("container")
