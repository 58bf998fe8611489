"""The real program in a real pseudo-terminal, for tests and benchmarks."""

import os
import re
import subprocess
import sys
import termios
import time

import pexpect
from pexpect.fdpexpect import fdspawn

_ESCAPES = re.compile(r"\x1b\[[0-9;?<>=$ ]*[a-zA-Z]")
_POSITION = {"\x1b[6n": "\x1b[1;1R"}
_CELL = {"\x1b[16t": "\x1b[6;20;10t"}

# What each kind of terminal answers, by question.
SILENT = {}
PLAIN = {"\x1b[c": "\x1b[?62;22c"} | _POSITION
SIXEL = {"\x1b[c": "\x1b[?62;4;22c"} | _CELL | _POSITION
KITTY = {"a=q,t=d,f=24;AAAA": "\x1b_Gi=31;OK\x1b\\"} | _CELL | PLAIN


def visible(output):
    return _ESCAPES.sub("", output)


class Terminal:
    def __init__(self, *arguments, answers=PLAIN, size=(120, 40)):
        names = os.environ.keys() - {"TMUX", "SSH_CONNECTION", "NO_COLOR", "COLUMNS", "LINES"}
        env = {name: os.environ[name] for name in names} | {
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
        }
        self.output, self._answers, self._answered = "", answers, 0
        self.started = time.perf_counter()
        ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, size[::-1])
        # Not pexpect.spawn, whose fork can deadlock in a process with DuckDB's and Arrow's threads.
        self.process = subprocess.Popen(
            [sys.executable, "-c", "from dr_audit.audit.cli import main; main()", *map(str, arguments)],
            env=env,
            start_new_session=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        )
        os.close(theirs)
        self._line = fdspawn(ours, encoding="utf-8")
        self.send = self._line.send

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._line.close()

    def read(self, seconds):
        """Take in whatever comes within this time, and answer its questions."""
        try:
            self.output += self._line.read_nonblocking(1 << 16, seconds)
        except pexpect.TIMEOUT:
            return
        questions = re.compile("|".join(map(re.escape, self._answers)) or "(?!)")
        for question in questions.finditer(self.output, self._answered):
            self.send(self._answers[question[0]])
            self._answered = question.end()

    def wait_for(self, pattern, keys="", *, raw=False, timeout=60):
        """Type `keys`, and return how many seconds pass until new output matches."""
        start, begun = len(self.output) if keys else 0, time.perf_counter()
        self.send(keys)
        while not re.search(pattern, self.output[start:] if raw else visible(self.output[start:])):
            assert time.perf_counter() - begun < timeout, f"no {pattern!r} in {visible(self.output)[-3000:]}"
            self.read(0.5)
        return time.perf_counter() - begun

    def quit(self):
        """Press q, and return the exit status."""
        self.send("q")
        self._line.expect(pexpect.EOF, timeout=60)
        self.output += self._line.before
        return self.process.wait()
