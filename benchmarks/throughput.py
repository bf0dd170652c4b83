"""postsort and its peers on the same files, from the start of the command to committed rows.

When a clock starts, a cluster's workers and servers are running and have sorted 200 other files.
The files are in the page cache. LeNet-5 has random weights, which cost the same time as trained
ones: this compares speed, not accuracy.
"""

from functools import cached_property, partial
from pathlib import Path
from statistics import median

from benchmarks import inputs
from benchmarks.bench import Bench, check_rows, parser_for, timed
from benchmarks.sizing import sizing
from tests.support.programs import ROOT, TOOLS

WARM_UP = 200


class Race(Bench):
    """Each contestant takes a folder and gives the pieces a second of one run on a new database."""

    @cached_property
    def digits(self):
        count = self.scaled(200_000)
        return inputs.write_digits(self.scratch / "digits", count, self.options.digits_from)

    @cached_property
    def fields(self):
        count = self.scaled(20_000)
        return inputs.write_fields(self.scratch / "fields", count, self.options.fields_from)

    def envelopes(self, count):
        folder = self.scratch / f"envelopes-{count}"
        return inputs.write_envelopes(folder, self.scaled(count), self.options.envelopes_from)

    @cached_property
    def warm_up(self):
        return inputs.write_digits(self.scratch / "warm-up", WARM_UP)

    @cached_property
    def lenet(self):
        with self.postsort() as shell:
            shell.run("-m", "benchmarks.peers.lenet_graph", self.scratch / "lenet.onnx", **PEERS)
        return self.scratch / "lenet.onnx"

    def local_pool(self, folder):
        with self.postsort() as postsort:
            return rate(postsort, folder, "submit", folder)

    def celery(self, folder, workers=2):
        with self.cluster(workers) as (postsort, _):
            postsort.run("submit", self.warm_up)
            return rate(postsort, folder, "submit", folder, before=WARM_UP)

    def expert_script(self, folder):
        return self._script("lenet", folder, self.lenet)

    def ppocr(self, folder):
        return self._script("ppocr", folder, "fields")

    def ppocr_with_detection(self, folder):
        return self._script("ppocr", folder, "envelopes")

    def tesseract(self, folder, files_a_run=1):
        return self._script("tesseract", folder, files_a_run)

    def decoding_alone(self, folder):
        with self.postsort() as shell:
            cached(folder)
            seconds = timed(shell, "-m", "benchmarks.peers.ceiling", folder, **PEERS)
            return int(shell.started[-1].stdout) / seconds

    def _script(self, name, folder, *more):
        with self.postsort() as shell:
            script = ("-m", f"benchmarks.peers.{name}", folder, shell.cwd / "postsort.db", *more)
            return rate(shell, folder, *script, **PEERS)

    def race(self, folder, contestants, repeat=None):
        """Run the contestants in turn, print each one's median rate, and return the medians."""
        rounds = [
            [run(folder) for run in contestants.values()]
            for _ in range(repeat or self.options.repeat)
        ]
        medians = []
        for label, rates in zip(contestants, zip(*rounds, strict=True), strict=True):
            medians.append(median(rates))
            spread = f"  ({min(rates):,.0f} to {max(rates):,.0f})" if len(rates) > 1 else ""
            self.report(label, f"{medians[-1]:9,.{int(medians[-1] < 100)}f} a second{spread}")
        return medians

    def ratio(self, label, ratio, target=None):
        self.report(label, f"{ratio:9.2f}×", target and f"{target}×", ratio >= (target or 0))


PEERS = {"program": TOOLS / "peers/bin/python", "cwd": ROOT}


def cached(folder):
    """Count the files, and read them, in case the machine has dropped them from its page cache."""
    return sum(bool(path.read_bytes()) for path in folder.iterdir())


def rate(postsort, folder, *command, before=0, **options):
    count = cached(folder)
    seconds = timed(postsort, *command, **options)
    check_rows(postsort, before + count)
    return count / seconds


def digits(bench):
    """Digits of 28×28 (200,000 at full size), against LeNet-5 and against decoding alone"""
    contestants = {
        "postsort: local pool, SQLite": bench.local_pool,
        "postsort: Redis, two Celery workers, Postgres": bench.celery,
        "expert's script: Pillow, LeNet-5, SQLite": bench.expert_script,
        "reading and decoding alone": bench.decoding_alone,
    }
    local, cluster, script, ceiling = bench.race(bench.digits, contestants)
    bench.ratio("local pool against the script", local / script, target=2)
    bench.ratio("cluster against the script", cluster / script, target=1.3)
    bench.report("local pool's share of decoding alone", f"{local / ceiling:9.0%}")


def envelopes(bench):
    """Envelopes at 200 dpi (6,000 at full size), against Tesseract and PP-OCRv6 on fewer"""
    contestants = {
        "postsort: local pool, SQLite": bench.local_pool,
        "postsort: Redis, two Celery workers, Postgres": bench.celery,
    }
    local, cluster = bench.race(bench.envelopes(6000), contestants)
    bench.ratio("cluster against the local pool", cluster / local, target=0.85)
    for name, peer, count, target in (
        ("Tesseract", bench.tesseract, 200, 20),
        ("Tesseract with 50 files a run", partial(bench.tesseract, files_a_run=50), 300, None),
        ("PP-OCRv6 with detection", bench.ppocr_with_detection, 80, 80),
    ):
        [theirs] = bench.race(bench.envelopes(count), {f"{name}, two processes": peer}, repeat=1)
        bench.ratio(f"local pool against {name}", local / theirs, target=target)


def fields(bench):
    """Five-digit fields (20,000 at full size), against PP-OCRv6 on fewer"""
    [ours] = bench.race(bench.fields, {"postsort: local pool, SQLite": bench.local_pool})
    peer = {"PP-OCRv6 recognition, two processes": bench.ppocr}
    few = inputs.write_fields(bench.scratch / "few", bench.scaled(4000), bench.options.fields_from)
    [theirs] = bench.race(few, peer, repeat=1)
    bench.ratio("local pool against PP-OCRv6", ours / theirs, target=10)


def scaling(bench):
    """One Celery worker against two, on the same cores as the producer and the servers"""
    for folder in (bench.digits, bench.fields):
        contestants = {
            f"{folder.name}, one worker": lambda folder: bench.celery(folder, workers=1),
            f"{folder.name}, two workers": bench.celery,
        }
        one, two = bench.race(folder, contestants, repeat=1)
        bench.ratio(f"{folder.name}, two against one", two / one)


PARTS = {part.__name__: part for part in (envelopes, fields, digits, scaling, sizing)}

if __name__ == "__main__":
    parser = parser_for(__doc__, PARTS)
    parser.add_argument("--repeat", type=int, default=3, help="runs to take the median of")
    for kind in ("envelopes", "fields", "digits"):
        text = f"copy the {kind} from this folder, not from the bundled sample"
        parser.add_argument(f"--{kind}-from", type=Path, metavar="FOLDER", help=text)
    Race(parser.parse_args()).run(PARTS)
