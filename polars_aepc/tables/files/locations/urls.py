"""Files and folders in an object store or on a web server.

Polars has no public way to list a bucket or to give a file's bytes. obstore does both, with the
Rust library that Polars uses, so the two take the same storage options.
"""

import functools
import importlib.util
import io
import os
import re
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, Self
from urllib.parse import unquote, urlsplit

from polars_aepc.tables import TableFileError

Stamp = tuple[object, ...]
"""A file's size and version, of which at least one changes when it is written to."""

_URL = re.compile(r"[a-z][a-z\d]+://", re.IGNORECASE)
_CLIENT_OPTIONS = (
    *("allow_http", "allow_invalid_certificates", "connect_timeout", "timeout", "user_agent"),
    *("proxy_url", "proxy_ca_certificate", "proxy_excludes"),
)
_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SKIP_SIGNATURE")


def is_url(path: object) -> bool:
    """Whether a path starts with a scheme, such as `s3://`."""
    return isinstance(path, str) and bool(_URL.match(path))


@dataclass(frozen=True)
class Url:
    """A remote file or folder, with those methods of `Path` that finding files needs.

    Attributes:
        origin: The scheme, and the bucket or host.
        key: The path below that, with no slash at either end.
        query: A web address's `?…`. It may hold a secret, so messages leave it out.
        listed: What the listing of its folder said: a file's stamp, or `"folder"`.
    """

    origin: str
    key: str
    query: str = field(default="", repr=False)
    storage_options: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    listed: Stamp | str | None = field(default=None, compare=False)

    @classmethod
    def parse(cls, url: str, storage_options: Mapping[str, Any] | None) -> Self:
        """Split a URL. In a bucket's key, `?` is a wildcard and does not start a query."""
        scheme, rest = url.split("://", 1)
        rest, mark, query = rest.partition("?") if scheme.startswith("http") else (rest, "", "")
        host, _, key = rest.partition("/")
        return cls(f"{scheme}://{host}", key.strip("/"), mark + query, storage_options or {})

    def __str__(self) -> str:
        return f"{re.sub(r'//[^/]*:[^/]*@', '//', self.origin)}/{self.key}"

    def __truediv__(self, name: str) -> Self:
        return replace(self, key=f"{self.key}/{name}".lstrip("/"), listed=None)

    @property
    def is_web(self) -> bool:
        """Whether it is on a web server, which has no folders to list."""
        return self.origin.startswith("http")

    @property
    def parts(self) -> tuple[str, ...]:
        """The host, and each name on the way down from it."""
        names = self.key.split("/") if self.key else []
        return urlsplit(self.origin).hostname or "", *map(unquote if self.is_web else str, names)

    @property
    def name(self) -> str:
        """The last of the parts."""
        return self.parts[-1]

    @property
    def parent(self) -> Self:
        """The folder that holds it. A bucket is its own parent."""
        return replace(self, key=self.key.rpartition("/")[0], listed=None)

    def exists(self) -> bool:
        """Whether there is such a file or folder."""
        with suppress(FileNotFoundError):
            return self.is_dir() or bool(self.listed or self.stamp())
        return False

    def is_dir(self) -> bool:
        """Whether anything lies below it."""
        if self.listed or self.is_web:
            return self.listed == "folder"
        # A user may be allowed to read a file and not to list what is around it.
        with suppress(PermissionError), self._store() as store:
            return any(store.list(self.key or None, chunk_size=1))
        return False

    def iterdir(self) -> list[Self]:
        """The files and folders in it."""
        with self._store() as store:
            found = store.list_with_delimiter(self.key or None)
        # Some tools mark a folder with an empty object of its name.
        files = {own["path"]: _stamp(own) for own in found["objects"] if own["path"] != self.key}
        entries = files | dict.fromkeys(found["common_prefixes"], "folder")
        return [replace(self, key=key, listed=listed) for key, listed in entries.items()]

    def stamp(self) -> Stamp:
        """Its size and version now."""
        with self._store() as store:
            # An address that is signed for GET does not answer to HEAD.
            return _stamp(store.get("").meta if self.is_web else store.head(self.key))

    def open(self, mode: str = "rb") -> IO[bytes]:
        """An object's bytes, which are fetched as they are read."""
        return io.BufferedReader(_Ranges(self))

    def read(self, start: int, length: int) -> bytes:
        """Some of an object's bytes."""
        with self._store() as store:
            return bytes(store.get_range(self.key, start=start, length=length))

    def download(self) -> Path:
        """A new copy on disk, which lasts until this process ends."""
        path = Path(_downloads().name, uuid.uuid4().hex + "".join(Path(self.name).suffixes[-2:]))
        with self._store() as store, path.open("wb") as file:
            file.writelines(store.get("" if self.is_web else self.key))
        return path

    @contextmanager
    def _store(self) -> Iterator[Any]:
        from obstore.exceptions import BaseError, PermissionDeniedError

        root = f"{self.origin}/{self.key}{self.query}" if self.is_web else self.origin
        try:
            yield _connect(root, tuple(self.storage_options.items()))
        except FileNotFoundError:
            raise FileNotFoundError(f"{self} does not exist.") from None
        except (BaseError, OSError, ValueError) as error:
            cause = re.sub(r"(?<=//)[^/\s]*@|\?\S+", "", str(error).splitlines()[0])
            kind = PermissionError if isinstance(error, PermissionDeniedError) else TableFileError
            raise kind(f"{self} cannot be read: {cause}") from None


class _Ranges(io.RawIOBase):
    """An object as a file that PyArrow can seek in."""

    def __init__(self, url: Url) -> None:
        size = (url.listed or url.stamp())[0]
        assert isinstance(size, int)
        self._url, self._size, self._position = url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        length = max(min(len(buffer), self._size - self._position), 0)
        if length:
            buffer[:length] = self._url.read(self._position, length)
        self._position += length
        return length


@functools.lru_cache(maxsize=16)
def _connect(root: str, storage_options: tuple[tuple[str, Any], ...]) -> Any:
    """A store with the defaults of Polars: plain HTTP is allowed, and there are two retries."""
    from obstore.store import from_url

    options = {key.lower().removeprefix("aws_"): value for key, value in storage_options}
    client = {"allow_http": True, "timeout": "1 day"}
    client |= {key: options.pop(key) for key in _CLIENT_OPTIONS if key in options}
    retries = {"max_retries": int(options.pop("max_retries", 2))}
    has_keys = {"access_key_id", "skip_signature"} & set(options) or any(map(os.getenv, _KEYS))
    if root.startswith("s3") and not has_keys and importlib.util.find_spec("boto3"):
        # As in Polars, boto3 finds the credentials of a profile or a single sign-on.
        import boto3
        from obstore.auth.boto3 import Boto3CredentialProvider

        session = boto3.Session(profile_name=options.pop("profile", None))
        options["credential_provider"] = Boto3CredentialProvider(session)
    options |= {"client_options": client, "retry_config": retries}
    return from_url(root, **options)


@functools.cache
def _downloads() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="aepc-")


def _stamp(meta: Mapping[str, Any]) -> Stamp:
    return meta["size"], meta["e_tag"] or str(meta["last_modified"])
