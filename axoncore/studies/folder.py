"""A study's files: its report, its table, and the journal from which it resumes."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from axoncore.console import spreadsheet_text
from axoncore.model.errors import SettingsError
from axoncore.model.model_file import write_atomically

# How each file begins. One that begins otherwise is somebody else's.
_REPORT_MARK = '<!DOCTYPE html>\n<meta charset="utf-8"><meta name="generator" content="axoncore">\n'
_TABLE_MARK = "study,data,"
_JOURNAL_MARK = '"The finished runs of an axoncore study"\n'


class Folder:
    """Refuses at once a folder in which the study's files would replace others."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name = path, name
        self.report, self.table = path / f"{name}.html", path / f"{name}.csv"
        self._journal = path / f"{name}.jsonl"
        if path.exists() and not path.is_dir():
            raise SettingsError(f"'{path}' is a file; name a folder for the study's files.")
        marks = {self.report: _REPORT_MARK, self.table: _TABLE_MARK, self._journal: _JOURNAL_MARK}
        for file, mark in marks.items():
            if file.exists() and not (file.is_file() and _begins(file, mark)):
                raise SettingsError(
                    f"'{file}' is not from a study, and this one would replace it; move it, or "
                    "name another folder."
                )

    def recall[T](self, kind: type[T]) -> dict[str, T]:
        """What was recorded, but for a line that an interruption cut short."""
        self._path.mkdir(parents=True, exist_ok=True)
        if not self._journal.exists():
            _replace(self._journal, _JOURNAL_MARK)
        records: dict[str, T] = {}
        for line in self._journal.read_bytes().splitlines():
            with suppress(ValueError, msgspec.MsgspecError):
                records |= msgspec.json.decode(line, type=dict[str, kind])  # type: ignore[valid-type]
        return records

    def record(self, records: Mapping[str, Any]) -> None:
        with self._journal.open("ab") as file:
            file.write(b"\n" + msgspec.json.encode(records))

    def write_table(self, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerow(["study", *header])
        for row in rows:
            writer.writerow(
                [self._name, *(spreadsheet_text(c) if isinstance(c, str) else c for c in row)]
            )
        _replace(self.table, text.getvalue())

    def write_report(self, html: str) -> None:
        _replace(self.report, _REPORT_MARK + html)


def _begins(path: Path, mark: str) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(len(mark)) == mark


def _replace(path: Path, text: str) -> None:
    write_atomically(path, text.encode(errors="replace"))
