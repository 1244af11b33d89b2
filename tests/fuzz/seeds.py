"""What each target starts from: inputs that its parser accepts, and some that it must refuse."""
import base64
import io
import json
import shutil
import struct
import tarfile
import zipfile
from pathlib import Path

from findings import FINDINGS

ROOT = Path(__file__).parents[2]


def vector(width, data):
    return len(data).to_bytes(width, "big") + data


def compare():
    table = 'id;name;born;pay;phone\r\n1;"Zoë ""Z"" Lee";12/03/1984;1.234,50;+44 20 7946 0001\r\n'
    table += "2;王小明;3rd March 1990;1,234.5 1.5E-03;10.0.0.1\r\n"
    return [table.encode(), table.encode("utf-16"), b"Title\n\npublic,b\n1,2\n3,4\n",
            b'{"a": [1e9, null, [true, "\\ud83d\\u00e9"]], "public": {"c": "2024-01-02T03:04"}}{}',
            b"one line of %41 text &#233; that is longer than a passage 12:00:00\n" * 6], [
            b"\xff\xfe\x00\xd8", b"caf\xe9", b"a\0b", b"%PDF-1.4"]


def terminal():
    return ["é漢😀 \33[1;38:2::1:2:3m\r\n\33[3;4H\33[2J\33(0q\33M\33[?25l\33[2T".encode(),
            b"\33[?1049h\33[>1u\33[>4;2m\33=\33[2;9r\33[3 q\33[?2004h\33[<u\33[4h",
            b"\33[6n\33[>c\33[?u\33]11;?\a\a", b"\33[>1u" * 16], [
            b"\33]52;c;eA==\a\33]0;title\33\\", b"\33P$qm\33\\\33[21t\33[1;2;3;4;5T",
            "\x9b\u202e\u2066".encode() + b"\xf0\x9f\xff", b"\33[" + b"1;" * 70 + b"m"]


def git():
    one, two = b"1" * 40, b"2" * 40
    moved = b"%s %s A <a@b> 1 +0000\tcheckout: moving from %s to main\n" % (one, two, one)
    return [b"100644 a\0" + bytes(20) + b"40000 dir\0" + bytes(range(20)),
            b"tree %s\nparent %s\nauthor A <a@b> 1 +0000\ngpgsig x\n y\n\nSubject\n" % (one, two),
            b"object %s\ntype commit\ntag v1\n\nText\n-----BEGIN PGP SIGNATURE-----\n" % one,
            b"\f".join([b"HEAD", b"ref: refs/heads/a\n", b"refs/heads/a", b"ref: refs/heads/b",
                        b"packed-refs", one + b" refs/heads/b\n", b"refs/stash", two, b"logs/HEAD",
                        moved, b"logs/refs/stash", moved * 2, b"worktrees/w/HEAD", one])], [
            b"100644 a\0short", b"tree 12\n", b"refs/heads/a..b\f" + one, b"refs/heads/a\fnone"]


def body():
    prose = b'a \\"line\\"\\n' * 6
    return [b'{"model": "%s", "parts": ["%s\\u00e9%s", {"url": "data:%s"}]}' % ((prose,) * 4),
            b'{"model": "m", "tools": [{"type": "custom"}], "schema": {"url": "\\u00e9"}}',
            b'{"parts": [[{"a": {"image_url": "data:,"}}], 1e3, true], "b": null, "query": "{a}"}',
            b'query Q($a: [B] = [{c: "\\"}"}]) {d(e: """f""")} # g\r\nfragment h on I {j}'], [
            b'{"tools": [{"TYPE": "fetch"}]}', b'{"model": "search", "model": "m"}', b"beta=true&a",
            b'{"parts": {"imageUrl": {"url": "https://a.test"}}}', b"{a} mutation {b}"]


