#include "engine/sandbox/builder.h"

#include <fcntl.h>

#include "engine/sandbox/private.h"
#include "guest/wire/io.h"
#include "host/base/interrupt.h"
#include "host/base/say.h"

#define TIMEOUT_MS (INT64_C(3600) * 1000)
#define LONGEST_LINE 400

typedef struct {
    int pipe[2];
    VsContext context;
} Output;

/* The mark keeps a guest from passing its words off as voidseal's. */
static void show_line(GString *line)
{
    if (line->len)
        vs_note("  | %s", line->str);
    g_string_truncate(line, 0);
}

static void *show_output(void *data)
{
    Output *output = data;
    g_autoptr(GString) line = g_string_new(NULL);
    char bytes[4096];

    vs_context_enter(&output->context);
    for (ssize_t count;
         (count = TEMP_FAILURE_RETRY(read(output->pipe[0], bytes, sizeof bytes))) > 0;)
        for (ssize_t i = 0; i < count; i++) {
            if (bytes[i] == '\n' || bytes[i] == '\r')
                show_line(line);
            else if (line->len < LONGEST_LINE)
                g_string_append_c(line, bytes[i]);
        }
    show_line(line);
    return NULL;
}

/* The copy owns nothing. `none` is an empty list. */
static VsSpec derive_spec(const VsSpec *run, const VsBuilderJob *job, GPtrArray *none)
{
    static char *no_texts[] = {NULL};
    VsSpec spec = *run;

    spec.purpose = job->purpose;
    spec.builder_image = job->image;
    spec.packs_layer = job->packs_layer;
    spec.command = job->command;
    spec.env = job->env;
    spec.root = job->root;
    spec.files = job->files ?: none;
    spec.inputs = job->inputs ?: none;
    spec.disk = job->disk ?: run->disk;
    spec.timeout_ms = job->timeout_ms ?: TIMEOUT_MS;
    spec.online = run->online && !job->egress;
    spec.services = none;
    spec.bundles = spec.kept = no_texts;
    spec.build = NULL;
    spec.engine = NULL;
    spec.any_shell = false;
    spec.project = run->workspace;
    spec.name = spec.setup = spec.prepare = spec.workspace = NULL;
    spec.publish = NULL;
    spec.keep_disk = spec.terminal = spec.detached = spec.long_lived = false;
    /* A saved state would be used once. */
    spec.cold = true;
    return spec;
}

static bool run_sandbox(const VsSpec *spec, const VsBuilderJob *job, int output, GError **error)
{
    g_autoptr(VsRunRecord) record = vs_record_new();
    g_autoptr(VsSandbox) sandbox = vs_sandbox_new(spec, record);
    g_autoptr(GError) cause = NULL;
    VsStdio stdio = {.kind = VS_STDIO_STREAMS, .out = output, .err = output};

    sandbox->lent_egress = job->egress;
    if (vs_sandbox_check(sandbox, &cause) && vs_sandbox_register(sandbox, &cause))
        vs_sandbox_complete(sandbox, &stdio, &cause);

    bool gone = vs_sandbox_destroy(sandbox, error);
    vs_sandbox_flush(sandbox, NULL);
    vs_network_narrate_refusals(&sandbox->status.network);

    bool ok = gone && vs_interrupt_check(error) && vs_sandbox_check_exit(sandbox, cause, error) &&
              job->take(sandbox->capture.outbox, job->data, error);
    return (!gone || !record->store || vs_run_erase(record->store, ok ? error : NULL)) && ok;
}

bool vs_builder_run(const VsSpec *run, const VsBuilderJob *job, GError **error)
{
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    VsSpec spec = derive_spec(run, job, none);
    Output output = {.context = *vs_context()};

    if (pipe2(output.pipe, O_CLOEXEC) != 0)
        return vs_fail_errno(error, "cannot create a pipe");

    GThread *reader = g_thread_new("builder-output", show_output, &output);
    bool ok = run_sandbox(&spec, job, output.pipe[1], error);
    vs_close(&output.pipe[1]);
    g_thread_join(reader);
    vs_close(&output.pipe[0]);
    if (!ok && vs_interrupt_check(NULL))
        g_prefix_error(error, "the %s VM: ", job->purpose);
    return ok;
}
