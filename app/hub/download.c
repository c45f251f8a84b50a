#include "hub/download.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MAX_FILE_SIZE (INT64_C(1) << 50)

typedef struct blob {
    const char *name; /* in the snapshot */
    char hash[HUB_SHA256_DIGITS + 1];
    int64_t size;
    bool counted; /* in the total that progress reports */
} blob;

typedef struct download {
    hub_http *http;
    const hub_snapshot *snapshot;
    const hub_options *options;
    blob *blobs; /* [count] */
    size_t count;
    uint64_t done, total; /* bytes of the finished blobs, and of all */
    uint64_t reported;

    /* The blob being written. */
    const blob *current;
    hub_path partial_path;
    int descriptor;
    int64_t hashed; /* bytes of the partial file that `digest` has seen */
    EVP_MD_CTX *digest;
} download;

static hub_path blob_path(const download *run, const blob *file, const char *suffix) {
    return hub_format("%s/blobs/%s%s", run->snapshot->repo.text, file->hash, suffix);
}

static bool in_snapshot(const download *run, const blob *file) {
    return hub_file_size(hub_snapshot_file(run->snapshot, file->name).text) == file->size;
}

static bool in_blobs(const download *run, const blob *file) {
    return hub_file_size(blob_path(run, file, "").text) == file->size;
}

static void report(download *run, const blob *file, int64_t bytes) {
    if (!run->options->on_progress || !file->counted || run->reported == run->done + bytes)
        return;
    run->reported = run->done + bytes;
    run->options->on_progress(run->options->user, file->name, run->reported, run->total);
}

static saker_status hash_bytes(download *run, const void *data, size_t size, saker_error *error) {
    if (EVP_DigestUpdate(run->digest, data, size) != 1)
        return hub_fail(error, SAKER_ERROR_IO, "libcrypto failed to compute a checksum");
    return SAKER_OK;
}

/* A large file is named by its SHA-256, a small one by the SHA-1 of its git object. */
static saker_status start_digest(download *run, saker_error *error) {
    bool large = strlen(run->current->hash) == HUB_SHA256_DIGITS;
    run->hashed = 0;
    if (EVP_DigestInit_ex(run->digest, large ? EVP_sha256() : EVP_sha1(), NULL) != 1)
        return hub_fail(error, SAKER_ERROR_IO, "libcrypto has no %s", large ? "SHA-256" : "SHA-1");
    hub_path header = hub_format("blob %lld", (long long)run->current->size);
    return large ? SAKER_OK : hash_bytes(run, header.text, strlen(header.text) + 1, error);
}

static bool digest_matches(download *run) {
    unsigned char bytes[EVP_MAX_MD_SIZE];
    char digits[2 * EVP_MAX_MD_SIZE + 1] = "";
    unsigned size = 0;
    EVP_DigestFinal_ex(run->digest, bytes, &size);
    for (size_t i = 0; i < size; i++)
        snprintf(digits + 2 * i, sizeof "00", "%02x", bytes[i]);
    return run->hashed == run->current->size && strcmp(digits, run->current->hash) == 0;
}

static saker_status start_over(download *run, saker_error *error) {
    if (ftruncate(run->descriptor, 0) != 0)
        return hub_fail_errno(error, "write", run->partial_path.text);
    return start_digest(run, error);
}

/* Hashes what an earlier run left. */
static saker_status resume(download *run, saker_error *error) {
    if (hub_file_size(run->partial_path.text) > run->current->size)
        return start_over(run, error);
    HUB_TRY(start_digest(run, error));
    for (;;) {
        char data[1 << 16];
        ssize_t size = pread(run->descriptor, data, sizeof data, run->hashed);
        if (size <= 0)
            return size == 0 ? SAKER_OK : hub_fail_errno(error, "read", run->partial_path.text);
        HUB_TRY(hash_bytes(run, data, size, error));
        HUB_TRY(hub_wait(run->options, 0, error));
        run->hashed += size;
    }
}

static saker_status receive(void *user, int64_t offset, const char *data, size_t size,
                            saker_error *error) {
    download *run = user;
    if (offset < run->hashed)
        HUB_TRY(start_over(run, error));
    if ((int64_t)size > run->current->size - offset)
        return hub_fail(error, SAKER_ERROR_FORMAT, "%s of %s is longer than the hub announced",
                        run->current->name, run->snapshot->id);
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(run->descriptor, data + done, size - done, offset + (off_t)done);
        if (written < 0 && errno != EINTR)
            return hub_fail_errno(error, "write", run->partial_path.text);
        done += written < 0 ? 0 : written;
    }
    run->hashed += (int64_t)size;
    report(run, run->current, run->hashed);
    return hash_bytes(run, data, size, error);
}

static saker_status receive_rest(download *run, saker_error *error) {
    if (run->hashed == run->current->size)
        return SAKER_OK;
    hub_request request = {.offset = run->hashed, .receive = receive, .user = run};
    hub_response response;
    return hub_remote_file(run->http, run->snapshot, run->current->name, request, &response, error);
}

