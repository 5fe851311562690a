"""The smallest Word, PowerPoint, Excel and CSV files that hold one line of text."""

import io
import zipfile
from xml.sax.saxutils import escape

SCHEMAS = "http://schemas.openxmlformats.org"
RELATIONS = f"{SCHEMAS}/officeDocument/2006/relationships"
OFFICE_TYPE = "application/vnd.openxmlformats-officedocument"
MEDIA_TYPES = {
    "docx": f"{OFFICE_TYPE}.wordprocessingml.document",
    "pptx": f"{OFFICE_TYPE}.presentationml.presentation",
    "xlsx": f"{OFFICE_TYPE}.spreadsheetml.sheet",
    "csv": "text/csv; charset=utf-8",
}

# A part's content type, its XML, and the other parts that it refers to, by kind of relation.
Part = tuple[str, str, dict[str, str]]


def make_file(extension: str, text: str) -> bytes:
    if extension == "csv":
        return f'"{text}"\r\n'.encode()
    return _package({"docx": _word, "pptx": _slides, "xlsx": _workbook}[extension](escape(text)))


def _package(parts: dict[str, Part]) -> bytes:
    """Zip the parts. The first is the main one."""
    overrides = "".join(
        f'<Override PartName="/{name}" ContentType="{OFFICE_TYPE}.{kind}+xml"/>'
        for name, (kind, _, _) in parts.items()
    )
    files = {
        "[Content_Types].xml": (
            f'<Types xmlns="{SCHEMAS}/package/2006/content-types"><Default Extension="rels"'
            f' ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f"{overrides}</Types>"
        ),
        "_rels/.rels": _relations({"officeDocument": next(iter(parts))}),
    }
    for name, (_, xml, links) in parts.items():
        folder, _, base = name.rpartition("/")
        files[name] = xml
        if links:
            files[f"{folder}/_rels/{base}.rels"] = _relations(links)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in files.items():
            archive.writestr(name, f'<?xml version="1.0" encoding="UTF-8"?>\n{xml}')
    return buffer.getvalue()


def _relations(links: dict[str, str]) -> str:
    items = "".join(
        f'<Relationship Id="{kind}" Type="{RELATIONS}/{kind}" Target="/{target}"/>'
        for kind, target in links.items()
    )
    return f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{items}</Relationships>'


def _word(text: str) -> dict[str, Part]:
    xml = (
        f'<w:document xmlns:w="{SCHEMAS}/wordprocessingml/2006/main">'
        f"<w:body><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:body></w:document>"
    )
    return {"word/document.xml": ("wordprocessingml.document.main", xml, {})}


def _workbook(text: str) -> dict[str, Part]:
    names = f'xmlns="{SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{RELATIONS}"'
    book = (
        f"<workbook {names}><sheets>"
        '<sheet name="Sheet1" sheetId="1" r:id="worksheet"/></sheets></workbook>'
    )
    sheet = (
        f'<worksheet {names}><sheetData><row r="1"><c r="A1" t="inlineStr">'
        f"<is><t>{text}</t></is></c></row></sheetData></worksheet>"
    )
    return {
        "xl/workbook.xml": ("spreadsheetml.sheet.main", book, {"worksheet": "xl/sheet1.xml"}),
        "xl/sheet1.xml": ("spreadsheetml.worksheet", sheet, {}),
    }


def _slides(text: str) -> dict[str, Part]:
    """A presentation must have a master, a layout and a theme, even for one slide."""
    drawing = f'xmlns:a="{SCHEMAS}/drawingml/2006/main"'
    names = f'{drawing} xmlns:p="{SCHEMAS}/presentationml/2006/main" xmlns:r="{RELATIONS}"'
    page = (
        '<p:cSld><p:spTree><p:nvGrpSpPr><p:cNvPr id="1" name=""/><p:cNvGrpSpPr/><p:nvPr/>'
        "</p:nvGrpSpPr><p:grpSpPr/>{}</p:spTree></p:cSld>"
    )
    text_box = (
        '<p:sp><p:nvSpPr><p:cNvPr id="2" name="Text"/><p:cNvSpPr txBox="1"/><p:nvPr/></p:nvSpPr>'
        '<p:spPr><a:xfrm><a:off x="914400" y="2743200"/><a:ext cx="7315200" cy="914400"/></a:xfrm>'
        '<a:prstGeom prst="rect"/></p:spPr>'
        f"<p:txBody><a:bodyPr/><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:txBody></p:sp>"
    )
    accents = [*(f"accent{number}" for number in range(1, 7)), "hlink", "folHlink"]
    colour_map = " ".join(f'{name}="{name}"' for name in accents)
    colours = {"dk1": "000000", "lt1": "FFFFFF", "dk2": "000000", "lt2": "FFFFFF"}
    scheme = "".join(
        f'<a:{name}><a:srgbClr val="{value}"/></a:{name}>'
        for name, value in (colours | dict.fromkeys(accents, "336699")).items()
    )
    font = '<a:latin typeface="Arial"/><a:ea typeface=""/><a:cs typeface=""/>'
    fills, effects = "<a:noFill/>" * 3, "<a:effectStyle><a:effectLst/></a:effectStyle>" * 3
    theme = (
        f'<a:theme {drawing}><a:themeElements><a:clrScheme name="Plain">{scheme}</a:clrScheme>'
        f'<a:fontScheme name="Plain"><a:majorFont>{font}</a:majorFont>'
        f"<a:minorFont>{font}</a:minorFont></a:fontScheme>"
        f"<a:fmtScheme><a:fillStyleLst>{fills}</a:fillStyleLst>"
        f"<a:lnStyleLst>{'<a:ln/>' * 3}</a:lnStyleLst><a:effectStyleLst>{effects}"
        f"</a:effectStyleLst><a:bgFillStyleLst>{fills}</a:bgFillStyleLst></a:fmtScheme>"
        "</a:themeElements></a:theme>"
    )
    presentation = (
        f"<p:presentation {names}><p:sldMasterIdLst>"
        '<p:sldMasterId id="2147483648" r:id="slideMaster"/></p:sldMasterIdLst>'
        '<p:sldIdLst><p:sldId id="256" r:id="slide"/></p:sldIdLst>'
        '<p:sldSz cx="9144000" cy="6858000"/><p:notesSz cx="6858000" cy="9144000"/>'
        "</p:presentation>"
    )
    master = (
        f"<p:sldMaster {names}>{page.format('')}"
        f'<p:clrMap bg1="lt1" tx1="dk1" bg2="lt2" tx2="dk2" {colour_map}/><p:sldLayoutIdLst>'
        '<p:sldLayoutId id="2147483649" r:id="slideLayout"/></p:sldLayoutIdLst></p:sldMaster>'
    )
    layout = f"<p:sldLayout {names}>{page.format('')}</p:sldLayout>"
    slide = f"<p:sld {names}>{page.format(text_box)}</p:sld>"
    to_master, to_layout = {"slideMaster": "ppt/master.xml"}, {"slideLayout": "ppt/layout.xml"}
    to_slide, to_theme = {"slide": "ppt/slide1.xml"}, {"theme": "ppt/theme.xml"}
    return {
        "ppt/presentation.xml": (
            "presentationml.presentation.main",
            presentation,
            to_master | to_slide | to_theme,
        ),
        "ppt/master.xml": ("presentationml.slideMaster", master, to_layout | to_theme),
        "ppt/layout.xml": ("presentationml.slideLayout", layout, to_master),
        "ppt/slide1.xml": ("presentationml.slide", slide, to_layout),
        "ppt/theme.xml": ("theme", theme, {}),
    }
