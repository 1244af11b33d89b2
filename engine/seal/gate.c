#include "engine/seal/gate.h"

#define BIT(witness) (1U << VS_WITNESS_##witness)
#define EMULATOR_WITNESSES (BIT(DEFINITION) | BIT(DEVICES) | BIT(BLOCKS) | BIT(DISK_FILES))
#define PROCESS_WITNESSES (BIT(NAMESPACES) | BIT(INTERFACES) | BIT(PRIVILEGES) | BIT(OPEN_FILES))

/* What each kind of backend must supply. It is fixed here, so that a backend cannot shorten it. */
static const struct Evidence {
    unsigned required;
    unsigned list_volumes; /* the witnesses that must each list exactly the planned volumes */
    unsigned see_channel;
    bool foreign; /* somebody else's machine: its formats and read-only flags are their choice */
    unsigned see_secure_boot;
    unsigned see_console; /* may list one serial port beside the channel, in a firmware boot */
    const char *format;   /* of every volume, if the guest gets converted copies */
} evidence_lists[VS_PROOF_COUNT] = {
    [VS_PROOF_CELLED_VM] = {EMULATOR_WITNESSES | PROCESS_WITNESSES | BIT(MAPPINGS),
                            BIT(DEFINITION) | BIT(BLOCKS) | BIT(DISK_FILES),
                            BIT(DEFINITION) | BIT(DEVICES),
                            .see_secure_boot = BIT(DEFINITION) | BIT(DEVICES) | BIT(DISK_FILES),
                            .see_console = BIT(DEFINITION) | BIT(DEVICES)},
    [VS_PROOF_DAEMON_VM] = {EMULATOR_WITNESSES, BIT(DEFINITION) | BIT(BLOCKS) | BIT(DISK_FILES),
                            BIT(DEFINITION) | BIT(DEVICES),
                            .see_secure_boot = BIT(DEFINITION) | BIT(DEVICES) | BIT(DISK_FILES),
                            .see_console = BIT(DEFINITION) | BIT(DEVICES)},
    [VS_PROOF_HYPERV] = {BIT(DEFINITION) | BIT(DISK_FILES), BIT(DEFINITION) | BIT(DISK_FILES),
                         BIT(DEFINITION), .see_secure_boot = BIT(DEFINITION), .format = "vhdx"},
    [VS_PROOF_CONTAINER] = {BIT(MOUNTS) | PROCESS_WITNESSES, BIT(MOUNTS), BIT(OPEN_FILES)},
    [VS_PROOF_FAKE] = {BIT(DEFINITION), BIT(DEFINITION), BIT(DEFINITION)},
    [VS_PROOF_DOMAIN_FILE] = {BIT(DEFINITION), BIT(DEFINITION), BIT(DEFINITION), true},
    [VS_PROOF_DAEMON_DOMAIN] = {BIT(DEFINITION), BIT(DEFINITION), BIT(DEFINITION), true},
};

/* Any item of these kinds is a violation. */
static const struct {
    const char *check, *what;
    VsItemKind kind;
} forbidden[] = {
    {"nics", "a network interface (NIC)", VS_ITEM_NIC},
    {"shared_folders", "a shared folder, filesystem or disk", VS_ITEM_SHARED_FOLDER},
    {"passthrough", "a host device passed through", VS_ITEM_PASSTHROUGH},
    {"vsock", "a vsock", VS_ITEM_VSOCK},
    {"shared_memory", "shared memory", VS_ITEM_SHARED_MEMORY},
    {"graphics", "graphics", VS_ITEM_GRAPHICS},
    {"extra_channels", "an extra channel", VS_ITEM_OTHER_CHANNEL},
    {"snapshots", "a snapshot", VS_ITEM_SNAPSHOT},
    {"overrides", "a command-line override", VS_ITEM_OVERRIDE},
    {"exposure", "needless reach into the host's kernel", VS_ITEM_EXPOSURE},
    {"unknown", "something unknown", VS_ITEM_UNKNOWN},
    {"unreadable", "something unreadable", VS_ITEM_UNREADABLE},
};

struct VsSealed {
    VsInstance *instance;
};

struct VsVerdict {
    VsSealed sealed;
    json_t *checks;
    GPtrArray *violations;
};

typedef struct {
    const VsSealPlan *plan;
    const struct Evidence *evidence;
    const VsInventory *inventory;
    VsVerdict *verdict;
    GPtrArray *findings; /* of the check in hand */
} Judge;