static saker_status fill_partial_file(download *run, saker_error *error) {
    const char *name = run->current->name;
    HUB_TRY(resume(run, error));
    HUB_TRY(receive_rest(run, error));
    if (digest_matches(run))
        return SAKER_OK;
    hub_notify(run->options, "%s fails its checksum; downloading it again", name);
    HUB_TRY(start_over(run, error));
    HUB_TRY(receive_rest(run, error));
    if (digest_matches(run))
        return SAKER_OK;
    unlink(run->partial_path.text);
    return hub_fail(error, SAKER_ERROR_FORMAT, "%s of %s failed its checksum twice", name,
                    run->snapshot->id);
}

static saker_status write_blob(download *run, const blob *file, saker_error *error) {
    run->current = file;
    run->partial_path = blob_path(run, file, ".incomplete");
    const char *partial = run->partial_path.text;
    HUB_TRY(hub_make_parents(run->partial_path, error));
    run->descriptor = open(partial, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (run->descriptor < 0)
        return hub_fail_errno(error, "create", partial);
    saker_status status = fill_partial_file(run, error);
    if (status == SAKER_OK &&
        (fsync(run->descriptor) != 0 || rename(partial, blob_path(run, file, "").text) != 0))
        status = hub_fail_errno(error, "write", partial);
    close(run->descriptor);
    return status;
}

/* Call with the blob's lock: another process may have done any part meanwhile. */
static saker_status place(download *run, const blob *file, saker_error *error) {
    hub_path link = hub_snapshot_file(run->snapshot, file->name);
    HUB_TRY(hub_make_parents(link, error));
    if (!in_blobs(run, file))
        HUB_TRY(write_blob(run, file, error));
    if (in_snapshot(run, file))
        return SAKER_OK;
    unlink(link.text);
    hub_path target = hub_format("../../blobs/%s", file->hash);
    for (const char *slash = file->name; (slash = strchr(slash, '/')); slash++)
        target = hub_format("../%s", target.text);
    if (symlink(target.text, link.text) != 0 && errno != EEXIST)
        return hub_fail_errno(error, "create the link", link.text);
    return SAKER_OK;
}

static saker_status plan(download *run, const char *name, saker_error *error) {
    if (!run->options->refresh && hub_file_size(hub_snapshot_file(run->snapshot, name).text) >= 0)
        return SAKER_OK;
    hub_response head;
    HUB_TRY(hub_remote_file(run->http, run->snapshot, name, (hub_request){0}, &head, error));
    if (!head.hash[0] || head.size < 0 || head.size > MAX_FILE_SIZE)
        return hub_fail(error, SAKER_ERROR_FORMAT, "%s gives no checksum and size for %s of %s",
                        hub_http_endpoint(run->http), name, run->snapshot->id);
    blob file = {.name = name, .size = head.size};
    memcpy(file.hash, head.hash, sizeof file.hash);
    if (in_snapshot(run, &file))
        return SAKER_OK;
    file.counted = !in_blobs(run, &file);
    run->total += file.counted ? file.size : 0;
    run->blobs[run->count++] = file;
    return SAKER_OK;
}

static saker_status check_space(const download *run, saker_error *error) {
    double needed = (double)run->total;
    for (size_t i = 0; i < run->count; i++) {
        int64_t partial = hub_file_size(blob_path(run, &run->blobs[i], ".incomplete").text);
        needed -= partial > 0 ? (double)partial : 0;
    }
    const char *root = run->snapshot->root.text;
    HUB_TRY(hub_make_parents(hub_format("%s/", root), error));
    /* A repo's folder may be a link to another disk. Some network file systems give no size. */
    struct statvfs disk;
    if ((statvfs(run->snapshot->repo.text, &disk) != 0 && statvfs(root, &disk) != 0) ||
        disk.f_blocks == 0)
        return SAKER_OK;
    double available = (double)disk.f_bavail * (double)disk.f_frsize;
    if (needed <= available)
        return SAKER_OK;
    return hub_fail(error, SAKER_ERROR_IO,
                    "%s needs %.0f MB of disk space, but %s has %.0f MB; HF_HOME moves the cache",
                    run->snapshot->id, needed / 1e6, root, available / 1e6);
}

static saker_status download_all(download *run, json_object *names, saker_error *error) {
    json_object_object_foreach(names, name, unused) {
        (void)unused;
        HUB_TRY(plan(run, name, error));
    }
    HUB_TRY(check_space(run, error));
    for (const blob *file = run->blobs; file < run->blobs + run->count; file++) {
        int lock;
        HUB_TRY(hub_lock_blob(run->snapshot, file->hash, run->options, &lock, error));
        saker_status status = place(run, file, error);
        close(lock);
        HUB_TRY(status);
        report(run, file, file->size);
        run->done += file->counted ? file->size : 0;
    }
    return SAKER_OK;
}

saker_status hub_download(hub_http *http, const hub_snapshot *snapshot, json_object *names,
                          const hub_options *options, saker_error *error) {
    blob *blobs = calloc(json_object_object_length(names) + 1, sizeof *blobs);
    EVP_MD_CTX *digest = EVP_MD_CTX_new();
    download run = {
        .http = http, .snapshot = snapshot, .options = options, .blobs = blobs, .digest = digest};
    saker_status status =
        blobs && digest ? download_all(&run, names, error) : hub_fail_memory(error);
    EVP_MD_CTX_free(digest);
    free(blobs);
    return status;
}
