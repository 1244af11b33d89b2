#include "engine/spec/extends.h"

#include <stdlib.h>

#include "engine/spec/lookup.h"
#include "engine/spec/values.h"
#include "host/yaml/fields.h"

#define KEY "extends"
#define MOST_BASES 8

static VsNode *merge_lists(VsTree *tree, const VsNode *base, const VsNode *own)
{
    VsNode *list = vs_tree_add(tree, VS_NODE_LIST, own->place, NULL);

    g_ptr_array_extend(list->values, base->values, NULL, NULL);
    g_ptr_array_extend(list->values, own->values, NULL, NULL);
    return list;
}

/* What was written for its isolation must not be given less of it. */
static void check_isolation(const VsNode *key, const VsNode *base, const VsNode *own,
                            VsProblems *problems)
{
    static const VsField tier = {"tier", .example = "1", .most = G_MAXINT},
                         screen = {"screen", .example = "true"};
    g_autoptr(VsProblems) reported_later = vs_problems_new();
    int64_t tiers[2] = {0, G_MAXINT};
    bool screens[2] = {false, true};

    for (int i = 0; i < 2; i++)
        if (g_str_equal(key->text, tier.key))
            vs_decode_integer(&tier, i ? own : base, &tiers[i], reported_later);
        else if (g_str_equal(key->text, screen.key))
            vs_decode_boolean(&screen, i ? own : base, &screens[i], reported_later);
    if (tiers[1] < tiers[0] || screens[1] < screens[0])
        vs_problem(problems, own->place,
                   "this would loosen the \"%s: %s\" of %s\n  leave it out, or copy that profile",
                   key->text, base->text, vs_quoted(problems, base->place.origin));
}

/* Only a profile's own keys are merged further: a service or a parameter is replaced whole. */
/* NOLINTNEXTLINE(misc-no-recursion): two levels */
static VsNode *merge_maps(VsTree *tree, const VsNode *base, const VsNode *own, bool is_top,
                          VsProblems *problems)
{
    VsNode *map = vs_tree_add(tree, VS_NODE_MAP, own->place, NULL);

    for (guint i = 0; base && i < base->keys->len; i++) {
        VsNode *key = base->keys->pdata[i], *old = base->values->pdata[i];
        VsNode *new = (VsNode *)vs_node_get(own, key->text);
        bool is_alike = is_top && new &&new->kind == old->kind;

        if (is_top && g_str_equal(key->text, "name"))
            continue;
        if (is_top && new && !new->null && !old->null)
            check_isolation(key, old, new, problems);
        if (is_alike && new->kind == VS_NODE_MAP)
            new = merge_maps(tree, old, new, false, problems);
        else if (is_alike && new->kind == VS_NODE_LIST && !g_str_equal(key->text, "entrypoint"))
            new = merge_lists(tree, old, new);
        vs_node_put(map, key, new && !new->null ? new : old);
    }
    for (guint i = 0; i < own->keys->len; i++) {
        VsNode *key = own->keys->pdata[i];
        if (!vs_node_get(map, key->text) && !(is_top && g_str_equal(key->text, KEY)))
            vs_node_put(map, key, own->values->pdata[i]);
    }
    return map;
}

static VsTree *load_base(const VsTree *tree, const VsNode *value, int depth, VsProblems *problems)
{
    static const VsField field = {KEY, .example = "ralph"};
    const VsNode *wanted = NULL;

    vs_decode_text(&field, value, &wanted, problems);
    if (wanted && depth == MOST_BASES) {
        vs_problem(problems, wanted->place,
                   "profiles extend each other in a circle, or more than %d deep\n"
                   "  remove one \"" KEY "\"",
                   MOST_BASES);
        return NULL;
    }

    g_autofree char *named = wanted && vs_is_path(wanted->text) ? vs_node_path(wanted) : NULL;
    g_autofree char *path =
        wanted ? vs_profile_find_base(named ?: wanted->text, tree->path, wanted->place, problems)
               : NULL;
    return path ? vs_tree_load(path, problems) : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): MOST_BASES */
static void extend(VsTree *tree, int depth, VsProblems *problems)
{
    const VsNode *value = vs_node_get(tree->root, KEY), *base = NULL;

    if (!value)
        return;
    if (!value->null && (tree->base = load_base(tree, value, depth, problems))) {
        extend(tree->base, depth + 1, problems);
        base = tree->base->root;
    }
    if (base && base->kind != VS_NODE_MAP) {
        vs_problem(problems, value->place, "%s is not a profile\n  check the path",
                   vs_quoted(problems, tree->base->path));
        base = NULL;
    }
    tree->root = merge_maps(tree, base, tree->root, true, problems);
}

void vs_profile_extend(VsTree *tree, VsProblems *problems)
{
    extend(tree, 0, problems);
}
