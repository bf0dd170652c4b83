"""The Intelligent Mail barcode of US mail (USPS-B-3200): find it on a page, read it, write it."""

from postsort.shared.reading.barcode.find import Barcode, find_barcodes, warm_up
from postsort.shared.reading.barcode.symbology import decode, encode

__all__ = ["Barcode", "decode", "encode", "find_barcodes", "warm_up"]
