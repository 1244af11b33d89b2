#include "guest/init/private_stores.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <fcntl.h>
#include <resolv.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "guest/init/failure.h"
#include "guest/init/sha1.h"
#include "guest/wire/io.h"

#define DEBIAN_JAVA_STORE "/etc/ssl/certs/java/cacerts"
#define OWN_JAVA_STORE "/dev/shm/voidseal-store.jks"
#define LONGEST_CERTIFICATE 16384
#define READ_STEP (256 * 1024)

/* A Java key store (JKS) has these bytes, a count, its entries, and a digest. */
static const uint8_t jks_magic[] = {0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2};
#define JKS_HEAD_SIZE (sizeof jks_magic + sizeof(uint32_t))

static bool read_file(const char *path, VsQueue *content)
{
    vs_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t count = -1;

    while (fd >= 0 && (count = vs_queue_read(content, fd, READ_STEP)) > 0)
        continue;
    return count == 0;
}

/* Gives the base64 of the next certificate from `*at` on, without its line breaks. */
static bool next_certificate(const VsQueue *pem, size_t *at, char text[LONGEST_CERTIFICATE])
{
    static const char begin[] = "-----BEGIN CERTIFICATE-----";
    const char *all = (const char *)vs_queue_front(pem);
    const char *found = memmem(all + *at, pem->size - *at, begin, strlen(begin));
    size_t length = 0;

    if (!found)
        return false;
    for (*at = found - all + strlen(begin); *at < pem->size && all[*at] != '-'; ++*at)
        if (!isspace((unsigned char)all[*at]) && length < LONGEST_CERTIFICATE - 1)
            text[length++] = all[*at];
    text[length] = '\0';
    return true;
}

static bool put_number(VsQueue *store, uint32_t number)
{
    return vs_queue_append(store, &(uint32_t){htonl(number)}, sizeof number);
}

static bool put_text(VsQueue *store, const char *text)
{
    return vs_queue_append(store, &(uint16_t){htons(strlen(text))}, sizeof(uint16_t)) &&
           vs_queue_append(store, text, strlen(text));
}

static bool put_entry(VsQueue *store, uint32_t number, const uint8_t *certificate, size_t size)
{
    static const uint32_t trusted_certificate = 2;
    static const uint64_t date = 0;
    char alias[32];

    snprintf(alias, sizeof alias, "voidseal-%u", number);
    return put_number(store, trusted_certificate) && put_text(store, alias) &&
           vs_queue_append(store, &date, sizeof date) && put_text(store, "X.509") &&
           put_number(store, size) && vs_queue_append(store, certificate, size);
}

static bool put_digest(VsQueue *store)
{
    /* Java's usual password in UTF-16, and the format's fixed salt. */
    static const char prefix[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    __attribute__((cleanup(vs_queue_clear))) VsQueue salted = {0};
    uint8_t digest[VS_SHA1_SIZE];

    if (!vs_queue_append(&salted, prefix, sizeof prefix - 1) ||
        !vs_queue_append(&salted, vs_queue_front(store), store->size))
        return false;
    vs_sha1(vs_queue_front(&salted), salted.size, digest);
    return vs_queue_append(store, digest, sizeof digest);
}

/* `store` is a key store without its digest. */
static bool extend_store(VsQueue *store, const VsQueue *pem, const char *path)
{
    char text[LONGEST_CERTIFICATE];
    uint8_t certificate[LONGEST_CERTIFICATE];
    uint32_t count;

    memcpy(&count, vs_queue_front(store) + sizeof jks_magic, sizeof count);
    count = ntohl(count);
    for (size_t at = 0; next_certificate(pem, &at, text);) {
        int size = b64_pton(text, certificate, sizeof certificate);

        if (size > 0 && !put_entry(store, count++, certificate, size))
            return false;
    }
    memcpy(vs_queue_front(store) + sizeof jks_magic, &(uint32_t){htonl(count)}, sizeof count);

    vs_autofd int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    return fd >= 0 && put_digest(store) && vs_write_all(fd, vs_queue_front(store), store->size);
}

static bool extend_debian_store(const VsQueue *added)
{
    __attribute__((cleanup(vs_queue_clear))) VsQueue store = {0};

    if (!read_file(DEBIAN_JAVA_STORE, &store) || store.size < JKS_HEAD_SIZE + VS_SHA1_SIZE ||
        memcmp(vs_queue_front(&store), jks_magic, sizeof jks_magic) != 0)
        return false;
    store.size -= VS_SHA1_SIZE;
    return extend_store(&store, added, DEBIAN_JAVA_STORE);
}

static bool write_own_store(const char *pem_path)
{
    __attribute__((cleanup(vs_queue_clear))) VsQueue store = {0}, pem = {0};

    return read_file(pem_path, &pem) && vs_queue_append(&store, jks_magic, sizeof jks_magic) &&
           put_number(&store, 0) && extend_store(&store, &pem, OWN_JAVA_STORE);
}

bool vs_trust_in_java(const VsQueue *added, const char *store, VsWords *variables)
{
    if (!write_own_store(store))
        return vs_cannot("write", OWN_JAVA_STORE);
    /* A JVM announces that variable on stderr, which scripts that read its version trip over. */
    return vs_words_set(variables, "VOIDSEAL_JAVA_STORE", OWN_JAVA_STORE) &&
           (extend_debian_store(added) ||
            vs_words_set(variables, "JAVA_TOOL_OPTIONS",
                         "-Djavax.net.ssl.trustStore=" OWN_JAVA_STORE));
}

static FILE *create_policy(const char *browser)
{
    char path[128], folder[sizeof path];

    snprintf(path, sizeof path, "%s/policies/managed/voidseal.json", browser);
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0755);
    }
    return fopen(path, "we");
}

void vs_trust_in_chromium(const VsQueue *added)
{
    static const char *const browsers[] = {"/etc/chromium", "/etc/opt/chrome",
                                           "/etc/opt/chrome_for_testing"};
    char text[LONGEST_CERTIFICATE];

    for (size_t i = 0; i < sizeof browsers / sizeof *browsers; i++) {
        FILE *policy = create_policy(browsers[i]);
        const char *comma = "";

        if (!policy)
            continue;
        fputs("{\"CACertificates\": [", policy);
        for (size_t at = 0; next_certificate(added, &at, text); comma = ", ")
            fprintf(policy, "%s\"%s\"", comma, text);
        fputs("]}\n", policy);
        fclose(policy);
    }
}
