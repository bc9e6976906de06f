"""The job IDs of `bjobs -w`, against which the long listing is checked."""

from collections import Counter
from typing import Optional

_PAGE = 512
_UNLISTED, _USED_UP, _FULL = 0, 1, 255


class ListedIds:
    """How many rows each ID has, in one byte. The tasks of an array share their ID."""

    def __init__(self) -> None:
        self._pages: dict[int, bytearray] = {}
        self._beyond_byte: Counter[int] = Counter()

    def add(self, job: str) -> None:
        if not _is_number(job):
            return
        number, place = divmod(int(job), _PAGE)
        if number not in self._pages:
            self._pages[number] = bytearray(_PAGE)
        page = self._pages[number]
        if page[place] == _FULL:
            self._beyond_byte[int(job)] += 1
        else:
            page[place] = max(page[place], _USED_UP) + 1

    def take(self, job: str) -> Optional[bool]:
        """Use up one row. Return None if the ID has never had one, and False if it has none left."""
        if not _is_number(job):
            return None
        number, place = divmod(int(job), _PAGE)
        page = self._pages.get(number)
        if page is None or page[place] == _UNLISTED:
            return None
        if page[place] == _USED_UP:
            return False
        if self._beyond_byte.get(int(job)):
            self._beyond_byte[int(job)] -= 1
        else:
            page[place] -= 1
        return True


def _is_number(job: str) -> bool:
    return job.isascii() and job.isdigit() and len(job) <= 10
