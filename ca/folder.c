#include "ca/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "ca/certificate.h"
#include "ca/failure.h"

#define MAX_FILE_BYTES KM_KIB(256)

void km_ca_files_drop(km_ca_files *files) {
    km_buffer_drop(&files->certificate);
    km_buffer_drop(&files->key);
}

/* Moves what was written to `memory` into `out`. */
static bool collect(int was_written, BIO *memory, km_buffer *out) {
    char *text = NULL;
    long len = BIO_get_mem_data(memory, &text);
    km_buffer_add(out, (km_slice){text, (size_t)len});
    return was_written == 1 && BIO_reset(memory) == 1;
}

/* The random name tells this CA from another in a client's store. */
static KM_RESULT make_files(time_t now, km_ca_files *out, km_error *err) {
    unsigned char random[8];
    if (RAND_bytes(random, sizeof random) != 1)
        return km_fail_openssl(err, "there are no random numbers");
    KM_AUTO(km_buffer_drop) km_buffer label = {0};
    km_text_add_hex(&label, (km_slice){(const char *)random, sizeof random});
    KM_AUTO(km_issuer_drop) km_issuer issuer = {0};
    KM_TRY(km_issuer_make(km_buffer_text(&label), km_ca_validity_from(now), &issuer, err));

    out->key.is_sensitive = true;
    BIO *memory = km_must(BIO_new(BIO_s_secmem()));
    bool ok = collect(PEM_write_bio_X509(memory, issuer.certificate), memory, &out->certificate) &&
              collect(PEM_write_bio_PrivateKey(memory, issuer.keys.private_key, NULL, NULL, 0, NULL, NULL),
                      memory, &out->key);
    BIO_free(memory);
    return ok ? KM_OK : km_fail_openssl(err, "cannot encode the CA");
}

static KM_RESULT fill(int fd, const char *path, mode_t mode, const km_buffer *content, km_error *err) {
    KM_TRY(km_fd_write(fd, path, km_buffer_slice(content), err));
    return fchmod(fd, mode) < 0 || fsync(fd) < 0 ? km_fail_errno(err, "cannot write %s", path) : KM_OK;
}

/* O_EXCL also refuses a symlink that leads nowhere. */
static KM_RESULT create(const char *path, mode_t mode, const km_buffer *content, km_error *err) {
    KM_AUTO(km_fd_drop) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 && errno == EEXIST)
        return km_fail(err, KM_E_USAGE, "%s exists already, and a CA is never overwritten", path);
    if (fd < 0)
        return km_fail_errno(err, "cannot make %s", path);
    km_status status = fill(fd, path, mode, content, err);
    if (km_failed(status))
        unlink(path);
    return status;
}

static KM_RESULT write_files(const char *folder, const km_ca_files *files, km_error *err) {
    KM_AUTO(km_free_drop) char *key = km_path_join(folder, KM_CA_KEY_NAME);
    KM_AUTO(km_free_drop) char *certificate = km_path_join(folder, KM_CA_CERTIFICATE_NAME);
    KM_TRY(create(key, 0600, &files->key, err));
    km_status status = create(certificate, 0644, &files->certificate, err);
    if (km_failed(status))
        unlink(key);
    return status;
}

KM_RESULT km_ca_folder_init(const char *folder, time_t now, km_error *err) {
    KM_AUTO(km_ca_files_drop) km_ca_files files = {0};
    KM_TRY(make_files(now, &files, err));
    bool is_new = mkdir(folder, 0700) == 0;
    if (!is_new && errno != EEXIST)
        return km_fail_errno(err, "cannot make the folder %s", folder);
    km_status status = write_files(folder, &files, err);
    if (km_failed(status) && is_new)
        rmdir(folder);
    return status;
}

static KM_RESULT read_file(const char *folder, const char *name, km_buffer *out, km_error *err) {
    KM_AUTO(km_free_drop) char *path = km_path_join(folder, name);
    if (access(path, F_OK) < 0 && errno == ENOENT)
        return km_fail(err, KM_E_USAGE, "the CA's file %s is missing; 'keymoat ca init DIR' makes a CA",
                       path);
    return km_file_read_regular(path, "the CA's file", MAX_FILE_BYTES, out, err);
}

KM_RESULT km_ca_folder_read(const char *folder, km_ca_files *out, km_error *err) {
    out->key.is_sensitive = true;
    KM_TRY(read_file(folder, KM_CA_CERTIFICATE_NAME, &out->certificate, err));
    return read_file(folder, KM_CA_KEY_NAME, &out->key, err);
}
