/* A guest's refs and reflogs, and the text of its trees, commits and tags. */
#include "host/workspace/helper/guest_refs.h"
#include "host/workspace/helper/object_text.h"
#include "tests/fuzz/fuzz.h"

static const VsGit git = {.sha256 = false};

static bool is_id(VsId id)
{
    return id && vs_git_parse_id(&git, id) == id;
}

static bool check_tree(const GString *tree)
{
    g_autoptr(GString) copy = g_string_new(NULL);
    VsTreeEntry entry = {0}, again = {0};

    while (vs_tree_next(tree, 20, &entry)) {
        require(entry.end <= tree->str + tree->len && is_id(vs_tree_entry_id(&entry)));
        vs_tree_append(g_string_truncate(copy, 0), entry.mode, entry.name,
                       vs_tree_entry_id(&entry));
        again = (VsTreeEntry){0};
        require(vs_tree_next(copy, 20, &again) && again.mode == entry.mode);
        require(g_str_equal(again.name, entry.name));
        require(vs_tree_entry_id(&again) == vs_tree_entry_id(&entry));
    }
    return entry.end == tree->str + tree->len;
}

/* Whatever the text, the copy links to what it was given and to nothing else. */
static bool check_links(const GString *text)
{
    VsId ours = vs_id("0123456789012345678901234567890123456789");
    g_autoptr(GPtrArray) parents = g_ptr_array_new();

    g_ptr_array_add(parents, (char *)ours);

    g_autoptr(GString) commit = vs_relink_commit(text, ours, parents),
                       tag = vs_relink_tag(text, ours);
    g_autoptr(GPtrArray) found = vs_header_ids(&git, commit, "parent");
    require(found->len == 1 && found->pdata[0] == ours);
    require(vs_header_id(&git, commit, "tree") == ours &&
            vs_header_id(&git, tag, "object") == ours);
    return vs_header_id(&git, text, "tree") || vs_header_id(&git, text, "object");
}

/* The input is paths and contents in turn, with a form feed after each. */
static bool check_refs(const GString *text)
{
    g_auto(GStrv) parts = g_strsplit(text->str, "\f", -1);
    g_autoptr(GHashTable) files =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_bytes_unref);

    for (char **part = parts; part[0] && part[1]; part += 2)
        g_hash_table_insert(files, part[0], g_bytes_new(part[1], strlen(part[1])));

    g_autoptr(VsGuestRefs) refs = vs_guest_refs_parse(files, &git);
    g_autoptr(GList) names = g_hash_table_get_keys(refs->named);
    bool all_sound = names != NULL;
    for (const GList *each = names; each; each = each->next) {
        const char *name = each->data;
        VsId id = g_hash_table_lookup(refs->named, name);
        require(!id || is_id(id));
        all_sound &= id && vs_is_ref_name(name);
        if (vs_is_ref_name(name))
            require(*name && *name != '/' && !strstr(name, "..") &&
                    !strpbrk(name, " \t\r\n\33\177"));
    }
    for (guint i = 0; i < refs->left->len; i++)
        require(is_id(refs->left->pdata[i]));
    require(!refs->head || is_id(refs->head));
    return all_sound;
}

bool fuzz(const char *data, size_t size)
{
    g_autoptr(GString) text = g_string_new_len(data, (gssize)size);
    bool is_tree = check_tree(text), has_links = check_links(text), has_refs = check_refs(text);

    return is_tree || has_links || has_refs;
}
