"""Keeping a URL's password, token or signature out of messages, logs and the store."""

import re

# A secret key may hold slashes. Azure's container@account is an address, and no secret.
_SECRETS = re.compile(r"(?<=://)[^/\s]*:\S*@|(?<=://)(?<!abfs://)(?<!abfss://)(?<!az://)[^/\s]*@|\?[^\s\"]+")


def without_secrets(text: str) -> str:
    return _SECRETS.sub("", text)


def holds_secrets(url: str) -> bool:
    return without_secrets(url) != url


def plain_cause(error: BaseException) -> str:
    """Another library's error, as part of a sentence."""
    cause = without_secrets(str(error)).strip().partition("\n")[0][:200].rstrip(".")
    return cause or type(error).__name__
