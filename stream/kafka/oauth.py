"""OAuth tokens from a function or a file that the user names.

A token is fetched for every new connection. A broker closes a connection whose token has run out and the
client then opens another, so a long-running command always presents a current token.
"""

import asyncio
import inspect
import logging
import pkgutil
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError

from fraudscore.model.errors import UsageError

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 10
TOKEN = re.compile(r"[!-~]+")


class TokenError(KafkaConnectionError):
    """To aiokafka, a failed connection: it tries again, so a provider's outage only pauses the work."""


class Tokens(AbstractTokenProvider):
    """`fetch`, plain or async, returns a token or a tuple that starts with one."""

    def __init__(self, name: str, fetch: Callable[[], Any], extensions: Mapping[str, str]) -> None:
        self._name = name
        self._fetch = fetch
        self._extensions = dict(extensions)
        self._failing = False
        self._fetched = False

    @classmethod
    def from_function(cls, name: str, extensions: Mapping[str, str]) -> Tokens:
        try:
            fetch = pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise UsageError(
                f"can't load --oauth-provider {name}: {error}. Give MODULE:FUNCTION, "
                "with the module installed or on PYTHONPATH"
            ) from None
        if not callable(fetch):
            raise UsageError(f"--oauth-provider {name} is not a function. Give MODULE:FUNCTION")
        return cls(name, fetch, extensions)

    @classmethod
    def from_file(cls, path: Path, extensions: Mapping[str, str]) -> Tokens:
        return cls(str(path), lambda: path.read_text(encoding="utf-8-sig"), extensions)

    def extensions(self) -> dict[str, str]:
        return self._extensions

    async def token(self) -> str:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                answer = await asyncio.to_thread(self._fetch)
                if inspect.isawaitable(answer):
                    answer = await answer
        except Exception as error:
            # The text of a provider's error may quote its credentials.
            raise self._failure(f"it raised {type(error).__name__}") from None
        token = answer[0] if isinstance(answer, tuple) and answer else answer
        if not isinstance(token, str) or not TOKEN.fullmatch(token.strip()):
            raise self._failure("what it gave is not a token")
        self._failing, self._fetched = False, True
        return token.strip()

    def _failure(self, cause: str) -> TokenError:
        message = f"can't get an OAuth token from {self._name}: {cause}"
        # At the start the error reaches the user. Later, aiokafka swallows it.
        if self._fetched and not self._failing:
            log.warning("%s; trying again", message)
        self._failing = True
        return TokenError(message)
