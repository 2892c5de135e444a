"""The secrets in the data folder: the key behind MQTT passwords, and the service's own certificate authority."""

import ipaddress
import os
import secrets
import tempfile
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from filelock import FileLock

from wattsplit_shared.enrolment import SERVER_NAME

KEY_FILE, AUTHORITY_FILE = "mqtt.key", "authority.key"
# A board whose clock is not set yet must still be able to connect.
_VALID_FROM, _VALID_UNTIL = datetime(1970, 1, 1, tzinfo=UTC), datetime(2099, 1, 1, tzinfo=UTC)
_USAGES = ("content_commitment", "key_encipherment", "data_encipherment", "key_agreement", "encipher_only")


def write_private(path: Path, content: bytes) -> None:
    """Whole or not at all, and readable by its owner alone."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=path.name)
    with open(descriptor, "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(descriptor)
    os.replace(temporary, path)


def read_or_make(path: Path, make: Callable[[], bytes]) -> bytes:
    if not path.exists():
        with FileLock(path.with_name("keys.lock")):
            if not path.exists():
                write_private(path, make())
    return path.read_bytes()


def new_secret() -> bytes:
    return secrets.token_hex(32).encode()


def mqtt_key(data_dir: Path) -> bytes:
    return read_or_make(data_dir / KEY_FILE, new_secret)


def authority_pem(data_dir: Path) -> str:
    """The authority's certificate, without its key."""
    return _authority(data_dir)[1].public_bytes(serialization.Encoding.PEM).decode()


def server_pem(data_dir: Path, hosts: Iterable[str] = ()) -> bytes:
    """A new key and certificate, for the name that agents check and for these hosts."""
    authority_key, authority = _authority(data_dir)
    key = ec.generate_private_key(ec.SECP256R1())
    names = [
        _general_name(host) for host in dict.fromkeys([SERVER_NAME, *hosts, "localhost", "127.0.0.1"]) if host.isascii()
    ]
    certificate = (
        _certificate(SERVER_NAME, key, is_authority=False)
        .issuer_name(authority.subject)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()), critical=False)
    )
    return _pem(key, certificate.sign(authority_key, hashes.SHA256()))


def _authority(data_dir: Path) -> tuple[ec.EllipticCurvePrivateKey, x509.Certificate]:
    pem = read_or_make(data_dir / AUTHORITY_FILE, _new_authority)
    key = serialization.load_pem_private_key(pem, None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    return key, x509.load_pem_x509_certificate(pem)


def _new_authority() -> bytes:
    key, name = ec.generate_private_key(ec.SECP256R1()), f"wattsplit authority {secrets.token_hex(4)}"
    return _pem(key, _certificate(name, key, is_authority=True).issuer_name(_name(name)).sign(key, hashes.SHA256()))


def _certificate(name: str, key: ec.EllipticCurvePrivateKey, *, is_authority: bool) -> x509.CertificateBuilder:
    unused = dict.fromkeys((*_USAGES, "decipher_only"), False)
    usage = x509.KeyUsage(digital_signature=True, key_cert_sign=is_authority, crl_sign=is_authority, **unused)
    return (
        x509.CertificateBuilder()
        .subject_name(_name(name))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(_VALID_FROM)
        .not_valid_after(_VALID_UNTIL)
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=0 if is_authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _pem(key: ec.EllipticCurvePrivateKey, certificate: x509.Certificate) -> bytes:
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private + certificate.public_bytes(serialization.Encoding.PEM)
