#include "guest/init/search_watch.h"

#include <limits.h>
#include <linux/audit.h>
#include <linux/netlink.h>
#include <poll.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "guest/init/events.h"
#include "guest/init/failure.h"
#include "guest/wire/io.h"

#define QUEUE_SIZE (4 * 1024 * 1024)
#define BACKLOG 8192
#define MOST_NAMES 2000
#define FLUSH_DEADLINE_MS 2000

static const char *const folders[] = {"/usr/bin/",        "/usr/sbin/", "/usr/local/bin/",
                                      "/usr/local/sbin/", "/bin/",      "/sbin/"};
#define FOLDER_COUNT (sizeof folders / sizeof *folders)

static bool ask(int fd, uint16_t type, const void *body, size_t size)
{
    struct nlmsghdr head = {NLMSG_LENGTH(size), type, NLM_F_REQUEST};
    struct iovec parts[] = {{&head, sizeof head}, {(void *)body, size}};

    return sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0) > 0;
}

static bool add_rule(int fd, struct audit_rule_data *rule, uint32_t field, uint32_t value)
{
    rule->action = AUDIT_ALWAYS;
    rule->fields[rule->field_count] = field;
    rule->fieldflags[rule->field_count] = AUDIT_EQUAL;
    rule->values[rule->field_count++] = value;
    return ask(fd, AUDIT_ADD_RULE, rule, sizeof *rule);
}

static bool add_rules(int fd)
{
    static const int calls[] = {SYS_stat,      SYS_newfstatat, SYS_access,
                                SYS_faccessat, SYS_faccessat2, SYS_execve};
    static const uint32_t needless[] = {AUDIT_CWD, AUDIT_PROCTITLE, AUDIT_EOE, AUDIT_SECCOMP};
    struct audit_rule_data failed = {AUDIT_FILTER_EXIT, .field_count = 1, .fields = {AUDIT_ARCH},
                                     .values = {AUDIT_ARCH_X86_64}, .fieldflags = {AUDIT_EQUAL}};

    for (size_t i = 0; i < sizeof needless / sizeof *needless; i++)
        if (!add_rule(fd, &(struct audit_rule_data){AUDIT_FILTER_EXCLUDE}, AUDIT_MSGTYPE,
                      needless[i]))
            return false;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        failed.mask[AUDIT_WORD(calls[i])] |= AUDIT_BIT(calls[i]);
    return add_rule(fd, &failed, AUDIT_EXIT, -ENOENT);
}

int vs_search_watch_open(void)
{
    struct audit_status status = {AUDIT_STATUS_ENABLED | AUDIT_STATUS_PID |
                                      AUDIT_STATUS_BACKLOG_LIMIT,
                                  .enabled = 1, .pid = 1, .backlog_limit = BACKLOG};
    vs_autofd int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_AUDIT);

    if (fd < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){QUEUE_SIZE}, sizeof(int)) != 0 ||
        !ask(fd, AUDIT_SET, &status, sizeof status) || !add_rules(fd))
        return vs_cannot("watch", "searches for programs"), -1;
    return vs_steal_fd(&fd);
}

static bool is_installed(const char *name)
{
    char path[PATH_MAX];

    for (size_t i = 0; i < FOLDER_COUNT; i++) {
        snprintf(path, sizeof path, "%s%s", folders[i], name);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static bool is_new(const char *name)
{
    static void *known;
    static unsigned count;

    if (tfind(name, &known, compare_names))
        return false;

    char *copy = count++ < MOST_NAMES ? strdup(name) : NULL;
    if (copy && !tsearch(copy, &known, compare_names))
        free(copy);
    return true;
}

/* A name with a space or a quote is given in hexadecimal, and is no program's. */
static void judge(char *record, uint32_t process)
{
    static const char label[] = " name=\"";
    char *path = strstr(record, label);

    if (!path)
        return;
    path += strlen(label);
    path[strcspn(path, "\"")] = '\0';
    for (size_t i = 0; i < FOLDER_COUNT; i++) {
        if (strncmp(path, folders[i], strlen(folders[i])) != 0)
            continue;

        const char *name = path + strlen(folders[i]);
        if (*name && !strchr(name, '/') && is_new(name) && !is_installed(name))
            vs_events_send_text((VsEventHead){VS_EVENT_MISSING, .pid = process}, name);
    }
}

/* Returns whether our own message was among them. */
static bool drain(int watch, bool tells)
{
    static uint32_t process;
    static struct {
        struct nlmsghdr head;
        char text[2 * PATH_MAX + 1024];
    } message;
    bool flushed = false;
    ssize_t size;

    while ((size = recv(watch, &message, sizeof message - 1, 0)) >= (ssize_t)sizeof message.head) {
        message.text[size - sizeof message.head] = '\0';

        const char *field = strstr(message.text, " pid=");
        if (message.head.nlmsg_type == AUDIT_SYSCALL && field)
            process = strtoul(field + strlen(" pid="), NULL, 10);
        if (message.head.nlmsg_type == AUDIT_PATH && tells)
            judge(message.text, process);
        flushed |= message.head.nlmsg_type == AUDIT_USER;
    }
    return flushed;
}

void vs_search_watch_drain(int watch, bool tells)
{
    drain(watch, tells);
}

/* Records come in order, so one of our own comes after all the others. */
void vs_search_watch_flush(int watch, bool tells)
{
    int64_t deadline = vs_now_ms() + FLUSH_DEADLINE_MS;

    if (!ask(watch, AUDIT_USER, "flush", sizeof "flush"))
        return;
    while (!drain(watch, tells) && vs_now_ms() < deadline)
        poll(&(struct pollfd){watch, POLLIN}, 1, FLUSH_DEADLINE_MS / 10);
}
