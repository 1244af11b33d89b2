#include "engine/api/fleet.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "engine/api/janitor.h"
#include "engine/api/verb.h"
#include "engine/run/summary.h"
#include "engine/sandbox/live.h"
#include "guest/wire/io.h"
#include "host/base/say.h"
#include "host/remote/command.h"
#include "host/store/runs.h"

/* So that starting the next spare does not slow the first command in the last. */
#define REPLACE_AFTER_MS 250
#define WARM_UP_MS 10000
#define MOST_SNAPSHOTS 256
#define MOST_PAUSED 256

G_DEFINE_QUARK(voidseal_fleet_error, vs_fleet_error)

typedef struct {
    char *id, *folder;
    const VsTemplate *template;
    bool is_paused; /* or on its way there or back */
    bool has_no_place;
} Member;

struct VsFleet {
    VsFleetTerms terms;
    VsJanitor janitor;
    GMutex lock; /* of all below */
    GPtrArray *templates;
    guint given;        /* how many of those were named at the start */
    GPtrArray *retired; /* templates of removed snapshots, which members may still point to */
    GPtrArray *members;
    GHashTable *known; /* every id that was ever ours */
    unsigned entered;  /* places that are taken by no member */
    GQueue spares;     /* of Member */
    unsigned wanted;
    bool has_failed; /* a member has ended, but not well */
    GThread *keeper;
    int taken, closing; /* events for the keeper of the spares */
};

#define LOCKED(fleet)                                                                              \
    g_autoptr(GMutexLocker) G_GNUC_UNUSED held = g_mutex_locker_new(&(fleet)->lock)

static void free_member(Member *member)
{
    g_free(member->id);
    g_free(member->folder);
    g_free(member);
}

static bool unknown(GError **error, const char *kind, const char *name, const char *advice)
{
    g_set_error(error, VS_FLEET_ERROR, VS_FLEET_UNKNOWN, "this server has no %s \"%.100s\"\n  %s",
                kind, name, advice);
    return false;
}

static bool no_sandbox(GError **error, const char *id)
{
    return unknown(error, "live sandbox", id, "it may have ended; create another");
}

VsFleet *vs_fleet_new(GPtrArray *templates, VsFleetTerms terms, GError **error)
{
    VsJanitor janitor;

    if (!templates || !vs_janitor_start(&janitor, error))
        return NULL;

    VsFleet fleet = {terms,
                     janitor,
                     .templates = templates,
                     .given = templates->len,
                     .retired = g_ptr_array_new_with_free_func((GDestroyNotify)vs_template_free),
                     .members = g_ptr_array_new_with_free_func((GDestroyNotify)free_member),
                     .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     .taken = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                     .closing = eventfd(0, EFD_CLOEXEC)};
    return g_memdup2(&fleet, sizeof fleet);
}

/* Its user may have suspended or removed it. */
static bool has_ended_badly(const Member *member)
{
    if (access(member->folder, F_OK) != 0 || vs_run_is_suspended(member->folder))
        return false;

    g_autoptr(json_t) report = vs_load_report_head(member->folder, NULL);
    return !vs_report_ended_well(report);
}

/* Needs the lock. A run can end by itself, or be stopped by its user. */
static void drop_ended(VsFleet *fleet)
{
    for (guint i = fleet->members->len; i--;) {
        const Member *member = fleet->members->pdata[i];

        if (member->is_paused || vs_run_is_live(member->folder))
            continue;
        if (has_ended_badly(member)) {
            vs_say("run %s has ended, but not well\n  see voidseal show %s", member->id,
                   member->id);
            fleet->has_failed = true;
        }
        vs_janitor_tell(&fleet->janitor, VS_JANITOR_FORGET, member->id);
        g_ptr_array_remove_index(fleet->members, i);
    }
}