def http2():
    def frame(sender, kind, flags, payload=b"", stream=1):
        return struct.pack(">BBHBBI", sender, 0, len(payload), kind, flags, stream) + payload

    def block(sender, flags, *fields, stream=1):
        return frame(sender, 1, 4 | flags, b"".join(
            b"\0" + vector(1, name) + vector(1, value) for name, value in fields), stream)

    def request(*fields, path=b"/ok", flags=0, stream=1):
        return block(0, flags, (b":method", b"POST"), (b":scheme", b"https"), (b":path", path),
                     (b":authority", b"a"), *fields, stream=stream)

    grpc, ok = (b"content-type", b"application/grpc"), (b":status", b"200")
    call = request(grpc) + frame(0, 0, 1, b"\0" + vector(4, b"a")) + block(1, 0, ok, grpc)
    plain = request(flags=1) + block(1, 0, ok)
    return [call + frame(1, 0, 0, b"\0" + vector(4, b"s3cret"))
            + block(1, 1, (b"grpc-status", b"16")),
            request((b"host", b"a")) + block(1, 0, (b":status", b"100")) + block(0, 1, (b"a", b"b"))
            + block(1, 0, ok, (b"set-cookie", b"a"), (b"content-length", b"1"))
            + frame(0x41, 0, 1, b"a"),
            plain + frame(0, 6, 0, bytes(8), 0) + frame(0, 8, 0, b"\0\0\0\1")
            + request(stream=3) + frame(1, 7, 0, b"\0\0\0\1\0\0\0\0", 0)
            + frame(0x40, 3, 0, bytes(4))], [
            request(path=b"/no"), request() + block(0, 1, (b"forbidden", b"a")),
            plain + frame(1, 0, 0, b"s3cret") + frame(1, 0, 1, b"/value"),
            call + frame(1, 0, 0, b"\1" + vector(4, b"a")), plain + frame(0x81, 0, 0, b"a"),
            call + frame(0x81, 0, 0, b"\0" + vector(4, b"a")),
            request(grpc) + block(1, 1, ok, (b"a", b"s3cret%2Fvalue")),
            request(flags=1) + block(1, 0, ok, (b"content-encoding", b"gzip"))]


def questions():
    line = b"0123456789abcdef 4000000000 %s\n"
    return [line % b"example.com:443" * 5, line % b"[2a0f::1]:80"], [
            line % b"\33[2J.example.com:80", line % b"example.com", b"../a 4000000000 a.b:80\n"]


def client_hello():
    def hello(*names, record_size=999):
        extensions = b"".join(b"\0\0" + vector(2, vector(2, b"\0" + vector(2, name)))
                              for name in names)
        body = (b"\3\3" + bytes(32) + vector(1, b"id") + vector(2, b"\x13\1") + vector(1, b"\0")
                + (vector(2, b"\0\x2b" + vector(2, b"\2\3\4") + extensions) if names else b""))
        message = b"\1" + vector(3, body)
        return b"".join(b"\x16\3\1" + vector(2, message[at:at + record_size])
                        for at in range(0, len(message), record_size))

    return [hello(), hello(b"A.test."), hello(b"a.test", record_size=3), hello(b"192.0.2.1"),
            hello(b"[2001:db8::1]"), hello(b".".join([b"a" * 62] * 4))], [
            hello(b"a.test", b"b.test"), hello(b"a.test:443"), hello(b"0x7f"), hello(b"a\0b.test")]


