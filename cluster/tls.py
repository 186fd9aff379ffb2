"""TLS between a scheduler and its workers, with keys that are made for one run."""

import os
import ssl
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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
    credentials = Security.temporary()
    descriptor, path = tempfile.mkstemp(".pem", "keys-", folder)
    try:
        with open(descriptor, "w") as file:
            file.write(credentials.tls_worker_cert + credentials.tls_worker_key)
        yield Path(path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(path)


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
