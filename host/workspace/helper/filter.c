/* What a shallow or partial clone lacks cannot go in either, so a missing object stays as it is. */
#include "host/workspace/helper/filter.h"

#include <limits.h>
#include <string.h>

#include "host/stage/secret_shape.h"
#include "host/workspace/helper/rewrite.h"

typedef struct {
    VsFilter *filter;
    GString *path; /* begins with the workspace's own name, which a rule may ask for */
    size_t name_size;
} Walk;

void vs_filter_begin(VsFilter *filter)
{
    filter->ids = vs_id_map_new();
    filter->removed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    filter->trees = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void vs_filter_clear(VsFilter *filter)
{
    g_clear_pointer(&filter->ids, g_hash_table_unref);
    g_clear_pointer(&filter->removed, g_hash_table_unref);
    g_clear_pointer(&filter->trees, g_hash_table_unref);
}

static VsId filter_folder(Walk *walk, VsId id, bool in_held_folder);

/* Appends what becomes of the entry. */
static void filter_entry(Walk *walk, const VsTreeEntry *entry, bool in_held_folder, GString *tree)
{
    const VsFilter *filter = walk->filter;
    bool suspect = in_held_folder || vs_secret_shape(walk->path->str);
    VsId id = NULL, kept = NULL;

    if (suspect || entry->mode == VS_MODE_TREE || entry->mode == VS_MODE_GITLINK)
        id = kept = vs_tree_entry_id(entry);
    if (entry->mode == VS_MODE_TREE)
        kept = filter_folder(walk, id, suspect);
    else if (suspect &&
             vs_leaf_is_held_back(filter->rules, filter->objects, walk->path->str + walk->name_size,
                                  (VsLeaf){entry->mode, id}))
        kept = NULL;
    else if (entry->mode == VS_MODE_GITLINK)
        kept = vs_id_mapped(filter->submodules, id);

    if (id && !kept && entry->mode != VS_MODE_TREE)
        g_hash_table_add(filter->removed, g_strdup(walk->path->str + walk->name_size));
    if (kept == id)
        g_string_append_len(tree, entry->start, entry->end - entry->start);
    else if (kept)
        vs_tree_append(tree, entry->mode, entry->name, kept);
}

/* NULL if nothing is left of it. */
static VsId filter_folder(Walk *walk, VsId id, bool in_held_folder)
{
    VsObjects *objects = walk->filter->objects;
    g_autofree char *key = g_strconcat(id, walk->path->str, NULL);
    size_t folder_size = walk->path->len;
    const char *type = NULL;
    void *known;

    if (g_hash_table_lookup_extended(walk->filter->trees, key, NULL, &known))
        return known;
    if (folder_size > PATH_MAX)
        return NULL;

    g_autoptr(GString) old = vs_objects_find(objects, id, &type), new = g_string_new(NULL);
    for (VsTreeEntry entry = {0}; old && vs_tree_step(objects, old, &entry);) {
        g_string_append(g_string_append_c(walk->path, '/'), entry.name);
        filter_entry(walk, &entry, in_held_folder, new);
        g_string_truncate(walk->path, folder_size);
    }
    if (old && !g_string_equal(old, new))
        id = new->len ? vs_objects_write(objects, "tree", new->str, new->len) : NULL;
    g_hash_table_insert(walk->filter->trees, g_steal_pointer(&key), (char *)id);
    return id;
}

VsId vs_filter_tree(VsFilter *filter, VsId tree)
{
    g_autoptr(GString) path = g_string_new(basename(filter->rules->source));
    Walk walk = {.filter = filter, .path = path, .name_size = path->len + 1};

    if (*filter->place)
        g_string_append_printf(path, "/%s", filter->place);
    return filter_folder(&walk, tree, vs_is_secret_shaped(filter->place))
               ?: vs_objects_write(filter->objects, "tree", "", 0);
}

static VsId make_tree(void *filter, const VsRewrittenCommit *commit)
{
    return vs_filter_tree(filter, commit->tree);
}

bool vs_filter_history(VsFilter *filter, GHashTable *tips, GError **error)
{
    g_autoptr(GString) revisions = vs_append_revisions(g_string_new(NULL), "", tips);
    g_auto(GStrv) commits =
        vs_git_list(filter->objects->git, revisions,
                    VS_ARGS("rev-list", "--topo-order", "--reverse", "--stdin"), '\n', error);
    g_autoptr(GHashTable) earlier = g_steal_pointer(&filter->ids);
    g_autoptr(GList) named = g_hash_table_get_keys(tips);

    filter->ids = vs_id_map_new();
    if (!commits)
        return false;

    VsRewrite rewrite = {
        .objects = filter->objects, .ids = filter->ids, .make_tree = make_tree, .data = filter};
    for (char **line = commits; *line; line++) {
        VsId id = vs_id(*line);
        vs_id_map_put(filter->ids, id,
                      g_hash_table_lookup(earlier, id) ?: vs_rewrite_commit(&rewrite, id));
    }
    for (const GList *tip = named; tip; tip = tip->next)
        vs_rewrite_tip(&rewrite, tip->data);
    return vs_objects_check(filter->objects, error);
}

bool vs_filter_shallow(const VsFilter *filter, const VsGit *git, GError **error)
{
    const VsGit *own = filter->objects->git;
    g_autofree char *path = vs_git_path(own, "shallow"), *text = NULL;

    if (!g_file_get_contents(path, &text, NULL, NULL))
        return true;

    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GString) ends = g_string_new(git == own ? text : "");
    for (char **line = lines; *line; line++) {
        VsId id = g_hash_table_lookup(filter->ids, vs_git_parse_id(own, *line));
        if (id)
            g_string_append_printf(ends, "%s\n", id);
    }
    return !ends->len || vs_git_put(git, "shallow", ends->str, error);
}
