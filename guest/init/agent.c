#include "guest/init/agent.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "guest/init/exit_causes.h"
#include "guest/init/failure.h"
#include "guest/init/prelude.h"
#include "guest/wire/io.h"

typedef struct {
    VsLink *link;
    VsCommand command;
    VsStreams streams;
    pid_t pid;
    int exit;       /* readable once the command has ended */
    int outputs[2]; /* copies, each until it has been seen empty after that */
    bool has_ended;
    VsExitCauses causes;
    VsExitPayload ending;
} Agent;

static bool start(Agent *agent, const VsFrame *frame)
{
    VsStartPayload payload;

    if (agent->pid || !agent->command.arguments.count || frame->size != sizeof payload)
        return false;
    memcpy(&payload, frame->payload, sizeof payload);
    agent->command.as_root |= payload.flags & VS_START_AS_ROOT;
    agent->command.any_shell = payload.flags & VS_START_ANY_SHELL;
    agent->causes = vs_exit_causes_open();
    if ((agent->pid = vs_workload_start(&agent->command, &agent->streams)) < 0) {
        vs_link_send(agent->link, VS_FRAME_FAILED, 0, vs_failure(), strlen(vs_failure()));
        return true;
    }
    agent->exit = (int)syscall(SYS_pidfd_open, agent->pid, 0);
    agent->outputs[0] = dup(agent->streams.ours[STDOUT_FILENO]);
    if (agent->streams.terminal < 0)
        agent->outputs[1] = dup(agent->streams.ours[STDERR_FILENO]);
    vs_streams_join(&agent->streams, agent->link);
    return true;
}

/* A stopped process would leave the signal pending for ever. */
static void signal_command(const Agent *agent, int signal)
{
    if (agent->pid > 0 && !agent->has_ended && kill(-agent->pid, signal) == 0)
        kill(-agent->pid, SIGCONT);
}

static bool on_frame(const VsFrame *frame, void *data)
{
    Agent *agent = data;
    uint32_t number;

    if (frame->type == VS_FRAME_STOP && frame->size == sizeof number) {
        memcpy(&number, frame->payload, sizeof number);
        signal_command(agent, (int)number);
        return true;
    }
    return frame->type == VS_FRAME_START ? start(agent, frame)
                                         : vs_command_take(&agent->command, &agent->streams, frame);
}

static void note_end(Agent *agent)
{
    vs_autofd int work = open("/work", O_RDONLY | O_CLOEXEC);
    int status = 0;

    waitpid(agent->pid, &status, 0);
    vs_close(&agent->exit);
    agent->has_ended = true;
    agent->ending.status = vs_shell_status(status);
    agent->ending.flags =
        vs_exit_flags(&agent->causes, agent->command.switch_user, agent->ending.status, work);
    /* So that what it did is not lost if the supervisor is killed. */
    if (agent->command.switch_user)
        syncfs(work);
}

/* Its children may go on writing for ever, so only what is there already is waited for. */
static bool has_output_left(Agent *agent)
{
    for (int i = 0; i < 2; i++) {
        struct pollfd output = {agent->outputs[i], POLLIN};

        if (poll(&output, 1, 0) >= 0 && !(output.revents & POLLIN))
            vs_close(&agent->outputs[i]);
    }
    return agent->outputs[0] >= 0 || agent->outputs[1] >= 0;
}

void vs_agent_serve(int socket, const VsCommand *workload)
{
    Agent agent = {.command = *workload, .streams.terminal = -1, .exit = -1, .outputs = {-1, -1}};
    bool told = false;

    /* It is under the trace already, and the prelude has been. */
    agent.command.arguments = (VsWords){0};
    agent.command.size = (VsTerminalSize){0};
    agent.command.traced = agent.command.tells_launch = false;
    vs_prelude_clear();
    agent.link = vs_link_new(socket, on_frame, &agent);
    for (struct pollfd end = {-1}; agent.link && vs_link_poll(agent.link, &end, 1, -1);
         end = (struct pollfd){agent.exit, POLLIN}) {
        if (end.revents)
            note_end(&agent);
        /* A copy must not hide from the command that its reader has gone. */
        for (int i = 0; i < 2; i++)
            if (!vs_link_has_stream(agent.link, VS_STREAM_STDOUT + i))
                vs_close(&agent.outputs[i]);
        if (agent.has_ended && !told && (told = !has_output_left(&agent)))
            vs_link_send(agent.link, VS_FRAME_EXITED, 0, &agent.ending, sizeof agent.ending);
    }
    signal_command(&agent, SIGHUP);
    _exit(0);
}
