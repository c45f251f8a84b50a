"""Running the program on a pseudo-terminal."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time

from support import SAKER

PATIENCE_SECONDS = 120


class Terminal:
    """Use it in a `with` block. `screen` is all that the program has written."""

    def __init__(self, *arguments, env=None):
        self.master, self.slave = pty.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.first_modes = self.modes()
        self.process = subprocess.Popen(
            [SAKER, *map(str, arguments)],
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            env=os.environ | {"TERM": "xterm", "EDITRC": os.devnull} | (env or {}),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        self.screen = b""
        self.seen = 0

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    def modes(self):
        return termios.tcgetattr(self.master)

    def type(self, text):
        os.write(self.master, text.encode())

    def _read(self, seconds):
        ready = select.select([self.master], [], [], seconds)[0]
        if ready:
            self.screen += os.read(self.master, 65536)
        return bool(ready)

    def expect(self, pattern):
        """Waits for the next match of a regular expression, and returns it."""
        expression = re.compile(pattern.encode(), re.DOTALL)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (match := expression.search(self.screen, self.seen)):
            assert time.monotonic() < deadline, (pattern, self.screen[-2000:])
            assert self._read(PATIENCE_SECONDS), (pattern, self.screen[-2000:])
        self.seen = match.end()
        return match

    def finish(self):
        """Reads the rest of the output, and returns the exit status."""
        for _ in range(PATIENCE_SECONDS * 50):
            if self.process.poll() is not None:
                break
            self._read(0.02)
        while self._read(0):
            pass
        return self.process.returncode
