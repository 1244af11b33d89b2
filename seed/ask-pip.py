"""Prints the indexes that this host's pip uses, and where they keep their files."""
import sys

try:
    # pip has no command that prints a setting with its default and environment taken into account.
    from pip._internal.commands import create_command
    from pip._internal.models.index import PyPI
except ImportError:
    sys.exit("the pypi pack takes its index from this host's pip: sudo apt-get install python3-pip")

options = create_command("install").parse_args([])[0]
print("index", options.index_url)
for extra in options.extra_index_urls:
    print("extra", extra)
if PyPI.simple_url in (url.rstrip("/") for url in [options.index_url, *options.extra_index_urls]):
    print("files", f"https://{PyPI.file_storage_domain}")
