/* The gate, on made-up inventories: each way of differing from a sealed one must refuse. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/seal/gate.h"

static const VsPlannedFile volumes[] = {{"image", {1, 10}, true}, {"scratch", {1, 11}, false}};
static const VsPlannedFile kernel = {"kernel", {1, 12}, true};
static const VsSealPlan plan = {VS_PROOF_CELLED_VM, 1, NULL, volumes, 2, &kernel, 1};

static void add_file(VsInventory *inventory, VsWitness witness, VsItemKind kind,
                     const VsPlannedFile *file)
{
    vs_inventory_add_volume(inventory, witness, file->name, file->file, file->read_only);
    ((VsItem *)inventory->pdata[inventory->len - 1])->kind = kind;
}

static VsInventory *sealed_inventory(void)
{
    VsInventory *inventory = vs_inventory_new();

    for (size_t i = 0; i < G_N_ELEMENTS(volumes); i++) {
        add_file(inventory, VS_WITNESS_DEFINITION, VS_ITEM_VOLUME, &volumes[i]);
        add_file(inventory, VS_WITNESS_BLOCKS, VS_ITEM_VOLUME, &volumes[i]);
        add_file(inventory, VS_WITNESS_DISK_FILES, VS_ITEM_VOLUME, &volumes[i]);
        vs_inventory_add(inventory, VS_WITNESS_DEVICES, VS_ITEM_DISK_DEVICE, "disk");
    }
    vs_inventory_add(inventory, VS_WITNESS_DEFINITION, VS_ITEM_OWN_CHANNEL, "channel");
    vs_inventory_add(inventory, VS_WITNESS_DEVICES, VS_ITEM_OWN_CHANNEL, "channel");
    vs_inventory_add(inventory, VS_WITNESS_DEVICES, VS_ITEM_AT_REST, "paused");
    for (VsWitness witness = VS_WITNESS_NAMESPACES; witness < VS_WITNESS_COUNT; witness++)
        vs_inventory_add(inventory, witness, VS_ITEM_INERT, "nothing");
    return inventory;
}

/* Takes the inventory. */
static bool passes(const VsSealPlan *against, VsInventory *inventory)
{
    g_autoptr(VsVerdict) verdict = vs_gate_judge(against, inventory);
    g_autoptr(json_t) json = vs_verdict_to_json(verdict);
    bool sealed = vs_verdict_seal(verdict, NULL);

    assert_int_equal(json_is_true(json_object_get(json, "sealed")), sealed);
    g_ptr_array_unref(inventory);
    return sealed;
}

static void the_plan_itself_passes_and_nothing_at_all_does_not(G_GNUC_UNUSED void **state)
{
    assert_true(passes(&plan, sealed_inventory()));
    for (VsProof proof = 0; proof < VS_PROOF_COUNT; proof++)
        assert_false(passes(&(VsSealPlan){proof}, vs_inventory_new()));
}

static void every_item_is_needed(G_GNUC_UNUSED void **state)
{
    g_autoptr(VsInventory) whole = sealed_inventory();

    for (guint i = 0; i < whole->len; i++) {
        VsInventory *inventory = sealed_inventory();
        g_ptr_array_remove_index(inventory, i);
        assert_false(passes(&plan, inventory));
    }
}

static void any_added_item_refuses_whoever_saw_it(G_GNUC_UNUSED void **state)
{
    for (VsItemKind kind = 0; kind < VS_ITEM_KIND_COUNT; kind++)
        for (VsWitness witness = 0; witness < VS_WITNESS_COUNT; witness++) {
            VsInventory *inventory = sealed_inventory();
            bool harmless =
                kind == VS_ITEM_INERT || kind == VS_ITEM_AT_REST || kind == VS_ITEM_EMULATED;
            vs_inventory_add(inventory, witness, kind, "extra");
            if (passes(&plan, inventory) != harmless)
                fail_msg("kind %d from the %s", kind, vs_witness_name(witness));
        }
}

