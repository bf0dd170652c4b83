"""The frame of an expert's script: two processes read chunks of files, one writes rows in bulk."""

import multiprocessing
import os
import re
import sqlite3
from contextlib import closing
from itertools import islice

PROCESSES = 2


def last_zip(text):
    """The destination is lower on an envelope than the sender."""
    return [None, *re.findall(r"\b\d{5}\b", text)][-1]


def chunks_of_paths(folder, size):
    paths = (entry.path for entry in os.scandir(folder))
    while chunk := list(islice(paths, size)):
        yield chunk


def map_chunks(read_chunk, folder, size):
    with multiprocessing.Pool(PROCESSES) as pool:
        yield from pool.imap_unordered(read_chunk, chunks_of_paths(folder, size))


def sort_folder(read_chunk, folder, database, size):
    """`read_chunk` turns paths into rows of source, guess and margin."""
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute(
            "CREATE TABLE results (id INTEGER PRIMARY KEY, source TEXT, guess TEXT, margin REAL)"
        )
        for rows in map_chunks(read_chunk, folder, size):
            with connection:
                connection.executemany("INSERT INTO results VALUES (NULL, ?, ?, ?)", rows)
