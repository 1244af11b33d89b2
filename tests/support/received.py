"""Ordinary files of the kinds that people are sent, written from their formats."""
import base64
import struct
import zipfile
from email.message import EmailMessage

from specimens import pdf, zip_of

OOXML = "http://schemas.openxmlformats.org"
RUSSIAN = ("Город;Улица;Заметка\nМосква;Тверская;доставка задерживается на два дня\n"
           "Казань;Баумана;получатель просил позвонить перед приездом\n")
TABLES = {
    "cp932": "駅,路線,備考\n東京,中央線,朝はとても混んでいます①\n新宿,山手線,乗り換えに時間がかかります\n",
    "gbk": "城市,人口,说明\n北京,2100,我们的总部设在这个城市\n上海,2400,这里是最大的港口和金融中心\n",
    "koi8-r": RUSSIAN,
    "cp1251": RUSSIAN,
    "iso-8859-2": "Miasto;Uwagi\nŁódź;przesyłka będzie późno, proszę o cierpliwość\n"
                  "Gdańsk;odbiorca prosił, żeby wcześniej zadzwonić i potwierdzić godzinę\n",
    "cp1252": "Ville;Remarque\nOrléans;livraison prévue à midi, coût 5 €\nNîmes;déjà payée\n",
}
# 128 by 64 red pixels, as heif-enc wrote them. The media image has only decoders.
HEIF_PICTURES = {
    "a.heic": base64.b64decode(
        "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAUJtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAA"
        "AAAAAAAAAAAAAA5waXRtAAAAAAABAAAAImlsb2MAAAAAREAAAQABAAAAAAFmAAEAAAAAAAAAIgAAACNpaW5mAAAA"
        "AAABAAAAFWluZmUCAAAAAAEAAGh2YzEAAAAAwmlwcnAAAACkaXBjbwAAAHhodmNDAQNwAAAAAAAAAAAAHvAA/P34"
        "+AAADwMgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQCEAAQArQgEBA3AAAAMAkAAAAwAAAwAeoBAgQWW6kkpr"
        "m4EBAwIAAAMAAgAAAwACECIAAQAHRAHBcrAiQAAAABRpc3BlAAAAAAAAAIAAAABAAAAAEHBpeGkAAAAAAwgICAAA"
        "ABZpcG1hAAAAAAAAAAEAAQOBAoMAAAAqbWRhdAAAAB4oAa8TgOaocNP//iaUf/0654fp5dLSeb2Q7muzwfA="),
    "a.avif": base64.b64decode(
        "AAAAHGZ0eXBhdmlmAAAAAGF2aWZtaWYxbWlhZgAAAOptZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAA"
        "AAAAAAAAAAAAAA5waXRtAAAAAAABAAAAImlsb2MAAAAAREAAAQABAAAAAAEOAAEAAAAAAAAAJwAAACNpaW5mAAAA"
        "AAABAAAAFWluZmUCAAAAAAEAAGF2MDEAAAAAamlwcnAAAABLaXBjbwAAABNjb2xybmNseAACAAIABoAAAAAMYXYx"
        "Q4EADAAAAAAUaXNwZQAAAAAAAACAAAAAQAAAABBwaXhpAAAAAAMICAgAAAAXaXBtYQAAAAAAAAABAAEEgYIDhAAA"
        "AC9tZGF0EgAKCRgZf/7BAgIGhDIYFAAFFFFCALTbeoVuXP/wamhLV1r9Ksjd"),
}


def legacy_zip(encoding, names):
    """As Windows writes it: names in a code page, and no flag that says UTF-8."""
    raw = [name.encode(encoding) for name in names]
    fillers = [f"{number}".ljust(len(name), "Z") for number, name in enumerate(raw)]
    data = zip_of(dict.fromkeys(fillers, b"content"), zipfile.ZIP_STORED)
    for filler, name in zip(fillers, raw):
        data = data.replace(filler.encode(), name)
    return data


def letter():
    message = EmailMessage()
    message["From"], message["Subject"] = "Zoë <zoe@example.com>", "Счёт за май"
    message.set_content("Счёт приложен.\n", charset="koi8-r", cte="base64")
    message.add_alternative("<p>See the <a href='https://example.com/pay'>bill</a></p>", "html")
    message.add_attachment(pdf([["Amount due 77"]]), "application", "pdf", filename="счёт.pdf")
    message.add_attachment("имя\n", "csv", "cp1251", "base64", filename="short.csv")
    return bytes(message)


