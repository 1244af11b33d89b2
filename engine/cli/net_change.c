/* net allow, deny, report, open and guard: the verbs that change a policy. Trusts the operator. */
#include <string.h>
#include <time.h>

#include "engine/cli/net.h"
#include "engine/spec/lookup.h"
#include "engine/spec/pack.h"
#include "host/base/say.h"
#include "host/base/units.h"
#include "host/store/runs.h"
#include "host/store/sync.h"

#define DEFAULT_MODE_TIME "1h"

typedef struct {
    char *project, *run, *duration;
    gboolean local;
    char *workspace, *folder;
    VsRunStore *suspended; /* keeps that run from being resumed meanwhile; or NULL */
    VsLayer layer;
    VsPolicy named; /* the operands */
    /* Indexes of `named`, so that no step compares each with every stored grant. */
    GHashTable *last_by_text, *by_host;
} Change;

static void clear_change(Change *change)
{
    g_free(change->project);
    g_free(change->run);
    g_free(change->duration);
    g_free(change->workspace);
    g_free(change->folder);
    vs_run_store_free(change->suspended);
    vs_policy_clear(&change->named);
    g_clear_pointer(&change->last_by_text, g_hash_table_unref);
    g_clear_pointer(&change->by_host, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Change, clear_change)

bool vs_net_parse_seconds(const char *text, int64_t *seconds, GError **error)
{
    int64_t milliseconds;

    if (!vs_parse_duration(text, &milliseconds) || milliseconds < 1000)
        return vs_refuse(error, "--for %s is not a time of a second or more\n  write --for 1h",
                         text);
    *seconds = milliseconds / 1000;
    return true;
}

static char *find_run_policy(Change *change, GError **error)
{
    g_autofree char *run = vs_run_find(change->run, error);

    if (!run || (vs_run_is_suspended(run) && !(change->suspended = vs_run_open(run, error))))
        return NULL;
    return vs_net_run_policy(change->run, !change->suspended, error);
}

/* Only a suspended run's policy has to outlast a power cut. */
static bool edit_layer(Change *change, VsPolicyEditor *editor, GError **error)
{
    g_autofree char *path = g_build_filename(change->folder, VS_POLICY_FILE, NULL);

    return vs_policy_edit(vs_layer_scope(change->layer), change->folder, editor, change, error) &&
           (!change->suspended || vs_sync_paths((const char *[]){path, NULL}, error));
}

static bool find_layer(Change *change, GError **error)
{
    if (change->run && change->project)
        return vs_refuse(error, "give --run or --project, not both");
    change->layer = change->run       ? VS_LAYER_RUN
                    : change->project ? VS_LAYER_PROJECT
                                      : VS_LAYER_GLOBAL;
    if (change->run)
        change->folder = find_run_policy(change, error);
    else if (!change->project)
        change->folder = vs_global_policy_folder();
    else if ((change->workspace = vs_project_path(change->project, error)))
        change->folder = vs_project_policy_folder(change->workspace);
    return change->folder != NULL;
}

static char *grant_key(const VsGrant *grant)
{
    char text[VS_GRANT_TEXT_SIZE];

    vs_grant_format(grant, text);
    return g_strconcat(grant->local ? "local " : "public ", text, NULL);
}

static void index_named(Change *change)
{
    change->last_by_text = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    change->by_host =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < change->named.count; i++) {
        VsGrant *grant = &change->named.grants[i];
        GPtrArray *same_host = g_hash_table_lookup(change->by_host, grant->endpoint.host);

        if (!same_host) {
            same_host = g_ptr_array_new();
            g_hash_table_insert(change->by_host, grant->endpoint.host, same_host);
        }
        g_ptr_array_add(same_host, grant);
        g_hash_table_insert(change->last_by_text, grant_key(grant), grant);
    }
}

/* The last operand that is the same grant, or NULL. */
static const VsGrant *find_named(const Change *change, const VsGrant *grant)
{
    g_autofree char *key = grant_key(grant);

    return g_hash_table_lookup(change->last_by_text, key);
}

