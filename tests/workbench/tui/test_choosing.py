import csv
from pathlib import Path

from tests.workbench.tui.driver import running
from tests.workbench.tui.steps import add_green_variant


async def test_versions_side_by_side(new_app):
    async with running(new_app()) as user:
        await user.press("C", "enter")
        assert "at least two versions" in user.text
        await user.press("escape")
        await add_green_variant(user)
        await user.press("C", "enter")
        assert "2 versions on the same 72 images" in user.text
        assert "Worst group" in user.text and "▲" in user.text


async def test_flips_of_unlabelled_images_are_written_and_joined_back(new_app, fruit):
    with fruit.open() as file:
        truth = {str(fruit.parent / row["path"]): row for row in csv.DictReader(file)}
    lines = [f"{path},{row['region']}" for path, row in truth.items()]
    Path("bare.csv").write_text("\n".join(["path,region", *lines]))
    async with running(new_app(data=Path("bare.csv").absolute()), (120, 40)) as user:
        await add_green_variant(user)
        await user.press("F")
        await user.enter("sheet.csv")
        assert "48 of 108 predictions changed" in user.text
        await user.press("escape", "F", "tab")
        await user.enter("sheet.csv")
        assert "48 of 48 flips lack a label" in user.text
        sheet = Path("sheet.csv").read_text(encoding="utf-8-sig")
        for path, row in truth.items():
            sheet = sheet.replace(f"{path},,", f"{path},{row['label']},")
        Path("sheet.csv").write_text(sheet)
        await user.press("enter")
        assert "HARMED" in user.text and "36 fixed, 12 broken" in user.text
