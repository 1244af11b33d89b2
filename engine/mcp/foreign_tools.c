/* The MCP tools for what came from a stranger: vet and disarm. They take no host path. A file is
 * copied out of a sandbox, so they reach only what the ceiling lets in, less what is held back. */
#include <fcntl.h>
#include <string.h>

#include "engine/api/verb.h"
#include "engine/mcp/tool.h"
#include "engine/run/exit_status.h"
#include "guest/wire/io.h"
#include "host/store/files.h"

#define LARGEST_FILE (1LL << 30)
#define FILE_ARGUMENTS(required, what)                                                             \
    {"path", VS_ARGUMENT_TEXT, required,                                                           \
     what ", as a sandbox sees it: /in/NAME for an input, or a path in the project"},              \
    {                                                                                              \
        "sandbox", VS_ARGUMENT_TEXT, false, "The sandbox that has it; by default, a new one"       \
    }

static bool copy_out(VsMcpCall *call, const char *id, const char *target, GError **error)
{
    VsFilesCall wanted = {.head.action = VS_FILES_READ, .path = vs_mcp_text(call, "path")};
    g_autoptr(VsRemoteFiles) files = vs_remote_files_ask(
        vs_fleet_dial(call->fleet, id, VS_DIAL_FILE_SERVICE, error), call->cancel, &wanted, error);
    vs_autofd int fd = open(target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    uint64_t size = 0;

    if (!files || !vs_remote_files_entry(files, error))
        return false;
    for (const VsFilesReply *reply; (reply = vs_remote_files_next(files, error));) {
        if ((size += MAX(reply->size, 1U)) > LARGEST_FILE)
            return vs_refuse(error, "the file has more than 1 GiB\n  ask the user to run the verb");
        if (!vs_write_all(fd, reply->data, reply->size))
            return vs_fail_errno(error, "cannot write %s", target);
    }
    return !*error;
}

/* Returns the copy's path in `folder`. Of the name, which shows the file's kind, only what no
 * option can misread is kept. */
static char *fetch(VsMcpCall *call, const char *folder, GError **error)
{
    g_autofree char *name = g_path_get_basename(vs_mcp_text(call, "path"));
    const char *given = vs_mcp_text(call, "sandbox");
    g_autofree char *own =
        given ? NULL
              : vs_fleet_create(call->fleet, vs_fleet_template(call->fleet, NULL, NULL),
                                call->cancel, error);

    if (!given && !own)
        return NULL;
    g_strdelimit(name, ":/", '_');
    if (*name == '.')
        *name = '_';

    g_autofree char *copy = g_build_filename(folder, name, NULL);
    bool ok = copy_out(call, given ?: own, copy, error);
    if (own && vs_fleet_stop(call->fleet, own, NULL)) {
        g_autoptr(GPtrArray) words = vs_words_new("rm", own, NULL);
        vs_verb_ask(words, -1, NULL);
    }
    return ok ? g_steal_pointer(&copy) : NULL;
}

/* These always take a VM, whatever the sandboxes run in. */
static GPtrArray *begin_words(const VsMcpCall *call, const char *verb)
{
    const VsTemplate *base = vs_fleet_template(call->fleet, NULL, NULL);
    GPtrArray *words = vs_words_new(verb, NULL);

    vs_template_pick(
        base, (const char *[]){"accel", "yara", base->is_vm ? "backend" : NULL, "connect", NULL},
        words);
    return words;
}

static bool run_vet(VsMcpCall *call, const char *subject, GError **error)
{
    g_autoptr(GPtrArray) words = begin_words(call, "vet");
    g_autofree char *summary = NULL;
    g_auto(VsClip) clip = vs_clip_new(VS_MCP_OUTPUT_LIMIT);
    size_t size;

    vs_words_option(words, "quiet", NULL);
    /* These are for the download. */
    if (vs_mcp_text(call, "package"))
        vs_template_pick(vs_fleet_template(call->fleet, NULL, NULL),
                         (const char *[]){"allow", "allow-local", NULL}, words);
    if (!vs_mcp_run_verb(call, words, (char *[]){(char *)subject, NULL}, error))
        return false;

    /* Quarantine has made it, so it is a plain file of bounded size. */
    const char *out = vs_json_string(call->facts, "out");
    g_autofree char *path = g_build_filename(out, "summary.txt", NULL);
    if (*out && g_file_get_contents(path, &summary, &size, NULL))
        vs_clip_add(&clip, summary, size);
    vs_mcp_untrusted(call, "summary", &clip);
    return true;
}

static bool vet(VsMcpCall *call, GError **error)
{
    const char *package = vs_mcp_text(call, "package");

    if (!package == !vs_mcp_text(call, "path"))
        return vs_refuse(error, "give either \"package\" or \"path\"");
    if (package && !g_str_has_prefix(package, "npm:") && !g_str_has_prefix(package, "pypi:"))
        return vs_refuse(error, "\"package\" must be npm:NAME or pypi:NAME\n"
                                "  for a file, give \"path\"");
    if (package)
        return run_vet(call, package, error);

    g_autofree char *folder = g_dir_make_tmp("voidseal-XXXXXX", error);
    g_autofree char *copy = folder ? fetch(call, folder, error) : NULL;
    bool ok = copy && run_vet(call, copy, error);

    if (folder)
        vs_remove_tree(folder, NULL);
    return ok;
}

static bool run_disarm(VsMcpCall *call, const char *file, const char *out, GError **error)
{
    g_autoptr(GPtrArray) words = begin_words(call, "disarm");
    g_auto(VsClip) fates = vs_clip_new(VS_MCP_OUTPUT_LIMIT), said = vs_clip_new(4096);

    if (!vs_fleet_enter(call->fleet, error))
        return false;
    vs_words_option(words, "out", out);
    g_ptr_array_add(words, g_strdup(file));

    int status = vs_verb_exchange(words, (VsExchange){.out_clip = &fates, .err_clip = &said},
                                  call->cancel, error);
    vs_fleet_leave(call->fleet, NULL);
    if (status != VS_EXIT_YES && status != VS_EXIT_NO)
        return status > 0 && vs_verb_failed(&said, error);
    vs_mcp_fact(call, "out", vs_json_text(out));
    vs_mcp_fact(call, "any_held", json_boolean(status == VS_EXIT_NO));
    vs_mcp_untrusted(call, "files", &fates);
    return true;
}

static bool disarm(VsMcpCall *call, GError **error)
{
    g_autofree char *folder = g_dir_make_tmp("voidseal-XXXXXX", error);

    if (!folder)
        return false;

    g_autofree char *copy = fetch(call, folder, error);
    g_autofree char *out = copy ? g_dir_make_tmp("voidseal-disarmed-XXXXXX", error) : NULL;
    bool ok = out && run_disarm(call, copy, out, error);

    vs_remove_tree(folder, NULL);
    if (out && !ok)
        vs_remove_tree(out, NULL);
    return ok;
}

const VsMcpTool vs_mcp_foreign_tools[] = {
    {"vet",
     "Install and import an npm or Python package in an offline VM, and report what it did. A "
     "quiet report does not show that it is safe.",
     vet,
     (const VsArgument[]){{"package", VS_ARGUMENT_TEXT, false,
                           "npm:NAME or pypi:NAME, with any @VERSION, from the user's registry"},
                          FILE_ARGUMENTS(false, "Instead, a package's archive"),
                          {NULL}}},
    {"disarm",
     "Make an inert copy of a document, picture, archive or mail, opening it only in a sealed VM. "
     "The copy lands in a new folder on the user's machine. Open that, never the original.",
     disarm, (const VsArgument[]){FILE_ARGUMENTS(true, "The file"), {NULL}}},
    {NULL}};
