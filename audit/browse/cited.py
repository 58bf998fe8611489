"""The frames that a finding cites, as pictures."""

from dataclasses import dataclass

from PIL import Image

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.findings import CitedFrame, Finding
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.frames import FrameSource, episode_footage
from dr_audit.audit.sources.frames.footage import camera_of

_LARGEST = (384, 384)


@dataclass(frozen=True)
class CitedPicture:
    camera: str
    place: str
    image: Image.Image | None
    why_none: str = ""


def cited_pictures(dataset: Dataset, finding: Finding) -> list[CitedPicture]:
    with FrameSource(dataset) as source:
        return [_picture(source, cited) for cited in finding.frames]


def _picture(source: FrameSource, cited: CitedFrame) -> CitedPicture:
    names = camera_of(source.dataset, cited.camera).name, f"episode {cited.episode}, frame {cited.frame}"
    if cited.episode not in source.dataset.episodes:
        return CitedPicture(*names, None, f"there is no episode {cited.episode}")
    try:
        picture = source.picture(episode_footage(source.dataset, cited.episode), cited.camera, cited.frame)
    except UnreadableError as error:
        return CitedPicture(*names, None, str(error))
    image = Image.fromarray(picture.rgb)
    image.thumbnail(_LARGEST)
    return CitedPicture(*names, image)
