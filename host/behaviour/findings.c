#include "host/behaviour/findings.h"

#include <fnmatch.h>
#include <string.h>

#include "guest/wire/decoy_table.h"
#include "host/behaviour/finding_list.h"

#define DNS_PORT 53

typedef struct {
    const char *what;
    VsTechnique technique;
    const char *patterns[20]; /* "*" matches slashes too */
} Foothold;

static const Foothold footholds[] = {
    {"the keys that may log in",
     {"T1098.004", "SSH Authorized Keys"},
     {"*/.ssh/authorized_keys", "*/.ssh/authorized_keys2"}},
    {"a crontab",
     {"T1053.003", "Cron"},
     {"/etc/crontab", "/etc/anacrontab", "/etc/cron.*/*", "/var/spool/cron/*"}},
    {"a shell's start-up file",
     {"T1546.004", "Unix Shell Configuration Modification"},
     {"~/.bashrc", "~/.bash_profile", "~/.bash_login", "~/.bash_logout", "~/.bash_aliases",
      "~/.profile", "~/.zshrc", "~/.zshenv", "~/.zprofile", "~/.zlogin", "~/.config/fish/*.fish",
      "~/.ssh/rc", "/etc/profile", "/etc/profile.d/*", "/etc/bash.bashrc", "/etc/bashrc",
      "/etc/zsh/z*", "/etc/skel/.*"}},
    {"a systemd timer",
     {"T1053.006", "Systemd Timers"},
     {"/etc/systemd/*.timer", "/usr/*lib/systemd/*.timer", "/lib/systemd/*.timer",
      "/run/systemd/*.timer", "~/.config/systemd/*.timer", "~/.local/share/systemd/*.timer"}},
    {"a systemd unit",
     {"T1543.002", "Systemd Service"},
     {"/etc/systemd/system/*.*", "/etc/systemd/user/*.*", "/usr/*lib/systemd/system/*.*",
      "/usr/*lib/systemd/user/*.*", "/lib/systemd/system/*.*", "/run/systemd/system/*.*",
      "~/.config/systemd/user/*.*", "~/.local/share/systemd/user/*.*"}},
    {"a boot script",
     {"T1037.004", "RC Scripts"},
     {"/etc/rc.local", "/etc/init.d/*", "/etc/rc*.d/*"}},
    {"a desktop's autostart entry",
     {"T1547.013", "XDG Autostart Entries"},
     {"~/.config/autostart/*", "/etc/xdg/autostart/*"}},
    {"the libraries that every program loads",
     {"T1574.006", "Dynamic Linker Hijacking"},
     {"/etc/ld.so.preload"}},
};

/* What follows a home folder, from its slash on; or NULL. */
static const char *below_home(const char *path, const char *home)
{
    size_t size = home && !g_str_equal(home, "/") ? strlen(home) : 0;

    if (home && *home && strncmp(path, home, size) == 0 && path[size] == '/')
        return path + size;
    if (g_str_has_prefix(path, "/root/"))
        return path + strlen("/root");
    return g_str_has_prefix(path, "/home/") ? strchr(path + strlen("/home/"), '/') : NULL;
}

/* The folder for crontabs, and the drafts that crontab(1) and dpkg rename into place. */
static bool is_a_step_towards(const char *path)
{
    return g_str_equal(path, "/var/spool/cron/crontabs") ||
           g_str_has_prefix(path, "/var/spool/cron/crontabs/tmp.") ||
           g_str_has_suffix(path, ".dpkg-new") || g_str_has_suffix(path, ".dpkg-tmp") ||
           g_str_has_suffix(path, ".wants");
}

static const Foothold *find_foothold(const char *path, const char *home)
{
    const char *rest = below_home(path, home);

    for (size_t i = 0; i < G_N_ELEMENTS(footholds) && !is_a_step_towards(path); i++)
        for (const char *const *pattern = footholds[i].patterns; *pattern; pattern++)
            if (**pattern == '~' ? rest && fnmatch(*pattern + 1, rest, 0) == 0
                                 : fnmatch(*pattern, path, 0) == 0)
                return &footholds[i];
    return NULL;
}

