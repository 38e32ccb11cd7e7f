"""The service's certificate and its key."""

import os
import re
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from foveate.errors import SetupError
from foveate.settings import Settings

_FIRST_CERTIFICATE = re.compile(f"{ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", re.DOTALL)
# How a certificate names the algorithm of its key, in DER. gRPC's handshake fails with any other.
_GRPC_KEYS = {
    "RSA": "06092a864886f70d010101",
    "P-256": "06072a8648ce3d020106082a8648ce3d030107",
    "P-384": "06072a8648ce3d020106052b81040022",
}


def load(settings: Settings) -> ssl.SSLContext | None:
    """Returns the context for HTTP, or None if TLS is off. gRPC reads the same two files."""
    certificate, key = settings.tls_cert, settings.tls_key
    if not certificate and not key:
        return None
    if not certificate or not key:
        raise SetupError("TLS needs both --tls-cert and --tls-key.")

    def passphrase() -> str:  # without this, OpenSSL would ask for it at the terminal
        raise SetupError(f"The key {key} needs a passphrase. Decrypt it with `openssl pkey`.")

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, passphrase)
    except ssl.SSLError as error:
        cause = error.reason.replace("_", " ").lower() if error.reason else "one is not in PEM form"
    except OSError as error:
        cause = str(error.strerror)
    else:
        if settings.grpc_port is None or _suits_grpc(certificate):
            return context
        cause = f"gRPC takes only these kinds of key: {', '.join(_GRPC_KEYS)}"
    raise SetupError(f"Can't use --tls-cert {certificate} with --tls-key {key}: {cause}.")


@contextmanager
def copied_to_memory(settings: Settings) -> Iterator[list[int]]:
    """Points the settings at copies of both files, and gives the descriptors to hand down.

    A front end that is replaced later then starts even if the files have gone or changed.
    """
    with ExitStack() as stack:
        descriptors = []
        for name in ("tls_cert", "tls_key") if settings.tls_cert else ():
            descriptors.append(descriptor := os.memfd_create(f"foveate-{name}"))
            stack.callback(os.close, descriptor)
            copy = Path(f"/proc/self/fd/{descriptor}")
            copy.write_bytes(getattr(settings, name).read_bytes())
            setattr(settings, name, copy)
        yield descriptors


def _suits_grpc(certificate: Path) -> bool:
    first = _FIRST_CERTIFICATE.search(certificate.read_text("latin-1"))
    der = ssl.PEM_cert_to_DER_cert(first[0]) if first else b""
    return any(bytes.fromhex(algorithm) in der for algorithm in _GRPC_KEYS.values())
