/* The screen without a VM: screener PROFILE FOLDER INPUT... -- RESULT...
 * Stages the inputs into the empty FOLDER as a run would, and prints a JSON line for each result.
 */
#include <fcntl.h>
#include <stdio.h>

#include "engine/quarantine/screened.h"
#include "engine/spec/screening.h"
#include "host/image/blank.h"
#include "host/screen/screen.h"
#include "host/store/runs.h"

static bool stage(const VsSpec *spec, const char *folder, GError **error)
{
    g_autofree char *volume = g_build_filename(folder, VS_QUARANTINE_INPUT, NULL);
    g_autoptr(VsStaged) staged =
        vs_screened_begin(folder, error) && vs_blank_volume(volume, UINT64_C(1) << 40, error)
            ? vs_stage(&(VsStageRequest){VS_STAGE_VOLUME, volume, spec->inputs}, error)
            : NULL;

    return staged;
}

static bool judge(const VsSpec *spec, const char *folder, char **results, GError **error)
{
    g_autoptr(json_t) terms = vs_spec_screening_terms(spec);
    g_autoptr(VsComparison) comparison = vs_comparison_new(folder, terms);
    VsScreen screen = {spec->profile, "run", G_MAXINT, G_MAXINT, G_MAXINT, comparison};

    for (; *results; results++) {
        g_autofree char *text = NULL;
        gsize size;

        if (!g_file_get_contents(*results, &text, &size, error))
            return false;

        VsScreening screening = vs_screen_text(&screen, *results, text, size);
        g_autoptr(json_t) line = json_pack("{so so}", "reason", vs_json_text(screening.reason),
                                           "note", vs_json_text(screening.note));
        vs_screening_describe(&screening, line);
        json_dumpf(line, stdout, 0);
        puts("");
    }
    return true;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    int divider = 3;

    while (divider < argc && !g_str_equal(argv[divider], "--"))
        divider++;
    if (divider >= argc)
        return 2;
    argv[divider] = NULL;

    VsRequest request = {.profile = argv[1], .inputs = argv + 3};
    g_autoptr(VsSpec) spec = vs_spec_make(&request, &error);
    if (spec && stage(spec, argv[2], &error) && judge(spec, argv[2], argv + divider + 1, &error))
        return 0;
    fprintf(stderr, "%s\n", error->message);
    return 1;
}