def http():
    def message(first, *fields, body=b""):
        return b"\r\n".join([first, *fields, b"", body])

    secret, chunked = b"s3cret/value", b"Transfer-Encoding: chunked"
    return [message(b"GET /a/b/%41?x=1&api_key=2 HTTP/1.1", b"Host: a.b",
                    b"Connection: x, y", b"X: 1"),
            message(b"PUT /a HTTP/1.0", b"Authorization: Bearer mark", b"Content-Length: 2",
                    body=b"ab"),
            message(b"GET /a/../b HTTP/1.1",
                    b"Authorization: Basic " + base64.b64encode(b"u@h:mark"),
                    b"Sec-WebSocket-Protocol: v1.chat, x"),
            message(b"POST / HTTP/1.1", chunked,
                    body=b"2;x\r\nab\r\nA\r\n0123456789\r\n0\r\nS: 1\r\n\r\n"),
            message(b"HTTP/1.1 200 OK", chunked, body=b"3\r\ns3c\r\n9\r\nret/value\r\n0\r\n\r\n"),
            message(b"HTTP/1.0 401 No", body=b" ".join(
                [base64.b64encode(secret), b"s3cret%2Fvalue", b"s3cret\\/value",
                 b"s3cret\\u002fvalue"])),
            message(b"HTTP/1.1 101 ", body=b"\1\3s3c\x89\x0c" + secret + b"\x80\x7e\0\x09ret/value"
                    + b"\x82\x7f" + vector(8, b" " * 300)),
            message(b"GET / HTTP/1.1", *[b"a:"] * 256),
            message(b"GET / HTTP/1.1", b"Proxy-A: " + b"a" * 9000)], [
            message(b"GET / HTTP/1.1", b"A: " + b"a" * 65530),
            message(b"PUT / HTTP/1.1", b"Content-Length: 1", chunked),
            message(b"PUT / HTTP/1.1", chunked, body=b"1\nx\r\n"), b"GET / HTTP/1.1\nA: b\n\n",
            message(b"GET /" + b"a" * 8192 + b" HTTP/1.1")]


def policy():
    return [b"format 1\nlevel 1\nmode report 2000\nworkspace /a%20b\ntier public never a.test\n"
            b"run public 2000 GET,HEAD *.b.test:8443/a/*\nprofile public never x.b.test:8443/a/\n",
            b"format 1\r\n# note\nlevel 0\npack local never localhost:80\nrun local 9 [::1]:1/a\n",
            b"format 1\nglobal public never 8.8.8.8\nglobal local never 10.0.0.1:22\n"
            b"global public never [64:ff9b::808:808]\nglobal public never [2002:a00:1::]\n",
            b"format 1\nworkspace /a\nproject public never [::ffff:127.0.0.1]:443\n"], [
            b"format 2\n", b"format 1\nlevel 1\nrun public never a.test\nrun public never a.te",
            b"format 1\nglobal public never 10.0.0.0/8\n",
            b"format 1\nglobal local never 169.254.1.1:80\n"]


def dns():
    def query(*labels, kind=1, flags=0x100):
        return (struct.pack(">6H", 7, flags, 1, 0, 0, 0) + b"".join(vector(1, x) for x in labels)
                + struct.pack(">BHH", 0, kind, 1))

    return [query(b"A", b"test"), query(b"_b-2", b"test", kind=28), query(),
            query(*[b"a" * 63] * 3, b"a" * 61)], [
            query(b"a=/"), query(*[b"a" * 63] * 4), query(b"a")[:12] + b"\xc0\x0c\0\1\0\1",
            query(b"a", flags=0x8000) + bytes([127, 198, 0, 9])]


def frames():
    def frame(kind, payload=b"", stream=0):
        return struct.pack("<II", kind | len(payload) << 8, stream) + payload

    data, end, credit, decline, failed, opening, event, launched = 1, 2, 3, 4, 14, 15, 19, 25
    ready, started, packed = frame(10, b"\1\0\0\0"), frame(11), frame(13)
    exited = frame(12, struct.pack("<II", 7, 3))

    def run(*during, after=b""):
        return b"".join([ready, started, *during, exited, after, packed])

    return [run(), run(frame(data, b"out", 1), frame(data, b"err", 2), frame(end, stream=1),
                       frame(credit, b"\0\1\0\0"), frame(decline), frame(launched)),
            run(frame(opening, stream=3), frame(opening, b"a:443", 4), frame(opening, b"ab:443", 5),
                *(frame(data, b"GET", stream) + frame(end, stream=stream) for stream in (3, 4, 5)),
                frame(event, b"\5" + bytes(11) + b"/a"), after=frame(opening, stream=6)),
            run(*(frame(opening, stream=stream) for stream in range(3, 262))),
            run(frame(opening, stream=3), frame(data, bytes(9000), 3)),
            run(frame(opening, b"a:1", 3), *[frame(data, b"stalled!", 3)] * 3)], [
            run(frame(opening, b"a:1", 3), frame(data, bytes(8192), 3), frame(data, b"xx", 3)),
            frame(failed, b"\33[2J"), ready + started + packed, ready + frame(failed, b"why"),
            run(frame(opening, stream=3), frame(opening, stream=3)), run(frame(data, b"x"))]


