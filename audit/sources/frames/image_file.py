"""Saving a picture. Each names dr-audit as its software, so that nobody else's is ever replaced."""

from contextlib import suppress
from pathlib import Path

from PIL import ExifTags, Image

from dr_audit.audit.foundation.outputs import OutputKind

_SOFTWARE = "dr-audit"


def _is_ours(path: Path) -> bool:
    with suppress(Image.DecompressionBombError), Image.open(path) as image:
        return image.getexif().get(ExifTags.Base.Software) == _SOFTWARE
    return False


IMAGE_FILE = OutputKind("a picture that dr-audit wrote", _is_ours, (".png", ".jpg", ".jpeg", ".webp"))


def write_image(path: Path, image: Image.Image) -> None:
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = _SOFTWARE
    with IMAGE_FILE.write(path) as file:
        image.save(file, Image.registered_extensions()[path.suffix.lower()], exif=exif)
