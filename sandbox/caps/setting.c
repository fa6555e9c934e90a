#include "sandbox/caps/setting.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"

km_buffer km_setting_text(int folder, const char *name) {
    km_buffer text = {0};
    km_error unused;
    KM_AUTO(km_fd_drop) int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && km_failed(km_fd_read(fd, name, KM_MIB(64), &text, &unused)))
        km_buffer_drop(&text);
    return text;
}

uint64_t km_text_number(km_slice text, const char *key, uint64_t fallback) {
    while (text.len > 0) {
        km_slice line = km_slice_cut(&text, '\n');
        uint64_t number = 0;
        if (key == NULL || km_slice_eq(km_slice_word(&line), km_slice_of(key)))
            return km_slice_number(km_slice_word(&line), UINT64_MAX, &number) ? number : fallback;
    }
    return fallback;
}

uint64_t km_setting_number(int folder, const char *name, const char *key, uint64_t fallback) {
    KM_AUTO(km_buffer_drop) km_buffer text = km_setting_text(folder, name);
    return km_text_number(km_buffer_slice(&text), key, fallback);
}

bool km_setting_has(int folder, const char *name, const char *word) {
    KM_AUTO(km_buffer_drop) km_buffer text = km_setting_text(folder, name);
    return km_list_has(km_slice_trim(km_buffer_slice(&text)), ' ', word);
}

bool km_setting_write(int folder, const char *name, const char *format, ...) {
    char text[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    KM_AUTO(km_fd_drop) int fd = openat(folder, name, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) >= 0;
}

bool km_list_has(km_slice list, char separator, const char *item) {
    while (list.len > 0)
        if (km_slice_eq(km_slice_cut(&list, separator), km_slice_of(item)))
            return true;
    return false;
}
