"""A PostgreSQL of our own in a temporary folder, on loopback, for tests and benchmarks."""

import glob
import itertools
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil


class Cluster:
    """Keywords are PostgreSQL's settings."""

    def __init__(self, **settings: str) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="penchant-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.password, self._numbers = secrets.token_hex(), itertools.count()
        (self._folder / "password").write_text(self.password)
        place = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": ""}
        self._flags = [f"--{name}={value}" for name, value in (place | settings).items()]
        flags = ("-U", "shop", "--pwfile=password", "--auth=md5", "--no-sync", "--locale=C")
        if self._run("initdb", *flags, "-E", "UTF8").wait():
            raise RuntimeError((self._folder / "output").read_text())
        self.start()

    def url(self, database: str) -> str:
        return f"postgresql://shop:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        import psycopg

        name = f"shop{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self) -> None:
        import psycopg

        self._process = self._run("postgres", *self._flags)
        while self._process.poll() is None:
            with suppress(psycopg.OperationalError):
                return psycopg.connect(self.url("postgres")).close()
            time.sleep(0.05)
        raise RuntimeError((self._folder / "output").read_text())

    def signal(self, number: int) -> list[psutil.Process]:
        """Send a signal to each of its processes."""
        first = psutil.Process(self._process.pid)
        first.suspend()  # so that it starts no more
        processes = [*first.children(), first]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return processes

    def kill(self) -> None:
        *children, _ = self.signal(signal.SIGKILL)
        self._process.wait()
        for child in children:  # a new start is refused while any still has the shared memory
            with suppress(psutil.NoSuchProcess):
                while child.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.01)

    def remove(self) -> None:
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()
        shutil.rmtree(self._folder)

    def _run(self, program: str, *arguments: str) -> subprocess.Popen:
        folders = [*sorted(glob.glob("/usr/lib/postgresql/*/bin"))[-1:], os.environ["PATH"]]
        if not (found := shutil.which(program, path=os.pathsep.join(folders))):
            raise RuntimeError(f"{program} is not on the PATH. Install PostgreSQL's server.")
        with open(self._folder / "output", "ab") as output:
            return subprocess.Popen(
                [found, "-D", "data", *arguments],
                cwd=self._folder,
                user=self._user,
                stdout=output,
                stderr=output,
            )
