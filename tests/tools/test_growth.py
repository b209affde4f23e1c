"""Ten times the job is about ten times the work, which is counted and not timed."""

import pytest

from bench.growth import JOBS
from pondpool.config import load_config
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.engine import Engine
from pondpool.engine.sync import sync

SIZES = {"usage": 30, "message": 100_000, "outline": 300, "call_id": 30, "call_id_in_session": 30}
BYTES_PER_STEP = 100


def work(monkeypatch, folder, job, size):
    """The catalog's steps, plus the parts that were decoded."""
    job.write(folder, size)
    config = load_config(environ={"HOME": str(folder), "PONDPOOL_HOME": str(folder / "pondpool")})
    sync(config)
    counted = []
    real_parts, real_db = Catalog.parts, Catalog.db.fget

    def parts(catalog, text_id, slot):
        found = real_parts(catalog, text_id, slot)
        counted.extend(20 + len(part.text) // BYTES_PER_STEP for part in found)
        return found

    def db(catalog):
        connection = real_db(catalog)
        connection.set_progress_handler(lambda: bool(counted.append(10)), 10)
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(Catalog, "parts", parts)
        patch.setattr(Catalog, "db", property(db))
        assert job.read(Engine(config)) == size
    return sum(counted)


@pytest.mark.parametrize("name", JOBS)
def test_work_grows_no_faster_than_the_job(monkeypatch, tmp_path, name):
    small, large = (
        work(monkeypatch, tmp_path / str(size), JOBS[name], size)
        for size in (SIZES[name], 10 * SIZES[name])
    )
    assert 2 * small < large < 13 * small
