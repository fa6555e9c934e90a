#include "audit/report/instant.h"

#include <time.h>

enum { FIRST_YEAR = 1970, MINUTE_MS = 60000 };

static bool take(km_slice *rest, char mark) {
    bool is_there = rest->len > 0 && rest->ptr[0] == mark;
    *rest = km_slice_skip(*rest, is_there);
    return is_there;
}

static bool starts_with_digit(km_slice text) {
    return text.len > 0 && text.ptr[0] >= '0' && text.ptr[0] <= '9';
}

static bool take_number(km_slice *rest, size_t digits, int64_t max, int64_t *out) {
    for (*out = 0; digits > 0 && starts_with_digit(*rest); digits--, *rest = km_slice_skip(*rest, 1))
        *out = *out * 10 + (rest->ptr[0] - '0');
    return digits == 0 && *out <= max;
}

static int64_t leap_days_through(int64_t year) {
    return year / 4 - year / 100 + year / 400;
}

/* Not timegm, which is slow for a million records and takes 31 February for a day in March. */
static bool take_date(km_slice *rest, int64_t *ms) {
    static const int64_t days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    int64_t year = 0, month = 0, day = 0;
    if (!take_number(rest, 4, 9999, &year) || !take(rest, '-') || !take_number(rest, 2, 12, &month) ||
        !take(rest, '-') || !take_number(rest, 2, 31, &day) || year < FIRST_YEAR || month < 1 || day < 1)
        return false;
    int64_t leap_day = leap_days_through(year) - leap_days_through(year - 1);
    int64_t days = (year - FIRST_YEAR) * 365 + leap_days_through(year - 1) - leap_days_through(FIRST_YEAR);
    *ms = (days + days_before[month - 1] + (month > 2 ? leap_day : 0) + day - 1) * KM_DAY_MS;
    return day <= days_before[month] - days_before[month - 1] + (month == 2 ? leap_day : 0);
}

static bool take_hours_and_minutes(km_slice *rest, int64_t *ms) {
    int64_t hours = 0, minutes = 0;
    if (!take_number(rest, 2, 23, &hours) || !take(rest, ':') || !take_number(rest, 2, 59, &minutes))
        return false;
    *ms = (hours * 60 + minutes) * MINUTE_MS;
    return true;
}

static bool take_seconds(km_slice *rest, int64_t *ms) {
    if (!take_number(rest, 2, 60, ms))
        return false;
    *ms *= 1000;
    if (!take(rest, '.'))
        return true;
    bool has_digit = starts_with_digit(*rest);
    for (int64_t unit = 100; starts_with_digit(*rest); unit /= 10, *rest = km_slice_skip(*rest, 1))
        *ms += unit * (rest->ptr[0] - '0');
    return has_digit;
}

static bool take_zone(km_slice *rest, int64_t *ahead_ms) {
    if (rest->len == 0 || take(rest, 'Z'))
        return true;
    bool is_behind = take(rest, '-');
    if ((!is_behind && !take(rest, '+')) || !take_hours_and_minutes(rest, ahead_ms))
        return false;
    *ahead_ms = is_behind ? -*ahead_ms : *ahead_ms;
    return true;
}

bool km_instant_parse(km_slice text, uint64_t *out) {
    int64_t date = 0, minutes = 0, seconds = 0, ahead = 0;
    if (!take_date(&text, &date))
        return false;
    if ((take(&text, 'T') || take(&text, ' ')) &&
        (!take_hours_and_minutes(&text, &minutes) || (take(&text, ':') && !take_seconds(&text, &seconds)) ||
         !take_zone(&text, &ahead)))
        return false;
    int64_t ms = date + minutes + seconds - ahead;
    *out = ms > 0 ? (uint64_t)ms : 0;
    return text.len == 0;
}

km_instant_text km_instant_format(uint64_t unix_ms) {
    km_instant_text text = {.ms = (unsigned)(unix_ms % 1000)};
    time_t seconds = (time_t)(unix_ms / 1000);
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    strftime(text.date, sizeof text.date, "%Y-%m-%d", &parts);
    strftime(text.clock, sizeof text.clock, "%H:%M:%S", &parts);
    return text;
}