def outbox():
    def record(kind, path, body=b"", reason=0, section=1, size=None):
        return struct.pack("<I4BHHIqQ", 0, section, kind, reason, 0, 0o644, len(path), 5, 9,
                           len(body) if size is None else size) + path + body

    def whole(*records, length=0, version=1):
        head = struct.pack("<8sIIQQ", b"VSOUTBOX", 0, version, length, len(records))
        return head + b"".join(records)

    return [b"2d\n1d/a\ttext\n3d/up\t..\n3a\t./.\n3b\ta/../d\n1b/x\n3d/e\t../d/a\n1d/a",
            b"1../outside/x\n1/x\n3l\t../outside\n1exit/x\n3m\trelay\n3hinge\t.\n1hard\tnew\n"
            b"1folder\n2old\n3exit\tfolder\n2folder/a\n3n\tfolder/a/../..",
            b"2.\n1a\ttext\n2.git\n3l\ta\n6.", b"1.\ttext\n6.", b"1.\n1x", b"6.\twhy",
            b"1" + b"a" * 256 + b"\n1" + b"a/" * 128 + b"a",
            whole(record(2, b"d"), record(1, b"d/a", b"text"), record(3, b"l", b"d\0"),
                  record(4, b"f", reason=2), record(5, b"r", section=2), record(1, b"a\0b"),
                  record(6, b"c", b"message", section=3)),
            whole(record(1, b"large", size=256 << 10), length=8192 + (256 << 10))], [
            whole(version=2), whole(b"crc!" + record(1, b"a")[4:]),
            whole(record(1, b"a", size=9)), whole(record(1, b"a")) + b"more"]


def disarm():
    def frame(kind, payload=b""):
        return struct.pack("<I", kind | len(payload) << 8) + payload

    def file(name, *content, at=(1, 0), finding=0):
        head = struct.pack("<Q4I16s64s", 3, *at, 0, 0, b"text", b"a" * 64)
        return frame(1, head + name) + b"".join(content) + frame(9, bytes([finding]) + b"so")

    raster, pixels, finished = struct.pack("<4I", 1, 1, 3, 150), frame(6, b"rgb"), frame(10)
    page = frame(5, raster) + pixels + frame(7, bytes(16) + "é".encode())
    return [b"\4" + file(b"a.pdf", frame(4, b"\2\0\0\0"), page, page) + finished,
            b"\0" + file(b"z", finding=1) + file(b"p", frame(3, raster), pixels, at=(1, 1))
            + file(b"d", at=(2, 0), finding=4) + finished,
            b"\1" + file(b"a.csv", frame(2, b"=a"), frame(2, b"\r")) + finished,
            b"\2" + file(b"a") + frame(11, b"why"), b"\3" + file(b"a", frame(8, b"raw")) + finished,
            '../con/-a  b./com1.csv\n\ufeffsep=x\r\n"=1";-5,0+f(x)\t+$1e3%,"-1,5", ＠a\r'.encode(),
            'é\u202e.json\nID;"a\n""b", -\x7f\33[2J\u2066,-1, 2 -a()'.encode()], [
            b"\1" + file(b"a", frame(2, b"\xc3")), b"\0" + file(b"a", frame(3, raster)) + finished]


