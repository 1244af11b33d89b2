#include "host/workspace/helper/history_cache.h"

#include <string.h>
#include <sys/file.h>

#include "guest/wire/io.h"
#include "host/store/cache.h"
#include "host/store/files.h"
#include "host/store/paths.h"
#include "host/workspace/helper/id_map.h"
#include "host/workspace/store.h"

#define CACHE "histories"
#define KEPT_HISTORIES 24
/* With their indexes. Past this they are made into one. */
#define MOST_PACK_FILES 40
#define PACKS "objects/pack"
/* The packs' tips, an empty line, and the filter's ids. Without it the packs count for nothing. */
#define STATE "state"
#define REMOVED "removed.json"

typedef struct {
    VsFilter *filter;
    VsGit cache;
    GHashTable *packed; /* the tips that the packs were made for, as the guest sees them */
} History;

bool vs_pack_into(const VsGit *git, const GString *revisions, const char *option,
                  const char *folder, GError **error)
{
    /* Git writes in its own directory first, so `folder` may be on another filesystem. */
    g_autofree char *own = vs_git_path(git, "new"), *name = vs_git_path(git, "new/pack");
    g_autofree char *packs = g_build_filename(folder, PACKS, NULL);

    if (!vs_make_folder(own, error) || !vs_make_folder(packs, error) ||
        !vs_git_run(git, revisions,
                    VS_ARGS("pack-objects", "--quiet", "--revs", "--missing=allow-any",
                            "--delta-base-offset", "--non-empty", option, name),
                    error))
        return false;
    return vs_share_files(own, packs, error) && vs_remove_tree(own, error);
}

/* All that decides what the filter makes of a commit. */
static char *make_key(const VsRepo *repo, const VsFilter *filter)
{
    g_autofree char *program = vs_helper_path("voidseal-workspace");
    g_autofree char *shallow = g_build_filename(repo->common, "shallow", NULL);
    g_autofree char *include = g_strjoinv("\n", (char **)filter->rules->include);
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(text, "%s\n%s\n%s\n%s\n%d %d\n", repo->common, filter->rules->source,
                    filter->place, include, repo->git->sha256,
                    g_hash_table_size(filter->submodules) > 0);
    vs_append_file_stamp(text, program);
    vs_append_file_stamp(text, shallow);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, (gssize)text->len);
}

static void load(History *history)
{
    g_autofree char *path = vs_git_path(&history->cache, STATE), *text = NULL;
    const VsGit *git = history->filter->objects->git;

    if (!g_file_get_contents(path, &text, NULL, NULL))
        return;

    vs_load_set(history->cache.folder, REMOVED, history->filter->removed);

    const char *at = text;
    for (VsId tip; (tip = vs_git_parse_id(git, at)) && at[strlen(tip)]; at += strlen(tip) + 1)
        g_hash_table_add(history->packed, (char *)tip);
    vs_id_map_parse(history->filter->ids, git, at + (*at != '\0'));
}

static GHashTable *as_the_guest_sees(const History *history, GHashTable *tips)
{
    g_autoptr(GList) list = g_hash_table_get_keys(tips);
    GHashTable *filtered = vs_id_map_new();

    for (const GList *tip = list; tip; tip = tip->next)
        g_hash_table_add(filtered, g_hash_table_lookup(history->filter->ids, tip->data));
    return filtered;
}

static bool is_current(const History *history, GHashTable *tips)
{
    g_autoptr(GHashTable) wanted = as_the_guest_sees(history, tips);
    g_autoptr(GList) list = g_hash_table_get_keys(wanted);

    for (const GList *tip = list; tip; tip = tip->next)
        if (!g_hash_table_contains(history->packed, tip->data))
            return false;
    return g_hash_table_size(wanted) == g_hash_table_size(history->packed);
}