bool vs_fleet_close(VsFleet *fleet)
{
    eventfd_write(fleet->closing, 1);
    if (fleet->keeper)
        g_thread_join(fleet->keeper);
    drop_ended(fleet);

    bool ok = vs_janitor_finish(&fleet->janitor) && !fleet->has_failed;
    g_queue_clear_full(&fleet->spares, (GDestroyNotify)free_member);
    g_ptr_array_unref(fleet->members);
    g_ptr_array_unref(fleet->retired);
    g_ptr_array_unref(fleet->templates);
    g_hash_table_unref(fleet->known);
    close(fleet->taken);
    close(fleet->closing);
    g_free(fleet);
    return ok;
}

const VsTemplate *vs_fleet_template(VsFleet *fleet, const char *name, GError **error)
{
    LOCKED(fleet);

    for (guint i = 0; i < fleet->templates->len; i++) {
        const VsTemplate *template = fleet->templates->pdata[i];

        if (!name || g_str_equal(template->name, name))
            return template;
    }
    unknown(error, "template", name,
            "use \"" VS_BASE_TEMPLATE "\", a snapshot that was made here, or one that its user has "
            "named with --template");
    return NULL;
}

GStrv vs_fleet_template_names(VsFleet *fleet)
{
    LOCKED(fleet);
    GStrv names = g_new0(char *, fleet->templates->len + 1);

    for (guint i = 0; i < fleet->templates->len; i++)
        names[i] = g_strdup(((const VsTemplate *)fleet->templates->pdata[i])->name);
    return names;
}

/* These two need the lock. */
static Member *find(const VsFleet *fleet, const char *id, GError **error)
{
    for (guint i = 0; i < fleet->members->len; i++)
        if (g_str_equal(((const Member *)fleet->members->pdata[i])->id, id))
            return fleet->members->pdata[i];
    no_sandbox(error, id);
    return NULL;
}

static bool has_room(const VsFleet *fleet)
{
    unsigned taken = fleet->entered;

    for (guint i = 0; i < fleet->members->len; i++)
        taken += !((const Member *)fleet->members->pdata[i])->has_no_place;
    return taken < fleet->terms.most;
}

bool vs_fleet_enter(VsFleet *fleet, GError **error)
{
    LOCKED(fleet);

    if (!has_room(fleet))
        drop_ended(fleet);
    if (!has_room(fleet)) {
        g_set_error(error, VS_FLEET_ERROR, VS_FLEET_FULL,
                    "%u sandboxes are running, which is this server's limit\n"
                    "  stop one; its user can raise --max-sandboxes",
                    fleet->terms.most);
        return false;
    }
    fleet->entered++;
    return true;
}

void vs_fleet_leave(VsFleet *fleet, const char *id)
{
    LOCKED(fleet);

    fleet->entered--;
    if (id)
        g_hash_table_add(fleet->known, g_strdup(id));
}

/* Takes `words`. If we are killed the janitor waits for the verb, since it could not stop a sandbox
 * that is half resumed. */
static bool ask(const VsFleet *fleet, GPtrArray *words, GError **error)
{
    bool done = vs_verb_ask(words, fleet->janitor.orders, error);

    g_ptr_array_unref(words);
    return done;
}

/* Of one that no client has had. */
static void erase(VsFleet *fleet, Member *member)
{
    ask(fleet, vs_words_new("stop", member->id, NULL), NULL);
    if (ask(fleet, vs_words_new("rm", member->id, NULL), NULL))
        vs_janitor_tell(&fleet->janitor, VS_JANITOR_FORGET, member->id);
    free_member(member);
}

static int dial(const char *folder, uint16_t service, GError **error)
{
    return vs_live_send(folder, &(VsControl){.kind = VS_CONTROL_DIAL, .dial.service = service},
                        error);
}

static bool prepare_login(const VsFleet *fleet, const Member *member, int cancel, GError **error)
{
    VsFilesCall call = {.head.action = VS_FILES_PREPARE_LOGIN,
                        .path = member->template->is_foreign ? NULL : fleet->terms.login_name};

    if (!fleet->terms.login_name || !member->template->is_vm)
        return true;

    g_autoptr(VsRemoteFiles) files = vs_remote_files_ask(
        dial(member->folder, VS_DIAL_FILE_SERVICE, error), cancel, &call, error);
    return files && vs_remote_files_finish(files, error);
}

