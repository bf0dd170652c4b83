import shutil
from functools import partial

import numpy as np
import pytest

from postsort.shared.errors import UsageError
from postsort.shared.training.datasets import load_samples
from tests.support.scans import write_page
from tests.training import data_sets

IMAGES, LABELS = data_sets.some_digits(12)
WRITERS = {
    "idx": data_sets.write_idx,
    "idx gzipped": partial(data_sets.write_idx, packed=True),
    "kaggle": data_sets.write_kaggle,
    "usps": data_sets.write_usps,
    "classes": data_sets.write_classes,
    "labels.csv": data_sets.write_labels_csv,
    "numbered": data_sets.write_numbered,
}


def contents(pages, labels):
    assert all(page.dtype == np.uint8 for page in pages)
    return sorted((str(label), page.tolist()) for page, label in zip(pages, labels, strict=True))


def loaded(data, *options, **named):
    samples = load_samples(data, *options, **named)
    return contents(samples.pages, samples.labels)


@pytest.mark.parametrize("form", WRITERS)
def test_each_form_gives_the_same_pixels_and_labels(tmp_path, form):
    data = WRITERS[form](tmp_path, IMAGES, LABELS)
    (tmp_path / "README.txt").write_text("About")
    ((data if data.is_dir() else tmp_path) / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    assert loaded(data) == contents(IMAGES, LABELS)


@pytest.mark.parametrize("form", WRITERS)
def test_of_two_splits_only_the_wanted_one_is_taken_and_that_is_said(tmp_path, form):
    WRITERS[form](tmp_path, IMAGES[:8], LABELS[:8], "train")
    WRITERS[form](tmp_path, IMAGES[8:], LABELS[8:], "t10k" if "idx" in form else "test")
    said = []
    assert loaded(tmp_path, "train", say=said.append) == contents(IMAGES[:8], LABELS[:8])
    assert loaded(tmp_path, "test", say=said.append) == contents(IMAGES[8:], LABELS[8:])
    assert [line.partition(",")[0] for line in said] == [
        "Using only the training split",
        "Using only the test split",
    ]


def test_either_or_both_files_of_an_idx_pair_stand_for_the_pair(tmp_path):
    files = sorted(data_sets.write_idx(tmp_path, IMAGES, LABELS).iterdir())
    for named in (files[:1], files[1:], files):
        assert loaded(named) == contents(IMAGES, LABELS)


def test_a_zip_archive_is_read_as_its_folder(tmp_path):
    data_sets.write_numbered(tmp_path / "set", IMAGES, LABELS)
    archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set")
    assert loaded(archive) == contents(IMAGES, LABELS)


@pytest.fixture
def labelled(tmp_path):
    """Load three images under a label file with the given text."""

    def labelled(text, name="labels.csv", **options):
        for number in (1, 2, 3):
            write_page(tmp_path / "images" / f"{number}.png", IMAGES[number])
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        samples = load_samples(tmp_path, **options)
        assert [page.tolist() for page in samples.pages] == IMAGES[1 : len(samples) + 1].tolist()
        return list(samples.labels)

    return labelled


@pytest.mark.parametrize(
    "text",
    [
        "1.png,00501\n2.png,7\n3.png,10001-1234",
        "\ufeffLabel;File\r\n00501;images\\1.PNG\r\n;\r\n7;./images/2.png\r\n100011234;3.png\r\n",
        'Tray 4\n\nid,file,label,note\n5,1.png,="00501",\n6,2.png,7.0,faint\n7,3.png,100011234,\n',
        "image\tzip\n1\t00501\n2\t7\n3\t100011234\n".encode("utf-16"),
        "C:\\scans\\images\\1.png 00501\n2.png 7\n3.png 100011234\n3.png 100011234\n",
        "00501\r\n7 \r\n100011234\r\n\r\n",
        "label\n00501\n7\n100011234\n",
        "00501\n7.000000000000000000e+00\n100011234\n",
    ],
    ids=range(8),
)
def test_label_files_work_as_people_save_them(labelled, text):
    assert labelled(text) == ["00501", "7", "100011234"]


def test_images_that_have_no_row_are_left_out_and_counted(labelled):
    said = []
    assert labelled("1.png,5\n2.png,6\n", say=said.append) == ["5", "6"]
    assert "no row for 1 of the 3 images, such as 3.png" in said[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("labels.csv", "file,label\n1.png,1\n9.png,2\n", "line 3: the image '9.png' is not in"),
        ("labels.csv", "9.png,1\n2.png,2\n", "line 1: the image '9.png' is not in"),
        ("labels.csv", "file,label\n1.png,l\n2.png,2\n", "line 2: the label 'l' is not"),
        ("labels.csv", "1.png,1\n2.png,\n3.png,1\n", "line 2: the label is missing"),
        ("labels.csv", "1.png,1\n1.png,2\n", "line 2: 1.png is 2 here, but 1 on line 1"),
        ("labels.txt", "1\n2\n", "line 3: .* 3.png. There are 2 labels and 3 images"),
        ("labels.txt", "Labels\n1\n2\n", "line 4: .* There are 2 labels and 3 images"),
        ("labels.txt", "1\n10\n3\n", "line 2: the label 10 is not one digit.* --digits 1,2"),
        ("labels.csv", "1.png,\n2.png,\n3.png,1\n", "line 1: the label is missing"),
        ("labels.txt", "1\n\n3\n", "line 2: a label is missing"),
        ("labels.txt", "1\n2\n3\n4\n", "line 4: there is no image numbered 4"),
        ("labels.txt", "x\n2\n3\n", "line 1: the label 'x' is not"),
    ],
)
def test_a_fault_in_a_label_file_is_named_with_its_line(labelled, name, text, message):
    with pytest.raises(UsageError, match=f"{name}, {message}"):
        labelled(text, name)


