#include "engine/launch/guest.h"

#include "guest/wire/outbox_writer.h"
#include "host/cell/cell.h"
#include "host/image/blank.h"
#include "host/store/files.h"

/* A saved state fixes the size of every disk, so the input gets a slot that anything fits in. */
#define INPUT_SLOT_SIZE (UINT64_C(1) << 40)

/* Takes `path`. */
static VsVolume *add_volume(VsGuest *guest, const char *name, VsVolumeRole role, char *path,
                            const char *mount_point)
{
    VsVolume *volume = &guest->machine.volumes[guest->machine.volume_count++];

    *volume = (VsVolume){.name = name,
                         .path = path,
                         .read_only = role == VS_VOLUME_INPUT,
                         .mount_point = guest->config->backend->is_vm ? NULL : mount_point,
                         .role = role};
    return volume;
}

static void add_scratch_folder(VsGuest *guest, const char *name, const char *mount_point)
{
    add_volume(guest, name, VS_VOLUME_OTHER, g_build_filename(guest->scratch, name, NULL),
               mount_point);
}

static void add_shared(VsGuest *guest, const char *name, VsVolumeRole role, const char *path,
                       const char *content_id)
{
    VsVolume *volume = add_volume(guest, name, role, g_strdup(path), "/");

    volume->read_only = true;
    volume->content_id = content_id;
}

static void add_first_volume(VsGuest *guest, const char *folder)
{
    const VsLaunchConfig *config = guest->config;

    if (config->parent && !config->backend->converts_volumes) {
        add_volume(guest, "system", VS_VOLUME_SYSTEM, g_build_filename(folder, "system", NULL),
                   NULL);
        guest->machine.volumes[0].parent = config->parent->volume;
        guest->machine.variables = guest->variables = g_build_filename(folder, "variables", NULL);
    } else if (config->parent) {
        add_shared(guest, "system", VS_VOLUME_SYSTEM, config->parent->volume,
                   config->parent->content_id);
    } else if (config->boot_disk) {
        add_shared(guest, "system", VS_VOLUME_SYSTEM, config->boot_disk->path,
                   config->boot_disk->id);
    } else if (config->root) {
        add_shared(guest, "image", VS_VOLUME_IMAGE, config->root, config->image->id);
    }
}

VsGuest *vs_guest_new(const VsLaunchConfig *config, const char *folder)
{
    VsGuest *guest = g_new0(VsGuest, 1);

    guest->config = config;
    guest->machine = (VsMachine){config->accel, config->memory, config->cpus,
                                 .initramfs = config->boot ? config->boot->initramfs : NULL,
                                 .firmware = config->boot_disk || config->parent};
    guest->scratch = g_build_filename(folder, "scratch", NULL);
    /* The firmware boots the first, and a container's root comes before what is mounted in it. */
    add_first_volume(guest, folder);
    guest->input =
        add_volume(guest, "input", VS_VOLUME_INPUT, g_build_filename(folder, "input", NULL), "/in")
            ->path;
    if (config->backend->is_vm) {
        add_volume(guest, "scratch", config->recovers ? VS_VOLUME_UNSAVED : VS_VOLUME_SCRATCH,
                   g_strdup(guest->scratch), NULL);
    } else {
        add_scratch_folder(guest, "out", "/out");
        add_scratch_folder(guest, "work", "/work");
        add_scratch_folder(guest, "tmp", "/tmp");
        add_scratch_folder(guest, "home", config->as_root ? "/root" : "/home/sandbox");
        guest->machine.root_layer = config->as_root ? guest->scratch : NULL;
        guest->machine.low_ports = config->online;
    }
    guest->outbox = add_volume(guest, "outbox", VS_VOLUME_OUTBOX,
                               g_build_filename(folder, "outbox", NULL), NULL)
                        ->path;
    if (config->kept)
        guest->kept = add_volume(guest, "kept", VS_VOLUME_KEPT, g_strdup(config->kept), NULL)->path;
    if (config->boot)
        add_shared(guest, "modules", VS_VOLUME_MODULES, config->boot->modules,
                   config->boot->kernel_id);
    if (config->seed)
        add_shared(guest, "seed", VS_VOLUME_OTHER, config->seed->path, config->seed->id);
    if (config->boot_disk)
        add_shared(guest, "image", VS_VOLUME_IMAGE, config->root, config->image->id);
    return guest;
}

