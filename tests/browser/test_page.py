"""The checks that the other tests lean on can fail."""


def test_a_bad_page_is_caught(page, tmp_path):
    file = tmp_path / "bad.html"
    file.write_text(
        '<!doctype html><html lang="en"><title>Bad</title>'
        '<button style="width: 1000px"></button><p style="margin-top: 2000px">Far down</p>'
        "<script>missing()</script>"
    )
    page.visit(file.as_uri())
    assert page.run("return innerWidth") == page.width
    assert page.scrolls_sideways() == (page.width == 390)
    assert page.is_in_view("button")
    assert not page.is_in_view("p")
    assert [fault.split(":")[0] for fault in page.serious_faults()] == ["button"]
    assert "missing" in page.until(lambda: page.errors)[0]
    page.screenshot(tmp_path / "bad.png")
    assert int.from_bytes((tmp_path / "bad.png").read_bytes()[20:24]) > 2000
