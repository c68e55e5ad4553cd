"""Write the synthetic shop in this folder: `python examples/make_shop.py [FOLDER]`.

Nothing in it is real. Each customer favours one department, sometimes two, and buys a little from
the rest, so a good model's lists are easy to judge by eye. Customer 1001 drinks tea.

visits.csv is another history of the same shop, in which order and time matter: see `Visits`.
"""

import csv
import random
import sys
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

DEPARTMENTS = {
    "TEA": """Earl Grey tea, Jasmine green tea, Cast-iron teapot, Assam breakfast tea, Tea strainer,
        Darjeeling tea, Matcha powder, Oolong tea, Glass teacups, Chamomile tea, Tea caddy,
        Masala chai, Rooibos tea, Matcha whisk, Sencha tea, Tea cosy, Peppermint tea, White tea,
        Smoked black tea, Bamboo tea tray""",
    "COF": """Espresso beans, Coffee grinder, French press, Colombian coffee, Moka pot,
        Coffee filters, Milk frother, Ethiopian coffee, Espresso cups, Pour-over dripper,
        Cold brew jug, Decaf coffee, Coffee scales, Espresso tamper, Kenyan coffee, Coffee canister,
        Latte glasses, Dark roast coffee, Coffee scoop, Espresso machine""",
    "BAK": """Bread flour, Loaf tin, Dried yeast, Rolling pin, Mixing bowls, Cake tin, Baking paper,
        Vanilla extract, Proving basket, Muffin tray, Cooling rack, Piping bags, Cookie cutters,
        Dough scraper, Cocoa powder, Pastry brush, Icing sugar, Pie dish, Flour sieve,
        Cake stand""",
    "GAR": """Tomato seeds, Garden trowel, Watering can, Potting compost, Pruning shears,
        Gardening gloves, Tulip bulbs, Clay plant pots, Herb seeds, Garden hose, Seed trays,
        Plant food, Garden twine, Leaf rake, Sunflower seeds, Kneeling pad, Bird feeder,
        Garden spade, Rose bush, Wheelbarrow""",
    "CAM": """Two-person tent, Sleeping bag, Head torch, Camping stove, Hiking socks, Sleeping mat,
        Rucksack, Trail map, Compass, Camping lantern, Water filter, Walking poles, Tent pegs,
        Rain jacket, Camping chair, Mess tins, Hiking boots, Dry bag, Hammock, Fire starter""",
    "BIK": """Inner tube, Bike lights, Cycling helmet, Bike pump, Chain oil, Bike lock, Tyre levers,
        Cycling gloves, Bike bell, Saddle bag, Brake pads, Bottle cage, Mudguards, Cycling jersey,
        Puncture kit, Handlebar tape, Panniers, Bike saddle, Pedals, Bike repair stand""",
    "ART": """Sketchbook, Watercolour set, Paint brushes, Drawing pencils, Canvas, Acrylic paints,
        Table easel, Charcoal sticks, Mixing palette, Oil pastels, Drawing ink, Putty eraser,
        Watercolour paper, Palette knife, Fineliner pens, Oil paints, Gouache set, Artist's apron,
        Calligraphy pen, Picture varnish""",
    "DOG": """Dog biscuits, Dog lead, Chew toy, Dog food, Dog bed, Dog collar, Ball launcher,
        Dog shampoo, Dog bowl, Grooming brush, Rope toy, Dog harness, Puppy treats, Dog coat,
        Training whistle, Dog towel, Dental chews, Dog name tag, Dog blanket, Travel crate""",
}
HOMES = {"GAR": "village", "CAM": "village", "DOG": "suburb", "BAK": "suburb"}
AGE_GROUPS = {"TEA": "50+", "GAR": "50+", "BAK": "30-49", "DOG": "30-49", "COF": "30-49"}
CUSTOMERS = range(1001, 1601)
NEWCOMERS = range(1601, 1611)  # in events.csv and customers.csv, with no orders or ratings
OPENING = datetime(2024, 1, 1)
DAYS = 366

