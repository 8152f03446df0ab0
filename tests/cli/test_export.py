from typer.testing import CliRunner

from support.scans import LESION, save_picture
from tumorlabel.cli import app


def test_a_bad_mask_is_named_and_the_rest_are_exported(tmp_path):
    for name, mask in [("a", LESION[:40]), ("b", LESION)]:
        save_picture(tmp_path / f"studies/{name}.png")
        save_picture(tmp_path / f"studies/{name}_mask.png", mask)
    save_picture(tmp_path / "studies/unlabelled.png")
    result = CliRunner().invoke(app, ["export", str(tmp_path / "studies"), str(tmp_path / "out"), "--format", "PNG"])
    assert result.exit_code == 1
    assert "a_mask.png" in result.output
    assert [path.name for path in (tmp_path / "out").glob("*.png")] == ["b.png"]
