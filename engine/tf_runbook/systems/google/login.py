"""A Google access token, and where to send it."""

import ipaddress
import os
import shutil
import subprocess
from collections.abc import Callable
from urllib.parse import urlsplit

from msgspec import Struct

from tf_runbook.model.errors import BadInput, Unreadable

_TOKEN_VARIABLE = "CLOUDSDK_AUTH_ACCESS_TOKEN"
_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_GCLOUD_TIMEOUT_S = 60


class Token(Struct, frozen=True):
    value: str
    quota_project: str | None = None


GoogleLogin = Callable[[Token | None], Token]
"""Gives a token; a fresh one if the current one is the one passed in."""


def obtain_token() -> Token:
    """From one source only, so that a failed login never turns into another identity."""
    if (fixed := os.environ.get(_TOKEN_VARIABLE)) is not None:
        return _checked(fixed, _TOKEN_VARIABLE)
    gcloud = shutil.which("gcloud")
    if gcloud and not os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
        return _from_gcloud(gcloud)
    return _from_default_credentials()


def _checked(text: str, source: str) -> Token:
    token = text.strip()
    if not token:
        raise _no_credentials(f"{source} is empty.")
    if not (token.isascii() and token.isprintable()):
        raise _no_credentials(f"{source} is not one access token.")
    return Token(token)


def _from_gcloud(gcloud: str) -> Token:
    try:
        ran = subprocess.run(
            [gcloud, "auth", "print-access-token", "--quiet"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_GCLOUD_TIMEOUT_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _no_credentials(f"gcloud gave no token: {error}.") from None
    if ran.returncode:
        said = " ".join(ran.stderr.split())[:200]
        raise _no_credentials(f"gcloud gave no token ({said}). Run `gcloud auth login`.")
    return _checked(ran.stdout, "gcloud's output")


def _from_default_credentials() -> Token:
    import google.auth
    from google.auth.exceptions import GoogleAuthError
    from google.auth.transport.requests import Request

    try:
        credentials, _ = google.auth.default(scopes=[_SCOPE])
        credentials.refresh(Request())
    except GoogleAuthError as error:
        advice = f"Log in with gcloud, or set {_TOKEN_VARIABLE}."
        raise _no_credentials(f"{str(error).split('. ')[0].rstrip('.')}. {advice}") from None
    return Token(str(credentials.token), credentials.quota_project_id)


def _no_credentials(why: str) -> Unreadable:
    return Unreadable(f"There are no Google credentials: {why}")


def endpoint_of(service: str) -> str:
    variable = f"CLOUDSDK_API_ENDPOINT_OVERRIDES_{service.upper()}"
    override = os.environ.get(variable, "").strip()
    if not override:
        return f"https://{service}.googleapis.com"
    try:
        url = urlsplit(override if "://" in override else f"https://{override}")
        is_safe = url.scheme == "https" or (url.scheme == "http" and _is_loopback(url.hostname))
    except ValueError:
        is_safe = False
    if not is_safe:
        raise BadInput(f"{variable} must be an https address, or an http one on loopback.")
    if url.scheme == "http":
        # Unlike kubectl, Google's libraries would send even loopback to a proxy.
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        if url.hostname not in (exempt or "").split(","):
            os.environ["no_proxy"] = ",".join(filter(None, (exempt, url.hostname)))
    return url.geturl().rstrip("/")


def _is_loopback(host: str | None) -> bool:
    return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
