"""Write the generated parts of the manual. `python3 dev.py docs` runs this."""

import shutil
from pathlib import Path

from pages import generated

REFERENCE = Path(__file__).resolve().parents[1] / "docs" / "reference"

if __name__ == "__main__":
    files = generated()
    shutil.rmtree(REFERENCE / "schemas", ignore_errors=True)  # a renamed document leaves no file behind
    (REFERENCE / "schemas").mkdir()
    for name, text in files.items():
        (REFERENCE / name).write_text(text, encoding="utf-8", newline="\n")
