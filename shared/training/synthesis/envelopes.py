"""Compose whole envelopes, with all that tempts a reader. They are not real mail."""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from postsort.shared.postal.countries import COUNTRIES
from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.barcode import encode
from postsort.shared.reading.image.ink import rescale
from postsort.shared.training.synthesis import addresses
from postsort.shared.training.synthesis.addresses import Address, digits, pick
from postsort.shared.training.synthesis.paper import clouds
from postsort.shared.training.synthesis.sheets import (
    Rectangle,
    Sheet,
    photographed,
    scanned,
    write_block,
)
from postsort.shared.training.synthesis.writers import Writer, Writers

_SIZES = ((9.5, 4.125), (8.66, 4.33), (6.5, 3.625), (6.4, 4.5), (6, 4.25), (9, 6), (7.25, 5.25))
_SLOGANS = ("Call 555-0{3}", "Offer {5}", "Member no. {5}", "Save {2}% until May", "Form {5}")


class Plan(NamedTuple):
    """What kind of piece to compose."""

    printed: bool
    country: str = "US"
    flaw: Literal["no_code", "other_state", "back"] | None = None
    view: Literal["scan", "photograph", "close_up"] = "scan"
    barcode: bool = False
    boxes: bool = False
    faint: bool = False
    dpi: int | None = None
    """None leaves it to chance."""


class Envelope(NamedTuple):
    page: Grey
    code: str
    """Empty if no code may be accepted."""


def compose_envelope(writers: Writers, plan: Plan, rng: np.random.Generator) -> Envelope:
    writer = writers.printer(rng) if plan.printed else writers.person(rng)
    address = _address(plan.country, rng, plan.flaw)
    if rng.random() < (0.5 if plan.printed else 0.25):
        address = address._replace(lines=[line.upper() for line in address.lines])
    if plan.view == "close_up":
        return Envelope(photographed(_close_up(writer, address, rng), rng, 0), address.code)

    dpi = plan.dpi or pick((150, 200, 200, 200, 300), rng)
    sheet = Sheet(pick(_SIZES, rng), dpi, rng.uniform(165, 252))
    sender = writers.printer(rng) if plan.printed or rng.random() < 0.4 else writer
    if plan.flaw == "back":
        _draw_back(sheet, sender, _address(plan.country, rng), writers.printer(rng), rng)
        address = Address([], "")
    else:
        if rng.random() < 0.85:
            _draw_sender(sheet, sender, _address(plan.country, rng), rng)
        _draw_postage(sheet, writers.printer(rng), rng)
        box = _draw_destination(sheet, writer, address, plan, rng)
        if plan.barcode:
            _draw_barcode(sheet, address.code, box, rng)
        if rng.random() < 0.3:
            _draw_slogan(sheet, writers.printer(rng), box, rng)
    if plan.view == "photograph":
        return Envelope(photographed(sheet, rng, rng.uniform(0.05, 0.35)), address.code)
    return Envelope(scanned(sheet, rng, may_be_one_bit=not plan.faint), address.code)


def _address(country: str, rng: np.random.Generator, flaw: str | None = None) -> Address:
    if country == "US":
        return addresses.us_address(rng, flaw)
    return addresses.foreign_address(country, rng, flaw)


def _fitted(ink: Grey, width: float, height: float) -> Grey:
    scale = min(width / ink.shape[1], height / ink.shape[0])
    return rescale(ink, scale) if scale < 1 else ink


def _close_up(writer: Writer, address: Address, rng: np.random.Generator) -> Sheet:
    height = rng.uniform(22, 80)
    ink = write_block(writer, address.lines, height, rng)
    across, down = ink.shape[1] * rng.uniform(1.15, 1.5), ink.shape[0] * rng.uniform(1.3, 2.2)
    sheet = Sheet((across / 200, down / 200), 200, rng.uniform(190, 250))
    if rng.random() < 0.35:
        pitch, darkness = height * rng.uniform(1.6, 2.4), rng.uniform(0.1, 0.4)
        for y in np.arange(rng.uniform(0, pitch), sheet.height, pitch):
            sheet.stamp(np.full((2, sheet.width), 255, np.uint8), 0, y, darkness)
    spare = across - ink.shape[1], down - ink.shape[0]
    left, top = rng.uniform(0.35, 0.65, 2) * spare
    sheet.stamp(ink, left, top, rng.uniform(0.55, 0.9))
    return sheet