def identify():
    def zipped(method, *members):
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as archive:
            for name, text in members:
                archive.writestr(zipfile.ZipInfo(name), text, method)
        return data.getvalue()

    def compound(*streams):
        head = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1".ljust(30, b"\0") + b"\x09"
        return head.ljust(512, b"\0") + "\0".join(streams).encode("utf-16le").ljust(512, b"\0")

    sheet = [("META-INF/manifest.xml", ""),
             ("mimetype", "application/vnd.oasis.opendocument.spreadsheet")]
    return [zipped(zipfile.ZIP_STORED, *sheet), zipped(zipfile.ZIP_DEFLATED, *sheet),
            zipped(zipfile.ZIP_STORED, ("word/document.xml", "")), compound("WordDocument"),
            compound("__substg1.0_0037001F"), b"\x7fELF\2", b"\0\0\0\x18ftypavif", b"\1 %PDF-1.4",
            b"P1\n# made up\n2 1\n0 1\n", b"P5 1 1 255 \0", "é漢😀".encode(), b"\xc8\xec\xff;1\n",
            '\ufeff<?xml?><!DOCTYPE svg [<!-- a -->]><svg/>'.encode(), "a".encode("utf-16"),
            b"From a\nFrom: a\n b\nMIME-Version: 1.0\n\n", b"From: a\nContent-Type: b\n\n"], [
            b"\0\1\2", "a".encode("utf-16le"), compound("Other")]


def inventory():
    def domain(devices="", rest=""):
        return (f"<domain type='kvm' xmlns:q='http://libvirt.org/schemas/domain/qemu/1.0'>{rest}"
                f"<devices>{devices}</devices></domain>").encode()

    return [*(path.read_bytes() for path in sorted(ROOT.glob("tests/unit/golden/*.xml"))),
            domain("<interface/><filesystem/><hostdev/><vsock/><shmem/><graphics/><rng/><video/>"
                   "<channel type='pty'/><controller type='usb'/><emulator>e</emulator>"),
            domain("<disk type='dir'/><disk/><disk><source file='a'/><backingStore>"
                   "<source file='b'/>"
                   "<backingStore type='block'><source/></backingStore></backingStore></disk>"),
            domain(rest="<q:commandline/><memoryBacking><access mode='shared'/></memoryBacking>"
                   "<cpu><numa><cell/></numa></cpu>") + b"<?voidseal-snapshot s?>", b"<domain/>"], [
            b"<!DOCTYPE domain [<!ENTITY a '<interface/>'>]>" + domain("&a;"), b"<pool/>", b"<a"]


