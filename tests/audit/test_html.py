import base64
import io
from html.parser import HTMLParser

from PIL import Image

from support import DATA, FIXTURES, WORLD, WRIST, cut, run, run_json, video
from support.synthetic import kept, trajectories, write_dataset, write_provenance
from support.tabletop import tabletop

HEAVY = FIXTURES / "heavy_banana"


class Page(HTMLParser):
    def __init__(self, root, *flags):
        super().__init__()
        self.tags, self.text = [], ""
        self.result = run("check", root, *flags, "--format", "html")
        self.feed(self.result.stdout)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]

    def is_inert(self):
        links = [
            value
            for _, attributes in self.tags
            for name, value in attributes.items()
            if name in ("src", "href")
        ]
        handlers = [name for _, attributes in self.tags for name in attributes if name.startswith("on")]
        fetches = any(word in self.text for word in ("url(", "@import"))
        return all(link.startswith("data:") for link in links) and not (
            handlers or fetches or self.all("script")
        )


def test_the_page_holds_the_whole_audit_and_fetches_nothing():
    page, report = Page(HEAVY, "--eval", "3:8"), run_json("check", HEAVY, "--eval", "3:8")
    assert page.result.exit_code == report["exit_status"] == 1
    assert all(finding["message"] in page.text for finding in report["findings"])
    for expected in ("FAIL", "mass_ratios.011_banana is above 2.19", "train + eval", "It does not show"):
        assert expected in page.text
    assert run_json("show", HEAVY)["fingerprint"] in page.text
    assert len(page.all("svg")) == 5
    pictures = [Image.open(io.BytesIO(base64.b64decode(img["src"].split(",")[1]))) for img in page.all("img")]
    assert len({picture.tobytes() for picture in pictures}) == 4
    assert page.is_inert() and page.result.stdout.isascii()


def test_a_datasets_text_stays_text(tmp_path):
    name = '"><script>é</script><img src=x onerror=y>'
    fingerprints = write_dataset(root := tmp_path / "<b>&", trajectories(15))
    good = [kept(index, fingerprints) | {"draws": {name: "a", "x": index}} for index in range(15)]
    write_provenance(
        root, good + [{"outcome": "failure", "failure_reason": name, "draws": {name: name, "x": 3}}] * 15
    )
    page = Page(root, "--quick")
    assert f"Attempts fail when {name} is {name}." in page.text and "<b>&" in page.text
    assert page.is_inert()


def test_a_dataset_without_provenance_gets_a_page():
    page = Page(FIXTURES / "depth_ramp")
    assert "provenance-missing" in page.text and "Leakage not checked: no split" in page.text


def test_a_damaged_dataset_gets_a_page(l11):
    cut(l11 / DATA)
    for camera in (WORLD, WRIST):
        (l11 / video(camera)).unlink()
    page = Page(l11)
    assert (page.result.exit_code, page.all("img")) == (1, [])
    assert "file-unfinished" in page.text and "Group 1" in page.text


def test_a_finding_shows_its_frames(tmp_path):
    page = Page(tabletop(tmp_path, [4], lambda frames: frames[:, ::-1]))
    assert [image["alt"] for image in page.all("img")[:2]] == [
        f"front, episode {e}, frame 15" for e in (6, 4)
    ]
    assert page.is_inert()
