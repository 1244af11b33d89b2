#include "engine/launch/launch.h"

#include <string.h>

#include "backends/registry/registry.h"
#include "engine/launch/lease.h"
#include "guest/wire/io.h"
#include "host/base/debug.h"
#include "host/base/interrupt.h"
#include "host/base/say.h"
#include "host/image/blank.h"
#include "host/store/paths.h"

/* The one that was cached, and one made afresh. */
#define STATES_TO_TRY 2
#define PAGES_SUFFIX ".pages"
#define REST_SUFFIX ".rest"

static bool create_cold(VsLaunch *launch, GError **error)
{
    VsGuest *guest = launch->guest;

    launch->booted = true;
    return (!guest->config->backend->is_vm || vs_format_scratch(guest->scratch, error)) &&
           vs_guest_create(guest, error);
}

static bool create_warm(VsLaunch *launch, GError **error)
{
    VsGuest *guest = launch->guest;

    launch->states_tried++;
    if (!(launch->state = vs_warm_get(guest->config, !launch->cannot_map, error))) {
        launch->states_tried = STATES_TO_TRY;
        return false;
    }
    if (launch->state->fresh) {
        launch->booted = true;
        launch->states_tried = STATES_TO_TRY;
    }
    guest->machine.restore_from = launch->state->memory;
    guest->machine.pages = launch->state->pages;
    return vs_warm_fill_scratch(launch->state, guest->scratch, error) &&
           vs_guest_create(guest, error) && vs_warm_verify(launch->state, error);
}

/* Undoes a warm start that failed. The input volume is left, as it may be staged already. */
static bool abandon_state(VsLaunch *launch, const GError *cause, GError **error)
{
    VsGuest *guest = launch->guest;

    if (!vs_interrupt_check(error) || !vs_instance_destroy(&guest->instance, error))
        return false;
    vs_say("booting cold, as there is no usable saved state: %.*s",
           (int)strcspn(cause->message, "\n"), cause->message);
    guest->machine.restore_from = guest->machine.pages = NULL;
    g_clear_pointer(&launch->state, vs_warm_discard);
    return vs_blank_volume(guest->scratch, guest->config->disk, error);
}

static bool create(VsLaunch *launch, GError **error)
{
    while (launch->states_tried < STATES_TO_TRY) {
        g_autoptr(GError) cause = NULL;

        if (create_warm(launch, &cause))
            return true;
        if (!abandon_state(launch, cause, error))
            return false;
    }
    return create_cold(launch, error);
}

/* If a run on a daemon was killed, this one may be about to recover its scratch volume. */
static void sweep_daemons(void)
{
    g_autoptr(GError) error = NULL;

    if (!vs_backend_default(true)->sweep(&(unsigned){0}, &error))
        vs_say("%s", error->message);
}

bool vs_launch_begin(VsLaunch *launch, const VsLaunchConfig *config, const char *folder,
                     VsStart quickest, GError **error)
{
    *launch = (VsLaunch){vs_guest_new(config, folder), .lease = -1};
    if (config->backend->is_vm)
        sweep_daemons();
    if (!vs_launch_config_can_be_saved(config) || quickest == VS_START_COLD)
        launch->states_tried = STATES_TO_TRY;
    else if (quickest == VS_START_STANDBY && !config->kept &&
             (launch->lease = vs_lease_take(launch->guest)) >= 0)
        return true;
    return vs_guest_make_volumes(launch->guest, error) && create(launch, error);
}

void vs_launch_share_memory(const char *memory, uint64_t size)
{
    g_autofree char *pages = g_strconcat(memory, PAGES_SUFFIX, NULL);
    g_autofree char *rest = g_strconcat(memory, REST_SUFFIX, NULL);
    g_autoptr(GError) cause = NULL;

    /* Running guests must not depend on a file server for their memory. */
    if (access(memory, F_OK) != 0 || vs_is_shared(memory) ||
        vs_backend_default(true)->make_template(memory, size, pages, rest, &cause))
        return;
    vs_debug("no memory template: %s", cause->message);
    unlink(pages);
    unlink(rest);
}

