#include "backends/hyperv/hyperv.h"

#include <sys/file.h>
#include <unistd.h>

#include "backends/hyperv/calls.h"
#include "backends/hyperv/client.h"
#include "backends/hyperv/settings.h"
#include "host/base/platform.h"
#include "host/base/tool.h"
#include "host/store/files.h"

typedef struct {
    VsHypervClient *client; /* from load() until a stop() succeeds */
    VsFileId files[VS_MAX_VOLUMES];
} Guest;

static json_t *call_alone(const char *name, GError **error)
{
    g_autoptr(VsHypervClient) client = vs_hyperv_client_new(NULL, error);

    return client ? vs_hyperv_call(client, name, NULL, error) : NULL;
}

static bool check(G_GNUC_UNUSED VsAccel accel, GError **error)
{
    g_autofree char *converter = vs_tool_find("qemu-img");

    if (!converter)
        return vs_fail_missing(error, "qemu-img", "qemu-utils");

    g_autoptr(json_t) reply = call_alone("check", error);
    return reply;
}

static char *version(G_GNUC_UNUSED const VsBackend *backend, GError **error)
{
    g_autoptr(json_t) reply = call_alone("version", error);

    return reply ? g_strdup(vs_json_string(reply, "version")) : NULL;
}

static bool sweep_windows(unsigned *swept, GError **error)
{
    g_autoptr(json_t) reply = call_alone("sweep", error);

    *swept += vs_json_integer(reply, "swept");
    return reply;
}

static bool sweep(unsigned *swept, GError **error)
{
    return !vs_hyperv_is_set_up() || sweep_windows(swept, error);
}

static bool reclaim(const char *volume, GError **error)
{
    unsigned swept = 0;

    if (access(volume, F_OK) != 0)
        return true;

    /* A helper that is still bringing it back holds a lock on it. */
    int lock = vs_lock(volume, LOCK_EX, error);
    if (lock < 0)
        return false;
    close(lock);
    return sweep_windows(&swept, error);
}

/* The volumes are copied to Windows, so nothing can be built until they are filled. */
static bool create(VsInstance *instance, G_GNUC_UNUSED GError **error)
{
    instance->own = g_new0(Guest, 1);
    return true;
}

static json_t *ask(VsInstance *instance, const char *name, json_t *arguments, GError **error)
{
    Guest *guest = instance->own;

    return vs_hyperv_call(guest->client, name, arguments, error);
}

static bool tell(VsInstance *instance, const char *name, json_t *arguments, GError **error)
{
    g_autoptr(json_t) reply = ask(instance, name, arguments, error);

    return reply;
}

static bool load(VsInstance *instance, GError **error)
{
    const VsMachine *machine = instance->machine;
    Guest *guest = instance->own;
    g_autoptr(json_t) volumes = json_array();

    for (size_t i = 0; i < machine->volume_count; i++) {
        const VsVolume *volume = &machine->volumes[i];
        g_autofree char *uri = g_filename_to_uri(volume->path, NULL, NULL);

        guest->files[i] = vs_file_id(volume->path);
        json_array_append_new(volumes, json_pack("{ss ss sb ss?}", "name", volume->name, "file",
                                                 uri ?: "", "read_only", volume->read_only,
                                                 "content_id", volume->content_id));
    }
    return (guest->client = vs_hyperv_client_new(&instance->channel, error)) &&
           tell(instance, "load",
                json_pack("{sI si sO}", "memory_mib", (json_int_t)(machine->memory >> 20), "cpus",
                          machine->cpus, "volumes", volumes),
                error);
}

static void identify(const VsInstance *instance, VsItem *item)
{
    const Guest *guest = instance->own;

    if (item->witness == VS_HYPERV_DISK_WITNESS)
        item->witness = VS_WITNESS_DISK_FILES;
    for (size_t i = 0; item->kind == VS_ITEM_VOLUME && i < instance->machine->volume_count; i++)
        if (g_strcmp0(item->path, instance->machine->volumes[i].name) == 0)
            item->file = guest->files[i];
}

static VsInventory *inspect(VsInstance *instance, GError **error)
{
    g_autoptr(json_t) reply = ask(instance, "inspect", NULL, error);

    if (!reply)
        return NULL;
    VsInventory *inventory = vs_inventory_from_json(json_object_get(reply, "items"));
    for (guint i = 0; i < inventory->len; i++)
        identify(instance, inventory->pdata[i]);
    return inventory;
}

static bool resume(VsInstance *instance, GError **error)
{
    return tell(instance, "resume", NULL, error);
}

static bool pause_guest(VsInstance *instance, GError **error)
{
    return tell(instance, "pause", NULL, error);
}

static VsFate fate(VsInstance *instance)
{
    g_autoptr(json_t) reply = ask(instance, "fate", NULL, NULL);

    return reply ? (VsFate)vs_json_integer(reply, "fate") : VS_FATE_KILLED;
}

static uint64_t volume_usage(VsInstance *instance, const char *name)
{
    g_autoptr(json_t) reply = ask(instance, "usage", json_string(name), NULL);

    return vs_json_integer(reply, "bytes");
}

static bool stop(VsInstance *instance, GError **error)
{
    Guest *guest = instance->own;
    g_autoptr(GError) cause = NULL;
    unsigned swept = 0;

    if (!guest->client)
        return true;
    /* What a helper leaves when it dies is for another to find. */
    if (!tell(instance, "stop", NULL, &cause)) {
        if (!vs_hyperv_client_is_lost(guest->client)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        if (!sweep_windows(&swept, error))
            return false;
    }
    g_clear_pointer(&guest->client, vs_hyperv_client_free);
    return true;
}

static void release(VsInstance *instance)
{
    g_free(instance->own);
}

const VsBackend vs_hyperv_backend = {
    .name = "hyperv",
    .proof = VS_PROOF_HYPERV,
    .is_vm = true,
    .is_remote = true,
    .boots_only_uefi = true,
    .converts_volumes = true,
    .lacks_read_only_volumes = true,
    .has_slow_channel = true,
    .has_builtin_vsock = true,
    .check = check,
    .version = version,
    .sweep = sweep,
    .reclaim = reclaim,
    .create = create,
    .load = load,
    .inspect = inspect,
    .resume = resume,
    .pause = pause_guest,
    .fate = fate,
    .volume_usage = volume_usage,
    .stop = stop,
    .release = release,
};
