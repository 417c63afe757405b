"""Waiting out storage errors. An error is taken to be passing, unless it is of a kind that cannot pass."""

import errno
import logging
import random
import re
import time
from collections.abc import Callable
from typing import TypeVar

import pyarrow as pa

T = TypeVar("T")

PATIENCE_SECONDS = 60.0
_FIRST_WAIT, _LONGEST_WAIT, _SILENT_SECONDS = 0.1, 5, 10
_LASTING_NAMES = "EACCES EPERM EROFS ENOSPC EDQUOT EFBIG ENOENT EEXIST ENOTDIR EISDIR ELOOP ENAMETOOLONG EINVAL"
_LASTING_CODES = {getattr(errno, name) for name in _LASTING_NAMES.split()}
# pyarrow gives these no number. S3's status 301 is a wrong region, and 507 a full server.
_LASTING_WORDS = re.compile(
    r"AWS Error (ACCESS_DENIED|INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH|NO_SUCH_BUCKET)"
    r"|HTTP status (301|40[0135]|507)|(is|not) a directory"
)


def patiently(call: Callable[[], T], address: str) -> T:
    """What `call` returns, once it stops failing. It must be safe to repeat. `address` names its folder."""
    began, wait, has_told = time.monotonic(), _FIRST_WAIT, False
    while True:
        try:
            return call()
        except (OSError, pa.ArrowException) as error:
            if not _may_pass(error):
                raise
            if (waited := time.monotonic() - began) >= PATIENCE_SECONDS:
                raise OSError(
                    f"{address} kept failing for {PATIENCE_SECONDS:g} s ({error}). "
                    "What is stored is kept: run the same command when it is back"
                ) from error
            if waited > _SILENT_SECONDS and not has_told:
                has_told = True
                logging.getLogger(__name__).warning("%s is failing (%s). Trying again.", address, error)
        # At random, so that many workers do not all come back at once.
        time.sleep(wait * random.SystemRandom().uniform(0.5, 1))
        wait = min(2 * wait, _LONGEST_WAIT)


def _may_pass(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno not in _LASTING_CODES and not _LASTING_WORDS.search(str(error))
    # What pyarrow makes of GCS's "too many requests", and of an error that it does not know.
    return type(error) in (pa.ArrowCapacityError, pa.ArrowException)
