#include "host/workspace/helper/git.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "guest/wire/io.h"
#include "host/base/platform.h"
#include "host/base/tool.h"
#include "host/cell/cell.h"
#include "host/store/files.h"

#define ALTERNATES "objects/info/alternates"
/* What a guest's objects may cost one git in its cell. */
#define CELL_SECONDS "900"
#define CELL_ALLOCATION "4g"

char *vs_git_path(const VsGit *git, const char *name)
{
    return g_build_filename(git->folder, name, NULL);
}

static bool make_folder_of(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);

    return vs_make_folder(folder, error);
}

static bool write_text(const VsGit *git, const char *name, const char *text, int flags,
                       GError **error)
{
    g_autofree char *path = vs_git_path(git, name);

    if (!make_folder_of(path, error))
        return false;

    vs_autofd int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600);
    return (file >= 0 && vs_write_all(file, text, strlen(text))) ||
           vs_fail_errno(error, "cannot write %s", path);
}

bool vs_git_put(const VsGit *git, const char *name, const char *text, GError **error)
{
    return write_text(git, name, text, O_TRUNC, error);
}

VsGit *vs_git_create(const char *folder, bool sha256, GError **error)
{
    static const char *const folders[] = {"objects/pack", "refs/heads", "refs/tags"};
    g_autoptr(VsGit) git = g_new0(VsGit, 1);
    const char *config = sha256 ? "[core]\n\trepositoryformatversion = 1\n"
                                  "[extensions]\n\tobjectformat = sha256\n"
                                : "[core]\n\trepositoryformatversion = 0\n";

    git->folder = g_strdup(folder);
    git->sha256 = sha256;
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = vs_git_path(git, folders[i]);
        if (!vs_make_folder(path, error))
            return NULL;
    }
    if (!vs_git_put(git, "HEAD", "ref: refs/heads/main\n", error) ||
        !vs_git_put(git, "config", config, error))
        return NULL;
    return g_steal_pointer(&git);
}

void vs_git_free(VsGit *git)
{
    g_free(git->folder);
    g_free(git);
}

bool vs_git_borrow(const VsGit *git, const char *other, GError **error)
{
    g_autofree char *escaped = g_strescape(other, NULL);
    g_autofree char *line = g_strdup_printf("\"%s/objects\"\n", escaped);

    return write_text(git, ALTERNATES, line, O_APPEND, error);
}

static GStrv make_environment(const VsGit *git)
{
    static const char *const locating_settings[] = {"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL",
                                                    "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"};
    static const char *const fixed[] = {("PATH=" VS_SYSTEM_PATH),  "LC_ALL=C",
                                        "GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1",
                                        "GIT_LITERAL_PATHSPECS=1", NULL};
    GStrv environment = g_strdupv((char **)fixed);

    if (!git->is_operators)
        return g_environ_setenv(environment, "GIT_CONFIG_NOSYSTEM", "1", true);
    for (size_t i = 0; i < G_N_ELEMENTS(locating_settings); i++) {
        const char *value = g_getenv(locating_settings[i]);
        if (value)
            environment = g_environ_setenv(environment, locating_settings[i], value, true);
    }
    return environment;
}

static void die_with_parent(G_GNUC_UNUSED void *data)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGPIPE, SIG_DFL);
}

static GPid start(const VsGit *git, const char *const *args, const int fds[3], GError **error)
{
    g_autofree char *program = vs_tool_find("git");
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) environment = make_environment(git);
    g_autoptr(GError) cause = NULL;
    GPid pid = 0;

    if (!program)
        return vs_fail_missing(error, "git", "git");
    g_strv_builder_add_many(builder, program, "--git-dir", git->folder, NULL);
    if (git->work_tree)
        g_strv_builder_add_many(builder, "--work-tree", git->work_tree, NULL);
    /* The one command that only lists settings must not find ours among them. */
    if (git->is_operators && !g_str_equal(args[0], "config"))
        g_strv_builder_add_many(builder, "-c", "core.hooksPath=/dev/null", "-c",
                                "core.fsmonitor=false", NULL);
    g_strv_builder_addv(builder, (const char **)args);

    g_auto(GStrv) argv = g_strv_builder_end(builder);
    if (!g_spawn_async_with_fds(git->work_tree ?: "/", argv, environment, G_SPAWN_DO_NOT_REAP_CHILD,
                                die_with_parent, NULL, &pid, fds[0], fds[1], fds[2], &cause))
        return vs_fail(error, "cannot start git: %s", cause->message);
    return pid;
}

