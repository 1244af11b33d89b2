#include "engine/quarantine/screened.h"

#include <unistd.h>

#include "engine/quarantine/release_log.h"
#include "host/base/escape.h"
#include "host/image/blank.h"
#include "host/store/files.h"
#include "host/store/logs.h"
#include "host/store/runs.h"
#include "host/store/sync.h"

static const char *const copies[] = {VS_QUARANTINE_INPUT, VS_QUARANTINE_STDIN};

bool vs_screened_begin(const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, VS_QUARANTINE_STDIN, NULL);

    return vs_store_bytes(path, "", 0, error);
}

bool vs_screened_keep_inputs(const char *folder, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(copies); i++) {
        g_autofree char *path = g_build_filename(folder, copies[i], NULL);
        if (access(path, F_OK) == 0 && !vs_sync_file(path, error))
            return false;
    }
    return true;
}

void vs_screened_shrink_inputs(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, VS_QUARANTINE_INPUT, NULL);

    vs_shrink_input(path, NULL);
}

void vs_screened_drop_inputs(const char *folder)
{
    for (size_t i = 0; i < G_N_ELEMENTS(copies); i++) {
        g_autofree char *path = g_build_filename(folder, copies[i], NULL);
        unlink(path);
    }
}

bool vs_screened_has_errors(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "stderr", NULL);

    return access(path, F_OK) == 0;
}

char *vs_screened_release_errors(const char *folder, const char *run_id, GError **error)
{
    g_auto(VsLogCursor) cursor = vs_log_cursor(folder, "stderr");
    g_autoptr(GString) text = g_string_new(NULL);
    VsQuarantined file = {.path = "stderr"};
    VsSha256 hash;
    char block[65536];

    for (ssize_t size; (size = vs_log_read(&cursor, block, sizeof block));) {
        if (size < 0) {
            vs_fail_errno(error, "cannot read %s", cursor.path);
            return NULL;
        }
        g_string_append_len(text, block, size);
    }
    vs_sha256_begin(&hash);
    vs_sha256_add(&hash, text->str, text->len);
    vs_sha256_end(&hash, file.sha256);
    if (text->len && !vs_release_log_add(run_id, &file, false, "stdout", error))
        return NULL;
    return vs_escape_text(text->str);
}
