"""One file, on disk or in object storage."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa
from pyarrow import fs


@dataclass(frozen=True)
class File:
    """Two are equal only while the file is unchanged."""

    name: str
    """What a message calls it."""
    path: str
    filesystem: fs.FileSystem = field(compare=False)
    size: int = 0
    modified: int = 0
    partition: tuple[tuple[str, str | None], ...] = ()
    """The columns that its folders give, as `day=2026-01-05` does."""

    @staticmethod
    def on_disk(path: Path) -> "File":
        return File(str(path), str(path.absolute()), fs.LocalFileSystem())

    def __str__(self) -> str:
        return self.name

    def as_now(self) -> "File":
        found = self.filesystem.get_file_info(self.path)
        return replace(self, size=found.size or 0, modified=found.mtime_ns or 0)

    def stream(self) -> pa.NativeFile:
        """Its bytes, unpacked if its name ends as a compressed file's does."""
        return self.filesystem.open_input_stream(self.path)

    def open(self) -> pa.NativeFile:
        """Its bytes as they are, for reading in any order."""
        return self.filesystem.open_input_file(self.path)

    @property
    def is_parquet(self) -> bool:
        with self.open() as file:
            return bool(file.read(4) == b"PAR1")