def shim():
    def part(name, **properties):
        return {"__CLASS": f"Msvm_{name}SettingData", **properties}

    def header(kind, parent=""):
        values = {"Type": kind, "Format": 3, "ParentPath": parent}
        return {"ReturnValue": 0, "SettingData": "<INSTANCE>" + "".join(
            f"<PROPERTY NAME='{name}'><VALUE>{value}</VALUE></PROPERTY>"
            for name, value in values.items()) + "</INSTANCE>"}

    def disk(name):
        return part("StorageAllocation", ResourceSubType="Microsoft:Hyper-V:Virtual Hard Disk",
                    HostResource=[f"C:\\v\\vm\\{name}.vhdx"])

    def answers(extra=(), *later):
        settings = dict(
            VirtualSystemType="Microsoft:Hyper-V:System:Realized", UserSnapshotType=2,
            VirtualSystemSubType="Microsoft:Hyper-V:SubType:2", AutomaticSnapshotsEnabled=False,
            DebugPortEnabled=0, AllowFullSCSICommandSet=False, SecureBootEnabled=True,
            __CLASS="Msvm_VirtualSystemSettingData", ConsoleMode=1, AutomaticShutdownAction=2,
            AutomaticStartupAction=2, AutomaticRecoveryAction=2,
            IsSaved=False, SecureBootTemplateId="272e7447-90a4-4563-a4b9-8e4ab00526ce")
        services = [part(f"{name}Component", EnabledState=3, DefaultEnabledStatePolicy=3)
                    for name in ("GuestServiceInterface", "KvpExchange", "Shutdown", "TimeSync",
                                 "Heartbeat", "Vss")]
        memory = part("Memory", DynamicMemoryEnabled=False)
        return [json.dumps(answer, separators=(",", ":")).encode() for answer in [
            {"EnabledState": 3}, [settings],
            [*services, memory, part("Processor", ExposeVirtualizationExtensions=False)],
            [memory, *extra], [part("Security", TpmEnabled=False)],
            [part("GuestCommunicationService", EnabledStatePolicy=3)], *later]]

    def lines(*arguments):
        return b"#" + b"\n".join(answers(*arguments))

    def reply(*fields):
        return b"".join(struct.pack("<I", len(field)) + field for field in fields)

    def raw(*replies):
        return reply(*(reply(*fields) for fields in [[b"ok", b"1"], [b"ok"], *replies]))

    job = {**header(3), "ReturnValue": 4096, "Job": "j"}
    port = part("SerialPort", InstanceID="s\\0", DebuggerMode=False,
                Connection=["\\\\.\\pipe\\pipe"])
    return [lines(), lines([port, disk("b")], header(4, "C:\\v\\p"), header(3)),
            lines([disk("a")], job, {"JobState": 7, "ErrorCode": 0}),
            raw(*([b"ok", answer] for answer in answers()))], [
            lines([part("SyntheticEthernetPort")]), lines([part("SerialPort", Connection=["x"])]),
            lines([disk("a")], job, {"JobState": 4}), lines([disk("a")], {"ReturnValue": 32769}),
            lines([disk("a")], job, {"JobState": 10, "ErrorDescription": "no"}),
            raw([b"80041003", b"denied"], [b"ok", b"{"]), b"Welcome\r\n"]


def profile():
    def shipped(*names):
        return [(ROOT / "profiles" / name).read_bytes() for name in names]

    head = "name: t\ntier: 1\n"
    return [*shipped("example.yaml", "postgres.yaml", "packs/github.yaml", "packs/npm.yaml",
                     "packs/docker.yaml", "packs/journal.yaml", "packs/git-ssh.yaml"),
            *(text.encode() for text in [
                head + "packs: [claude, npm]\nallow: ['GET *.a.test/a']\nsecrets: [KEY]\n"
                "packages: [jq]\nbundles: [b]\nroot: true\nworkspace: true\nsetup: make\n"
                "build: {run: make, files: [a, 'b*'], root: true, timeout: 2h}\n",
                head + "inputs: [tool, {source: ./tool, name: b, sha256: " + "a" * 64 + "}]\n"
                "services:\n  a: &s {command: [x], ready: y, ready_within: 1m}\n  b: {<<: *s}\n",
                head + "parameters:\n  a: {type: number, default: 3}\n"
                "  b: {type: duration, default: 1h}\n"
                "  c: {type: file, default: tool, required: true, unless: a, description: d}\n",
                "name: t\ntier: 0\nscreen: true\nrelease_limits: {file_size: 1KiB}\n"
                "packs: [pypi]\noutputs: [a/b.csv]\npublic: {inputs: [a], columns: [b]}\n"
                "patterns: ['a+']\n",
                "name: t\nextends: ./base.yaml\ntier: 2\npackages: [bc]\nenv: {A: c, B: d}\n",
                "description: d\nsettings: {a: {type: path, default: /tmp}, b: {default: 'true'},\n"
                "  c: {type: words, default: x y, repeats: true}}\n"
                "host_commands:\n  a:\n    run: [/bin/true, '${c}']\n    reads: ['${a}']\n"
                "    network: ${b}\n    variables: [A]\n    timeout: 5s\n    at_once: 2\n"
                "    arguments: [{one_of: [-a]}, {prefix: -n, characters: '01', longest: 2}]\n"
                "sockets: [{host: /nowhere/a.sock, guest: /run/a.sock}]\n",
                "%YAML 1.1\n---\r\nname: 't'\r\ntier: 3\t\nenv: {A: !!str b}\n",
                "description: d\nrole: agent\ncommand: c\nnpm: [a@1]\nkeep: [~/.a]\n"
                "needs: [b]\nfiles:\n"
                "- {path: /etc/a, source: tool}\n- {path: ~/b, content: c, executable: true}\n"
                "- {path: /etc/c, link: a}\n",
                "description: d\nallow: [a.test]\nsecrets:\n"
                "- {one_of: [{name: KEY, header: X-Key, prefix: sk-}], hosts: [a.test]}\n"]),
            head.encode("utf-16")], [text.encode() for text in [
                "name: t\ntier: 2\nallow: [a.test]\nsecrets: [KEY]\npacks: [gitub]\n",
                "name: t\nextends: ./base.yaml\ntier: 1\nscreen: false\n",
                head + "substrate: container\nmemroy: 1\ninputs: [.env]\nname: u\n",
                head + "a: &a [1, 1]\nb: &b [*a, *a]\nc: [*b, *c]\n", head + "\ta: [\n---\nb"]]


