"""Write one page as a PDF of its own, with all that a viewer needs to show it the same way."""

import io
from typing import Any

import pikepdf

from postsort.shared.scans.jpeg import with_height

_FORM_SETTINGS = ("/DA", "/DR", "/Q", "/NeedAppearances")
_DEEPEST_FIELD = 32


def write_single_page(pdf: pikepdf.Pdf, page: Any, images: list[Any]) -> bytes:
    with pikepdf.new() as single:
        copy = single.copy_foreign(page)
        copy.Type, copy.Parent = pikepdf.Name.Page, single.Root.Pages
        single.Root.Pages.Kids, single.Root.Pages.Count = [copy], 1
        for name, settings in _document_settings(pdf, page).items():
            single.Root[name] = single.copy_foreign(pdf.make_indirect(pikepdf.Dictionary(settings)))
        for image in images:
            _state_height(image, single)
        single.save(
            buffer := io.BytesIO(),
            compress_streams=False,
            stream_decode_level=pikepdf.StreamDecodeLevel.none,
            fix_metadata_version=False,
            static_id=True,
        )
    return buffer.getvalue()


def _document_settings(pdf: pikepdf.Pdf, page: Any) -> dict[str, dict[str, Any]]:
    """Which layers are hidden and how fields are drawn are said once for the whole document."""
    settings: dict[str, dict[str, Any]] = {}
    if isinstance(layers := pdf.Root.get("/OCProperties"), pikepdf.Dictionary):
        settings["/OCProperties"] = dict(layers.items())
    form = pdf.Root.get("/AcroForm")
    if isinstance(form, pikepdf.Dictionary) and (fields := _fields(page)):
        kept = {name: form[name] for name in _FORM_SETTINGS if name in form}
        settings["/AcroForm"] = kept | {"/Fields": fields}
    return settings


def _fields(page: Any) -> list[Any]:
    """The topmost field of each of the page's widgets."""
    fields = {}
    for field in page.get("/Annots", ()):
        if isinstance(field, pikepdf.Dictionary) and field.get("/Subtype") == "/Widget":
            for _ in range(_DEEPEST_FIELD):
                field = field.get("/Parent", field)
            fields[field.objgen] = field
    return list(fields.values())


def _state_height(image: Any, single: pikepdf.Pdf) -> None:
    """A sheet-fed scanner may start a JPEG before it knows the height, which only the PDF gives."""
    if image.get("/Filter") in (pikepdf.Name.DCTDecode, [pikepdf.Name.DCTDecode]):
        stored = image.read_raw_bytes()
        if (mended := with_height(stored, int(image.get("/Height", 0)))) is not stored:
            copy: Any = single.copy_foreign(image)
            copy.write(mended, filter=copy.Filter, decode_parms=copy.get("/DecodeParms"))
