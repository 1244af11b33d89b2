"""A screened profile for tests, and the screen by itself."""
import json
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD


def screened_profile(folder, limits="{}", keys=""):
    path = folder / "private.yaml"
    path.write_text(f"name: private\ntier: 1\nscreen: true\nrelease_limits: {limits}\n{keys}\n")
    return path


def screen(folder, inputs, results, keys="", script=None, mode=0o644):
    """The verdicts on texts, from the real comparison in its cell but with no VM. `inputs` maps
    names to contents, `keys` go in the profile, and `script` is the profile's own."""
    folder = Path(tempfile.mkdtemp(dir=folder))
    files = {**{f"in/{name}": content for name, content in inputs.items()},
             **{f"out/{number}": text for number, text in enumerate(results)},
             "job.py": script or "",
             "p.yaml": f"name: p\ntier: 1\nscreen: true\ninputs: [./job.py]\n{keys}\n"}
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        (folder / name).chmod(mode)
    printed = subprocess.run(
        [BUILD / "tests/screener", "p.yaml", folder, *folder.glob("in/*"), "--",
         *(f"out/{number}" for number in range(len(results)))],
        cwd=folder, env={"PATH": "/usr/bin:/bin", "VOIDSEAL_HOME": str(folder / "home")},
        stdout=subprocess.PIPE, check=True, timeout=300).stdout
    return [json.loads(line) for line in printed.splitlines()]