def layer():
    def member(name, kind=b"0", data=b"", **fields):
        info = tarfile.TarInfo(name)
        for field, value in {"type": kind, "size": len(data), **fields}.items():
            setattr(info, field, value)
        return info.tobuf(tarfile.PAX_FORMAT) + data + bytes(-len(data) % 512)

    def package(name, data):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(name), data + bytes(1024))
        return file.getvalue()

    opaque = {"SCHILY.xattr.trusted.overlay.opaque": "y", "SCHILY.xattr.security.capability": "a"}
    return [member("a/b", data=b"c") + member("l", b"2", linkname="../a") + member("l/.wh.b"),
            member("a/b") + member("h", b"1", linkname="a/b") + member("a/.wh..wh..opq"),
            member("a", b"5", pax_headers=opaque) + member("d", b"3") + member("p", b"6"),
            package("pkg-a.tar.zst", member("b", data=b"c", mode=0o6777, uid=1, gid=1))], [
            package("info-a.tar.zst", member("b")), package("pkg-a.tar.zst", member("../b")),
            member("../a"), member("a", size=1 << 30), member("h", b"1", linkname="none"),
            member("l", b"2", linkname="l") + member("l/a")]


def dockerfile():
    return [b"ARG A=1 B='x y'\nFROM --platform=$BUILDOS a.test:5000/b:${A:-2}${C+d} AS one\n"
            b"COPY --chown=1 a/*.c ../b /c\nFROM one\nCOPY --from=0 / /\nADD [\"a b\", \"c\"]\n",
            b"# escape=`\nFROM `\n x@sha256:" + b"a" * 64 + b"\nRUN --mount=from=oci:y:z <<-'E'\n"
            b"FROM z\n\tE\nRUN --mount=type=bind,source=$A b\n"], [
            b"a/**/b\n**.c\n!a/[bc]?\n# d\n", b"a\n/a/b/\n"]


def jobs():
    return [b'{"id": "a/b", "command": "ls", "env": {"A": 1}, "meta": [1.5], "stdin": "x"}\r\n\n'
            b'{"id": 2, "command": ["a", 1], "root": true, "tier": 0, "in": ["x"], "env": "A=b"}',
            '{"id": ".", "root": false, "tier": null}\r'.encode("utf-16")], [
            b'{"id": "a"}\n{"id": "A"}', b'{"id": 1, "out": "x", "teir": 1}', b"[", b"\xff\xfe{"]


