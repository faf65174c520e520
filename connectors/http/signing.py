"""AWS Signature Version 4, which Amazon's managed stores ask of every request."""

import hashlib
import threading
from typing import Any

import requests

from connectors.errors import InputError, SourceError
from connectors.http.settings import SigV4Settings


class Signer:
    def __init__(self, settings: SigV4Settings, service: str) -> None:
        try:
            from botocore.session import Session
        except ImportError:
            raise InputError(
                "Amazon's stores need signed requests. Install the extra: pip install 'rca-agent[aws]'."
            ) from None
        self._service, self._region = settings.service or service, settings.region
        self._lock = threading.Lock()
        self._aws: Any = Session(profile=settings.profile)
        if settings.access_key and settings.secret_key:
            self._aws.set_credentials(settings.access_key, settings.secret_key.get_secret_value())

    def sign(self, request: requests.PreparedRequest) -> None:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        kind = {name: value for name, value in request.headers.items() if name.lower() == "content-type"}
        signed = AWSRequest(request.method, request.url, kind, request.body)
        if self._service == "aoss":  # it alone wants the body's hash as a header
            signed.headers["X-Amz-Content-SHA256"] = hashlib.sha256(signed.body or b"").hexdigest()
        SigV4Auth(self._credentials(), self._service, self._region).add_auth(signed)
        request.headers.update(signed.headers.items())

    def _credentials(self) -> Any:
        """Returns current credentials. botocore renews those of a role when they expire."""
        from botocore.exceptions import BotoCoreError, ClientError

        advice = "Give the process a role, or set profile or keys under sigv4."
        try:
            with self._lock:
                credentials = self._aws.get_credentials()
            if credentials is None:
                raise SourceError(f"found no AWS credentials. {advice}")
            return credentials.get_frozen_credentials()
        except (BotoCoreError, ClientError) as error:
            # Its text may quote a line of the credentials file, or what a credential process printed.
            raise SourceError(f"cannot get AWS credentials: {type(error).__name__}. {advice}") from None