/* The operands that may overlap `grant`: those of its host and of the domains above it. */
static GPtrArray *find_related(const Change *change, const VsGrant *grant)
{
    GPtrArray *related = g_ptr_array_new();

    if (grant->wildcard) {
        for (size_t i = 0; i < change->named.count; i++)
            g_ptr_array_add(related, &change->named.grants[i]);
        return related;
    }
    for (const char *name = grant->endpoint.host; name; name = strchr(name, '.')) {
        name += *name == '.';

        GPtrArray *same_host = g_hash_table_lookup(change->by_host, name);
        if (same_host)
            g_ptr_array_extend(related, same_host, NULL, NULL);
    }
    return related;
}

/* `net open` takes a run in this place. Taken for a host, it would widen the others' layer. */
static bool check_not_a_run(const char *name, const char *word, GError **error)
{
    g_autofree char *run = vs_run_find(word, NULL);

    return !run || !(vs_run_is_live(run) || vs_run_is_suspended(run)) ||
           vs_refuse(error,
                     "%s is a run\n  for that run alone: voidseal %s --run %s HOST; for a host of "
                     "that name, write https://%s",
                     word, name, word, word);
}

static bool read_change(Change *change, const char *name, const char *summary, int argc,
                        char **argv, GError **error)
{
    const GOptionEntry options[] = {
        {"project", 0, 0, G_OPTION_ARG_FILENAME, &change->project,
         "Only for runs with this workspace", "DIR"},
        {"run", 0, 0, G_OPTION_ARG_FILENAME, &change->run, "Only for this live or suspended run",
         "RUN"},
        {"local", 0, 0, G_OPTION_ARG_NONE, &change->local,
         "A service on this machine or a private network, with its port"},
        {g_str_equal(argv[0], "allow") ? "for" : NULL, 0, 0, G_OPTION_ARG_FILENAME,
         &change->duration, "Expire after this long", "TIME"},
        {NULL}};
    const VsUsage usage = {name, "HOST...", summary, options, 1, G_MAXINT};
    int64_t seconds = 0;

    if (!vs_cli_parse(&usage, &argc, &argv, error) || !find_layer(change, error) ||
        (change->duration && !vs_net_parse_seconds(change->duration, &seconds, error)))
        return false;
    for (int i = 1; i < argc; i++) {
        VsGrant grant;

        if (((i == 1 || i == argc - 1) && !change->run && !check_not_a_run(name, argv[i], error)) ||
            !vs_grant_from_operator(argv[i], change->local, &grant, error))
            return false;
        grant.layer = change->layer;
        grant.until = seconds ? time(NULL) + seconds : 0;
        vs_policy_add(&change->named, &grant);
    }
    index_named(change);
    return true;
}

/* Adds to `removed`, if it is given, the operands that were there. */
static void remove_grants(VsPolicy *policy, const Change *change, GHashTable *removed)
{
    size_t before = policy->count;

    policy->count = 0;
    for (size_t i = 0; i < before; i++) {
        const VsGrant *named = find_named(change, &policy->grants[i]);

        if (!named)
            policy->grants[policy->count++] = policy->grants[i];
        else if (removed)
            g_hash_table_add(removed, (gpointer)named);
    }
}

static bool add_named(VsPolicy *policy, void *context, GError **error)
{
    const Change *change = context;

    if (!policy->workspace)
        policy->workspace = g_strdup(change->workspace);
    remove_grants(policy, change, NULL);
    for (size_t i = 0; i < change->named.count; i++)
        if (find_named(change, &change->named.grants[i]) == &change->named.grants[i])
            vs_policy_add(policy, &change->named.grants[i]);
    return !policy->broken || vs_fail(error, "out of memory");
}