void vs_guest_free(VsGuest *guest)
{
    if (!guest)
        return;
    for (size_t i = 0; i < guest->machine.volume_count; i++)
        g_free(guest->machine.volumes[i].path);
    g_free(guest->scratch);
    g_free(guest->variables);
    g_free(guest);
}

static uint64_t size_of(const VsGuest *guest, const VsVolume *volume)
{
    if (volume->parent)
        return 0;
    if (volume->path == guest->input)
        return INPUT_SLOT_SIZE;
    return volume->path == guest->outbox ? vs_outbox_capacity(guest->config->disk)
                                         : guest->config->disk;
}

bool vs_guest_make_volumes(VsGuest *guest, GError **error)
{
    for (size_t i = 0; i < guest->machine.volume_count; i++) {
        const VsVolume *volume = &guest->machine.volumes[i];

        if (volume->content_id || volume->path == guest->kept)
            continue;
        if (volume->mount_point
                ? !vs_make_folder(volume->path, error) || !vs_cell_give(volume->path, error)
                : !vs_blank_volume(volume->path, size_of(guest, volume), error))
            return false;
    }
    return (!guest->kept || vs_cell_give(guest->kept, error)) &&
           (!guest->variables || vs_blank_volume(guest->variables, 0, error));
}

bool vs_guest_complete_volumes(VsGuest *guest, GError **error)
{
    return vs_blank_volume(guest->outbox, vs_outbox_capacity(guest->config->disk), error) &&
           vs_cell_give(guest->input, error) && vs_cell_give(guest->scratch, error) &&
           (!guest->kept || vs_cell_give(guest->kept, error));
}

static const char *kernel_of(const VsLaunchConfig *config, bool is_restored)
{
    if (!config->boot)
        return config->init;
    return is_restored ? config->boot->kernel_header : config->boot->kernel;
}

static void fix_plan(VsGuest *guest, VsMemorySource memory)
{
    g_autofree char *mapper = memory.pages.inode ? guest->config->backend->mapper_file() : NULL;
    VsMachine *machine = &guest->machine;

    machine->kernel = kernel_of(guest->config, memory.is_restored);

    const char *boot_files[] = {machine->kernel, machine->initramfs, machine->restore_from,
                                guest->variables ? guest->config->backend->firmware_file() : NULL,
                                guest->variables};

    for (size_t i = 0; i < machine->volume_count; i++) {
        const VsVolume *volume = &machine->volumes[i];
        guest->volumes[i] =
            (VsPlannedFile){volume->name, vs_file_id(volume->path), volume->read_only};
        guest->volumes[i].durable = vs_volume_is_durable(volume);
        if (volume->parent)
            guest->volumes[i].parent = vs_file_id(volume->parent);
    }
    guest->volume_count = machine->volume_count;
    guest->memory = memory;
    guest->mapper = mapper ? vs_file_id(mapper) : (VsFileId){0};
    guest->boot_file_count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(boot_files); i++)
        if (boot_files[i])
            guest->boot_files[guest->boot_file_count++] = (VsPlannedFile){
                boot_files[i], vs_file_id(boot_files[i]), boot_files[i] != guest->variables};
}

bool vs_guest_create(VsGuest *guest, GError **error)
{
    const VsMachine *machine = &guest->machine;

    fix_plan(guest, (VsMemorySource){machine->restore_from,
                                     machine->pages ? vs_file_id(machine->pages) : (VsFileId){0}});
    return vs_instance_create(guest->config->backend, &guest->machine, &guest->instance, error);
}

bool vs_guest_adopt(VsGuest *guest, const VsHandle *handle, VsMemorySource memory, GError **error)
{
    fix_plan(guest, memory);
    return vs_instance_adopt(guest->config->backend, &guest->machine, handle, &guest->instance,
                             error);
}

VsVerdict *vs_guest_judge(VsGuest *guest, int tier)
{
    VsSealPlan plan = {guest->config->backend->proof,
                       tier,
                       guest->instance,
                       guest->volumes,
                       guest->volume_count,
                       guest->boot_files,
                       guest->boot_file_count,
                       guest->machine.firmware,
                       guest->memory.pages,
                       guest->mapper,
                       guest->config->shares_pages};
    g_autoptr(GError) error = NULL;
    g_autoptr(VsInventory) inventory = vs_instance_inspect(guest->instance, &error);

    if (!inventory) {
        inventory = vs_inventory_new();
        vs_inventory_add(inventory, VS_WITNESS_DEFINITION, VS_ITEM_UNREADABLE, "%s",
                         error->message);
    }
    return vs_gate_judge(&plan, inventory);
}
