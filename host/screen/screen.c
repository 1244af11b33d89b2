#include "host/screen/screen.h"

#include "host/base/units.h"
#include "host/screen/ledger.h"

static void explain_flags(VsScreening *screening)
{
    g_autoptr(json_t) names = vs_screen_flag_names(screening->flags);

    for (size_t i = 0; i < json_array_size(names); i++) {
        g_strlcat(screening->reason, i ? ", " : "flagged as ", sizeof screening->reason);
        g_strlcat(screening->reason, json_string_value(json_array_get(names, i)),
                  sizeof screening->reason);
    }
}

bool vs_screen_declares(const json_t *outputs, const char *path)
{
    for (size_t i = 0; i < json_array_size(outputs); i++)
        if (!g_strcmp0(json_string_value(json_array_get(outputs, i)), path))
            return true;
    return false;
}

/* Each declared output has its place kept. An empty file is not worth one of the day's runs. */
static bool spend(VsScreen *screen, bool is_declared, bool is_empty, GError **error)
{
    int64_t spare = screen->files_per_run - (int64_t)json_array_size(screen->outputs);

    if (screen->released >= screen->files_per_run ||
        (!is_declared && screen->released_undeclared >= spare))
        return vs_refuse(error,
                         "the run may release only %jd file%s\n"
                         "  write fewer, or raise release_limits.files_per_run",
                         (intmax_t)screen->files_per_run, screen->files_per_run == 1 ? "" : "s");
    if (!screen->charged && !is_empty &&
        !(screen->charged =
              vs_ledger_charge(screen->profile, screen->run_id, screen->runs_per_day, error)))
        return false;
    screen->released++;
    screen->released_undeclared += !is_declared;
    return true;
}

static void compare(VsScreening *screening, VsComparison *comparison, const char *text, size_t size)
{
    VsComparisonReply reply = vs_compare(comparison, text, size);

    g_strlcpy(screening->note, reply.note, sizeof screening->note);
    screening->flags |= reply.flags;
    screening->verdict = screening->flags ? VS_SCREEN_HELD
                         : *reply.problem ? VS_SCREEN_ERROR
                                          : VS_SCREEN_SAFE;
    if (*reply.problem)
        screening->flags |= VS_FLAG_NOT_COMPARED;
    if (screening->verdict == VS_SCREEN_HELD)
        explain_flags(screening);
    else if (*reply.problem)
        g_snprintf(screening->reason, sizeof screening->reason,
                   "it could not be compared with the input: %s\n"
                   "  give private data as CSV, JSON or text in UTF-8, and list other inputs in "
                   "public.inputs",
                   reply.problem);
}

static void name_by_hash(VsScreening *screening, const char *text, size_t size)
{
    VsSha256 hash;

    vs_sha256_begin(&hash);
    vs_sha256_add(&hash, text, size);
    vs_sha256_end(&hash, screening->name);
    g_strlcat(screening->name, ".txt", sizeof screening->name);
}

VsScreening vs_screen_text(VsScreen *screen, const char *path, const char *text, uint64_t size)
{
    VsScreening screening = {.verdict = VS_SCREEN_HELD};
    g_autoptr(GError) denial = NULL;
    bool is_declared = vs_screen_declares(screen->outputs, path);

    if (screen->run_failed)
        return (VsScreening){VS_SCREEN_HELD, .reason = "the run failed"};
    if (size > (uint64_t)screen->file_bytes) {
        g_autofree char *limit = vs_format_size(screen->file_bytes);
        g_snprintf(screening.reason, sizeof screening.reason,
                   "larger than %s\n  write less, or raise release_limits.file_size", limit);
        return screening;
    }
    screening.verdict = vs_classify(text, size, &screening.flags);
    if (screening.verdict == VS_SCREEN_ERROR)
        return vs_screen_unreadable();
    compare(&screening, screen->comparison, text, size);
    if (screening.verdict != VS_SCREEN_SAFE)
        return screening;
    if (!(screening.released = spend(screen, is_declared, !size, &denial)))
        g_strlcpy(screening.reason, denial->message, sizeof screening.reason);
    else if (!is_declared)
        name_by_hash(&screening, text, size);
    return screening;
}

VsScreening vs_screen_unreadable(void)
{
    return (VsScreening){.verdict = VS_SCREEN_ERROR,
                         .reason = "it could not be screened as UTF-8 text"};
}

void vs_screening_describe(const VsScreening *screening, json_t *entry)
{
    json_object_set_new(entry, "verdict", json_string(vs_screen_verdict_name(screening->verdict)));
    json_object_set_new(entry, "flags", vs_screen_flag_names(screening->flags));
}