/* `where` names a pack, a project or a run; or is NULL. */
static void say_what_is_outweighed(const VsPolicy *policy, const char *where, void *context)
{
    const Change *change = context;
    char text[VS_GRANT_TEXT_SIZE], rule[VS_GRANT_TEXT_SIZE];

    for (size_t i = 0; i < policy->count; i++) {
        const VsGrant *ruled = &policy->grants[i];

        if (!vs_grant_has_rule(ruled) || !vs_grant_is_live(ruled, time(NULL)))
            continue;

        g_autoptr(GPtrArray) related = find_related(change, ruled);
        for (guint j = 0; j < related->len; j++) {
            if (!vs_grant_outweighs(related->pdata[j], ruled))
                continue;
            vs_grant_format(related->pdata[j], text);
            vs_grant_format(ruled, rule);
            vs_say("%s outweighs a rule in the %s layer%s%s: %s", text,
                   vs_layer_names[ruled->layer], where ? " of " : "", where ?: "", rule);
        }
    }
}

static void check_against_pack(Change *change, const char *name)
{
    g_autoptr(VsProblems) problems = vs_problems_new();
    g_autofree char *path = vs_pack_find(name, (VsPlace){name}, problems);
    g_autoptr(VsPack) pack = path ? vs_pack_load(path, problems) : NULL;
    vs_autopolicy VsPolicy policy = {0};

    for (guint i = 0; pack && i < pack->allow->len; i++) {
        VsGrant grant;

        if (!vs_grant_from_operator(((VsNode *)pack->allow->pdata[i])->text, false, &grant, NULL))
            continue;
        grant.layer = VS_LAYER_PACK;
        vs_policy_add(&policy, &grant);
    }
    say_what_is_outweighed(&policy, name, change);
}

/* A stored grant also meets the rules of whichever packs a later run has. */
static void check_against_rules(Change *change)
{
    g_auto(GStrv) packs = change->run ? NULL : vs_pack_names();
    vs_autopolicy VsPolicy policy = {0};

    for (char **name = packs; name && *name; name++)
        check_against_pack(change, *name);
    if (change->layer == VS_LAYER_GLOBAL)
        vs_net_survey(say_what_is_outweighed, change);
    else if (vs_net_load(&policy, change->run, change->project, NULL))
        say_what_is_outweighed(&policy, NULL, change);
}

int vs_net_allow(int argc, char **argv)
{
    g_auto(Change) change = {0};
    g_autoptr(GError) error = NULL;

    if (!read_change(&change, "net allow",
                     "Grants hosts to tier 1 runs, live ones included. A grant is example.com,\n"
                     "'*.example.com', example.com:8443 or 'GET,HEAD example.com/path'.",
                     argc, argv, &error) ||
        !edit_layer(&change, add_named, &error))
        return vs_cli_fail(error);
    for (size_t i = 0; i < change.named.count; i++) {
        g_autofree char *warning = vs_grant_warning(&change.named.grants[i]);
        char text[VS_GRANT_TEXT_SIZE];

        vs_grant_format(&change.named.grants[i], text);
        if (warning)
            vs_say("%s", warning);
        else
            vs_say("granted %s in the %s layer%s%s", text, vs_layer_names[change.layer],
                   change.duration ? ", for " : "", change.duration ?: "");
    }
    check_against_rules(&change);
    return VS_EXIT_YES;
}

static bool remove_named(VsPolicy *policy, void *context, GError **error)
{
    Change *change = context;
    g_autoptr(GHashTable) removed = g_hash_table_new(NULL, NULL);

    (void)error;
    remove_grants(policy, change, removed);
    for (size_t i = 0; i < change->named.count; i++) {
        bool found = g_hash_table_remove(removed, find_named(change, &change->named.grants[i]));
        char text[VS_GRANT_TEXT_SIZE];

        vs_grant_format(&change->named.grants[i], text);
        vs_say(found ? "removing %s from the %s layer" : "%s is not in the %s layer", text,
               vs_layer_names[change->layer]);
    }
    return true;
}