def _draw_destination(
    sheet: Sheet, writer: Writer, address: Address, plan: Plan, rng: np.random.Generator
) -> Rectangle:
    inches = rng.uniform(0.08, 0.135) if plan.printed else rng.uniform(0.11, 0.21)
    lines = address.lines
    if plan.boxes:
        lines = [line for line in lines if sum(map(str.isdigit, line)) < 4]
    elif plan.printed and rng.random() < 0.2:
        lines = [f"#{digits(9, rng)} T{digits(2, rng)} P1", *lines]
    ink = write_block(writer, lines, inches * sheet.dpi, rng)
    ink = _fitted(ink, 0.68 * sheet.width, (0.3 if plan.boxes else 0.46) * sheet.height)
    down, across = ink.shape
    left = rng.uniform(0.1 if plan.printed else 0.2, 0.94 - across / sheet.width) * sheet.width
    lowest = (0.72 if plan.boxes else 0.88) - down / sheet.height
    top = rng.uniform(0.39, min(0.62, lowest)) * sheet.height
    if plan.printed and rng.random() < 0.4:
        spare = (rng.uniform(0.06, 0.3, 4) * sheet.dpi).astype(int)
        x, y = int(left) - spare[0], int(top) - spare[1] // 2
        x_end, y_end = int(left) + across + spare[2], int(top) + down + spare[3]
        sheet.page[y:y_end, x:x_end] = rng.uniform(175, 252)
        sheet.frame((x, y, x_end, y_end), rng.uniform(0, 0.6))
    darkness = rng.uniform(0.1, 0.25) if plan.faint else rng.uniform(0.6, 0.95)
    box = sheet.stamp(ink, left, top, darkness)
    if plan.boxes:
        first = COUNTRIES[plan.country].positions[0] == "first"
        at = (0.42 * sheet.width, 0.2 * sheet.height) if first else (left, box[3] + sheet.dpi / 8)
        _draw_boxes(sheet, writer, address.code, at, rng)
    return box


def _draw_boxes(
    sheet: Sheet, writer: Writer, code: str, at: tuple[float, float], rng: np.random.Generator
) -> None:
    width, height = rng.uniform(0.2, 0.28) * sheet.dpi, rng.uniform(0.27, 0.34) * sheet.dpi
    pitch, darkness = width * pick((1, 1.15, 1.3), rng), rng.uniform(0.2, 0.8)
    for place, digit in enumerate(code):
        x, y = at[0] + place * pitch, at[1]
        sheet.frame((x, y, x + width, y + height), darkness)
        ink = write_block(writer, [digit], height * rng.uniform(0.55, 0.75), rng)
        ink = _fitted(ink, 0.9 * width, 0.9 * height)
        across, down = rng.uniform(0.25, 0.75, 2) * (width - ink.shape[1], height - len(ink))
        sheet.stamp(ink, x + across, y + down, 0.85)


def _draw_sender(sheet: Sheet, writer: Writer, address: Address, rng: np.random.Generator) -> None:
    inches = rng.uniform(0.06, 0.11) if writer.printed else rng.uniform(0.09, 0.15)
    ink = write_block(writer, address.lines, inches * sheet.dpi, rng)
    left, top = rng.uniform(0.12, 0.4, 2) * sheet.dpi
    if rng.random() < 0.25:
        left = sheet.stamp(_picture(0.45 * sheet.dpi, rng), left, top, 0.9)[2] + sheet.dpi / 12
    sheet.stamp(_fitted(ink, 0.4 * sheet.width, 0.25 * sheet.height), left, top, 0.85)


def _picture(side: float, rng: np.random.Generator) -> Grey:
    shape = int(side * 1.15), int(side)
    return (128 + 70 * clouds(shape, rng, rng.uniform(3, 14))).clip(0, 255).astype(np.uint8)


