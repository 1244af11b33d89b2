"""The vet and detonate profiles, on every kind of thing that they take."""
import shutil
import zipfile

import pytest

from arming import arm
from stand_ins import (COLLECTOR, DECOY, STEAL_JS, STEAL_PY, facts, npm_package, python_package,
                       tarball)

STOLEN = ({DECOY}, {(COLLECTOR.replace(".", "[.]"), 80)})


def wheel(path, module):
    info = "stand_in-1.0.dist-info"
    files = {"stand_in.py": module + "\ndef main(): print('was run')\nprint('was imported')",
             f"{info}/METADATA": "Metadata-Version: 2.1\nName: stand_in\nVersion: 1.0\n"
                                 "Requires-Dist: absent>=1\n",
             f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
             f"{info}/entry_points.txt": "[console_scripts]\nstand-in = stand_in:main\n"}
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in files)
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize("make, name, script, expected", [
    (python_package, "stand_in-1.0.tar.gz", STEAL_PY, STOLEN),
    (wheel, "stand_in-1.0-py3-none-any.whl", STEAL_PY, STOLEN),
    (python_package, "stand_in-1.0.tar.gz", "", (set(), set())),
    (npm_package, "stand-in.tgz", "", (set(), set())),
], ids=["sdist", "wheel", "quiet-sdist", "quiet-npm"])
def test_vet(voidseal, tmp_path, make, name, script, expected):
    result = voidseal.run("--profile", "vet", "--in", make(tmp_path / name, script), "--out", "out",
                          timeout=1800)
    assert result.returncode == 0 and "was imported" in result.out, result.out + result.err
    assert facts(result.report) == expected and result.report["behaviour"]["outside"] == []
    assert "absent" in (tmp_path / "out/summary.txt").read_text()


def test_unpacking_outside_the_trace_writes_nowhere_else(voidseal, tmp_path):
    package = tarball(tmp_path / "a.tgz", "package", {"package.json": '{"name": "a"}',
                                                      "../../../tmp/planted": ""})
    result = voidseal("vet", package, timeout=1800)
    assert result.returncode == 2 and "cannot unpack" in result.err and "'..'" in result.err


def test_detonate_waits_for_a_child_and_the_sinkhole_gets_its_post(voidseal, tmp_path):
    (tmp_path / "invoice.txt").write_text(
        f"#!/opt/bin/python\nimport os, time\nif os.fork(): exit(3)\ntime.sleep(1)\n{STEAL_PY}")
    result = arm(voidseal).run("--profile", "detonate", "--in", "invoice.txt")
    assert result.returncode == 3 and facts(result.report) == STOLEN, result.err
    assert any("aws_secret_access_key" in event.get("data", "")
               for event in result.report["behaviour"]["events"])


@pytest.mark.parametrize("make, status, words", [
    (lambda path: shutil.copy("/usr/bin/false", path), 1, "as a Linux program"),
    (lambda path: tarball(path, "a", {"run.sh": "exit $(cat n)", "n": "7"}), 7, "shell script"),
    (lambda path: path.write_bytes(b"MZ made up"), 2, "--package wine"),
    (lambda path: path.write_bytes(b"%PDF-1.4"), 2, "cannot tell how"),
    (lambda path: npm_package(path, STEAL_JS), 2, "--pack npm"),
], ids=["elf", "archive", "windows", "document", "package"])
def test_detonate_goes_by_content(voidseal, tmp_path, make, status, words):
    make(tmp_path / "sample.txt")
    result = arm(voidseal).run("--profile", "detonate", "--in", "sample.txt")
    assert result.returncode == status and words in result.err, result.err
