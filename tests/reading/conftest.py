import pytest

from postsort.shared.reading.model.model import load_model
from postsort.shared.reading.reader import Reader
from postsort.shared.reading.rules import Rules


@pytest.fixture(scope="session")
def read():
    model = load_model("combined")

    def read(pages, directory=None, **options):
        return Reader(model, Rules.parse(**options), directory).read(list(pages))

    return read
