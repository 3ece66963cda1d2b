"""A JSON webhook and a mail server that write each message to a file, as a line of JSON.

It needs only the standard library, so that it can be run on the test cluster's node: receivers.py ADDRESS FOLDER.

- While FOLDER/down exists, all servers refuse messages.
- The webhook refuses a path that starts with /dead, and redirects /moved. It takes a message for /slow but answers
  after 5 s, and takes one for /hung but does not answer until FOLDER/awake exists.
- The mail server refuses an address that starts with "gone" until FOLDER/back exists. It takes a mail for an address
  that starts with "hung", but does not answer.
- If `make_certificates` has been called on FOLDER, the mail server offers STARTTLS, and a second webhook speaks TLS.
"""

import email
import email.policy
import json
import ssl
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        login = self.headers["Authorization"]
        refused = self.path.startswith("/dead") or (self.server.folder / "down").exists()
        record(self.server.folder / ("refused" if refused else "webhook"), path=self.path, login=login, **body)
        if self.path.startswith("/hung") and not (self.server.folder / "awake").exists():
            self.rfile.read()  # until the sender gives up
            return
        if self.path.startswith("/slow"):
            time.sleep(5)
        self.send_response(503 if refused else 301 if self.path.startswith("/moved") else 200)
        self.send_header("Location", "/")
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


class TlsWebhook(Webhook):
    def handle(self):
        with suppress(ssl.SSLError, ConnectionError), over_tls(self):
            super().handle()


class Mail(StreamRequestHandler):
    def handle(self):
        if (self.server.folder / "down").exists():
            self.wfile.write(b"421 down\r\n")
            return
        self.wfile.write(b"220 ready\r\n")
        with suppress(ssl.SSLError, ConnectionError):  # as when the sender does not trust the certificate
            self.converse(is_tls=False)

    def converse(self, is_tls):
        folder, recipients = self.server.folder, []
        for line in self.rfile:
            command, answer = line.decode().strip().lower(), "250 ok"
            if command.startswith("ehlo") and not is_tls and (folder / "server.crt").exists():
                answer = "250-ok\r\n250 STARTTLS"
            elif command == "starttls":
                self.wfile.write(b"220 go on\r\n")
                with over_tls(self):
                    self.converse(is_tls=True)
                return
            elif command.startswith("mail"):
                recipients = []
            elif command.startswith("rcpt to:<gone") and not (folder / "back").exists():
                answer = "550 no such user"
            elif command.startswith("rcpt"):
                recipients.append(command.removeprefix("rcpt to:").strip("<>"))
            elif command == "data":
                self.wfile.write(b"354 go on\r\n")
                data = b"".join(one.removeprefix(b".") for one in iter(self.rfile.readline, b".\r\n"))
                self.take(data, to=recipients, tls=is_tls)
                if recipients[0].startswith("hung"):
                    continue
            elif command == "quit":
                answer = "221 bye"
            self.wfile.write(f"{answer}\r\n".encode())

    def take(self, data, **envelope):
        mail = email.message_from_bytes(data, policy=email.policy.default)
        body = mail.get_body()
        facts = {"title": mail["Subject"], "message": body.get_content(), "type": body.get_content_type()}
        record(self.server.folder / "mail", **facts, **envelope)


@contextmanager
def over_tls(handler):
    """Makes a request handler read and write through TLS, with the certificate in its server's folder."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(handler.server.folder / "server.crt", handler.server.folder / "server.key")
    plain = handler.rfile, handler.wfile
    with (
        context.wrap_socket(handler.connection.dup(), server_side=True) as connection,
        connection.makefile("rb") as handler.rfile,
        connection.makefile("wb", buffering=0) as handler.wfile,
    ):
        try:
            yield
        finally:
            handler.rfile, handler.wfile = plain


def make_certificates(address, folder):
    """Makes a private CA, and with it the servers' certificate for an IP address. Returns the CA's certificate file."""

    def make(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        words = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.crt", *options]
        subprocess.run(words, cwd=folder, check=True, capture_output=True)

    make("ca", "-addext", "keyUsage=critical,keyCertSign")
    extensions = ["-addext", f"subjectAltName=IP:{address}", "-addext", "basicConstraints=CA:FALSE"]
    make("server", "-CA", "ca.crt", "-CAkey", "ca.key", *extensions)
    for name in ("server.key", "server.crt"):
        (folder / name).chmod(0o644)  # on the cluster's node the servers run as another user
    return folder / "ca.crt"


def record(file, **facts):
    with file.open("a") as lines:
        lines.write(json.dumps({"arrived": time.time(), **facts}) + "\n")


def start(address, folder):
    kinds = (ThreadingHTTPServer, Webhook), (ThreadingTCPServer, Mail), (ThreadingHTTPServer, TlsWebhook)
    servers = [server((address, 0), handler) for server, handler in kinds]
    for server in servers:
        server.folder = folder
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return servers


class Inbox:
    """What a test sees of the servers."""

    def __init__(self, address, folder, webhook_port, mail_port, tls_webhook_port):
        self.address, self.folder = address, folder
        self.webhook_url = f"json://{address}:{webhook_port}"
        self.mail_url = f"mailto://{address}:{mail_port}?from=jobs@example.com&to=ops@example.com"
        self.tls_webhook_url = f"https://{address}:{tls_webhook_port}"
        self.tls_mail_url = self.mail_url.replace("mailto:", "mailtos:")

    def messages(self, kind="webhook"):
        file = self.folder / kind
        return [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []


if __name__ == "__main__":
    print(*(server.server_address[1] for server in start(sys.argv[1], Path(sys.argv[2]))), flush=True)
    sys.stdin.read()  # so it ends with whoever started it
