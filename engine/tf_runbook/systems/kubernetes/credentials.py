"""Turning a kubeconfig's user into a token or a client certificate."""

import base64
import json
import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from msgspec import Struct

from tf_runbook.model.errors import BadInput, Unreadable
from tf_runbook.systems.files import read_bytes
from tf_runbook.systems.kubernetes.kubeconfig import Access, Plugin, User, inline_or_file

_PLUGIN_TIMEOUT_S = 60
_EXPIRY_MARGIN = timedelta(seconds=10)


class Credentials(Struct, frozen=True, kw_only=True):
    authorization: str = ""
    certificate: bytes = b""
    key: bytes = b""
    expires: datetime | None = None

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires - _EXPIRY_MARGIN < datetime.now(UTC)


class _Issued(Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _ExecCredential(Struct):
    status: _Issued


def obtain_credentials(access: Access) -> Credentials:
    if not access.cluster.server.startswith("https:"):
        # As kubectl: a secret never travels in the clear.
        return Credentials()
    user, folder = access.user, Path(access.user_folder)
    stored = Credentials(
        authorization=_stored_authorization(user, folder),
        certificate=inline_or_file(
            user.client_certificate_data, user.client_certificate, folder, "client certificate"
        ),
        key=inline_or_file(user.client_key_data, user.client_key, folder, "client key"),
    )
    if user.plugin is None or stored.authorization or stored.certificate:
        return stored
    return _run_plugin(user.plugin, access)


def _stored_authorization(user: User, folder: Path) -> str:
    if user.token_file:
        token = read_bytes(folder / user.token_file, "token file")
        return _bearer(token.decode("utf-8-sig", errors="replace"))
    if user.token:
        return _bearer(user.token)
    if user.username:
        return "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    if user.auth_provider is None:
        return ""
    if user.auth_provider.name == "oidc":
        # Refreshing it here could use up the refresh token that kubectl keeps.
        return _bearer(str(user.auth_provider.config.get("id-token", "")))
    raise BadInput(
        f"The kubeconfig uses the auth provider {user.auth_provider.name!r}, which kubectl "
        "dropped in 1.26. Fetch new credentials, which will use an exec plugin."
    )


def _bearer(token: str) -> str:
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise BadInput("The kubeconfig's token has characters that a token cannot have.")
    return f"Bearer {token}" if token else ""


def _run_plugin(plugin: Plugin, access: Access) -> Credentials:
    name = f"The credential plugin {plugin.command}"
    relative = os.sep in plugin.command
    program = str(Path(access.user_folder, plugin.command)) if relative else plugin.command
    try:
        finished = subprocess.run(
            [program, *plugin.args],
            env=_plugin_environment(plugin, access),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PLUGIN_TIMEOUT_S,
        )
    except OSError as error:
        hint = " ".join(plugin.install_hint.split())
        raise Unreadable(f"{name} could not start: {error.strerror}. {hint}".strip()) from None
    except subprocess.TimeoutExpired:
        raise Unreadable(
            f"{name} gave no answer in {_PLUGIN_TIMEOUT_S} s. It cannot ask questions here: "
            "log in first, for example with any kubectl command."
        ) from None
    if finished.returncode:
        said = " ".join(finished.stderr.decode(errors="replace").split())[-400:]
        raise Unreadable(f"{name} failed with exit code {finished.returncode}: {said}")
    try:
        issued = msgspec.json.decode(finished.stdout, type=_ExecCredential).status
    except msgspec.MsgspecError:
        issued = _Issued()
    if not issued.token and not issued.client_certificate_data:
        raise Unreadable(f"{name} printed no ExecCredential with a token or a certificate.")
    expires = issued.expiration_timestamp
    return Credentials(
        authorization=_bearer(issued.token),
        certificate=issued.client_certificate_data.encode(),
        key=issued.client_key_data.encode(),
        expires=expires.astimezone(UTC) if expires else None,
    )


def _plugin_environment(plugin: Plugin, access: Access) -> dict[str, str]:
    spec: dict[str, object] = {"interactive": False}
    if plugin.provide_cluster_info:
        spec["cluster"] = {
            "server": access.cluster.server,
            "certificate-authority-data": base64.b64encode(access.ca).decode(),
            "tls-server-name": access.endpoint.tls_server_name,
            "insecure-skip-tls-verify": access.endpoint.insecure_skip_tls_verify,
        }
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    own = {pair["name"]: pair.get("value", "") for pair in plugin.env if "name" in pair}
    return {**os.environ, **own, "KUBERNETES_EXEC_INFO": json.dumps(request)}
