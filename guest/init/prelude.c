#include "guest/init/prelude.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "guest/init/given_files.h"
#include "guest/init/services.h"
#include "guest/init/workload.h"
#include "guest/wire/io.h"

typedef struct {
    VsStepPayload head;
    char *name, **argv;
} Step;

static Step *steps;
static size_t step_count;

bool vs_prelude_add(const VsFrame *frame, char **argv)
{
    Step *larger = argv && frame->size > sizeof steps->head
                       ? reallocarray(steps, step_count + 1, sizeof *steps)
                       : NULL;

    if (!larger)
        return false;
    steps = larger;
    if (!vs_services_prepare())
        return false;

    Step *step = &steps[step_count++];
    memcpy(&step->head, frame->payload, sizeof step->head);
    step->argv = argv;
    return (step->name = strndup((const char *)frame->payload + sizeof step->head,
                                 frame->size - sizeof step->head));
}

void vs_prelude_clear(void)
{
    step_count = 0;
    vs_given_files_clear();
}

void vs_prelude_become(char **argv, int output)
{
    if (vs_arrange_fds((int[]){open("/dev/null", O_RDONLY), output, output}, 3))
        execvp(argv[0], argv);
    dprintf(STDERR_FILENO, "voidseal: %s: %m\n", argv[0]);
    _exit(127);
}

int vs_prelude_run_one(const char *name, char **argv)
{
    pid_t pid = fork();
    int status;

    if (pid == 0)
        vs_prelude_become(argv, STDERR_FILENO);
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return 126;
    if (status)
        dprintf(STDERR_FILENO, "voidseal: %s failed with status %u, so the command was not run\n",
                name, vs_shell_status(status));
    return (int)vs_shell_status(status);
}

static int run_step(const Step *step)
{
    bool is_awaited = step + 1 < steps + step_count && step[1].head.kind == VS_STEP_AWAIT;

    switch (step->head.kind) {
    case VS_STEP_SERVICE:
        return !vs_service_start(step->name, step->argv, is_awaited);
    case VS_STEP_AWAIT:
        return !vs_service_await(step->name, step->argv, step->head.patience_ms);
    default:
        return vs_prelude_run_one(step->name, step->argv);
    }
}

int vs_prelude_run(void)
{
    if (!vs_given_files_write(getenv("HOME")))
        return 1;
    for (size_t i = 0; i < step_count; i++) {
        int status = run_step(&steps[i]);
        if (status)
            return status;
    }
    return step_count && !vs_services_finish_starting();
}