PRODUCTS = {
    f"{code}-{place:02}": name.strip()
    for code, names in DEPARTMENTS.items()
    for place, name in enumerate(names.split(","), 1)
}
UNSOLD = {  # in the catalogue alone
    "TEA-21": "Lemon green tea",
    "TEA-22": "Glass teapot",
    "COF-21": "Brazilian coffee",
    "GAR-21": "Pumpkin seeds",
    "DOG-21": "Dog raincoat",
}
SHELVES = {  # each department's category, and its brands beside the shop's own
    "TEA": "tea, Leafwell, Kettleby",
    "COF": "coffee, Brewmark, Kettleby",
    "BAK": "baking, Ovenly, Crumbwell",
    "GAR": "garden, Sproutby, Fieldmoor",
    "CAM": "camping, Ridgeby, Fieldmoor",
    "BIK": "cycling, Spokewell, Ridgeby",
    "ART": "art, Hueby, Inkmoor",
    "DOG": "dogs, Wagwell, Pawby",
}

# A set is often bought in one visit, and sequels in one visit after another.
SETS = """TEA-07 TEA-14 TEA-15, TEA-03 TEA-05 TEA-09, COF-10 COF-06 COF-13, COF-01 COF-02 COF-05,
    BAK-01 BAK-03 BAK-02, BAK-06 BAK-07 BAK-17, GAR-01 GAR-11 GAR-04, GAR-07 GAR-02 GAR-06,
    CAM-01 CAM-13 CAM-02, CAM-04 CAM-16 CAM-20, BIK-01 BIK-07 BIK-04, BIK-02 BIK-06 BIK-03,
    ART-02 ART-13 ART-03, ART-01 ART-04 ART-12, DOG-02 DOG-06 DOG-18, DOG-04 DOG-09 DOG-01"""
SEQUELS = """TEA-03 TEA-16 TEA-20, COF-20 COF-14 COF-07 COF-17, BAK-02 BAK-09 BAK-14,
    GAR-11 GAR-08 GAR-12, CAM-02 CAM-06 CAM-10 CAM-15, BIK-03 BIK-14 BIK-17,
    ART-03 ART-05 ART-07 ART-20, DOG-05 DOG-19 DOG-20"""
LASTS_DAYS = {  # what is used up, and how soon
    **{"TEA-01": 14, "TEA-02": 21, "TEA-04": 10, "COF-01": 10, "COF-04": 14, "COF-06": 30},
    **{"BAK-01": 10, "BAK-03": 30, "GAR-04": 21, "GAR-12": 30, "CAM-05": 45, "BIK-01": 30},
    **{"BIK-05": 45, "ART-01": 21, "ART-13": 30, "DOG-01": 14, "DOG-04": 21},
}
SEASONS = {  # the day of the year on which everyone wants these most
    280: ["GAR-14", "GAR-07", "CAM-14"],
    315: ["BIK-02", "GAR-17", "DOG-14"],
    360: ["BAK-13", "TEA-12", "BAK-15", "DOG-19", "ART-19"],
}


class Shop:
    """Only `random()` is drawn on, since Python keeps its sequence the same between versions."""

    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed).random
        codes = list(DEPARTMENTS)
        self.tastes = {}
        for customer in (*CUSTOMERS, *NEWCOMERS):
            first = codes[(customer - CUSTOMERS[0]) % len(codes)]
            mixed = customer != CUSTOMERS[0] and self.chance() < 0.4
            self.tastes[customer] = [first, self.pick(codes) if mixed else first]
        self.quality = {sku: self.chance() - 0.5 for sku in PRODUCTS}

    def pick(self, options):
        return options[int(self.chance() * len(options))]

    def product(self, customer: int, stray: float) -> str:
        codes = list(DEPARTMENTS) if self.chance() < stray else self.tastes[customer]
        # The first products of each department sell best.
        return f"{self.pick(codes)}-{1 + int(20 * self.chance() ** 1.4):02}"

    def moment(self, first_day: int = 0, days: int = DAYS) -> datetime:
        return OPENING + timedelta(days=first_day, minutes=int(self.chance() * days * 1440))

    def orders(self):
        for customer in CUSTOMERS:
            for _ in range(self.pick(range(3, 7))):
                moment = self.moment()
                basket = {self.product(customer, 0.05) for _ in range(self.pick([1, 2, 3, 4]))}
                for sku in sorted(basket):
                    yield customer, sku, self.pick([1, 1, 1, 1, 2, 2, 3]), moment

    def ratings(self):
        for customer in CUSTOMERS[:300]:
            generosity = self.chance() - 0.5
            for sku in sorted({self.product(customer, 0.55) for _ in range(20)}):
                stars = 4.3 if sku[:3] in self.tastes[customer] else 2.4
                stars += generosity + self.quality[sku] + self.chance() - 0.5
                yield customer, sku, min(max(round(stars), 1), 5), self.moment()

    def events(self):
        for customer in (*CUSTOMERS[:90], *NEWCOMERS):
            for _ in range(4):
                sku, moment = self.product(customer, 0.1), self.moment(DAYS, 7)
                for step, kind in enumerate(["view", "cart", "buy"][: self.pick([1, 1, 1, 2, 3])]):
                    yield customer, sku, kind, moment + timedelta(minutes=step)

    def customers(self):
        for customer, (first, _) in self.tastes.items():
            age_group, home = AGE_GROUPS.get(first, "18-29"), HOMES.get(first, "city")
            if self.chance() < 0.2:
                age_group = self.pick(["18-29", "30-49", "50+"])
            if self.chance() < 0.2:
                home = self.pick(["city", "suburb", "village"])
            yield customer, age_group, home


