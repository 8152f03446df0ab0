from tumorlabel.evaluation import figures
from tumorlabel.evaluation.report import Section, write_report


def test_users_text_stays_text_in_the_page_and_the_table(tmp_path):
    rows = [{"case": "<script>x</script>", "dice": 0.5}, {"case": "=1+1", "dice": None}]
    plot = figures.lines({"a": ([0, 1], [1, 2])}, "x", "y", '"><b>')
    page = write_report(
        tmp_path, "<i>", "", [Section("Cases", table=rows, csv="cases.csv", figures=[plot])]
    ).read_text()
    assert not any(tag in page for tag in ("<script>", "<b>", "<i>"))
    assert "<td>0.500</td>" in page and 'src="data:image/svg+xml' in page
    assert (tmp_path / "cases.csv").read_text().splitlines() == ["case,dice", "<script>x</script>,0.5", "'=1+1,"]
