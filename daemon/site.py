"""The folder that holds one door's configuration and state."""

import fcntl
import os
import tomllib
from pathlib import Path
from typing import IO, Any, Self

import tomlkit
from pydantic import ValidationError

from doorward.daemon.config import Config
from doorward.errors import DoorwardError, describe

CONFIG_FILE = "doorward.toml"


def default_path() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "doorward")


class Site:
    def __init__(self, path: Path | None = None) -> None:
        self.path = (path or default_path()).absolute()
        file = self.path / CONFIG_FILE
        if not file.exists():
            raise DoorwardError(f"{self.path} is not a site. Run `doorward init`, or name one with --site.")
        try:
            self.config = _validated(tomllib.loads(file.read_text("utf-8-sig")), str(file))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise DoorwardError(f"{file}: {error}") from None

    @classmethod
    def create(cls, path: Path | None = None, **settings: Any) -> Self:
        path = path or default_path()
        config = _validated(settings, "cannot make the site")
        if (path / CONFIG_FILE).exists():
            raise DoorwardError(f"{path} is already a site. Its settings are in {CONFIG_FILE}.")
        path.mkdir(parents=True, exist_ok=True)
        path.chmod(0o700)  # the local sockets rest on this
        write_durably(path / CONFIG_FILE, tomlkit.dumps(config.model_dump(exclude_none=True)).encode())
        return cls(path)

    @property
    def local_events(self) -> str:
        return self._local(self.config.events, "events.sock")

    @property
    def local_control(self) -> str:
        return self._local(self.config.control, "control.sock")

    def _local(self, configured: str | None, name: str) -> str:
        return configured if configured and configured.startswith("ipc://") else f"ipc://{self.path / name}"

    def try_lock(self, name: str, mode: int = fcntl.LOCK_EX) -> IO[bytes] | None:
        """Held until the file is closed. "store" is for the one process that may write, "service" for the service."""
        file = (self.path / f"{name}.lock").open("ab")
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return None
        return file

    def is_running(self) -> bool:
        probe = self.try_lock("service", fcntl.LOCK_SH)
        if probe:
            probe.close()
        return probe is None


def write_durably(path: Path, data: bytes) -> None:
    """Replace a private file so that a power cut leaves the old content or the new."""
    draft = path.with_name(f".{path.name}.new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _validated(settings: dict[str, Any], where: str) -> Config:
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        raise DoorwardError(f"{where}: {describe(error)}") from None
