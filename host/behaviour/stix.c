/* Each indicator as STIX 2.1's observable, and as an Indicator with a pattern that matches it. */
#include <string.h>

#include "host/behaviour/indicators.h"

/* The standard's namespace for the ids of observables. */
static const guchar observables[16] = {0x00, 0xab, 0xed, 0xb4, 0xaa, 0x42, 0x46, 0x6c,
                                       0x9c, 0x01, 0xfe, 0xd2, 0x33, 0x15, 0xa9, 0xb7};

/* An observable's id is a UUID of version 5. Others are to be of version 4, and here get their
 * random bits from the run's id, so that a second import finds the same objects. */
static json_t *make_id(const char *type, unsigned version, const char *name)
{
    g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA1);
    g_autoptr(GString) id = g_string_new(type);
    guint8 bytes[20];

    g_checksum_update(hash, observables, sizeof observables);
    g_checksum_update(hash, (const guchar *)name, (gssize)strlen(name));
    g_checksum_get_digest(hash, bytes, &(gsize){sizeof bytes});
    bytes[6] = (bytes[6] & 0x0f) | version << 4;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    g_string_append(id, "--");
    for (int i = 0; i < 16; i++)
        g_string_append_printf(id, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", bytes[i]);
    return json_string(id->str);
}

static json_t *make_observable(const char *type, const char *value)
{
    g_autoptr(json_t) identity = g_str_equal(type, "file")
                                     ? json_pack("{s{ss}}", "hashes", "SHA-256", value)
                                     : json_pack("{ss}", "value", value);
    g_autofree char *canonical = json_dumps(identity, JSON_COMPACT);
    json_t *observable = json_pack("{ss ss so}", "type", type, "spec_version", "2.1", "id",
                                   make_id(type, 5, canonical));

    json_object_update(observable, identity);
    return observable;
}

static char *make_pattern(const char *type, const char *value)
{
    g_autoptr(GString) literal = g_string_new(value);

    g_string_replace(literal, "\\", "\\\\", 0);
    g_string_replace(literal, "'", "\\'", 0);
    return g_strdup_printf("[%s:%s = '%s']", type,
                           g_str_equal(type, "file") ? "hashes.'SHA-256'" : "value", literal->str);
}

static json_t *make_indicator(const json_t *each, const char *run_id, const char *time)
{
    const char *value = vs_json_string(each, "value");
    g_autofree char *pattern = make_pattern(vs_json_string(each, "type"), value);
    g_autofree char *name = g_strconcat(run_id, pattern, NULL);

    /* Its type is "unknown", as a run gives no verdict. */
    return json_pack(
        "{ss ss so ss ss ss so s[s] ss ss ss}", "type", "indicator", "spec_version", "2.1", "id",
        make_id("indicator", 4, name), "created", time, "modified", time, "name", value,
        "description",
        json_sprintf("In voidseal run %s: %s", run_id, vs_json_string(each, "context")),
        "indicator_types", "unknown", "pattern", pattern, "pattern_type", "stix", "valid_from",
        time);
}

json_t *vs_indicators_to_stix(const json_t *indicators, const char *run_id, gint64 created_us)
{
    g_autoptr(json_t) second = vs_json_time(created_us), objects = json_array();
    g_autofree char *time = g_strdup_printf("%.19s.000Z", json_string_value(second));
    json_t *each;
    size_t index;

    json_array_foreach (indicators, index, each) {
        json_array_append_new(objects, make_indicator(each, run_id, time));
        json_array_append_new(
            objects, make_observable(vs_json_string(each, "type"), vs_json_string(each, "value")));
    }
    /* The standard allows no empty list. */
    return json_pack("{ss so sO*}", "type", "bundle", "id", make_id("bundle", 4, run_id), "objects",
                     json_array_size(objects) ? objects : NULL);
}
