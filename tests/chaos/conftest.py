import pytest

pytest.register_assert_rewrite("tests.chaos.world")


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("--chaos-seeds")))
