"""Relays connections to the sshd of with-sshd, and disturbs them as the files in its folder say."""

import select
import socket
import sys
from pathlib import Path


class Relay:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.server = socket.create_server(("127.0.0.1", 0))
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.sshd_port: int = free.getsockname()[1]
        self.peers: dict[socket.socket, socket.socket] = {}
        # These stay open, and are never read again.
        self.black_holes: list[socket.socket] = []
        (folder / "ports").write_text(f"{self.sshd_port} {self.server.getsockname()[1]}\n")

    def is_told(self, order: str) -> bool:
        return (self.folder / order).exists()

    def close(self, one: socket.socket) -> None:
        other = self.peers.pop(one)
        del self.peers[other]
        one.close()
        other.close()

    def drop_all(self) -> None:
        if self.is_told("frozen"):
            self.black_holes += self.peers
            self.peers.clear()
        while self.peers:
            self.close(next(iter(self.peers)))
        (self.folder / "drop").unlink()

    def accept(self) -> None:
        client = self.server.accept()[0]
        if self.is_told("frozen"):
            self.black_holes.append(client)
            return
        sshd = socket.socket()
        if self.is_told("down") or sshd.connect_ex(("127.0.0.1", self.sshd_port)):
            client.close()
            sshd.close()
            return
        for one, other in (client, sshd), (sshd, client):
            one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.peers[one] = other

    def copy(self, one: socket.socket) -> None:
        try:
            data = one.recv(1 << 18)
            self.peers[one].sendall(data)
        except OSError:
            data = b""
        if not data:
            self.close(one)

    def run(self) -> None:
        while True:
            if self.is_told("drop"):
                self.drop_all()
            for ready in select.select([self.server, *self.peers], [], [], 0.05)[0]:
                if ready is self.server:
                    self.accept()
                elif ready in self.peers:
                    self.copy(ready)


Relay(Path(sys.argv[1])).run()
