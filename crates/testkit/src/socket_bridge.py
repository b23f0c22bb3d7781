"""Joins a WebSocket to standard input and output, a frame to a line.

It takes a frame only once the last was read, so a test that stops reading is a slow client.
"""

import json
import sys
import threading

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect


def main(url: str, headers: str) -> None:
    with connect(url, additional_headers=json.loads(headers), proxy=None, ping_interval=None) as ws:

        def send() -> None:
            for line in sys.stdin:
                ws.send(line.rstrip("\n"))

        threading.Thread(target=send, daemon=True).start()
        try:
            while True:
                print(ws.recv(timeout=180), flush=True)
        except ConnectionClosed as closed:
            code = closed.rcvd.code if closed.rcvd else None
            print(json.dumps({"type": "closed", "code": code}), flush=True)


main(*sys.argv[1:])
