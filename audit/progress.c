#include "audit/progress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"

enum { LONG_BYTES = 16 << 20, REDRAW_MS = 100, CELLS = 20 };

static struct {
    const char *label; /* NULL while there is to be no bar */
    uint64_t done, total, drawn_ms;
    int drawn_columns;
} bar;

static bool has_screen(void) {
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && (terminal == NULL || strcmp(terminal, "dumb") != 0);
}

static uint64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void km_progress_begin(const char *label, uint64_t total_bytes) {
    km_progress_end();
    bar.label = has_screen() ? label : NULL;
    bar.total = total_bytes;
    bar.done = bar.drawn_ms = 0;
}

static void draw(void) {
    int columns = 0;
    if (bar.total == 0) {
        columns = fprintf(stderr, "\r%s %" PRIu64 " MiB", bar.label, bar.done >> 20);
    } else {
        int percent = (int)(100 * (double)KM_MIN(bar.done, bar.total) / (double)bar.total);
        columns = fprintf(stderr, "\r%s [%-*.*s] %3d%% of %" PRIu64 " MiB", bar.label, CELLS,
                          percent * CELLS / 100, "####################", percent, bar.total >> 20);
    }
    bar.drawn_columns = KM_MAX(columns, 0);
}

void km_progress_advance(uint64_t bytes) {
    if (bar.label == NULL)
        return;
    bar.done += bytes;
    if (KM_MAX(bar.done, bar.total) < LONG_BYTES || now_ms() - bar.drawn_ms < REDRAW_MS)
        return;
    bar.drawn_ms = now_ms();
    draw();
}

void km_progress_hide(void) {
    if (bar.drawn_columns > 0)
        fprintf(stderr, "\r%*s\r", bar.drawn_columns - 1, "");
    bar.drawn_columns = 0;
}

void km_progress_end(void) {
    km_progress_hide();
    bar.label = NULL;
}

/* The far end of a pipe, such as a pager, may write on the same screen at any time from now on. */
static ssize_t on_output(void *is_piped, const char *bytes, size_t len) {
    (*(const bool *)is_piped ? km_progress_end : km_progress_hide)();
    return (ssize_t)fwrite(bytes, 1, len, stdout);
}

FILE *km_progress_output(void) {
    static FILE *output;
    static bool is_piped;
    if (!has_screen())
        return stdout;
    if (output == NULL) {
        struct stat status;
        is_piped =
            fstat(STDOUT_FILENO, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
        output = km_must(fopencookie(&is_piped, "w", (cookie_io_functions_t){.write = on_output}));
        setvbuf(output, NULL, _IONBF, 0);
    }
    return output;
}

uint64_t km_progress_size_of(const km_strings *paths) {
    uint64_t total = 0;
    for (size_t i = 0; i < paths->count; i++) {
        struct stat status;
        if (stat(paths->items[i], &status) == 0 && S_ISREG(status.st_mode))
            total += (uint64_t)status.st_size;
    }
    return total;
}