static GString *read_back(int file)
{
    g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(file, false, NULL);
    size_t size = mapped ? g_mapped_file_get_length(mapped) : 0;

    return g_string_new_len(size ? g_mapped_file_get_contents(mapped) : "", (gssize)size);
}

static bool run_on_host(const VsGit *git, const VsGitCall *call, int input, int output,
                        GError **error)
{
    vs_autofd int diagnostics = memfd_create("git", MFD_CLOEXEC);
    GPid pid = start(git, call->args, (int[]){input, output, diagnostics}, error);
    int status = -1;

    if (!pid)
        return false;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (status == 0 || (call->may_say_no && WIFEXITED(status) && WEXITSTATUS(status) == 1))
        return true;

    g_autoptr(GString) words = read_back(diagnostics);
    return vs_fail(error, "git %s failed in %s: %.600s\n  check that git status works there",
                   call->args[0], git->work_tree ?: git->folder,
                   g_strdelimit(g_strstrip(words->str), "\n\t", ' '));
}

static bool run_in_cell(const VsGit *git, const VsGitCall *call, int input, int output,
                        GError **error)
{
    g_autoptr(VsCell) cell = vs_cell_new(1000);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autofree char *what = g_strconcat("git ", call->args[0], NULL);

    vs_cell_bind_system(cell);
    vs_cell_bind(cell, "--bind", git->folder, "/git");
    vs_cell_bind(cell, "--ro-bind", git->cell_objects, "/staged");
    vs_cell_options(cell, "--setenv", "GIT_DIR", "/git", "--setenv",
                    "GIT_ALTERNATE_OBJECT_DIRECTORIES", "/staged", "--setenv", "GIT_ALLOC_LIMIT",
                    CELL_ALLOCATION, NULL);
    if (git->work_tree) {
        vs_cell_bind(cell, "--ro-bind", git->work_tree, "/work");
        vs_cell_options(cell, "--setenv", "GIT_WORK_TREE", "/work", NULL);
    }
    vs_cell_pass_fd(cell, input, STDIN_FILENO);
    vs_cell_pass_fd(cell, output, STDOUT_FILENO);
    vs_cell_limit_files(cell, MAX(vs_free_space(git->folder) / 2, 1));
    g_strv_builder_add_many(builder, "/usr/bin/timeout", CELL_SECONDS, "git", NULL);
    g_strv_builder_addv(builder, (const char **)call->args);

    g_auto(GStrv) argv = g_strv_builder_end(builder);
    return vs_cell_filter_syscalls(cell, error) &&
           vs_cell_start(cell, (const char *const *)argv, error) &&
           vs_cell_finish(cell, what, error);
}

GString *vs_git_call(const VsGit *git, const VsGitCall *call, GError **error)
{
    vs_autofd int input = memfd_create("git", MFD_CLOEXEC);
    vs_autofd int output = memfd_create("git", MFD_CLOEXEC);

    if (input < 0 || output < 0 || !vs_pwrite_all(input, call->input, call->input_size, 0)) {
        vs_fail_errno(error, "cannot start git");
        return NULL;
    }

    bool ran = (git->cell_objects ? run_in_cell : run_on_host)(git, call, call->input_fd ?: input,
                                                               call->output_fd ?: output, error);
    return ran ? read_back(output) : NULL;
}

static GString *ask(const VsGit *git, const GString *input, const char *const *args, GError **error)
{
    VsGitCall call = {
        .args = args, .input = input ? input->str : NULL, .input_size = input ? input->len : 0};

    return vs_git_call(git, &call, error);
}

bool vs_git_run(const VsGit *git, const GString *input, const char *const *args, GError **error)
{
    g_autoptr(GString) output = ask(git, input, args, error);

    return output != NULL;
}

