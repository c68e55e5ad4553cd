"""The console's private routes. tests/browser works the page itself."""

from penchant.server.console import search


def found(server, text, side="item"):
    matches = server.get("/console/search", text=text, users=50, items=50)[side]
    assert matches["total"] == len(matches["best"])
    return [row["id"] for row in matches["best"]]


def test_search_ranks_an_id_then_whole_words_then_beginnings_then_the_busiest(server):
    labels = {"a": "Smug yak", "b": "Mugs, yak", "c": "Yak MUG", "d": "Yak mug", "yak mug": "Cup"}
    server.send(*((1, item) for item in labels), (2, "a"), (2, "d"))
    server.call("PUT", "/v1/labels", {"labels": labels})
    assert found(server, " yak mug") == ["yak mug", "d", "c", "b", "a"]


def test_search_overlooks_accents_and_punctuation(server):
    labels = {"a": "Straße's Café", "b": "+++", "c": "Ünï-Ｃode"}  # noqa: RUF001
    server.send(*(("Zoë", item) for item in labels))
    server.call("PUT", "/v1/labels", {"labels": labels})
    assert found(server, "CAFE strasse\N{RIGHT SINGLE QUOTATION MARK}s") == ["a"]
    assert found(server, "strasses") == ["a"]
    assert found(server, "++") == ["b"]
    assert found(server, "code üni") == ["c"]
    assert found(server, "zoe", "user") == ["Zoë"]


def test_search_reads_integer_ids_block_by_block(server, monkeypatch):
    monkeypatch.setattr(search, "_BLOCK", 7)
    server.send((5123, "TEA-01"), (123, "TEA-01"), (12399, "TEA-01"))
    users = found(server, "123", "user")
    tens = [str(user) for user in range(1230, 1240)]
    assert users[0] == "123"
    assert sorted(users[1:12]) == sorted([*tens, "12399"])
    assert sorted(users[12:]) == ["1123", "5123"]
    assert found(server, "tea", "user") == []


def test_only_an_unknown_id_is_offered_as_a_new_user(untouched):
    def offered(text):
        return untouched.get("/console/search", text=text)["new_user"]

    assert [offered(text) for text in ("1001 ", "1001.0", " ", " 100")] == [None, None, None, "100"]


def test_an_item_is_found_once_anything_is_known_of_it(server):
    assert server.http.get("/console/item", params={"item": "soon"}).status_code == 404
    server.call("PUT", "/v1/hidden", item="soon")
    assert server.get("/console/item", item="soon")["hidden"]