static void
a_volume_must_be_the_same_file_with_the_same_access_and_format(G_GNUC_UNUSED void **state)
{
    for (guint index = 0; index < 3; index++)
        for (int change = 0; change < 4; change++) {
            VsInventory *inventory = sealed_inventory();
            VsItem *image = inventory->pdata[index];
            image->read_only ^= change == 0;
            image->file.inode += 100 * (change == 1);
            image->file.device += change == 2;
            image->format[0] += change == 3;
            assert_false(passes(&plan, inventory));
        }
}

static void planned_files_may_be_open_but_not_writable_if_read_only(G_GNUC_UNUSED void **state)
{
    const VsPlannedFile *files[] = {&volumes[0], &kernel};

    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        for (int read_only = 0; read_only <= 1; read_only++) {
            VsInventory *inventory = sealed_inventory();
            add_file(inventory, VS_WITNESS_OPEN_FILES, VS_ITEM_HOST_FILE,
                     &(VsPlannedFile){"open", files[i]->file, read_only});
            assert_int_equal(passes(&plan, inventory), read_only);
        }
}

static void emulation_outside_a_cell_is_for_tiers_0_and_1(G_GNUC_UNUSED void **state)
{
    for (int tier = 0; tier <= 3; tier++) {
        VsInventory *inventory = vs_inventory_new();
        vs_inventory_add(inventory, VS_WITNESS_DEFINITION, VS_ITEM_EMULATED, "tcg");
        assert_int_equal(passes(&(VsSealPlan){VS_PROOF_DAEMON_DOMAIN, tier}, inventory), tier < 2);
    }
}

static VsInventory *with_template(bool pages_read_only, bool mapper_read_only)
{
    VsInventory *inventory = sealed_inventory();

    add_file(inventory, VS_WITNESS_MAPPINGS, VS_ITEM_MAPPED_FILE,
             &(VsPlannedFile){"pages", {1, 30}, pages_read_only});
    add_file(inventory, VS_WITNESS_MAPPINGS, VS_ITEM_MAPPED_FILE,
             &(VsPlannedFile){"mapper", {1, 31}, mapper_read_only});
    return inventory;
}

static void a_template_must_be_planned_mapped_read_only_and_below_tier_2(G_GNUC_UNUSED void **state)
{
    VsSealPlan mapping = plan;

    mapping.may_share_pages = true;
    assert_false(passes(&mapping, with_template(true, true)));
    mapping.pages = (VsFileId){1, 30};
    assert_false(passes(&mapping, with_template(true, true)));
    mapping.mapper = (VsFileId){1, 31};
    assert_false(passes(&mapping, sealed_inventory()));
    assert_false(passes(&mapping, with_template(false, true)));
    assert_false(passes(&mapping, with_template(true, false)));
    for (mapping.tier = 3; mapping.tier >= 0; mapping.tier--)
        assert_int_equal(passes(&mapping, with_template(true, true)), mapping.tier < 2);
    mapping.tier = 1;
    mapping.may_share_pages = false;
    assert_false(passes(&mapping, with_template(true, true)));
}

static const VsPlannedFile child[] = {{"system", {1, 10}, false, {1, 20}}};
static const VsSealPlan firmware_plan = {VS_PROOF_DAEMON_VM, 1, NULL, child, 1, .firmware = true};

static VsInventory *firmware_inventory(void)
{
    static const VsWitness listing[] = {VS_WITNESS_DEFINITION, VS_WITNESS_BLOCKS,
                                        VS_WITNESS_DISK_FILES};
    VsInventory *inventory = vs_inventory_new();

    for (size_t i = 0; i < G_N_ELEMENTS(listing); i++) {
        VsItem *system = vs_inventory_add(inventory, listing[i], VS_ITEM_VOLUME, "system");
        system->file = child->file;
        system->format = g_strdup("qcow2");
        add_file(inventory, listing[i], VS_ITEM_BACKING_FILE,
                 &(VsPlannedFile){"parent", child->parent});
    }
    vs_inventory_add(inventory, VS_WITNESS_DEFINITION, VS_ITEM_SECURE_BOOT, "loader");
    vs_inventory_add(inventory, VS_WITNESS_DEVICES, VS_ITEM_SECURE_BOOT, "flash");
    vs_inventory_add(inventory, VS_WITNESS_DISK_FILES, VS_ITEM_SECURE_BOOT, "keys");
    vs_inventory_add(inventory, VS_WITNESS_DEFINITION, VS_ITEM_OWN_CHANNEL, "channel");
    vs_inventory_add(inventory, VS_WITNESS_DEVICES, VS_ITEM_OWN_CHANNEL, "channel");
    vs_inventory_add(inventory, VS_WITNESS_DEVICES, VS_ITEM_DISK_DEVICE, "disk");
    vs_inventory_add(inventory, VS_WITNESS_DEVICES, VS_ITEM_AT_REST, "paused");
    return inventory;
}

