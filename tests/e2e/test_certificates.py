"""The certificates that clients inside are shown. `inside.connect` verifies each with X509_STRICT."""

import datetime
import ipaddress
import ssl

import pytest
from cryptography import x509

from harness.clock import DAY_S
from harness.hello import client_hello, read_leaf
from harness.inside import Inside
from harness.world import API, OTHER

LONG_NAME = "a" * 50 + "." + "b" * 16 + ".example.test"


def leaf_of(tls):
    return x509.load_der_x509_certificate(tls.getpeercert(binary_form=True))


def extension(certificate, kind):
    return certificate.extensions.get_extension_for_class(kind)


def names_in(leaf):
    return list(extension(leaf, x509.SubjectAlternativeName).value)


def verify(keymoat, inside, leaf_der, *options):
    leaf = keymoat.write("leaf.pem", ssl.DER_cert_to_PEM_cert(leaf_der))
    result = keymoat.outside(["openssl", "verify", "-x509_strict", "-purpose", "sslserver", "-trusted",
                              keymoat.write("ca.pem", inside.ca), *options, leaf])
    assert result.status == 0, result


def test_the_ca_and_its_leaves_pass_strict_checks(keymoat, inside):
    tls = inside.connect()
    ca, leaf = x509.load_pem_x509_certificate(inside.ca.encode()), leaf_of(tls)
    constraints = extension(ca, x509.BasicConstraints)
    assert constraints.critical and constraints.value.ca and extension(ca, x509.KeyUsage).value.key_cert_sign
    assert (extension(leaf, x509.AuthorityKeyIdentifier).value.key_identifier
            == extension(ca, x509.SubjectKeyIdentifier).value.digest)
    assert names_in(leaf) == [x509.DNSName(API)]
    verify(keymoat, inside, tls.getpeercert(binary_form=True), "-verify_hostname", API)


@pytest.mark.parametrize("host, name, sni", [
    (LONG_NAME, x509.DNSName(LONG_NAME), LONG_NAME),
    ("203.0.113.77", x509.IPAddress(ipaddress.ip_address("203.0.113.77")), None),
], ids=["80 characters", "address"])
def test_a_long_name_or_an_address_is_whole_in_the_san(keymoat, world, host, name, sni):
    origin = world.add_origin(host)
    with Inside(keymoat, options=["--allow", host]) as inside:
        client = inside.http1(host)
        leaf = leaf_of(client.socket)
        assert names_in(leaf) == [name] and all(len(part.value) <= 64 for part in leaf.subject)
        assert client.ask().status == 200 and origin.connections[0].sni == sni
        inside.finish().one(kind="request", host=host)


def test_a_thousand_leaves_have_distinct_positive_serials_of_at_most_20_bytes(inside):
    serials = set()
    for number in range(1000):
        with inside.tcp() as sock:
            sock.sendall(client_hello(f"n{number}.{API}"))
            serials.add(read_leaf(sock).serial_number)
    assert len(serials) == 1000 and 0 < min(serials) and max(serials) < 1 << 159
    assert len({each["host"] for each in inside.finish().where(kind="connect")}) == 1000


def test_leaves_are_renewed_for_as_long_as_the_task_runs(keymoat, world, timed):
    timeless = timed.context()  # the test's own clock stands still; openssl is told the time instead
    timeless.check_hostname, timeless.verify_mode = False, ssl.CERT_NONE
    ca = x509.load_pem_x509_certificate(timed.ca.encode())
    leaf = leaf_of(timed.connect())
    assert leaf_of(timed.connect()) == leaf
    while timed.offset_s < 30 * DAY_S:
        ended = leaf.not_valid_after.replace(tzinfo=datetime.timezone.utc).timestamp() + 1
        timed.advance(int(ended - datetime.datetime.now().timestamp()) + 1 - timed.offset_s)
        tls = timeless.wrap_socket(timed.tcp(), server_hostname=API)
        assert leaf_of(tls).serial_number != leaf.serial_number
        leaf = leaf_of(tls)
        assert leaf.not_valid_after <= ca.not_valid_after
        verify(keymoat, timed, tls.getpeercert(binary_form=True), "-attime", str(int(ended)))
    assert timed.http1(port=80).ask().status == 200 and len(world.api.requests) == 1


def test_a_client_may_resume_a_session_but_not_as_another_name(inside, world):
    client = inside.http1()
    assert client.ask().status == 200
    for name, answer in (API, b"HTTP/1.1 200"), (OTHER, b"HTTP/1.1 403"):
        tls = inside.context("http/1.1").wrap_socket(inside.tcp(), server_hostname=name,
                                                     session=client.socket.session)
        tls.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert tls.recv(12) == answer and (tls.session_reused or name != API)
    assert [each["host"] for each in inside.finish().where(kind="request")] == [API, API, OTHER]
    assert (len(world.api.requests), world.other.connections) == (2, [])


@pytest.mark.parametrize("record_bytes", [4096, 700], ids=["one record", "three records"])
def test_a_long_hello_in_pieces_gets_the_leaf_of_its_name(inside, record_bytes):
    name = f"last.{API}"
    data = client_hello(name, record_bytes)
    sock = inside.tcp()
    cuts = [0, 1, 2, 5, 1400, len(data) - 10, len(data)]
    for start, end in zip(cuts, cuts[1:]):
        sock.sendall(data[start:end])
        inside.settle()
    assert names_in(read_leaf(sock)) == [x509.DNSName(name)]
