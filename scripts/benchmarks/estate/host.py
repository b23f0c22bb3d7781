"""Git's smart HTTP protocol on loopback, answered by git itself, with each request counted."""

from __future__ import annotations

import gzip
import multiprocessing
import re
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = folder
        self.requests = multiprocessing.Value("q", 0)
        self.packs = multiprocessing.Value("q", 0)
        self.pack_bytes = multiprocessing.Value("q", 0)


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.answer("advertisement", b"", "--advertise-refs")

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.answer("result", gzip.decompress(body) if self.headers["Content-Encoding"] else body)

    def answer(self, kind: str, asked: bytes, *options: str) -> None:
        name = re.match(r"/([\w-]+\.git)/", self.path)
        if not name:
            return self.send_error(404)
        protocol = self.headers.get("Git-Protocol", "")
        command = ["/usr/bin/git", "upload-pack", "--stateless-rpc", *options]
        body = subprocess.run(
            [*command, self.server.folder / name[1]],
            input=asked,
            stdout=subprocess.PIPE,
            env={"GIT_PROTOCOL": protocol},
        ).stdout
        if options and not protocol:
            body = b"001e# service=git-upload-pack\n0000" + body
        is_pack = not options and b"\x01PACK" in body
        with self.server.requests.get_lock():
            self.server.requests.value += 1
            self.server.packs.value += is_pack
            self.server.pack_bytes.value += len(body) * is_pack
        self.send_response(200)
        self.send_header("Content-Type", f"application/x-git-upload-pack-{kind}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


class Host:
    """In a process of its own, so that its share of the cores can be told."""

    def __init__(self, folder: Path) -> None:
        self.server = Server(folder)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        forking = multiprocessing.get_context("fork")
        self.process = forking.Process(target=self.server.serve_forever, daemon=True)
        self.process.start()

    def counts(self) -> dict[str, int]:
        return {
            name: getattr(self.server, name).value for name in ("requests", "packs", "pack_bytes")
        }
