import prompting
import pytest
import toy_sam
from sam_cases import CASES


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    return toy_sam.save(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def tiny(missing):
    """The publisher's weights, by `gpuseg fetch`."""
    folder, failure = prompting.fetch("sam2-tiny")
    if failure:
        missing("sam2", f"sam2-tiny could not be fetched: {failure.splitlines()[-1]}")
    return folder


@pytest.fixture(scope="session")
def frames(corpus):
    return CASES["toy"].read(corpus)
