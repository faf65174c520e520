"""Loads the API server's address and credentials with the official client."""

import logging
import os
import threading
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import urllib3

from connectors.errors import InputError, SourceError
from connectors.kubernetes.settings import KubernetesSettings

_TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")
_KEPT_SECONDS = 10.0  # all watches ask at once, and a credential plug-in is slow


class Access(NamedTuple):
    address: str
    pool: urllib3.PoolManager
    headers: dict[str, str]


def runs_in_a_pod() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ and _TOKEN.exists()


class Connection:
    def __init__(self, settings: KubernetesSettings) -> None:
        """Checks the settings, without running a credential plug-in or contacting a server."""
        try:
            from kubernetes import config
        except ImportError:
            raise InputError(
                "reading Kubernetes needs an extra: pip install 'rca-agent[kubernetes]'"
            ) from None
        self._file, self._context = settings.kubeconfig, settings.context
        self._lock, self._loaded_at = threading.Lock(), -_KEPT_SECONDS
        self._config: Any = None
        self._access: Access | SourceError
        if self._file is None:
            if not runs_in_a_pod():
                raise InputError(
                    "outside a pod with a token, Kubernetes needs --kubeconfig or kubernetes.kubeconfig."
                )
            return
        if not self._file.expanduser().is_file():
            raise InputError(f"there is no kubeconfig {self._file}. Check the path.")
        try:
            config.kube_config.KubeConfigLoader(
                config.kube_config.KubeConfigMerger(str(self._file)).config, self._context
            )
        except Exception as error:
            raise InputError(self._error_message(error)) from None
        logging.getLogger().addFilter(_is_not_from_kube_config)

    def access(self) -> Access:
        with self._lock:
            if time.monotonic() - self._loaded_at >= _KEPT_SECONDS:
                try:
                    self._access = self._load_access()
                except Exception as error:
                    self._access = (
                        error if isinstance(error, SourceError) else SourceError(self._error_message(error))
                    )
                    self._config = None
                self._loaded_at = time.monotonic()
            if isinstance(self._access, SourceError):
                raise SourceError(str(self._access))
            return self._access

    def reload_credentials(self) -> None:
        """Makes the next renewal read the credentials again, since someone may have replaced them."""
        self._config = None

    def _load_access(self) -> Access:
        from kubernetes import client, config

        if (settings := self._config) is None:
            settings = client.Configuration()
            if self._file:
                config.load_kube_config(str(self._file), self._context, settings, persist_config=False)
            else:
                config.load_incluster_config(settings)
            if not settings.verify_ssl:
                warnings.simplefilter("once", urllib3.exceptions.InsecureRequestWarning)
            settings.connection_pool_maxsize = 1000  # each watch holds one
            self._config, self._pool = settings, client.rest.RESTClientObject(settings).pool_manager
        headers = {each["key"]: each["value"].strip() for each in settings.auth_settings().values()}
        address = urllib3.util.parse_url(settings.host)._replace(auth=None).url.rstrip("/")
        if address.startswith("https:") and not (headers or settings.cert_file):
            raise SourceError(
                f"{self._file} gives no credentials. If it has a plug-in, try that with kubectl."
            )
        return Access(address, self._pool, headers)

    def _error_message(self, error: Exception) -> str:
        """Describes an error of the client without its full text, which may quote the file's secrets."""
        reason = (
            str(error).partition(" in ")[0]
            if type(error).__name__ == "ConfigException"
            else type(error).__name__
        )
        return f"cannot use {self._file or 'the token of this pod'}: {reason.rstrip('.')}."


def _is_not_from_kube_config(record: logging.LogRecord) -> bool:
    """Filters out the client's log records, which repeat whatever a failing plug-in printed."""
    return record.filename != "kube_config.py"
