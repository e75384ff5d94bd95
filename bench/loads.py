#!/usr/bin/env python3
"""Loops of one kind of call each. `loads.py NAME FILE` runs one until it is ended, and then prints its rounds a second."""

import mmap
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from pathlib import Path

Round = Callable[[], object]
MAPPED_BYTES = 16 << 20


def cached_read(data: Path) -> Round:
    file = os.open(data, os.O_RDONLY)
    return lambda: os.pread(file, 65536, 0)


def tiny_writes(data: Path) -> Round:
    file = os.open(data.with_name("app.log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    return lambda: os.write(file, b"sixteen bytes..\n")


def remap(file: int, writes: bool) -> Round:
    def once() -> None:
        with mmap.mmap(file, MAPPED_BYTES) as mapping:
            if writes:
                mapping[::4096] = bytes(MAPPED_BYTES // 4096)
            else:
                mapping[::4096]

    return once


def map_read(data: Path) -> Round:
    return remap(os.open(data, os.O_RDWR), writes=False)


def map_write(data: Path) -> Round:
    return remap(os.open(data, os.O_RDWR), writes=True)


def shared_memory(_: Path) -> Round:
    file = os.memfd_create("shared")
    os.ftruncate(file, MAPPED_BYTES)
    return remap(file, writes=True)


def open_close(path: Path) -> Round:
    name = bytes(path)
    return lambda: os.close(os.open(name, os.O_RDONLY))


def stat(path: Path) -> Round:
    name = bytes(path)
    return lambda: os.access(name, os.F_OK) and os.stat(name)


def sendfile(data: Path) -> Round:
    source = os.open(data, os.O_RDONLY)
    sink = os.open("/dev/null", os.O_WRONLY)
    return lambda: os.sendfile(sink, source, 0, 1 << 20)


def sockets(_: Path) -> Round:
    return lambda: socket.socket().close()


def poll_proc(_: Path) -> Round:
    def once() -> None:
        for process in filter(str.isdigit, os.listdir("/proc")):
            try:
                file = os.open(f"/proc/{process}/stat", os.O_RDONLY)
            except OSError:
                continue
            try:
                os.read(file, 4096)
            except ProcessLookupError:
                pass
            os.close(file)

    return once


def loopback(_: Path) -> Round:
    with socket.create_server(("127.0.0.1", 0)) as server:
        client = socket.create_connection(server.getsockname())
        peer = server.accept()[0]
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return lambda: client.send(b"x" * 1000) and peer.recv(65536)


LOADS = [cached_read, tiny_writes, map_read, map_write, shared_memory, open_close, stat, sendfile, sockets]
LOADS += [poll_proc, loopback]


def main() -> None:
    name, path = sys.argv[1:]
    once = next(load for load in LOADS if load.__name__ == name)(Path(path))
    rounds = 0
    start = time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        while True:
            once()
            rounds += 1
    except KeyboardInterrupt:
        print(rounds / (time.monotonic() - start))


if __name__ == "__main__":
    main()
