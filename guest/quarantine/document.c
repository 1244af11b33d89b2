/* PDFs through poppler, a page at a time; other documents by way of a PDF. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "guest/quarantine/fonts.h"
#include "guest/quarantine/raster.h"
#include "guest/quarantine/render.h"
#include "guest/quarantine/words.h"

#define DPI 150
#define LONGEST_LINE 4096
/* LibreOffice lays the whole document out before it says how many pages there are. */
#define OFFICE_SECONDS 900
/* A scan may have a few real words, from a stamp or a page number. */
#define MOST_WORDS_OF_A_SCAN 20
#define HEADING_LINES 2
#define CONVERTED VS_TOOL_FOLDER "/document.pdf"
/* Commas, quotes and UTF-8; values in full and not as shown; every sheet. */
#define CSV_FILTER "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,false,false,false,-1"

typedef struct {
    const VsRendering *file;
    const char *path;
    VsGuestTool renderer;
    unsigned dpi; /* the renderer's */
    VsWordTable words;
} Document;

static uint32_t count_pages(const char *path)
{
    VsGuestTool info = vs_tool_open((const char *[]){"pdfinfo", path, NULL});
    char line[LONGEST_LINE];
    unsigned long pages = 0;

    /* The last one, since a title may have such a line in it. */
    while (fgets(line, sizeof line, info.output))
        if (strncmp(line, "Pages:", strlen("Pages:")) == 0)
            pages = strtoul(line + strlen("Pages:"), NULL, 10);
    return vs_tool_close(&info) ? MIN(pages, UINT32_MAX) : 0;
}

/* One renderer serves each stretch of pages that share a resolution. */
static void aim_renderer(Document *document, const char *page)
{
    double side = MAX(document->words.width, document->words.height) / VS_POINTS_PER_INCH;
    double most = (VS_DISARM_MAX_PAGE_SIDE - 2) / side;
    unsigned dpi = most >= 1 && most < DPI ? (unsigned)most : DPI;
    char resolution[16];

    if (dpi == document->dpi)
        return;
    document->dpi = dpi;
    snprintf(resolution, sizeof resolution, "%u", dpi);
    vs_tool_kill(&document->renderer);
    document->renderer = vs_tool_open((const char *[]){"pdftoppm", "-cropbox", "-r", resolution,
                                                       "-f", page, document->path, NULL});
}

static bool has_picture(const Document *document, const char *page)
{
    VsGuestTool lister = vs_tool_open(
        (const char *[]){"pdfimages", "-list", "-f", page, "-l", page, document->path, NULL});
    unsigned lines = 0;

    for (int c; (c = getc(lister.output)) != EOF;)
        lines += c == '\n';
    vs_tool_kill(&lister);
    return lines > HEADING_LINES;
}

/* Tesseract reads best at twice the resolution that is sent. */
static void recognise_page(const Document *document, const char *page)
{
    unsigned dpi = 2 * document->dpi;
    char resolution[16];

    snprintf(resolution, sizeof resolution, "%u", dpi);
    unlink(VS_TOOL_FOLDER "/page.pgm");
    vs_tool_succeeds((const char *[]){"pdftoppm", "-cropbox", "-gray", "-singlefile", "-r",
                                      resolution, "-f", page, document->path, "page", NULL});
    vs_words_recognise("page.pgm", dpi, document->file->job->hints.ocr, document->words.frames,
                       document->file->note);
}

static VsFinding send_page(Document *document, uint32_t page)
{
    char number[16];

    if (document->words.level != VS_ROW_PAGE || document->words.page != page)
        return VS_FOUND_DAMAGED;
    snprintf(number, sizeof number, "%u", page);
    aim_renderer(document, number);

    VsFinding finding = vs_send_page(document->renderer.output, &document->dpi);
    if (finding)
        return finding;
    document->words.frames = 0;

    size_t words = vs_words_send_page(&document->words);
    if (*document->file->job->hints.ocr && words <= MOST_WORDS_OF_A_SCAN &&
        (!words || has_picture(document, number)))
        recognise_page(document, number);
    return VS_FOUND_FINE;
}

static VsFinding send_pages(const VsRendering *file, const char *path, uint32_t pages)
{
    Document document = {.file = file, .path = path, .words.points_per_unit = 1};
    VsFinding finding = VS_FOUND_FINE;

    if (!pages || pages > VS_DISARM_MAX_PAGES)
        return pages ? VS_FOUND_TOO_LARGE : VS_FOUND_DAMAGED;
    vs_revive_font_caches();
    document.words.source =
        vs_tool_open((const char *[]){"pdftotext", "-cropbox", "-tsv", path, "-", NULL});
    vs_send(VS_REPLY_DOCUMENT, &pages, sizeof pages);
    vs_words_next_row(&document.words);
    for (uint32_t page = 1; page <= pages && !finding; page++) {
        vs_tools_allow(VS_TOOL_SECONDS);
        finding = send_page(&document, page);
    }
    vs_tool_kill(&document.renderer);
    vs_tool_kill(&document.words.source);
    return finding;
}

