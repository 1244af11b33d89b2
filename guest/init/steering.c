#include "guest/init/steering.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <netinet/in.h>
#include <sys/syscall.h>

#include "guest/init/failure.h"
#include "guest/init/names.h"
#include "guest/wire/io.h"

#define COPY(to, from)                                                                             \
    {                                                                                              \
        BPF_ALU64 | BPF_MOV | BPF_X, to, from                                                      \
    }
#define SET(to, value)                                                                             \
    {                                                                                              \
        BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, value                                               \
    }
#define CALL(helper)                                                                               \
    {                                                                                              \
        BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##helper                                             \
    }

/* The kernel wants every unused byte of `request` to be zero, so the callers' are static. */
static int bpf(enum bpf_cmd command, union bpf_attr *request)
{
    return (int)syscall(SYS_bpf, command, request, sizeof *request);
}

static int make_map(uint64_t listener)
{
    static union bpf_attr create, update;
    static const uint32_t key = 0;

    create.map_type = BPF_MAP_TYPE_SOCKMAP;
    create.key_size = sizeof key;
    create.value_size = sizeof listener;
    create.max_entries = 1;
    int map = bpf(BPF_MAP_CREATE, &create);
    update.map_fd = map;
    update.key = (uintptr_t)&key;
    update.value = (uintptr_t)&listener;
    if (map >= 0 && bpf(BPF_MAP_UPDATE_ELEM, &update) != 0)
        vs_close(&map);
    update.value = 0;
    return map;
}

/* `spare` compares a masked address with `network`, to find those that are left alone. */
static int load_program(int map, uint8_t spare, uint32_t network)
{
    static union bpf_attr load;
    const struct bpf_insn program[] = {
        COPY(6, 1),
        /* Leave other addresses alone. */
        {BPF_LDX | BPF_MEM | BPF_W, 2, 6, offsetof(struct bpf_sk_lookup, local_ip4)},
        {BPF_ALU | BPF_AND | BPF_K, 2, 0, 0, (int)htonl(VS_MADE_UP_MASK)},
        {BPF_JMP | spare | BPF_K, 2, 0, 14, (int)htonl(network)},
        /* Fetch the listener, at key 0, if it is still open. */
        {BPF_ST | BPF_MEM | BPF_W, 10, 0, -4, 0},
        {BPF_LD | BPF_IMM | BPF_DW, 1, BPF_PSEUDO_MAP_FD, 0, map},
        {0},
        COPY(2, 10),
        {BPF_ALU64 | BPF_ADD, 2, 0, 0, -4},
        CALL(map_lookup_elem),
        {BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 7, 0},
        /* Choose it. For UDP that fails, which leaves the port closed. */
        COPY(7, 0),
        COPY(1, 6),
        COPY(2, 7),
        SET(3, 0),
        CALL(sk_assign),
        COPY(1, 7),
        CALL(sk_release),
        /* Both jumps land here. */
        SET(0, SK_PASS),
        {BPF_JMP | BPF_EXIT},
    };

    load.prog_type = BPF_PROG_TYPE_SK_LOOKUP;
    load.expected_attach_type = BPF_SK_LOOKUP;
    load.insns = (uintptr_t)program;
    load.insn_cnt = sizeof program / sizeof *program;
    load.license = (uintptr_t) "MIT";
    int loaded = bpf(BPF_PROG_LOAD, &load);
    load.insns = 0;
    return loaded;
}

static bool steer(int listener, uint8_t spare, uint32_t addresses)
{
    static union bpf_attr attach;
    /* The map and the attachment stay open: closing either would undo it. */
    int map = make_map(listener);
    vs_autofd int program = map < 0 ? -1 : load_program(map, spare, addresses);
    vs_autofd int network = program < 0 ? -1 : open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);

    attach.link_create.prog_fd = program;
    attach.link_create.target_fd = network;
    attach.link_create.attach_type = BPF_SK_LOOKUP;
    return (network >= 0 && bpf(BPF_LINK_CREATE, &attach) >= 0) ||
           vs_cannot("steer", "connections to the forwarder");
}

bool vs_steer_to(int listener, uint32_t network)
{
    return steer(listener, BPF_JNE, network);
}

bool vs_steer_all_to(int listener)
{
    return steer(listener, BPF_JEQ, INADDR_LOOPBACK & VS_MADE_UP_MASK);
}
