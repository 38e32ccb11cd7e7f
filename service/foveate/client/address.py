"""Where a service is, and what gets a client in: a key or a password, and a trusted authority."""

import os
import ssl
from base64 import b64encode
from urllib.parse import unquote_to_bytes, urlsplit

from foveate.errors import SetupError


class Address:
    """Splits a password off the URL, so that `url` is safe to show in any message."""

    def __init__(
        self, url: str, api_key: str | None, tls_ca: str | os.PathLike[str] | None
    ) -> None:
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            _ = parts.port  # which is no number if a / has cut a password short
        except ValueError:
            raise SetupError("The URL is malformed. In a password, write / as %2F.") from None
        login, _, host = parts.netloc.rpartition("@")
        self.url = parts._replace(netloc=host).geturl().rstrip("/")
        self.headers = _authorization(login, api_key)
        self.tls: ssl.SSLContext | bool = _trusting(tls_ca) if tls_ca else True


def _authorization(login: str, api_key: str | None) -> dict[str, str]:
    if login and api_key:
        raise SetupError("Give an API key or a password in the URL: one header carries either.")
    if login:
        user, _, password = login.partition(":")
        token = b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
        return {"Authorization": f"Basic {token}"}
    return {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}


def _trusting(authority: str | os.PathLike[str]) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=authority)
    except ssl.SSLError:
        raise SetupError(f"{authority} holds no certificate in PEM form.") from None
    except OSError as error:
        raise SetupError(f"Can't read {authority}: {error.strerror}") from None
