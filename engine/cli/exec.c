/* voidseal exec: runs one more command in a live sandbox. */
#include "engine/sandbox/exec.h"

#include "engine/cli/cli.h"
#include "engine/cli/daily_verbs.h"
#include "engine/cli/own_stdio.h"
#include "engine/sandbox/record.h"
#include "engine/session/session.h"
#include "host/base/interrupt.h"
#include "host/base/say.h"
#include "host/store/runs.h"
#include "host/terminal/raw.h"

typedef struct {
    GStrv command, env;
    gboolean tty, root;
} Options;

static void explain(const VsExecEnding *ending)
{
    if (ending->left)
        vs_say("left the command, which gets a hang-up; the sandbox runs on");
    if (ending->out_of_memory)
        vs_say("the guest ran out of memory\n  start the sandbox with more --memory");
    if (ending->disk_full)
        vs_say("the guest's disk is full\n  make room, or start the sandbox with more --disk");
    if (ending->foreign_abi)
        vs_say(VS_FOREIGN_ABI_TEXT);
}

static int execute(const Options *options, const char *folder)
{
    g_autoptr(VsRunInfo) run = vs_run_info(folder);
    g_autoptr(GError) error = NULL;
    VsExecRequest request = {.command = options->command,
                             .env = options->env,
                             .any_shell = options->command == vs_cli_shell,
                             .root = options->root,
                             .stdio = vs_own_stdio(true)};
    VsExecEnding ending;

    vs_interrupt_install();
    if (options->tty)
        request.terminal = vs_terminal_take(vs_terminal_trust(run->tier));

    bool ok = vs_exec(folder, &request, &ending, &error);
    if (request.terminal)
        vs_terminal_restore();
    explain(&ending);
    return ok ? ending.status : vs_cli_fail(error);
}

int vs_verb_exec(int argc, char **argv)
{
    static Options exec;
    static const GOptionEntry entries[] = {
        {"tty", 't', 0, G_OPTION_ARG_NONE, &exec.tty,
         "Give it a terminal; Ctrl-] and then d leaves"},
        VS_FLAG_OPTION("root", &exec.root, "Run as the guest's root"),
        VS_LIST_OPTION("env", &exec.env, "NAME=VALUE", "Set a variable"),
        {NULL}};
    static const VsUsage usage = {"exec",
                                  "RUN [-- COMMAND [ARG...]]",
                                  "Run one more command in a live sandbox; without one, a shell.",
                                  entries,
                                  1,
                                  1};
    g_autoptr(GError) error = NULL;
    g_autofree char *folder = NULL;

    exec.command = vs_cli_take_command(&argc, argv);
    if (!vs_cli_parse(&usage, &argc, &argv, &error) || !(folder = vs_run_find(argv[1], &error)))
        return vs_cli_fail(error);
    if (!exec.command) {
        exec.command = vs_cli_shell;
        exec.tty |= isatty(STDIN_FILENO);
    }
    return execute(&exec, folder);
}
