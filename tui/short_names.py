"""Names cut to a width by leaving out whole words, and never a word that tells one from another."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import pairwise
from os.path import commonprefix

_WORD = re.compile(r"[^\W_]+")
_LEAST_LETTERS = 2


class ShortNames:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self.fit = lru_cache(4096)(self._fit)

    @cached_property
    def _having(self) -> dict[str, set[str]]:
        """For each word, the names in which it occurs."""
        having = defaultdict(set)
        for name in self._names:
            for word in _WORD.findall(name):
                having[word].add(name)
        return having

    def _fit(self, name: str, width: int) -> str:
        """`robot.left_leg.link3.mass_scale` becomes `left…link3.mass`, and gains words as there is room."""
        if len(name) <= width:
            return name
        words = list(_WORD.finditer(name))
        kept = self._telling(name, [word[0] for word in words])
        if not kept:
            return self._by_letters(name, width)
        # The first word says what kind of thing it is, and the last which one.
        for more in (0, *reversed(range(len(words)))):
            if len(_joined(words, kept | {more}, len(name))) <= width:
                kept |= {more}
        for letters in range(width, _LEAST_LETTERS - 1, -1):
            text = _joined(words, kept, letters)
            for form in (text, text.removeprefix("…"), text.strip("…")):
                if len(form) <= width:
                    return form
        return self._by_letters(name, width)

    def _telling(self, name: str, words: list[str]) -> set[int]:
        """The places of a few words that no other name has together. Empty if there are none."""
        others, kept = self._names - {name}, set()
        for _ in words:
            left = [(len(others & self._having.get(word, set())), word.isdigit()) for word in words]
            place = left.index(min(left))
            kept.add(place)
            others &= self._having.get(words[place], set())
            if not others:
                return kept
        return set()

    def _by_letters(self, name: str, width: int) -> str:
        """Where no words will do: the letters at which it parts from its nearest neighbour."""
        shared = max((len(commonprefix([name, other])) for other in self._names - {name}), default=0)  # noqa: RUF071 (no paths)
        if shared < width - 1:
            return name[: width - 1] + "…"
        rest = name[min(shared, len(name) - width + 1) :]
        return f"…{rest}" if len(rest) < width else f"…{rest[: max(width - 2, 0)]}…"


def _joined(words: list[re.Match[str]], kept: set[int], letters: int) -> str:
    """With `…` for what is left out. A word without digits is cut to so many letters."""
    text = "…" * (min(kept) > 0)
    for place, following in pairwise([*sorted(kept), len(words)]):
        word = words[place]
        shown = word[0][:letters] if word[0].isalpha() else word[0]
        stop = words[following].start() if following < len(words) else None
        text += shown + (
            word.string[word.end() : stop] if following == place + 1 and shown == word[0] else "…"
        )
    return text