/* If it is `watched`, the operator sees what it says, as an image may take minutes to build. */
static Member *start(VsFleet *fleet, const VsTemplate *template, bool watched, int cancel,
                     GError **error)
{
    g_autoptr(GPtrArray) words = vs_template_words(template, error);
    g_auto(VsClip) out = vs_clip_new(256), said = vs_clip_new(4096);
    g_autofree char *name = vs_janitor_new_name(&fleet->janitor);

    if (!words)
        return NULL;
    vs_words_append(words, (char *[]){"--name", name, "--detach", "--", VS_IDLE_COMMAND, NULL});

    int status = vs_verb_exchange(
        words, (VsExchange){.out_clip = &out, .err_clip = watched ? NULL : &said}, cancel, error);
    if (status > 0 && watched)
        vs_fail(error, "no sandbox starts with these options");
    else if (status > 0)
        vs_verb_failed(&said, error);
    if (status)
        return NULL;

    Member *member = g_new0(Member, 1);
    member->id = g_strchomp(vs_clip_text(&out));
    member->template = template;
    vs_janitor_tell(&fleet->janitor, VS_JANITOR_ERASE, member->id);
    if ((member->folder = vs_run_find(member->id, error)) &&
        prepare_login(fleet, member, cancel, error))
        return member;
    erase(fleet, member);
    return NULL;
}

static bool lacks_spare(VsFleet *fleet)
{
    LOCKED(fleet);

    return fleet->spares.length < fleet->wanted;
}

/* The first login shell has to read and unpack its files, which would be most of a client's wait.
 */
static void warm_up(const Member *member, int cancel)
{
    VsRemoteRequest request = {(char *[]){"/bin/bash", "-l", "-c", "", NULL},
                               .flags = VS_START_BOUND};
    g_auto(VsClip) dropped = vs_clip_new(0);
    VsRemoteCommand command;

    if (!vs_remote_start(&command, dial(member->folder, VS_DIAL_COMMAND, NULL), cancel, &request,
                         NULL))
        return;
    vs_exchange(&(VsExchange){&command.in, &command.out, &command.err, .out_clip = &dropped,
                              .err_clip = &dropped},
                cancel, vs_now_ms() + WARM_UP_MS);
    vs_remote_finish(&command, &(VsExitPayload){0}, NULL);
}

static void add_spare(VsFleet *fleet, Member *member)
{
    if (member->template->is_vm)
        warm_up(member, fleet->closing);

    LOCKED(fleet);
    g_queue_push_tail(&fleet->spares, member);
}

/* After a failure it waits for the next client, who is told the cause. */
static void *keep_spares(void *data)
{
    VsFleet *fleet = data;
    const VsTemplate *base = vs_fleet_template(fleet, NULL, NULL);
    struct pollfd watched[] = {{fleet->closing, POLLIN}, {fleet->taken, POLLIN}};

    while (poll(watched, 1, REPLACE_AFTER_MS) <= 0) {
        Member *member =
            lacks_spare(fleet) ? start(fleet, base, false, fleet->closing, NULL) : NULL;

        if (member)
            add_spare(fleet, member);
        else
            poll(watched, 2, -1);
        eventfd_read(fleet->taken, &(eventfd_t){0});
    }
    return NULL;
}

bool vs_fleet_stand_by(VsFleet *fleet, unsigned count, int cancel, GError **error)
{
    const VsTemplate *base = vs_fleet_template(fleet, NULL, NULL);
    Member *first = start(fleet, base, true, cancel, error);

    if (!first)
        return false;
    if (!count || !base->can_wait) {
        erase(fleet, first);
        return true;
    }
    fleet->wanted = count;
    add_spare(fleet, first);
    fleet->keeper = g_thread_new("spares", keep_spares, fleet);
    return true;
}

