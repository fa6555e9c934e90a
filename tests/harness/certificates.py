"""The test CA, and the good and bad certificates that mock origins present."""

import datetime
import ipaddress
import ssl
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

GOOD = "good"
FAULTS = ("wrong-name", "expired", "self-signed")
_PEM = serialization.Encoding.PEM
_SIGNS_CERTIFICATES = x509.KeyUsage(
    key_cert_sign=True, crl_sign=True, digital_signature=False, content_commitment=False,
    key_encipherment=False, data_encipherment=False, key_agreement=False, encipher_only=False,
    decipher_only=False)


def _subject(text):
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _alternative_name(name):
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _draft(subject, key, issuer, issuer_key, days_left):
    now = datetime.datetime.now(datetime.timezone.utc)
    return (x509.CertificateBuilder().subject_name(subject).issuer_name(issuer)
            .public_key(key.public_key()).serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=7))
            .not_valid_after(now + datetime.timedelta(days=days_left))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()),
                           critical=False))


class Authority:
    """A CA whose certificate is the PEM file `path`, in a folder that it makes."""

    def __init__(self, folder):
        self._folder = Path(folder)
        self._folder.mkdir()
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _subject(f"Test CA {self._folder.name}")
        self._leaves = {}
        certificate = (_draft(self._name, self._key, self._name, self._key, days_left=365)
                       .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
                       .add_extension(_SIGNS_CERTIFICATES, critical=True).sign(self._key, hashes.SHA256()))
        self.path = self._folder / "ca.pem"
        self.path.write_bytes(certificate.public_bytes(_PEM))

    def leaf(self, names, kind=GOOD):
        """A PEM file with a key and a certificate for these names or addresses. `kind`: GOOD or a FAULT."""
        assert kind == GOOD or kind in FAULTS, f"no certificate is {kind}"
        wanted = (tuple(names), kind)
        if wanted not in self._leaves:
            path = self._folder / f"leaf-{len(self._leaves)}.pem"
            path.write_bytes(self._issue(["wrong.example.test"] if kind == "wrong-name" else names, kind))
            self._leaves[wanted] = path
        return self._leaves[wanted]

    def client_context(self):
        return ssl.create_default_context(cafile=self.path)

    def _issue(self, names, kind):
        key = ec.generate_private_key(ec.SECP256R1())
        subject = _subject("Mock origin")
        issuer, issuer_key = (subject, key) if kind == "self-signed" else (self._name, self._key)
        certificate = (_draft(subject, key, issuer, issuer_key, days_left=-1 if kind == "expired" else 90)
                       .add_extension(x509.SubjectAlternativeName(map(_alternative_name, names)), False)
                       .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
                       .sign(issuer_key, hashes.SHA256()))
        return certificate.public_bytes(_PEM) + key.private_bytes(
            _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