def compound_file(tree):
    """An OLE file of {name: bytes or another such tree}, with every stream in the mini stream."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF
    entries, mini, mini_table = [], bytearray(), []

    def chain(table, size, unit):
        first, count = len(table), -(-size // unit)
        table += [*range(first + 1, first + count), end][:count]
        return first if count else end

    def add(name, content):
        entry = {"name": name, "kind": 1, "next": free, "child": free, "start": 0, "size": 0}
        entries.append(entry)
        if isinstance(content, bytes):
            assert len(content) < 4096
            entry.update(kind=2, start=chain(mini_table, len(content), 64), size=len(content))
            mini.extend(content + bytes(-len(content) % 64))
            return entry
        previous, link = entry, "child"
        for item in content.items():
            previous[link] = len(entries)
            previous, link = add(*item), "next"
        return entry

    root, table, body = add("Root Entry", tree), [0xFFFFFFFD], bytearray()

    def store(data):
        body.extend(data + bytes(-len(data) % 512))
        return chain(table, len(data), 512)

    def numbers(values):
        return struct.pack(f"<{len(values)}I", *values) + b"\xff" * (-4 * len(values) % 512)

    root.update(kind=5, start=store(mini), size=len(mini))
    small = store(numbers(mini_table))
    directory = store(b"".join(struct.pack(
        "<64sHBBIII36xIQ", each["name"].encode("utf-16-le"), 2 * len(each["name"]) + 2,
        each["kind"], 1, free, each["next"], each["child"], each["start"], each["size"])
        for each in entries))
    header = struct.pack("<8s16x5H6x10I", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", 62, 3, 0xFFFE, 9, 6,
                         0, 1, directory, 0, 4096, small, -(-len(mini_table) // 128), end, 0, 0)
    return header.ljust(512, b"\xff") + numbers(table) + body


def outlook_message():
    def text(tag, value):
        return {f"__substg1.0_{tag}001F": value.encode("utf-16-le")}

    code_page = struct.pack("<HHIQ", 3, 0x3FFD, 0, 1251)
    return compound_file({
        **text("0037", "Счёт за май"), "__substg1.0_1000001E": "Счёт приложен.".encode("cp1251"),
        "__properties_version1.0": bytes(32) + code_page,
        "__recip_version1.0_#00000000": {**text("3001", "Zoë"), **text("39FE", "zoe@example.com")},
        "__attach_version1.0_#00000000": {**text("3707", "счёт.pdf"),
                                          "__substg1.0_37010102": pdf([["Amount due 77"]])},
        "__attach_version1.0_#00000001": {**text("3001", "Earlier"), "__substg1.0_3701000D": {
            **text("1000", "first note"), "__properties_version1.0": bytes(24)}}})


def workbook(sheets, print_area):
    main = f'xmlns="{OOXML}/spreadsheetml/2006/main"'
    kinds = f"{OOXML}/officeDocument/2006/relationships"

    def relations(kind, targets):
        rows = "".join(f'<Relationship Id="r{number}" Type="{kinds}/{kind}" Target="{target}"/>'
                       for number, target in enumerate(targets))
        return f'<Relationships xmlns="{OOXML}/package/2006/relationships">{rows}</Relationships>'

    def sheet(rows):
        cells = "".join("<row>" + "".join(f'<c t="inlineStr"><is><t>{cell}</t></is></c>'
                                          for cell in row) + "</row>" for row in rows)
        return f"<worksheet {main}><sheetData>{cells}</sheetData></worksheet>"

    listed = "".join(f'<sheet name="{name}" sheetId="{number + 1}" r:id="r{number}" '
                     f'state="{"hidden" if number else "visible"}"/>'
                     for number, name in enumerate(sheets))
    return zip_of({
        "[Content_Types].xml":
            f'<Types xmlns="{OOXML}/package/2006/content-types"><Default Extension="rels" '
            'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            '<Override PartName="/xl/workbook.xml" ContentType="application/vnd.openxmlformats-'
            'officedocument.spreadsheetml.sheet.main+xml"/></Types>',
        "_rels/.rels": relations("officeDocument", ["xl/workbook.xml"]),
        "xl/_rels/workbook.xml.rels":
            relations("worksheet", [f"{number}.xml" for number in range(len(sheets))]),
        "xl/workbook.xml":
            f'<workbook {main} xmlns:r="{kinds}"><sheets>{listed}</sheets><definedNames>'
            f'<definedName name="_xlnm.Print_Area" localSheetId="0">{print_area}</definedName>'
            "</definedNames></workbook>",
        **{f"xl/{number}.xml": sheet(rows) for number, rows in enumerate(sheets.values())}})


def ods_with_its_type_last(cell):
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    spaces = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
                      for name in ("office", "table", "text", "manifest"))
    return zip_of({
        "META-INF/manifest.xml":
            f'<manifest:manifest {spaces}><manifest:file-entry manifest:full-path="/" '
            f'manifest:media-type="{kind}"/><manifest:file-entry manifest:full-path="content.xml" '
            'manifest:media-type="text/xml"/></manifest:manifest>',
        "content.xml":
            f'<office:document-content {spaces}><office:body><office:spreadsheet>'
            f'<table:table table:name="One"><table:table-row><table:table-cell><text:p>{cell}'
            "</text:p></table:table-cell></table:table-row></table:table></office:spreadsheet>"
            "</office:body></office:document-content>",
        "mimetype": kind}, zipfile.ZIP_STORED)


def epub(sentence):
    return zip_of({
        "mimetype": "application/epub+zip",
        "META-INF/container.xml":
            '<container><rootfiles><rootfile full-path="a.opf"/></rootfiles></container>',
        "a.opf": '<package><manifest><item id="one" href="one.html"/></manifest>'
                 '<spine><itemref idref="one"/></spine></package>',
        "one.html": f"<html><body><p>{sentence}</p></body></html>"}, zipfile.ZIP_STORED)


def japanese_pdf(text):
    """Its font is named, and not embedded."""
    font = ("/Subtype /Type0 /BaseFont /HeiseiMin-W3 /Encoding /UniJIS-UCS2-H /DescendantFonts [<< "
            "/Subtype /CIDFontType0 /BaseFont /HeiseiMin-W3 /FontDescriptor << /Flags 6 >> "
            "/CIDSystemInfo << /Registry (Adobe) /Ordering (Japan1) /Supplement 2 >> >>]")
    return pdf([[text]], font=font, encoding="utf-16-be")
