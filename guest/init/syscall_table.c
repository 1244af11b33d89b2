#include "guest/init/syscall_table.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define X32_BIT 0x40000000
#define AT(member) offsetof(struct seccomp_data, member)

static const VsCall calls[] = {
    {SYS_openat, 295, VS_CALL_OPENS, 1, true},
    {SYS_open, 5, VS_CALL_OPENS, 0},
    {SYS_openat2, 437, VS_CALL_OPENS_HOW, 1, true},
    {SYS_creat, 8, VS_CALL_WRITES, 0},
    {SYS_execve, 11, VS_CALL_EXECUTES, 0},
    {SYS_execveat, 358, VS_CALL_EXECUTES, 1, true},
    {SYS_mkdir, 39, VS_CALL_CREATES, 0},
    {SYS_mkdirat, 296, VS_CALL_CREATES, 1, true},
    {SYS_mknod, 14, VS_CALL_CREATES, 0},
    {SYS_mknodat, 297, VS_CALL_CREATES, 1, true},
    {SYS_symlink, 83, VS_CALL_CREATES, 1},
    {SYS_symlinkat, 304, VS_CALL_CREATES, 2, true},
    {SYS_link, 9, VS_CALL_CREATES, 1},
    {SYS_linkat, 303, VS_CALL_CREATES, 3, true},
    {SYS_truncate, 92, VS_CALL_CHANGES, 0},
    {-1, 193, VS_CALL_CHANGES, 0},
    {SYS_chmod, 15, VS_CALL_CHANGES_MODE, 0},
    {SYS_fchmodat, 306, VS_CALL_CHANGES_MODE, 1, true},
    {452, 452, VS_CALL_CHANGES_MODE, 1, true}, /* fchmodat2, on a newer kernel */
    {SYS_fchmod, 94, VS_CALL_SETS_ID, 0},
    {SYS_unlink, 10, VS_CALL_DELETES, 0},
    {SYS_unlinkat, 301, VS_CALL_DELETES, 1, true},
    {SYS_rmdir, 40, VS_CALL_DELETES, 0},
    {SYS_rename, 38, VS_CALL_RENAMES, 0},
    {SYS_renameat, 302, VS_CALL_RENAMES, 1, true},
    {SYS_renameat2, 353, VS_CALL_RENAMES, 1, true},
    {SYS_connect, 362, VS_CALL_CONNECTS, 1},
    {SYS_sendto, 369, VS_CALL_CONNECTS, 4},
    {SYS_sendmsg, 370, VS_CALL_SENDS_MESSAGE, 1},
    {SYS_sendmmsg, 345, VS_CALL_SENDS_MESSAGE, 1},
    {-1, 102, VS_CALL_MULTIPLEXES, 1},
};
#define CALL_COUNT (sizeof calls / sizeof *calls)

static int number_of(const VsCall *call, uint32_t arch)
{
    return arch == AUDIT_ARCH_X86_64 ? call->number_64 : call->number_32;
}

const VsCall *vs_call_find(const struct seccomp_data *call)
{
    for (size_t i = 0; i < CALL_COUNT; i++)
        if (number_of(&calls[i], call->arch) == call->nr)
            return &calls[i];
    return NULL;
}

typedef struct {
    struct sock_filter steps[2 * (5 * CALL_COUNT + 8)];
    unsigned short count;
} Program;

static void add(Program *program, uint16_t code, uint32_t value, uint8_t yes, uint8_t no)
{
    program->steps[program->count++] = (struct sock_filter){code, yes, no, value};
}

static void add_answer(Program *program, uint32_t answer)
{
    add(program, BPF_RET | BPF_K, answer, 0, 0);
}

/* The bits of which the argument after the subject must have one, or 0. An open for reading and a
 * send on a connected socket are frequent, and tell nothing. */
static uint32_t sieve_of(const VsCall *call)
{
    if (call->kind == VS_CALL_OPENS)
        return O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;
    if (call->kind == VS_CALL_SETS_ID)
        return S_ISUID | S_ISGID;
    return call->number_64 == SYS_sendto ? ~0U : 0;
}

static void add_call(Program *program, const VsCall *call, int number)
{
    uint32_t sieve = sieve_of(call);

    add(program, BPF_JMP | BPF_JEQ | BPF_K, number, 0, sieve ? 4 : 1);
    if (sieve) {
        add(program, BPF_LD | BPF_W | BPF_ABS, AT(args) + (call->subject + 1) * sizeof(uint64_t), 0,
            0);
        add(program, BPF_JMP | BPF_JSET | BPF_K, sieve, 1, 0);
        add_answer(program, SECCOMP_RET_ALLOW);
    }
    add_answer(program, SECCOMP_RET_USER_NOTIF);
}

static void add_architecture(Program *program, uint32_t arch)
{
    add(program, BPF_LD | BPF_W | BPF_ABS, AT(nr), 0, 0);
    /* Through io_uring and the x32 calls, work would go unseen. */
    add(program, BPF_JMP | BPF_JGE | BPF_K, X32_BIT, 1, 0);
    add(program, BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1);
    add_answer(program, SECCOMP_RET_ERRNO | ENOSYS);
    for (size_t i = 0; i < CALL_COUNT; i++)
        if (number_of(&calls[i], arch) >= 0)
            add_call(program, &calls[i], number_of(&calls[i], arch));
    add_answer(program, SECCOMP_RET_ALLOW);
}

int vs_call_filter_install(void)
{
    Program program = {0};

    add(&program, BPF_LD | BPF_W | BPF_ABS, AT(arch), 0, 0);
    add(&program, BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 0, 0);
    add_architecture(&program, AUDIT_ARCH_X86_64);
    program.steps[1].jf = program.count - 2;
    add_architecture(&program, AUDIT_ARCH_I386);
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
                        &(struct sock_fprog){program.count, program.steps});
}
