/* A file is UTF-8, or names its encoding with a byte-order mark. Nothing is guessed. */
#include "host/yaml/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define UTF8_MARK "\xef\xbb\xbf"
#define DOS_END_OF_FILE '\x1a'

/* Stops just past the limit. */
static bool read_bounded(int fd, GString *bytes)
{
    char block[16384];

    while (bytes->len <= VS_TEXT_MOST_BYTES) {
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, block, sizeof block));
        if (count <= 0)
            return count == 0;
        g_string_append_len(bytes, block, count);
    }
    return true;
}

static bool read_file(const char *path, GString *bytes, VsProblems *problems)
{
    VsPlace place = {.origin = path};
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    bool opened = fd >= 0 && fstat(fd, &status) == 0, ok = false;

    if (opened && !S_ISREG(status.st_mode))
        vs_problem(problems, place, "this is not a regular file\n  name a YAML file");
    else if (!opened || !read_bounded(fd, bytes))
        vs_problem(problems, place, "cannot read it: %s\n  check the path and its permissions",
                   g_strerror(errno));
    else if (bytes->len > VS_TEXT_MOST_BYTES)
        vs_problem(problems, place,
                   "the file is larger than 1 MiB\n  move data into a file of its own");
    else
        ok = true;
    if (fd >= 0)
        close(fd);
    return ok;
}

/* As iconv names it; or NULL for UTF-8. */
static const char *marked_encoding(const GString *bytes)
{
    bool has_room = bytes->len >= 4;

    if (has_room &&
        (!memcmp(bytes->str, "\xff\xfe\0\0", 4) || !memcmp(bytes->str, "\0\0\xfe\xff", 4)))
        return "UTF-32";
    if (g_str_has_prefix(bytes->str, "\xff\xfe") || g_str_has_prefix(bytes->str, "\xfe\xff"))
        return "UTF-16";
    return NULL;
}

static bool convert(GString *bytes, const char *encoding)
{
    gsize size;
    g_autofree char *utf8 = g_convert(bytes->str, bytes->len, "UTF-8", encoding, NULL, &size, NULL);

    if (utf8)
        g_string_append_len(g_string_truncate(bytes, 0), utf8, size);
    return utf8;
}

static void normalise(GString *text)
{
    size_t from = 0, to = 0;

    while (strncmp(text->str + from, UTF8_MARK, strlen(UTF8_MARK)) == 0)
        from += strlen(UTF8_MARK);
    for (; from < text->len; from++) {
        if (text->str[from] != '\r')
            text->str[to++] = text->str[from];
        else if (text->str[from + 1] != '\n')
            text->str[to++] = '\n';
    }
    if (to && text->str[to - 1] == DOS_END_OF_FILE)
        to--;
    g_string_truncate(text, to);
}

const char *vs_text_decode(GString *bytes)
{
    const char *encoding = marked_encoding(bytes);

    if (encoding && !convert(bytes, encoding))
        return encoding;
    normalise(bytes);
    return NULL;
}

size_t vs_text_line(const char *text, size_t offset)
{
    size_t line = 1;

    for (size_t i = 0; i < offset && text[i]; i++)
        line += text[i] == '\n';
    return line;
}

char *vs_text_read(const char *path, VsProblems *problems)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const char *invalid;

    vs_note_path(problems, path, true);
    if (!read_file(path, text, problems))
        return NULL;
    const char *encoding = vs_text_decode(text);
    if (encoding) {
        vs_problem(problems, (VsPlace){.origin = path},
                   "this begins as %s text, but is not\n  save the file as UTF-8", encoding);
        return NULL;
    }
    if (!g_utf8_validate_len(text->str, text->len, &invalid)) {
        vs_problem(problems,
                   (VsPlace){.origin = path, .line = vs_text_line(text->str, invalid - text->str)},
                   "byte 0x%02x is not UTF-8 text%s\n  save the file as UTF-8", (guchar)*invalid,
                   *invalid ? "" : "; this may be UTF-16 with no byte-order mark");
        return NULL;
    }
    return g_string_free(g_steal_pointer(&text), false);
}
