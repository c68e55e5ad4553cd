import pytest

import penchant as pc
from tests.contract.checks import Contract
from tests.contract.forms import FORMS
from tests.contract.subjects import RECIPES


class TestOnTheCpu(Contract):
    @pytest.fixture(scope="class", params=RECIPES)
    @classmethod
    def recipe(cls, request):
        return RECIPES[request.param]

    @pytest.fixture(scope="class", params=FORMS)
    @classmethod
    def fit(cls, request, tmp_path_factory):
        form = FORMS[request.param]
        return lambda data, recipe: form(pc.fit, data, recipe, tmp_path_factory.mktemp("model"))