static void say_what_remains(const VsPolicy *policy, const char *where, void *context)
{
    const Change *change = context;

    for (size_t i = 0; i < policy->count; i++) {
        const VsGrant *grant = &policy->grants[i];
        char text[VS_GRANT_TEXT_SIZE];
        g_autoptr(GPtrArray) related = find_related(change, grant);
        bool relevant = false;

        for (guint j = 0; j < related->len && !relevant; j++) {
            VsGrant named = *(const VsGrant *)related->pdata[j];

            /* Whoever denies a host with no port wants to hear of its other ports. */
            named.endpoint.port = named.endpoint.port ?: grant->endpoint.port;
            relevant = vs_grant_overlaps(grant, &named);
        }
        if (!relevant || !vs_policy_heeds(policy, grant, time(NULL)))
            continue;
        vs_grant_format(grant, text);
        vs_say("the %s layer%s%s still grants %s%s", vs_layer_names[grant->layer],
               where ? " of " : "", where ?: "", text, grant->local ? " (--local)" : "");
    }
}

int vs_net_deny(int argc, char **argv)
{
    g_auto(Change) change = {0};
    g_autoptr(GError) error = NULL;

    if (!read_change(&change, "net deny",
                     "Removes grants from one layer, which closes their open connections, and\n"
                     "says which layers still grant those hosts.",
                     argc, argv, &error) ||
        !edit_layer(&change, remove_named, &error))
        return vs_cli_fail(error);
    vs_net_survey(say_what_remains, &change);
    return VS_EXIT_YES;
}

static bool set_mode(VsPolicy *policy, void *context, GError **error)
{
    const VsPolicy *wanted = context;

    if (policy->tier != 1 && wanted->mode != VS_MODE_ENFORCE)
        return vs_refuse(error,
                         "a tier %d run reaches only the hosts that it names\n"
                         "  add one with voidseal net allow --run RUN HOST",
                         policy->tier);
    policy->mode = wanted->mode;
    policy->mode_until = wanted->mode_until;
    return true;
}

int vs_net_mode(int argc, char **argv)
{
    static const char *const summaries[VS_MODE_COUNT] = {
        "Holds a live run to its grants again, and closes its other connections.",
        "Lets a live run reach any public host for a while, and lists the ungranted at its end.",
        "Lets a live run reach any public host for a while."};
    VsPolicy wanted = {.mode = g_str_equal(argv[0], "report") ? VS_MODE_REPORT
                               : g_str_equal(argv[0], "open") ? VS_MODE_OPEN
                                                              : VS_MODE_ENFORCE};
    g_autofree char *name = g_strconcat("net ", argv[0], NULL), *duration = NULL, *folder = NULL;
    const GOptionEntry options[] = {{"for", 0, 0, G_OPTION_ARG_FILENAME, &duration,
                                     "How long: 1h unless given, 8h at most", "TIME"},
                                    {NULL}};
    const VsUsage usage = {name, "RUN", summaries[wanted.mode], wanted.mode ? options : NULL, 1, 1};
    g_autoptr(GError) error = NULL;
    int64_t seconds = 0;

    if (!vs_cli_parse(&usage, &argc, &argv, &error) ||
        !vs_net_parse_seconds(duration ?: DEFAULT_MODE_TIME, &seconds, &error))
        return vs_cli_fail(error);
    if (seconds > VS_MODE_MAX_SECONDS) {
        vs_say("a run can be loosened for 8h at most\n  grant the hosts that it needs instead");
        return VS_EXIT_ERROR;
    }
    wanted.mode_until = time(NULL) + seconds;
    if (!(folder = vs_net_run_policy(argv[1], true, &error)) ||
        !vs_policy_edit(VS_SCOPE_RUN, folder, set_mode, &wanted, &error))
        return vs_cli_fail(error);
    vs_say("the run %s is in mode %s%s%s", argv[1], vs_mode_names[wanted.mode],
           wanted.mode ? " for " : "", wanted.mode ? duration ?: DEFAULT_MODE_TIME : "");
    return VS_EXIT_YES;
}
