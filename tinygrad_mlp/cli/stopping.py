"""Ctrl-C and SIGTERM, put off until a moment at which stopping loses nothing."""

import signal
import threading
from contextlib import ExitStack
from typing import Self


class Stop:
    """Inside `with Stop() as stop:`, a signal raises KeyboardInterrupt until `defer` is called.

    From then on it is only noted, and `check` raises for it.
    """

    def __init__(self) -> None:
        self.status = 0  # the shell's exit status for the signal, once one has come
        self._is_deferred = False
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other gets signals
            for number in (signal.SIGINT, signal.SIGTERM):
                self._undo.callback(signal.signal, number, signal.signal(number, self._note))
        return self

    def __exit__(self, *exception: object) -> None:
        self._undo.close()

    def _note(self, number: int, frame: object) -> None:
        self.status = self.status or 128 + number
        if not self._is_deferred:
            raise KeyboardInterrupt

    def defer(self) -> None:
        """There is now work to lose."""
        self._is_deferred = True

    def check(self, *hook_arguments: object) -> None:
        """Stop here if a signal has come."""
        if self.status:
            raise KeyboardInterrupt
