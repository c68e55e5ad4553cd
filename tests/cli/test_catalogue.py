"""`--items` on the commands that read data."""

import penchant as pc


def test_fit_says_each_kind_and_info_repeats_them(penchant, examples, tmp_path):
    columns = [flag for name in ("name", "brand", "price") for flag in ("--items-column", name)]
    catalogue = ["--items", examples / "products.csv", *columns, "--kind", "brand=categories"]
    done = penchant("fit", examples / "orders.csv", *catalogue, "-o", model := tmp_path / "model")
    kinds = "name (text), brand (categories), price (number)"
    assert "A catalogue for 160 of 160 items, and 5 more with no events." in done.err
    assert f"Attributes: {kinds}." in done.err
    assert penchant("info", model).column("catalogue") == [kinds]
    assert all(penchant("recommend", model, 1001).column("label"))


def test_update_takes_a_file_that_yields_to_values_set_online(penchant, examples, tmp_path):
    data = pc.read(examples / "orders.csv").with_items(examples / "products.csv")
    live = pc.OnlineModel(pc.fit(data, pc.EALS(factors=4, epochs=1)))
    live.set_items([{"item": "TEA-01", "price": 9}])
    live.save(model := tmp_path / "model")
    (tmp_path / "prices.csv").write_text("sku,price\nTEA-01,$2\nTEA-02,\nNEW,1\n")
    for events in ([], [examples / "events.csv"]):
        flags = ["--items", tmp_path / "prices.csv", "-o", tmp_path / "later"]
        notes = penchant("update", model, *events, *flags).err
        assert "1 new item" in notes
        assert "Kept 1 value set online" in notes
        later = pc.load(tmp_path / "later")
        prices = [later.item_attributes(item)["price"] for item in ("TEA-01", "TEA-02", "NEW")]
        assert prices == [9, None, 1]
    assert "Name a file of events" in penchant("update", model, "-o", model).err


def test_a_catalogue_cannot_steer_the_terminal(penchant, examples, tmp_path):
    file, model = tmp_path / "products.csv", tmp_path / "model"
    file.write_text('sku,name,"\x1b[2J\nb"\nTEA-01,\x1b[31m[bold]Tea,x\n')
    done = [
        penchant("fit", examples / "orders.csv", "--items", file, "--epochs", 1, "-o", model),
        penchant("info", model, "--format", "table"),
        penchant("recommend", model, "nobody", "--candidate", "TEA-01", "--format", "table"),
        penchant("update", model, "--items", file, "-o", model),
    ]
    texts = [each.out + each.err for each in done]
    assert "\x1b" not in "".join(texts)
    assert [r"\x1b[2J\nb" in text for text in texts] == [True, True, False, True]
    assert r"\x1b[31m[bold]Tea" in texts[2]


def test_a_kind_needs_a_catalogue(penchant, examples, tmp_path):
    done = penchant("fit", examples / "orders.csv", "--kind", "a=text", "-o", tmp_path / "model")
    assert (done.code, "--kind needs --items FILE" in done.err) == (1, True)