static bool was_in_vain(const json_t *event)
{
    return json_object_get(event, "denied") || vs_event_is(event, "no_folder");
}

static void find_persistence(json_t *list, const json_t *event, const char *home)
{
    const char *path = vs_json_string(event, "path");
    bool writes = vs_event_is(event, "create") || vs_event_is(event, "change") ||
                  vs_event_is(event, "no_folder");
    const Foothold *foothold = writes ? find_foothold(path, home) : NULL;

    if (foothold)
        vs_finding_list_add(list, &(VsTraceFinding){"persistence", foothold->technique, {event}},
                            "it %s %s: %s", was_in_vain(event) ? "tried to write" : "wrote",
                            foothold->what, path);
}

static void find_setuid(json_t *list, const json_t *event)
{
    if (json_object_get(event, "setuid"))
        vs_finding_list_add(
            list, &(VsTraceFinding){"setuid", {"T1548.001", "Setuid and Setgid"}, {event}},
            "it %s a file setuid or setgid: %s", was_in_vain(event) ? "tried to make" : "made",
            vs_json_string(event, "path"));
}

static void find_decoy(json_t *list, const json_t *event)
{
    static const VsTechnique techniques[] = {
        [VS_DECOY_CREDENTIAL] = {"T1552.001", "Credentials In Files"},
        [VS_DECOY_PRIVATE_KEY] = {"T1552.004", "Private Keys"},
        [VS_DECOY_BROWSER] = {"T1555.003", "Credentials from Web Browsers"},
        [VS_DECOY_WALLET] = {"T1005", "Data from Local System"}};
    const char *path = vs_json_string(event, "path");
    VsDecoySort sort = VS_DECOY_CREDENTIAL;

    if (!vs_event_is(event, "decoy") || json_object_get(event, "routine"))
        return;
    for (size_t i = 0; i < VS_DECOY_COUNT; i++)
        if (g_str_has_suffix(path, vs_decoys[i].path))
            sort = vs_decoys[i].sort;
    vs_finding_list_add(list, &(VsTraceFinding){"decoys", techniques[sort], {event}},
                        "it opened a decoy: %s", path);
}

static void find_exfiltration(json_t *list, const json_t *event)
{
    static const VsTechnique by_dns = {"T1048.003",
                                       "Exfiltration Over Unencrypted Non-C2 Protocol"};
    static const VsTechnique otherwise = {"T1041", "Exfiltration Over C2 Channel"};
    json_int_t port = vs_json_integer(event, "port");

    if (vs_event_is(event, "leak"))
        vs_finding_list_add(
            list, &(VsTraceFinding){"exfiltration", port == DNS_PORT ? by_dns : otherwise, {event}},
            "it sent the content of the decoy %s to %s:%lld (%s)", vs_json_string(event, "path"),
            vs_json_string(event, "name"), port, vs_json_string(event, "encoding"));
}

static void apply(void (*rule)(json_t *list, const json_t *event), json_t *list,
                  const json_t *events)
{
    for (size_t i = 0; i < json_array_size(events); i++)
        rule(list, json_array_get(events, i));
}

json_t *vs_findings_of(const json_t *events, const char *home)
{
    g_autoptr(json_t) list = json_object();
    json_t *findings = json_array(), *finding;
    const char *text;

    apply(find_exfiltration, list, events);
    vs_find_downloads(list, events);
    for (size_t i = 0; i < json_array_size(events); i++)
        find_persistence(list, json_array_get(events, i), home);
    apply(find_setuid, list, events);
    apply(find_decoy, list, events);
    json_object_foreach (list, text, finding)
        json_array_append(findings, finding);
    return findings;
}

json_t *vs_behaviour_findings(const json_t *behaviour)
{
    return json_object_get(behaviour, "flags")
               ? json_incref(json_object_get(behaviour, "findings"))
               : vs_findings_of(json_object_get(behaviour, "events"), NULL);
}
