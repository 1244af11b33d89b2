#include "host/workspace/helper/unfilter.h"

#include <string.h>

#include "host/base/escape.h"

#define TRAITS "--format=%H %at %ae%x01%P%x01%T%x01%s"

typedef struct {
    const VsUnfilter *request;
    GHashTable *by_traits; /* the staged commits; NULL for traits that several have */
    GHashTable *originals; /* for a new commit, the operator's commit that it is a copy of */
} Mapping;

char *vs_describe_edit(const VsEdit *edit)
{
    return g_strdup_printf("%o %s %s", edit->after.mode, edit->after.id ?: "-", edit->path);
}

static GStrv list_traits(const VsUnfilter *request, const GString *revisions, const char *walk,
                         GError **error)
{
    return vs_git_list(
        request->objects->git, revisions,
        VS_ARGS("rev-list", "--stdin", "--no-merges", "--no-commit-header", walk, TRAITS), '\n',
        error);
}

/* A commit that is rebased or picked keeps its author, time and subject; an amended one, its
 * author, time and parent, and if only reworded its tree. The closest likeness comes first. */
static GStrv list_likenesses(const char *traits)
{
    enum {
        PARENT = 1,
        TREE = 2,
        SUBJECT = 4
    };
    static const int kept[] = {PARENT | SUBJECT, SUBJECT, PARENT | TREE, PARENT, 0};
    g_auto(GStrv) parts = g_strsplit(traits, "\1", 4);
    GStrv keys = g_new0(char *, G_N_ELEMENTS(kept) + 1);

    for (size_t i = 0; g_strv_length(parts) == 4 && i < G_N_ELEMENTS(kept); i++)
        keys[i] =
            g_strdup_printf("%d %s %s %s %s", kept[i], parts[0], kept[i] & PARENT ? parts[1] : "",
                            kept[i] & TREE ? parts[2] : "", kept[i] & SUBJECT ? parts[3] : "");
    return keys;
}

static bool find_originals(const Mapping *mapping, char *const *commits, GError **error)
{
    const VsUnfilter *request = mapping->request;
    g_autoptr(GString) staged = vs_append_revisions(g_string_new(NULL), "", request->staged);
    g_autofree char *joined = g_strjoinv("\n", (char **)commits);
    g_autoptr(GString) made = g_string_append_c(g_string_new(joined), '\n');
    g_auto(GStrv) old = list_traits(request, staged, "--do-walk", error);
    g_auto(GStrv) new = old ? list_traits(request, made, "--no-walk", error) : NULL;
    size_t traits_at = 2 * request->objects->id_size;

    if (!new)
        return false;
    for (char **line = old; *line; line++) {
        VsId id = vs_git_parse_id(request->objects->git, *line);
        if (!id)
            continue;
        g_auto(GStrv) keys = list_likenesses(*line + traits_at);
        for (char **key = keys; *key; key++)
            g_hash_table_insert(mapping->by_traits, g_strdup(*key),
                                g_hash_table_contains(mapping->by_traits, *key) ? NULL
                                                                                : (char *)id);
    }
    for (char **line = new; *line; line++) {
        VsId id = vs_git_parse_id(request->objects->git, *line);
        VsId original = NULL;
        g_auto(GStrv) keys = list_likenesses(id ? *line + traits_at : "");
        for (char **key = keys; *key && !original; key++)
            original = g_hash_table_lookup(mapping->by_traits, *key);
        if (g_hash_table_contains(request->ids, original))
            vs_id_map_put(mapping->originals, id, vs_id_mapped(request->ids, original));
    }
    return true;
}

/* Makes the changes from the commit `base` to `other` that the guest could not see, where `tree` is
 * still as `base` was. `carried` may be NULL. */
static VsId carry(const VsUnfilter *request, VsId tree, VsId base, VsId other, GHashTable *carried)
{
    VsObjects *objects = request->objects;
    g_autoptr(GArray) all =
        vs_tree_diff(objects, vs_commit_tree(objects, base), vs_commit_tree(objects, other));
    g_autoptr(GArray) hidden = vs_edits_new();

    for (guint i = 0; i < all->len; i++) {
        const VsEdit *edit = &g_array_index(all, VsEdit, i);
        g_autofree char *path = g_build_filename(request->place, edit->path, NULL);
        VsLeaf leaf = edit->after.mode ? edit->after : edit->before;
        if (!vs_leaf_is_held_back(request->rules, objects, path, leaf) ||
            !vs_same_leaf(vs_tree_find(objects, tree, edit->path), edit->before))
            continue;
        vs_edits_add(hidden, edit->path, edit->before, edit->after);
        if (carried)
            g_hash_table_add(carried, vs_describe_edit(edit));
    }
    return vs_tree_edit(objects, tree, hidden);
}

