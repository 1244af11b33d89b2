#include "engine/quarantine/product.h"

#include <string.h>
#include <sys/stat.h>

#include "engine/quarantine/release_log.h"
#include "guest/wire/io.h"
#include "host/disarm/rebuilder.h"
#include "host/disarm/safe_name.h"

struct VsProduct {
    const VsPipeline *pipeline;
    VsQuarantined *file;
    uint64_t *room;

    char *path;    /* what it is to land as; set when it has begun */
    char *trouble; /* why it will be held, once that is certain */
    VsDraft draft;
    VsInertText *text;
    GString *pending; /* inert text; for the screen, all of it */
    VsRebuilder *rebuilder;
    VsSha256 hash;
    uint64_t size;
};

VsProduct *vs_product_new(const VsPipeline *pipeline, VsQuarantined *file, uint64_t *room)
{
    VsProduct *product = g_new(VsProduct, 1);

    *product = (VsProduct){pipeline, file, room, .draft = {-1}, .pending = g_string_new(NULL)};
    vs_sha256_begin(&product->hash);
    return product;
}

void vs_product_free(VsProduct *product)
{
    if (product->text)
        vs_inert_text_end(product->text, product->pending);
    vs_rebuilder_free(product->rebuilder);
    vs_draft_close(product->pipeline->landing, &product->draft);
    g_string_free(product->pending, true);
    g_free(product->trouble);
    g_free(product->path);
    g_free(product);
}

static bool begin(VsProduct *product, VsReplyType first, GError **error)
{
    const VsPipeline *pipeline = product->pipeline;
    const char *source = product->file->path;
    bool pixels = first == VS_REPLY_PICTURE || first == VS_REPLY_DOCUMENT;
    VsTextForm form;

    if (pipeline->mode == VS_MODE_RAW) {
        g_autofree char *name = g_path_get_basename(source);
        product->path = vs_safe_path(name, VS_RAW_EXTENSION);
    } else if (pixels) {
        product->path = vs_safe_path(source, first == VS_REPLY_PICTURE ? ".png" : ".pdf");
    } else {
        product->path = vs_safe_text_path(source, &form);
        /* It will be named as plain text. */
        if (pipeline->screen && !vs_screen_declares(pipeline->screen->outputs, source))
            form = VS_TEXT_PLAIN;
        product->text = vs_inert_text_new(form);
    }
    /* A text that has yet to pass the screen stays in memory. */
    if (!pipeline->landing || pipeline->screen)
        return true;
    return vs_draft_open(pipeline->landing, &product->draft, error) &&
           (!pixels ||
            (product->rebuilder = vs_rebuilder_start(product->draft.fd, *product->room, error)));
}

static bool put(VsProduct *product, const char *bytes, size_t size, GError **error)
{
    const VsLanding *landing = product->pipeline->landing;

    if (size > *product->room - product->size) {
        product->trouble = g_strdup("there is no room for it among the results");
        return true;
    }
    product->size += size;
    vs_sha256_add(&product->hash, bytes, size);
    return vs_write_all(landing ? product->draft.fd : product->pipeline->text_fd, bytes, size) ||
           vs_fail_errno(error, "cannot write to %s",
                         landing ? vs_landing_folder(landing) : "stdout");
}

static bool flush_text(VsProduct *product, GError **error)
{
    const VsScreen *screen = product->pipeline->screen;
    GString *pending = product->pending;

    if (screen) {
        g_string_truncate(pending, MIN(pending->len, (uint64_t)screen->file_bytes + 1));
        return true;
    }

    bool ok = put(product, pending->str, pending->len, error);
    g_string_truncate(pending, 0);
    return ok;
}

static void rebuild(VsProduct *product, const VsReplyFrame *frame)
{
    g_autoptr(GError) cause = NULL;

    if (!vs_rebuilder_add(product->rebuilder, frame, &cause))
        product->trouble = g_strdup_printf("it could not be rebuilt: %.*s",
                                           (int)strcspn(cause->message, "\n"), cause->message);
}

