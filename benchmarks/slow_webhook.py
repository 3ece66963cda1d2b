"""An admission webhook on the test cluster's node that allows each write to a ShellJob, after 40 ms."""

import base64
import subprocess
from contextlib import contextmanager

from tests.cluster.harness import api, command
from tests.support import ROOT

ADDRESS = "10.96.0.1"  # the API server's, which is the node's own
CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
SERVER = """
import http.server, json, ssl, sys, threading, time
class Allow(http.server.BaseHTTPRequestHandler):
    protocol_version, wbufsize, log_message = "HTTP/1.1", -1, lambda *_: None
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        review["response"] = {"uid": review.pop("request")["uid"], "allowed": True}
        answer = json.dumps(review)
        time.sleep(0.04)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer.encode())
server, tls = http.server.ThreadingHTTPServer((sys.argv[1], 0), Allow), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(sys.argv[2], sys.argv[3])
server.socket = tls.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
"""


@contextmanager
def slow_webhook(ns):
    certificate, key = ns.shared / "webhook.crt", ns.shared / "webhook.key"
    subject = ["-subj", "/CN=webhook", "-addext", f"subjectAltName=IP:{ADDRESS}"]
    command("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, "-out", certificate, "-keyout", key)
    key.chmod(0o644)  # the node runs as another user
    words = [ROOT / "hack/cluster", "node", "python3", "-c", SERVER, ADDRESS, certificate, key]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        url, authority = f"https://{ADDRESS}:{int(server.stdout.readline())}", certificate.read_bytes()
        rule = {"apiGroups": ["shelljob.dev"], "apiVersions": ["*"], "operations": ["UPDATE"]}
        webhook = {
            "name": "slow.test.shelljob.dev",
            "clientConfig": {"url": url, "caBundle": base64.b64encode(authority).decode()},
            "rules": [rule | {"resources": ["shelljobs"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        api("POST", CONFIGURATIONS, {"metadata": {"name": ns.name}, "webhooks": [webhook]})
        try:
            yield
        finally:
            api("DELETE", f"{CONFIGURATIONS}/{ns.name}")
