"""`PUT /v1/items` and `GET /v1/item`, through restarts, refits and roll-outs."""

import pytest

import penchant as pc
from tests.server.harness import EXAMPLES

NEW = {"item": "TEA-99", "name": "Zoë's <b>tea</b>", "category": "tea", "price": "£1,250.00"}
SOLD_OUT = {"item": "TEA-01", "in_stock": False, "brand": None}


@pytest.fixture(scope="module")
def shop():
    return pc.read(EXAMPLES / "orders.csv").with_items(EXAMPLES / "products.csv")


@pytest.fixture(scope="module")
def first(trained, shop):
    return trained(shop)


def put(server, *items, **more):
    server.call("PUT", "/v1/items", {"items": list(items), **more})


def assert_changes_stand(server):
    tea, new = (server.get("/v1/item", item=item) for item in ("TEA-01", "TEA-99"))
    assert (tea["in_stock"], tea["brand"], tea["name"]) == (False, None, "Earl Grey tea")
    assert new == {**NEW, "price": 1250, "brand": None, "in_stock": None}
    assert server.service.model.state.item_table.labels["TEA-99"] == NEW["name"]


def test_changes_last_through_a_crash_a_refit_and_a_restart(start, first):
    server = start(first)
    assert server.get("/v1/item", item="TEA-01")["in_stock"] is True
    put(server, NEW, SOLD_OUT)
    assert_changes_stand(server)
    server.crash()
    assert_changes_stand(server := start(first))
    assert server.refit()["error"] is None
    server.stop()
    assert_changes_stand(start(first))


def test_a_change_of_stock_shows_in_the_next_list(start, first):
    server, asked = start(first), {"user": 1001, "where": {"in_stock": True}}
    best, second, *_ = server.call("POST", "/v1/recommend", asked)["items"]
    put(server, {"item": best["item"], "in_stock": "no"})
    assert server.call("POST", "/v1/recommend", asked)["items"][0] == second


@pytest.mark.parametrize("retention", [1e-6, 1e6], ids=["pruned", "logged"])
def test_a_stale_file_never_undoes_a_change(start, first, trained, shop, retention):
    server = start(first, retention=retention)
    put(server, NEW, SOLD_OUT)
    for price in (5, 6):
        server.snapshot()
        server.stop()
        nightly = trained(shop.with_items([{"item": "TEA-01", "price": price}]))
        server = start(nightly, roll_out=True, retention=retention)
        assert_changes_stand(server)
        assert server.get("/v1/item", item="TEA-01")["price"] == price


def test_changes_stand_through_a_deploy_and_a_rollback(start, first, trained, shop):
    server = start(first)
    put(server, NEW, SOLD_OUT)
    server.deploy(trained(shop.with_items([{"item": "TEA-01", "price": 5}])))
    assert_changes_stand(server)
    assert server.get("/v1/item", item="TEA-01")["price"] == 5
    put(server, {"item": "TEA-02", "price": 6})
    server.roll_back()
    assert_changes_stand(server)
    prices = [server.get("/v1/item", item=item)["price"] for item in ("TEA-01", "TEA-02")]
    assert prices == [15.99, 6]


def test_a_deploy_is_judged_by_the_items_that_have_events(start, trained, shop, shop_file):
    server = start(trained(shop.with_items({"item": range(1000), "price": range(1000)})))
    server.deploy(shop_file)
    assert server.get("/v1/item", item="999")["price"] == 999


def test_a_model_with_no_catalogue_keeps_the_one_before(start, first, shop_file):
    server = start(first)
    put(server, NEW, SOLD_OUT)
    server.stop()
    assert_changes_stand(start(shop_file, roll_out=True))


def test_a_roll_out_that_changes_a_kind_keeps_what_it_can(start, first, trained, shop, caplog):
    server = start(first)
    put(server, {"item": "TEA-01", "size": "L"}, {"item": "TEA-02", "size": 40})
    server.stop()
    sized = trained(shop.with_items({"sku": ["TEA-01", "TEA-02"], "size": [36, 38]}))
    server = start(sized, roll_out=True)
    assert [server.get("/v1/item", item=i)["size"] for i in ("TEA-01", "TEA-02")] == [36, 40]
    assert "'size' that were set online" in caplog.text


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        ({"item": "TEA-02", "price": "cheap"}, "'price' ('cheap') is not a number"),
        ({"item": "TEA-02", "in_stock": 7}, "neither yes nor no"),
        ({"item": "TEA-02", "brand": {"a": 1}}, "not one plain value"),
        ({"item": "TEA-02", "inStock": True}, "as 'in_stock'"),
        ({"item": "TEA-02", "$or": 1}, "cannot name an attribute"),
        ({"item": None}, "is not an id"),
        ({"price": 3}, 'items[1] has no "item"'),
    ],
)
def test_one_bad_item_rejects_them_all(start, first, bad, says):
    server = start(first)
    response = server.http.put("/v1/items", json={"items": [NEW, bad]})
    assert response.status_code == 422
    assert says in response.json()["error"]
    assert server.service.writer.mark.position == 0
    assert server.http.get("/v1/item", params={"item": "TEA-99"}).status_code == 404


def test_a_catalogue_can_start_online(server):
    put(server, {"item": 7, "dept": 12, "v": [0.1, 2]}, kinds={"dept": "category"})
    put(server)
    assert server.get("/v1/item", item="7") == {"item": "7", "dept": "12", "v": [0.1, 2]}
