"""Prints the indexes that this host's pip uses, and where they keep their files."""
import sys

try:
    # pip has no command that prints a setting with its default and environment taken into account.
    from pip._internal.commands import create_command
    from pip._internal.models.index import PyPI
except ImportError:
    sys.exit("the pypi pack takes its index from this host's pip: sudo apt-get install python3-pip")

options = create_command("install").parse_args([])[0]
if options.no_index:
    sys.exit("this host's pip has no-index, and a guest would ask an index for your private names\n"
             "to allow that, set PIP_NO_INDEX=0, and PIP_INDEX_URL if not PyPI")
print("index", options.index_url)
for extra in options.extra_index_urls:
    print("extra", extra)
if PyPI.simple_url in (url.rstrip("/") for url in [options.index_url, *options.extra_index_urls]):
    print("files", f"https://{PyPI.file_storage_domain}")
