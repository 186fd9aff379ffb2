"""TLS between a scheduler and its workers, with keys that are made for one run."""

import os
import ssl
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from distributed import Security

# OpenSSL's flag. To a node whose clock is behind, a certificate that was just made is not valid yet.
_NO_CHECK_TIME = 0x200000


@contextmanager
def new_keys(folder: Path) -> Iterator[Path]:
    """A new key and certificate, in a file that only its owner can read."""
    for stale in folder.glob("*.pem"):  # of a job that was killed
        stale.unlink(missing_ok=True)
    pem = _certificate_and_key()
    descriptor, path = tempfile.mkstemp(".pem", "keys-", folder)
    try:
        with open(descriptor, "wb") as file:
            file.write(pem)
        yield Path(path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(path)


def _certificate_and_key() -> bytes:
    """A self-signed certificate and its key. Dask's own are RSA, which takes a twentieth of a short run to make."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=streamsweep")
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
    builder = builder.not_valid_before(now).not_valid_after(now + timedelta(days=365))
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)
    return certificate + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def security(keys: str) -> Security:
    """Dask's settings for a file of `new_keys`, which every party presents and trusts."""
    roles = [f"tls_{role}_{part}" for role in ("client", "scheduler", "worker") for part in ("key", "cert")]
    return _Security(require_encryption=True, tls_ca_file=keys, **dict.fromkeys(roles, keys))


class _Security(Security):
    """Gives our own connections a `_Socket`, and leaves the process's others as they are."""

    __slots__ = Security.__slots__

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _with_own_sockets(super().get_connection_args(role))

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _with_own_sockets(super().get_listen_args(role))


def _with_own_sockets(args: dict[str, Any]) -> dict[str, Any]:
    args["ssl_context"].sslsocket_class = _Socket
    args["ssl_context"].verify_flags |= _NO_CHECK_TIME
    return args


def _clearing(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **options: Any) -> Any:
        try:
            return method(*args, **options)
        except OSError as error:
            if not isinstance(error, ssl.SSLError):
                with suppress(ssl.SSLError):  # Python empties the queue when this fails
                    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("none such")
            raise

    return call


class _Socket(ssl.SSLSocket):
    """Empties OpenSSL's error queue after a broken pipe, which Python 3.13 and later leave there.

    The thread's next read of any socket would raise it. Dask serves all its connections from one thread, so one
    peer's going would cut off the rest.
    """

    send = _clearing(ssl.SSLSocket.send)
    recv_into = _clearing(ssl.SSLSocket.recv_into)
    do_handshake = _clearing(ssl.SSLSocket.do_handshake)