static bool mentions(const VsRendering *file, const char *word)
{
    return memmem(file->bytes, file->size, word, strlen(word));
}

/* Only a CID font can have more than the scripts that the media kit has fonts for. */
static bool lacks_a_cid_font(const VsRendering *file, const char *path)
{
    char line[LONGEST_LINE];
    bool lacks = false;

    if (!mentions(file, "/Type0") && !mentions(file, "/ObjStm"))
        return false;

    VsGuestTool lister = vs_tool_open((const char *[]){"pdffonts", path, NULL});
    /* A row ends with three answers, of which "embedded" is the first, and two numbers. */
    while (!lacks && fgets(line, sizeof line, lister.output)) {
        const char *type = strstr(line, " CID "), *first_no = type ? strstr(type, " no ") : NULL;
        const char *first_yes = type ? strstr(type, " yes ") : NULL;

        lacks = first_no && (!first_yes || first_no < first_yes);
    }
    vs_tool_kill(&lister);
    return lacks;
}

static void note_attachments(const VsRendering *file, const char *path)
{
    char line[LONGEST_LINE];

    /* A stream's own dictionary is never compressed. */
    if (!mentions(file, "/EmbeddedFile") && !mentions(file, "/FileAttachment"))
        return;

    VsGuestTool lister = vs_tool_open((const char *[]){"pdfdetach", "-list", path, NULL});
    unsigned long count = fgets(line, sizeof line, lister.output) ? strtoul(line, NULL, 10) : 0;
    vs_tool_kill(&lister);
    if (count)
        vs_detail_add(file->note, "without its %lu attachment%s", count, count == 1 ? "" : "s");
}

static bool decrypt(const char *password)
{
    static const char option[] = "--password-file=" VS_TOOL_PASSWORD;

    return *password && vs_tools_give(VS_TOOL_PASSWORD, password, strlen(password)) &&
           vs_tool_succeeds((const char *[]){"qpdf", option, "--decrypt", "--warning-exit-0",
                                             "input", "document.pdf", NULL});
}

VsFinding vs_render_pdf(const VsRendering *file)
{
    const char *path = VS_TOOL_INPUT;
    uint32_t pages = count_pages(path);

    if (!pages && mentions(file, "/Encrypt")) {
        if (!decrypt(file->job->hints.password))
            return VS_FOUND_ENCRYPTED;
        path = CONVERTED;
        pages = count_pages(path);
    }
    if (pages && file->job->kit < VS_KIT_OFFICE && lacks_a_cid_font(file, path))
        return VS_FOUND_NEEDS_OFFICE;
    if (pages)
        note_attachments(file, path);
    return send_pages(file, path, pages);
}

static VsFinding send_converted(const VsRendering *file)
{
    vs_tools_allow(VS_TOOL_SECONDS);
    return send_pages(file, CONVERTED, count_pages(CONVERTED));
}

/* Converters go by the extension. It may have been given already. */
static void name_input(const char *extension, char named[PATH_MAX])
{
    snprintf(named, PATH_MAX, VS_TOOL_FOLDER "/document.%s", extension);
    rename(VS_TOOL_INPUT, named);
    vs_tools_allow(OFFICE_SECONDS);
}

VsFinding vs_render_book(const VsRendering *file)
{
    char named[PATH_MAX];

    name_input(file->type, named);
    if (!vs_tool_succeeds((const char *[]){"mutool", "convert", "-o", "document.pdf", named, NULL}))
        return VS_FOUND_DAMAGED;
    return send_converted(file);
}

static bool run_office(const char *extension, const char *filter, const char *folder)
{
    char named[PATH_MAX];

    name_input(extension, named);
    vs_revive_font_caches();
    vs_tools_add_account();
    return vs_tool_succeeds((const char *[]){"soffice", "--headless", "--norestore", "--convert-to",
                                             filter, "--outdir", folder, named, NULL});
}

VsFinding vs_render_office(const VsRendering *file)
{
    return run_office(file->type, "pdf", ".") ? send_converted(file) : VS_FOUND_DAMAGED;
}

bool vs_export_sheets(const char *extension)
{
    return run_office(extension, CSV_FILTER, "sheets");
}
