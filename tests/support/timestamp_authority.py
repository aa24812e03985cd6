"""An RFC 3161 time-stamp authority on loopback. `openssl ts` writes its replies."""

import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler

from support.loopback_server import Loopback
from support.world import needs

_CONFIG = """
[tsa]
default_tsa = ours
[ours]
serial = serial
signer_cert = tsa.pem
signer_key = tsa.key
certs = authority.pem
signer_digest = sha256
default_policy = 1.2.3.4
digests = {digests}
ess_cert_id_alg = sha256
"""
_NEW_CERTIFICATE = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"


def openssl(folder, arguments, input=None):
    return subprocess.run(["openssl", *arguments.split()], cwd=folder, input=input, capture_output=True, check=True)


def make_certificates(folder):
    """Make a root, `authority.pem`, and the certificate that stamps. A reply carries both."""
    needs(shutil.which("openssl"), "openssl")
    openssl(folder, f"{_NEW_CERTIFICATE} -subj /CN=root -keyout root.key -out authority.pem")
    use = "-addext extendedKeyUsage=critical,timeStamping -addext basicConstraints=CA:FALSE"
    openssl(
        folder, f"{_NEW_CERTIFICATE} -subj /CN=tsa -keyout tsa.key -out tsa.pem -CA authority.pem -CAkey root.key {use}"
    )
    return folder


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        authority = self.server.owner
        authority.queries.append(query := self.rfile.read(int(self.headers["Content-Length"])))
        authority.awake.wait()
        reply = authority.answer(query)
        self.send_response(authority.status if self.headers["Content-Type"] == "application/timestamp-query" else 415)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


class Authority(Loopback):
    def __init__(self, certificates):
        super().__init__(_Handler)
        self.folder, self.queries, self.status, self.answer = certificates, [], 200, self.stamp
        self.awake = threading.Event()
        self.awake.set()

    def stamp(self, query, digests="sha256"):
        (self.folder / "tsa.cnf").write_text(_CONFIG.format(digests=digests))
        return openssl(self.folder, "ts -reply -config tsa.cnf -queryfile /dev/stdin", query).stdout

    def __exit__(self, *_):
        self.awake.set()
        super().__exit__()