/* Has it restore the whole of its memory, or boot if it has none. */
static void drop_template(VsLaunch *launch)
{
    g_clear_pointer(&launch->pages, g_free);
    g_clear_pointer(&launch->rest, g_free);
    launch->guest->machine.pages = NULL;
    launch->guest->machine.restore_from = launch->memory;
}

static void find_template(VsLaunch *launch)
{
    VsMachine *machine = &launch->guest->machine;

    machine->pages = launch->pages = g_strconcat(launch->memory, PAGES_SUFFIX, NULL);
    machine->restore_from = launch->rest = g_strconcat(launch->memory, REST_SUFFIX, NULL);
    if (access(launch->pages, F_OK) != 0)
        drop_template(launch);
}

bool vs_launch_continue(VsLaunch *launch, const VsLaunchConfig *config, const char *folder,
                        const char *memory, GError **error)
{
    *launch = (VsLaunch){.guest = vs_guest_new(config, folder),
                         .lease = -1,
                         .memory = g_strdup(memory),
                         .booted = !memory};
    launch->guest->machine.restore_from = launch->memory;
    if (memory && config->shares_pages)
        find_template(launch);
    return vs_guest_complete_volumes(launch->guest, error) && vs_guest_create(launch->guest, error);
}

void vs_launch_say_memory_is_lost(const char *why)
{
    vs_say("booting on the saved disk, as the saved memory cannot be used: %.*s\n"
           "  its files are there, but not its running programs",
           (int)strcspn(why, "\n"), why);
}

bool vs_launch_boot_instead(VsLaunch *launch, const char *why, GError **error)
{
    if (!vs_interrupt_check(error) || !vs_instance_destroy(&launch->guest->instance, error))
        return false;
    vs_launch_say_memory_is_lost(why);
    g_clear_pointer(&launch->memory, g_free);
    drop_template(launch);
    launch->booted = true;
    return vs_guest_create(launch->guest, error);
}

bool vs_launch_load(VsLaunch *launch, GError **error)
{
    if (launch->guest->config->backend->converts_volumes &&
        !vs_shrink_input(launch->guest->input, error))
        return false;
    /* Saved memory is all that is left of its programs, so one failure does not give it up. */
    if (launch->memory && !vs_instance_load(launch->guest->instance, NULL)) {
        if (!vs_interrupt_check(error) || !vs_instance_destroy(&launch->guest->instance, error))
            return false;
        drop_template(launch);
        if (!vs_guest_create(launch->guest, error))
            return false;
    }
    if (launch->memory) {
        g_autoptr(GError) cause = NULL;

        if (!vs_instance_load(launch->guest->instance, &cause) &&
            !vs_launch_boot_instead(launch, cause->message, error))
            return false;
    }
    while (launch->state) {
        g_autoptr(GError) cause = NULL;

        if (vs_instance_load(launch->guest->instance, &cause))
            return true;
        /* Or else every later run would make that template again, and fail again. */
        if (launch->state->fresh && launch->state->pages) {
            launch->cannot_map = true;
            launch->states_tried--;
        }
        if (!abandon_state(launch, cause, error) || !create(launch, error))
            return false;
    }
    return vs_instance_load(launch->guest->instance, error);
}

const char *vs_launch_start_name(const VsLaunch *launch)
{
    return launch->memory ? "resumed" : launch->booted ? "cold" : "warm";
}

bool vs_launch_end(VsLaunch *launch, GError **error)
{
    if (!launch->guest)
        return true;
    if (!vs_instance_destroy(&launch->guest->instance, error))
        return false;
    vs_close(&launch->lease);
    g_clear_pointer(&launch->state, vs_warm_free);
    g_clear_pointer(&launch->memory, g_free);
    drop_template(launch);
    g_clear_pointer(&launch->guest, vs_guest_free);
    return true;
}
