#include "host/html/page.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "guest/wire/io.h"
#include "host/html/markup.h"
#include "host/html/sections.h"
#include "host/store/files.h"

/* Cells hide their overflow, so that stacked marks in a guest's text cannot cover other rows. */
static const char style_rules[] =
    ":root{color-scheme:light dark;--line:#8884;--tint:#8881;--red:#d03b2f;--blue:#2f74d0}\n"
    "body{font:14px/1.45 system-ui,sans-serif;max-width:72em;margin:0 auto;padding:0 1.5em 3em}\n"
    "h1{font-size:1.6em;margin:.8em 0 .2em}h2{margin-top:1.6em}h3{margin:1.2em 0 .3em}\n"
    "a{color:var(--blue)}nav a{margin-right:1.2em}i,dt,th,.absent,.guest{opacity:.7}\n"
    "h1,td,dd,.banner{overflow:hidden;overflow-wrap:anywhere}\n"
    "code{font:13px ui-monospace,monospace;background:#8882;padding:1px 3px;border-radius:3px;"
    "white-space:pre-wrap;unicode-bidi:isolate}\n"
    ".banner{margin:1em 0;padding:.8em 1em;background:var(--tint);border-left:6px solid #888}\n"
    ".banner p{margin:.3em 0 0}.banner.warning{font-size:1.2em}\n"
    ".banner.warning,.tiles .warning{background:#d03b2f22;border-color:var(--red)}\n"
    "dl{display:flex;flex-wrap:wrap;gap:.5em 2.5em}dd{margin:0;font-weight:600}\n"
    ".tiles{display:grid;grid-template-columns:repeat(auto-fit,minmax(8em,1fr));gap:.6em}\n"
    ".tiles a{padding:.6em .8em;border:1px solid var(--line);color:inherit;text-decoration:none}\n"
    ".tiles b,.tiles i{display:block;height:36px;line-height:18px}"
    ".tiles b{font-size:1.8em;line-height:36px}\n"
    ".rows{max-height:36em;overflow:auto}summary{cursor:pointer;padding:.2em 0}\n"
    "details details{margin-left:1.2em}\n"
    "table{width:100%;min-width:44em;table-layout:fixed;border-collapse:collapse}\n"
    "th,td{text-align:left;vertical-align:top;padding:3px 8px;border-bottom:1px solid "
    "var(--line)}\n"
    "th:last-child{width:11.5em}.stored th:last-child{width:37em}\n"
    ".counted th:nth-child(2),.stored th:nth-child(2),.tree th:nth-child(2){width:6em}\n"
    ".events th:nth-child(1),.events th:nth-child(3){width:4.5em}\n"
    ".events th:nth-child(2){width:10.5em}.host{color:var(--blue);font-weight:600}\n"
    ".findings th:nth-child(2){width:15em}.findings td:first-child{border-left:6px solid "
    "var(--red)}\n"
    ".rows:has(.findings){max-height:none}\n"
    "td.decoys,td.network{color:var(--red);font-weight:600}\n"
    "svg{width:100%;font-size:11px;fill:currentColor;margin-bottom:.5em}.lane{fill:var(--tint)}\n"
    "g{fill:var(--blue)}g.decoys,g.network{fill:var(--red)}\n";

static GString *make_style(void)
{
    GString *style = g_string_new(style_rules);

    for (int depth = 1; depth <= VS_HTML_DEEPEST; depth++)
        g_string_append_printf(style, ".d%d{padding-left:%dpx}", depth, depth * 18);
    return style;
}

static void write_head(GString *page, const json_t *report)
{
    g_autoptr(GString) style = make_style();
    g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];

    g_checksum_update(hash, (const guchar *)style->str, style->len);
    g_checksum_get_digest(hash, digest, &(gsize){sizeof digest});
    g_autofree char *allowed_style = g_base64_encode(digest, sizeof digest);
    g_string_append_printf(page,
                           "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\n"
                           "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
                           "style-src 'sha256-%s'; base-uri 'none'; form-action 'none'\">\n"
                           "<meta name=viewport content='width=device-width,initial-scale=1'>\n"
                           "<style>%s</style>\n<title>voidseal run ",
                           allowed_style, style->str);
    vs_html_value(page, json_object_get(report, "id"));
    g_string_append(page, "</title>\n<h1>voidseal run ");
    vs_html_value(page, json_object_get(report, "id"));
    g_string_append(page, "</h1>\n<nav><a href=#findings>Findings</a><a "
                          "href=#summary>Summary</a><a href=#timeline>Timeline</a>"
                          "<a href=#processes>Process tree</a></nav>\n");
}

/* A link, a pipe or /dev/stdout is written through, not replaced. */
static bool save(const GString *page, const char *path, GError **error)
{
    struct stat status;

    if (lstat(path, &status) != 0 || S_ISREG(status.st_mode)) {
        if (vs_store_bytes(path, page->str, page->len, NULL))
            return true;
    } else {
        vs_autofd int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
        if (fd >= 0 && vs_write_all(fd, page->str, page->len))
            return true;
    }
    return vs_fail_errno(error, "cannot write the page %s\n  name a file in a folder that exists",
                         path);
}

bool vs_html_write_report(const json_t *report, const char *path, GError **error)
{
    const json_t *events = json_object_get(json_object_get(report, "behaviour"), "events");
    g_autoptr(GString) page = g_string_new(NULL);

    write_head(page, report);
    vs_html_findings(page, json_object_get(report, "behaviour"));
    vs_html_summary(page, report);
    vs_html_timeline(page, events);
    vs_html_process_tree(page, events);
    return save(page, path, error);
}
