/* voidseal-ssh: an SSH server on its standard streams, for one live run. It runs on the host, so
 * the guest needs no server and cannot speak SSH to the operator's client. Whoever can start it can
 * reach the run anyway, so it asks for no proof. With no argument, it only makes the host key. */
#include <fcntl.h>
#include <libssh/callbacks.h>
#include <libssh/server.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "engine/run/exit_status.h"
#include "engine/ssh/helper/channel.h"
#include "engine/ssh/keys.h"
#include "guest/wire/io.h"
#include "host/base/say.h"
#include "host/store/files.h"
#include "host/store/paths.h"

typedef struct {
    VsSshClient client;
    GPtrArray *channels;
    bool is_in;
} Server;

static int generate_key(ssh_key *key)
{
#if LIBSSH_VERSION_INT >= SSH_VERSION_INT(0, 12, 0)
    return ssh_pki_generate_key(SSH_KEYTYPE_ED25519, NULL, key);
#else
    return ssh_pki_generate(SSH_KEYTYPE_ED25519, 0, key);
#endif
}

static bool store_key(const char *path, ssh_key *key, GError **error)
{
    g_autofree char *text = NULL;

    if (generate_key(key) != SSH_OK ||
        ssh_pki_export_privkey_base64(*key, NULL, NULL, NULL, &text) != SSH_OK)
        return vs_fail(error, "cannot make a host key for ssh");
    return vs_store_bytes(path, text, strlen(text), error);
}

/* Nothing else knows the key, so one that is damaged is simply replaced. */
static bool load_key(ssh_key *key, GError **error)
{
    g_autofree char *folder = vs_state_path(VS_SSH_FOLDER), *path = vs_state_path(VS_SSH_KEY);
    g_autofree char *known = vs_state_path(VS_SSH_KNOWN_HOSTS), *public = NULL, *found = NULL;
    vs_autofd int lock = vs_make_folder(folder, error) ? vs_lock(folder, LOCK_EX, error) : -1;

    if (lock < 0 || (ssh_pki_import_privkey_file(path, NULL, NULL, NULL, key) != SSH_OK &&
                     !store_key(path, key, error)))
        return false;
    if (ssh_pki_export_pubkey_base64(*key, &public) != SSH_OK)
        return vs_fail(error, "cannot read %s\n  remove it", path);

    g_autofree char *line =
        g_strdup_printf(VS_SSH_ALIAS " %s %s\n", ssh_key_type_to_char(ssh_key_type(*key)), public);
    return (g_file_get_contents(known, &found, NULL, NULL) && g_str_equal(found, line)) ||
           vs_store_bytes(known, line, strlen(line), error);
}

static int on_login(G_GNUC_UNUSED ssh_session session, const char *user, void *data)
{
    Server *server = data;

    server->client.root = g_str_equal(user, "root");
    server->is_in = true;
    return SSH_AUTH_SUCCESS;
}

static ssh_channel on_session(ssh_session session, void *data)
{
    Server *server = data;
    ssh_channel channel = server->is_in ? ssh_channel_new(session) : NULL;

    if (channel)
        g_ptr_array_add(server->channels, vs_channel_for_session(channel, &server->client));
    return channel;
}

/* Of all else, only the client's own connections to the guest's loopback are served. Returning 1
 * refuses. */
static int on_message(G_GNUC_UNUSED ssh_session session, ssh_message message, void *data)
{
    static const char *const loopback[] = {"localhost", "127.0.0.1", "::1", NULL};
    Server *server = data;

    if (!server->is_in || ssh_message_type(message) != SSH_REQUEST_CHANNEL_OPEN ||
        ssh_message_subtype(message) != SSH_CHANNEL_DIRECT_TCPIP ||
        !g_strv_contains(loopback, ssh_message_channel_request_open_destination(message) ?: ""))
        return 1;

    int port = ssh_message_channel_request_open_destination_port(message);
    ssh_channel channel = ssh_message_channel_request_open_reply_accept(message);
    if (channel)
        g_ptr_array_add(server->channels, vs_channel_for_port(channel, &server->client, port));
    return !channel;
}

