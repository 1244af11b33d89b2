#include "engine/behaviour/observation.h"

#include <string.h>

#include "engine/behaviour/sinkhole.h"
#include "host/base/escape.h"
#include "host/base/say.h"
#include "host/behaviour/summary.h"

#define NAMES_SHOWN 5

struct VsObservation {
    const char *folder;
    VsObserver observer;
    VsJournal *journal;
    VsSinkhole *sinkhole;
    VsDecoyMarks marks;
    json_t *report;
};

static bool begin(void *data, const char **authority, GError **error)
{
    VsObservation *observation = data;

    if (observation->sinkhole && !(*authority = vs_sinkhole_await(observation->sinkhole, error)))
        return false;
    vs_journal_begin(observation->journal);
    return true;
}

static void note(const VsEvent *event, void *data)
{
    vs_journal_add(((VsObservation *)data)->journal, VS_SOURCE_GUEST, event);
}

static int dial(const char *target, size_t size, void *data)
{
    return vs_sinkhole_dial(((VsObservation *)data)->sinkhole, target, size);
}

VsObservation *vs_observation_begin(const VsSpec *spec, const VsRunStore *store, GError **error)
{
    VsDecoyMarks marks;

    if (!vs_decoy_draw((char *)&marks, sizeof marks)) {
        vs_fail_errno(error, "cannot draw the decoys");
        return NULL;
    }

    VsJournal *journal = vs_journal_new(store->folder, error);
    VsSinkhole *sinkhole = NULL;

    if (!journal)
        return NULL;
    if (spec->policy.sinkhole && !spec->backend->runs_nothing &&
        !(sinkhole = vs_sinkhole_start(spec, &marks, journal, error))) {
        vs_journal_close(journal, "the sinkhole did not start");
        return NULL;
    }

    VsObservation *observation = g_new(VsObservation, 1);
    *observation = (VsObservation){.folder = store->folder,
                                   .observer = {.begin = begin,
                                                .note = note,
                                                .dial = sinkhole ? dial : NULL,
                                                .marks = &observation->marks,
                                                .data = observation},
                                   .journal = journal,
                                   .sinkhole = sinkhole,
                                   .marks = marks};
    return observation;
}

const VsObserver *vs_observation_observer(const VsObservation *observation)
{
    return observation ? &observation->observer : NULL;
}

bool vs_observation_end(VsObservation *observation, const char *trouble, int status, GError **error)
{
    if (!observation || !observation->journal)
        return true;

    bool ended =
        !observation->sinkhole || vs_sinkhole_end(g_steal_pointer(&observation->sinkhole), error);
    g_autofree char *ending =
        trouble ? g_strndup(trouble, strcspn(trouble, "\n"))
                : g_strdup_printf("the guest gave exit status %d, and its VM is off", status);
    vs_journal_close(g_steal_pointer(&observation->journal), ending);
    observation->report = vs_behaviour_describe(observation->folder);
    return ended;
}

json_t *vs_observation_report(const VsObservation *observation)
{
    return observation ? observation->report : NULL;
}

void vs_observation_narrate(const VsObservation *observation, const char *run_id)
{
    if (!vs_observation_report(observation))
        return;

    g_auto(GStrv) lines = vs_behaviour_lines(observation->report, NAMES_SHOWN);
    for (char **line = lines; *line; line++) {
        g_autofree char *safe = vs_escape_name(*line);
        vs_note("%s", safe);
    }
    vs_note("  the timeline: voidseal show %s --html FILE", run_id);
}

void vs_observation_free(VsObservation *observation)
{
    json_decref(vs_observation_report(observation));
    g_free(observation);
}
