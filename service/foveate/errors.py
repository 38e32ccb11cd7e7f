"""Errors that someone can act on. Any other exception is a bug."""

from collections.abc import Iterable, Mapping
from typing import Any


class SetupError(Exception):
    """A fault that the operator can cure. It is shown as one line, with no traceback."""


class ModelError(SetupError):
    """A model can't be read, built or trusted."""


class DeviceLost(SetupError):
    """A fault has left the GPU unusable for the rest of this process's life."""


class Unavailable(Exception):
    """A fast path is missing, and a slower one will stand in."""


class RequestError(Exception):
    """A refused request. `code` is stable; the message names the cause."""

    status = 400
    code = "bad_request"


class EmptyBody(RequestError):
    code = "empty_body"


class MalformedBody(RequestError):
    code = "malformed_body"


class TruncatedImage(RequestError):
    code = "truncated_image"


class CorruptImage(RequestError):
    code = "corrupt_image"


class WrongTask(RequestError):
    status, code = 422, "wrong_task"


class Unauthorized(RequestError):
    status, code = 401, "unauthorized"


class Forbidden(RequestError):
    status, code = 403, "forbidden"


class UnknownModel(RequestError):
    status, code = 404, "unknown_model"


class StalledUpload(RequestError):
    status, code = 408, "stalled_upload"


class BodyTooLarge(RequestError):
    status, code = 413, "body_too_large"


class ImageTooLarge(RequestError):
    status, code = 413, "image_too_large"


class TooManyFiles(RequestError):
    status, code = 413, "too_many_files"


class TooManyViews(RequestError):
    status, code = 413, "too_many_views"


class ReplyTooLarge(RequestError):
    status, code = 413, "reply_too_large"


class UnsupportedMedia(RequestError):
    status, code = 415, "unsupported_media"


class BadParameter(RequestError):
    status, code = 422, "bad_parameter"


class BoxOutside(BadParameter):
    """Unlike other options, a box may suit one picture and not the next."""

    code = "box_outside"


class NoDefaultModel(RequestError):
    status, code = 422, "no_default_model"


class HeadersTooLarge(RequestError):
    status, code = 431, "headers_too_large"


class ClientLeft(RequestError):
    """Nobody receives this one; nginx's number for it marks the log and the metrics."""

    status, code = 499, "client_left"


class InternalError(RequestError):
    status, code = 500, "internal_error"


class Overloaded(RequestError):
    status, code = 503, "overloaded"


class NotReady(RequestError):
    status, code = 503, "not_ready"


class ModelFailed(RequestError):
    status, code = 503, "model_failed"


class OutOfMemory(RequestError):
    """The server's fault, so the client should keep its file and try again."""

    status, code = 503, "out_of_memory"


class DeadlineExceeded(RequestError):
    status, code = 504, "deadline_exceeded"


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's errors as one line, with none of the values: they may be secret."""
    faults = ((".".join(map(str, fault["loc"])), fault["msg"]) for fault in errors)
    return "; ".join(f"{field}: {message}" if field else message for field, message in faults)


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split()) or type(error).__name__
