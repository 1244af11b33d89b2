#include "engine/spec/gather.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "guest/wire/io.h"
#include "host/base/say.h"
#include "host/stage/secret_shape.h"
#include "host/store/files.h"

/* They are held in the memory of voidseal, and of the guest's init. */
#define MOST_MIB 32
#define MOST_FILES 10000

VsGathered *vs_gathered_new(void)
{
    VsGathered gathered = {.files = vs_image_files_new(),
                           .held_back = g_ptr_array_new_null_terminated(0, g_free, true),
                           .paths = g_hash_table_new(g_str_hash, g_str_equal)};

    return g_memdup2(&gathered, sizeof gathered);
}

void vs_gathered_free(VsGathered *gathered)
{
    if (!gathered)
        return;
    g_hash_table_unref(gathered->paths);
    g_ptr_array_unref(gathered->files);
    g_ptr_array_unref(gathered->held_back);
    g_free(gathered);
}

static GBytes *read_content(const char *path, size_t size, GError **error)
{
    vs_autofd int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    g_autofree char *bytes = g_malloc(size + 1);
    ssize_t count = fd < 0 ? -1 : vs_read_full(fd, bytes, size);

    if (count >= 0)
        return g_bytes_new_take(g_steal_pointer(&bytes), count);
    vs_refuse_errno(error, "cannot read %s\n  check its permissions", path);
    return NULL;
}

static bool add_file(VsGathered *gathered, const char *source, const struct stat *status,
                     const char *target, GError **error)
{
    VsImageFile file = {.executable = S_ISREG(status->st_mode) && status->st_mode & S_IXUSR};

    if (g_hash_table_contains(gathered->paths, target))
        return true;
    gathered->bytes += status->st_size;
    if (gathered->bytes > MOST_MIB << 20 || gathered->files->len == MOST_FILES)
        return vs_refuse(error,
                         "with %s there are more than %d MiB, or %d files\n"
                         "  name less, and give the rest as an input",
                         source, MOST_MIB, MOST_FILES);
    if (S_ISLNK(status->st_mode) ? !(file.link = g_file_read_link(source, error))
                                 : !(file.content = read_content(source, status->st_size, error)))
        return false;
    file.path = g_strdup(target);
    g_hash_table_add(gathered->paths, file.path);
    g_ptr_array_add(gathered->files, g_memdup2(&file, sizeof file));
    return true;
}

static bool holds_only_settings(const char *path)
{
    return vs_is_registry_settings(path) && !vs_file_holds_credential(AT_FDCWD, path);
}

static bool is_let_in(const char *source, const char *target, char *const *include)
{
    for (; include && *include; include++)
        if (vs_include_matches(*include, source))
            return true;
    return (!vs_secret_shape(source) && !vs_secret_shape(target)) || holds_only_settings(source);
}

static bool add(VsGathered *gathered, const char *source, const char *target, char *const *include,
                GError **error)
{
    struct stat status;

    if (lstat(source, &status) != 0 || (S_ISDIR(status.st_mode) && access(source, R_OK) != 0))
        return vs_refuse_errno(error, "cannot read %s\n  check its permissions", source);
    if (!g_utf8_validate(target, -1, NULL))
        return vs_refuse(error, "the name of %s is not UTF-8\n  rename it", source);
    if (!is_let_in(source, target, include) ||
        !(S_ISREG(status.st_mode) || S_ISLNK(status.st_mode) || S_ISDIR(status.st_mode))) {
        g_ptr_array_add(gathered->held_back, g_strdup(target));
        return true;
    }
    if (!S_ISDIR(status.st_mode))
        return add_file(gathered, source, &status, target, error);

    g_auto(GStrv) names = vs_list_folder(source);
    for (char **name = names; *name; name++) {
        g_autofree char *from = g_build_filename(source, *name, NULL);
        g_autofree char *to = g_build_filename(target, *name, NULL);

        if (!g_str_equal(*name, ".git") && !add(gathered, from, to, include, error))
            return false;
    }
    return true;
}

bool vs_gather(VsGathered *gathered, const char *source, const char *target, char *const *include,
               GError **error)
{
    g_autofree char *resolved = realpath(source, NULL);

    if (!(resolved && holds_only_settings(resolved)) && !vs_screen_source(source, include, error))
        return false;
    return add(gathered, resolved ?: source, target, include, error);
}

void vs_gathered_narrate(const VsGathered *gathered, const char *whose)
{
    if (!gathered->held_back->len)
        return;

    g_autofree char *list = g_strjoinv(", ", (char **)gathered->held_back->pdata);
    vs_note("held back from %s, as secret-shaped or special: %s", whose, list);
}