static Member *pop_spare(VsFleet *fleet, const VsTemplate *template)
{
    LOCKED(fleet);

    if (template != fleet->templates->pdata[0])
        return NULL;
    eventfd_write(fleet->taken, 1);
    return g_queue_pop_head(&fleet->spares);
}

char *vs_fleet_create(VsFleet *fleet, const VsTemplate *template, int cancel, GError **error)
{
    Member *member;

    if (!vs_fleet_enter(fleet, error))
        return NULL;
    while ((member = pop_spare(fleet, template)) && !vs_run_is_live(member->folder))
        erase(fleet, member);
    member = member ?: start(fleet, template, false, cancel, error);
    if (member && poll(&(struct pollfd){cancel, POLLIN}, 1, 0) > 0) {
        erase(fleet, g_steal_pointer(&member));
        vs_error_set(error, VS_ERROR_INTERRUPTED, 0, "the call was cancelled");
    }

    LOCKED(fleet);
    fleet->entered--;
    if (!member)
        return NULL;
    vs_janitor_tell(&fleet->janitor, VS_JANITOR_STOP, member->id);
    g_ptr_array_add(fleet->members, member);
    g_hash_table_add(fleet->known, g_strdup(member->id));
    return g_strdup(member->id);
}

GStrv vs_fleet_list(VsFleet *fleet)
{
    LOCKED(fleet);

    drop_ended(fleet);

    GStrv ids = g_new0(char *, fleet->members->len + 1);
    for (guint i = 0; i < fleet->members->len; i++)
        ids[i] = g_strdup(((const Member *)fleet->members->pdata[i])->id);
    return ids;
}

const VsTemplate *vs_fleet_find(VsFleet *fleet, const char *id, GError **error)
{
    LOCKED(fleet);
    const Member *member = find(fleet, id, error);

    return member && (member->is_paused || vs_run_is_live(member->folder) || no_sandbox(error, id))
               ? member->template
               : NULL;
}

static bool is_known(VsFleet *fleet, const char *id, GError **error)
{
    LOCKED(fleet);

    return g_hash_table_contains(fleet->known, id) ||
           unknown(error, "run", id, "use an id that it gave you");
}

char *vs_fleet_folder(VsFleet *fleet, const char *id, GError **error)
{
    return is_known(fleet, id, error) ? vs_run_find(id, error) : NULL;
}

static char *folder_to_dial(VsFleet *fleet, const char *id, uint16_t service, GError **error)
{
    LOCKED(fleet);
    const Member *member = find(fleet, id, error);

    if (member && service != VS_DIAL_COMMAND && member->template->tier >= 2) {
        vs_refuse(error,
                  "files leave a tier %d sandbox only through quarantine\n"
                  "  write them to /out, and stop it",
                  member->template->tier);
        return NULL;
    }
    return member ? g_strdup(member->folder) : NULL;
}

int vs_fleet_dial(VsFleet *fleet, const char *id, uint16_t service, GError **error)
{
    g_autofree char *folder = folder_to_dial(fleet, id, service, error);
    int stream = folder ? dial(folder, service, NULL) : -1;

    if (folder && stream < 0 && vs_fleet_find(fleet, id, error))
        vs_fail(error, "sandbox %s cannot be reached\n  it may be paused, or ending", id);
    return stream;
}

static void set_paused(VsFleet *fleet, const char *id, bool is_paused)
{
    LOCKED(fleet);
    Member *member = find(fleet, id, NULL);

    if (member)
        member->is_paused = member->has_no_place = is_paused;
}

/* It keeps its place until it is saved, which may fail. */
static bool begin_pause(VsFleet *fleet, const char *id, GError **error)
{
    LOCKED(fleet);
    Member *member = find(fleet, id, error);
    unsigned paused = 0;

    for (guint i = 0; i < fleet->members->len; i++)
        paused += ((const Member *)fleet->members->pdata[i])->is_paused;
    if (member && paused >= MOST_PAUSED)
        g_set_error(error, VS_FLEET_ERROR, VS_FLEET_FULL,
                    "%d sandboxes are paused, which is this server's limit\n  kill one",
                    MOST_PAUSED);
    else if (member)
        member->is_paused = true;
    return member && paused < MOST_PAUSED;
}

