#include "tests/unit/audit/viewing.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"

km_coverage viewing_run(viewing how, km_slice log, km_buffer *shown) {
    KM_AUTO(km_fd_drop) int fd = -1;
    km_error err;
    if (km_failed(km_memfd_of(log, &fd, &err)))
        abort();
    KM_AUTO(km_free_drop) char *text = NULL;
    size_t len = 0;
    km_screen screen = {.out = km_must(open_memstream(&text, &len)),
                        .has_colour = how.has_colour,
                        .columns = how.columns,
                        .secret = how.filter.secret};
    km_search search = {.filter = how.filter,
                        .view = how.make_view(&screen),
                        .complaints = screen.out,
                        .parses_all = how.parses_all};
    KM_AUTO(km_log_reader_drop) km_log_reader reader = {.fd = fd};
    km_log_entry entry;
    km_search_begin(&search);
    while (!km_failed(km_log_reader_split(&reader, "log", &entry, &err)) && entry.bytes.len > 0)
        km_search_take(&search, &reader, "log", &entry);
    km_search_finish(&search);
    fclose(screen.out);
    km_buffer_clear(shown);
    km_buffer_add(shown, (km_slice){text, len});
    return search.coverage;
}
