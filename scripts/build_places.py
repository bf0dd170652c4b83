"""Write the bundled list of US places: python scripts/build_places.py GEONAMES

GEONAMES is the gzipped US.txt of GeoNames' postal codes (CC BY 4.0). The list keeps each code's
town and state.
"""

import csv
import gzip
from pathlib import Path

import click

from postsort.shared.postal.places import US_PLACES
from postsort.shared.postal.us_states import STATE_SPELLINGS


@click.command(help=__doc__)
@click.argument("geonames", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def build(geonames: Path) -> None:
    places: dict[str, str] = {}
    with gzip.open(geonames, "rt", encoding="utf-8") as file:
        for _, code, town, _, state, *_ in csv.reader(file, delimiter="\t"):
            if not state:
                # Military post offices have their state in their name, as in "APO AE".
                town, _, state = town.rpartition(" ")
            if state in STATE_SPELLINGS:
                places.setdefault(code, f"{town}, {state}")
    lines = "".join(f"{code}\t{place}\n" for code, place in sorted(places.items()))
    US_PLACES.write_bytes(gzip.compress(lines.encode(), mtime=0))
    click.echo(f"Wrote {len(places):,} codes.")


if __name__ == "__main__":
    build()
