"""Celery as tutorials write it: a task and an ORM commit for each image, read with LeNet-5.

With BROKER_URL, DATABASE_URL and MODEL set:
    celery --app benchmarks.peers.tutorial worker
    python -m benchmarks.peers.tutorial FOLDER
"""

import os
import sys
import time
from pathlib import Path

from celery import Celery
from sqlalchemy import create_engine, func, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

app = Celery(broker=os.environ["BROKER_URL"])
engine = create_engine(os.environ["DATABASE_URL"].replace("postgresql:", "postgresql+psycopg:"))


class Base(DeclarativeBase):
    pass


class Result(Base):
    __tablename__ = "results"

    id: Mapped[int] = mapped_column(primary_key=True)
    source: Mapped[str]
    guess: Mapped[str]
    margin: Mapped[float]


@app.task(name="read_image")
def read_image(path):
    from benchmarks.peers.lenet import read_digits  # The producer need not wait for this import.

    [(source, guess, margin)] = read_digits(os.environ["MODEL"], [path])
    with Session(engine) as session:
        session.add(Result(source=source, guess=guess, margin=margin))
        session.commit()


def count_rows():
    with Session(engine) as session:
        return session.scalar(select(func.count(Result.id)))


def submit(folder):
    Base.metadata.create_all(engine)
    paths = list(Path(folder).iterdir())
    expected = count_rows() + len(paths)
    for path in paths:
        read_image.delay(str(path))
    while count_rows() < expected:
        time.sleep(0.05)


if __name__ == "__main__":
    submit(sys.argv[1])
