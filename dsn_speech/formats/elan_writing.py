"""Writing ELAN's .eaf files: new ones, and copies of a user's with more tiers."""

import mimetypes
import re
from collections.abc import Collection, Sequence
from itertools import count
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from dsn_speech.formats.elan import ALIGNER, time_origin
from dsn_speech.formats.tiers import Tier
from dsn_speech.formats.whereabouts import path_from

_TYPE = "dsn-speech"
_SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def new_document() -> Element:
    # The date is fixed, so that the same labels give the same file.
    about = {"AUTHOR": "", "DATE": "2000-01-01T00:00:00Z", "FORMAT": "2.8", "VERSION": "2.8"}
    about[_SCHEMA] = "http://www.mpi.nl/tools/elan/EAFv2.8.xsd"
    document = Element("ANNOTATION_DOCUMENT", about)
    SubElement(document, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    return document


def write_eaf(
    document: Element,
    tiers: Sequence[Tier],
    recording: Path,
    folder: Path,
    replaced: Collection[str] = (),
) -> str:
    """`document`, which is changed, with `tiers` in place of those named in `replaced`.

    Args:
        folder: Where the file will lie, from which ELAN finds the `recording`.
    """
    _link(_part(document, "HEADER", 0), recording, folder)
    slots = _part(document, "TIME_ORDER", 1)
    for old in [tier for tier in document.findall("TIER") if tier.get("TIER_ID") in replaced]:
        document.remove(old)
    used = {value for element in document.iterfind("TIER//*") for value in element.attrib.values()}
    slots[:] = [slot for slot in slots if slot.get("TIME_SLOT_ID") in used]
    numbers = count(1 + max(map(int, re.findall(r"\d{1,9}", " ".join(used))), default=0))
    origin = time_origin(document, recording)

    def slot_at(seconds: float) -> str:
        name = f"ts{next(numbers)}"
        time = max(0, round(1000 * seconds - origin))
        SubElement(slots, "TIME_SLOT", TIME_SLOT_ID=name, TIME_VALUE=str(time))
        return name

    place = 2 + len(document.findall("TIER") + document.findall("LICENSE"))
    for offset, tier in enumerate(tiers):
        element = _empty_tier(tier)
        for s in tier.segments:
            if s.label and round(1000 * s.end - origin) > max(0, round(1000 * s.start - origin)):
                annotation = SubElement(
                    SubElement(element, "ANNOTATION"),
                    "ALIGNABLE_ANNOTATION",
                    TIME_SLOT_REF1=slot_at(s.start),
                    TIME_SLOT_REF2=slot_at(s.end),
                    ANNOTATION_ID=f"a{next(numbers)}",
                )
                SubElement(annotation, "ANNOTATION_VALUE").text = s.label
        document.insert(place + offset, element)
    if document.find(f"LINGUISTIC_TYPE[@LINGUISTIC_TYPE_ID='{_TYPE}']") is None:
        kind = Element("LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=_TYPE, TIME_ALIGNABLE="true")
        document.insert(place + len(tiers), kind)
    for last in document.iterfind("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']"):
        last.text = str(next(numbers))
    ElementTree.indent(document, "    ")
    text = _NOT_XML.sub("\ufffd", ElementTree.tostring(document, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _part(document: Element, tag: str, place: int) -> Element:
    if (part := document.find(tag)) is None:
        document.insert(place, part := Element(tag))
    return part


def _empty_tier(tier: Tier) -> Element:
    element = Element("TIER", LINGUISTIC_TYPE_REF=_TYPE, TIER_ID=tier.name)
    if tier.participant:
        element.set("PARTICIPANT", tier.participant)
    if tier.by_aligner:
        element.set("ANNOTATOR", ALIGNER)
    return element


def _link(header: Element, recording: Path, folder: Path) -> None:
    """A user's own links stay, but that to the recording must lead there from the new folder."""
    links = header.findall("MEDIA_DESCRIPTOR")
    if not links:
        kind = mimetypes.guess_type(recording)[0] or "audio/*"
        link = Element("MEDIA_DESCRIPTOR", MEDIA_URL=recording.absolute().as_uri(), MIME_TYPE=kind)
        header.insert(0, link)
        links = [link]
    names = (recording.name, quote(recording.name, errors="surrogateescape"))
    for link in links:
        if link.get("MEDIA_URL", "").endswith(names):
            link.set("RELATIVE_MEDIA_URL", f"./{path_from(folder, recording)}")