static VsId carry_all(const Mapping *mapping, const VsRewrittenCommit *commit, VsId tree)
{
    const VsUnfilter *request = mapping->request;
    VsObjects *objects = request->objects;
    VsId original = g_hash_table_lookup(mapping->originals, commit->id);
    VsId *parents = (VsId *)commit->new_parents->pdata;

    if (original) {
        g_autoptr(GString) text = vs_objects_read(objects, original, "commit");
        VsId base = vs_header_id(objects->git, text, "parent");
        const char *type;
        /* A shallow clone may lack it. */
        g_autoptr(GString) present = vs_objects_find(objects, base, &type);
        if (present || !base)
            tree = carry(request, tree, base, original, request->carried);
    }
    for (guint i = 1; i < commit->parents->len; i++) {
        if (parents[i] == commit->parents->pdata[i])
            continue;
        VsId base =
            vs_git_ask_id(objects->git, VS_ARGS("merge-base", parents[0], parents[i]), NULL);
        tree = carry(request, tree, base, parents[i], NULL);
    }
    return tree;
}

static VsId make_tree(void *data, const VsRewrittenCommit *commit)
{
    const Mapping *mapping = data;
    const VsUnfilter *request = mapping->request;
    VsObjects *objects = request->objects;

    if (!commit->parents->len && request->root_parent)
        g_ptr_array_add(commit->new_parents, (char *)request->root_parent);

    VsId theirs = vs_first_tree(objects, commit->parents);
    VsId ours = vs_first_tree(objects, commit->new_parents);
    g_autoptr(GArray) edits = vs_tree_diff(objects, theirs, commit->tree);
    bool is_same = ours == theirs && !*request->prefix;
    for (guint i = 0; i < edits->len; i++) {
        VsEdit *edit = &g_array_index(edits, VsEdit, i);
        g_autofree char *path = edit->path;
        edit->path = g_strconcat(request->prefix, path, NULL);
        if (edit->after.mode == VS_MODE_GITLINK) {
            is_same &= vs_id_mapped(request->submodules, edit->after.id) == edit->after.id;
            edit->after.id = vs_id_mapped(request->submodules, edit->after.id);
        }
    }

    VsId tree = is_same ? commit->tree : vs_tree_edit(objects, ours, edits);
    return *request->prefix ? tree : carry_all(mapping, commit, tree);
}

bool vs_unfilter(const VsUnfilter *unfilter, char *const *commits, GError **error)
{
    g_autoptr(GHashTable) by_traits = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) originals = vs_id_map_new();
    Mapping mapping = {.request = unfilter, .by_traits = by_traits, .originals = originals};
    VsRewrite rewrite = {.objects = unfilter->objects,
                         .ids = unfilter->ids,
                         .make_tree = make_tree,
                         .data = &mapping};

    if (*commits && g_hash_table_size(unfilter->ids) && !find_originals(&mapping, commits, error))
        return false;
    for (; *commits; commits++)
        vs_rewrite_commit(&rewrite, vs_id(*commits));
    return vs_objects_check(unfilter->objects, error);
}

char *vs_find_dropped(const VsUnfilter *unfilter, VsId old, VsId new)
{
    VsObjects *objects = unfilter->objects;
    g_autoptr(GArray) edits =
        vs_tree_diff(objects, vs_commit_tree(objects, old), vs_commit_tree(objects, new));

    for (guint i = 0; i < edits->len; i++) {
        const VsEdit *edit = &g_array_index(edits, VsEdit, i);
        g_autofree char *path = g_build_filename(unfilter->place, edit->path, NULL);
        if (edit->before.mode && vs_leaf_is_held_back(unfilter->rules, objects, path, edit->before))
            return vs_git_ask_id(objects->git, VS_ARGS("merge-base", old, new), NULL) == old
                       ? NULL
                       : vs_escape_name(path);
    }
    return NULL;
}
