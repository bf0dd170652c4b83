"""Cut a page's resources down to the images and forms that it draws.

Some writers list every image on every page, and a plain copy of a page would take them all along.
A form here is PDF's word for a group of drawing instructions that has a name.
"""

from typing import Any

import pikepdf

from postsort.shared.scans.failures import damaged

_DEEPEST_FORM = 8


class _Scope:
    """The images and forms that one dictionary of resources lists, and those that were drawn."""

    def __init__(self, resources: Any) -> None:
        self._others = {name: resources[name] for name in resources or ()}
        self.listed = self._others.pop("/XObject", {})
        self.drawn: dict[str, Any] = {}

    def resources(self) -> pikepdf.Dictionary:
        return pikepdf.Dictionary(self._others | {"/XObject": pikepdf.Dictionary(self.drawn)})


def keep_what_is_drawn(page: Any, content: pikepdf.Stream) -> list[Any]:
    """Give `page` resources that list nothing else, and return its images and their masks."""
    page_scope = _Scope(page.get("/Resources"))
    images: list[Any] = []

    def visit(instructions: pikepdf.Stream, scope: _Scope, depth: int) -> None:
        for instruction in pikepdf.parse_content_stream(instructions, "Do"):
            name = str(instruction.operands[0]) if instruction.operands else "/"
            if name in scope.drawn:
                continue
            scope.drawn[name] = each = scope.listed.get(name)
            if not isinstance(each, pikepdf.Stream) or depth > _DEEPEST_FORM:
                raise damaged("PDF page", "its image is missing")
            if each.get("/Subtype") != "/Form":
                images.append(each)
                if isinstance(mask := each.get("/SMask"), pikepdf.Stream):
                    images.append(mask)
            elif "/XObject" in each.get("/Resources", ()):
                visit(each, own := _Scope(each.Resources), depth + 1)
                each.Resources = own.resources()
            else:
                # This form borrows its names, so it may draw another image on each page that
                # shares it. It must be left as it is.
                visit(each, page_scope if "/Resources" in each else scope, depth + 1)

    visit(content, page_scope, 0)
    page.Resources = page_scope.resources()
    return images
