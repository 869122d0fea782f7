import pytest

from rulestream.ontology import wordnet as files


@pytest.fixture(scope="session")
def wordnet():
    if not files.is_set_up():
        pytest.skip(f"WordNet is missing; {files.REMEDY}")
    return files.reader()