bool vs_fleet_stop(VsFleet *fleet, const char *id, GError **error)
{
    if (!vs_fleet_find(fleet, id, error) || !ask(fleet, vs_words_new("stop", id, NULL), error))
        return false;

    LOCKED(fleet);
    vs_janitor_tell(&fleet->janitor, VS_JANITOR_FORGET, id);
    g_ptr_array_remove(fleet->members, find(fleet, id, NULL));
    return true;
}

bool vs_fleet_pause(VsFleet *fleet, const char *id, GError **error)
{
    if (!vs_fleet_find(fleet, id, error) || !begin_pause(fleet, id, error))
        return false;

    bool ok = ask(fleet, vs_words_new("suspend", id, NULL), error);
    set_paused(fleet, id, ok);
    return ok;
}

static bool was_resumed_by_user(VsFleet *fleet, const char *id)
{
    LOCKED(fleet);
    const Member *member = find(fleet, id, NULL);

    return member && member->has_no_place && vs_run_is_live(member->folder) &&
           !vs_run_is_suspended(member->folder);
}

bool vs_fleet_resume(VsFleet *fleet, const char *id, GError **error)
{
    const VsTemplate *template = vs_fleet_find(fleet, id, error);
    /* A resume reads the profile again. */
    g_autoptr(GPtrArray) unchanged = template ? vs_template_words(template, error) : NULL;

    if (!unchanged || !vs_fleet_enter(fleet, error))
        return false;

    bool ok = was_resumed_by_user(fleet, id) || ask(fleet, vs_words_new("resume", id, NULL), error);
    set_paused(fleet, id, !ok);
    vs_fleet_leave(fleet, NULL);
    return ok;
}

static bool may_snapshot(VsFleet *fleet, GError **error)
{
    LOCKED(fleet);

    if (fleet->templates->len - fleet->given < MOST_SNAPSHOTS)
        return true;
    g_set_error(error, VS_FLEET_ERROR, VS_FLEET_FULL,
                "this server has made %d snapshots, which is its limit\n  remove one",
                MOST_SNAPSHOTS);
    return false;
}

char *vs_fleet_snapshot(VsFleet *fleet, const char *id, GError **error)
{
    const VsTemplate *source = vs_fleet_find(fleet, id, error);
    /* Never the client's choice, which could be a name of the user's. */
    g_autofree char *name = g_strdup_printf("api-%08x%04x", g_random_int(), g_random_int() >> 16);

    if (!source || !may_snapshot(fleet, error) ||
        !ask(fleet, vs_words_new("snapshot", id, "--name", name, NULL), error))
        return NULL;

    LOCKED(fleet);
    g_ptr_array_add(fleet->templates, vs_template_of_snapshot(source, name));
    return g_steal_pointer(&name);
}

static bool is_own_snapshot(VsFleet *fleet, const VsTemplate *template, GError **error)
{
    LOCKED(fleet);
    guint index;

    return (g_ptr_array_find(fleet->templates, template, &index) && index >= fleet->given) ||
           vs_refuse(error, "template %s is its user's, so no client can remove it",
                     template->name);
}

bool vs_fleet_remove_snapshot(VsFleet *fleet, const char *name, GError **error)
{
    const VsTemplate *template = vs_fleet_template(fleet, name, error);
    guint index;

    if (!template || !is_own_snapshot(fleet, template, error) ||
        !ask(fleet, vs_words_new("snapshot", "rm", name, NULL), error))
        return false;

    LOCKED(fleet);
    if (g_ptr_array_find(fleet->templates, template, &index))
        g_ptr_array_add(fleet->retired, g_ptr_array_steal_index(fleet->templates, index));
    return true;
}
