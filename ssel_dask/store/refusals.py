"""What an object store's error means: no such object, a refusal, or an outage that may pass.

The clients are optional, so their errors are known by their attributes and names.
"""

from http import HTTPStatus

from ssel_dask.errors import InputError
from ssel_dask.urls import plain_cause

_NO_BUCKET = ("NoSuchBucket", "InvalidBucketName", "ContainerNotFound", "ParamValidationError")
_NO_CREDENTIALS = ("NoCredentialsError", "PartialCredentialsError", "ProfileNotFound")
_PASSING_STATUSES = (
    HTTPStatus.NOT_FOUND,  # Without the store's own code: from a proxy whose server is away.
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
)
_PASSING_CODES = (
    "BadDigest",
    "ConditionalRequestConflict",
    "IncompleteBody",
    "OperationAborted",
    "RequestTimeout",
    "SlowDown",
    "Throttling",
    "ThrottlingException",
    "XAmzContentSHA256Mismatch",
)
_LASTING_STATUSES = (
    HTTPStatus.MOVED_PERMANENTLY,
    HTTPStatus.NOT_IMPLEMENTED,
    HTTPStatus.INSUFFICIENT_STORAGE,
)
_GCSFS_STATUSES = {"Forbidden: ": HTTPStatus.FORBIDDEN, "Bad Request: ": HTTPStatus.BAD_REQUEST}
"""gcsfs raises a plain OSError or ValueError for these, with the store's reason on the second line."""


def is_absence(error: BaseException) -> bool:
    """Whether the store itself said that there is no such object."""
    return isinstance(error, FileNotFoundError) and _answer(error)[1] in (None, "NoSuchKey", "BlobNotFound")


def refusal(error: BaseException, location: str, bucket: str, has_answered: bool) -> Exception | None:
    """The error to report, if asking again cannot help."""
    (status, code), kind = _answer(error), type(error).__name__
    if code in _NO_BUCKET or kind in _NO_BUCKET:
        return InputError(f"The bucket {bucket} does not exist. Check its name, or create it.")
    if isinstance(error, NotImplementedError | IsADirectoryError | NotADirectoryError):
        return not_an_object_store(location)
    if code in _PASSING_CODES or status in _PASSING_STATUSES:
        return None
    cause = _cause(error)
    if "quota" in f"{code} {cause}".lower() or status == HTTPStatus.INSUFFICIENT_STORAGE:
        return OSError(f"{location} is over its quota ({cause}). Free some space there, or raise the quota")
    # Credentials that worked before come from a service, which can have an outage of its own.
    unsigned = kind in _NO_CREDENTIALS and not has_answered
    if (
        isinstance(error, PermissionError)
        or status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
        or unsigned
    ):
        example = ", such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY" * location.startswith("s3")
        return PermissionError(
            f"{location} refuses access ({cause}). "
            f"Set credentials that may list, read, write and delete there{example}"
        )
    if status in _LASTING_STATUSES or status in range(400, 500):
        return OSError(f"{location} rejects a request ({cause})")
    return None


def not_an_object_store(location: str) -> InputError:
    return InputError(
        f"{location} is not in an object store's bucket. Give a folder, or a URL such as s3://bucket/run."
    )


def _answer(error: BaseException) -> tuple[int | None, str | None]:
    """The HTTP status and the store's own code. s3fs and adlfs keep their client's error as the cause."""
    for link in (error, error.__cause__):
        if isinstance(response := getattr(link, "response", None), dict):  # botocore
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
            return status, response.get("Error", {}).get("Code")
        if isinstance(status := getattr(link, "status_code", None), int):  # Azure's client
            return status, getattr(link, "error_code", None)
    if type(error).__name__ == "HttpError":  # gcsfs. In aiohttp's errors, code 400 is an answer cut short.
        return getattr(error, "code", None), None
    for start, status in _GCSFS_STATUSES.items():
        if str(error).startswith(start):
            return status, None
    return None, None


def _cause(error: BaseException) -> str:
    if str(error).startswith(tuple(_GCSFS_STATUSES)):
        return plain_cause(OSError(str(error).partition("\n")[2] or error))
    return plain_cause(error)
