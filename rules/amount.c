#include "rules/amount.h"

#include <inttypes.h>
#include <stdio.h>

#define DAY_MS 86400000ULL
enum { THOUSAND = 1000, DECIMALS = 3 };

typedef struct {
    uint64_t size;
    const char *suffix;
} unit;

/* Largest first. */
static const unit times[] = {{DAY_MS, "d"}, {3600000, "h"}, {60000, "m"}, {1000, "s"}, {1, "ms"}, {0}};
static const unit sizes[] = {{1ULL << 40, "T"}, {1 << 30, "G"}, {1 << 20, "M"}, {1 << 10, "K"}, {1, ""}, {0}};
static const unit counts[] = {{1, ""}, {0}};
static const unit processors[] = {{THOUSAND, ""}, {0}};

static const struct {
    const unit *units;
    uint64_t max;
    const char *example;
} kinds[] = {
    [KM_AMOUNT_COUNT] = {counts, 1000000000000, "a whole number such as 256"},
    [KM_AMOUNT_TIME] = {times, 3650 * DAY_MS, "a time with one unit (ms, s, m, h or d), such as 90s"},
    [KM_AMOUNT_SIZE] = {sizes, 1ULL << 50, "a size in bytes, K, M, G or T, such as 512M"},
    [KM_AMOUNT_PROCESSORS] = {processors, 8192000, "a number of processors such as 2 or 0.5"},
};

km_amount_text km_amount_format(km_amount_kind kind, uint64_t amount) {
    km_amount_text out;
    const unit *fit = kinds[kind].units;
    while (fit[1].size > 0 && (amount < fit->size || amount % fit->size != 0))
        fit++;
    if (kind == KM_AMOUNT_PROCESSORS)
        snprintf(out.text, sizeof out.text, "%.10g", (double)amount / THOUSAND);
    else
        snprintf(out.text, sizeof out.text, "%" PRIu64 "%s", amount / fit->size, fit->suffix);
    return out;
}

km_amount_text km_time_roughly(uint64_t ms) {
    enum { SIXTY = 60 };
    uint64_t amount = (ms + THOUSAND / 2) / THOUSAND;
    const char *names = "ms";
    if (amount >= (uint64_t)SIXTY * SIXTY) {
        amount /= SIXTY;
        names = "hm";
    }
    km_amount_text out;
    if (amount < SIXTY)
        snprintf(out.text, sizeof out.text, "%" PRIu64 "%c", amount, names[1]);
    else if (amount % SIXTY == 0)
        snprintf(out.text, sizeof out.text, "%" PRIu64 "%c", amount / SIXTY, names[0]);
    else
        snprintf(out.text, sizeof out.text, "%" PRIu64 "%c%" PRIu64 "%c", amount / SIXTY, names[0],
                 amount % SIXTY, names[1]);
    return out;
}

const char *km_amount_example(km_amount_kind kind) {
    return kinds[kind].example;
}

static km_slice take_digits(km_slice *text) {
    size_t len = 0;
    while (len < text->len && text->ptr[len] >= '0' && text->ptr[len] <= '9')
        len++;
    km_slice digits = km_slice_take(*text, len);
    *text = km_slice_skip(*text, len);
    return digits;
}

/* Other tools write 512m, 512MB, 512Mi and 512MiB. */
static bool spells_size(km_slice suffix, km_slice letter) {
    if (!km_slice_eq_nocase(km_slice_take(suffix, letter.len), letter))
        return false;
    km_slice rest = km_slice_skip(suffix, letter.len);
    if (letter.len > 0 && km_slice_starts(rest, KM_SLICE("i")))
        rest = km_slice_skip(rest, 1);
    return rest.len == 0 || km_slice_eq_nocase(rest, KM_SLICE("B"));
}

/* 0 if there is no such unit. */
static uint64_t unit_size(km_amount_kind kind, km_slice suffix) {
    const unit *found = kinds[kind].units;
    while (found->size > 0 &&
           !(kind == KM_AMOUNT_SIZE ? spells_size : km_slice_eq)(suffix, km_slice_of(found->suffix)))
        found++;
    return found->size;
}

/* Reads ".5" as 500, and nothing as 0. */
static bool take_thousandths(km_slice *text, uint64_t *out) {
    *out = 0;
    if (!km_slice_starts(*text, KM_SLICE(".")))
        return true;
    *text = km_slice_skip(*text, 1);
    km_slice digits = take_digits(text);
    if (digits.len > DECIMALS || !km_slice_number(digits, THOUSAND, out))
        return false;
    for (size_t i = digits.len; i < DECIMALS; i++)
        *out *= 10;
    return true;
}

KM_RESULT km_amount_parse(km_amount_kind kind, const char *key, km_slice text, uint64_t *out, km_error *err) {
    km_slice rest = text;
    km_slice digits = take_digits(&rest);
    uint64_t thousandths = 0;
    bool has_point = km_slice_has(text, '.');
    bool is_number = digits.len > 0 && take_thousandths(&rest, &thousandths);
    uint64_t size = unit_size(kind, km_slice_trim(rest));
    if (!is_number || size == 0 || (size == 1 && has_point))
        return km_fail(err, KM_E_POLICY, "'%s' is %s, not '%.*s'", key, kinds[kind].example,
                       KM_SLICE_ARGS(km_slice_take(text, 40)));
    uint64_t whole = 0;
    uint64_t max = kinds[kind].max;
    uint64_t part = thousandths * size / THOUSAND;
    if (!km_slice_number(digits, max, &whole) || whole > (max - part) / size)
        return km_fail(err, KM_E_POLICY, "'%s' is too large; the most is %s", key,
                       km_amount_format(kind, max).text);
    *out = whole * size + part;
    return KM_OK;
}
