#include "audit/report/sample.h"

#include <stdlib.h>

#include "audit/report/html.h"
#include "base/memory.h"

struct km_sample_item {
    uint64_t place;
    size_t len;
    char text[];
};

static km_sort *find_sort(km_sample *sample, km_slice name, unsigned weight) {
    for (size_t i = 0; i < sample->sort_count; i++) {
        km_sort *each = &sample->sorts[i];
        if (each->weight == weight && km_slice_eq((km_slice){each->name, each->name_len}, name))
            return each;
    }
    return NULL;
}

static km_sort *sort_of(km_sample *sample, km_slice name, unsigned weight) {
    km_sort *sort = find_sort(sample, name, weight);
    if (sort == NULL && sample->sort_count >= KM_SAMPLE_MAX_SORTS) {
        name.len = 0;
        sort = find_sort(sample, name, weight);
    }
    if (sort != NULL)
        return sort;
    sample->sorts = km_resize(sample->sorts, sample->sort_count + 1, sizeof *sort);
    sort = &sample->sorts[sample->sort_count++];
    *sort = (km_sort){.weight = weight, .name_len = name.len};
    if (name.len > 0)
        memcpy(sort->name, name.ptr, name.len);
    return sort;
}

/* A sort's only text goes last of all. */
static bool is_fuller(const km_sort *sort, const km_sort *other) {
    if ((sort->kept > 1) != (other->kept > 1))
        return sort->kept > 1;
    return sort->bytes * other->weight > other->bytes * sort->weight;
}

static void make_room(km_sample *sample) {
    km_sort *fullest = sample->sorts;
    for (size_t i = 1; i < sample->sort_count; i++)
        if (is_fuller(&sample->sorts[i], fullest))
            fullest = &sample->sorts[i];
    km_sample_item **middle = fullest->items + fullest->kept / 2;
    size_t len = (*middle)->len; /* NOLINT(clang-analyzer-unix.Malloc): one that was freed is moved over */
    free(*middle);
    memmove(middle, middle + 1, (fullest->kept - 1) / 2 * sizeof(km_sample_item *));
    fullest->bytes -= len;
    sample->bytes -= len;
    fullest->kept--;
    sample->kept--;
}

void km_sample_offer(km_sample *sample, km_slice sort, unsigned weight, uint64_t place, km_slice text) {
    km_sort *in = sort_of(sample, km_slice_take(sort, KM_SORT_NAME_BYTES), weight);
    km_sample_item *item = km_alloc(sizeof *item + text.len);
    item->place = place;
    item->len = text.len;
    memcpy(item->text, text.ptr, text.len);
    in->items = km_resize(in->items, in->kept + 1, sizeof(km_sample_item *));
    in->items[in->kept++] = item;
    in->offered++;
    in->bytes += text.len;
    sample->offered++;
    sample->kept++;
    sample->bytes += text.len;
    while (sample->bytes > sample->max_bytes)
        make_room(sample);
}

static int compare_places(const void *first, const void *second) {
    const km_sample_item *a = *(km_sample_item *const *)first, *b = *(km_sample_item *const *)second;
    return (a->place > b->place) - (a->place < b->place);
}

void km_sample_add_kept(km_buffer *out, const km_sample *sample) {
    KM_AUTO(km_free_drop) km_sample_item **all = km_resize(NULL, sample->kept + 1, sizeof(km_sample_item *));
    size_t count = 0;
    for (size_t i = 0; i < sample->sort_count; i++)
        for (size_t j = 0; j < sample->sorts[i].kept; j++)
            all[count++] = sample->sorts[i].items[j];
    qsort(all, count, sizeof(km_sample_item *), compare_places);
    for (size_t i = 0; i < count; i++)
        km_buffer_add(out, (km_slice){all[i]->text, all[i]->len});
}

void km_sample_add_omissions(km_buffer *out, const km_sample *sample, const char *nouns) {
    if (sample->kept == sample->offered)
        return;
    km_buffer_format(
        out,
        "<details class=omitted><summary>%s of %s %s are left out here, though the totals count "
        "them</summary><p>Of each sort below, the earliest and the latest are shown. Any other sort "
        "is complete.<table><thead><tr><th>Sort<th class=n>Shown<th class=n>Left out</thead>\n",
        km_html_count(sample->offered - sample->kept).text, km_html_count(sample->offered).text, nouns);
    for (const km_sort *each = sample->sorts; each < sample->sorts + sample->sort_count; each++) {
        if (each->kept == each->offered)
            continue;
        km_buffer_add_text(out, each->name_len > 0 ? "<tr><td><code>" : "<tr><td>other sorts<code>");
        km_html_add_text(out, (km_slice){each->name, each->name_len}, KM_SORT_NAME_BYTES);
        km_buffer_format(out, "</code><td class=n>%s<td class=n>%s\n", km_html_count(each->kept).text,
                         km_html_count(each->offered - each->kept).text);
    }
    km_buffer_add_text(out, "</table></details>\n");
}

void km_sample_drop(km_sample *sample) {
    for (size_t i = 0; i < sample->sort_count; i++) {
        for (size_t j = 0; j < sample->sorts[i].kept; j++)
            free(sample->sorts[i].items[j]);
        free(sample->sorts[i].items);
    }
    free(sample->sorts);
}