def _draw_postage(sheet: Sheet, printer: Writer, rng: np.random.Generator) -> None:
    dpi, (code, town, state) = sheet.dpi, addresses.us_place(rng)
    right, top = sheet.width - rng.uniform(0.15, 0.4) * dpi, rng.uniform(0.12, 0.3) * dpi
    kind = rng.integers(3)
    if kind == 0:
        sheet.stamp(_picture(0.75 * dpi, rng), right - 0.75 * dpi, top, 0.9)
        waves = np.zeros((int(0.7 * dpi), int(1.5 * dpi)), np.uint8)
        x = np.arange(waves.shape[1])
        for y in np.linspace(0.1, 0.6, 6) * dpi:
            points = np.stack([x, y + 0.04 * dpi * np.sin(x * 12 / dpi)], axis=1).astype(np.int32)
            cv2.polylines(waves, [points], False, (255,), 2)
        right = sheet.stamp(waves, right - 1.6 * dpi, top, 0.7)[0]
        lines = [f"{town.upper()} {state} {code}", f"{rng.integers(1, 29)} JAN 2026 PM"]
    elif kind == 1:
        lines = ["US POSTAGE", f"$ 000.{digits(2, rng)}", f"ZIP {code}", f"02 {digits(10, rng)}"]
    else:
        lines = ["PRESORTED", "US POSTAGE PAID", f"{town.upper()} {state}", f"PERMIT {code}"]
    ink = _fitted(write_block(printer, lines, 0.08 * dpi, rng), 0.26 * sheet.width, dpi)
    box = sheet.stamp(ink, right - ink.shape[1] - 0.1 * dpi, top + 0.1 * dpi, rng.uniform(0.5, 0.9))
    if kind == 2:
        sheet.frame(np.add(box, np.array([-1, -1, 1, 1]) * 0.06 * dpi).tolist(), 0.8)


def _draw_slogan(sheet: Sheet, printer: Writer, avoid: Rectangle, rng: np.random.Generator) -> None:
    text = pick(_SLOGANS, rng).format(*(digits(count, rng) for count in range(6)))
    ink = write_block(printer, [text], rng.uniform(0.06, 0.16) * sheet.dpi, rng)
    left, top = rng.uniform((0.02, 0.45), (0.6, 0.93)) * (sheet.width, sheet.height)
    room = 0.2 * sheet.dpi
    if left + ink.shape[1] + 2 * room < avoid[0] or top > avoid[3] + room:
        sheet.stamp(ink, left, top, 0.85)


def _draw_barcode(sheet: Sheet, routing: str, address: Rectangle, rng: np.random.Generator) -> None:
    ink = np.zeros((30, 65 * 10), np.uint8)
    for place, bar in enumerate(encode(f"00{digits(18, rng)}", routing)):
        rows = slice(0 if bar in "FA" else 10, 30 if bar in "FD" else 20)
        ink[rows, 10 * place : 10 * place + 4] = 255
    ink = rescale(ink, sheet.dpi / rng.uniform(205, 235))
    left, top = float(address[0]), address[3] + 0.05 * sheet.dpi
    if rng.random() < 0.4:
        left, top = sheet.width - 3.8 * sheet.dpi, sheet.height - 0.35 * sheet.dpi
    sheet.stamp(ink, min(left, sheet.width - 3.4 * sheet.dpi), top, 0.9)


def _draw_back(
    sheet: Sheet, writer: Writer, sender: Address, printer: Writer, rng: np.random.Generator
) -> None:
    flap = np.zeros(sheet.page.shape, np.uint8)
    tip = sheet.width // 2, int(sheet.height * rng.uniform(0.4, 0.6))
    cv2.polylines(flap, [np.array([(0, 0), tip, (sheet.width, 0)], np.int32)], False, (255,), 2)
    sheet.stamp(flap, 0, 0, rng.uniform(0.1, 0.6))
    if rng.random() < 0.5:
        ink = write_block(writer, sender.lines, 0.11 * sheet.dpi, rng)
        ink = _fitted(ink, 0.4 * sheet.width, 0.28 * sheet.height)
        sheet.stamp(ink, (sheet.width - ink.shape[1]) / 2, 0.05 * sheet.height, 0.85)
    else:
        ink = write_block(printer, [digits(5, rng)], rng.uniform(0.05, 0.1) * sheet.dpi, rng)
        left = rng.uniform(0.03, 0.85) * sheet.width
        sheet.stamp(ink, left, rng.uniform(0.86, 0.94) * sheet.height, 0.8)