def test_labels_that_lost_their_zeros_are_refused_unless_their_lengths_are_given(tmp_path):
    folder = data_sets.write_labels_csv(tmp_path, IMAGES[:5], ["10001"] * 4 + ["2134"])
    with pytest.raises(UsageError, match=r"line 6: .* zeros of 02134\?.* --digits 4,5"):
        load_samples(folder)
    assert load_samples(folder, lengths=(4, 5)).labels[-1] == "2134"


def test_a_class_folder_named_10_is_refused_unless_its_length_is_given(tmp_path):
    folder = data_sets.write_classes(tmp_path, IMAGES[:3], ["8", "9", "10"])
    with pytest.raises(UsageError, match=r"/10/.*: the label 10 is not one digit"):
        load_samples(folder)
    assert "10" in load_samples(folder, lengths=(1, 2)).labels


def test_an_image_that_does_not_decode_is_named_with_its_line(tmp_path):
    folder = data_sets.write_labels_csv(tmp_path, IMAGES, LABELS)
    (folder / "scan1.png").write_bytes(b"")
    with pytest.raises(UsageError, match=r"labels\.csv, line 3: .*scan1\.png: the file is empty"):
        load_samples(folder)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda line: "12" + line[1:], "the label 12 is not a digit"),
        (lambda line: line[:-2], "the row has 784 values, not 785"),
        (lambda line: line[1:], "the label is missing"),
        (lambda line: line[:2] + "x" + line[3:], "value 2, 'x', is not a number"),
        (lambda line: line[:2] + "999" + line[3:], "a pixel is not between 0 and 255"),
    ],
    ids=range(5),
)
def test_a_fault_in_a_row_of_pixels_is_named_with_its_line(tmp_path, damage, message):
    lines = (path := data_sets.write_kaggle(tmp_path, IMAGES, LABELS)).read_text().splitlines()
    data_sets.write_text(path, [*lines[:4], damage(lines[4]), *lines[5:]])
    with pytest.raises(UsageError, match=f"train.csv, line 5: {message}"):
        load_samples(path)


def test_kaggle_columns_are_found_by_name_in_any_order(tmp_path):
    lines = (path := data_sets.write_kaggle(tmp_path, IMAGES, LABELS)).read_text().splitlines()
    rows = [[str(n or "row"), *reversed(line.split(","))] for n, line in enumerate(lines)]
    data_sets.write_text(path, ["Digits", "", *map(";".join, rows)])
    assert loaded(path) == contents(IMAGES, LABELS)


def test_rows_without_a_header_whose_labels_come_last_are_refused(tmp_path):
    rows = np.c_[IMAGES.reshape(len(IMAGES), -1), LABELS]
    np.savetxt(path := tmp_path / "train.csv", rows, "%d", ",")
    with pytest.raises(UsageError, match="line 1: the labels seem to be last"):
        load_samples(path)


def test_idx_files_that_do_not_match_are_refused(tmp_path):
    data_sets.write_idx(tmp_path, IMAGES, LABELS[:-1])
    with pytest.raises(UsageError, match=r"holds 12 images, but .*labels-idx1-ubyte 11 labels"):
        load_samples(tmp_path)
    images = tmp_path / "train-images-idx3-ubyte"
    images.write_bytes(images.read_bytes()[:-5])
    with pytest.raises(UsageError, match="images-idx3-ubyte states 12 items"):
        load_samples(tmp_path)


def test_a_folder_without_labels_is_refused_with_the_forms_that_work(tmp_path):
    write_page(tmp_path / "1.png", IMAGES[0])
    with pytest.raises(UsageError, match=r"holds no labelled images\. Data sets are IDX"):
        load_samples(tmp_path)
