"""The mock cluster has neither TLS nor SASL. This stands before it, adds both, and records what is asked."""

import contextlib
import ipaddress
import socket
import socketserver
import ssl
import struct
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

FETCH, LIST_OFFSETS, METADATA, FIND_COORDINATOR = 1, 2, 3, 10
HANDSHAKE, VERSIONS, AUTHENTICATE = 17, 18, 36


def certificate(path):
    """One file with a key and its self-signed certificate, for 127.0.0.1."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={path.stem}")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    signed, pem = builder.add_extension(address, critical=False).sign(key, hashes.SHA256()), serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + secret)
    return str(path)


class Gate(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, broker, pem=None, login=None, clients=None):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.broker, self.login, self.asked, self.tls = broker, login, set(), None
        self.address = f"127.0.0.1:{self.server_address[1]}"
        # Called before each fetch. What it raises ends the connection.
        self.on_fetch = lambda: None
        if pem:
            self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=clients)
            self.tls.load_cert_chain(pem)
            self.tls.verify_mode = ssl.CERT_REQUIRED if clients else ssl.CERT_NONE


def _frame(stream):
    return stream.read(int.from_bytes(stream.read(4)))


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        gate = self.server
        self.is_in = not gate.login
        with (
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", gate.broker.port)) as self.mock,
            gate.tls.wrap_socket(self.request, server_side=True) if gate.tls else self.request as client,
            client.makefile("rb") as requests,
            self.mock.makefile("rb") as self.answers,
        ):
            while request := _frame(requests):
                answer = self.answer(request)
                client.sendall(len(answer).to_bytes(4) + answer)

    def answer(self, request):
        gate, (kind, version) = self.server, struct.unpack(">hh", request[:4])
        gate.asked.add(kind)
        if kind == HANDSHAKE:
            return request[4:8] + struct.pack(">hih5s", 0, 1, 5, b"PLAIN")
        if kind == AUTHENTICATE:
            self.is_in = request.endswith(gate.login)
            words = b"" if self.is_in else b"Invalid username or password"
            return request[4:8] + struct.pack(f">hh{len(words)}si", 0 if self.is_in else 58, len(words), words, 0)
        if kind != VERSIONS and not self.is_in:
            raise ConnectionError
        if kind == FETCH:
            gate.on_fetch()
        # It refuses a newer form of VERSIONS, and the client then asks in the first.
        self.mock.sendall(len(request).to_bytes(4) + request)
        answer = _frame(self.answers)
        if (kind, version) == (VERSIONS, 0):
            more = struct.pack(">i6h", int.from_bytes(answer[6:10]) + 2, HANDSHAKE, 0, 1, AUTHENTICATE, 0, 0)
            return answer[:6] + more + answer[10:]
        theirs, ours = (b"127.0.0.1" + port.to_bytes(4) for port in (gate.broker.port, gate.server_address[1]))
        return answer.replace(theirs, ours)
