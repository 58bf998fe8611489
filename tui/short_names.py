"""Names cut to a width by leaving out whole words, and never the word that tells one from another."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations
from os.path import commonprefix

_WORD = re.compile(r"[^\W_]+")
_MOST_WORDS = 10


class ShortNames:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(dict.fromkeys(names))
        self._forms: Counter[str] | None = None
        self.fit = lru_cache(4096)(self._fit)

    def _fit(self, name: str, width: int) -> str:
        """`object_poses.011_banana.x` becomes `object…banana.x`, or `…banana.x` if no other name ends so."""
        if len(name) <= width:
            return name
        if self._forms is None:
            self._forms = Counter(form for each in self._names for form in _forms(each))
        own = int(name in self._names)
        fitting = [form for form in _forms(name) if len(form) <= width and self._forms[form] <= own]
        if fitting:
            # The first word says what kind of thing it is, and the last which one.
            return max(
                fitting, key=lambda form: (form[0] != "…", form[-1] != "…", len(form), form[::-1].find("…"))
            )
        # No whole word will do, so this shows the letters at which it parts from its nearest neighbour.
        shared = max((len(commonprefix([name, other])) for other in self._names if other != name), default=0)  # noqa: RUF071 (no paths)
        if shared < width - 1:
            return name[: width - 1] + "…"
        rest = name[min(shared, len(name) - width + 1) :]
        return f"…{rest}" if len(rest) < width else f"…{rest[: max(width - 2, 0)]}…"


def _forms(name: str) -> list[str]:
    """With one run of words left out, or with only one run left in."""
    words = [match.span() for match in _WORD.finditer(name)]
    words = words[: _MOST_WORDS // 2] + words[_MOST_WORDS // 2 :][-_MOST_WORDS // 2 :]
    forms = [f"{name[:end]}…" for _, end in words[:-1]] + [f"…{name[start:]}" for start, _ in words[1:]]
    forms += [
        f"{name[: words[a][1]]}…{name[words[b][0] :]}"
        for a, b in combinations(range(len(words)), 2)
        if b > a + 1
    ]
    forms += [f"…{name[words[a][0] : words[b - 1][1]]}…" for a, b in combinations(range(1, len(words)), 2)]
    return list(dict.fromkeys(forms))