bool vs_product_add(VsProduct *product, const VsReplyFrame *frame, GError **error)
{
    if (product->trouble)
        return true;
    if (!product->path && !begin(product, frame->type, error))
        return false;
    if (product->rebuilder) {
        rebuild(product, frame);
        return true;
    }
    if (!product->text)
        return put(product, frame->data, frame->size, error);
    if (frame->type == VS_REPLY_TEXT)
        vs_inert_text_add(product->text, frame->data, frame->size, product->pending);
    else
        vs_inert_text_end(g_steal_pointer(&product->text), product->pending);
    return flush_text(product, error);
}

static bool pass_screen(VsProduct *product, GError **error)
{
    const VsPipeline *pipeline = product->pipeline;
    const GString *text = product->pending;
    VsQuarantined *file = product->file;
    VsScreening screening = vs_screen_text(pipeline->screen, file->path, text->str, text->len);
    json_t *entry = file->screening = json_object();

    vs_screening_describe(&screening, entry);
    if (*screening.note) {
        g_free(file->note);
        file->note = g_strdup(screening.note);
    }
    if (!screening.released) {
        json_object_set_new(entry, "reason", vs_json_text(screening.reason));
        product->trouble = g_strdup(screening.reason);
        return true;
    }
    g_free(product->path);
    product->path = g_strdup(*screening.name ? screening.name : file->path);
    return vs_draft_open(pipeline->landing, &product->draft, error) &&
           put(product, text->str, text->len, error);
}

static bool measure(VsProduct *product, GError **error)
{
    VsQuarantined *file = product->file;
    g_autofree char *draft = g_strdup_printf("/proc/self/fd/%d", product->draft.fd);
    struct stat status;

    /* The cell owns the file unless voidseal is root, and so could have made it executable. */
    if (fstat(product->draft.fd, &status) != 0 ||
        (status.st_mode & 07133 && fchmod(product->draft.fd, status.st_mode & 0644) != 0 &&
         errno != EPERM))
        return vs_fail_errno(error, "cannot finish %s", product->path);
    file->result_size = status.st_size;
    if (product->rebuilder)
        return vs_sha256_file(draft, file->result_sha256, error);
    vs_sha256_end(&product->hash, file->result_sha256);
    return true;
}

static bool land(VsProduct *product, GError **error)
{
    const VsPipeline *pipeline = product->pipeline;
    VsQuarantined *file = product->file;
    bool raw = pipeline->mode == VS_MODE_RAW;

    if (!measure(product, error))
        return false;
    if (raw && !g_str_equal(file->result_sha256, file->sha256)) {
        product->trouble = g_strdup("what the quarantine VM sent does not have that hash");
        return true;
    }
    if (pipeline->releasing && !vs_release_log_add(pipeline->releasing, file, raw,
                                                   vs_landing_folder(pipeline->landing), error))
        return false;
    *product->room -= MIN(*product->room, file->result_size);
    /* The screen names an undeclared text by its hash, so two alike are one file. */
    file->result = pipeline->screen && g_str_has_prefix(product->path, file->result_sha256) &&
                           vs_landing_has_placed(pipeline->landing, product->path)
                       ? g_strdup(product->path)
                       : vs_draft_place(pipeline->landing, &product->draft, product->path, error);
    return file->result;
}

bool vs_product_finish(VsProduct *product, const VsReplyFrame *end, GError **error)
{
    VsReplyFrame bare = *end;

    bare.size = 0;
    if (!vs_product_add(product, &bare, error) ||
        (product->pipeline->screen && !pass_screen(product, error)) ||
        (product->pipeline->landing && !product->trouble && !land(product, error)))
        return false;
    if (product->trouble)
        vs_file_hold(product->file, g_steal_pointer(&product->trouble));
    else
        product->file->status = VS_FILE_DISARMED;
    return true;
}