GStrv vs_git_list(const VsGit *git, const GString *input, const char *const *args, char end,
                  GError **error)
{
    g_autoptr(GString) output = ask(git, input, args, error);
    g_autoptr(GStrvBuilder) pieces = g_strv_builder_new();

    if (!output)
        return NULL;
    for (char *at = output->str, *stop; (stop = memchr(at, end, output->str + output->len - at));
         at = stop + 1) {
        *stop = '\0';
        g_strv_builder_add(pieces, at);
    }
    return g_strv_builder_end(pieces);
}

/* Not g_intern_string, which keeps each table that it outgrows: 2 GiB for a million ids. */
VsId vs_id(const char *text)
{
    static GStringChunk *ids;

    if (!ids)
        ids = g_string_chunk_new(1 << 16);
    return text ? g_string_chunk_insert_const(ids, text) : NULL;
}

VsId vs_git_parse_id(const VsGit *git, const char *text)
{
    size_t size = git->sha256 ? 64 : 40;
    char id[65];

    if (strspn(text, "0123456789abcdef") != size)
        return NULL;
    memcpy(id, text, size);
    id[size] = '\0';
    return vs_id(id);
}

VsId vs_git_ask_id(const VsGit *git, const char *const *args, GError **error)
{
    g_autoptr(GString) output = ask(git, NULL, args, error);
    VsId id = output ? vs_git_parse_id(git, output->str) : NULL;

    if (output && !id)
        vs_fail(error, "git %s named no object", args[0]);
    return id;
}

int vs_git_pack(const VsGit *git, const GString *revisions, const char *folder, GError **error)
{
    vs_autofd int pack = vs_open_nameless(folder);
    VsGitCall call = {.args = VS_ARGS("pack-objects", "--quiet", "--revs", "--stdout",
                                      "--missing=allow-any", "--delta-base-offset"),
                      .input = revisions->str,
                      .input_size = revisions->len,
                      .output_fd = pack};

    if (pack < 0) {
        vs_fail_errno(error, "cannot write in %s", folder);
        return -1;
    }

    g_autoptr(GString) done = vs_git_call(git, &call, error);
    return done ? vs_steal_fd(&pack) : -1;
}

bool vs_git_take_pack(const VsGit *git, int pack, bool is_partial, GError **error)
{
    VsGitCall call = {
        .args = VS_ARGS("index-pack", "--stdin", is_partial ? "--fsck-objects" : "--strict"),
        .input_fd = pack};

    lseek(pack, 0, SEEK_SET);

    g_autoptr(GString) done = vs_git_call(git, &call, error);
    return done != NULL;
}

GPid vs_git_converse(const VsGit *git, const char *const *args, FILE **questions, FILE **answers,
                     GError **error)
{
    vs_autofd int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    int to[2] = {-1, -1}, from[2] = {-1, -1};
    GPid pid = 0;

    if (pipe2(to, O_CLOEXEC) != 0 || pipe2(from, O_CLOEXEC) != 0)
        vs_fail_errno(error, "cannot start git");
    else
        pid = start(git, args, (int[]){to[0], from[1], nowhere}, error);
    vs_close(&to[0]);
    vs_close(&from[1]);
    if (!pid) {
        vs_close(&to[1]);
        vs_close(&from[0]);
        return 0;
    }
    *questions = fdopen(to[1], "w");
    *answers = fdopen(from[0], "r");
    return pid;
}

VsScratch *vs_scratch_new(const char *parent, GError **error)
{
    g_autofree char *path = parent ? g_build_filename(parent, "scratch", NULL)
                                   : g_build_filename(g_get_tmp_dir(), "voidseal-XXXXXX", NULL);
    bool made = parent ? vs_remove_tree(path, error) && vs_make_folder(path, error)
                       : g_mkdtemp(path) || vs_fail_errno(error, "cannot create %s", path);

    return made ? g_steal_pointer(&path) : NULL;
}

void vs_scratch_remove(VsScratch *scratch)
{
    vs_remove_tree(scratch, NULL);
    g_free(scratch);
}

char *vs_scratch_path(const VsScratch *scratch)
{
    static unsigned count;

    return g_strdup_printf("%s/%u", scratch, count++);
}
