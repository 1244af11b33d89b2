#include "host/disarm/hints.h"

#include <fcntl.h>
#include <string.h>

#include "guest/wire/io.h"

#define UTF8_MARK "\xef\xbb\xbf"

static const char *media_packages[] = {"fontconfig",
                                       "fonts-dejavu-core",
                                       "fonts-urw-base35",
                                       "graphicsmagick",
                                       "libarchive13t64",
                                       "libheif-examples",
                                       "librsvg2-bin",
                                       "poppler-data",
                                       "poppler-utils",
                                       "python3-html2text",
                                       "python3-olefile",
                                       "python3-pil",
                                       "qpdf",
                                       "uchardet",
                                       "yara",
                                       NULL};

static const char *office_packages[] = {"fonts-crosextra-carlito",
                                        "fonts-liberation2",
                                        "fonts-noto-cjk",
                                        "fonts-noto-color-emoji",
                                        "fonts-noto-core",
                                        "libreoffice-calc-nogui",
                                        "libreoffice-impress-nogui",
                                        "libreoffice-writer-nogui",
                                        "mupdf-tools",
                                        NULL};

const char *const vs_kit_scripts[] = {"mail.py",   "members.py", "outlook.py", "sheets.py",
                                      "unpack.py", "webp.py",    NULL};

static bool read_encoding(const char *name, char *to, size_t size, GError **error)
{
    if (!name)
        return true;

    /* A slash would ask iconv to drop what it cannot read. */
    bool is_plain = *name && !strchr(name, '/') && g_strlcpy(to, name, size) < size;
    g_autofree char *nothing = is_plain ? g_convert("", 0, "UTF-8", name, NULL, NULL, NULL) : NULL;
    return nothing || vs_refuse(error,
                                "there is no encoding \"%s\"\n"
                                "  iconv --list names them, such as cp1251, shift_jis or utf-16le",
                                name);
}

static bool read_languages(const char *languages, VsDisarmHints *hints, GError **error)
{
    if (!languages)
        return true;
    if (g_regex_match_simple("^[a-z]{3}(_[a-z]+)*(\\+[a-z]{3}(_[a-z]+)*)*\\z", languages, 0, 0) &&
        g_strlcpy(hints->ocr, languages, sizeof hints->ocr) < sizeof hints->ocr)
        return true;
    return vs_refuse(error,
                     "\"%s\" is not a language for --ocr\n"
                     "  use Tesseract's codes, such as eng, deu+fra or chi_sim",
                     languages);
}

/* The first line. The file may be a pipe. */
static bool read_password(const char *path, VsDisarmHints *hints, GError **error)
{
    char text[2 * sizeof hints->password] = "";

    if (!path)
        return true;

    vs_autofd int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : vs_read_full(fd, text, sizeof text - 1);
    if (size < 0)
        return vs_refuse_errno(error, "cannot read %s\n  check the path", path);

    bool has_nuls = strlen(text) != (size_t)size;
    char *line = text + (g_str_has_prefix(text, UTF8_MARK) ? strlen(UTF8_MARK) : 0);
    line[strcspn(line, "\r\n")] = '\0';
    bool fits = g_strlcpy(hints->password, line, sizeof hints->password) < sizeof hints->password;
    explicit_bzero(text, sizeof text);
    if (has_nuls || !g_utf8_validate(hints->password, -1, NULL))
        return vs_refuse(error, "%s is not UTF-8 text\n  save the file as UTF-8", path);
    if (!*hints->password || !fits)
        return vs_refuse(error, "the first line of %s is %s\n  put the password alone on it", path,
                         fits ? "empty" : "too long");
    return true;
}

bool vs_hints_read(const VsHintOptions *options, VsDisarmHints *hints, GError **error)
{
    *hints = (VsDisarmHints){0};
    if (!read_encoding(options->encoding, hints->encoding, sizeof hints->encoding, error) ||
        !read_encoding(options->name_encoding, hints->name_encoding, sizeof hints->name_encoding,
                       error))
        return false;
    return read_languages(options->ocr, hints, error) &&
           read_password(options->password_file, hints, error);
}

GStrv vs_kit_packages(VsKit kit, const VsDisarmHints *hints)
{
    g_autoptr(GStrvBuilder) packages = g_strv_builder_new();
    g_auto(GStrv) languages = g_strsplit(hints->ocr, "+", -1);

    if (kit == VS_KIT_PLAIN)
        return NULL;
    g_strv_builder_addv(packages, media_packages);
    if (kit == VS_KIT_OFFICE)
        g_strv_builder_addv(packages, office_packages);
    if (*languages)
        g_strv_builder_add(packages, "tesseract-ocr");
    for (char **language = languages; *language; language++) {
        g_autofree char *name = g_strconcat("tesseract-ocr-", *language, NULL);
        g_strv_builder_add(packages, g_strdelimit(name, "_", '-'));
    }
    return g_strv_builder_end(packages);
}
