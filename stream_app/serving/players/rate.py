"""A rate limit."""

import math

BURST_SECONDS = 1.0  # of unused allowance that may be saved up


class TokenBucket:
    """A request is let in while a token is left, and pays once its cost is known. A debt delays the next."""

    def __init__(self, rate: float) -> None:
        self._rate, self._size = rate, max(1.0, rate * BURST_SECONDS)
        self._tokens, self._time = self._size, -math.inf

    def take(self, now: float) -> float:
        """Takes one token and returns 0, or returns the seconds until there is one."""
        self._tokens = min(self._size, self._tokens + (now - self._time) * self._rate)
        self._time = now
        if self._tokens < 1:
            return (1 - self._tokens) / self._rate
        self._tokens -= 1
        return 0.0

    def charge(self, tokens: float) -> None:
        self._tokens -= tokens
