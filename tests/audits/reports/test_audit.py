import csv
import json
import re
import shutil

import pytest
from markdown_it import MarkdownIt
from PIL import Image
from playwright.sync_api import sync_playwright

import schemas
from tests.conftest import missing
from tests.images import picture, write_data

NASTY = '<img src=x onerror="document.title=1"> | **x** [a](http://127.0.0.1/) @all'
FORMULA = "=HYPERLINK(1)"


@pytest.fixture
def audit(cli, tmp_path, tiny_model):
    """An edit that moves every image from the class NASTY to the class FORMULA."""
    rows = [(label, group, "51.5074N") for label in (NASTY, FORMULA) for group in (NASTY, "south")] * 12
    data = write_data(tmp_path / "private-folder", rows, ("label", "group", "gps"))
    for number in range(len(rows)):
        picture(number).save(data.parent / f"images/{number}.png", "JPEG", comment=b"secret-comment")
    (data.parent / "images/0.png").write_text("no picture")
    for name, offset in (("before", 5), ("after", -5)):
        with (tmp_path / f"{name}.csv").open("w", newline="") as file:
            lines = [[NASTY, "fur", offset], [FORMULA, f"{name} {NASTY}", 0]]
            csv.writer(file).writerows([["class", "descriptor", "offset"], *lines])

    def run(*options, before="before", code=0):
        packs = ["--before", tmp_path / f"{before}.csv", "--after", tmp_path / "after.csv"]
        return cli("audit", data, *packs, "--by", "group", "--model", tiny_model, *options, code=code)

    return run


def test_the_page_in_a_browser(audit, tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        missing("needs Chromium on the PATH")
    audit("--html", tmp_path / "page.html", "--thumbnails")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page, requests, complaints = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((tmp_path / "page.html").as_uri())

        assert (page.title(), complaints) == ("Audit of after.csv: harmed", [])
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert NASTY in page.inner_text("#verdict")
        assert page.locator("ins").all_inner_texts() == [f"+ after {NASTY}"]
        assert "images/0.png: not an image" in page.inner_text("body")
        assert len(re.findall("[0-9a-f]{64}", page.inner_text("#hashes"))) == 4
        widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
        assert widths == [48] * page.locator(".example").count() != []
        row = page.locator(".chart tr.lost").first
        track, before, after = (
            own.bounding_box()["width"] for own in [row.locator(".track").first, *row.locator("b").all()]
        )
        assert (before, after) == (pytest.approx(track, abs=1), 0)
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_reports_hold_no_photo_unused_column_or_folder(audit, tmp_path, tiny_model):
    files = {option: tmp_path / f"report.{option}" for option in ("html", "markdown", "csv")}
    audit(*(part for option, path in files.items() for part in (f"--{option}", path)))
    for path in files.values():
        assert not re.search(f"51.5074|gps|data:image|{tmp_path.parent}", path.read_text())


def test_thumbnails_carry_no_metadata(audit, tmp_path):
    from urllib.request import urlopen

    audit("--html", tmp_path / "page.html", "--thumbnails")
    [url, *_] = re.findall(r"data:image/jpeg[^\"]+", (tmp_path / "page.html").read_text())
    assert "comment" not in Image.open(urlopen(url)).info


def test_the_page_shows_holdout_images_only_on_request(audit, tmp_path):
    def broken(*options):
        audit("--html", tmp_path / "page.html", *options)
        page = (tmp_path / "page.html").read_text()
        assert "Broken by the edit: 23 audited images" in page
        return re.search(r"Among the dev images it broke (\d+)", page)

    assert 0 < int(broken()[1]) < 23
    assert broken("--open-holdout") is None


def test_markdown_keeps_data_as_text(audit, tmp_path):
    audit("--markdown", tmp_path / "report.md")
    html = MarkdownIt("commonmark").enable("table").render((tmp_path / "report.md").read_text())
    assert html.startswith("<h2>Descriptor audit: harmed")
    assert not re.search("<img|<a |<strong>x|@all|http:/", re.sub("(?s)<pre>.*</pre>", "", html))
    assert re.search(r"<td[^>]*>&lt;img[^<]*\| \*\*x\*\*[^<]*</td>\s*<td[^>]*>23</td>", html)


def test_the_spreadsheet_has_every_row_and_no_formula(audit, tmp_path):
    overall = json.loads(audit("--csv", tmp_path / "rows.csv", "--json").out)["overall"]
    rows = list(csv.DictReader((tmp_path / "rows.csv").read_text("utf-8-sig").splitlines()))
    assert [row["status"] for row in rows] == ["skipped"] + ["audited"] * 47
    assert [sum(row["outcome"] == own for row in rows) for own in ("fixed", "broken")] == [
        overall["fixed"],
        overall["broken"],
    ]
    assert {row["after"] for row in rows} == {"", f"'{FORMULA}"}


@pytest.mark.parametrize(
    "target", ["private-folder/manifest.csv", "after.csv", "store.sqlite", "nowhere/rows.csv"]
)
def test_a_report_never_replaces_an_input(audit, tmp_path, target):
    path = tmp_path / target
    content = path.exists() and path.read_bytes()
    assert target in audit("--csv", path, code=1).err
    assert content == (path.exists() and path.read_bytes())


def test_a_report_spares_the_manifest_inside_a_folder(cli, audit, tmp_path, tiny_model):
    manifest = tmp_path / "private-folder/manifest.csv"
    content = manifest.read_bytes()
    cli(
        "audit",
        manifest.parent,
        "--after",
        tmp_path / "after.csv",
        "--model",
        tiny_model,
        "--csv",
        manifest,
        code=1,
    )
    assert manifest.read_bytes() == content


def test_the_gate_exits_with_the_verdict(audit):
    document = json.loads(audit("--gate", "--json", code=3).out)
    schemas.validate(document, "audit")
    assert document["gate"]["exit_code"] == 3
    audit("--gate", before="after")


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (["--min-worst", "50%"], 0),
        (["--min-worst", "0.51"], 3),
        (["--min-overall", "52"], 3),
        (["--min-class", "1%"], 3),
        (["--min-worst", "1"], 3),
        (["--max-loss", "0.5"], 2),
        (["--max-loss", "lots"], 2),
    ],
)
def test_floors(audit, options, code):
    assert ("below the floor" in audit(*options, before="after", code=code).err) == (code == 3)


def test_a_harmless_edit_passes_only_if_the_data_can_rule_out_the_loss(cli, tmp_path, tiny_model):
    def gate(*options, code):
        packs = ["--before", tmp_path / "hen.csv", "--after", tmp_path / "eel.csv"]
        return cli("audit", data, *packs, "--by", "group", "--model", tiny_model, *options, code=code).err

    # Every prediction moves from one wrong class to another.
    data = write_data(tmp_path, [("cat", "north"), ("dog", "south")] * 40)
    for name in ("hen", "eel"):
        (tmp_path / f"{name}.csv").write_text(f"class,descriptor,offset\ncat,{name},0\ndog,,0\n{name},,5\n")
    gate("--gate", code=4)
    assert "ruled out for every group" in gate("--max-loss", "7%", code=0)
    assert "north and south" in gate("--max-loss", "6%", code=4)
    for number in (0, 2, 4):
        (tmp_path / f"images/{number}.png").unlink()
    assert "skipped" in gate("--max-loss", "50%", code=4)