class Visits(Shop):
    """The last four months of the year, visit by visit, with views, carts and purchases.

    Some products are bought together, and some a visit after another. Those that are used up are
    bought again, each at its own interval. A few are wanted by everyone for a season.
    """

    FIRST_DAY = 244
    FUNNELS = (["view"], ["view"], ["view", "cart"], ["view", "cart", "buy"], ["buy"], ["buy"])

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.sets = {sku: each.split() for each in SETS.split(",") for sku in each.split()}
        self.sequels = dict(pair for each in SEQUELS.split(",") for pair in pairwise(each.split()))

    def rows(self):
        for customer in CUSTOMERS[:400]:
            bought: dict[str, int] = {}  # the day of each product's last purchase
            day, basket = self.FIRST_DAY + self.pick(range(40)), []
            while day < DAYS:
                moment = OPENING + timedelta(days=day, minutes=self.pick(range(480, 1320)))
                wanted, basket = self.wanted(customer, day, bought, basket), []
                for sku, kinds in wanted.items():
                    for kind in kinds:
                        moment += timedelta(seconds=self.pick(range(20, 120)))
                        yield customer, sku, kind, moment
                    if "buy" in kinds:
                        bought[sku] = day
                        basket.append(sku)
                day += self.pick(range(5, 30))

    def wanted(self, customer: int, day: int, bought: dict[str, int], last_basket: list[str]):
        """One visit's products in order, each with what the customer does about it."""
        steps = {
            sku: ["buy"]
            for sku, last in bought.items()
            if day - last >= LASTS_DAYS.get(sku, DAYS) and self.chance() < 0.8
        }
        finds = [self.sequels.get(sku) for sku in last_basket if self.chance() < 0.7]
        for peak, skus in SEASONS.items():
            if self.chance() < 0.7 - abs(day - peak) / 30:
                finds.append(self.pick(skus))
        finds.append(self.product(customer, 0.25))
        if not bought:
            staples = [sku for sku in LASTS_DAYS if sku[:3] in self.tastes[customer]]
            steps[self.pick(staples)] = ["buy"]
        for found in filter(None, finds):
            kinds = self.pick(self.FUNNELS)
            with_it = [sku for sku in self.sets.get(found, []) if self.chance() < 0.7]
            for sku in (found, *with_it):
                if sku not in bought:
                    steps.setdefault(sku, kinds if sku == found else kinds[-1:])
        return steps


def catalogue():
    chance = random.Random(3).random
    for sku, name in (PRODUCTS | UNSOLD).items():
        category, *brands = SHELVES[sku[:3]].split(", ")
        brand = [*brands, "own"][int(3 * chance())]
        price = int(3 + 45 * chance() ** 2) - 0.01
        sold_out = chance() < 0.12 and sku[-2:] > "03" and sku not in UNSOLD
        yield sku, name, category, brand, f"{price:.2f}", "no" if sold_out else "yes"


def write_shop(folder: Path) -> None:
    def write(name, header, rows):
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows([header, *rows])

    shop = Shop(seed=1)
    write("products.csv", ["sku", "name", "category", "brand", "price", "in_stock"], catalogue())
    for name, third, rows in (
        ("orders.csv", "quantity", shop.orders()),
        ("ratings.csv", "rating", shop.ratings()),
        ("events.csv", "type", shop.events()),
        ("visits.csv", "type", Visits(seed=2).rows()),
    ):
        write(name, ["customer_id", "sku", third, "timestamp"], sorted(rows, key=lambda r: r[3]))
    write("customers.csv", ["customer_id", "age_group", "home"], shop.customers())


if __name__ == "__main__":
    write_shop(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