/* Any call of libssh's may take in packets, for any channel, and add channels. */
static bool pump(ssh_event event, const Server *server)
{
    bool moved = false;

    ssh_event_dopoll(event, 0);
    for (guint i = 0; i < server->channels->len; i++) {
        moved |= vs_channel_pump(server->channels->pdata[i]);
        if (vs_channel_is_over(server->channels->pdata[i]))
            vs_channel_free(g_ptr_array_remove_index(server->channels, i--));
    }
    return moved;
}

static void converse(ssh_session session, const Server *server)
{
    static struct ssh_counter_struct counter;
    g_autoptr(GArray) watched = g_array_new(false, false, sizeof(struct pollfd));
    ssh_event event = ssh_event_new();

    ssh_set_counters(session, NULL, &counter);
    ssh_event_add_session(event, session);
    while (ssh_is_connected(session) && !(ssh_get_status(session) & SSH_CLOSED_ERROR)) {
        uint64_t packets = counter.in_packets;

        if (pump(event, server) || packets != counter.in_packets || !ssh_is_connected(session))
            continue;

        bool writes = ssh_get_poll_flags(session) & SSH_WRITE_PENDING;
        struct pollfd own = {ssh_get_fd(session), writes ? POLLIN | POLLOUT : POLLIN};
        g_array_append_val(watched, own);
        for (guint i = 0; i < server->channels->len; i++)
            vs_channel_watch(server->channels->pdata[i], watched);
        poll((struct pollfd *)watched->data, watched->len, -1);
        g_array_set_size(watched, 0);
    }
    ssh_event_free(event);
}

/* libssh wants one socket, and ssh gives two pipes. */
static void *carry(void *data)
{
    const int *fds = data;
    char block[65536];

    for (ssize_t count; (count = TEMP_FAILURE_RETRY(read(fds[0], block, sizeof block))) > 0;)
        if (!vs_write_all(fds[1], block, count))
            break;
    shutdown(fds[1], SHUT_WR);
    return NULL;
}

/* Takes `key`. */
static bool serve(Server *server, ssh_key key, GError **error)
{
    static int ends[2], inward[2], outward[2];
    struct ssh_server_callbacks_struct callbacks = {.size = sizeof callbacks,
                                                    .userdata = server,
                                                    .auth_none_function = on_login,
                                                    .channel_open_request_session_function =
                                                        on_session};
    ssh_session session = ssh_new();
    ssh_bind bind = ssh_bind_new();

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return vs_fail_errno(error, "cannot create a socket");
    /* Each is from, and to. */
    inward[0] = 0;
    inward[1] = outward[0] = ends[1];
    outward[1] = STDOUT_FILENO;
    g_thread_unref(g_thread_new("inward", carry, inward));
    g_thread_unref(g_thread_new("outward", carry, outward));
    ssh_bind_options_set(bind, SSH_BIND_OPTIONS_PROCESS_CONFIG, &(bool){false});
    ssh_bind_options_set(bind, SSH_BIND_OPTIONS_IMPORT_KEY, key);
    if (ssh_bind_accept_fd(bind, session, ends[0]) != SSH_OK)
        return vs_fail(error, "cannot serve ssh: %s", ssh_get_error(bind));
    ssh_set_server_callbacks(session, &callbacks);
    ssh_set_message_callback(session, on_message, server);
    if (ssh_handle_key_exchange(session) != SSH_OK)
        return vs_fail(error, "cannot serve ssh: %s", ssh_get_error(session));
    converse(session, server);
    return true;
}

/* The client is our parent, and has given us its stderr but not its stdout. */
static bool client_shows_stdout(void)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/1", getppid());
    g_autofree char *target = g_file_read_link(path, NULL);

    return target && (g_str_has_prefix(target, "/dev/pts/") ||
                      g_str_has_prefix(target, "/dev/tty") || g_str_equal(target, "/dev/console"));
}

int main(int argc, char **argv)
{
    static Server server;
    g_autoptr(GError) error = NULL;
    ssh_key key = NULL;

    signal(SIGPIPE, SIG_IGN);
    server.client = (VsSshClient){argv[1], .shows = {client_shows_stdout(), isatty(STDERR_FILENO)}};
    server.channels = g_ptr_array_new();
    if (load_key(&key, &error) && (argc < 2 || serve(&server, key, &error)))
        return VS_EXIT_YES;
    vs_say("%s", error->message);
    return VS_EXIT_ERROR;
}