/* Otherwise the packs hold something that was reset or amended away. */
static bool all_is_still_reached(const History *history)
{
    g_autoptr(GHashTable) lost = vs_id_map_new();
    g_autoptr(GList) packed = g_hash_table_get_keys(history->packed);
    g_autoptr(GList) reached = g_hash_table_get_values(history->filter->ids);

    for (const GList *id = packed; id; id = id->next)
        g_hash_table_add(lost, id->data);
    for (const GList *id = reached; id; id = id->next)
        g_hash_table_remove(lost, id->data);
    return packed && !g_hash_table_size(lost);
}

/* Rewritten trees have no deltas yet. For the rest, git reuses those that it finds. */
static const char *choose_window(const VsFilter *filter)
{
    g_autoptr(GString) rewritten = vs_id_map_text(filter->ids, true);

    return rewritten->len ? "--window=4" : "--window=0";
}

static bool update(History *history, GHashTable *tips, GError **error)
{
    const VsGit *git = history->filter->objects->git, *cache = &history->cache;
    g_autofree char *state = vs_git_path(cache, STATE), *packs = vs_git_path(cache, PACKS);
    g_autofree char *fresh = vs_git_path(git, "fresh");
    g_autofree char *fresh_packs = g_build_filename(fresh, PACKS, NULL);
    g_auto(GStrv) files = vs_list_folder(packs);

    if (!vs_filter_history(history->filter, tips, error) ||
        !vs_filter_shallow(history->filter, git, error))
        return false;

    g_autoptr(GHashTable) wanted = as_the_guest_sees(history, tips);
    g_autoptr(GString) revisions = vs_append_revisions(g_string_new(NULL), "", wanted);
    g_autoptr(GString) text = vs_id_map_text(history->filter->ids, false);
    bool adds = g_strv_length(files) < MOST_PACK_FILES && all_is_still_reached(history);
    g_string_prepend(g_string_prepend_c(text, '\n'), revisions->str);
    if (adds)
        vs_append_revisions(revisions, "^", history->packed);
    return vs_pack_into(git, revisions, choose_window(history->filter), fresh, error) &&
           vs_remove_tree(state, error) && (adds || vs_remove_tree(packs, error)) &&
           vs_make_folder(packs, error) && vs_share_files(fresh_packs, packs, error) &&
           vs_save_set(cache->folder, REMOVED, history->filter->removed, error) &&
           vs_store_bytes(state, text->str, text->len, error);
}

static bool make_entry(const char *folder, G_GNUC_UNUSED char **name, G_GNUC_UNUSED void *data,
                       GError **error)
{
    g_autofree char *packs = g_build_filename(folder, PACKS, NULL);

    return vs_make_folder(packs, error);
}

bool vs_pack_history(const VsRepo *repo, VsFilter *filter, GHashTable *tips, const VsGit *guest,
                     GError **error)
{
    g_autofree char *key = make_key(repo, filter);
    g_autoptr(VsCacheEntry) entry =
        vs_cache_get(&(VsCacheRequest){.cache = CACHE, .key = key, .build = make_entry}, error);

    if (!entry)
        return false;

    /* Unlike other caches' entries this one changes, so it has a second lock. */
    g_autofree char *lock_path = g_build_filename(entry->path, "updating", NULL);
    vs_autofd int lock = vs_lock(lock_path, LOCK_EX, error);
    g_autoptr(GHashTable) packed = vs_id_map_new();
    History history = {.filter = filter, .cache.folder = entry->path, .packed = packed};
    g_autofree char *from = vs_git_path(&history.cache, PACKS), *to = vs_git_path(guest, PACKS);
    if (lock < 0)
        return false;
    /* A partial clone gains objects while its tips stay. */
    if (!vs_repo_is_partial(repo))
        load(&history);
    if (g_hash_table_size(packed) && !vs_git_borrow(filter->objects->git, entry->path, error))
        return false;
    if (!g_hash_table_size(packed) || !is_current(&history, tips)) {
        if (!update(&history, tips, error))
            return false;
        vs_cache_trim(CACHE, KEPT_HISTORIES);
    }
    return vs_share_files(from, to, error) &&
           vs_git_borrow(filter->objects->git, guest->folder, error);
}