static void
a_firmware_boot_needs_its_parent_and_every_sign_of_secure_boot(G_GNUC_UNUSED void **state)
{
    g_autoptr(VsInventory) whole = firmware_inventory();

    assert_true(passes(&firmware_plan, firmware_inventory()));
    for (guint i = 0; i < whole->len; i++) {
        VsInventory *inventory = firmware_inventory();
        g_ptr_array_remove_index(inventory, i);
        assert_false(passes(&firmware_plan, inventory));
        if (!((VsItem *)whole->pdata[i])->format)
            continue;
        inventory = firmware_inventory();
        ((VsItem *)inventory->pdata[i])->format[0]++;
        assert_false(passes(&firmware_plan, inventory));
    }
}

static void a_firmware_boot_may_have_one_console(G_GNUC_UNUSED void **state)
{
    for (int consoles = 1; consoles <= 2; consoles++) {
        VsInventory *inventory = firmware_inventory();
        for (int i = 0; i < consoles; i++)
            vs_inventory_add(inventory, VS_WITNESS_DEVICES, VS_ITEM_BOOT_CONSOLE, "port");
        assert_int_equal(passes(&firmware_plan, inventory), consoles == 1);
    }
}

static void our_own_vm_on_a_daemon_is_not_emulated_at_tier_2(G_GNUC_UNUSED void **state)
{
    VsSealPlan at_tier = firmware_plan;

    for (at_tier.tier = 0; at_tier.tier <= 3; at_tier.tier++) {
        VsInventory *inventory = firmware_inventory();
        vs_inventory_add(inventory, VS_WITNESS_DEFINITION, VS_ITEM_EMULATED, "tcg");
        assert_int_equal(passes(&at_tier, inventory), at_tier.tier < 2);
    }
}

static void a_cell_cannot_speak_for_the_host(G_GNUC_UNUSED void **state)
{
    g_autoptr(VsInventory) claimed = sealed_inventory();
    g_autoptr(json_t) message = vs_inventory_to_json(claimed);
    g_autoptr(VsInventory) heard = vs_inventory_from_json(message);

    assert_int_equal(heard->len, claimed->len);
    for (guint i = 0; i < heard->len; i++) {
        const VsItem *item = heard->pdata[i];
        assert_true(item->witness <= VS_WITNESS_BLOCKS);
        assert_int_equal(item->file.inode, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_plan_itself_passes_and_nothing_at_all_does_not),
        cmocka_unit_test(every_item_is_needed),
        cmocka_unit_test(any_added_item_refuses_whoever_saw_it),
        cmocka_unit_test(a_volume_must_be_the_same_file_with_the_same_access_and_format),
        cmocka_unit_test(planned_files_may_be_open_but_not_writable_if_read_only),
        cmocka_unit_test(emulation_outside_a_cell_is_for_tiers_0_and_1),
        cmocka_unit_test(a_firmware_boot_needs_its_parent_and_every_sign_of_secure_boot),
        cmocka_unit_test(a_template_must_be_planned_mapped_read_only_and_below_tier_2),
        cmocka_unit_test(a_firmware_boot_may_have_one_console),
        cmocka_unit_test(our_own_vm_on_a_daemon_is_not_emulated_at_tier_2),
        cmocka_unit_test(a_cell_cannot_speak_for_the_host),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
