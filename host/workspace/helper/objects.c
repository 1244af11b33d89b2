#include "host/workspace/helper/objects.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <zlib.h>

#include "guest/wire/io.h"

/* An object that is read passes through memory. */
#define LARGEST_READ (256 << 20)

VsObjects *vs_objects_open(const VsGit *git)
{
    return g_memdup2(&(VsObjects){.git = git, .id_size = git->sha256 ? 32 : 20}, sizeof(VsObjects));
}

static void stop_reader(VsObjects *objects)
{
    if (!objects->reader)
        return;
    fclose(objects->questions);
    fclose(objects->answers);
    TEMP_FAILURE_RETRY(waitpid(objects->reader, NULL, 0));
    objects->reader = 0;
}

void vs_objects_close(VsObjects *objects)
{
    stop_reader(objects);
    g_clear_error(&objects->failure);
    g_free(objects);
}

bool vs_objects_check(VsObjects *objects, GError **error)
{
    if (!objects->failure)
        return true;
    stop_reader(objects);
    g_propagate_error(error, g_steal_pointer(&objects->failure));
    return false;
}

GString *vs_objects_find(VsObjects *objects, VsId id, const char **type)
{
    char header[160];

    if (!objects->failure && !objects->reader)
        objects->reader =
            vs_git_converse(objects->git, VS_ARGS("cat-file", "--batch"), &objects->questions,
                            &objects->answers, &objects->failure);
    if (objects->failure || !id)
        return NULL;
    if (fprintf(objects->questions, "%s\n", id) < 0 || fflush(objects->questions) != 0 ||
        !fgets(header, sizeof header, objects->answers)) {
        vs_objects_fail(objects, "git cannot read the object %s\n  check it with git fsck", id);
        return NULL;
    }

    /* "ID TYPE SIZE", or "ID missing". */
    g_auto(GStrv) words = g_strsplit(header, " ", 3);
    if (g_strv_length(words) < 3)
        return NULL;

    size_t size = strtoull(words[2], NULL, 10);
    g_autoptr(GString) object = g_string_set_size(g_string_new(NULL), MIN(size, LARGEST_READ));
    if (size > LARGEST_READ || fread(object->str, 1, size, objects->answers) != size ||
        getc(objects->answers) != '\n') {
        vs_objects_fail(objects, "the object %s is damaged, or too large to read", id);
        return NULL;
    }
    *type = g_intern_string(words[1]);
    return g_steal_pointer(&object);
}

GString *vs_objects_read(VsObjects *objects, VsId id, const char *type)
{
    const char *found_type = NULL;
    g_autoptr(GString) object = vs_objects_find(objects, id, &found_type);

    if (object && g_str_equal(type, found_type))
        return g_steal_pointer(&object);
    vs_objects_fail(objects, "the %s %s is missing", type, id ?: "of a commit");
    return g_string_new(NULL);
}

static bool deflate_to(int file, z_stream *stream, const char *bytes, size_t size, int last_flush)
{
    unsigned char block[1 << 16];

    do {
        stream->next_in = (unsigned char *)bytes;
        stream->avail_in = MIN(size, 1U << 30);
        bytes += stream->avail_in;
        size -= stream->avail_in;
        do {
            stream->next_out = block;
            stream->avail_out = sizeof block;
            deflate(stream, size ? Z_NO_FLUSH : last_flush);
            if (!vs_write_all(file, block, sizeof block - stream->avail_out))
                return false;
        } while (!stream->avail_out);
    } while (size);
    return true;
}

static bool write_loose(const char *path, const char *header, const char *bytes, size_t size)
{
    g_autofree char *folder = g_path_get_dirname(path);
    z_stream stream = {0};

    mkdir(folder, 0700);
    vs_autofd int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    if (file < 0 || deflateInit(&stream, Z_BEST_SPEED) != Z_OK)
        return file < 0 && errno == EEXIST;

    bool written = deflate_to(file, &stream, header, strlen(header) + 1, Z_NO_FLUSH) &&
                   deflate_to(file, &stream, bytes, size, Z_FINISH);
    deflateEnd(&stream);
    return written;
}

GChecksum *vs_begin_object_hash(const VsGit *git, const char *type, size_t size)
{
    GChecksum *hash = g_checksum_new(git->sha256 ? G_CHECKSUM_SHA256 : G_CHECKSUM_SHA1);
    g_autofree char *header = g_strdup_printf("%s %zu", type, size);

    g_checksum_update(hash, (const guchar *)header, (gssize)strlen(header) + 1);
    return hash;
}

/* As a loose object, which the reader finds at once. A git for each would take far longer. */
VsId vs_objects_write(VsObjects *objects, const char *type, const char *bytes, size_t size)
{
    g_autoptr(GChecksum) hash = vs_begin_object_hash(objects->git, type, size);
    g_autofree char *header = g_strdup_printf("%s %zu", type, size);

    g_checksum_update(hash, (const guchar *)bytes, (gssize)size);

    VsId id = vs_id(g_checksum_get_string(hash));
    g_autofree char *path = g_strdup_printf("%s/objects/%.2s/%s", objects->git->folder, id, id + 2);
    if (!objects->failure && !write_loose(path, header, bytes, size))
        vs_fail_errno(&objects->failure, "cannot write %s\n  check the free space there", path);
    return id;
}
