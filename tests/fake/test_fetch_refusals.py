"""What fetch and --bundle refuse before anything starts."""
import pytest

URL, HASH = "https://example.com/tool.tgz", "ab" * 32


@pytest.mark.parametrize("arguments, words", [
    (["fetch", "cpan"], 'no verb "cpan"'),
    (["fetch", "pip"], "nothing to fetch"),
    (["fetch", "pip", "-r", "absent.txt"], "no file absent.txt"),
    (["fetch", "pip", "--", "--index-url=x"], "is not a package"),
    (["fetch", "npm", "--project", "."], "no file ./package.json"),
    (["fetch", "git", URL, "main"], "whole id"),
    (["fetch", "git", "git@example.com:a/b", HASH], "https://"),
    (["fetch", "file", URL], "an argument is missing"),
    (["fetch", "file", URL, "abc"], "64 hex digits"),
    (["fetch", "file", "https://me:hunter2@example.com/a", HASH], "no credential"),
    (["fetch", "file", "https://example.com/", HASH], "--as NAME"),
    (["fetch", "file", "https://example.com/ca.pem", HASH], "secret-shaped"),
    (["fetch", "file", URL, HASH, "--name", "../up"], "cannot name a bundle"),
    (["fetch", "file", URL, HASH, "--name", "deadbeef"], "looks like a bundle's id"),
    (["bundle", "rm", ".."], "no bundle is called"),
    (["--backend=fake", "--bundle=absent", "--", "true"], "voidseal fetch")])
def test_it_is_refused_with_the_fix(voidseal, arguments, words):
    result = voidseal(*arguments)
    assert result.returncode == 125 and words in result.err and "hunter2" not in result.err
    assert voidseal.json("bundle", "list") == []