def devcontainer():
    return [b'// a\n{"image": "a/*b*/", /* c */ "forwardPorts": [1, "a:2",], "mounts": [1],}',
            b'{"build": {"args": {"A": "${localEnv:A}${localEnv:B:c}${d}"}}, '
            b'"overrideCommand": true, "onCreateCommand": {"a": "b\\"", "c": ["d"]}}',
            b'{"passwd": "a:x:1:2::/h:\\n", "group": "g:x:3:a,b", "config": {"config": {"User": '
            b'"a:g", "Env": ["HOME=/x"], "Entrypoint": [""], "Cmd": ["a"], "WorkingDir": "b"}}}'], [
            b'{"image": 1}', b"{,}", b"{/* a"]


def state():
    def record(word, block=None, page=None):
        flags = (2 if page is None else 8) | (0 if block else 0x20)
        return struct.pack(">Q", word | flags) + (vector(1, block) if block else b"") + (
            b"\0" if page is None else page * 4096)

    def stream(*records, size=0x4000, compression=0):
        section, last = struct.pack(">I", 2), struct.pack(">QBI", 0x10, 0x7e, 2)
        blocks = struct.pack(">Q", size + 0x1000 | 4) + b"".join(
            vector(1, name) + struct.pack(">Q", each)
            for name, each in ((b"pc.ram", size), (b"pc.rom", 0x1000)))
        return (struct.pack("<16s4I60x", b"LibvirtQemudSave", 2, 4, 0, compression) + b"<a/>"
                + b"QEVM\0\0\0\3\7" + vector(4, b"q35") + b"\1" + section + vector(1, b"ram")
                + bytes(8) + blocks + last + b"\2" + section + b"".join(records) + last
                + b"\10\0\13" + vector(2, b"") + b"\3" + section + last + b"devices")

    whole = stream(record(0, b"pc.ram"), record(0x1000, page=b"a"), record(0, b"pc.rom", b"b"),
                   record(0x1000, b"pc.ram"), record(0x3000))
    return [whole, stream()], [
        b"", whole[:-30], whole[:3000], stream(size=0x5000), stream(compression=1),
        stream(record(0x4000, b"pc.ram", b"a")), stream(record(0x40, b"pc.ram"))]


def door():
    return [b"--unit=a\0", b"--lines=10\0--unit=b\0--unit=a\0word\0"], [
        b"", b"--unit=a", b"--unit=c\0", b"--unit=a\0-w\0", b"--unit=a\0" * 65,
        b"--unit=a\0--lines=1\0--lines=2\0"]


def api():
    start = json.dumps({"process": {"cmd": "a", "args": ["b"], "envs": {"A": "b"}}, "timeout": 5,
                        "pty": {"size": {"rows": 1, "cols": 2}}, "stdin": "YW-_Yg=="}).encode()
    call = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "a", "params": {"arguments": {
        "command": ["a"], "env": {"A": "b"}, "path": "c", "depth": 2, "stdin": "\0",
        "stat": None}}})
    entry = struct.pack("<QqIIII", 1, 2, 3, 4, 5, 1) + b"/a\0b\0c\0\0name\0value\0"
    answer = b"".join(struct.pack("<II", kind, len(payload)) + payload for kind, payload in (
        (3, entry), (2, "é\33".encode() * 40), (4, bytes(5))))
    return [b"hlocalhost:8080", b"hBasic cm9vdDo=", b"h/sandboxes/a/pause", b"ha%2520b=c&d=e",
            b"b" + start, b"e\0" + vector(4, start), b"m" + call.encode(), b"f" + answer], [
            b"hlocalhost:80800", b"b[]", b"e\1" + vector(4, start), b"f" + answer[:-1],
            b"m" + call.replace("depth", "allow").encode()]


def write_seeds(target, folder):
    """Returns each file with the verdict that it must get."""
    accepted, refused = globals()[target]()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    verdicts = {}
    for verdict, inputs in (("accepted", accepted), ("refused", refused)):
        for number, data in enumerate(inputs):
            path = folder / f"{verdict}-{number}"
            path.write_bytes(data)
            verdicts[path] = verdict
    for name, (verdict, data) in FINDINGS.get(target, {}).items():
        (folder / name).write_bytes(data)
        verdicts[folder / name] = verdict
    return verdicts
