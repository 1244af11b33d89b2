#include "engine/standby/holder.h"

#include <poll.h>
#include <sys/socket.h>

#include "engine/launch/launch.h"
#include "engine/launch/lease.h"
#include "engine/launch/pristine.h"
#include "guest/wire/io.h"
#include "host/base/interrupt.h"
#include "host/store/runs.h"

static void tell(int supervisor, VsHolderEvent event, const char *why)
{
    VsHolderNews news = {event};

    g_strlcpy(news.why, why, sizeof news.why);
    vs_send_fds(supervisor, &news, sizeof news, NULL, 0);
}

static bool prepare(VsLaunch *launch, const VsLaunchConfig *config, const VsSpec *spec,
                    const VsRunStore *store, GError **error)
{
    if (!vs_launch_begin(launch, config, store->volumes, VS_START_WARM, error) ||
        !vs_launch_load(launch, error))
        return false;

    /* The run that takes it will put it through the gate again, with its volumes staged. */
    g_autoptr(VsVerdict) verdict = vs_guest_judge(launch->guest, spec->tier);
    return vs_boot_idle(verdict, error) && vs_run_add_state(store, "STANDBY", error);
}

/* Returns the lease of the run that wants the VM, or -1 if it is time to go. */
static int wait_for_run(int offer, int supervisor, int channel, GError **error)
{
    struct pollfd watched[] = {
        {offer, POLLIN}, {supervisor, POLLIN}, {vs_interrupt_fd(), POLLIN}, {channel, POLLRDHUP}};

    while (poll(watched, G_N_ELEMENTS(watched), -1) < 0 && errno == EINTR)
        continue;
    if (watched[3].revents)
        vs_fail(error, "a standby VM was killed from outside, or crashed");
    if (watched[1].revents || watched[2].revents || watched[3].revents)
        return -1;
    return accept4(offer, NULL, NULL, SOCK_CLOEXEC);
}

/* The VM still reads from its template, which may have been damaged while it waited. Another start
 * may then have replaced it, and the new one says nothing of the old. */
static bool has_sound_memory(const VsLaunch *launch, GError **error)
{
    const VsGuest *guest = launch->guest;

    return !guest->machine.pages ||
           (vs_warm_verify(launch->state, error) &&
            (vs_same_file(vs_file_id(guest->machine.pages), guest->memory.pages) ||
             vs_fail(error, "its memory template has been replaced")));
}

static void offer_vm(const VsLaunch *launch, const VsRunStore *store, const char *pool,
                     int supervisor, GError **error)
{
    VsGuest *guest = launch->guest;
    int offer = vs_lease_offer(pool, store->id, error);

    if (offer < 0)
        return;
    tell(supervisor, VS_HOLDER_READY, "");
    vs_autofd int lease = wait_for_run(offer, supervisor, guest->instance->channel, error);
    vs_lease_withdraw(pool, store->id, &offer);
    if (lease < 0 || !has_sound_memory(launch, error))
        return;
    vs_run_add_state(store, "TAKEN", NULL);
    vs_lease_grant(lease, guest, store->volumes);
    tell(supervisor, VS_HOLDER_TAKEN, "");
    /* The VM is the run's now, and outlives the pool if it must. */
    shutdown(supervisor, SHUT_RDWR);
    vs_wait_readable(lease, G_MAXINT64, false, "the run", NULL);
}

void vs_hold(const VsLaunchConfig *config, const VsSpec *spec, const char *pool, int supervisor)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *id = vs_run_new_id();
    g_autoptr(json_t) record =
        json_pack("{sb si so ss}", "standby", true, "tier", spec->tier, "profile",
                  vs_json_text(spec->profile), "backend", config->backend->name);
    g_autoptr(VsRunStore) store = vs_run_create(id, record, &error);
    VsLaunch launch = {0};

    if (store && prepare(&launch, config, spec, store, &error))
        offer_vm(&launch, store, pool, supervisor, &error);
    if (vs_launch_end(&launch, NULL) && store)
        vs_run_erase(store, NULL);
    if (error)
        tell(supervisor, VS_HOLDER_FAILED, error->message);
}