/* Declares `item`. */
#define FOR_EACH_ITEM(judge)                                                                       \
    for (const VsItem *item = NULL, **next_ = (const VsItem **)(judge)->inventory->pdata,          \
                      **end_ = next_ ? next_ + (judge)->inventory->len : NULL;                     \
         next_ != end_ && (item = *next_++);)

static G_GNUC_PRINTF(2, 3) void find(Judge *judge, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_ptr_array_add(judge->findings, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static void find_item(Judge *judge, const char *what, const VsItem *item)
{
    find(judge, "%s in the %s: %s", what, vs_witness_name(item->witness), item->name);
}

/* Closes the check in hand. `passed` is its detail when nothing was found. */
static void conclude(Judge *judge, const char *check, const char *passed)
{
    g_autoptr(GString) detail = g_string_new(judge->findings->len ? "" : passed);

    for (guint i = 0; i < judge->findings->len; i++) {
        const char *finding = judge->findings->pdata[i];
        g_string_append_printf(detail, "%s%s", i ? "; " : "", finding);
        g_ptr_array_add(judge->verdict->violations, g_strdup_printf("%s: %s", check, finding));
    }
    json_array_append_new(judge->verdict->checks,
                          json_pack("{ss sb so}", "name", check, "ok", !judge->findings->len,
                                    "detail", vs_json_text(detail->str)));
    g_ptr_array_set_size(judge->findings, 0);
}

static void find_kind(Judge *judge, VsItemKind kind, const char *what)
{
    FOR_EACH_ITEM (judge)
        if (item->kind == kind)
            find_item(judge, what, item);
}

/* `file` may be NULL, for any. */
static size_t count(const Judge *judge, unsigned witnesses, VsItemKind kind, const VsFileId *file)
{
    size_t found = 0;

    FOR_EACH_ITEM (judge)
        found += (witnesses >> item->witness & 1) && item->kind == kind &&
                 (!file || vs_same_file(item->file, *file));
    return found;
}

static const VsPlannedFile *planned(const VsPlannedFile *files, size_t size, const VsItem *item)
{
    for (size_t i = 0; i < size; i++)
        if (vs_same_file(files[i].file, item->file))
            return &files[i];
    return NULL;
}

static const VsPlannedFile *planned_volume(const Judge *judge, const VsItem *item)
{
    return planned(judge->plan->volumes, judge->plan->volume_count, item);
}

static bool is_boot_file(const Judge *judge, const VsItem *item)
{
    const VsPlannedFile *file =
        planned(judge->plan->boot_files, judge->plan->boot_file_count, item);

    return file && (item->read_only || !file->read_only);
}

static bool is_parent(const Judge *judge, const VsItem *item)
{
    for (size_t i = 0; i < judge->plan->volume_count; i++)
        if (vs_same_file(judge->plan->volumes[i].parent, item->file))
            return true;
    return false;
}

static const char *planned_format(const Judge *judge, const VsPlannedFile *volume)
{
    return judge->evidence->format ?: volume->parent.inode ? "qcow2" : "raw";
}

static void check_evidence(Judge *judge)
{
    g_autoptr(GString) names = g_string_new(NULL);
    unsigned heard = 0;

    FOR_EACH_ITEM (judge)
        heard |= 1U << item->witness;
    for (VsWitness witness = 0; witness < VS_WITNESS_COUNT; witness++) {
        if (!(judge->evidence->required >> witness & 1))
            continue;
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", vs_witness_name(witness));
        if (!(heard >> witness & 1))
            find(judge, "nothing was read from the %s", vs_witness_name(witness));
    }
    conclude(judge, "evidence", names->str);
}

static void check_rest(Judge *judge)
{
    find_kind(judge, VS_ITEM_EXECUTING, "a guest that is executing");
    if (!judge->findings->len && !count(judge, ~0U, VS_ITEM_AT_REST, NULL))
        find(judge, "nothing shows that the guest is at rest");
    conclude(judge, "at_rest", "no workload code is executing");
}

static void check_attached(Judge *judge)
{
    bool foreign = judge->evidence->foreign;

    FOR_EACH_ITEM (judge) {
        if (item->kind != VS_ITEM_VOLUME)
            continue;
        const VsPlannedFile *volume = planned_volume(judge, item);
        if (!volume)
            find_item(judge, "an unplanned disk", item);
        else if (!foreign && volume->read_only != item->read_only)
            find_item(judge,
                      item->read_only ? "a volume that should be writable"
                                      : "a writable volume that should be read-only",
                      item);
        else if (!foreign && g_strcmp0(item->format, planned_format(judge, volume)) != 0)
            find(judge, "a volume whose format is not %s in the %s: %s",
                 planned_format(judge, volume), vs_witness_name(item->witness), item->name);
        else if (volume->durable && item->ignores_flushes)
            find_item(judge, "a volume that ignores flushes", item);
    }
}

static void check_listing(Judge *judge, VsWitness witness)
{
    for (size_t i = 0; i < judge->plan->volume_count; i++) {
        const VsPlannedFile *volume = &judge->plan->volumes[i];
        size_t times = count(judge, 1U << witness, VS_ITEM_VOLUME, &volume->file);

        if (!times && judge->evidence->foreign &&
            count(judge, ~0U, VS_ITEM_BACKING_FILE, &volume->file))
            continue;
        if (times != 1)
            find(judge, "the disk %s is %s the %s", volume->name,
                 times ? "repeated in" : "missing from", vs_witness_name(witness));
    }
}

static void check_volumes(Judge *judge)
{
    g_autofree char *passed = g_strdup_printf("exactly the %zu planned", judge->plan->volume_count);
    size_t devices = count(judge, ~0U, VS_ITEM_DISK_DEVICE, NULL);

    check_attached(judge);
    for (VsWitness witness = 0; witness < VS_WITNESS_COUNT; witness++)
        if (judge->evidence->list_volumes >> witness & 1)
            check_listing(judge, witness);
    if ((judge->evidence->required & BIT(DEVICES)) && devices != judge->plan->volume_count)
        find(judge, "%zu disk devices for %zu volumes", devices, judge->plan->volume_count);
    conclude(judge, "volumes", passed);
}

static void check_chains(Judge *judge)
{
    FOR_EACH_ITEM (judge)
        if (item->kind == VS_ITEM_BACKING_FILE &&
            !(judge->evidence->foreign && planned_volume(judge, item)) &&
            !(is_parent(judge, item) && g_strcmp0(item->format, "raw") == 0))
            find_item(judge, "an unplanned backing file", item);
    for (size_t i = 0; i < judge->plan->volume_count; i++) {
        const VsPlannedFile *volume = &judge->plan->volumes[i];

        for (VsWitness witness = 0; volume->parent.inode && witness < VS_WITNESS_COUNT; witness++)
            if ((judge->evidence->list_volumes >> witness & 1) &&
                !count(judge, 1U << witness, VS_ITEM_BACKING_FILE, &volume->parent))
                find(judge, "the parent of the disk %s is missing from the %s", volume->name,
                     vs_witness_name(witness));
    }
    conclude(judge, "backing_chains", "as planned");
}

static void check_secure_boot(Judge *judge)
{
    unsigned must_see = judge->evidence->see_secure_boot;

    if (!judge->plan->firmware) {
        find_kind(judge, VS_ITEM_SECURE_BOOT, "unplanned firmware");
        if (!judge->findings->len)
            return;
    } else if (!must_see) {
        find(judge, "this backend cannot show that Secure Boot is on");
    }
    for (VsWitness witness = 0; judge->plan->firmware && witness < VS_WITNESS_COUNT; witness++)
        if ((must_see >> witness & 1) && !count(judge, 1U << witness, VS_ITEM_SECURE_BOOT, NULL))
            find(judge, "Secure Boot is not on in the %s", vs_witness_name(witness));
    conclude(judge, "secure_boot", "on");
}

static void check_channel(Judge *judge)
{
    for (VsWitness witness = 0; witness < VS_WITNESS_COUNT; witness++) {
        size_t found = count(judge, 1U << witness, VS_ITEM_OWN_CHANNEL, NULL);
        size_t expected = judge->evidence->see_channel >> witness & 1;

        if (found > expected || (found < expected && !judge->evidence->foreign))
            find(judge, "%zu of voidseal's channels in the %s", found, vs_witness_name(witness));
        if (count(judge, 1U << witness, VS_ITEM_BOOT_CONSOLE, NULL) >
            (judge->plan->firmware && (judge->evidence->see_console >> witness & 1)))
            find(judge, "an unplanned console in the %s", vs_witness_name(witness));
    }
    conclude(judge, "channel", "only voidseal's own");
}

static void check_boot_files(Judge *judge)
{
    FOR_EACH_ITEM (judge)
        if (item->kind == VS_ITEM_BOOT_FILE && !is_boot_file(judge, item))
            find_item(judge, "an unplanned boot file", item);
    conclude(judge, "boot_files", "as planned");
}

static void check_confinement(Judge *judge)
{
    find_kind(judge, VS_ITEM_SHARED_NAMESPACE, "a namespace shared with the host");
    conclude(judge, "namespaces", "none shared with the host");
    find_kind(judge, VS_ITEM_PRIVILEGE, "a privilege");
    conclude(judge, "privileges", "none");
    FOR_EACH_ITEM (judge) {
        if (item->kind != VS_ITEM_HOST_FILE || is_boot_file(judge, item) ||
            (item->read_only && is_parent(judge, item)))
            continue;
        const VsPlannedFile *volume = planned_volume(judge, item);
        if (!volume)
            find_item(judge, "an unplanned host file", item);
        else if (volume->read_only && !item->read_only)
            find_item(judge, "a read-only volume open for writing", item);
    }
    conclude(judge, "open_files", "only planned ones");
}

static void check_mappings(Judge *judge)
{
    const VsSealPlan *plan = judge->plan;

    FOR_EACH_ITEM (judge) {
        if (item->kind != VS_ITEM_MAPPED_FILE || is_boot_file(judge, item))
            continue;
        if (!vs_same_file(item->file, plan->pages) && !vs_same_file(item->file, plan->mapper))
            find_item(judge, "an unplanned file", item);
        else if (!item->read_only)
            find_item(judge, "a file that other runs map and this cell can write", item);
    }
    if (plan->pages.inode && !count(judge, BIT(MAPPINGS), VS_ITEM_MAPPED_FILE, &plan->pages))
        find(judge, "the memory template is missing from the %s",
             vs_witness_name(VS_WITNESS_MAPPINGS));
    if (plan->pages.inode && plan->tier >= 2)
        find(judge, "a memory template, which only Tier 0 and 1 allow");
    else if (plan->pages.inode && !plan->may_share_pages)
        find(judge, "a memory template, in a run that must share no pages");
    conclude(judge, "mapped_files",
             plan->pages.inode ? "the planned memory template, copy-on-write and read-only"
                               : "no memory template");
}

/* An emulator is no security boundary; a cell around it is. */
static void check_emulation(Judge *judge)
{
    if (judge->plan->tier >= 2)
        find_kind(judge, VS_ITEM_EMULATED, "software emulation outside a cell at Tier 2 or 3");
    conclude(judge, "emulation", "allowed at this tier, or not used");
}

VsVerdict *vs_gate_judge(const VsSealPlan *plan, const VsInventory *inventory)
{
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func(g_free);
    VsVerdict verdict = {{plan->instance}, json_array(), g_ptr_array_new_with_free_func(g_free)};
    Judge judge = {plan, &evidence_lists[plan->proof], inventory, &verdict, findings};

    check_evidence(&judge);
    for (size_t i = 0; i < G_N_ELEMENTS(forbidden); i++) {
        find_kind(&judge, forbidden[i].kind, forbidden[i].what);
        conclude(&judge, forbidden[i].check, "0 found");
    }
    check_volumes(&judge);
    check_chains(&judge);
    check_channel(&judge);
    check_secure_boot(&judge);
    if (!judge.evidence->foreign)
        check_rest(&judge);
    check_boot_files(&judge);
    if (judge.evidence->required & PROCESS_WITNESSES)
        check_confinement(&judge);
    if (judge.evidence->required & BIT(MAPPINGS))
        check_mappings(&judge);
    if (plan->proof == VS_PROOF_DAEMON_DOMAIN || plan->proof == VS_PROOF_DAEMON_VM)
        check_emulation(&judge);
    if (plan->proof == VS_PROOF_CONTAINER) {
        if (plan->tier > 0)
            find(&judge, "a container shares the host's kernel, which only Tier 0 allows");
        conclude(&judge, "substrate", "a container, at Tier 0");
    }
    return g_memdup2(&verdict, sizeof verdict);
}

void vs_verdict_free(VsVerdict *verdict)
{
    if (!verdict)
        return;
    json_decref(verdict->checks);
    g_ptr_array_unref(verdict->violations);
    g_free(verdict);
}

const GPtrArray *vs_verdict_violations(const VsVerdict *verdict)
{
    return verdict->violations;
}

json_t *vs_verdict_to_json(const VsVerdict *verdict)
{
    return json_pack("{sb sO}", "sealed", !verdict->violations->len, "checks", verdict->checks);
}

const VsSealed *vs_verdict_seal(const VsVerdict *verdict, GError **error)
{
    if (!verdict->violations->len)
        return &verdict->sealed;

    g_autoptr(GString) lines = g_string_new(NULL);
    for (guint i = 0; i < verdict->violations->len; i++)
        g_string_append_printf(lines, "\n  %s", (char *)verdict->violations->pdata[i]);
    vs_error(error, VS_ERROR_UNSEALED, 0, "the sandbox is not sealed%s", lines->str);
    return NULL;
}

VsInstance *vs_sealed_instance(const VsSealed *sealed)
{
    return sealed->instance;
}
