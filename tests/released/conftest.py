import pytest


@pytest.fixture(params=["database", "export"])
def source(request):
    return request.param
